//! Carrying out a plan that the user has confirmed.

use anyhow::{Result, bail};
use generate::HELM_TIMEOUT;
use kube::helm::Event;
use yaml::words::{count, shown_command};

use super::{
    checkpoint::Checkpoint,
    hooks::HookRunner,
    install_markers,
    objects::OrdinaryObjects,
    options::{DestroyOptions, DestroyOutcome},
    plan::DestroyPlan,
};
use crate::{
    client::Cluster,
    events::{Question, RunEvent},
    key::Key,
};

/// How long post-delete hooks are held back for objects that linger. Such a hook may be what frees them.
const SECONDS_BEFORE_POST_DELETE: u64 = 30;

pub fn carry_out(
    plan: &DestroyPlan<'_, '_>,
    cluster: &Cluster<'_>,
    options: &DestroyOptions<'_>,
) -> Result<DestroyOutcome> {
    let observer = cluster.kubectl.observer;
    let left_work_undone = plan.progress.as_ref().is_some_and(|progress| progress.left_work_undone);
    let mut hooks =
        HookRunner { model: plan.model, cluster, timeout: options.timeout, left_work_undone, passed: Vec::new() };
    let objects = tear_down(plan, &mut hooks, options).inspect_err(|_| {
        cluster.kubectl.despite_interrupts("a guard may stop a second run", || install_markers::restore(&hooks))
    })?;
    cluster.kubectl.clean_up(|| remove_own_objects(plan, cluster));
    let last: Vec<&Key> = objects.going().filter(|key| plan.deletes_last(key)).collect();
    last.iter().for_each(|namespace| observer.notify(RunEvent::DeletingNamespace(namespace)));
    cluster.remove(&last, seconds_to_wait(options))?;

    // A command may have left them, or a controller may have made them again.
    let now = objects.refreshed(cluster)?;
    let staying: Vec<&Key> = now.yet_to_go().collect();
    staying.iter().take(10).for_each(|key| observer.warn(&format!("{key} is still in the cluster, or is there again")));
    Ok(if !staying.is_empty() {
        DestroyOutcome::ObjectsRemain(staying.len())
    } else if hooks.left_work_undone {
        DestroyOutcome::WorkLeftUndone
    } else if plan.events.is_empty() {
        DestroyOutcome::FinishedWithoutHooks
    } else {
        DestroyOutcome::Finished
    })
}

fn seconds_to_wait(options: &DestroyOptions<'_>) -> u64 {
    options.timeout.unwrap_or(HELM_TIMEOUT).seconds
}

/// Everything up to the end of the post-delete hooks. Gives the objects as they were after the pre-delete ones.
fn tear_down<'m, 't>(
    plan: &DestroyPlan<'m, 't>,
    hooks: &mut HookRunner<'_, '_>,
    options: &DestroyOptions<'_>,
) -> Result<OrdinaryObjects<'m, 't>> {
    let (cluster, seconds) = (hooks.cluster, seconds_to_wait(options));
    plan.leftovers.remove(cluster, seconds)?;
    if plan.events.contains(&Event::PreDelete) {
        hooks.run(Event::PreDelete)?;
        install_markers::restore(hooks)?;
    }
    // The hooks have taken time, in which someone may have marked an object to be kept.
    let mut objects = plan.objects.refreshed(cluster)?;
    let mut progress = plan.progress.clone().unwrap_or_else(|| Checkpoint::new(&objects, hooks.left_work_undone));
    let note = |progress: &Checkpoint| {
        plan.record.iter().filter(|_| !plan.events.is_empty()).for_each(|record| record.write(cluster, progress))
    };
    note(&progress);
    if options.command.is_empty() {
        objects.spare_holders(cluster)?;
    }

    let deleted: Vec<&Key> = objects.going().filter(|key| !plan.deletes_last(key)).collect();
    if options.command.is_empty() {
        cluster.kubectl.observer.notify(RunEvent::DeletingObjects);
        cluster.delete(&deleted)?;
    } else {
        if !plan.has_passed_command() {
            run_command(options.command, cluster)?;
            progress.pass(options.command);
        }
        if plan.events.contains(&Event::PostDelete) {
            note(&progress);
            prepare_for_post_delete(plan, &objects.refreshed(cluster)?, cluster, options)?;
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
    cluster.kubectl.observer.notify(RunEvent::RunningCommand(command));
    if !cluster.kubectl.run_command(command)? {
        bail!("`{}` has failed", shown_command(command));
    }
    Ok(())
}

/// Looks at what the command has left. Post-delete hooks take it for granted that the release has gone.
fn prepare_for_post_delete(
    plan: &DestroyPlan<'_, '_>,
    objects: &OrdinaryObjects<'_, '_>,
    cluster: &Cluster<'_>,
    options: &DestroyOptions<'_>,
) -> Result<()> {
    if let Some(namespace) = plan.lost_namespace(objects, &[Event::PostDelete]) {
        return Err(plan.cannot_run_without(namespace));
    }
    let (observer, live_markers) = (cluster.kubectl.observer, objects.live_markers());
    let (markers, others): (Vec<&Key>, Vec<&Key>) = objects.yet_to_go().partition(|key| live_markers.contains(key));
    let Some(first) = others.first() else {
        // The command need not know of the live marker. With nothing else in the input, though, there is no telling.
        return if objects.all().count() > markers.len() { cluster.delete(&markers) } else { Ok(()) };
    };
    observer.warn(&format!(
        "the command has left {} of the input in place, such as {first}",
        count(others.len(), "object")
    ));
    match markers.first() {
        Some(marker) if options.assume_yes => bail!(
            "the post-delete hooks have not run, since the live marker says that the release is still there. \
             Delete those objects or, if they are to stay, {marker}"
        ),
        None if options.assume_yes => Ok(()),
        _ if observer.confirm(Question::RunPostDeleteHooks)? => cluster.delete(&markers),
        _ => bail!("the post-delete hooks have not run"),
    }
}

/// The record, and the generated hooks that a plain apply left and that no delete policy has removed.
fn remove_own_objects(plan: &DestroyPlan<'_, '_>, cluster: &Cluster<'_>) -> Result<()> {
    let hooks = plan.model.objects.iter().filter(|entry| entry.hook.is_some() && entry.is_generated());
    let own: Vec<Key> =
        hooks.map(|entry| Key::of(entry)).chain(plan.record.iter().map(|record| record.key.clone())).collect();
    let found = cluster.find(&own.iter().collect::<Vec<_>>())?;
    cluster.delete(&found.keys().collect::<Vec<_>>())
}
