//! At `preDelete` the release's workloads still exist, so a step would wait in vain for a claim that they use.

use std::collections::HashMap;

use kube::{Object, helm::Hook, keep, labels_in, selector, types::Type};
use kube_core::SelectorExt;
use yaml::{Node, error::Result};

use super::narrowing::field_keys;
use crate::{
    config::{Condition, Escape, Teardown, Text, name_pattern},
    plan::{self, Scope, Selection, Usage},
};

/// How many of a StatefulSet's claims are tried against a `namePattern`.
const MAX_ORDINALS: i64 = 100;

/// What a step of `preDelete` deletes in the Job's own cluster.
#[derive(Clone)]
pub struct Deletion {
    /// The step's position in the config.
    pub position: usize,
    pub selection: Selection,
    pub when: Condition,
}

impl Deletion {
    pub(super) fn of(position: usize, step: &plan::Step) -> Option<Self> {
        let deletes = step.verb.deletes() && step.cluster.is_none();
        deletes.then(|| Self { position, selection: step.selection.clone(), when: step.when.clone() })
    }

    pub fn spares_claims_in_use(&self, config: &Teardown<'_>) -> bool {
        is_claim(&self.selection.of) && !config.pre_delete[self.position].common.include_in_use
    }
}

/// A DataVolume's claim has the DataVolume's name, and goes with it.
pub fn is_claim(of: &Type) -> bool {
    Usage::of(of) == Some(Usage::Mounted)
}

/// The input's objects of one type, by namespace and name.
type Manifests<'t> = HashMap<(&'t str, &'t str), Node<'t>>;

/// An object that will be in the cluster.
struct Expected<'t> {
    name: String,
    namespace: &'t str,
    /// Its manifest or, for a StatefulSet's claim, its template. `None` if only its name is known.
    manifest: Option<Node<'t>>,
    /// The StatefulSet that makes this claim.
    made_by: Option<Node<'t>>,
}

/// The texts of `deletions` must hold no expressions. `namespace` is the release's.
pub fn check(config: &Teardown<'_>, deletions: &[Deletion], input: &[Object<'_>], namespace: &str) -> Result<()> {
    let is_selected = |deletion: &Deletion, object: &Expected<'_>| {
        selects(config.pre_delete[deletion.position].common.include_kept, &deletion.selection, object, namespace)
    };
    for deletion in deletions.iter().filter(|deletion| deletion.spares_claims_in_use(config)) {
        let include_kept = config.pre_delete[deletion.position].common.include_kept;
        for (workload, claim) in mounted(&deletion.selection, include_kept, input, namespace) {
            let own_namespace = workload.namespace.unwrap_or(namespace);
            let name = workload.name.to_owned();
            let user = Expected { name, namespace: own_namespace, manifest: Some(workload.node), made_by: None };
            let mut earlier = deletions.iter().filter(|other| other.position < deletion.position);
            if earlier.any(|other| {
                other.selection.of.is(workload.group, workload.kind) && is_selected(other, &user) != Some(false)
            }) {
                continue;
            }
            return Err(config.pre_delete[deletion.position].node.error(format!(
                "{} still uses the claim {claim:?} during preDelete, even at zero replicas, so this step would wait in vain; \
                 move it to postDelete, or delete the {} in an earlier step",
                workload.title(),
                workload.kind
            )));
        }
    }
    Ok(())
}

/// Each workload of the input that uses a claim which `selection` is sure to select, with the claim's name.
pub fn mounted<'i, 't>(
    selection: &Selection,
    include_kept: bool,
    input: &'i [Object<'t>],
    namespace: &'t str,
) -> Vec<(&'i Object<'t>, String)> {
    let of = &selection.of;
    let manifests: Manifests<'_> = (input.iter().filter(|object| object.is(&of.group, &of.kind)))
        .map(|object| ((object.namespace.unwrap_or(namespace), object.name), object.node))
        .collect();
    let with_claim = |workload: &'i Object<'t>| {
        let mut claims =
            claims_of(workload, workload.namespace.unwrap_or(namespace), selection, &manifests).into_iter();
        Some((workload, claims.find(|claim| selects(include_kept, selection, claim, namespace) == Some(true))?.name))
    };
    input
        .iter()
        .filter(|object| Hook::of(object).is_none() && !object.is_local_config())
        .filter_map(with_claim)
        .collect()
}

