use kube::{syntax::Syntax, types::RBAC_GROUP};
use spec::config::{
    Text,
    step::{Flux, Step},
};
use yaml::error::Result;

use super::Plan;
use crate::{
    Context,
    library::{assign, call},
};

/// In the order of `flux uninstall`.
const TYPES: [(&str, &str); 6] = [
    ("apps", "Deployment"),
    ("", "Service"),
    ("networking.k8s.io", "NetworkPolicy"),
    ("", "ServiceAccount"),
    (RBAC_GROUP, "ClusterRole"),
    (RBAC_GROUP, "ClusterRoleBinding"),
];

pub fn plan(step: &Step<'_>, flux: &Flux, context: &Context<'_>) -> Result<Plan> {
    let namespace = flux.namespace.as_deref().unwrap_or("flux-system");
    let namespace = context.variables.expand_checked(step.node.get("namespace"), namespace, Syntax::Namespace)?;
    let mut part = (super::in_whole_cluster(step)?.heeding_on_timeout(step))
        .then(assign("labels", "app.kubernetes.io/part-of=flux"))
        .then(assign("any_name", "yes"));
    for (group, kind) in TYPES {
        let of = context.types.of(group, kind);
        let place = if of.namespaced { namespace.clone() } else { Text::default() };
        // A Deployment must outlast its pods, so that no controller is left to put a finalizer back.
        let flag = (kind == "Deployment").then(|| "--cascade=foreground".into());
        part = part.then(call("delete_type", [kind.into(), of.qualified().into(), place].into_iter().chain(flag)));
    }
    part = part.calling("delete_definitions_and_their_objects", include_str!("purge_flux.sh"));
    if !flux.keep_namespace {
        part = part.then(call("delete_namespace", [namespace]));
    }
    Ok(Plan::from_iter([part]).prerequisite())
}
