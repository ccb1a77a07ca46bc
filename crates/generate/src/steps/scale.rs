use kube::{
    kubectl::verbs::Action,
    types::{Origin, Type},
};
use spec::config::{
    step::{Replicas, Step},
    target::Objects,
    text,
    type_name::TypeName,
};
use yaml::{error::Result, words};

use super::Plan;
use crate::{Context, library::call, selection::Selection, targets};

const BUILT_IN: [&str; 4] = ["Deployment", "StatefulSet", "ReplicaSet", "ReplicationController"];

pub fn plan(step: &Step<'_>, of: &TypeName, objects: &Objects, to: &Replicas, context: &Context<'_>) -> Result<Plan> {
    let of = of.resolve(step.node, &context.types)?;
    let is_built_in = of.origin == Origin::BuiltIn;
    if is_built_in && !BUILT_IN.contains(&of.kind.as_str()) {
        let message =
            format!("a {} has no replicas; of the built-in kinds only {} do", of.kind, words::listed(&BUILT_IN));
        return Err(step.node.get("kind").error(message));
    }
    let selections = targets::resolve(step, &of, objects, context, targets::UNRANKED)?;
    let scale = Type { plural: format!("{}/scale", of.plural), ..of.clone() };
    let part = |selection: &Selection| {
        let mut part = super::selecting(selection, context).heeding_on_timeout(step);
        selection.allow_change(&mut part.rights, &scale, Action::Patch { from_manifest: true });
        part.shell.push(include_str!("patch.sh"));
        let find = if step.common.waits() && of.namespaced {
            part.rights.allow(&selection.scope, &context.types.of("", "Pod"), Action::Get, false, None);
            part = part.then(format!(
                "most_pods={} pods_are={}",
                to.replicas,
                if is_built_in { "owned" } else { "selected" }
            ));
            "find_surplus"
        } else {
            part = part.then("touch unawaited");
            "find_unpatched"
        };
        let command = call("scale_objects", [to.replicas.to_string()]);
        part.calling(text![command, " ", find], include_str!("scale.sh"))
    };
    Ok(selections.iter().map(part).collect())
}
