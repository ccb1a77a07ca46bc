//! RBAC rules, derived from the kubectl commands that a script runs.

use std::collections::{BTreeMap, BTreeSet};

use kube::{
    kubectl::{verbs, verbs::Action},
    types::{RBAC_GROUP, Type},
};
use serde_json::json;
use spec::config::{Condition, Text};

use super::{Document, document::map, library::quote};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// Wherever the Job's pod is.
    Own,
    Namespace(Text),
    Cluster,
}

impl Scope {
    /// The namespace as a word of the script.
    pub fn word(&self) -> Text {
        match self {
            Self::Own => "\"$POD_NAMESPACE\"".into(),
            Self::Namespace(name) => quote(name),
            Self::Cluster => quote(""),
        }
    }
}

/// One verb on one type.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Grant {
    /// That of the step that needs it.
    condition: Condition,
    group: String,
    resource: String,
    verb: &'static str,
}

/// `None` stands for every name.
type Names = Option<BTreeSet<Text>>;

#[derive(Clone, Default)]
pub struct Rights {
    scopes: BTreeMap<Scope, BTreeMap<Grant, Names>>,
}

impl Rights {
    /// Allows one kubectl command, on `names` or else on any object.
    pub fn allow(&mut self, scope: &Scope, target: &Type, action: Action, by_name: bool, names: Option<&[Text]>) {
        for need in verbs::needs(action, by_name) {
            let resource = need.subresource.map_or(target.plural.clone(), |part| format!("{}/{part}", target.plural));
            let grant = Grant { condition: Condition::ALWAYS, group: target.group.clone(), resource, verb: need.verb };
            self.add(scope.clone(), grant, names.map(|names| names.iter().cloned().collect()));
        }
    }

    fn add(&mut self, scope: Scope, grant: Grant, names: Names) {
        let granted = self.scopes.entry(scope).or_default().entry(grant).or_insert(Some(BTreeSet::new()));
        match (granted, names) {
            (Some(granted), Some(names)) => granted.extend(names),
            (granted, _) => *granted = None,
        }
    }

    pub fn extend(&mut self, other: Self) {
        self.extend_if(&Condition::ALWAYS, other);
    }

    /// Adds rights that are granted only while `condition` holds.
    pub fn extend_if(&mut self, condition: &Condition, other: Self) {
        for (scope, grants) in other.scopes {
            for (grant, names) in grants {
                let condition = Condition::all([condition.clone(), grant.condition.clone()]);
                self.add(scope.clone(), Grant { condition, ..grant }, names);
            }
        }
    }

    /// When a scope has any rule.
    pub fn condition_of(&self, scope: &Scope) -> Condition {
        Condition::any(self.scopes.get(scope).into_iter().flatten().map(|(grant, _)| grant.condition.clone()))
    }

    pub fn is_empty(&self) -> bool {
        self.scopes.is_empty()
    }

    /// The `rules` of each scope's Role.
    pub fn rules(&self) -> impl Iterator<Item = (&Scope, Vec<Document>)> {
        self.scopes.iter().map(|(scope, grants)| {
            let mut verbs: BTreeMap<(&Condition, &str, &str, &Names), Vec<&str>> = BTreeMap::new();
            for (grant, names) in grants {
                verbs.entry((&grant.condition, &grant.group, &grant.resource, names)).or_default().push(grant.verb);
            }
            let rule = |((condition, group, resource, names), verbs): ((&Condition, &str, &str, &Names), Vec<&str>)| {
                let names = names.as_ref().map(|names| Document::List(names.iter().map(Document::from).collect()));
                Document::from(json!({"apiGroups": [group], "resources": [resource], "verbs": verbs}))
                    .with(map! {"resourceNames" => names})
                    .only_if(condition)
            };
            (scope, verbs.into_iter().map(rule).collect())
        })
    }
}

/// An account's name and namespace.
pub type Account<'a> = (&'a Text, &'a Text);

pub fn service_account(metadata: Document) -> Document {
    map! {"apiVersion" => "v1", "kind" => "ServiceAccount", "metadata" => metadata}
}

fn is_cluster_wide(metadata: &Document) -> bool {
    *metadata.get("namespace") == Document::Absent
}

/// A Role and its binding to `account`. Metadata without a namespace makes them cluster-wide.
pub fn role_and_binding(metadata: Document, rules: Vec<Document>, account: Account<'_>) -> [Document; 2] {
    let kind = if is_cluster_wide(&metadata) { "ClusterRole" } else { "Role" };
    let binding = binding(metadata.clone(), kind, metadata.get("name").clone(), account);
    [
        map! {"apiVersion" => format!("{RBAC_GROUP}/v1"), "kind" => kind, "metadata" => metadata, "rules" => rules},
        binding,
    ]
}

pub fn binding(metadata: Document, role_kind: &str, role: Document, (account, namespace): Account<'_>) -> Document {
    map! {
        "apiVersion" => format!("{RBAC_GROUP}/v1"),
        "kind" => if is_cluster_wide(&metadata) { "ClusterRoleBinding" } else { "RoleBinding" },
        "metadata" => metadata,
        "roleRef" => map! {"apiGroup" => RBAC_GROUP, "kind" => role_kind, "name" => role},
        "subjects" => vec![map! {"kind" => "ServiceAccount", "name" => account, "namespace" => namespace}],
    }
}
