//! How a config names a kind of object.

use kube::{
    syntax::Syntax,
    types::{Origin, Type, Types},
};
use kube_core::{GroupVersion, GroupVersionKind};
use schemars::JsonSchema;
use serde::Deserialize;
use yaml::{Node, error::Result, words};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct TypeKeys {
    /// The objects' API version. If that is not served, a step that names none of its fields uses another.
    api_version: String,
    /// The objects' kind.
    kind: String,
    /// The kind's plural, if it is irregular and the kind is neither built in nor from a CRD of the input.
    resource: Option<String>,
    /// Whether the kind is cluster-scoped. An unknown kind is taken to be namespaced.
    cluster_scoped: Option<bool>,
}

pub struct TypeName {
    pub gvk: GroupVersionKind,
    plural: Option<String>,
    cluster_scoped: Option<bool>,
}

impl TypeName {
    /// Reads the keys that name a type, and ignores the other keys of `node`.
    pub fn read(node: Node<'_>) -> Result<Self> {
        let TypeKeys { api_version, kind, resource, cluster_scoped } = yaml::deserialize_part(node)?;
        let is_valid = |GroupVersion { group, version }: &GroupVersion| {
            let has_group = api_version.contains('/');
            Syntax::Namespace.fault(version).is_none()
                && if has_group { Syntax::Name.fault(group).is_none() } else { version == "v1" }
        };
        let group_version = api_version.parse().ok().filter(is_valid).ok_or_else(|| {
            node.get("apiVersion").error(format!("{api_version:?} is not an API version such as v1 or apps/v1"))
        })?;
        Ok(Self { gvk: group_version.with_kind(&kind), plural: resource, cluster_scoped })
    }

    /// Whether the type's plural or scope has to come from a CRD.
    pub fn needs_definition(&self) -> bool {
        Types::default().find(&self.gvk.group, &self.gvk.kind).is_none()
            && (self.plural.is_none() || self.cluster_scoped.is_none())
    }

    /// Looks the type up. Errors point into `node`, the mapping that holds `apiVersion` and `kind`.
    pub fn resolve(&self, node: Node<'_>, types: &Types) -> Result<Type> {
        self.check_kind(node.get("kind"), types)?;
        let kind = &self.gvk.kind;
        let mut found = types.of(&self.gvk.group, kind);
        let is_fixed = found.origin == Origin::BuiltIn;
        if let Some(plural) = self.plural.as_ref().filter(|plural| **plural != found.plural) {
            if is_fixed || Syntax::Namespace.fault(plural).is_some() {
                return Err(node.get("resource").error(format!("{plural:?} cannot be the plural of {kind}")));
            }
            found.plural.clone_from(plural);
        }
        if self.cluster_scoped == Some(found.namespaced) {
            if is_fixed {
                let scope = if found.namespaced { "namespaced" } else { "cluster-scoped" };
                return Err(node.get("clusterScoped").error(format!("{kind} is {scope}")));
            }
            found.namespaced = !found.namespaced;
        }
        Ok(found)
    }

    /// At the uninstall a misspelt kind would look like a type that is not installed, and the step would pass.
    fn check_kind(&self, node: Node<'_>, types: &Types) -> Result<()> {
        let GroupVersionKind { group, kind, .. } = &self.gvk;
        if types.find(group, kind).is_some() {
            return Ok(());
        }
        let siblings: Vec<&str> =
            types.all().filter(|known| known.group == *group).map(|known| known.kind.as_str()).collect();
        let is_typo = |known: &&str| {
            known.eq_ignore_ascii_case(kind) || (self.plural.is_none() && strsim::damerau_levenshtein(known, kind) <= 2)
        };
        // No CRD can be in a group without a dot.
        if !group.contains('.') || siblings.iter().any(is_typo) {
            let elsewhere = types.all().find(|known| known.kind == *kind);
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
