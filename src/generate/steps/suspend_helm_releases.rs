use super::{NOTHING_INSTALLED, Part, StepKind, TARGET_KEYS};
use crate::{
    config::step::Step,
    error::Result,
    generate::{Context, selection},
    kube::kubectl::verbs::Action,
};

pub static STEP: StepKind = StepKind {
    name: "suspendHelmReleases",
    summary: "Suspends Flux HelmReleases, so that deleting them skips their uninstall.",
    own_keys: &[TARGET_KEYS],
    is_prerequisite: true,
    plan,
};

fn plan(step: &Step<'_>, context: &Context<'_>) -> Result<Vec<Part>> {
    super::warn_of_unused_on_timeout(step, context);
    let selections = selection::resolve(step, &super::helm_releases(context), context, selection::unranked)?;
    let part = |selection: selection::Selection| {
        let mut part = selection.part(context, NOTHING_INSTALLED);
        selection.allow(&mut part.rights, &selection.of, Action::Patch);
        part.lines.push("suspend_objects".to_owned());
        part
    };
    Ok(selections.into_iter().map(part).collect())
}
