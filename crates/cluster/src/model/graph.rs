//! The edges along which Kubernetes spreads a deletion.

use std::collections::{BTreeMap, HashMap};

use super::{live_object::LiveObject, snapshot::Snapshot};
use crate::key::Key;

/// Why an object goes with another.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Edge {
    /// An owner reference. The dependent goes with the last of its owners.
    Owner,
    /// From a claim to its volume, under the reclaim policy `Delete`.
    Volume,
    /// From a Service to its Endpoints, and from a ServiceAccount to its token's Secret.
    Companion,
    /// From a CRD to its objects.
    Definition,
    /// From a Namespace to its content.
    Namespace,
}

impl Edge {
    /// Whether the object goes only because of where it is, whoever it belongs to.
    pub fn is_containment(self) -> bool {
        matches!(self, Self::Definition | Self::Namespace)
    }

    /// What the first object does to the second.
    pub fn verb(self) -> &'static str {
        match self {
            Self::Owner => "owns",
            Self::Volume => "claims",
            Self::Companion => "has",
            Self::Definition => "defines",
            Self::Namespace => "holds",
        }
    }
}

pub struct Graph<'s> {
    pub snapshot: &'s Snapshot,
    by_key: BTreeMap<&'s Key, &'s LiveObject>,
    /// By uid, in the order of their keys.
    dependents: HashMap<&'s str, Vec<(Edge, &'s LiveObject)>>,
}

impl<'s> Graph<'s> {
    pub fn new(snapshot: &'s Snapshot) -> Self {
        let by_key = snapshot.objects.values().map(|object| (&object.key, object)).collect();
        let mut graph = Self { snapshot, by_key, dependents: HashMap::new() };
        let mut objects: Vec<_> = graph.objects().map(|object| (object, graph.parents(object))).collect();
        // An owner comes before its dependents, so that a Namespace's content keeps its own tree.
        objects.sort_by_key(|(_, parents)| parents.iter().any(|(edge, _)| !edge.is_containment()));
        for (object, parents) in objects {
            for (edge, parent) in parents {
                graph.dependents.entry(&parent.uid).or_default().push((edge, object));
            }
        }
        graph
    }

    pub fn find(&self, key: &Key) -> Option<&'s LiveObject> {
        self.by_key.get(key).copied()
    }

    /// Whether the object is known not to exist.
    pub fn lacks(&self, key: &Key) -> bool {
        self.find(key).is_none() && self.snapshot.covers(key)
    }

    /// In the order of their keys.
    pub fn objects(&self) -> impl Iterator<Item = &'s LiveObject> {
        self.by_key.values().copied()
    }

    pub fn of_kind(&self, group: &str, kind: &str) -> impl Iterator<Item = &'s LiveObject> {
        let from_first = self.by_key.range::<Key, _>(Key::new(group, kind, "", "")..);
        from_first.map(|(_, object)| *object).take_while(move |object| object.key.is(group, kind))
    }

    /// Where to list a group and kind again, to get the snapshot's objects whole.
    pub fn namespaces_to_list(&self, (group, kind): (&str, &str)) -> Vec<&'s str> {
        let sample = self.of_kind(group, kind).next();
        sample.map_or(Vec::new(), |object| self.snapshot.namespaces_listed(&object.type_name()))
    }

    /// Whether the object has an owner, or is another's volume or companion.
    pub fn has_parent(&self, object: &LiveObject) -> bool {
        !object.owners.is_empty() || self.parents(object).iter().any(|(edge, _)| !edge.is_containment())
    }

    pub fn dependents(&self, object: &LiveObject) -> &[(Edge, &'s LiveObject)] {
        self.dependents.get(object.uid.as_str()).map_or(&[], Vec::as_slice)
    }

    /// The garbage collector looks for a namespaced owner only in its dependent's namespace.
    pub fn owners(&self, object: &LiveObject) -> impl Iterator<Item = &'s LiveObject> {
        let owners = object.owners.iter().filter_map(|owner| self.snapshot.objects.get(&owner.uid));
        owners.filter(|owner| !owner.served.namespaced || owner.key.namespace == object.key.namespace)
    }

    fn parents(&self, object: &LiveObject) -> Vec<(Edge, &'s LiveObject)> {
        let by_uid = |uid: &Option<String>| self.snapshot.objects.get(uid.as_ref()?);
        let service = || self.find(&Key::new("", "Service", &object.key.namespace, &object.key.name));
        let others = [
            (Edge::Volume, by_uid(&object.claim).filter(|_| object.is_reclaimed)),
            (Edge::Companion, by_uid(&object.account)),
            (Edge::Companion, if object.key.is("", "Endpoints") { service() } else { None }),
            (Edge::Definition, self.find(&object.definition_key())),
            (Edge::Namespace, self.find(&object.namespace_key())),
        ];
        let others = others.into_iter().filter_map(|(edge, parent)| Some((edge, parent?)));
        self.owners(object).map(|owner| (Edge::Owner, owner)).chain(others).collect()
    }
}
