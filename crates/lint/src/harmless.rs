//! The fixes that several rules share, each held to what a fix may do.
//!
//! A safe fix changes nothing but the uninstall, and grants nothing beyond the objects that the script already names or
//! selects. No fix may break an install or a running workload.

use kube::{
    helm::{BEFORE_CREATION, DELETE_POLICY, ON_FAILURE, ON_SUCCESS, WEIGHT},
    keep,
    types::{Origin, RBAC_GROUP},
};
use spec::config::teardown::AppliedBy;

use super::{
    Fix, Safety, edits,
    model::{Entry, Model, Runner},
    timeline,
};

/// `fix` changes what `runner` does or may do. It stands only if nothing runs that code at another time.
pub fn to_work<'t>(model: &Model<'_, 't>, runner: &Runner<'t>, fix: Option<Fix<'t>>) -> Option<Fix<'t>> {
    let is_its_own = |position: usize| {
        position == runner.entry
            || model.entries[position].group == RBAC_GROUP
            || model.user_at_other_times(position, Some(runner.event)).is_none()
    };
    let runs_at_install =
        !model.entries[runner.entry].is_only_for_uninstall() || model.settings.applied_by == Some(AppliedBy::Kubectl);
    fix.filter(|fix| {
        !runs_at_install && fix.edits.iter().all(|(node, _)| model.owner_of(*node).is_some_and(is_its_own))
    })
}

/// Whether Helm may start to delete the object at `position`, or what else has its name, at its events.
fn may_be_deleted(model: &Model<'_, '_>, position: usize) -> bool {
    let entry = &model.entries[position];
    let is_in_use = |twin: usize| model.entries[twin].hook.is_none() || model.user_at_other_times(twin, None).is_some();
    !model.positions(entry.kind, entry.name, model.namespace_of(entry)).any(is_in_use)
}

/// `change` gives the object at `position` the delete policies `new`.
pub fn to_policies<'t>(
    model: &Model<'_, 't>,
    position: usize,
    new: &[&str],
    title: String,
    change: edits::Change<'t>,
) -> Option<Fix<'t>> {
    let entry = Some(&model.entries[position]).filter(|entry| !entry.is_argo_cds())?;
    let deletes_more =
        [BEFORE_CREATION, ON_SUCCESS, ON_FAILURE].iter().any(|own| new.contains(own) && !entry.has_policy(own));
    let has_one_event = entry.is_only_for_uninstall() && entry.hook.as_ref().is_some_and(|hook| hook.events.len() == 1);
    // A custom resource may be what the hook is there to leave behind, such as a last backup.
    let is_built_in = model.types.find(entry.group, entry.kind).is_some_and(|of| of.origin == Origin::BuiltIn);
    let is_safe = has_one_event && is_built_in && !entry.holds_data() && !keep::is_kept(entry);
    Fix::new(if is_safe { Safety::Safe } else { Safety::Unsafe }, title, [change])
        .filter(|_| !deletes_more || may_be_deleted(model, position))
}

pub fn add_policy<'t>(model: &Model<'_, 't>, position: usize, policy: &str) -> Option<Fix<'t>> {
    let entry = &model.entries[position];
    // Writing any policy displaces Helm's default.
    let change = match entry.annotation(DELETE_POLICY).exists() {
        true => edits::add_word(entry, DELETE_POLICY, policy),
        false => edits::set_annotation(entry, DELETE_POLICY, &format!("{BEFORE_CREATION},{policy}")),
    };
    to_policies(model, position, &[policy], format!("add {policy} to its delete policy"), change)
}

/// Has Helm create `late` before the Job. A weight counts at every event, so it changes only on what has no other.
pub fn to_order<'t>(model: &Model<'_, 't>, runner: &Runner<'t>, late: &Entry<'t>) -> Option<Fix<'t>> {
    let job = &model.entries[runner.entry];
    let set = |safety, entry: &Entry<'t>, weight: i64| {
        let title = format!("give {} the weight \"{weight}\"", entry.title());
        Fix::new(safety, title, [edits::set_annotation(entry, WEIGHT, &weight.to_string())])
    };
    let lower = job.weight().saturating_sub(1);
    let mut namespaces = model.find("Namespace", model.namespace_of(late), "");
    let would_pass_its_namespace = namespaces.any(|own| own.runs_at(runner.event) && own.weight() >= lower);
    if late.is_only_for_uninstall() && !would_pass_its_namespace {
        return set(Safety::Safe, late, lower);
    }
    let higher = late.weight().saturating_add(1);
    let passes_a_job = timeline::next_job(model, runner).is_some_and(|next| next.weight() <= higher);
    let has_one_event = job.hook.as_ref().is_some_and(|hook| hook.events.len() == 1);
    let safety = if passes_a_job || !has_one_event { Safety::Unsafe } else { Safety::Safe };
    set(safety, job, higher).filter(|_| job.is_only_for_uninstall())
}
