use spec::config::{step::Step, target::Objects, type_name::TypeName};
use yaml::error::Result;

use super::Plan;
use crate::{Context, selection::Selection, targets};

pub fn plan(step: &Step<'_>, of: &TypeName, objects: &Objects, context: &Context<'_>) -> Result<Plan> {
    let of = of.resolve(step.node, &context.types)?;
    let selections = targets::resolve(step, &of, objects, context, targets::UNRANKED)?;
    let part = |selection| {
        super::selecting(&Selection { spares_kept: false, ..selection }, context)
            .calling("require_absent", include_str!("require_absent.sh"))
    };
    Ok(selections.into_iter().map(part).collect::<Plan>().prerequisite())
}
