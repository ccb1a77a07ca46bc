//! Which types a cluster serves.

use std::collections::{BTreeMap, HashMap, HashSet};

use anyhow::{Context, Result};
use kube::types::group_of;
use serde_json::Value;

use super::{
    json::{items, text},
    kubectl::Kubectl,
};

#[derive(Clone)]
pub struct ServedType {
    pub api_version: String,
    pub plural: String,
    pub namespaced: bool,
    /// Objects of this type can be listed and deleted. Other types are views or requests, such as a pod's metrics.
    pub is_stored: bool,
}

impl ServedType {
    /// As in `deployments.apps`.
    pub fn qualified(&self) -> String {
        match group_of(&self.api_version) {
            "" => self.plural.clone(),
            group => format!("{}.{group}", self.plural),
        }
    }
}

#[derive(Default)]
pub struct Discovery {
    /// By group and kind.
    pub types: HashMap<(String, String), ServedType>,
    /// The API groups that did not answer, each with kubectl's error message.
    pub unavailable_groups: BTreeMap<String, String>,
}

/// Parses a line of `kubectl api-resources --output=wide`. The columns for short names and categories may be empty.
fn row(line: &str) -> Option<((String, String), ServedType)> {
    let columns: Vec<&str> = line.split_whitespace().collect();
    let scope = (2..columns.len()).find(|at| matches!(columns[*at], "true" | "false"))?;
    let (api_version, kind) = (columns[scope - 1], columns.get(scope + 1)?);
    let has_verb = |verb: &str| {
        // An older kubectl prints the verbs as `[get list]`.
        columns[scope + 2..].iter().flat_map(|column| column.split([',', '[', ']'])).any(|own| own == verb)
    };
    let served = ServedType {
        api_version: api_version.to_owned(),
        plural: columns[0].to_owned(),
        namespaced: columns[scope] == "true",
        is_stored: has_verb("list") && has_verb("delete"),
    };
    Some(((group_of(api_version).to_owned(), (*kind).to_owned()), served))
}

impl Discovery {
    pub fn ask(kubectl: &Kubectl<'_>) -> Result<Self> {
        let words = ["api-resources", "--no-headers", "--output=wide"];
        // If one aggregated API is down, kubectl may fail although it has listed all the other types.
        let table = match kubectl.attempt(&words, "")?.stdout {
            partial if !partial.is_empty() => String::from_utf8_lossy(&partial).into_owned(),
            _ => kubectl.call(&words, "")?,
        };
        let mut discovery =
            Self { types: table.lines().filter_map(row).collect(), unavailable_groups: BTreeMap::new() };
        // kubectl may also leave out an unavailable API group silently. So each registered group without a listed type
        // is asked directly.
        let registered: Value = serde_json::from_str(&kubectl.call(&["get", "--raw=/apis"], "")?)
            .context("cannot read the cluster's list of API groups")?;
        let versions = items(&registered["groups"]).map(|group| text(&group["preferredVersion"]["groupVersion"]));
        let answered: HashSet<&str> = discovery.types.keys().map(|(group, _)| group.as_str()).collect();
        for version in versions.chain(["v1"]).filter(|version| !answered.contains(group_of(version))) {
            let path = if version == "v1" { "--raw=/api/v1".to_owned() } else { format!("--raw=/apis/{version}") };
            let answer = kubectl.attempt(&["get", &path], "")?;
            let listed: Value = serde_json::from_slice(&answer.stdout).unwrap_or_default();
            let is_empty = answer.succeeded && items(&listed["resources"]).all(|it| text(&it["name"]).contains('/'));
            if !is_empty && !answer.stderr.contains("(NotFound)") {
                let cause = answer.stderr.lines().last().unwrap_or("kubectl does not list its types");
                discovery.unavailable_groups.insert(group_of(version).to_owned(), cause.to_owned());
            }
        }
        Ok(discovery)
    }
}
