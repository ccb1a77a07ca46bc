//! What only a server-side apply refuses. Helm 4 applies hooks that way, and Helm 3 and Argo CD do not.

use std::collections::HashSet;

use kube::{
    schema::{self, Schema, Shape},
    types::Origin,
};
use spec::config::teardown::AppliedBy;
use yaml::{Node, words};

use crate::{
    Finding, Severity,
    model::{InputObject, Model},
    pod::Pod,
};

/// Where the fields belong that are most often indented wrongly.
const HOMES: [(&str, &str); 3] = [
    ("the Job's spec", "backoffLimit ttlSecondsAfterFinished completions parallelism podFailurePolicy"),
    (
        "the pod's spec",
        "serviceAccountName tolerations nodeSelector affinity imagePullSecrets priorityClassName volumes containers",
    ),
    ("a container", "image imagePullPolicy command args env envFrom volumeMounts"),
];

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let mut findings = Vec::new();
    for (_, object) in model.delete_hooks().filter(|(_, object)| !object.is_generated()) {
        findings.extend(unknown_field(model, object));
        if model.settings.applied_by != Some(AppliedBy::Argocd) && !object.is_argo_cd_hook() {
            findings.extend(repeated_key(object));
        }
    }
    findings
}

fn repeated_key<'t>(object: &InputObject<'t>) -> Option<Finding<'t>> {
    let pod = Pod::of(object)?;
    let of_pod = [("imagePullSecrets", "name"), ("volumes", "name"), ("hostAliases", "ip")];
    let of_container = [("env", "name"), ("volumeMounts", "mountPath")];
    let in_containers = pod.containers().flat_map(|container| of_container.map(|(list, key)| (container, list, key)));
    let mut lists = of_pod.map(|(list, key)| (pod.spec, list, key)).into_iter().chain(in_containers);
    lists.find_map(|(holder, list, key)| {
        let mut seen = HashSet::new();
        let mut keys = holder.get(list).items().map(|item| item.get(key));
        let repeated = keys.find(|key| key.exists() && !seen.insert(key.str()))?;
        let message =
            format!("uninstall will fail under Helm 4: {} has {:?} twice in `{list}`", object.title(), repeated.str());
        Some(Finding::new(Severity::Error, object, message).at(repeated, "again here").help("remove one of them"))
    })
}

fn unknown_field<'t>(model: &Model<'_, 't>, object: &InputObject<'t>) -> Option<Finding<'t>> {
    let of = model.types.find(object.group, object.kind).filter(|of| of.origin == Origin::BuiltIn)?;
    let version = object.node.get("apiVersion").str().rsplit('/').next()?;
    let (key, help) = first_unknown(object.node, &Schema::built_in(of, version).root)?;
    let message = format!("Helm 4 refuses {}, and Helm 3 ignores its `{}`", object.title(), key.str());
    Some(Finding::new(Severity::Warning, object, message).at(key, "no such field here").help(help))
}

/// A key that `shape` lacks, and what to do. A key that is like no known one may belong to a newer Kubernetes.
fn first_unknown<'t>(node: Node<'t>, shape: &Shape) -> Option<(Node<'t>, String)> {
    if let Shape::List(item) = shape {
        return node.items().find_map(|own| first_unknown(own, item));
    }
    let fields = Some(shape).filter(|shape| matches!(shape, Shape::BuiltIn(_)))?.fields();
    node.entries().into_iter().find_map(|(key, value)| {
        if let Some((_, shape)) = fields.iter().find(|(name, _)| name == key.str()) {
            return first_unknown(value, shape);
        }
        let home = HOMES.iter().find(|(_, keys)| keys.split(' ').any(|known| known == key.str()));
        let near = words::nearest(key.str(), fields.iter().map(|(name, _)| name.as_str()));
        let help = match (home, near.filter(|near| strsim::osa_distance(near, key.str()) <= 2)) {
            (_, Some(near)) => format!("did you mean `{near}`?"),
            // Beside `kind`, a key may be there only to hold a YAML anchor.
            _ if fields.iter().any(|(name, _)| name == "apiVersion") => return None,
            (Some((home, _)), _) => format!("move it to {home}"),
            _ if schema::is_field_of_some_type(key.str()) => "check its indentation".to_owned(),
            _ => return None,
        };
        Some((key, help))
    })
}
