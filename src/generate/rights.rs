//! RBAC rules, derived from the kubectl commands that a script runs.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::library::quote;
use crate::kube::{
    kubectl::verbs::{self, Action},
    types::{RBAC_GROUP, Type},
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// Wherever the Job's pod is.
    Own,
    Namespace(String),
    Cluster,
}

impl Scope {
    /// The namespace as a word of the script.
    pub fn word(&self) -> String {
        match self {
            Self::Own => "\"$POD_NAMESPACE\"".to_owned(),
            Self::Namespace(name) => quote(name),
            Self::Cluster => quote(""),
        }
    }
}

/// One verb on one type.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Grant {
    pub group: String,
    pub resource: String,
    pub verb: &'static str,
}

/// `None` stands for every name.
type Names = Option<BTreeSet<String>>;

#[derive(Clone, Default)]
pub struct Rights {
    scopes: BTreeMap<Scope, BTreeMap<Grant, Names>>,
}

impl Rights {
    /// Allows one kubectl command, on `names` or else on any object.
    pub fn allow(&mut self, scope: &Scope, target: &Type, action: Action, by_name: bool, names: Option<&[String]>) {
        for need in verbs::needs(action, by_name) {
            let resource = need.subresource.map_or(target.plural.clone(), |part| format!("{}/{part}", target.plural));
            let grant = Grant { group: target.group.clone(), resource, verb: need.verb };
            self.add(scope.clone(), grant, names.map(|names| names.iter().cloned().collect()));
        }
    }

    fn add(&mut self, scope: Scope, grant: Grant, names: Names) {
        let granted = self.scopes.entry(scope).or_default().entry(grant).or_insert(Some(BTreeSet::new()));
        *granted = granted.take().zip(names).map(|(granted, names)| &granted | &names);
    }

    pub fn extend(&mut self, other: &Self) {
        for (scope, grants) in &other.scopes {
            grants.iter().for_each(|(grant, names)| self.add(scope.clone(), grant.clone(), names.clone()));
        }
    }

    pub fn is_empty(&self) -> bool {
        self.scopes.is_empty()
    }

    /// One grant of each scope, with a name that it covers: if it holds, that scope's Role has arrived.
    pub fn samples(&self) -> impl Iterator<Item = (&Scope, &Grant, &str)> {
        self.scopes.iter().filter_map(|(scope, grants)| {
            let (grant, names) = grants.first_key_value()?;
            Some((scope, grant, names.iter().flatten().next().map_or("", String::as_str)))
        })
    }

    /// The `rules` of each scope's Role.
    pub fn rules(&self) -> impl Iterator<Item = (&Scope, Vec<Value>)> {
        self.scopes.iter().map(|(scope, grants)| {
            let mut verbs: BTreeMap<(&str, &str, &Names), Vec<&str>> = BTreeMap::new();
            for (grant, names) in grants {
                verbs.entry((&grant.group, &grant.resource, names)).or_default().push(grant.verb);
            }
            let rule = |((group, resource, names), verbs): ((&str, &str, &Names), Vec<&str>)| {
                let mut rule = json!({"apiGroups": [group], "resources": [resource], "verbs": verbs});
                if let Some(names) = names {
                    rule["resourceNames"] = json!(names);
                }
                rule
            };
            (scope, verbs.into_iter().map(rule).collect())
        })
    }
}

/// A Role and its binding to `account` (name, namespace). Metadata without a namespace makes them cluster-wide.
pub fn role_and_binding(metadata: &Value, rules: &[Value], account: (&str, &str)) -> [Value; 2] {
    let kind = if metadata["namespace"].is_null() { "ClusterRole" } else { "Role" };
    let role = json!({"apiVersion": format!("{RBAC_GROUP}/v1"), "kind": kind, "metadata": metadata, "rules": rules});
    [role, binding(metadata, kind, metadata["name"].as_str().unwrap_or_default(), account)]
}

pub fn binding(metadata: &Value, role_kind: &str, role: &str, (account, namespace): (&str, &str)) -> Value {
    json!({
        "apiVersion": format!("{RBAC_GROUP}/v1"),
        "kind": if metadata["namespace"].is_null() { "ClusterRoleBinding" } else { "RoleBinding" },
        "metadata": metadata,
        "roleRef": {"apiGroup": RBAC_GROUP, "kind": role_kind, "name": role},
        "subjects": [{"kind": "ServiceAccount", "name": account, "namespace": namespace}],
    })
}
