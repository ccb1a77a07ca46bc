//! Which workloads use a PersistentVolumeClaim. The rule is that of `in_use.sh` in the Jobs' runtime.

use std::collections::HashMap;

use anyhow::Result;
use serde_json::Value;

use crate::{
    client::{Cluster, Query, items, text},
    key::Key,
};

/// Each with the place of its pod's spec.
const WORKLOADS: [(&str, &str, &str); 4] = [
    ("apps", "StatefulSet", "/spec/template/spec"),
    ("apps", "Deployment", "/spec/template/spec"),
    ("batch", "CronJob", "/spec/jobTemplate/spec/template/spec"),
    ("", "Pod", "/spec"),
];

#[derive(Clone)]
pub struct ClaimUser {
    pub key: Key,
    pub uid: String,
}

/// `TEMPLATE-SET`, if the name is like that of a StatefulSet's claim: `TEMPLATE-SET-NUMBER`.
pub fn stem_of_claim(name: &str) -> Option<&str> {
    name.rsplit_once('-').filter(|(_, number)| number.parse::<u32>().is_ok()).map(|(stem, _)| stem)
}

#[derive(PartialEq, Eq, Hash)]
enum Claims {
    Named(String),
    /// A StatefulSet takes up all those of this stem again whenever it is scaled up.
    WithStem(String),
}

/// Lists a namespace's workloads when it is first asked about that namespace.
pub struct ClaimUsers<'a> {
    cluster: &'a Cluster<'a>,
    by_namespace: HashMap<String, HashMap<Claims, Vec<ClaimUser>>>,
}

impl<'a> ClaimUsers<'a> {
    pub fn new(cluster: &'a Cluster<'a>) -> Self {
        Self { cluster, by_namespace: HashMap::new() }
    }

    /// `claim` may also be a DataVolume, which has the name of its claim.
    pub fn of(&mut self, claim: &Key) -> Result<Vec<ClaimUser>> {
        if !self.by_namespace.contains_key(&claim.namespace) {
            self.by_namespace.insert(claim.namespace.clone(), self.list(&claim.namespace)?);
        }
        let by_stem = stem_of_claim(&claim.name).map(|stem| Claims::WithStem(stem.to_owned()));
        let ways = [Claims::Named(claim.name.clone())].into_iter().chain(by_stem);
        Ok(ways.filter_map(|way| self.by_namespace[&claim.namespace].get(&way)).flatten().cloned().collect())
    }

    fn list(&self, namespace: &str) -> Result<HashMap<Claims, Vec<ClaimUser>>> {
        let mut users: HashMap<Claims, Vec<ClaimUser>> = HashMap::new();
        for (group, kind, pod) in WORKLOADS {
            let uses = |workload: Value| {
                let (name, uid) = (text(&workload["metadata"]["name"]), text(&workload["metadata"]["uid"]).to_owned());
                let user = ClaimUser { key: Key::new(group, kind, namespace, name), uid };
                Some((user, claims_of(&workload, workload.pointer(pod)?)))
            };
            for (user, claims) in self.cluster.list_as((group, kind), Query::whole_in(namespace), uses)? {
                claims.into_iter().for_each(|claims| users.entry(claims).or_default().push(user.clone()));
            }
        }
        Ok(users)
    }
}

fn claims_of(workload: &Value, pod: &Value) -> Vec<Claims> {
    // Kubernetes holds a claim even for a finished pod, unless that never had a node.
    if matches!(text(&workload["status"]["phase"]), "Succeeded" | "Failed") && pod["nodeName"].is_null() {
        return Vec::new();
    }
    let name = text(&workload["metadata"]["name"]);
    // CDI fills a claim through a pod that the claim or its DataVolume owns.
    let is_owned_by = |claim: &str| {
        let mut owners = items(&workload["metadata"]["ownerReferences"]);
        owners.any(|owner| {
            matches!(text(&owner["kind"]), "PersistentVolumeClaim" | "DataVolume") && owner["name"] == claim
        })
    };
    let mounted =
        items(&pod["volumes"]).filter_map(|volume| match volume["persistentVolumeClaim"]["claimName"].as_str() {
            Some(claim) => Some(claim.to_owned()).filter(|claim| !is_owned_by(claim)),
            None => volume["ephemeral"].is_object().then(|| format!("{name}-{}", text(&volume["name"]))),
        });
    let templates = items(&workload["spec"]["volumeClaimTemplates"]);
    let stems = templates.map(|template| Claims::WithStem(format!("{}-{name}", text(&template["metadata"]["name"]))));
    mounted.map(Claims::Named).chain(stems).collect()
}
