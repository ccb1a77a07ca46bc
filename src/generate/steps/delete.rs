use super::{Part, Plan, delete_data_volumes, delete_helm_releases};
use crate::{
    config::{
        step::{OnTimeout, Step},
        target::Objects,
        type_name::TypeName,
    },
    error::Result,
    generate::{Context, selection::Selection, targets},
    kube::kubectl::verbs::Action,
};

pub fn plan(step: &Step<'_>, of: &TypeName, objects: &Objects, context: &Context<'_>) -> Result<Plan> {
    let of = of.resolve(step.node, &context.types)?;
    if of == super::helm_releases(context) {
        return delete_helm_releases::plan(step, objects, context);
    }
    let selections = targets::resolve(step, &of, objects, context, targets::UNRANKED)?;
    Ok(selections.iter().map(|selection| part(step, selection, context)).collect())
}

/// Deletes and waits. A DataVolume's claim is looked after whichever step deletes it.
pub(super) fn part(step: &Step<'_>, selection: &Selection, context: &Context<'_>) -> Part {
    if selection.of.is("cdi.kubevirt.io", "DataVolume") {
        delete_data_volumes::part(step, selection, context)
    } else {
        part_with(step, selection, context, "delete_and_wait", "find_objects")
    }
}

/// `delete` is the shell command that deletes and waits, and `find` the function that tells what remains.
pub(super) fn part_with(
    step: &Step<'_>,
    selection: &Selection,
    context: &Context<'_>,
    delete: &str,
    find: &str,
) -> Part {
    let mut part = super::selecting(selection, context).heeding_on_timeout(step);
    selection.allow_change(&mut part.rights, &selection.of, Action::Delete { waits: false });
    if step.common.on_timeout != OnTimeout::RemoveFinalizers {
        return part.then(format!("{delete} || time_is_up"));
    }
    selection.allow_change(&mut part.rights, &selection.of, Action::Patch { from_manifest: true });
    part.then(format!("{delete} || remove_finalizers {find} || time_is_up"))
}
