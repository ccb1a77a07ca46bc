//! RBAC rules, derived from API calls.

use std::collections::{BTreeMap, BTreeSet};

use kube::{kubectl::verbs, types::RBAC_GROUP};
use serde_json::{Value, json};
use spec::{
    config::{Condition, Text},
    plan::{ApiCall, JobPlan, Scope},
};

/// `None` stands for every name.
type Names = Option<BTreeSet<Text>>;

/// A Role or ClusterRole of a Job.
pub struct Role {
    /// Never `AllNamespaces`, for which the role is the ClusterRole.
    pub scope: Scope,
    /// What its name has after the name of the Job's account.
    pub name_ending: String,
    pub rules: Vec<PolicyRule>,
}

pub struct PolicyRule {
    pub when: Condition,
    pub group: String,
    pub resource: String,
    pub verbs: Vec<&'static str>,
    pub names: Names,
}

impl Role {
    /// When it has any rule.
    pub fn when(&self) -> Condition {
        Condition::any(self.rules.iter().map(|rule| rule.when.clone()))
    }

    /// What it allows besides, so that the Job can give up its permissions. `binding` is the name of its own.
    pub fn rules_for_last_calls(&self, binding: &str, job_name: &str) -> impl Iterator<Item = PolicyRule> {
        let mut calls = vec![ApiCall::to_delete_binding(&self.scope, binding)];
        if self.scope == Scope::Own && self.name_ending.is_empty() {
            calls.extend(ApiCall::to_remove_own_job(job_name));
        }
        roles_for(calls).into_iter().flat_map(|role| role.rules)
    }
}

impl PolicyRule {
    /// Outside a chart, where there are no conditions and no expressions.
    pub fn to_json(&self) -> Value {
        let mut rule = json!({"apiGroups": [self.group], "resources": [self.resource], "verbs": self.verbs});
        if let Some(names) = &self.names {
            rule["resourceNames"] = names.iter().map(Text::to_string).collect();
        }
        rule
    }
}

/// One verb on one resource.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Permission {
    when: Condition,
    group: String,
    resource: String,
    verb: &'static str,
}

/// The roles that allow a Job's API calls, and nothing else. In a chart, the fixed templates add what is not
/// particular to the config, in the same places.
pub fn roles(job: &JobPlan) -> Vec<Role> {
    let mut roles = roles_for(job.calls_of_config());
    for mut own in roles_for(job.calls_on_markers()) {
        own.rules.extend(roles.extract_if(.., |role| role.scope == Scope::Own).flat_map(|role| role.rules));
        roles.insert(0, own);
    }
    let on_applier = roles_for(job.calls_on_applier()).into_iter();
    on_applier.map(|role| Role { name_ending: "-owner".to_owned(), ..role }).chain(roles).collect()
}

fn roles_for(calls: Vec<ApiCall>) -> Vec<Role> {
    let mut scopes: BTreeMap<Scope, BTreeMap<Permission, Names>> = BTreeMap::new();
    for call in calls {
        let scope = match &call.objects.scope {
            Scope::AllNamespaces => Scope::Cluster,
            other => other.clone(),
        };
        let granted = scopes.entry(scope).or_default();
        for permission in permissions(&call) {
            let allowed_names = granted.entry(permission).or_insert(Some(BTreeSet::new()));
            match (allowed_names.as_mut(), call.names()) {
                (Some(allowed), Some(names)) => allowed.extend(names.iter().cloned()),
                // One call that needs every name decides for all.
                _ => *allowed_names = None,
            }
        }
    }
    let role = |(index, (scope, granted))| Role {
        // Two namespaces of a chart's config can turn out to be the same one, so their Roles are numbered.
        name_ending: if matches!(scope, Scope::Namespace(_)) { format!("-{index}") } else { String::new() },
        scope,
        rules: rules(granted),
    };
    scopes.into_iter().enumerate().map(role).collect()
}

fn permissions(call: &ApiCall) -> impl Iterator<Item = Permission> {
    let of = &call.objects.of;
    let resource = call.subresource.map_or(of.plural.clone(), |part| format!("{}/{part}", of.plural));
    verbs::needs(call.action, call.is_by_name).into_iter().map(move |need| Permission {
        when: call.when.clone(),
        group: of.group.clone(),
        resource: resource.clone(),
        verb: need.verb,
    })
}

/// Verbs that are granted on the same objects share a rule. The rules are sorted by resource, so that a changed
/// condition does not move one.
fn rules(granted: BTreeMap<Permission, Names>) -> Vec<PolicyRule> {
    let mut verbs: BTreeMap<_, Vec<&'static str>> = BTreeMap::new();
    for (Permission { when, group, resource, verb }, names) in granted {
        verbs.entry((group, resource, names, when)).or_default().push(verb);
    }
    let rule = |((group, resource, names, when), verbs)| PolicyRule { when, group, resource, verbs, names };
    verbs.into_iter().map(rule).collect()
}

/// A ServiceAccount, as the subject of a binding.
#[derive(Clone, Copy)]
pub(crate) struct Account<'a> {
    pub name: &'a str,
    pub namespace: &'a str,
}

pub(crate) fn service_account(metadata: Value) -> Value {
    json!({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata})
}

/// Metadata without a namespace makes a ClusterRole and a ClusterRoleBinding.
pub(crate) fn role_and_binding(metadata: Value, rules: Value, account: Account<'_>) -> [Value; 2] {
    let kind = if metadata["namespace"].is_null() { "ClusterRole" } else { "Role" };
    let binding = binding(&metadata, kind, &metadata["name"], account);
    [json!({"apiVersion": format!("{RBAC_GROUP}/v1"), "kind": kind, "metadata": metadata, "rules": rules}), binding]
}

pub(crate) fn binding(metadata: &Value, role_kind: &str, role_name: &Value, account: Account<'_>) -> Value {
    json!({
        "apiVersion": format!("{RBAC_GROUP}/v1"),
        "kind": if metadata["namespace"].is_null() { "ClusterRoleBinding" } else { "RoleBinding" },
        "metadata": metadata,
        "roleRef": {"apiGroup": RBAC_GROUP, "kind": role_kind, "name": role_name},
        "subjects": [{"kind": "ServiceAccount", "name": account.name, "namespace": account.namespace}],
    })
}
