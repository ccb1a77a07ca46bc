use kube::{kubectl::verbs::Action, types::CDI_GROUP};
use spec::config::{
    step::{OnTimeout, Step},
    target::Objects,
    type_name::TypeName,
};
use yaml::error::Result;

use super::{Part, Plan, delete_data_volumes, delete_helm_releases};
use crate::{Context, selection::Selection, targets};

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
    if selection.of.is(CDI_GROUP, "DataVolume") {
        delete_data_volumes::part(step, selection, context)
    } else {
        preparing(step, selection, context).calling("delete_and_wait", include_str!("delete.sh"))
    }
}

/// All of a deleting part but its last line, which does the work.
pub(super) fn preparing(step: &Step<'_>, selection: &Selection, context: &Context<'_>) -> Part {
    let mut part = super::selecting(selection, context).heeding_on_timeout(step);
    selection.allow_change(&mut part.rights, &selection.of, Action::Delete { waits: false });
    part.lines.extend((!step.common.waits()).then(|| "no_wait=yes".into()));
    if step.common.on_timeout == OnTimeout::RemoveFinalizers {
        selection.allow_change(&mut part.rights, &selection.of, Action::Patch { from_manifest: true });
    }
    part
}
