//! Listing every object of a cluster.

use std::{
    cell::Cell,
    collections::{BTreeMap, BTreeSet, HashMap, HashSet},
    rc::Rc,
};

use anyhow::Result;
use kube::types::group_of;
use kube_core::Status;

use super::live_object::{LiveObject, OwnerReference};
use crate::{
    client::{Cluster, Discovery, Patience, Query, ServedType, refusal},
    key::Key,
};

pub struct Snapshot {
    /// By uid.
    pub objects: HashMap<String, LiveObject>,
    /// The types that could not be listed in the whole cluster, each with the cause. `*.GROUP` stands for a whole group
    /// that did not answer.
    pub unlisted: BTreeMap<String, String>,
    /// Those of `unlisted` that the user may not list.
    pub forbidden: HashSet<String>,
    pub discovery: Rc<Discovery>,
    /// Each type with a namespace in which it was listed, which is empty for the whole cluster.
    listed: HashSet<(String, String)>,
}

/// What has become of an object's owner.
#[derive(PartialEq, Eq)]
pub enum OwnerState {
    /// The owner exists, or its type was not listed.
    MayExist,
    Gone,
    /// The garbage collector cannot look the owner up: the owner's type is gone too, or the owner is namespaced and its
    /// dependent is not.
    OutOfReach,
}

/// Whether the type's objects only tell of others, and so are no loss.
pub fn is_fleeting(type_name: &str) -> bool {
    matches!(type_name, "events" | "events.events.k8s.io") || type_name.ends_with(".metrics.k8s.io")
}

impl Snapshot {
    /// Lists every type that is not `skipped`. One that the user may not list in the whole cluster is listed in
    /// `namespaces`.
    pub fn take(cluster: &Cluster<'_>, skipped: &dyn Fn(&str) -> bool, namespaces: &[&str]) -> Result<Self> {
        let (objects, unlisted, forbidden, listed) = Default::default();
        let mut snapshot = Self { objects, unlisted, forbidden, listed, discovery: cluster.discovery() };
        let mut forbidden = snapshot.list_missing_types(cluster, skipped)?;
        if snapshot.unlisted.len() > forbidden.len() {
            // This waits out a restart of the API server, which is no fault of any type.
            cluster.rediscover()?;
            snapshot.discovery = cluster.discovery();
            forbidden = snapshot.list_missing_types(cluster, skipped)?;
        }
        snapshot.forbidden = forbidden.iter().map(|of| of.qualified()).collect();
        forbidden.retain(|of| of.namespaced);
        for namespace in namespaces {
            snapshot.list(cluster, &forbidden, namespace)?;
        }
        Ok(snapshot)
    }

    /// Gives the types that the user may not list.
    fn list_missing_types(
        &mut self,
        cluster: &Cluster<'_>,
        skipped: &dyn Fn(&str) -> bool,
    ) -> Result<Vec<Rc<ServedType>>> {
        let silent =
            self.discovery.unavailable_groups.iter().map(|(group, cause)| (format!("*.{group}"), cause.clone()));
        self.unlisted = silent.filter(|(name, _)| !skipped(name)).collect();
        let mut types = self.discovery.types.clone();
        types.retain(|of| of.is_stored && !skipped(&of.qualified()) && !self.has_listed(&of.qualified(), ""));
        let mut forbidden = Vec::new();
        for (of, error) in self.list(cluster, &types, "")? {
            self.unlisted.insert(of.qualified(), format!("{error:#}"));
            if refusal(&error).is_some_and(Status::is_forbidden) {
                forbidden.push(of);
            }
        }
        Ok(forbidden)
    }

