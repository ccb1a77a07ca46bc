//! A role that is bound to a ServiceAccount.

use std::rc::Rc;

use kube::types::{Origin, Type};
use script::{
    call::{Call, Reach},
    is_same_namespace,
};

use yaml::Node;

use super::role_rules::RoleRules;
use crate::timeline::Presence;

/// One binding of a ServiceAccount, and the role that the binding gives. `binding` and `role` are positions in the
/// model's objects, each with that object's presence.
pub struct Grant<'t> {
    pub binding: (usize, Presence),
    /// `None` for a role that is not in the input.
    pub role: Option<(usize, Presence)>,
    pub role_name: &'t str,
    /// `None` for a ClusterRoleBinding.
    pub namespace: Option<String>,
    /// The role's own rules, and those aggregated into the role.
    pub rules: Rc<RoleRules<'t>>,
    /// False if the binding names only a group that the account is in.
    pub is_direct: bool,
    pub is_built_in: bool,
    /// The role comes from the cluster, and may allow anything.
    pub is_unknown: bool,
}

impl<'t> Grant<'t> {
    pub fn parts(&self) -> impl Iterator<Item = (usize, Presence)> + use<> {
        self.role.into_iter().chain([self.binding])
    }

    pub fn presence(&self) -> Presence {
        self.role.map_or(self.binding.1, |(_, presence)| presence.min(self.binding.1))
    }

    /// Whether the role may allow one of these verbs on some object of the type.
    pub fn may_allow(&self, verbs: &[&str], of: &Type) -> bool {
        self.is_unknown
            || (self.is_built_in && self.role_name == "cluster-admin")
            || self.rules.iter().any(|rule| allows(rule, verbs, of))
    }

    /// The rules that allow one of these verbs on the type, and spell it out. A wildcard says nothing of what a
    /// program does.
    pub fn rules_naming(&self, of: &Type, verbs: &[&str]) -> impl Iterator<Item = Node<'t>> {
        let names_it = |rule: &Node<'_>| {
            rule.get("resources").strs().any(|own| own == of.plural)
                || (of.origin == Origin::Input && rule.get("apiGroups").strs().any(|own| own == of.group))
        };
        self.rules.iter().copied().filter(move |rule| allows(rule, verbs, of) && names_it(rule))
    }

    /// The `resourceNames` of each rule that allows the verb on the type. It is missing for a rule that covers any name.
    pub fn names_allowed(&self, verb: &str, of: &Type) -> Vec<Node<'t>> {
        self.rules.iter().filter(|rule| allows(rule, &[verb], of)).map(|rule| rule.get("resourceNames")).collect()
    }

    pub fn reaches(&self, call: &Call<'_>) -> bool {
        self.namespace.as_deref().is_none_or(|own| match &call.reach {
            Reach::Namespace(namespace) => is_same_namespace(own, namespace),
            Reach::UnknownNamespace => true,
            Reach::AllNamespaces => false,
            // RBAC treats a Namespace object as being inside that same namespace, so a RoleBinding can cover it.
            Reach::Cluster => {
                call.request.of.is("", "Namespace")
                    && call.known_name().is_some_and(|name| is_same_namespace(own, name))
            }
        })
    }
}

fn allows(rule: &Node<'_>, verbs: &[&str], of: &Type) -> bool {
    let has = |key: &str, wanted: &[&str]| rule.get(key).strs().any(|own| own == "*" || wanted.contains(&own));
    has("apiGroups", &[&of.group]) && has("resources", &[&of.plural]) && has("verbs", verbs)
}
