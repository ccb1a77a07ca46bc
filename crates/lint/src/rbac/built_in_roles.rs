//! The ClusterRoles that every cluster has.
//!
//! Mirrors <https://github.com/kubernetes/kubernetes/blob/v1.34.0/plugin/pkg/auth/authorizer/rbac/bootstrappolicy/policy.go>.

const READ: &str = "get list watch";
const WRITE: &str = "create delete deletecollection patch update";

/// For each rule: the weakest role that has the rule, then the rule's API group, resources and verbs.
const RULES: [(&str, &str, &str, &str); 19] = [
    (
        "view",
        "",
        "pods replicationcontrollers replicationcontrollers/scale serviceaccounts services services/status endpoints persistentvolumeclaims persistentvolumeclaims/status configmaps limitranges resourcequotas bindings events pods/status resourcequotas/status namespaces/status replicationcontrollers/status pods/log namespaces",
        READ,
    ),
    ("view", "discovery.k8s.io", "endpointslices", READ),
    (
        "view",
        "apps",
        "controllerrevisions statefulsets statefulsets/status statefulsets/scale daemonsets daemonsets/status deployments deployments/status deployments/scale replicasets replicasets/status replicasets/scale",
        READ,
    ),
    ("view", "autoscaling", "horizontalpodautoscalers horizontalpodautoscalers/status", READ),
    ("view", "batch", "jobs cronjobs cronjobs/status jobs/status", READ),
    ("view", "policy", "poddisruptionbudgets poddisruptionbudgets/status", READ),
    ("view", "networking.k8s.io", "networkpolicies ingresses ingresses/status", READ),
    ("view", "resource.k8s.io", "resourceclaims resourceclaims/status resourceclaimtemplates", READ),
    ("edit", "", "pods/attach pods/proxy pods/exec pods/portforward secrets services/proxy", READ),
    (
        "edit",
        "",
        "pods pods/attach pods/proxy pods/exec pods/portforward replicationcontrollers replicationcontrollers/scale serviceaccounts services services/proxy persistentvolumeclaims configmaps secrets events",
        WRITE,
    ),
    (
        "edit",
        "apps",
        "statefulsets statefulsets/scale daemonsets deployments deployments/scale deployments/rollback replicasets replicasets/scale",
        WRITE,
    ),
    ("edit", "autoscaling", "horizontalpodautoscalers", WRITE),
    ("edit", "batch", "jobs cronjobs", WRITE),
    ("edit", "policy", "poddisruptionbudgets", WRITE),
    ("edit", "networking.k8s.io", "networkpolicies ingresses", WRITE),
    ("edit", "resource.k8s.io", "resourceclaims resourceclaimtemplates", WRITE),
    ("edit", "coordination.k8s.io", "leases", "get list watch create delete deletecollection patch update"),
    ("admin", "rbac.authorization.k8s.io", "roles rolebindings", READ),
    ("admin", "rbac.authorization.k8s.io", "roles rolebindings", WRITE),
];

/// If `role` is `view`, `edit` or `admin`: that role and the weaker ones, whose rules it includes.
pub fn included(role: &str) -> Option<&'static [&'static str]> {
    const LADDER: [&str; 3] = ["view", "edit", "admin"];
    LADDER.iter().position(|known| *known == role).map(|position| &LADDER[..=position])
}

pub fn allows(role: &str, group: &str, resource: &str, verb: &str) -> bool {
    let has = |list: &str, word: &str| list.split(' ').any(|own| own == word);
    let is_included = |weakest: &str| included(role).is_some_and(|roles| roles.contains(&weakest));
    role == "cluster-admin"
        || RULES.iter().any(|rule| rule.1 == group && is_included(rule.0) && has(rule.2, resource) && has(rule.3, verb))
}
