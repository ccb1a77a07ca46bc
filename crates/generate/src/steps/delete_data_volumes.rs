use kube::{kubectl::verbs::Action, types::CDI_GROUP};
use spec::config::{
    step::{OnTimeout, Step},
    target::Objects,
};
use yaml::error::Result;

use super::{Part, Plan, delete};
use crate::{Context, selection::Selection, targets};

pub fn plan(step: &Step<'_>, objects: &Objects, context: &Context<'_>) -> Result<Plan> {
    let of = context.types.of(CDI_GROUP, "DataVolume");
    let selections = targets::resolve(step, &of, objects, context, targets::UNRANKED)?;
    Ok(selections.iter().map(|selection| part(step, selection, context)).collect())
}

pub(super) fn part(step: &Step<'_>, selection: &Selection, context: &Context<'_>) -> Part {
    let mut part = delete::preparing(step, selection, context);
    let claims = context.types.of("", "PersistentVolumeClaim");
    selection.allow_list(&mut part.rights, &claims);
    if step.common.on_timeout == OnTimeout::RemoveFinalizers {
        selection.allow_change(&mut part.rights, &claims, Action::Patch { from_manifest: true });
    }
    part.calling("delete_data_volumes", include_str!("delete_data_volumes.sh"))
}
