use kube::{Object, syntax::Syntax};
use spec::config::step::Step;
use yaml::error::Result;

use super::{Plan, delete};
use crate::{
    Context, Input, leftovers,
    leftovers::Leftover,
    selection::{Choice, Selection, name_syntax},
    targets,
};

pub fn plan(step: &Step<'_>, context: &Context<'_>) -> Result<Plan> {
    let leftovers = match &context.input {
        Input::Chart { leftovers } => leftovers.clone(),
        Input::Manifests(objects) => {
            let all = objects.iter().filter(|object| leftovers::is_leftover(object, step.common.include_kept));
            let (unnamed, named): (Vec<&Object<'_>>, _) = all.partition(|object| object.name.is_empty());
            for object in unnamed {
                let (kind, prefix) = (object.kind, object.node.at("metadata.generateName").str());
                let message = format!(
                    "the hook {kind} {prefix:?} gets its name in the cluster, so this step leaves it. \
                     Give it a `delete` step, or the policy hook-succeeded"
                );
                context.warn(step.node, message);
            }
            named.into_iter().map(|object| Leftover::of(object, &context.types)).collect::<Result<_>>()?
        }
    };
    if leftovers.is_empty() {
        context.warn(
            step.node,
            "no install or upgrade hook of the input leaves anything behind, so this step does nothing",
        );
    }
    let mut selections: Vec<Selection> = Vec::new();
    for Leftover { of, namespace, name } in leftovers {
        // In a chart these hold expressions, which the template checks when it is rendered.
        context.variables.check(step.node, &name, name_syntax(&of))?;
        namespace.iter().try_for_each(|namespace| context.variables.check(step.node, namespace, Syntax::Namespace))?;
        let new = Selection::new(of, namespace, Choice::Hooks(vec![name.clone()]), context);
        match selections.iter_mut().find(|other| other.of == new.of && other.scope == new.scope) {
            Some(Selection { choice: Choice::Hooks(names), .. }) => names.push(name),
            _ => selections.push(new.for_step(step)),
        }
    }
    let part = |mut selection: Selection| {
        if let Choice::Hooks(names) = selection.choice {
            selection.choice = Choice::Hooks(targets::without_repeats(names));
        }
        delete::part(step, &selection, context)
    };
    Ok(selections.into_iter().map(part).collect())
}