    /// Gives the types that could not be listed.
    fn list(
        &mut self,
        cluster: &Cluster<'_>,
        types: &[Rc<ServedType>],
        namespace: &str,
    ) -> Result<Vec<(Rc<ServedType>, anyhow::Error)>> {
        let (session, seen) = (&cluster.session, Cell::new(0_usize));
        let started = session.now();
        let results = session.concurrently(types.iter().map(|of| {
            let query = Query { namespace, is_whole: LiveObject::needs_whole(of), ..Query::default() };
            let seen = &seen;
            session.list(of, query, Patience::BRIEF, move |listed| {
                if seen.replace(seen.get() + 1).is_multiple_of(1000) {
                    session.observer.waiting(session.now() - started, &format!("{} objects listed", seen.get()));
                }
                Some(LiveObject::new(of, listed))
            })
        }));
        session.fail_if_interrupted()?;
        let mut failures = Vec::new();
        for (of, result) in types.iter().zip(results) {
            match result {
                Ok(objects) => {
                    self.listed.insert((of.qualified(), namespace.to_owned()));
                    self.add(objects);
                }
                Err(error) => failures.push((of.clone(), error)),
            }
        }
        Ok(failures)
    }

    /// An object that is already here stays as it is: two groups may serve one object.
    pub fn add(&mut self, objects: impl IntoIterator<Item = LiveObject>) {
        for object in objects {
            self.objects.entry(object.uid.clone()).or_insert(object);
        }
    }

    /// The names of all the cluster's types, in the form of the keys of `unlisted`.
    pub fn type_names(&self) -> impl Iterator<Item = String> {
        let silent = self.discovery.unavailable_groups.keys().map(|group| format!("*.{group}"));
        self.discovery.types.iter().map(|of| of.qualified()).chain(silent)
    }

    /// Whether the type was listed in this namespace or, if that is empty, in the whole cluster.
    pub fn has_listed(&self, type_name: &str, namespace: &str) -> bool {
        ["", namespace].iter().any(|&namespace| self.listed.contains(&(type_name.to_owned(), namespace.to_owned())))
    }

    /// The namespaces in which the type was listed, in order. The whole cluster has an empty name.
    pub fn namespaces_listed(&self, type_name: &str) -> Vec<&str> {
        let listed = self.listed.iter().filter(|(name, _)| name == type_name);
        BTreeSet::from_iter(listed.map(|(_, namespace)| namespace.as_str())).into_iter().collect()
    }

    /// Whether this snapshot would hold the object if it existed.
    pub fn covers(&self, key: &Key) -> bool {
        match self.discovery.find(&key.group, &key.kind) {
            Some(of) => self.has_listed(&of.qualified(), &key.namespace),
            None => !self.discovery.unavailable_groups.contains_key(&key.group),
        }
    }

    /// The types whose objects would go with this Namespace or CRD, and were not listed.
    pub fn unlisted_within(&self, holder: &Key) -> Vec<String> {
        if holder.is_definition() {
            return Vec::from_iter(Some(holder.name.clone()).filter(|name| !self.has_listed(name, "")));
        }
        let is_cluster_scoped =
            |name: &str| self.discovery.types.iter().any(|of| !of.namespaced && of.qualified() == name);
        let is_unseen = |name: &&String| !is_cluster_scoped(name) && !self.has_listed(name, &holder.name);
        self.unlisted.keys().filter(|_| holder.is_namespace()).filter(is_unseen).cloned().collect()
    }

    pub fn state_of(&self, owner: &OwnerReference, dependent: &LiveObject) -> OwnerState {
        let key = Key::new(group_of(&owner.api_version), &owner.kind, &dependent.key.namespace, &owner.name);
        match self.discovery.find(&key.group, &key.kind) {
            _ if self.objects.contains_key(&owner.uid) || !self.covers(&key) => OwnerState::MayExist,
            Some(of) if dependent.served.namespaced || !of.namespaced => OwnerState::Gone,
            _ => OwnerState::OutOfReach,
        }
    }

    /// The owner that keeps the object from being collected, or a volume's claim.
    pub fn parent_of(&self, object: &LiveObject) -> Option<&LiveObject> {
        object.owners.iter().map(|owner| &owner.uid).chain(&object.claim).find_map(|uid| self.objects.get(uid))
    }

    /// The object, its parent, and so on. Owners can form a ring, hence the limit.
    pub fn lineage<'s>(&'s self, object: &'s LiveObject) -> impl Iterator<Item = &'s LiveObject> {
        std::iter::successors(Some(object), |child| self.parent_of(child)).take(16)
    }
}