/// Whether `selection` is sure to select an object with a keep mark that the input has, or that its StatefulSets make.
pub fn selects_kept(selection: &Selection, input: &[Object<'_>], namespace: &str) -> bool {
    let of = &selection.of;
    let own = input.iter().filter(|object| object.is(&of.group, &of.kind)).map(|object| Expected {
        name: object.name.to_owned(),
        namespace: object.namespace.unwrap_or(namespace),
        manifest: Some(object.node),
        made_by: None,
    });
    let made = (input.iter().filter(|_| is_claim(of))).flat_map(|workload| {
        claims_of(workload, workload.namespace.unwrap_or(namespace), selection, &Manifests::new())
    });
    own.chain(made).any(|object| {
        [true, false].map(|include_kept| selects(include_kept, selection, &object, namespace))
            == [Some(true), Some(false)]
    })
}

/// The claims, or the DataVolumes if `selection` is of those, that the pods of `workload` mount.
fn claims_of<'t>(
    workload: &Object<'t>,
    namespace: &'t str,
    selection: &Selection,
    manifests: &Manifests<'t>,
) -> Vec<Expected<'t>> {
    let spec = workload.node.get("spec");
    // A Job is left out, since its pods may have ended long before.
    let pod = match (workload.group, workload.kind) {
        ("", "Pod") => spec,
        ("batch", "CronJob") => spec.at("jobTemplate.spec.template.spec"),
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet") => spec.at("template.spec"),
        _ => return Vec::new(),
    };
    let (of, mut claims) = (&selection.of, Vec::new());
    for name in pod.get("volumes").items().filter_map(|volume| volume.at("persistentVolumeClaim.claimName").text()) {
        let manifest = manifests.get(&(namespace, name)).copied();
        if manifest.is_some() || of.group.is_empty() || !selection.names.is_empty() {
            claims.push(Expected { name: name.to_owned(), namespace, manifest, made_by: None });
        }
    }
    let first = spec.at("ordinals.start").as_i64().unwrap_or(0);
    let count = spec.get("replicas").as_i64().unwrap_or(1).clamp(1, MAX_ORDINALS);
    for template in spec.get("volumeClaimTemplates").items().filter(|_| of.group.is_empty()) {
        for ordinal in first..first.saturating_add(count) {
            let name = format!("{}-{}-{ordinal}", template.at("metadata.name").str(), workload.name);
            claims.push(Expected { name, namespace, manifest: Some(template), made_by: Some(workload.node) });
        }
    }
    claims
}

/// `None` if that depends on what only the cluster knows.
fn selects(include_kept: bool, selection: &Selection, object: &Expected<'_>, release_namespace: &str) -> Option<bool> {
    let is_in_scope = match &selection.scope {
        Scope::Own => object.namespace == release_namespace,
        Scope::Namespace(namespace) => namespace.known() == Some(object.namespace),
        Scope::AllNamespaces | Scope::Cluster => true,
    };
    let has_name = (selection.names.is_empty() || selection.names.contains(&object.name.as_str().into()))
        && selection.name_pattern.iter().all(|pattern| name_pattern::matches(&pattern.to_string(), &object.name));
    let identity = [("metadata.name", object.name.as_str()), ("metadata.namespace", object.namespace)];
    let identity = identity.map(|(key, value)| (key.to_owned(), value.to_owned())).into();
    let is_in_input = object.manifest.is_some() && object.made_by.is_none();
    let is_kept = object.manifest.is_some_and(|node| keep::is_kept(&Object::new(node))) && !include_kept;
    if !is_in_scope || !has_name || is_kept || (selection.release.is_some() && !is_in_input) {
        return Some(false);
    }
    if !parsed(&selection.fields).matches(&identity) {
        return Some(false);
    }
    if selection.labels.is_none() && selection.annotations.is_empty() && selection.field_values.is_empty() {
        return Some(true);
    }
    let manifest = object.manifest?;
    let mut labels = labels_in(manifest.get("metadata"));
    for (key, value) in object.made_by.iter().flat_map(|set| set.at("spec.selector.matchLabels").entries()) {
        labels.insert(key.str().to_owned(), value.str().to_owned());
    }
    let equals = |field: Node<'_>, value: &Text| Some(Text::from(field.text()?).escaped(Escape::Json) == *value);
    let annotations = manifest.at("metadata.annotations");
    let mut is_selected = parsed(&selection.labels).matches(&labels)
        && selection
            .annotations
            .iter()
            .all(|(key, value)| equals(annotations.get(&key.to_string()), value) == Some(true));
    for (path, value) in &selection.field_values {
        let field = field_keys(&path.to_string())?.iter().fold(manifest, |node, key| match key.parse() {
            Ok(index) if node.is_sequence() => node.item(index),
            _ => node.get(key),
        });
        is_selected = is_selected && equals(field, value)?;
    }
    Some(is_selected)
}

fn parsed(text: &Option<Text>) -> kube_core::Selector {
    text.iter().flat_map(|text| selector::terms(&text.to_string())).collect()
}
