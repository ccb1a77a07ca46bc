//! The input's ordinary objects: which of them go, and which stay. The generated markers are not among them.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use kube::types::CDI_GROUP;
use lint::{model::InputObject, timeline};
use spec::hooks::HOOK_LABEL;
use yaml::words::listed;

use super::markers::is_marker;
use crate::{
    client::Cluster,
    key::Key,
    model::{Cascade, Graph, LiveObject, Snapshot, is_fleeting, is_kept_by_user},
};

pub struct OrdinaryObjects<'m, 't> {
    input: &'m [InputObject<'t>],
    /// In the order in which they are deleted.
    entries: Vec<(Key, &'m InputObject<'t>)>,
    pub live: HashMap<Key, LiveObject>,
    /// The objects that are not deleted, each with the reason.
    spared: HashMap<Key, String>,
    /// What the Namespaces and CRDs take along that is not the input's, as far as that has been looked for.
    pub collateral: Vec<Key>,
}

impl<'m, 't> OrdinaryObjects<'m, 't> {
    pub fn find(input: &'m [InputObject<'t>], cluster: &Cluster<'_>) -> Result<Self> {
        let mut seen = HashSet::new();
        let mut entries: Vec<(Key, &InputObject<'t>)> = input
            .iter()
            .filter(|entry| entry.hook.is_none() && !is_marker(entry))
            .map(|entry| (Key::of(entry), entry))
            .collect();
        entries.retain(|(key, _)| seen.insert(key.clone()));
        // Webhook configurations go first, since a webhook whose server is gone would refuse the other deletes. The
        // rest go in the reverse of Helm's install order, with Namespaces last.
        entries.sort_by_key(|(key, entry)| {
            (
                key.group != "admissionregistration.k8s.io",
                key.is_namespace(),
                std::cmp::Reverse(timeline::rank(entry.kind)),
            )
        });
        let live = cluster.find(entries.iter().map(|(key, _)| key))?;
        let is_kept = |(key, entry): &&(Key, &InputObject<'t>)| {
            live.get(key).is_some_and(|live| live.is_kept || is_kept_by_user(entry))
        };
        let kept: Vec<&Key> = entries.iter().filter(is_kept).map(|(key, _)| key).collect();
        let namespaces: HashSet<&str> = kept.iter().map(|key| key.namespace.as_str()).collect();
        let types: HashSet<(&str, &str)> = kept.iter().map(|key| (key.group.as_str(), key.kind.as_str())).collect();
        let holds_a_kept_one = |(key, entry): &&(Key, &InputObject<'t>)| match key.kind.as_str() {
            "CustomResourceDefinition" => {
                types.contains(&(entry.node.at("spec.group").str(), entry.node.at("spec.names.kind").str()))
            }
            _ => key.is_namespace() && namespaces.contains(key.name.as_str()),
        };
        let holders =
            entries.iter().filter(holds_a_kept_one).map(|(key, _)| (key, "it would take a kept object along"));
        let spared = holders.chain(kept.iter().map(|key| (*key, "it is marked to be kept")));
        let spared = spared.map(|(key, reason)| (key.clone(), reason.to_owned())).collect();
        Ok(Self { input, entries, live, spared, collateral: Vec::new() })
    }

