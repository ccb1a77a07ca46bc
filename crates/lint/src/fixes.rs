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

use crate::{
    Fix, Safety, edits,
    model::{HookRun, InputObject, Model},
};

/// `fix` changes what `runner` does or may do. It stands only if nothing runs that code at another time.
pub fn if_only_at_uninstall<'t>(model: &Model<'_, 't>, run: &HookRun<'t>, fix: Option<Fix<'t>>) -> Option<Fix<'t>> {
    let is_its_own = |position: usize| {
        position == run.job_position
            || model.objects[position].group == RBAC_GROUP
            || model.user_at_other_times(position, Some(run.event)).is_none()
    };
    let runs_at_install = !model.objects[run.job_position].is_only_for_uninstall()
        || model.settings.applied_by == Some(AppliedBy::Kubectl);
    fix.filter(|fix| {
        !runs_at_install && fix.edits.iter().all(|(node, _)| model.owner_of(*node).is_some_and(is_its_own))
    })
}

/// Whether Helm may start to delete the object at `position`, or what else has its name, at its events.
fn may_be_deleted(model: &Model<'_, '_>, position: usize) -> bool {
    let object = &model.objects[position];
    let is_in_use = |twin: usize| model.objects[twin].hook.is_none() || model.user_at_other_times(twin, None).is_some();
    !model.positions(object.kind, object.name, model.namespace_of(object)).any(is_in_use)
}

/// `change` gives the object at `position` the delete policies `new`.
pub fn set_policies<'t>(
    model: &Model<'_, 't>,
    position: usize,
    new: &[&str],
    title: String,
    change: edits::NodeEdit<'t>,
) -> Option<Fix<'t>> {
    let object = Some(&model.objects[position]).filter(|object| !object.is_argo_cd_hook())?;
    let deletes_more =
        [BEFORE_CREATION, ON_SUCCESS, ON_FAILURE].iter().any(|own| new.contains(own) && !object.has_policy(own));
    let has_one_event =
        object.is_only_for_uninstall() && object.hook.as_ref().is_some_and(|hook| hook.events.len() == 1);
    // A custom resource may be what the hook is there to leave behind, such as a last backup.
    let is_built_in = model.types.find(object.group, object.kind).is_some_and(|of| of.origin == Origin::BuiltIn);
    let is_safe = has_one_event && is_built_in && !object.holds_data() && !keep::is_kept(object);
    Fix::new(if is_safe { Safety::Safe } else { Safety::Unsafe }, title, [change])
        .filter(|_| !deletes_more || may_be_deleted(model, position))
}

pub fn add_policy<'t>(model: &Model<'_, 't>, position: usize, policy: &str) -> Option<Fix<'t>> {
    let object = &model.objects[position];
    // Writing any policy displaces Helm's default.
    let change = match object.annotation(DELETE_POLICY).exists() {
        true => edits::add_word(object, DELETE_POLICY, policy),
        false => edits::set_annotation(object, DELETE_POLICY, &format!("{BEFORE_CREATION},{policy}")),
    };
    set_policies(model, position, &[policy], format!("add {policy} to its delete policy"), change)
}

/// Has Helm create `late` before the Job. A weight counts at every event, so it changes only on what has no other.
pub fn create_before_job<'t>(model: &Model<'_, 't>, run: &HookRun<'t>, late: &InputObject<'t>) -> Option<Fix<'t>> {
    let job = &model.objects[run.job_position];
    let set = |safety, object: &InputObject<'t>, weight: i64| {
        let title = format!("give {} the weight \"{weight}\"", object.title());
        Fix::new(safety, title, [edits::set_annotation(object, WEIGHT, &weight.to_string())])
    };
    let lower = job.weight().saturating_sub(1);
    let mut namespaces = model.find("Namespace", model.namespace_of(late), "");
    let would_pass_its_namespace = namespaces.any(|own| own.runs_at(run.event) && own.weight() >= lower);
    if late.is_only_for_uninstall() && !would_pass_its_namespace {
        return set(Safety::Safe, late, lower);
    }
    let higher = late.weight().saturating_add(1);
    let passes_a_job = model.next_job(run).is_some_and(|next| next.weight() <= higher);
    let has_one_event = job.hook.as_ref().is_some_and(|hook| hook.events.len() == 1);
    let safety = if passes_a_job || !has_one_event { Safety::Unsafe } else { Safety::Safe };
    set(safety, job, higher).filter(|_| job.is_only_for_uninstall())
}
