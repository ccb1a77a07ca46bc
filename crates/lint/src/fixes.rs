//! The fixes that several rules share, with the checks that decide whether each is safe.
//!
//! A safe fix changes nothing but the uninstall, lets no hook change what it could not change before, and grants nothing
//! beyond the objects that the script already names or selects. No fix may break an install or a running workload.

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

/// Keeps `fix`, which changes the script or the permissions of `run`, only if the edited objects are used at no other
/// time than the uninstall.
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

/// Whether a delete policy can be added to the object at `position`: nothing needs that object, or another of the same
/// name, outside the hook's events.
fn may_be_deleted(model: &Model<'_, '_>, position: usize) -> bool {
    let object = &model.objects[position];
    let is_in_use = |twin: usize| model.objects[twin].hook.is_none() || model.user_at_other_times(twin, None).is_some();
    !model.positions(object.kind, object.name, model.namespace_of(object)).any(is_in_use)
}

/// The fix for `change`, an edit that gives the object at `position` the delete policies `new`.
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
    // The hook's purpose may be to leave a custom resource behind, such as a last backup.
    let is_built_in = model.types.find(object.group, object.kind).is_some_and(|of| of.origin == Origin::BuiltIn);
    let is_safe = has_one_event && is_built_in && !object.holds_data() && !keep::is_kept(object);
    // Deleting one of two objects of a name lets Helm create the other.
    let has_twin = model.positions(object.kind, object.name, model.namespace_of(object)).nth(1).is_some();
    Fix::new(if is_safe && !(has_twin && deletes_more) { Safety::Safe } else { Safety::Unsafe }, title, [change])
        .filter(|_| !deletes_more || may_be_deleted(model, position))
}

pub fn add_policy<'t>(model: &Model<'_, 't>, position: usize, policy: &str) -> Option<Fix<'t>> {
    let object = &model.objects[position];
    // Writing any policy turns off Helm's default, `before-hook-creation`, so write the default too.
    let change = match object.annotation(DELETE_POLICY).exists() {
        true => edits::add_word(object, DELETE_POLICY, policy),
        false => edits::set_annotation(object, DELETE_POLICY, &format!("{BEFORE_CREATION},{policy}")),
    };
    set_policies(model, position, &[policy], format!("add {policy} to its delete policy"), change)
}

/// A fix that has Helm create `late` before the Job. A weight applies at all of an object's events, so the fix changes
/// the weight only of an object that has no events but delete events.
///
/// It is never safe: the Job held up all the later hooks too, and nobody has seen what they do under any values.
pub fn create_before_job<'t>(model: &Model<'_, 't>, run: &HookRun<'t>, late: &InputObject<'t>) -> Option<Fix<'t>> {
    let job = &model.objects[run.job_position];
    let set = |object: &InputObject<'t>, weight: i64| {
        let title = format!("give {} the weight \"{weight}\"", object.title());
        Fix::new(Safety::Unsafe, title, [edits::set_annotation(object, WEIGHT, &weight.to_string())])
    };
    let lower = job.weight().saturating_sub(1);
    let mut namespaces = model.find("Namespace", model.namespace_of(late), "");
    let would_pass_its_namespace = namespaces.any(|own| own.runs_at(run.event) && own.weight() >= lower);
    if late.is_only_for_uninstall() && !would_pass_its_namespace {
        return set(late, lower);
    }
    set(job, late.weight().saturating_add(1)).filter(|_| job.is_only_for_uninstall())
}
