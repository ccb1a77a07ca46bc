//! Carrying out a plan that the user has confirmed.

use anyhow::{Result, bail};
use generate::HELM_TIMEOUT;
use kube::helm::Event;
use yaml::words::count;

use super::{hooks::Hooks, install_markers, objects::Objects, plan::Plan, record::Progress};
use crate::cli::{
    args,
    cluster::{Cluster, Key},
    inputs,
};

/// How long post-delete hooks are held back for objects that linger. Such a hook may be what frees them.
const SECONDS_BEFORE_POST_DELETE: u64 = 30;

pub fn carry_out(plan: &Plan<'_, '_>, cluster: &Cluster<'_>, arguments: &args::Destroy) -> Result<()> {
    let terminal = &cluster.kubectl.terminal;
    let left_work_undone = plan.progress.as_ref().is_some_and(|progress| progress.left_work_undone);
    let mut hooks =
        Hooks { model: plan.model, cluster, timeout: arguments.timeout, left_work_undone, passed: Vec::new() };
    let objects = tear_down(plan, &mut hooks, arguments).inspect_err(|_| {
        cluster.kubectl.despite_interrupts("a guard may stop a second run", || install_markers::restore(&hooks))
    })?;
    cluster.kubectl.clean_up(|| remove_own_objects(plan, cluster));
    let last: Vec<&Key> = objects.going().filter(|key| plan.deletes_last(key)).collect();
    last.iter().for_each(|namespace| terminal.say(format!("Deleting {namespace}")));
    cluster.remove(&last, seconds_to_wait(arguments))?;

    // A command may have left them, or a controller may have made them again.
    let now = objects.refreshed(cluster)?;
    let staying: Vec<&Key> = now.yet_to_go().collect();
    staying.iter().take(10).for_each(|key| terminal.warn(format!("{key} is still in the cluster, or is there again")));
    terminal.say(match (staying.len(), hooks.left_work_undone, plan.events.is_empty()) {
        (1.., ..) => format!("The teardown has ended with {} of the input in place.", count(staying.len(), "object")),
        (_, true, _) => "The teardown has ended with work left undone; see the warnings in the Jobs' logs.".to_owned(),
        (_, _, true) => "The input's objects are gone. No hook was run.".to_owned(),
        _ => "The teardown has finished.".to_owned(),
    });
    Ok(())
}

fn seconds_to_wait(arguments: &args::Destroy) -> u64 {
    arguments.timeout.unwrap_or(HELM_TIMEOUT).seconds
}

/// Everything up to the end of the post-delete hooks. Gives the objects as they were after the pre-delete ones.
fn tear_down<'m, 't>(
    plan: &Plan<'m, 't>,
    hooks: &mut Hooks<'_, '_>,
    arguments: &args::Destroy,
) -> Result<Objects<'m, 't>> {
    let (cluster, seconds) = (hooks.cluster, seconds_to_wait(arguments));
    plan.leftovers.remove(cluster, seconds)?;
    if plan.events.contains(&Event::PreDelete) {
        hooks.run(Event::PreDelete)?;
        install_markers::restore(hooks)?;
    }
    // The hooks have taken time, in which someone may have marked an object to be kept.
    let mut objects = plan.objects.refreshed(cluster)?;
    let mut progress = plan.progress.clone().unwrap_or_else(|| Progress::new(&objects, hooks.left_work_undone));
    let note = |progress: &Progress| {
        plan.record.iter().filter(|_| !plan.events.is_empty()).for_each(|record| record.write(cluster, progress))
    };
    note(&progress);
    if arguments.command.is_empty() {
        objects.spare_holders(cluster)?;
    }

    let deleted: Vec<&Key> = objects.going().filter(|key| !plan.deletes_last(key)).collect();
    if arguments.command.is_empty() {
        cluster.kubectl.terminal.say("Deleting the input's objects");
        cluster.delete(&deleted)?;
    } else {
        if !plan.has_passed_command() {
            run_command(&arguments.command, cluster)?;
            progress.pass(&arguments.command);
        }
        if plan.events.contains(&Event::PostDelete) {
            note(&progress);
            prepare_for_post_delete(plan, &objects.refreshed(cluster)?, cluster, arguments)?;
        }
    }
    // These waits follow a command too, since it may return before its objects are gone.
    if plan.events.contains(&Event::PostDelete) {
        cluster.await_gone(&deleted, SECONDS_BEFORE_POST_DELETE.min(seconds))?;
        hooks.run(Event::PostDelete)?;
    }
    cluster.expect_gone(&deleted, seconds)?;
    Ok(objects)
}

fn run_command(command: &[String], cluster: &Cluster<'_>) -> Result<()> {
    let shown = inputs::shown_command(command);
    cluster.kubectl.terminal.say(format!("Running {shown}"));
    if !cluster.kubectl.run_command(command)? {
        bail!("`{shown}` has failed");
    }
    Ok(())
}

/// Looks at what the command has left. Post-delete hooks take it for granted that the release has gone.
fn prepare_for_post_delete(
    plan: &Plan<'_, '_>,
    objects: &Objects<'_, '_>,
    cluster: &Cluster<'_>,
    arguments: &args::Destroy,
) -> Result<()> {
    if let Some(namespace) = plan.lost_namespace(objects, &[Event::PostDelete]) {
        return Err(plan.cannot_run_without(namespace));
    }
    let (terminal, live_markers) = (&cluster.kubectl.terminal, objects.live_markers());
    let (markers, others): (Vec<&Key>, Vec<&Key>) = objects.yet_to_go().partition(|key| live_markers.contains(key));
    let Some(first) = others.first() else {
        // The command need not know of the live marker. With nothing else in the input, though, there is no telling.
        return if objects.all().count() > markers.len() { cluster.delete(&markers) } else { Ok(()) };
    };
    terminal
        .warn(format!("the command has left {} of the input in place, such as {first}", count(others.len(), "object")));
    match markers.first() {
        Some(marker) if arguments.yes => bail!(
            "the post-delete hooks have not run, since the live marker says that the release is still there. \
             Delete those objects or, if they are to stay, {marker}"
        ),
        None if arguments.yes => Ok(()),
        _ if terminal.confirms("Run the post-delete hooks all the same?")? => cluster.delete(&markers),
        _ => bail!("the post-delete hooks have not run"),
    }
}

/// The record, and the generated hooks that a plain apply left and that no delete policy has removed.
fn remove_own_objects(plan: &Plan<'_, '_>, cluster: &Cluster<'_>) -> Result<()> {
    let hooks = plan.model.objects.iter().filter(|entry| entry.hook.is_some() && entry.is_generated());
    let own: Vec<Key> =
        hooks.map(|entry| Key::of(entry)).chain(plan.record.iter().map(|record| record.key.clone())).collect();
    let found = cluster.find(&own.iter().collect::<Vec<_>>())?;
    cluster.delete(&found.keys().collect::<Vec<_>>())
}
