//! What the steps of one config are planned against.

use std::cell::RefCell;

use serde_json::{Map, Value};

use super::{leftovers::Leftover, owner::Owner};
use crate::{
    config::{
        Teardown,
        variables::{ACCOUNT, Variables},
    },
    error::{Error, Result},
    kube::{
        Object,
        syntax::Syntax,
        types::{self, Origin, Type, Types},
    },
    words,
    yaml::Node,
};

pub enum Input<'a> {
    Manifests(&'a [Object<'a>]),
    /// A chart's objects depend on its values. What its hooks leave behind was found by rendering it.
    Chart {
        leftovers: Vec<Leftover>,
    },
}

pub struct Context<'a> {
    pub variables: Variables,
    pub input: Input<'a>,
    pub types: Types,
    /// The config's `pod`, resolved.
    pub pod: Map<String, Value>,
    pub owner: Option<Owner>,
    pub warnings: RefCell<Vec<Error>>,
}

/// How a config names a type.
pub struct TypeKeys<'a> {
    pub api_version: Option<&'a str>,
    pub kind: Option<&'a str>,
    pub resource: Option<&'a str>,
    pub cluster_scoped: Option<bool>,
}

impl<'a> Context<'a> {
    pub fn new(config: &Teardown<'_>, variables: Variables, input: Input<'a>, types: Types) -> Result<Self> {
        let pod = config.spec.pod.resolve(config.node.get("pod"), &variables)?;
        let mut context = Self { variables, input, types, pod, owner: None, warnings: RefCell::default() };
        if let Some(owner) = &config.spec.owner {
            context.owner = Some(Owner::resolve(owner, config.node.get("owner"), &context)?);
        }
        Ok(context)
    }

    pub fn is_chart(&self) -> bool {
        matches!(self.input, Input::Chart { .. })
    }

    pub fn release(&self) -> &str {
        self.variables.release.as_deref().unwrap_or("")
    }

    pub fn namespace(&self) -> &str {
        self.variables.namespace.as_deref().unwrap_or("")
    }

    /// The existing account that the Jobs run as. A chart's values may name one.
    pub fn existing_account(&self) -> Option<String> {
        let configured = self.pod.get("serviceAccountName").and_then(Value::as_str).map(str::to_owned);
        if self.is_chart() { Some(ACCOUNT.to_string()) } else { configured }
    }

    pub fn warn(&self, node: Node<'_>, message: impl std::fmt::Display) {
        self.warnings.borrow_mut().push(node.error(message));
    }

    /// The `namespace` key of `node`, for objects of `resource_type`.
    pub fn namespace_key(&self, node: Node<'_>, text: Option<&str>, resource_type: &Type) -> Result<Option<String>> {
        let node = node.get("namespace");
        if text.is_some() && !resource_type.namespaced {
            return Err(node.error(format!("{} is cluster-scoped, so it takes no `namespace`", resource_type.kind)));
        }
        text.map(|text| self.variables.expand_checked(node, text, Syntax::Namespace)).transpose()
    }

    pub fn resolve_type(&self, node: Node<'_>, keys: &TypeKeys<'_>) -> Result<Type> {
        let required = |key: &str| node.error(format!("`{key}` is required"));
        let api_version = keys.api_version.ok_or_else(|| required("apiVersion"))?;
        let kind = keys.kind.ok_or_else(|| required("kind"))?;
        let group = checked_group(node.get("apiVersion"), api_version)?;
        self.check_kind(node.get("kind"), group, kind, keys.resource.is_some())?;
        let mut found = self.types.of(group, kind);
        let is_fixed = found.origin == Origin::BuiltIn;
        if let Some(plural) = keys.resource.filter(|plural| *plural != found.plural) {
            if is_fixed || Syntax::Namespace.fault(plural).is_some() {
                return Err(node.get("resource").error(format!("{plural:?} cannot be the plural of {kind}")));
            }
            found.plural = plural.to_owned();
        }
        if keys.cluster_scoped == Some(found.namespaced) {
            if is_fixed {
                let scope = if found.namespaced { "namespaced" } else { "cluster-scoped" };
                return Err(node.get("clusterScoped").error(format!("{kind} is {scope}")));
            }
            found.namespaced = !found.namespaced;
        }
        Ok(found)
    }

    /// A misspelt kind would pass at uninstall as a type that is not installed.
    fn check_kind(&self, node: Node<'_>, group: &str, kind: &str, has_plural: bool) -> Result<()> {
        if self.types.find(group, kind).is_some() {
            return Ok(());
        }
        let siblings = self.types.all().filter(|known| known.group == group);
        let siblings: Vec<&str> = siblings.map(|known| known.kind.as_str()).collect();
        let is_slip = |known: &&str| {
            known.eq_ignore_ascii_case(kind) || (!has_plural && strsim::damerau_levenshtein(known, kind) <= 2)
        };
        // No CRD can be in a group without a dot.
        if !group.contains('.') || siblings.iter().any(is_slip) {
            let elsewhere = self.types.all().find(|known| known.kind == kind);
            return Err(node.error(match elsewhere {
                Some(known) => format!("{kind} is in the API group {:?}, not {group:?}", known.group),
                None if siblings.is_empty() => format!("there is no API group {group:?}"),
                None => words::unknown("kind", kind, &siblings),
            }));
        }
        if !kind.starts_with(|c: char| c.is_ascii_uppercase()) || !kind.chars().all(|c| c.is_ascii_alphanumeric()) {
            return Err(node.error(format!("{kind:?} is not a kind such as PersistentVolumeClaim")));
        }
        Ok(())
    }
}

fn checked_group<'v>(node: Node<'_>, api_version: &'v str) -> Result<&'v str> {
    let group = types::group_of(api_version);
    let version = api_version.split_once('/').map_or(api_version, |(_, version)| version);
    let is_valid = Syntax::Namespace.fault(version).is_none()
        && if api_version.contains('/') { Syntax::Name.fault(group).is_none() } else { version == "v1" };
    if is_valid {
        Ok(group)
    } else {
        Err(node.error(format!("{api_version:?} is not an API version such as v1 or apps/v1")))
    }
}
