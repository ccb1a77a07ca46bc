//! A note in the cluster of how far a teardown has got. Pre-delete hooks may need objects that are deleted next, and a
//! command may fail on what it has deleted itself, so a second run must not depend on repeating either.

use std::collections::BTreeMap;

use generate::{HOOK_LABEL, short_hash};
use kube::Object;
use lint::model::Model;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{leftovers::switch_of, objects::OrdinaryObjects};
use crate::{client::Cluster, key::Key};

pub struct CheckpointStore {
    pub key: Key,
}

/// What is known once the pre-delete hooks have passed.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Checkpoint {
    /// A hook has passed without doing all its work.
    pub left_work_undone: bool,
    /// A hash of the command, once that has passed too.
    command: Option<String>,
    /// The objects that were in place, from a hash of each name to one of its UID. A ConfigMap holds 40,000 of these.
    objects: BTreeMap<String, String>,
}

/// Each object of the input, with its identity if it is in place.
fn identities<'o>(objects: &'o OrdinaryObjects<'_, '_>) -> impl Iterator<Item = (String, Option<String>)> + 'o {
    let identity =
        |key: &Key| objects.live.get(key).filter(|live| !live.is_terminating).map(|live| short_hash(&live.uid));
    objects.all().map(move |key| (short_hash(&format!("{} {key}", key.group)), identity(key)))
}

impl Checkpoint {
    pub fn new(objects: &OrdinaryObjects<'_, '_>, left_work_undone: bool) -> Self {
        let objects = identities(objects).filter_map(|(name, identity)| Some((name, identity?))).collect();
        Self { left_work_undone, command: None, objects }
    }

    pub fn pass(&mut self, command: &[String]) {
        self.command = Some(short_hash(&command.join("\0")));
    }

    pub fn has_passed(&self, command: &[String]) -> bool {
        self.command == Some(short_hash(&command.join("\0")))
    }

    pub fn has_begun_to_delete(&self, objects: &OrdinaryObjects<'_, '_>) -> bool {
        identities(objects).any(|(name, identity)| identity.is_none() && self.objects.contains_key(&name))
    }
}

impl CheckpointStore {
    /// `None` if no hook of the input is a Job or Pod.
    pub fn of(model: &Model<'_, '_>) -> Option<Self> {
        // A generated Job's name changes when its config is mended. That of its skip switch does not.
        let lasting = |job: &Object<'_>| switch_of(&job.node.to_value()).unwrap_or_else(|| Key::of(job));
        let mut runners: Vec<Key> = model.runs.iter().map(|runner| lasting(&runner.job)).collect();
        runners.sort_by_key(Key::to_string);
        runners.dedup();
        let name =
            format!("krm-teardown-destroy-{}", short_hash(&runners.iter().map(Key::to_string).collect::<String>()));
        Some(Self { key: Key::new("", "ConfigMap", &runners.first()?.namespace, &name) })
    }

    /// `None` if there is none, or if an object has been applied since: that is a new life of the package.
    pub fn read(&self, cluster: &Cluster<'_>, objects: &OrdinaryObjects<'_, '_>) -> Option<Checkpoint> {
        let by_name = format!("--field-selector=metadata.name={}", self.key.name);
        let record = cluster.list("configmaps", &self.key.namespace, &by_name).ok()?.pop()?;
        let progress: Checkpoint = serde_json::from_str(record["data"]["progress"].as_str()?).ok()?;
        let is_as_before =
            identities(objects).all(|(name, now)| now.is_none() || now.as_ref() == progress.objects.get(&name));
        is_as_before.then_some(progress)
    }

    /// Without it a second run starts from the first hook, so a failure here stops nothing.
    pub fn write(&self, cluster: &Cluster<'_>, progress: &Checkpoint) {
        let metadata =
            json!({"name": self.key.name, "namespace": self.key.namespace, "labels": {HOOK_LABEL: "destroy"}});
        let reason = "`krm-teardown destroy` notes here how far it has got, and removes this when it has finished";
        let data = json!({"reason": reason, "progress": json!(progress).to_string()});
        let record = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
        // Ctrl-C between the two calls would lose it.
        cluster.kubectl.despite_interrupts("a second run would start from the first hook", || {
            cluster.delete(&[&self.key]).and_then(|()| cluster.create(&record))
        });
    }
}
