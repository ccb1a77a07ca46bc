use spec::config::{step::Step, target::Objects, type_name::TypeName};
use yaml::error::Result;

use super::Plan;
use crate::{Context, targets};

pub fn plan(step: &Step<'_>, of: &TypeName, objects: &Objects, context: &Context<'_>) -> Result<Plan> {
    let of = of.resolve(step.node, &context.types)?;
    let selections = targets::resolve(step, &of, objects, context, targets::UNRANKED)?;
    let part = |selection| {
        (super::selecting(selection, context).heeding_on_timeout(step))
            .calling("wait_absent", include_str!("wait_absent.sh"))
    };
    Ok(selections.iter().map(part).collect::<Plan>().prerequisite())
}
