//! Which types a cluster serves.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    rc::Rc,
};

use anyhow::{Context, Result};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{APIGroupList, APIResourceList};
use kube::{
    Object,
    types::{Origin, Type, group_of},
};

use super::{
    call::{Call, escaped, is_absent, unless},
    session::{Patience, Session},
};
use crate::key::Key;

pub struct ServedType {
    pub api_version: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
    /// Objects of this type can be listed and deleted. Other types are views or requests, such as a pod's metrics.
    pub is_stored: bool,
    short_names: Vec<String>,
}

fn api_path(api_version: &str) -> String {
    if api_version == "v1" { "/api/v1".to_owned() } else { format!("/apis/{api_version}") }
}

impl ServedType {
    pub fn group(&self) -> &str {
        group_of(&self.api_version)
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.group() == group && self.kind == kind
    }

    /// As in `deployments.apps`.
    pub fn qualified(&self) -> String {
        match self.group() {
            "" => self.plural.clone(),
            group => format!("{}.{group}", self.plural),
        }
    }

    /// The same type in another version of its API.
    pub fn in_version(&self, api_version: &str) -> Self {
        let (kind, plural) = (self.kind.clone(), self.plural.clone());
        Self { api_version: api_version.to_owned(), kind, plural, short_names: Vec::new(), ..*self }
    }

    /// The path of the objects in a namespace or, if that is empty, in the whole cluster.
    pub fn collection(&self, namespace: &str) -> String {
        if self.namespaced && !namespace.is_empty() {
            format!("{}/namespaces/{}/{}", api_path(&self.api_version), escaped(namespace), self.plural)
        } else {
            format!("{}/{}", api_path(&self.api_version), self.plural)
        }
    }

    pub fn path(&self, namespace: &str, name: &str) -> String {
        format!("{}/{}", self.collection(namespace), escaped(name))
    }
}

#[derive(Default)]
pub struct Discovery {
    /// In the order in which kubectl prefers them. Each is in the most preferred version that serves it.
    pub types: Vec<Rc<ServedType>>,
    by_kind: HashMap<(String, String), usize>,
    /// Each API version with each of its kinds.
    versions: HashSet<(String, String)>,
    /// The API groups that did not answer, each with the cause.
    pub unavailable_groups: BTreeMap<String, String>,
}

impl Discovery {
    pub fn ask(session: &Session<'_>) -> Result<Self> {
        let registered: APIGroupList = serde_json::from_str(&session.call(&Call::get("/apis".to_owned()))?)
            .context("cannot read the cluster's list of API groups")?;
        let mut versions = vec!["v1".to_owned()];
        for mut group in registered.groups {
            group.versions.sort_by_key(|version| Some(version) != group.preferred_version.as_ref());
            versions.extend(group.versions.into_iter().map(|version| version.group_version));
        }
        let answers = session.concurrently(versions.iter().map(|version| async {
            let answer = unless(session.send(&Call::get(api_path(version)), Patience::BRIEF).await, is_absent)?;
            anyhow::Ok(answer.map(|text| serde_json::from_str::<APIResourceList>(&text)).transpose()?)
        }));
        session.fail_if_interrupted()?;
        let mut discovery = Self::default();
        for (version, answer) in versions.iter().zip(answers) {
            match answer {
                Ok(list) => discovery.add(version, list.unwrap_or_default()),
                Err(cause) => {
                    drop(discovery.unavailable_groups.insert(group_of(version).to_owned(), cause.to_string()))
                }
            }
        }
        Ok(discovery)
    }

    fn add(&mut self, api_version: &str, list: APIResourceList) {
        for resource in list.resources.into_iter().filter(|resource| !resource.name.contains('/')) {
            self.versions.insert((api_version.to_owned(), resource.kind.clone()));
            let key = (group_of(api_version).to_owned(), resource.kind.clone());
            if *self.by_kind.entry(key).or_insert(self.types.len()) == self.types.len() {
                self.types.push(Rc::new(ServedType {
                    api_version: api_version.to_owned(),
                    is_stored: ["list", "delete"].iter().all(|verb| resource.verbs.iter().any(|own| own == verb)),
                    kind: resource.kind,
                    plural: resource.name,
                    namespaced: resource.namespaced,
                    short_names: resource.short_names.unwrap_or_default(),
                }));
            }
        }
    }

    pub fn find(&self, group: &str, kind: &str) -> Option<&Rc<ServedType>> {
        self.types.get(*self.by_kind.get(&(group.to_owned(), kind.to_owned()))?)
    }

    pub fn serves(&self, api_version: &str, kind: &str) -> bool {
        self.versions.contains(&(api_version.to_owned(), kind.to_owned()))
    }

    /// Where a manifest's object is, if it is applied with this default namespace.
    pub fn key_of(&self, object: &Object<'_>, default_namespace: &str) -> Key {
        let is_namespaced = self.find(object.group, object.kind).is_none_or(|of| of.namespaced);
        let namespace = if is_namespaced { object.namespace.unwrap_or(default_namespace) } else { "" };
        Key::new(object.group, object.kind, namespace, object.name)
    }

    /// The type that kubectl would take for one that was read from a command line. `is_bare` if that had no group.
    pub fn named_like(&self, of: &Type, is_bare: bool) -> Option<&Rc<ServedType>> {
        self.types.iter().find(|served| {
            let mut names = [&served.plural, &served.kind].into_iter().chain(&served.short_names);
            let is_guess = of.origin == Origin::Guessed;
            (is_bare || served.group() == of.group)
                && (served.plural == of.plural || (is_guess && names.any(|name| name.eq_ignore_ascii_case(&of.kind))))
        })
    }
}
