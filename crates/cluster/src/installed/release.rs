//! An installed release: the objects and hooks in its record, and the hooks that a config adds.

use std::{rc::Rc, slice};

use anyhow::{Context, Result};
use kube::{
    Object,
    helm::{Event, Hook},
    keep::{self, Remover},
};
use lint::{
    Settings,
    model::{HookRun, Model},
};
use serde_json::Value;
use spec::config::{Overrides, teardown::AppliedBy};
use yaml::{Tree, edit};

use crate::{
    client::{self, Cluster, Discovery},
    key::Key,
    model::{ReleaseName, ReleaseRecord},
};

/// Gives what a config generates for a release's objects.
pub type HookGenerator<'a> = &'a dyn Fn(&[Object<'_>], Overrides<'_>) -> Result<Vec<Value>>;

/// The parsed texts that a [`Release`] borrows.
pub struct ReleaseFiles {
    record: ReleaseRecord,
    stored_as: ReleaseName,
    manifest: Tree,
    hooks: Tree,
    definitions: Vec<Tree>,
    added: Option<Tree>,
}

impl ReleaseFiles {
    pub fn read(cluster: &Cluster<'_>, name: &ReleaseName, config: Option<HookGenerator<'_>>) -> Result<Self> {
        let record = ReleaseRecord::expect_latest(cluster, name)?;
        let parse = |part: &str, text| Tree::parse(&format!("<helm get {part} {}>", name.name), text);
        let mut files = Self {
            stored_as: name.clone(),
            manifest: parse("manifest", record.manifest.clone())?,
            hooks: parse("hooks", record.hooks())?,
            // The folder may hold other files too.
            definitions: record.definitions().filter_map(|(path, bytes)| Tree::read(path, bytes).ok()).collect(),
            added: None,
            record,
        };
        if let Some(generate) = config {
            let input = [objects_of(&files.manifest)?, objects_of(&files.hooks)?, files.definitions()].concat();
            let namespace = &files.record.namespace;
            let generated = generate(&input, Overrides { release: Some(&name.name), namespace: Some(namespace) })?;
            let generated = Tree::parse("<generated>", edit::documents(&generated, false))?;
            files.added = Some(client::as_sent(&objects_of(&generated)?, cluster, namespace)?);
        }
        Ok(files)
    }

    fn definitions(&self) -> Vec<Object<'_>> {
        self.definitions.iter().filter_map(|tree| objects_of(tree).ok()).flatten().collect()
    }
}

fn objects_of(tree: &Tree) -> Result<Vec<Object<'_>>> {
    kube::objects(slice::from_ref(tree)).context("cannot read the release")
}

/// Hooks, and the model of their runs among the release's ordinary objects.
pub struct HookSet<'t> {
    pub hooks: Vec<Object<'t>>,
    pub model: Model<'t, 't>,
    /// The events that are still to come.
    pub events: Vec<Event>,
}

impl<'t> HookSet<'t> {
    /// In the order in which they start. Helm does not know Argo CD's hooks.
    pub fn runs(&self, event: Event) -> impl Iterator<Item = &HookRun<'t>> {
        let runs = self.model.run_order.iter().map(|position| &self.model.runs[*position]);
        runs.filter(move |run| run.event == event && self.events.contains(&event) && Hook::of(&run.job).is_some())
    }

    pub fn has_run_at(&self, event: Event) -> bool {
        self.runs(event).next().is_some()
    }

    /// The objects that are created at the event, Jobs among them.
    pub fn made_at(&self, event: Event) -> impl Iterator<Item = (&Object<'t>, Hook)> {
        let hooks = self.hooks.iter().filter_map(|object| Some((object, Hook::of(object)?)));
        hooks.filter(move |(_, hook)| self.events.contains(&event) && hook.runs_at(event.name()))
    }
}

pub struct Release<'t> {
    pub record: &'t ReleaseRecord,
    /// With the namespace of its objects. Flux may keep the record in another.
    pub name: ReleaseName,
    pub stored_as: &'t ReleaseName,
    /// What Helm deletes.
    pub deletable: Vec<Object<'t>>,
    /// What has `helm.sh/resource-policy` in the record.
    pub kept: Vec<Object<'t>>,
    /// Hooks that a post-renderer has added under Helm 3. Helm neither runs nor deletes them.
    pub misfiled_hooks: Vec<Object<'t>>,
    /// From the chart's `crds` folder.
    pub definitions: Vec<Object<'t>>,
    pub stored: HookSet<'t>,
    /// The config's.
    pub added: HookSet<'t>,
    discovery: Rc<Discovery>,
}

impl<'t> Release<'t> {
    pub fn new(files: &'t ReleaseFiles, cluster: &Cluster<'_>) -> Result<Self> {
        let record = &files.record;
        let (misfiled_hooks, ordinary): (Vec<_>, Vec<_>) =
            objects_of(&files.manifest)?.into_iter().partition(|object| Hook::of(&object.document()).is_some());
        let hook_set = |hooks: Vec<Object<'t>>, events: &[Event]| {
            let model = Model::new(&[&ordinary[..], &hooks].concat(), settings_of(record));
            HookSet { hooks, model, events: events.to_vec() }
        };
        // An earlier run may have got past Helm, whose record then only waits for the config's last hooks.
        let (stored_events, added_events): (&[Event], &[Event]) =
            if record.is_uninstalled() { (&[], &[Event::PostDelete]) } else { (&Event::BOTH, &Event::BOTH) };
        let stored = hook_set(objects_of(&files.hooks)?, stored_events);
        let added = hook_set(files.added.as_ref().map(objects_of).transpose()?.unwrap_or_default(), added_events);
        let (kept, deletable) =
            ordinary.into_iter().partition(|object| keep::is_kept_by(&object.document(), Remover::Helm));
        Ok(Self {
            record,
            name: ReleaseName::new(&record.name, &record.namespace),
            stored_as: &files.stored_as,
            deletable,
            kept,
            misfiled_hooks,
            definitions: files.definitions(),
            stored,
            added,
            discovery: cluster.discovery(),
        })
    }

    pub fn settings(&self) -> Settings<'t> {
        settings_of(self.record)
    }

    /// Where Helm has put the object.
    pub fn key_of(&self, object: &Object<'_>) -> Key {
        self.discovery.key_of(object, &self.name.namespace)
    }

    pub fn ordinary(&self) -> impl Iterator<Item = &Object<'t>> {
        self.deletable.iter().chain(&self.kept)
    }

    /// Every object that the record names.
    pub fn objects(&self) -> impl Iterator<Item = &Object<'t>> {
        self.ordinary().chain(&self.misfiled_hooks).chain(&self.stored.hooks).chain(&self.definitions)
    }
}

fn settings_of(record: &ReleaseRecord) -> Settings<'_> {
    let (release, namespace) = (Some(record.name.as_str()), Some(record.namespace.as_str()));
    Settings { release, namespace, applied_by: Some(AppliedBy::Helm), ..Settings::default() }
}
