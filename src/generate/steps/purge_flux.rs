use super::{Part, StepKind};
use crate::{
    config::step::Step,
    error::Result,
    generate::{Context, library::call},
    kube::syntax::Syntax,
};

pub static STEP: StepKind = StepKind {
    name: "purgeFlux",
    summary: "Removes Flux from another cluster as `flux uninstall` does, and waits until it is gone.",
    own_keys: &[&["namespace", "keepNamespace"]],
    is_prerequisite: true,
    plan,
};

fn plan(step: &Step<'_>, context: &Context<'_>) -> Result<Vec<Part>> {
    let namespace = step.options.namespace.as_deref().unwrap_or("flux-system");
    let namespace = [context.variables.expand_checked(step.node.get("namespace"), namespace, Syntax::Namespace)?];
    let [find_kept, purge, delete] =
        ["find_kept_in", "purge_flux", "delete_namespace"].map(|name| call(name, &namespace));
    let otherwise = super::after_timeout(step, "");
    if step.options.keep_namespace {
        super::whole_cluster_part(step, &[format!("{purge} || {otherwise}")])
    } else {
        super::whole_cluster_part(step, &[find_kept, format!("{{ {purge} && {delete}; }} || {otherwise}")])
    }
}
