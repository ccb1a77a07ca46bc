//! Finding, creating and deleting objects.

use std::{cell::RefCell, collections::HashMap};

use anyhow::{Context, Result, bail};
use kube::{Object, helm::RELEASE_NAME, keep};
use serde_json::{Value, json};
use yaml::Tree;

use super::{
    discovery::{Discovery, ServedType},
    kubectl::Kubectl,
};
use crate::key::Key;

/// The parts of a live object's metadata that decide whether and how it is deleted.
pub struct ObjectStatus {
    pub uid: String,
    pub is_terminating: bool,
    pub is_kept: bool,
    pub is_generated: bool,
    pub finalizers: Vec<String>,
    pub helm_release: Option<HelmReleaseName>,
}

/// The release to which Helm's annotations give an object.
pub struct HelmReleaseName {
    pub name: String,
    pub namespace: String,
}

/// A keep mark on a generated object only holds Helm or Argo CD off until the teardown has removed that object.
pub fn is_kept_by_user(object: &Object<'_>) -> bool {
    keep::is_kept(object) && !object.is_generated()
}

pub struct Cluster<'a> {
    pub kubectl: Kubectl<'a>,
    discovery: RefCell<Discovery>,
}

impl<'a> Cluster<'a> {
    pub fn new(kubectl: Kubectl<'a>) -> Result<Self> {
        let cluster = Self { kubectl, discovery: RefCell::default() };
        cluster.discover()?;
        Ok(cluster)
    }

    fn discover(&self) -> Result<()> {
        self.discovery.replace(Discovery::ask(&self.kubectl)?);
        Ok(())
    }

    /// `None` if the cluster does not have the type, and so has no such object.
    pub fn served(&self, group: &str, kind: &str) -> Result<Option<ServedType>> {
        let discovery = self.discovery.borrow();
        let served = discovery.types.get(&(group.to_owned(), kind.to_owned()));
        if let Some(cause) = discovery.unavailable_groups.get(group) {
            bail!("cannot tell whether the cluster has any {kind}:\n{cause}");
        }
        Ok(served.cloned())
    }

    /// Runs a kubectl command on these objects. They are passed as manifests, since kubectl rate-limits its calls when
    /// given names.
    fn on_each(&self, words: &[&str], keys: &[&Key]) -> Result<String> {
        let attempt = || {
            let mut manifests = String::new();
            for Key { group, kind, namespace, name } in keys {
                let Some(ServedType { api_version, .. }) = self.served(group, kind)? else { continue };
                let manifest = json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": namespace, "name": name}});
                manifests += &format!("{manifest}\n");
            }
            let words = [words, &["--ignore-not-found", "--filename=-"]].concat();
            if manifests.is_empty() { Ok(String::new()) } else { self.kubectl.call(&words, &manifests) }
        };
        match attempt() {
            // A CRD was deleted since the last discovery, and its type with it.
            Err(error) if error.to_string().contains("no matches for kind") => self.discover().and_then(|()| attempt()),
            result => result,
        }
    }

