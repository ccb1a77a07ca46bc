use super::{NOTHING_INSTALLED, Part, StepKind, TARGET_KEYS, TYPE_KEYS, delete_data_volumes, delete_helm_releases};
use crate::{
    config::step::{OnTimeout, Step},
    error::Result,
    generate::{
        Context,
        selection::{self, Selection},
    },
    kube::kubectl::verbs::Action,
};

pub static STEP: StepKind = StepKind {
    name: "delete",
    summary: "Deletes objects of any kind, and waits until they are gone.",
    own_keys: &[TYPE_KEYS, TARGET_KEYS],
    is_prerequisite: false,
    plan,
};

fn plan(step: &Step<'_>, context: &Context<'_>) -> Result<Vec<Part>> {
    let of = super::named_type(step, context)?;
    if of == super::helm_releases(context) {
        return (delete_helm_releases::STEP.plan)(step, context);
    }
    let selections = selection::resolve(step, &of, context, selection::unranked)?;
    Ok(selections.iter().map(|selection| part(step, selection, context)).collect())
}

/// Deletes and waits. A DataVolume's claim is honoured whichever step deletes it.
pub(super) fn part(step: &Step<'_>, selection: &Selection, context: &Context<'_>) -> Part {
    if selection.of.is("cdi.kubevirt.io", "DataVolume") {
        delete_data_volumes::part(step, selection, context)
    } else {
        part_with(step, selection, context, "delete_and_wait", "force_and_wait")
    }
}

/// `delete` and `force` are the shell functions that do the work.
pub(super) fn part_with(
    step: &Step<'_>,
    selection: &Selection,
    context: &Context<'_>,
    delete: &str,
    force: &str,
) -> Part {
    let mut part = selection.part(context, NOTHING_INSTALLED);
    selection.allow(&mut part.rights, &selection.of, Action::Delete { waits: false });
    if step.options.on_timeout == OnTimeout::RemoveFinalizers {
        selection.allow(&mut part.rights, &selection.of, Action::Patch);
    }
    part.lines.push(format!("{delete} || {}", super::after_timeout(step, force)));
    part
}
