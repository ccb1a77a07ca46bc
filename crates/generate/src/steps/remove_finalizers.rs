use kube::{kubectl::verbs::Action, syntax::Syntax};
use spec::config::{
    step::{Finalizers, Step},
    target::Objects,
    type_name::TypeName,
};
use yaml::error::Result;

use super::Plan;
use crate::{Context, library::call, selection::Selection, targets};

pub fn plan(
    step: &Step<'_>,
    of: &TypeName,
    objects: &Objects,
    listed: &Finalizers,
    context: &Context<'_>,
) -> Result<Plan> {
    let (of, node) = (of.resolve(step.node, &context.types)?, step.node.get("finalizers"));
    if listed.finalizers.is_empty() {
        return Err(node.error("the list of finalizers is empty; only those that it names are removed"));
    }
    if let Some(own) = node.items().find(|name| name.str() == "kubernetes" && of.is("", "Namespace")) {
        return Err(
            own.error("this is in a Namespace's `spec`, and only Kubernetes removes it, once the namespace is empty")
        );
    }
    let checked = |(name, node): (&String, _)| context.variables.expand_checked(node, name, Syntax::RemovableFinalizer);
    let finalizers = listed.finalizers.iter().zip(node.items()).map(checked).collect::<Result<Vec<_>>>()?;
    let selections = targets::resolve(step, &of, objects, context, targets::UNRANKED)?;
    let part = |selection: &Selection| {
        let mut part = super::selecting(selection, context).heeding_on_timeout(step);
        selection.allow_change(&mut part.rights, &of, Action::Patch { from_manifest: true });
        part.calling(call("remove_listed_finalizers", &finalizers), include_str!("remove_finalizers.sh"))
    };
    Ok(selections.iter().map(part).collect())
}
