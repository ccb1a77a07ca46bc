//! Finding, before anything is deleted, what would stop a teardown halfway.

use anyhow::{Result, bail};
use kube::{
    Object,
    helm::{Event, Hook},
    kpt,
    types::CDI_GROUP,
};
use lint::{
    call::{Call, Reach},
    missed_rename,
    model::HookRun,
    timeline::Presence,
};

use super::plan::DestroyPlan;
use crate::{client::Cluster, hooks, key::Key, process};

pub fn check(plan: &DestroyPlan<'_, '_>, cluster: &Cluster<'_>, will_ask: bool) -> Result<()> {
    let observer = cluster.session.observer;
    if let Some(program) = plan.command.first().filter(|program| !process::can_run(program)) {
        bail!("cannot run `{program}`; is it installed, and on the PATH?");
    }
    if plan.command.is_empty() && plan.model.objects.iter().any(|entry| kpt::is_inventory(entry)) {
        observer.warn("kpt has an inventory of this package; to go by that, add `-- kpt live destroy DIR`");
    }
    let hooks: Vec<_> = plan.hooks().collect();
    let removed = plan.leftovers.all().chain(plan.markers.all()).chain(plan.objects.going());
    hooks::check_access(plan.model, &hooks, cluster, cluster.permissions_to_remove(removed)?)?;
    for runner in hooks::runs_of(plan.model, &hooks) {
        if let Some(fault) = missed_rename::find(plan.model, runner) {
            // This fault is a guess. A user who is about to be asked can judge it, so they get only a warning.
            if !will_ask {
                bail!("{fault}; {}", missed_rename::ADVICE);
            }
            observer.warn(&format!("{fault}; {}", missed_rename::ADVICE));
        }
        check_keep_marks(plan, runner)?;
        check_needs(plan, runner, cluster)?;
    }
    Ok(())
}

/// A generated Job reads keep marks from the cluster, so it could delete an object that is marked only in the input.
fn check_keep_marks(plan: &DestroyPlan<'_, '_>, runner: &HookRun<'_>) -> Result<()> {
    if !runner.job.is_generated() {
        return Ok(());
    }
    let calls = &runner.trace.calls;
    let selects = |call: &&Call<'_>| call.deletes() && call.uses_account && call.possible_names(calls).is_none();
    let selections: Vec<_> = calls.iter().filter(selects).collect();
    let may_take = |call: &Call<'_>, key: &Key| {
        let takes_claim = call.request.of.is(CDI_GROUP, "DataVolume") && key.kind == "PersistentVolumeClaim";
        let is_elsewhere = matches!(&call.reach, Reach::Namespace(namespace) if *namespace != key.namespace);
        (call.request.of.is(&key.group, &key.kind) || takes_claim) && !is_elsewhere
    };
    if let Some(key) = plan.objects.kept_only_in_input().find(|key| selections.iter().any(|call| may_take(call, key))) {
        bail!(
            "{key} is marked to be kept in the input, but not in the cluster, where the hook {} may select it. \
             Apply the mark first",
            Key::of(&runner.job)
        );
    }
    Ok(())
}

/// Checks that a post-delete hook needs no object that is deleted before the hook runs.
fn check_needs(plan: &DestroyPlan<'_, '_>, runner: &HookRun<'_>, cluster: &Cluster<'_>) -> Result<()> {
    let lacking =
        runner.lacking(plan.model, Presence::Gone).into_iter().map(|position| Key::of(&plan.model.objects[position]));
    // Without a command, the hook's Namespace is deleted only after the hook has run.
    let namespace = (!plan.command.is_empty()).then(|| Key::namespace(&runner.namespace));
    let job = Key::of(&runner.job);
    for key in lacking.chain(namespace).filter(|key| runner.event == Event::PostDelete && plan.objects.is_going(key)) {
        if plan.command.is_empty() {
            bail!(
                "the post-delete hook {job} needs {key}, which would be gone by then. Make that a post-delete hook too"
            );
        }
        cluster.session.observer.warn(&format!("if the command deletes {key}, the post-delete hook {job} cannot run"));
    }
    Ok(())
}

/// The user's command gets the kubeconfig context from `destroy`, but not the namespace that `destroy` assumes.
pub fn warn_of_other_namespace(written: &[Object<'_>], assumed: &str, cluster: &Cluster<'_>) -> Result<()> {
    let own = &cluster.session.namespace;
    if assumed == own {
        return Ok(());
    }
    let is_ordinary = |object: &&Object<'_>| !object.is_local_config() && Hook::of_any_applier(object).is_none();
    for object in written.iter().filter(|object| object.namespace.is_none()).filter(is_ordinary) {
        if cluster.served(object.group, object.kind)?.is_some_and(|served| served.namespaced) {
            cluster.session.observer.warn(&format!(
                "{} states no namespace, and is taken to be in {assumed}. Unless the command says so too, it will \
                 delete in the context's, {own}",
                object.title()
            ));
            break;
        }
    }
    Ok(())
}
