//! Objects whose finalizer only the release's own operator is likely to clear.

use std::collections::{HashMap, HashSet};

use kube::{Object, types::RBAC_GROUP};
use yaml::words::listed;

use super::{forecast::Deletion, release::Release};
use crate::{
    model::{Graph, LiveObject},
    report::Entry,
};

/// `freed` has the uids of the objects whose finalizers a hook removes.
pub fn stranded(
    release: &Release<'_>,
    graph: &Graph<'_>,
    deletions: &[Deletion],
    freed: &HashSet<String>,
) -> Vec<Entry> {
    if !release.deletable.iter().any(|object| object.group == "apps") {
        return Vec::new();
    }
    let definitions: Vec<_> = release.objects().filter(|object| object.kind == "CustomResourceDefinition").collect();
    let own_types: HashSet<&str> = definitions.iter().map(|definition| definition.name).collect();
    let own_groups: HashSet<&str> =
        definitions.iter().map(|definition| definition.node.at("spec.group").str()).collect();
    let is_in_own_domain = |finalizer: &&str| {
        let domain = finalizer.split('/').next().unwrap_or_default();
        own_groups.iter().any(|group| format!(".{domain}").ends_with(&format!(".{group}")))
    };
    let roles: Vec<_> = release.deletable.iter().filter(|object| object.group == RBAC_GROUP).collect();
    let by_uid: HashMap<&str, &Deletion> = deletions.iter().map(|deletion| (deletion.uid.as_str(), deletion)).collect();
    let entry = |object: &LiveObject| {
        let finalizers = object.operators_finalizers();
        if finalizers.is_empty() || freed.contains(&object.uid) {
            return None;
        }
        let is_own = own_types.contains(object.type_name().as_str()) || finalizers.iter().any(is_in_own_domain);
        let outcome = match by_uid.get(object.uid.as_str()) {
            // The operator still runs then.
            Some(deletion) if deletion.deleter.is_before_helm() => return None,
            Some(_) if is_own || roles.iter().any(|role| may_update(role, object)) => "it may never go",
            None if is_own => "it stays, and a later deletion may never end",
            _ => return None,
        };
        let finalizers = listed(&finalizers);
        Some(Entry::new(
            &object.key,
            format!("the operator that clears {finalizers} seems to go with the release, so {outcome}"),
        ))
    };
    graph.objects().filter_map(entry).collect()
}

/// Whether the role names the object's custom type, and allows what clearing a finalizer takes.
fn may_update(role: &Object<'_>, object: &LiveObject) -> bool {
    let is_custom = object.key.group.contains('.') && !object.key.group.ends_with(".k8s.io");
    is_custom
        && role.node.get("rules").items().any(|rule| {
            let has = |key: &str, words: &[&str]| rule.get(key).strs().any(|word| words.contains(&word));
            has("apiGroups", &[&object.key.group])
                && has("resources", &[&object.served.plural, "*"])
                && has("verbs", &["update", "patch", "*"])
        })
}
