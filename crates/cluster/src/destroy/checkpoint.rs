//! A ConfigMap that records how far a teardown has got, so that a second run can resume. That run cannot always repeat
//! the earlier stages: pre-delete hooks may need objects that are gone by then, and the user's command may fail on
//! objects that it has already deleted.

use std::collections::BTreeMap;

use kube::Object;
use lint::model::Model;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use spec::hooks::{HOOK_LABEL, short_hash};

use super::objects::OrdinaryObjects;
use crate::{client::Cluster, earlier_runs::switch_of, key::Key};

pub struct CheckpointStore {
    pub key: Key,
}

/// What is known once the pre-delete hooks have passed.
#[derive(Clone, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Checkpoint {
    /// A hook has passed without doing all its work.
    pub left_work_undone: bool,
    /// A hash of the user's command, once the command has succeeded.
    command: Option<String>,
    /// The objects that were in place: a hash of each object's UID, by a hash of its name. A ConfigMap has room for
    /// 40,000 entries.
    objects: BTreeMap<String, String>,
}

/// For each object of the input, the hash of its name and, if the object is in place, the hash of its UID.
fn identities<'o>(objects: &'o OrdinaryObjects<'_, '_>) -> impl Iterator<Item = (String, Option<String>)> + 'o {
    let identity =
        |key: &Key| objects.live.get(key).filter(|live| !live.is_terminating()).map(|live| short_hash(&live.uid));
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
        // A generated Job's name changes with its config, but the name of its skip switch stays the same.
        let lasting = |job: &Object<'_>| switch_of(&job.node.to_value()).unwrap_or_else(|| Key::of(job));
        let mut runners: Vec<Key> = model.runs.iter().map(|runner| lasting(&runner.job)).collect();
        runners.sort_by_key(Key::to_string);
        runners.dedup();
        let name =
            format!("krm-teardown-destroy-{}", short_hash(&runners.iter().map(Key::to_string).collect::<String>()));
        Some(Self { key: Key::new("", "ConfigMap", &runners.first()?.namespace, &name) })
    }

    /// `None` if there is no checkpoint, or if an object has been created since it was written. A new object means that
    /// the package was applied again.
    pub fn read(&self, cluster: &Cluster<'_>, objects: &OrdinaryObjects<'_, '_>) -> Option<Checkpoint> {
        let config_map = self.config_map(cluster)?;
        let checkpoint: Checkpoint = serde_json::from_str(config_map["data"]["progress"].as_str()?).ok()?;
        let is_as_before =
            identities(objects).all(|(name, now)| now.is_none() || now.as_ref() == checkpoint.objects.get(&name));
        is_as_before.then_some(checkpoint)
    }

    /// Whether a run on this input has begun in this cluster, and has not finished.
    pub fn exists(&self, cluster: &Cluster<'_>) -> bool {
        self.config_map(cluster).is_some()
    }

    fn config_map(&self, cluster: &Cluster<'_>) -> Option<Value> {
        cluster.get(&self.key).ok()?
    }

    /// `None` records only that a run has begun. A failure here is only a warning: without a checkpoint, a second run
    /// starts from the first hook.
    pub fn write(&self, cluster: &Cluster<'_>, checkpoint: Option<&Checkpoint>) {
        let metadata =
            json!({"name": self.key.name, "namespace": self.key.namespace, "labels": {HOOK_LABEL: "destroy"}});
        let reason = "`krm-teardown destroy` notes here how far it has got, and removes this when it has finished";
        let data = json!({"reason": reason, "progress": json!(checkpoint).to_string()});
        let config_map = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
        // Ctrl-C between the delete and the create would lose the checkpoint.
        cluster.session.despite_interrupts("a second run would start from the first hook", || {
            cluster.delete(&[&self.key]).and_then(|()| cluster.create(&config_map))
        });
    }
}
