use super::{NOTHING_INSTALLED, Part, StepKind, TARGET_KEYS, TYPE_KEYS};
use crate::{
    config::step::Step,
    error::Result,
    generate::{Context, selection},
};

pub static STEP: StepKind = StepKind {
    name: "requireAbsent",
    summary: "Refuses the uninstall while such objects exist. Allowed only at the start of preDelete.",
    own_keys: &[TYPE_KEYS, TARGET_KEYS],
    is_prerequisite: true,
    plan,
};

fn plan(step: &Step<'_>, context: &Context<'_>) -> Result<Vec<Part>> {
    super::warn_of_unused_on_timeout(step, context);
    let selections = selection::resolve(step, &super::named_type(step, context)?, context, selection::unranked)?;
    let part = |selection: selection::Selection| {
        let mut part = selection.part(context, NOTHING_INSTALLED);
        part.lines.push("require_absent".to_owned());
        part
    };
    Ok(selections.into_iter().map(part).collect())
}
