//! The `destroy` command: an uninstall for appliers that have none.

mod hooks;
mod input;
mod leftovers;
mod objects;
mod plan;
mod record;

use anyhow::{Context, Result, bail};

use self::{hooks::Hooks, plan::Plan};
use super::{
    Host, Stream, args,
    cluster::{self, Cluster, INTERRUPTED, Interrupted, Key, Kubectl},
    inputs,
};
use crate::{
    config::teardown::AppliedBy,
    generate::{HELM_TIMEOUT, MARKER},
    kube::{self, helm::Event},
    lint::{Settings, model::Model},
};

/// How long post-delete hooks are held back for objects that linger. Such a hook may be what frees them.
const SECONDS_BEFORE_POST_DELETE: u64 = 30;

pub fn run(arguments: &args::Destroy, host: &dyn Host) -> Result<u8> {
    let trees = input::read(arguments, host)?;
    let written = kube::objects(&trees)?;
    input::check(&written, arguments, host)?;

    let cluster = Cluster::new(Kubectl::connect(host, &arguments.cluster)?)?;
    let given = arguments.release.namespace.as_deref();
    let namespace = given.or(cluster::generated_namespace(&written)).unwrap_or(&cluster.kubectl.namespace);
    let sent = [cluster::as_sent(&written, &cluster, namespace)?];
    let settings = Settings { namespace: Some(namespace), applied_by: Some(AppliedBy::Helm), ..Settings::default() };
    let model = Model::new(&kube::objects(&sent)?, settings);
    let plan = Plan::new(&model, &cluster, &arguments.command).context("nothing was deleted")?;
    plan.show(&cluster);
    plan.check(&cluster).context("nothing was deleted")?;
    if !arguments.yes && !is_confirmed(&cluster.kubectl, host)? {
        host.print_error("Nothing was deleted.\n");
        return Ok(1);
    }

    host.catch_interrupts();
    let result = carry_out(&plan, &cluster, arguments);
    cluster.kubectl.terminal.clear();
    Ok(result.map_or_else(
        |error| {
            super::report(host, &error);
            host.print_error("The teardown has not finished. Run the same command again to finish it.\n");
            if error.is::<Interrupted>() { INTERRUPTED } else { 1 }
        },
        |()| 0,
    ))
}

fn is_confirmed(kubectl: &Kubectl<'_>, host: &dyn Host) -> Result<bool> {
    const ADVICE: &str =
        "nothing was deleted: there is no terminal to ask on. To go on without being asked, pass --yes";
    if ![Stream::Input, Stream::Output, Stream::Error].into_iter().any(|stream| host.is_terminal(stream)) {
        bail!(ADVICE);
    }
    let question = crate::words::one_line(&format!("Do this in {}? [y/N] ", kubectl.title()));
    Ok(matches!(host.ask(&question).context(ADVICE)?.trim().to_lowercase().as_str(), "y" | "yes"))
}

fn carry_out(plan: &Plan<'_, '_>, cluster: &Cluster<'_>, arguments: &args::Destroy) -> Result<()> {
    let (terminal, seconds) = (&cluster.kubectl.terminal, arguments.timeout.unwrap_or(HELM_TIMEOUT).seconds);
    let mut hooks = Hooks { model: plan.model, cluster, timeout: arguments.timeout, left_work_undone: false };
    let has_pre_delete = plan.events.contains(&Event::PreDelete);
    plan.leftovers.remove(cluster, seconds)?;
    if has_pre_delete {
        hooks.run(Event::PreDelete)?;
    }
    // The hooks have taken time, in which someone may have marked an object to be kept.
    let objects = plan.objects.refreshed(cluster)?;
    if let Some(record) = plan.record.as_ref().filter(|_| has_pre_delete) {
        record.write(cluster, &objects);
    }

    let (last, deleted): (Vec<&Key>, Vec<&Key>) = if arguments.command.is_empty() {
        terminal.say("Deleting the input's objects");
        objects.going().partition(|key| plan.holds_hooks(key))
    } else {
        run_command(&arguments.command, &cluster.kubectl)?;
        // The command need not know of the live marker, which would stop the post-delete Job.
        (Vec::new(), objects.live_markers().collect())
    };
    cluster.delete(&deleted)?;
    if plan.events.contains(&Event::PostDelete) {
        cluster.await_gone(&deleted, SECONDS_BEFORE_POST_DELETE.min(seconds))?;
        hooks.run(Event::PostDelete)?;
    }
    cluster.expect_gone(&deleted, seconds)?;
    cluster.kubectl.clean_up(|| remove_own_objects(plan, cluster));
    last.iter().for_each(|namespace| terminal.say(format!("Deleting {namespace}")));
    cluster.remove(&last, seconds)?;
    terminal.say(match (plan.events.is_empty(), hooks.left_work_undone) {
        (true, _) => "The input's objects are gone. No hook was run.",
        (_, true) => "The teardown has ended with work left undone; see the warnings above.",
        _ => "The teardown has finished.",
    });
    Ok(())
}

fn run_command(command: &[String], kubectl: &Kubectl<'_>) -> Result<()> {
    let shown = inputs::shown_command(command);
    kubectl.terminal.say(format!("Running {shown}"));
    if !kubectl.run_command(command)? {
        bail!("`{shown}` has failed");
    }
    Ok(())
}

/// The record, and the generated hooks that a plain apply left and that no delete policy has removed.
fn remove_own_objects(plan: &Plan<'_, '_>, cluster: &Cluster<'_>) -> Result<()> {
    let hooks = plan.model.entries.iter().filter(|entry| entry.hook.is_some() && entry.annotation(MARKER).exists());
    let own: Vec<Key> =
        hooks.map(|entry| Key::of(entry)).chain(plan.record.iter().map(|record| record.key.clone())).collect();
    let found = cluster.find(&own.iter().collect::<Vec<_>>())?;
    cluster.delete(&found.keys().collect::<Vec<_>>())
}
