//! Listing every object of a cluster.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use anyhow::Result;
use kube::types::group_of;

use super::{
    live_object::{LiveObject, OwnerReference, TEMPLATE},
    noise::IgnoreList,
};
use crate::client::{Discovery, Kubectl, ServedType};

/// How often a type or an API group is asked before it counts as one that cannot be listed.
const TRIES: usize = 3;

pub struct Snapshot {
    /// By uid.
    pub objects: HashMap<String, LiveObject>,
    /// The types that could not be listed, each with the cause. `*.GROUP` stands for a whole group that did not answer.
    pub unlisted: BTreeMap<String, String>,
    discovery: Discovery,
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

impl Snapshot {
    /// `failing` names the types that the last snapshot could not list. Each of those gets one try, in a call of its
    /// own.
    pub fn take(kubectl: &Kubectl<'_>, ignored: &IgnoreList<'_>, failing: &BTreeSet<String>) -> Result<Self> {
        let mut snapshot = Self { objects: HashMap::new(), unlisted: BTreeMap::new(), discovery: Discovery::default() };
        let mut listed: Vec<String> = Vec::new();
        for round in 0..TRIES {
            if round > 0 {
                kubectl.pause()?;
            }
            // This also waits out a restart of the API server, which is no fault of any type.
            snapshot.discovery = Discovery::ask(kubectl)?;
            let silent = snapshot
                .discovery
                .unavailable_groups
                .iter()
                .map(|(group, cause)| (format!("*.{group}"), cause.clone()));
            snapshot.unlisted = silent.filter(|(name, _)| !ignored.has_type(name)).collect();
            let mut types: Vec<ServedType> = snapshot.discovery.types.values().cloned().collect();
            types.retain(|of| of.is_stored && !ignored.has_type(&of.qualified()) && !listed.contains(&of.qualified()));
            types.sort_by_key(ServedType::qualified);
            let (apart, together): (Vec<_>, Vec<_>) =
                types.iter().cloned().partition(|of| failing.contains(&of.qualified()));
            apart.chunks(1).chain([&together[..]]).try_for_each(|types| snapshot.list(kubectl, types))?;
            listed.extend(types.iter().map(ServedType::qualified).filter(|name| !snapshot.unlisted.contains_key(name)));
            if snapshot.unlisted.iter().all(|(name, cause)| failing.contains(name) || cause.contains("(Forbidden)")) {
                break;
            }
        }
        Ok(snapshot)
    }

    /// Lists all the types in one call. If the call fails, bisects to find the types that cannot be listed.
    fn list(&mut self, kubectl: &Kubectl<'_>, types: &[ServedType]) -> Result<()> {
        if types.is_empty() {
            return Ok(());
        }
        let names = types.iter().map(ServedType::qualified).collect::<Vec<_>>().join(",");
        let output = format!("--output=jsonpath={TEMPLATE}");
        let answer = kubectl.attempt(&["get", &names, "--all-namespaces", "--show-managed-fields", &output], "")?;
        let served = |group: &str, kind: &str| self.discovery.types.get(&(group.to_owned(), kind.to_owned())).cloned();
        let read =
            || String::from_utf8_lossy(&answer.stdout).lines().map(|line| LiveObject::read(line, served)).collect();
        let objects: Option<Vec<LiveObject>> = answer.succeeded.then(read).flatten();
        match (objects, types) {
            // Two groups may serve one object.
            (Some(objects), _) => self.objects.extend(objects.into_iter().map(|object| (object.uid.clone(), object))),
            (None, [_]) => {
                let cause = answer.stderr.lines().last().filter(|_| !answer.succeeded);
                self.unlisted.insert(names, cause.unwrap_or("cannot read what kubectl printed").to_owned());
            }
            (None, _) => {
                let (first, second) = types.split_at(types.len() / 2);
                self.list(kubectl, first)?;
                self.list(kubectl, second)?;
            }
        }
        Ok(())
    }

    /// The names of all the cluster's types, in the form that `--ignore` takes.
    pub fn type_names(&self) -> impl Iterator<Item = String> {
        let silent = self.discovery.unavailable_groups.keys().map(|group| format!("*.{group}"));
        self.discovery.types.values().map(ServedType::qualified).chain(silent)
    }

    /// Whether this snapshot would hold the object if it existed.
    pub fn covers(&self, object: &LiveObject) -> bool {
        !self.unlisted.contains_key(&object.type_name())
            && !self.discovery.unavailable_groups.contains_key(&object.key.group)
    }

    pub fn state_of(&self, owner: &OwnerReference, dependent: &LiveObject, ignored: &IgnoreList<'_>) -> OwnerState {
        let group = group_of(&owner.api_version);
        let is_unseen = |name: String| self.unlisted.contains_key(&name) || ignored.has_type(&name);
        let is_silent = self.discovery.unavailable_groups.contains_key(group);
        match self.discovery.types.get(&(group.to_owned(), owner.kind.clone())) {
            _ if self.objects.contains_key(&owner.uid) || is_silent => OwnerState::MayExist,
            Some(of) if !of.is_stored || is_unseen(of.qualified()) => OwnerState::MayExist,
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
