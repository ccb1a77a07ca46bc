//! What the permissions of a release's workloads say that they do at run time.

use std::{collections::HashSet, rc::Rc};

use kube::{
    helm::Event,
    types::{ADMISSION_GROUP, Type, WEBHOOK_KINDS},
};
use yaml::Node;

use crate::{
    model::{InputObject, Model},
    rbac::{self, Grant},
};

/// The groups and kinds that controllers make for themselves, and that harm the cluster or the next install if left.
const RUN_TIME_KINDS: [(&str, &str); 4] = [
    (ADMISSION_GROUP, WEBHOOK_KINDS[0]),
    (ADMISSION_GROUP, WEBHOOK_KINDS[1]),
    ("apiregistration.k8s.io", "APIService"),
    ("coordination.k8s.io", "Lease"),
];

/// Objects of one type that a workload may create, and that Helm knows nothing of.
pub struct RunTimeObjects<'m, 't> {
    pub workload: &'m InputObject<'t>,
    pub of: Type,
    /// The rule that lets it create them.
    pub rule: Node<'t>,
    /// The binding that gives the rule. A RoleBinding's namespace is where the objects are.
    pub binding: &'m InputObject<'t>,
    /// Their names, if the role lists any.
    pub names: Vec<Node<'t>>,
}

/// Each role that is bound to a workload's account, once for each place in which it is bound.
pub(super) struct Controllers<'m, 't> {
    grants: Vec<(&'m InputObject<'t>, Grant<'t>)>,
}

impl<'m, 't> Controllers<'m, 't> {
    pub fn of(model: &'m Model<'_, 't>) -> Self {
        let (mut grants, mut rules) = (Vec::new(), rbac::RoleRulesCache::new());
        let (mut seen_accounts, mut seen_grants) = (HashSet::new(), HashSet::new());
        for (workload, pod) in model.workloads() {
            let namespace = model.namespace_of(workload);
            if !seen_accounts.insert((namespace, pod.account())) {
                continue;
            }
            for grant in rbac::grants(model, pod.account(), namespace, workload, Event::PreDelete, &mut rules) {
                let identity = (Rc::as_ptr(&grant.rules), grant.role_name, grant.namespace.clone());
                if grant.is_direct && seen_grants.insert(identity) {
                    grants.push((workload, grant));
                }
            }
        }
        Self { grants }
    }

    pub fn may(&self, verbs: &[&str], of: &Type) -> bool {
        self.grants.iter().any(|(_, grant)| grant.may_allow(verbs, of))
    }

    pub fn run_time_objects(&self, model: &'m Model<'_, 't>) -> Vec<RunTimeObjects<'m, 't>> {
        let mut found = Vec::new();
        for (group, kind) in RUN_TIME_KINDS {
            let of = model.types.of(group, kind);
            // Scaffolded roles allow both kinds of webhook where the controller only fills in the release's own.
            let alike: &[&str] = if group == ADMISSION_GROUP { &WEBHOOK_KINDS } else { &[kind] };
            let has_its_own = alike.iter().any(|kind| !model.of_kind(kind, None).is_empty());
            for (workload, grant) in self.grants.iter().filter(|(_, grant)| of.namespaced || grant.namespace.is_none())
            {
                let Some(rule) = grant.rules_naming(&of, &["create"]).next() else { continue };
                let namespace = grant.namespace.as_deref().unwrap_or(model.namespace_of(workload));
                let mut seen = HashSet::new();
                // What it may only read or patch can be someone else's.
                let own = grant.rules_naming(&of, &["update", "delete"]);
                let names: Vec<Node<'t>> = (own.flat_map(|rule| rule.get("resourceNames").items()))
                    .filter(|name| seen.insert(name.str()) && model.find(kind, name.str(), namespace).next().is_none())
                    .collect();
                if !names.is_empty() || !has_its_own {
                    let binding = &model.objects[grant.binding.0];
                    found.push(RunTimeObjects { workload, of: of.clone(), rule, binding, names });
                }
            }
        }
        found
    }
}
