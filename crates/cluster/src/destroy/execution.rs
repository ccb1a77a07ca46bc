//! Carrying out a plan that the user has confirmed.

use anyhow::{Result, bail};
use kube::helm::{Event, HELM_TIMEOUT};
use yaml::words::{count, shown_command};

use super::{
    checkpoint::Checkpoint,
    objects::OrdinaryObjects,
    options::{DestroyOptions, DestroyOutcome},
    plan::DestroyPlan,
};
use crate::{
    client::Cluster,
    events::{Question, RunEvent},
    hooks::{HookRunner, SECONDS_BEFORE_POST_DELETE, delete_generated_bindings, in_order},
    key::Key,
};

pub fn carry_out(
    plan: &DestroyPlan<'_, '_>,
    cluster: &Cluster<'_>,
    options: &DestroyOptions<'_>,
) -> Result<DestroyOutcome> {
    let observer = cluster.session.observer;
    let left_work_undone = plan.checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.left_work_undone);
    let mut hooks = HookRunner { model: plan.model, cluster, timeout: options.timeout, left_work_undone };
    let objects = tear_down(plan, &mut hooks, options)?;
    cluster.session.clean_up(|| remove_own_objects(plan, cluster));
    let last: Vec<&Key> = objects.going().filter(|key| plan.deletes_last(key)).collect();
    last.iter().for_each(|namespace| observer.notify(RunEvent::DeletingNamespace(namespace)));
    cluster.delete_exactly(&objects.as_seen(&last))?;
    cluster.expect_gone(&last, seconds_to_wait(options))?;

    // The user's command may have left some objects, or a controller may have created them again.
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

/// Runs everything up to the end of the post-delete hooks. Gives the objects as they were after the pre-delete hooks.
fn tear_down<'m, 't>(
    plan: &DestroyPlan<'m, 't>,
    hooks: &mut HookRunner<'_, '_>,
    options: &DestroyOptions<'_>,
) -> Result<OrdinaryObjects<'m, 't>> {
    let (cluster, seconds) = (hooks.cluster, seconds_to_wait(options));
    if plan.leftovers.all().next().is_some() {
        // A Job that is stopped here cannot delete its bindings, and this run may not get as far as its event.
        let all: Vec<_> = plan.events.iter().flat_map(|event| in_order(plan.model, *event)).collect();
        delete_generated_bindings(&all, cluster)?;
    }
    plan.leftovers.remove(cluster, seconds)?;
    if plan.events.contains(&Event::PreDelete) {
        hooks.run(Event::PreDelete).inspect_err(|_| note_if_no_object_is_left(plan, cluster))?;
    }
    // The hooks have taken time, in which someone may have marked an object to be kept.
    let mut objects = plan.objects.refreshed(cluster)?;
    let mut checkpoint = plan.checkpoint.clone().unwrap_or_else(|| Checkpoint::new(&objects, hooks.left_work_undone));
    let note = |checkpoint: &Checkpoint| {
        plan.checkpoint_store
            .iter()
            .filter(|_| !plan.events.is_empty())
            .for_each(|store| store.write(cluster, Some(checkpoint)))
    };
    note(&checkpoint);
    if options.command.is_empty() {
        objects.spare_holders(cluster)?;
    }

    let deleted: Vec<&Key> = objects.going().filter(|key| !plan.deletes_last(key)).collect();
    if options.command.is_empty() {
        cluster.session.observer.notify(RunEvent::DeletingObjects);
        cluster.delete_exactly(&objects.as_seen(&deleted))?;
    } else if !plan.has_passed_command() {
        run_command(options.command, cluster)?;
        checkpoint.pass(options.command);
        // The command may have deleted the namespace of the checkpoint, which only post-delete hooks still need.
        if plan.events.contains(&Event::PostDelete) {
            note(&checkpoint);
        }
    }
    // These waits apply after the user's command too, since the command may return before the objects are gone.
    if plan.events.contains(&Event::PostDelete) {
        cluster.await_terminating(&deleted, SECONDS_BEFORE_POST_DELETE.min(seconds))?;
    }
    let now = objects.refreshed(cluster)?;
    stop_if_objects_remain(plan, &now, cluster, options)?;
    // A post-delete Job that an earlier version generated does nothing while the live marker exists.
    plan.markers.remove(cluster)?;
    if plan.events.contains(&Event::PostDelete) {
        if let Some(namespace) = plan.lost_namespace(&now, &[Event::PostDelete]) {
            return Err(plan.cannot_run_without(namespace));
        }
        hooks.run(Event::PostDelete)?;
    }
    cluster.expect_gone(&deleted, seconds)?;
    Ok(objects)
}

fn run_command(command: &[String], cluster: &Cluster<'_>) -> Result<()> {
    cluster.session.observer.notify(RunEvent::RunningCommand(command));
    if !cluster.session.run_command(command)? {
        bail!("`{}` has failed", shown_command(command));
    }
    Ok(())
}

/// Pre-delete hooks may delete every object of the input, and then fail. A second run would find nothing to show that
/// it is in the right cluster.
fn note_if_no_object_is_left(plan: &DestroyPlan<'_, '_>, cluster: &Cluster<'_>) {
    cluster.session.despite_interrupts("a second run may need --hooks-only", || {
        let now = plan.objects.refreshed(cluster)?;
        if let Some(store) = &plan.checkpoint_store
            && plan.objects.telling().any(|key| plan.objects.live.contains_key(key))
            && !now.telling().any(|key| now.is_in_place(key))
        {
            store.write(cluster, None);
        }
        Ok(())
    });
}

/// Post-delete hooks assume that the input's objects are gone. The user's command may have left some, or a controller
/// may have made them again.
fn stop_if_objects_remain(
    plan: &DestroyPlan<'_, '_>,
    objects: &OrdinaryObjects<'_, '_>,
    cluster: &Cluster<'_>,
    options: &DestroyOptions<'_>,
) -> Result<()> {
    let remaining: Vec<&Key> = plan.remaining(objects).collect();
    let Some(first) = remaining.first().filter(|_| !options.allow_remaining) else { return Ok(()) };
    let who = if plan.command.is_empty() { "something has recreated" } else { "the command has left" };
    let cause = format!("{who} {} of the input, such as {first}", count(remaining.len(), "object"));
    if !options.assume_yes {
        cluster.session.observer.warn(&cause);
        if cluster.session.observer.confirm(Question::GoOnDespiteRemaining)? {
            return Ok(());
        }
    }
    let effect = if plan.events.contains(&Event::PostDelete) { ", so the post-delete hooks have not run" } else { "" };
    bail!("{cause}{effect}. Delete what remains or, if it is to stay, pass --allow-remaining")
}

/// Deletes the checkpoint, and any generated hook objects that a plain apply left and no delete policy has removed.
fn remove_own_objects(plan: &DestroyPlan<'_, '_>, cluster: &Cluster<'_>) -> Result<()> {
    let hooks = plan.model.objects.iter().filter(|entry| entry.hook.is_some() && entry.is_generated());
    let own: Vec<Key> =
        hooks.map(|entry| Key::of(entry)).chain(plan.checkpoint_store.iter().map(|store| store.key.clone())).collect();
    cluster.delete(&own.iter().collect::<Vec<_>>())
}
