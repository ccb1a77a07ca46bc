//! What an uninstall leaves of a release.

use std::collections::{BTreeMap, HashMap};

use kube::{
    Object,
    helm::{Event, Hook, ON_SUCCESS},
};

use super::release::Release;
use crate::{
    key::Key,
    model::{Cascade, Graph, stem_of_claim, stems_of_stateful_set},
    report::Entry,
};

pub fn find(release: &Release<'_>, graph: &Graph<'_>, cascade: &Cascade<'_, '_>) -> Vec<Entry> {
    // An object that has several reasons gets the first.
    let mut left: BTreeMap<Key, String> = BTreeMap::new();
    let mut add = |key: Key, reason: String| {
        left.entry(key).or_insert(reason);
    };
    let staying = |object: &Object<'_>| {
        graph.find(&release.key_of(object)).filter(|live| !cascade.takes(&live.uid)).map(|live| live.key.clone())
    };
    let groups = [
        (&release.kept, "the chart keeps it, with helm.sh/resource-policy"),
        (&release.definitions, "it is from the chart's crds/, which Helm never deletes"),
        (&release.misfiled_hooks, "a post-renderer added this hook under Helm 3, which neither runs nor deletes it"),
    ];
    for (objects, reason) in groups {
        objects.iter().filter_map(staying).for_each(|key| add(key, reason.to_owned()));
    }

    let as_hook = |hook: Hook| format!("Helm leaves this {} hook", hook.events.join(","));
    for object in &release.stored.hooks {
        staying(object).zip(Hook::of(object)).into_iter().for_each(|(key, hook)| add(key, as_hook(hook)));
    }
    for (object, hook) in Event::BOTH.iter().flat_map(|event| release.stored.made_at(*event)) {
        let key = release.key_of(object);
        let loses_namespace = graph.find(&Key::namespace(&key.namespace)).is_some_and(|it| cascade.takes(&it.uid));
        if !hook.has_policy(ON_SUCCESS) && !loses_namespace {
            add(key, as_hook(hook));
        }
    }

    for object in graph.objects().filter(|object| object.helm_release.as_ref() == Some(&release.name)) {
        if !cascade.takes(&object.uid) && !graph.has_parent(object) {
            add(
                object.key.clone(),
                "it is the release's, but Helm deletes only what the last revision lists".to_owned(),
            );
        }
    }

    let mut sets: HashMap<(String, String), &str> = HashMap::new();
    for set in release.ordinary().filter(|object| object.is("apps", "StatefulSet")) {
        for stem in stems_of_stateful_set(set) {
            sets.insert((release.key_of(set).namespace, stem), set.name);
        }
    }
    for claim in graph.of_kind("", "PersistentVolumeClaim").filter(|claim| !cascade.takes(&claim.uid)) {
        let Key { namespace, name, .. } = &claim.key;
        if let Some(set) = stem_of_claim(name).and_then(|stem| sets.get(&(namespace.clone(), stem.to_owned()))) {
            add(claim.key.clone(), format!("the StatefulSet {set} has made it"));
        } else if *namespace == release.name.namespace
            && claim.instance() == Some(&release.name.name)
            && claim.other_holder(&release.name).is_none()
        {
            add(claim.key.clone(), "it has the release's label, and Helm does not list it".to_owned());
        }
    }
    for volume in graph.of_kind("", "PersistentVolume").filter(|volume| !cascade.takes(&volume.uid)) {
        if volume.claim.as_ref().is_some_and(|claim| cascade.takes(claim)) {
            add(volume.key.clone(), "its claim goes, and its reclaim policy keeps it".to_owned());
        }
    }
    left.into_iter().map(|(key, reason)| Entry { key, reason }).collect()
}
