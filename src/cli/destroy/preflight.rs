//! Finding, before anything is deleted, what would stop a teardown halfway.

use std::collections::HashSet;

use anyhow::{Result, bail};

use super::plan::Plan;
use crate::{
    cli::cluster::{Cluster, Key, Right},
    generate::Marker,
    kube::{helm::Event, kpt},
    lint::{missed_rename, model::Runner, timeline::Presence},
};

pub fn check(plan: &Plan<'_, '_>, cluster: &Cluster<'_>) -> Result<()> {
    let terminal = &cluster.kubectl.terminal;
    if let Some(program) = plan.command.first().filter(|program| !terminal.host.can_run(program)) {
        bail!("cannot run `{program}`; is it installed, and on the PATH?");
    }
    if plan.command.is_empty() && plan.model.entries.iter().any(|entry| kpt::is_inventory(entry)) {
        terminal.warn("kpt has an inventory of this package; to go by that, add `-- kpt live destroy DIR`");
    }
    let hooks: Vec<_> = plan.hooks().collect();
    let keys: Vec<Key> = hooks.iter().map(|hook| Key::of(hook)).collect();
    let mut rights = cluster.rights_to_remove(keys.iter().chain(plan.leftovers.all()).chain(plan.objects.going()))?;
    rights.extend(hooks.iter().filter(|hook| hook.is_runner()).flat_map(|hook| Right::to_follow(&Key::of(hook))));
    cluster.check_rights(rights)?;
    cluster.check_creation(&hooks.iter().map(|hook| hook.node.to_value()).collect::<Vec<_>>())?;
    let to_run: HashSet<_> = hooks.iter().map(|hook| hook.node.identity()).collect();
    for runner in plan.model.runners.iter().filter(|runner| to_run.contains(&runner.job.node.identity())) {
        if let Some(fault) = missed_rename::find(plan.model, runner) {
            bail!("{fault}; {}", missed_rename::ADVICE);
        }
        check_keep_marks(plan, runner)?;
        let has_own_account = runner
            .account()
            .and_then(|need| need.found)
            .is_some_and(|(position, _)| plan.model.entries[position].is_delete_hook());
        cluster.check_pod(runner, has_own_account)?;
        check_needs(plan, runner, cluster)?;
    }
    check_install_markers(plan, cluster)
}

/// A hook goes by the marks in the cluster, so it could delete what the input says to keep.
fn check_keep_marks(plan: &Plan<'_, '_>, runner: &Runner<'_>) -> Result<()> {
    let calls = &runner.trace.calls;
    let selections = calls.iter().filter(|call| call.deletes() && call.possible_names(calls).is_none());
    let mut kinds: HashSet<&str> = selections.map(|call| call.request.of.kind.as_str()).collect();
    if kinds.contains("DataVolume") {
        kinds.insert("PersistentVolumeClaim");
    }
    if let Some(key) = plan.objects.kept_only_in_input().find(|key| kinds.contains(key.kind.as_str())) {
        bail!(
            "{key} is marked to be kept in the input, but not in the cluster, where the hook {} may select it. \
             Apply the mark first",
            Key::of(&runner.job)
        );
    }
    Ok(())
}

/// A post-delete hook cannot use what is deleted before it.
fn check_needs(plan: &Plan<'_, '_>, runner: &Runner<'_>, cluster: &Cluster<'_>) -> Result<()> {
    let lacking =
        runner.lacking(plan.model, Presence::Gone).into_iter().map(|position| Key::of(&plan.model.entries[position]));
    // Without a command, its Namespace waits for it.
    let namespace = (!plan.command.is_empty()).then(|| Key::new("", "Namespace", "", &runner.namespace));
    let job = Key::of(&runner.job);
    for key in lacking.chain(namespace).filter(|key| runner.event == Event::PostDelete && plan.objects.is_going(key)) {
        if plan.command.is_empty() {
            bail!(
                "the post-delete hook {job} needs {key}, which would be gone by then. Make that a post-delete hook too"
            );
        }
        cluster.kubectl.terminal.warn(format!("if the command deletes {key}, the post-delete hook {job} cannot run"));
    }
    Ok(())
}

fn check_install_markers(plan: &Plan<'_, '_>, cluster: &Cluster<'_>) -> Result<()> {
    let markers = plan.model.entries.iter().filter(|entry| Marker::Installed.is(entry) && !plan.events.is_empty());
    let markers: Vec<Key> = markers.map(|marker| Key::of(marker)).collect();
    let found = cluster.find(&markers.iter().collect::<Vec<_>>())?;
    if let Some(missing) = markers.iter().find(|marker| !found.contains_key(marker)) {
        bail!(
            "a guard would stop the Jobs: they have `onFailedInstall: skip`, and Helm has not made {missing}. \
             Remove that key from the config, and generate the hooks again"
        );
    }
    Ok(())
}
