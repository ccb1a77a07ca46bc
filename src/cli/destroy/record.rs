//! A note in the cluster that the pre-delete hooks have passed. They may need objects that are deleted next, so a run
//! that takes up an unfinished teardown must not depend on running them again.

use std::collections::BTreeSet;

use serde_json::json;

use super::{hooks, objects::Objects};
use crate::{
    cli::cluster::{Cluster, Key},
    generate::{HOOK_LABEL, short_hash},
    kube::helm::Event,
    lint::model::Model,
};

pub struct Record {
    pub key: Key,
}

/// Short, so that a ConfigMap holds those of a hundred thousand objects.
fn identities(objects: &Objects<'_, '_>) -> BTreeSet<String> {
    objects.live.values().filter(|live| !live.is_leaving).map(|live| short_hash(&live.uid)).collect()
}

impl Record {
    /// `None` if the input has no pre-delete Job or Pod.
    pub fn of(model: &Model<'_, '_>) -> Option<Self> {
        let runners: Vec<Key> = hooks::in_order(model, Event::PreDelete)
            .iter()
            .filter(|hook| hook.is_runner())
            .map(|hook| Key::of(hook))
            .collect();
        let name =
            format!("krm-teardown-destroy-{}", short_hash(&runners.iter().map(Key::to_string).collect::<String>()));
        Some(Self { key: Key::new("", "ConfigMap", &runners.first()?.namespace, &name) })
    }

    /// Whether some of the objects that it lists have gone since, and none has been applied again.
    pub fn is_of_unfinished_run(&self, cluster: &Cluster<'_>, objects: &Objects<'_, '_>) -> bool {
        let found = cluster.list(
            "configmaps",
            &self.key.namespace,
            &format!("--field-selector=metadata.name={}", self.key.name),
        );
        let Some(record) = found.ok().and_then(|mut found| found.pop()) else { return false };
        let then: BTreeSet<String> =
            record["data"]["objects"].as_str().unwrap_or("").split_whitespace().map(str::to_owned).collect();
        let now = identities(objects);
        now.is_subset(&then) && now != then
    }

    /// Without it a second run starts from the first hook, so a failure here stops nothing.
    pub fn write(&self, cluster: &Cluster<'_>, objects: &Objects<'_, '_>) {
        let metadata =
            json!({"name": self.key.name, "namespace": self.key.namespace, "labels": {HOOK_LABEL: "destroy"}});
        let reason = "`krm-teardown destroy` has run the pre-delete hooks, and removes this when it has finished";
        let data = json!({"reason": reason, "objects": Vec::from_iter(identities(objects)).join(" ")});
        let record = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
        if let Err(error) = cluster.delete(&[&self.key]).and_then(|()| cluster.create(&record)) {
            cluster.kubectl.terminal.warn(format!("a second run would repeat the pre-delete hooks: {error:#}"));
        }
    }
}
