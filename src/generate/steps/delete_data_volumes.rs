use super::{Part, StepKind, TARGET_KEYS, delete};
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
    name: "deleteDataVolumes",
    summary: "Deletes CDI DataVolumes, and waits until their claims are gone too.",
    own_keys: &[TARGET_KEYS],
    is_prerequisite: false,
    plan,
};

fn plan(step: &Step<'_>, context: &Context<'_>) -> Result<Vec<Part>> {
    let of = context.types.of("cdi.kubevirt.io", "DataVolume");
    let selections = selection::resolve(step, &of, context, selection::unranked)?;
    Ok(selections.iter().map(|selection| part(step, selection, context)).collect())
}

pub(super) fn part(step: &Step<'_>, selection: &Selection, context: &Context<'_>) -> Part {
    let mut part = delete::part_with(step, selection, context, "delete_data_volumes", "force_data_volumes");
    let claims = context.types.of("", "PersistentVolumeClaim");
    selection.allow_fetch(&mut part.rights, &claims);
    if step.options.on_timeout == OnTimeout::RemoveFinalizers {
        selection.allow(&mut part.rights, &claims, Action::Patch);
    }
    part
}
