//! Which workloads use a claim, Secret, ConfigMap or ServiceAccount. For claims, the rule is that of `in_use.sh` in the
//! Jobs' runtime.

use std::collections::HashMap;

use anyhow::Result;
use kube::Object;
use lint::pod::Pod;
use serde_json::Value;
use yaml::Tree;

use crate::{
    client::{Cluster, Query},
    key::Key,
};

const WORKLOADS: [(&str, &str); 4] =
    [("apps", "StatefulSet"), ("apps", "Deployment"), ("batch", "CronJob"), ("", "Pod")];
const CLAIM: &str = "PersistentVolumeClaim";

#[derive(Clone)]
pub struct User {
    pub key: Key,
    pub uid: String,
    /// A pod that has ended. Kubernetes still holds its claims.
    pub is_finished: bool,
}

/// `TEMPLATE-SET`, if the name is like that of a StatefulSet's claim: `TEMPLATE-SET-NUMBER`.
pub fn stem_of_claim(name: &str) -> Option<&str> {
    name.rsplit_once('-').filter(|(_, number)| number.parse::<u32>().is_ok()).map(|(stem, _)| stem)
}

/// The stems of the claims that a StatefulSet takes up whenever it is scaled up.
pub fn stems_of_stateful_set(set: &Object<'_>) -> Vec<String> {
    let templates = set.node.at("spec.volumeClaimTemplates").items();
    templates.map(|template| format!("{}-{}", template.at("metadata.name").str(), set.name)).collect()
}

#[derive(PartialEq, Eq, Hash)]
enum Used {
    Named { kind: String, name: String },
    ClaimsWithStem(String),
}

impl Used {
    fn named(kind: &str, name: &str) -> Self {
        Self::Named { kind: kind.to_owned(), name: name.to_owned() }
    }
}

/// Lists a namespace's workloads when it is first asked about that namespace.
pub struct Users<'a> {
    cluster: &'a Cluster<'a>,
    by_namespace: HashMap<String, HashMap<Used, Vec<User>>>,
}

impl<'a> Users<'a> {
    pub fn new(cluster: &'a Cluster<'a>) -> Self {
        Self { cluster, by_namespace: HashMap::new() }
    }

    pub fn of(&mut self, key: &Key) -> Result<Vec<User>> {
        if !key.group.is_empty() || !matches!(key.kind.as_str(), CLAIM | "Secret" | "ConfigMap" | "ServiceAccount") {
            return Ok(Vec::new());
        }
        if !self.by_namespace.contains_key(&key.namespace) {
            self.by_namespace.insert(key.namespace.clone(), self.list(&key.namespace)?);
        }
        let stem =
            stem_of_claim(&key.name).filter(|_| key.is_claim()).map(|stem| Used::ClaimsWithStem(stem.to_owned()));
        let ways = [Used::named(&key.kind, &key.name)].into_iter().chain(stem);
        Ok(ways.filter_map(|way| self.by_namespace[&key.namespace].get(&way)).flatten().cloned().collect())
    }

    fn list(&self, namespace: &str) -> Result<HashMap<Used, Vec<User>>> {
        let mut users: HashMap<Used, Vec<User>> = HashMap::new();
        for (group, kind) in WORKLOADS {
            let read = |sent: Value| {
                let tree = Tree::parse("<workload>", sent.to_string()).ok()?;
                // The items of a list do not state their type.
                let workload = Object { group, kind, ..Object::new(tree.roots().next()?) };
                let user = User {
                    key: Key::new(group, kind, namespace, workload.name),
                    uid: workload.node.at("metadata.uid").str().to_owned(),
                    is_finished: matches!(workload.node.at("status.phase").str(), "Succeeded" | "Failed"),
                };
                let pod = Pod::of(&workload)?;
                let has_never_run = user.is_finished && !pod.spec.get("nodeName").exists();
                (!has_never_run).then(|| (user, used_by(&workload, &pod)))
            };
            for (user, used) in self.cluster.list_as((group, kind), Query::whole_in(namespace), read)? {
                used.into_iter().for_each(|used| users.entry(used).or_default().push(user.clone()));
            }
        }
        Ok(users)
    }
}

fn used_by(workload: &Object<'_>, pod: &Pod<'_>) -> Vec<Used> {
    // CDI fills a claim through a pod that the claim or its DataVolume owns.
    let is_owned_by = |name: &str| {
        let mut owners = workload.node.at("metadata.ownerReferences").items();
        owners.any(|owner| matches!(owner.get("kind").str(), CLAIM | "DataVolume") && owner.get("name").str() == name)
    };
    let references = pod.references().into_iter().filter(|it| it.kind != CLAIM || !is_owned_by(it.name.str()));
    let mut used: Vec<Used> = references.map(|reference| Used::named(reference.kind, reference.name.str())).collect();
    for volume in pod.spec.get("volumes").items().filter(|volume| volume.get("ephemeral").exists()) {
        used.push(Used::named(CLAIM, &format!("{}-{}", workload.name, volume.get("name").str())));
    }
    used.extend(pod.spec.get("imagePullSecrets").items().map(|secret| Used::named("Secret", secret.get("name").str())));
    used.extend(stems_of_stateful_set(workload).into_iter().map(Used::ClaimsWithStem));
    used
}