    /// Also spares each Namespace, CRD and DataVolume that holds a kept object in the cluster.
    pub fn spare_holders(&mut self, cluster: &Cluster<'_>) -> Result<()> {
        self.spare_data_volumes(cluster)?;
        let holders: Vec<Key> = self.yet_to_go().filter(|key| key.cascades()).cloned().collect();
        if holders.is_empty() {
            return Ok(());
        }
        let namespaces: Vec<&str> =
            holders.iter().filter(|key| key.is_namespace()).map(|key| key.name.as_str()).collect();
        let mut snapshot = Snapshot::take(cluster, &is_fleeting, &namespaces)?;
        snapshot.add(cluster.find(&holders)?.into_values());
        let graph = Graph::new(&snapshot);
        let mut cascade = Cascade::new(&graph);
        cascade.delete(self.going().filter(|key| !key.cascades()).filter_map(|key| graph.find(key)));
        let going_anyway = cascade.casualties.len();
        for holder in holders.iter().filter_map(|key| graph.find(key)) {
            if let Some(kept) = Cascade::along_with(&graph, holder).iter().find(|object| object.is_kept) {
                self.spared.insert(holder.key.clone(), format!("it would take a kept object along, {}", kept.key));
                continue;
            }
            cascade.delete([holder]);
            let unseen = snapshot.unlisted_within(&holder.key);
            if !unseen.is_empty() {
                let (holder, types) = (&holder.key, listed(&unseen));
                cluster.session.observer.warn(&format!("{holder} may hold objects that cannot be listed: {types}"));
            }
        }
        let others = cascade.casualties[going_anyway..].iter().map(|casualty| casualty.object).filter(|object| {
            let is_own =
                self.live.contains_key(&object.key) || object.is_generated || object.label(HOOK_LABEL).is_some();
            !is_own && !object.is_terminating() && !object.key.is_in_every_namespace()
        });
        self.collateral = others.map(|object| object.key.clone()).collect();
        Ok(())
    }

    /// Spares each DataVolume whose PersistentVolumeClaim is kept. A DataVolume owns the claim of the same name.
    fn spare_data_volumes(&mut self, cluster: &Cluster<'_>) -> Result<()> {
        let volumes = self.yet_to_go().filter(|key| key.group == CDI_GROUP && key.kind == "DataVolume");
        let claim_of = |volume: &Key| Key::new("", "PersistentVolumeClaim", &volume.namespace, &volume.name);
        let pairs: Vec<(Key, Key)> = volumes.map(|volume| (volume.clone(), claim_of(volume))).collect();
        let claims = cluster.find(pairs.iter().map(|(_, claim)| claim))?;
        for (volume, claim) in pairs {
            if claims.get(&claim).is_some_and(|live| live.is_kept) || self.spared.contains_key(&claim) {
                self.spared.insert(volume, format!("it would take a kept object along, {claim}"));
            }
        }
        Ok(())
    }

    pub fn refreshed(&self, cluster: &Cluster<'_>) -> Result<Self> {
        let mut now = Self::find(self.input, cluster)?;
        // An object that the user was shown as kept stays, even if its keep mark has gone since.
        now.spared.extend(self.spared.clone());
        Ok(now)
    }

    pub fn all(&self) -> impl Iterator<Item = &Key> {
        self.entries.iter().map(|(key, _)| key)
    }

    /// The objects as they were when it was decided that they go.
    pub fn as_seen(&self, keys: &[&Key]) -> Vec<&LiveObject> {
        keys.iter().filter_map(|key| self.live.get(key)).collect()
    }

    pub fn is_going(&self, key: &Key) -> bool {
        self.live.contains_key(key) && !self.spared.contains_key(key)
    }

    /// The objects that exist and are not spared.
    pub fn going(&self) -> impl Iterator<Item = &Key> {
        self.all().filter(|key| self.is_going(key))
    }

    /// The objects that are to be deleted, and are not terminating yet.
    pub fn yet_to_go(&self) -> impl Iterator<Item = &Key> {
        self.going().filter(|key| self.is_in_place(key))
    }

    /// The objects whose presence shows that the input was applied to this cluster.
    pub fn telling(&self) -> impl Iterator<Item = &Key> {
        self.all().filter(|key| !key.is_in_every_namespace())
    }

    pub fn spared(&self) -> impl Iterator<Item = (&Key, &String)> {
        self.all().filter(|key| self.live.contains_key(key)).filter_map(|key| Some((key, self.spared.get(key)?)))
    }

    /// The objects that have a keep mark in the input, but not in the cluster.
    pub fn kept_only_in_input(&self) -> impl Iterator<Item = &Key> {
        let lacks_mark = |key| self.live.get(key).is_some_and(|live| !live.is_kept && !live.is_terminating());
        self.entries.iter().filter(move |(key, entry)| is_kept_by_user(entry) && lacks_mark(key)).map(|(key, _)| key)
    }

    /// Whether the object exists and is not terminating.
    pub fn is_in_place(&self, key: &Key) -> bool {
        self.live.get(key).is_some_and(|live| !live.is_terminating())
    }
}
