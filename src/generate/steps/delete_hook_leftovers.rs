use super::{Part, StepKind, delete};
use crate::{
    config::step::Step,
    error::Result,
    generate::{
        Context, Input,
        leftovers::{self, Leftover},
        selection::{Selection, Target, name_syntax},
    },
    kube::{Object, syntax::Syntax},
};

pub static STEP: StepKind = StepKind {
    name: "deleteHookLeftovers",
    summary: "Deletes the objects that the input's install and upgrade hooks leave behind.",
    own_keys: &[],
    is_prerequisite: false,
    plan,
};

fn plan(step: &Step<'_>, context: &Context<'_>) -> Result<Vec<Part>> {
    let leftovers = match &context.input {
        Input::Chart { leftovers } => leftovers.clone(),
        Input::Manifests(objects) => {
            let all = objects.iter().filter(|object| leftovers::is_leftover(object));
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
        // In a chart these hold placeholders, whose values have to be checked when it is rendered.
        context.variables.check(step.node, &name, name_syntax(&of))?;
        namespace.iter().try_for_each(|namespace| context.variables.check(step.node, namespace, Syntax::Namespace))?;
        let new = Selection::new(of, namespace.as_deref(), Target::Found(vec![name.clone()]), context);
        let new = new.for_step(step, context)?;
        match selections.iter_mut().find(|other| other.of == new.of && other.scope == new.scope) {
            Some(Selection { target: Target::Found(names), .. }) if !names.contains(&name) => names.push(name),
            Some(_) => {}
            None => selections.push(new),
        }
    }
    let part = |selection| {
        let mut part = delete::part(step, selection, context);
        // The last line deletes.
        part.lines.insert(part.lines.len() - 1, "select_hooks".to_owned());
        part
    };
    Ok(selections.iter().map(part).collect())
}
