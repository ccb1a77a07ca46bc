//! What `destroy` is about to do in this cluster.

use std::collections::HashSet;

use anyhow::{Error, Result, anyhow};
use kube::helm::Event;
use lint::model::{InputObject, Model};

use super::{
    checkpoint::{Checkpoint, CheckpointStore},
    hooks,
    leftovers::EarlierRunObjects,
    objects::OrdinaryObjects,
};
use crate::{client::Cluster, key::Key};

pub struct DestroyPlan<'m, 't> {
    pub model: &'m Model<'m, 't>,
    pub command: &'m [String],
    pub objects: OrdinaryObjects<'m, 't>,
    pub leftovers: EarlierRunObjects,
    pub checkpoint_store: Option<CheckpointStore>,
    /// The events whose hooks are to run.
    pub events: Vec<Event>,
    /// The checkpoint of an unfinished run, which this run resumes.
    pub checkpoint: Option<Checkpoint>,
    /// Why hooks of the input are not run.
    pub reason: Option<String>,
    hook_namespaces: HashSet<&'t str>,
}

impl<'m, 't> DestroyPlan<'m, 't> {
    pub fn new(model: &'m Model<'m, 't>, cluster: &Cluster<'_>, command: &'m [String]) -> Result<Self> {
        let mut plan = Self {
            objects: OrdinaryObjects::find(&model.objects, cluster)?,
            leftovers: EarlierRunObjects::find(model, cluster)?,
            checkpoint_store: CheckpointStore::of(model),
            events: Event::BOTH.into_iter().filter(|event| !hooks::in_order(model, *event).is_empty()).collect(),
            checkpoint: None,
            reason: None,
            hook_namespaces: model.delete_hooks().filter_map(|(_, entry)| entry.namespace).collect(),
            model,
            command,
        };
        if command.is_empty() {
            plan.objects.spare_holders(cluster)?;
        }
        if let Some(checkpoint) =
            plan.checkpoint_store.as_ref().and_then(|checkpoint_store| checkpoint_store.read(cluster, &plan.objects))
            && (checkpoint.has_begun_to_delete(&plan.objects) || plan.has_lost_a_namespace(cluster))
        {
            plan.checkpoint = Some(checkpoint);
            plan.reason = Some("an earlier run has got past them, and has begun to delete".to_owned());
            plan.events.retain(|event| *event != Event::PreDelete);
        }
        if let Some(namespace) = plan.lost_namespace(&plan.objects, &plan.events).cloned() {
            // A finished run leaves nothing but Namespaces. With a command, though, the namespace may have gone before
            // the post-delete hooks could run.
            let is_finished = plan.objects.yet_to_go().all(Key::is_namespace)
                && (command.is_empty() || !plan.events.contains(&Event::PostDelete));
            if !is_finished {
                return Err(plan.cannot_run_without(&namespace));
            }
            plan.reason = Some(format!("{namespace} is gone or being deleted"));
            plan.events.clear();
        }
        Ok(plan)
    }

    /// A Namespace of the input that hooks of these events are in, if it is gone or being deleted.
    pub fn lost_namespace<'o>(&self, objects: &'o OrdinaryObjects<'_, '_>, events: &[Event]) -> Option<&'o Key> {
        let hooks = events.iter().flat_map(|event| hooks::in_order(self.model, *event));
        let needed: HashSet<&str> = hooks.filter_map(|hook| hook.namespace).collect();
        objects.all().find(|key| key.is_namespace() && needed.contains(key.name.as_str()) && !objects.is_in_place(key))
    }

    pub fn cannot_run_without(&self, namespace: &Key) -> Error {
        let how = if self.command.is_empty() { "" } else { " without the command, which would delete it too soon" };
        anyhow!("the hooks cannot run, since {namespace} is gone or being deleted. Create it, and run this again{how}")
    }

    /// Whether the pre-delete hooks cannot be created again, since they have deleted a namespace that they act in.
    fn has_lost_a_namespace(&self, cluster: &Cluster<'_>) -> bool {
        let manifests: Vec<_> =
            hooks::in_order(self.model, Event::PreDelete).iter().map(|hook| hook.node.to_value()).collect();
        let complaint = cluster.check_creation(&manifests).err().map(|error| error.to_string()).unwrap_or_default();
        complaint.contains(": namespaces \"") || complaint.contains("because it is being terminated")
    }

    pub fn has_passed_command(&self) -> bool {
        self.checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.has_passed(self.command))
    }

    /// A Namespace that holds hooks can go only after the hooks have run. The user's command chooses its own order.
    pub fn deletes_last(&self, key: &Key) -> bool {
        self.command.is_empty() && key.is_namespace() && self.hook_namespaces.contains(key.name.as_str())
    }

    pub fn hooks(&self) -> impl Iterator<Item = &'m InputObject<'t>> {
        self.events.iter().flat_map(|event| hooks::in_order(self.model, *event))
    }
}
