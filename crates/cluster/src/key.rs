//! What identifies an object in a cluster.

use std::fmt;

use kube::{Object, types::RBAC_GROUP};
use serde_json::{Value, json};

/// `namespace` is empty for a cluster-scoped object.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    pub group: String,
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl Key {
    pub fn new(group: &str, kind: &str, namespace: &str, name: &str) -> Self {
        Self { group: group.to_owned(), kind: kind.to_owned(), namespace: namespace.to_owned(), name: name.to_owned() }
    }

    pub fn namespace(name: &str) -> Self {
        Self::new("", "Namespace", "", name)
    }

    /// `type_name` is as in `widgets.example.com`.
    pub fn definition(type_name: &str) -> Self {
        Self::new("apiextensions.k8s.io", "CustomResourceDefinition", "", type_name)
    }

    pub fn of(object: &Object<'_>) -> Self {
        Self::new(object.group, object.kind, object.namespace.unwrap_or(""), object.name)
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.group == group && self.kind == kind
    }

    pub fn is_namespace(&self) -> bool {
        self.is("", "Namespace")
    }

    pub fn is_claim(&self) -> bool {
        self.is("", "PersistentVolumeClaim")
    }

    pub fn is_lease(&self) -> bool {
        self.is("coordination.k8s.io", "Lease")
    }

    pub fn is_definition(&self) -> bool {
        self.is("apiextensions.k8s.io", "CustomResourceDefinition")
    }

    pub fn is_binding(&self) -> bool {
        self.is(RBAC_GROUP, "RoleBinding") || self.is(RBAC_GROUP, "ClusterRoleBinding")
    }

    /// Whether Kubernetes, OpenShift or Istio puts this object into every namespace, and makes it again when it is
    /// deleted.
    pub fn is_in_every_namespace(&self) -> bool {
        (self.is("", "ServiceAccount") && self.name == "default")
            || (self.is("", "ConfigMap")
                && matches!(self.name.as_str(), "kube-root-ca.crt" | "openshift-service-ca.crt" | "istio-ca-root-cert"))
    }

    /// Whether deleting this object also deletes the objects that it contains or defines.
    pub fn cascades(&self) -> bool {
        self.is_namespace() || self.is_definition()
    }

    pub fn to_json(&self) -> Value {
        json!({"group": self.group, "kind": self.kind, "namespace": self.namespace, "name": self.name})
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, namespace, name, .. } = self;
        write!(f, "{kind} {namespace}{}{name}", if namespace.is_empty() { "" } else { "/" })
    }
}
