use super::Plan;
use crate::{
    config::{step::Step, target::Objects},
    error::Result,
    generate::{Context, selection::Selection, targets},
    kube::kubectl::verbs::Action,
};

pub fn plan(step: &Step<'_>, objects: &Objects, context: &Context<'_>) -> Result<Plan> {
    let selections = targets::resolve(step, &super::helm_releases(context), objects, context, targets::UNRANKED)?;
    let part = |selection: &Selection| {
        let mut part = super::selecting(selection, context);
        selection.allow_change(&mut part.rights, &selection.of, Action::Patch { from_manifest: true });
        part.calling("suspend_objects", include_str!("suspend_helm_releases.sh"))
    };
    Ok(selections.iter().map(part).collect::<Plan>().prerequisite())
}
