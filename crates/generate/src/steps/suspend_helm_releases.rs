use kube::kubectl::verbs::Action;
use spec::config::{step::Step, target::Objects};
use yaml::error::Result;

use super::Plan;
use crate::{Context, selection::Selection, targets};

pub fn plan(step: &Step<'_>, objects: &Objects, context: &Context<'_>) -> Result<Plan> {
    let selections = targets::resolve(step, &super::helm_releases(context), objects, context, targets::UNRANKED)?;
    let part = |selection: &Selection| {
        let mut part = super::selecting(selection, context);
        selection.allow_change(&mut part.rights, &selection.of, Action::Patch { from_manifest: true });
        part.calling("suspend_objects", include_str!("suspend_helm_releases.sh"))
    };
    Ok(selections.iter().map(part).collect::<Plan>().prerequisite())
}