    /// The status of each of these objects that exists.
    pub fn find(&self, keys: &[&Key]) -> Result<HashMap<Key, ObjectStatus>> {
        let found = [Tree::parse("<kubectl get>", self.on_each(&["get", "--output=json"], keys)?)?];
        let live = |object: &Object<'_>| {
            let metadata = object.node.get("metadata");
            let live = ObjectStatus {
                uid: metadata.get("uid").str().to_owned(),
                is_terminating: metadata.get("deletionTimestamp").exists(),
                is_kept: is_kept_by_user(object),
                is_generated: object.is_generated(),
                finalizers: metadata.get("finalizers").strs().map(str::to_owned).collect(),
                helm_release: object.annotation(RELEASE_NAME).text().map(|name| HelmReleaseName {
                    name: name.to_owned(),
                    namespace: object.annotation("meta.helm.sh/release-namespace").str().to_owned(),
                }),
            };
            (Key::of(object), live)
        };
        Ok(kube::objects(&found)?.iter().map(live).collect())
    }

    /// A kept object that would go with this Namespace or CRD, if there is one.
    pub fn kept_within(&self, holder: &Key) -> Result<Option<Key>> {
        let (types, place) = if holder.is_namespace() {
            let types =
                self.kubectl.call(&["api-resources", "--namespaced", "--verbs=list,delete", "--output=name"], "")?;
            (
                types
                    .lines()
                    .filter(|name| !matches!(*name, "events" | "events.events.k8s.io"))
                    .collect::<Vec<_>>()
                    .join(","),
                format!("--namespace={}", holder.name),
            )
        } else {
            (holder.name.clone(), "--all-namespaces".to_owned())
        };
        let is_refusal = |line: &str| line.contains("(Forbidden)");
        let listed = self.kubectl.call_despite(
            is_refusal,
            &["get", &types, &place, "--ignore-not-found", "--output=json"],
            "",
        )?;
        let listed = [Tree::parse("<kubectl get>", listed)?];
        Ok(kube::objects(&listed)?.iter().find(|object| is_kept_by_user(object)).map(Key::of))
    }

    /// The objects of `plural` in a namespace that a flag such as `--selector=…` chooses.
    pub fn list(&self, plural: &str, namespace: &str, choice: &str) -> Result<Vec<Value>> {
        let list =
            self.kubectl.call(&["get", plural, &format!("--namespace={namespace}"), choice, "--output=json"], "")?;
        let mut list: Value = serde_json::from_str(&list).context("cannot read what `kubectl get` printed")?;
        Ok(list["items"].as_array_mut().map(std::mem::take).unwrap_or_default())
    }

    /// An object that already exists counts as created: the answer to an earlier try may have been lost.
    pub fn create(&self, manifest: &Value) -> Result<()> {
        let words = ["create", "--validate=false", "--filename=-"];
        self.kubectl.call_despite(|line| line.contains("(AlreadyExists)"), &words, &manifest.to_string()).map(drop)
    }

    /// Deletes the objects in the given order, without waiting for them to go.
    pub fn delete(&self, keys: &[&Key]) -> Result<()> {
        self.on_each(&["delete", "--wait=false"], keys).map(drop)
    }

    /// Waits for deleted objects to go. Describes each object that is still there after `seconds`, with its finalizers.
    pub fn await_gone(&self, keys: &[&Key], seconds: u64) -> Result<Vec<String>> {
        let (started, mut left) = (self.kubectl.now(), keys.to_vec());
        loop {
            // An object that is not terminating is a new one, which a controller has created under the same name.
            let found = self.find(&left)?;
            left.retain(|key| found.get(key).is_some_and(|live| live.is_terminating));
            let waited = self.kubectl.now() - started;
            let Some(first) = left.first().filter(|_| waited < seconds) else {
                let held = |key: &&Key| match &found[*key].finalizers[..] {
                    [] => key.to_string(),
                    finalizers => format!("{key}, held by {}", finalizers.join(", ")),
                };
                return Ok(left.iter().map(held).collect());
            };
            self.kubectl.observer.waiting(waited, &format!("{} left to go, such as {first}", left.len()));
            self.kubectl.pause()?;
        }
    }

    /// Deletes the objects, and fails unless they go within `seconds`.
    pub fn remove(&self, keys: &[&Key], seconds: u64) -> Result<()> {
        self.delete(keys)?;
        self.expect_gone(keys, seconds)
    }

    pub fn expect_gone(&self, keys: &[&Key], seconds: u64) -> Result<()> {
        let left = self.await_gone(keys, seconds)?;
        if !left.is_empty() {
            bail!(
                "after {seconds}s, {} still being deleted:\n{}",
                if left.len() == 1 { "this is".to_owned() } else { format!("{} objects are", left.len()) },
                left[..left.len().min(10)].join("\n")
            );
        }
        Ok(())
    }
}
