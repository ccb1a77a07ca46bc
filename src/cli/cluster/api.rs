//! Finding, creating and deleting objects.

use std::{cell::RefCell, collections::HashMap, fmt};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use super::Kubectl;
use crate::{
    kube::{self, Object, keep, types::group_of},
    yaml::Tree,
};

/// What identifies an object. The namespace is empty if it has none.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Key {
    pub group: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self { group: group.to_owned(), kind: kind.to_owned(), namespace: namespace.to_owned(), name: name.to_owned() }
    }

    pub fn of(object: &Object<'_>) -> Self {
        Self::new(object.group, object.kind, object.namespace.unwrap_or(""), object.name)
    }

    pub fn is_namespace(&self) -> bool {
        self.group.is_empty() && self.kind == "Namespace"
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, namespace, name, .. } = self;
        write!(f, "{kind} {namespace}{}{name}", if namespace.is_empty() { "" } else { "/" })
    }
}

/// An object as it is in the cluster.
pub struct Live {
    pub uid: String,
    pub is_leaving: bool,
    pub is_kept: bool,
    pub is_generated: bool,
    pub finalizers: Vec<String>,
}

#[derive(Clone)]
pub struct Served {
    api_version: String,
    pub plural: String,
    pub namespaced: bool,
}

#[derive(Default)]
struct Discovery {
    types: HashMap<(String, String), Served>,
    /// kubectl's words about the API groups that did not answer.
    complaint: String,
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

    /// One aggregated API that is down fails the command, although it lists all the others.
    fn discover(&self) -> Result<()> {
        let words = ["api-resources", "--no-headers"];
        let (table, complaint) = match self.kubectl.attempt(&words, "")? {
            partial if !partial.stdout.is_empty() => {
                (String::from_utf8_lossy(&partial.stdout).into_owned(), partial.stderr)
            }
            _ => (self.kubectl.call(&words, "")?, String::new()),
        };
        let row = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
            [plural, .., api_version, namespaced, kind] => {
                let served = Served {
                    api_version: api_version.to_owned(),
                    plural: plural.to_owned(),
                    namespaced: namespaced == "true",
                };
                Some(((group_of(api_version).to_owned(), kind.to_owned()), served))
            }
            _ => None,
        };
        self.discovery.replace(Discovery { types: table.lines().filter_map(row).collect(), complaint });
        Ok(())
    }

    /// `None` if the cluster does not have the type, and so has no such object.
    pub fn served(&self, group: &str, kind: &str) -> Result<Option<Served>> {
        let Discovery { types, complaint } = &*self.discovery.borrow();
        let served = types.get(&(group.to_owned(), kind.to_owned()));
        if served.is_none()
            && complaint.contains(&if group.is_empty() { " v1:".to_owned() } else { format!(" {group}/") })
        {
            bail!("cannot tell whether the cluster has any {kind}:\n{}", complaint.lines().last().unwrap_or(""));
        }
        Ok(served.cloned())
    }

    /// Has kubectl act on objects by manifest, which unlike names has no limit of calls a second.
    fn on_each(&self, words: &[&str], keys: &[&Key]) -> Result<String> {
        let attempt = || {
            let mut manifests = String::new();
            for Key { group, kind, namespace, name } in keys {
                let Some(Served { api_version, .. }) = self.served(group, kind)? else { continue };
                let manifest = json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": namespace, "name": name}});
                manifests += &format!("{manifest}\n");
            }
            let words = [words, &["--ignore-not-found", "--filename=-"]].concat();
            if manifests.is_empty() { Ok(String::new()) } else { self.kubectl.call(&words, &manifests) }
        };
        match attempt() {
            // A type goes with its CRD.
            Err(error) if error.to_string().contains("no matches for kind") => self.discover().and_then(|()| attempt()),
            result => result,
        }
    }

    /// Those that exist.
    pub fn find(&self, keys: &[&Key]) -> Result<HashMap<Key, Live>> {
        let found = [Tree::parse("<kubectl get>", self.on_each(&["get", "--output=json"], keys)?)?];
        let live = |object: &Object<'_>| {
            let metadata = object.node.get("metadata");
            let live = Live {
                uid: metadata.get("uid").str().to_owned(),
                is_leaving: metadata.get("deletionTimestamp").exists(),
                is_kept: keep::is_kept(object),
                is_generated: object.is_generated(),
                finalizers: metadata.get("finalizers").strs().map(str::to_owned).collect(),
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
        Ok(kube::objects(&listed)?.iter().find(|object| keep::is_kept(object)).map(Key::of))
    }

    /// The objects of `plural` in a namespace that a flag such as `--selector=…` chooses.
    pub fn list(&self, plural: &str, namespace: &str, choice: &str) -> Result<Vec<Value>> {
        let list =
            self.kubectl.call(&["get", plural, &format!("--namespace={namespace}"), choice, "--output=json"], "")?;
        let mut list: Value = serde_json::from_str(&list).context("cannot read what `kubectl get` printed")?;
        Ok(list["items"].as_array_mut().map(std::mem::take).unwrap_or_default())
    }

    /// One that exists counts as created: the answer to an earlier try may have been lost.
    pub fn create(&self, manifest: &Value) -> Result<()> {
        let words = ["create", "--validate=false", "--filename=-"];
        self.kubectl.call_despite(|line| line.contains("(AlreadyExists)"), &words, &manifest.to_string()).map(drop)
    }

    /// In this order, and without waiting.
    pub fn delete(&self, keys: &[&Key]) -> Result<()> {
        self.on_each(&["delete", "--wait=false"], keys).map(drop)
    }

    /// Gives those that are still there after this many seconds, each with its finalizers.
    pub fn await_gone(&self, keys: &[&Key], seconds: u64) -> Result<Vec<String>> {
        let (started, mut left) = (self.kubectl.now(), keys.to_vec());
        loop {
            // A controller may have made another of the same name, which is not the one that was deleted.
            let found = self.find(&left)?;
            left.retain(|key| found.get(key).is_some_and(|live| live.is_leaving));
            let waited = self.kubectl.now() - started;
            let Some(first) = left.first().filter(|_| waited < seconds) else {
                let held = |key: &&Key| match &found[*key].finalizers[..] {
                    [] => key.to_string(),
                    finalizers => format!("{key}, held by {}", finalizers.join(", ")),
                };
                return Ok(left.iter().map(held).collect());
            };
            self.kubectl.terminal.progress(waited, &format!("{} left to go, such as {first}", left.len()));
            self.kubectl.pause()?;
        }
    }

    /// Deletes them, and fails unless they go within this many seconds.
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
