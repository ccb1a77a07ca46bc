//! What `destroy` is about to do in this cluster.

use std::collections::HashSet;

use anyhow::{Error, Result, anyhow, bail};
use kube::helm::Event;
use lint::model::{InputObject, Model};

use super::{
    checkpoint::{Checkpoint, CheckpointStore},
    markers::AppliedMarkers,
    objects::OrdinaryObjects,
    options::DestroyOptions,
};
use crate::{
    client::{Cluster, refusal},
    earlier_runs::EarlierRunObjects,
    hooks,
    key::Key,
    model::ReleaseName,
};

pub struct DestroyPlan<'m, 't> {
    pub model: &'m Model<'m, 't>,
    pub command: &'m [String],
    pub objects: OrdinaryObjects<'m, 't>,
    pub markers: AppliedMarkers,
    pub leftovers: EarlierRunObjects,
    pub checkpoint_store: Option<CheckpointStore>,
    /// The events whose hooks are to run.
    pub events: Vec<Event>,
    /// The checkpoint of an unfinished run, which this run resumes.
    pub checkpoint: Option<Checkpoint>,
    /// Why hooks of the input are not run.
    pub reason: Option<String>,
    allow_remaining: bool,
    hook_namespaces: HashSet<&'t str>,
}

impl<'m, 't> DestroyPlan<'m, 't> {
    pub fn new(model: &'m Model<'m, 't>, cluster: &Cluster<'_>, options: &DestroyOptions<'m>) -> Result<Self> {
        let command = options.command;
        let mut plan = Self {
            objects: OrdinaryObjects::find(&model.objects, cluster)?,
            markers: AppliedMarkers::find(model, cluster)?,
            leftovers: EarlierRunObjects::find(model, cluster)?,
            checkpoint_store: CheckpointStore::of(model),
            events: Event::BOTH.into_iter().filter(|event| !hooks::in_order(model, *event).is_empty()).collect(),
            checkpoint: None,
            reason: None,
            allow_remaining: options.allow_remaining,
            hook_namespaces: model.delete_hooks().filter_map(|(_, entry)| entry.namespace).collect(),
            model,
            command,
        };
        plan.refuse_helm_release()?;
        if !options.hooks_only {
            plan.refuse_absent_input(cluster)?;
        }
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

    /// The same names may be a Helm release's in this cluster. Its data would go, and Helm's record would stay.
    fn refuse_helm_release(&self) -> Result<()> {
        let objects = self.objects.telling().filter_map(|key| self.objects.live.get_key_value(key));
        for (key, live) in objects.chain(self.markers.live_markers()) {
            if let Some(ReleaseName { name, namespace }) = &live.helm_release {
                bail!(
                    "{key} belongs to the Helm release {name} in namespace {namespace}. If this is the right cluster, \
                     remove that release with `helm uninstall`, or by deleting its HelmRelease. If the release no \
                     longer exists, take the annotation meta.helm.sh/release-name off its objects"
                );
            }
        }
        Ok(())
    }

    /// In a cluster that never had the input, whatever the hooks select is someone else's.
    fn refuse_absent_input(&self, cluster: &Cluster<'_>) -> Result<()> {
        if self.objects.telling().any(|key| self.objects.live.contains_key(key))
            || self.checkpoint_store.as_ref().is_some_and(|store| store.exists(cluster))
        {
            return Ok(());
        }
        let title = cluster.session.title();
        let cause = match self.objects.telling().next() {
            Some(key) => format!(
                "none of the input's objects is in {title}, such as {key}. Either they are gone already, or this is \
                 the wrong cluster or namespace"
            ),
            None => format!("the input has only hooks, so nothing shows that it was applied to {title}"),
        };
        bail!("{cause}. To run the hooks all the same, pass --hooks-only")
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
        let error = cluster.check_creation(&manifests).err();
        error.as_ref().and_then(refusal).and_then(|status| status.details.as_ref()).is_some_and(|details| {
            details.kind == "namespaces" || details.causes.iter().any(|cause| cause.reason == "NamespaceTerminating")
        })
    }

    /// A command that succeeded but left objects has not passed, unless the user accepts those objects.
    pub fn has_passed_command(&self) -> bool {
        self.checkpoint.as_ref().is_some_and(|checkpoint| checkpoint.has_passed(self.command))
            && (self.allow_remaining || self.remaining(&self.objects).next().is_none())
    }

    /// The objects that are in place, and should not be when the post-delete hooks run.
    pub fn remaining<'o>(&self, objects: &'o OrdinaryObjects<'_, '_>) -> impl Iterator<Item = &'o Key> {
        objects.yet_to_go().filter(|key| !key.is_in_every_namespace() && !self.holds_hooks(key))
    }

    fn holds_hooks(&self, key: &Key) -> bool {
        key.is_namespace() && self.hook_namespaces.contains(key.name.as_str())
    }

    /// A Namespace that holds hooks can go only after the hooks have run. The user's command chooses its own order.
    pub fn deletes_last(&self, key: &Key) -> bool {
        self.command.is_empty() && self.holds_hooks(key)
    }

    pub fn hooks(&self) -> impl Iterator<Item = &'m InputObject<'t>> {
        self.events.iter().flat_map(|event| hooks::in_order(self.model, *event))
    }
}
