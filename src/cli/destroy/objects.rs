//! The input's ordinary objects: which of them go, and which stay.

use std::collections::{HashMap, HashSet};

use anyhow::Result;

use crate::{
    cli::cluster::{Cluster, Key, Live},
    generate::Marker,
    kube::keep,
    lint::{model::Entry, timeline},
};

pub struct Objects<'m, 't> {
    /// In the order in which they are deleted.
    entries: Vec<(Key, &'m Entry<'t>)>,
    pub live: HashMap<Key, Live>,
    /// Why each one that is spared is.
    spared: HashMap<Key, &'static str>,
}

impl<'m, 't> Objects<'m, 't> {
    pub fn find(input: impl Iterator<Item = &'m Entry<'t>>, cluster: &Cluster<'_>) -> Result<Self> {
        let mut seen = HashSet::new();
        let mut entries: Vec<(Key, &Entry<'t>)> = input
            .filter(|entry| entry.hook.is_none())
            .map(|entry| (Key::of(entry), entry))
            .filter(|(key, _)| seen.insert(key.clone()))
            .collect();
        // A webhook whose server has gone would refuse the rest. Then comes the reverse of Helm's order of install.
        entries.sort_by_key(|(key, entry)| {
            (
                key.group != "admissionregistration.k8s.io",
                key.is_namespace(),
                std::cmp::Reverse(timeline::rank(entry.kind)),
            )
        });
        let live = cluster.find(&entries.iter().map(|(key, _)| key).collect::<Vec<_>>())?;
        let is_kept =
            |(key, entry): &&(Key, &Entry<'t>)| live.get(key).is_some_and(|live| live.is_kept || keep::is_kept(entry));
        let kept: Vec<&Key> = entries.iter().filter(is_kept).map(|(key, _)| key).collect();
        let namespaces: HashSet<&str> = kept.iter().map(|key| key.namespace.as_str()).collect();
        let types: HashSet<(&str, &str)> = kept.iter().map(|key| (key.group.as_str(), key.kind.as_str())).collect();
        let holds_a_kept_one = |(key, entry): &&(Key, &Entry<'t>)| match key.kind.as_str() {
            "CustomResourceDefinition" => {
                types.contains(&(entry.node.at("spec.group").str(), entry.node.at("spec.names.kind").str()))
            }
            _ => key.is_namespace() && namespaces.contains(key.name.as_str()),
        };
        let holders =
            entries.iter().filter(holds_a_kept_one).map(|(key, _)| (key.clone(), "it would take a kept object along"));
        let spared = holders.chain(kept.iter().map(|key| ((*key).clone(), "it is marked to be kept"))).collect();
        Ok(Self { entries, live, spared })
    }

    pub fn refreshed(&self, cluster: &Cluster<'_>) -> Result<Self> {
        let mut now = Self::find(self.entries.iter().map(|(_, entry)| *entry), cluster)?;
        // What the plan showed as kept stays.
        now.spared.extend(self.spared.clone());
        Ok(now)
    }

    pub fn all(&self) -> impl Iterator<Item = &Key> {
        self.entries.iter().map(|(key, _)| key)
    }

    fn is_going(&self, key: &Key) -> bool {
        self.live.contains_key(key) && !self.spared.contains_key(key)
    }

    /// Those that exist and are not spared.
    pub fn going(&self) -> impl Iterator<Item = &Key> {
        self.all().filter(|key| self.is_going(key))
    }

    pub fn live_markers(&self) -> impl Iterator<Item = &Key> {
        let markers = self.entries.iter().filter(|(_, entry)| Marker::Live.is(entry));
        markers.map(|(key, _)| key).filter(|key| self.is_going(key))
    }

    pub fn spared(&self) -> impl Iterator<Item = (&Key, &'static str)> {
        self.all().filter(|key| self.live.contains_key(key)).filter_map(|key| Some((key, *self.spared.get(key)?)))
    }

    /// Whether it exists and is not being deleted.
    pub fn is_in_place(&self, key: &Key) -> bool {
        self.live.get(key).is_some_and(|live| !live.is_leaving)
    }
}
