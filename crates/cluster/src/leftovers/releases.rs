//! Which Helm releases are installed.

use std::{
    cell::RefCell,
    collections::{HashMap, HashSet},
};

use anyhow::Result;
use yaml::Tree;

use crate::{
    client::Cluster,
    key::Key,
    model::{Graph, HelmRelease, LiveObject, RecordLabels, ReleaseName, ReleaseRecord},
};

pub struct Releases<'a> {
    cluster: &'a Cluster<'a>,
    graph: &'a Graph<'a>,
    /// The type of Helm's records.
    records: String,
    /// The newest record of each release.
    pub latest: HashMap<ReleaseName, RecordLabels<'a>>,
    /// All records, oldest first.
    by_namespace: HashMap<String, Vec<RecordLabels<'a>>>,
    /// Each with the namespace of its objects.
    installed: HashSet<ReleaseName>,
    /// The hooks in each record that has been read, by its uid.
    hooks: RefCell<HashMap<&'a str, HashSet<Key>>>,
}

impl<'a> Releases<'a> {
    pub fn new(cluster: &'a Cluster<'a>, graph: &'a Graph<'a>, records: String) -> Self {
        let mut all: Vec<_> = graph.objects().filter_map(RecordLabels::of).collect();
        all.sort_by_key(|labels| labels.revision);
        let latest: HashMap<_, _> = all.iter().map(|labels| (labels.release.clone(), labels.clone())).collect();
        let mut by_namespace: HashMap<String, Vec<_>> = HashMap::new();
        for labels in all {
            by_namespace.entry(labels.release.namespace.clone()).or_default().push(labels);
        }
        let mut installed: HashSet<ReleaseName> =
            latest.values().filter(|labels| labels.status != "uninstalled").map(|it| it.release.clone()).collect();
        // Flux keeps the record beside the HelmRelease, or wherever that says.
        let names: HashSet<String> = installed.iter().map(|release| release.name.clone()).collect();
        for object in graph.objects() {
            if let Some((release, owner)) =
                object.helm_release.as_ref().zip(HelmRelease::named_by(|key| object.label(key)))
            {
                let is_stored_beside = installed.contains(&ReleaseName::new(&release.name, &owner.namespace));
                let is_remote =
                    graph.find(&Key::namespace(&owner.namespace)).is_none() && names.contains(&release.name);
                if !graph.lacks(&owner) || is_stored_beside || is_remote {
                    installed.insert(release.clone());
                }
            }
        }
        Self { cluster, graph, records, latest, by_namespace, installed, hooks: RefCell::default() }
    }

    /// Whether the release is known not to be installed.
    pub fn is_gone(&self, release: &ReleaseName) -> bool {
        !self.installed.contains(release) && self.graph.snapshot.has_listed(&self.records, &release.namespace)
    }

    pub fn has_any_in(&self, namespace: &str) -> bool {
        self.installed.iter().any(|release| release.namespace == namespace)
    }

    /// Whether an installed release has stored this hook: in its last revision or, if it is of the hook's namespace, in
    /// any. A hook may be rendered only for the install.
    pub fn has_stored(&self, hook: &LiveObject) -> bool {
        let is_installed = |labels: &&RecordLabels<'a>| self.latest[&labels.release].status != "uninstalled";
        let neighbours = self.by_namespace.get(&hook.key.namespace).into_iter().flatten();
        let candidates = neighbours.rev().chain(self.latest.values()).filter(is_installed);
        let (session, mut hooks) = (&self.cluster.session, self.hooks.borrow_mut());
        for RecordLabels { record, release, .. } in candidates {
            if !hooks.contains_key(record.uid.as_str()) {
                session.observer.waiting(session.now(), &format!("reading the release {release}"));
                let warn = |error| session.observer.warn(&format!("a hook of {release} may show as left: {error:#}"));
                hooks.insert(&record.uid, self.read_hooks(record).map_err(warn).unwrap_or_default());
            }
            if hooks[record.uid.as_str()].contains(&hook.key) {
                return true;
            }
        }
        false
    }

    fn read_hooks(&self, record: &LiveObject) -> Result<HashSet<Key>> {
        let Some(record) = ReleaseRecord::read(self.cluster, &record.key)? else { return Ok(HashSet::new()) };
        let hooks = [Tree::parse(&format!("<helm get hooks {}>", record.name), record.hooks())?];
        let discovery = &self.graph.snapshot.discovery;
        Ok(kube::objects(&hooks)?.iter().map(|hook| discovery.key_of(hook, &record.namespace)).collect())
    }

    /// Whether the hook's label or name ties it to an installed release, an earlier revision of which may have made it.
    pub fn may_have_made(&self, hook: &LiveObject) -> bool {
        self.installed.iter().any(|release| {
            (hook.key.namespace.is_empty() || hook.key.namespace == release.namespace)
                && match hook.instance() {
                    Some(name) => name == release.name,
                    None => hook.key.name.strip_prefix(&release.name).is_some_and(|rest| rest.starts_with('-')),
                }
        })
    }
}
