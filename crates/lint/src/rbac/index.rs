//! The input's bindings, looked up by subject and by role.

use std::collections::HashMap;

use kube::types::RBAC_GROUP;
use yaml::Node;

use crate::{index::ByNamespace, input_object::InputObject};

/// Positions in the model's objects.
#[derive(Default)]
pub struct BindingIndex<'t> {
    /// Bindings by the ServiceAccount that they name, or by "" if they name a group.
    pub by_account: HashMap<&'t str, ByNamespace>,
    /// Bindings by their role's kind and name.
    pub by_role: HashMap<(&'t str, &'t str), ByNamespace>,
    /// The ClusterRoles that have labels, and so may be aggregated.
    pub labelled_roles: Vec<usize>,
}

/// The namespace of the accounts that a subject covers.
enum SubjectNamespace<'t> {
    Any,
    OfTheBinding,
    Named(&'t str),
}

impl<'t> BindingIndex<'t> {
    pub fn new(objects: &[InputObject<'t>], default_namespace: &str) -> Self {
        let mut index = Self::default();
        for (position, object) in objects.iter().enumerate().filter(|(_, object)| object.group == RBAC_GROUP) {
            let own = Some(object.namespace.unwrap_or(default_namespace));
            if object.kind == "ClusterRole" && object.node.at("metadata.labels").is_mapping() {
                index.labelled_roles.push(position);
            } else if object.kind.ends_with("Binding") {
                index.by_role.entry(role_of(object)).or_default().add(own, position);
            }
            for (account, home) in object.node.get("subjects").items().filter_map(|subject| covered(object, subject)) {
                let namespace = match home {
                    SubjectNamespace::Any => None,
                    SubjectNamespace::OfTheBinding => own,
                    SubjectNamespace::Named(namespace) => Some(namespace),
                };
                index.by_account.entry(account).or_default().add(namespace, position);
            }
        }
        index.by_account.values_mut().chain(index.by_role.values_mut()).for_each(ByNamespace::sort);
        index
    }
}

/// The name and namespace of the ServiceAccounts that a binding's subject covers. The name is "" for a group.
fn covered<'t>(binding: &InputObject<'t>, subject: Node<'t>) -> Option<(&'t str, SubjectNamespace<'t>)> {
    let name = subject.get("name").str();
    match subject.get("kind").str() {
        "ServiceAccount" if !name.is_empty() => match subject.get("namespace").str() {
            "" => (binding.kind == "RoleBinding").then_some((name, SubjectNamespace::OfTheBinding)),
            namespace => Some((name, SubjectNamespace::Named(namespace))),
        },
        "User" => {
            let (namespace, account) = name.strip_prefix("system:serviceaccount:")?.split_once(':')?;
            (!account.is_empty()).then_some((account, SubjectNamespace::Named(namespace)))
        }
        "Group" if matches!(name, "system:authenticated" | "system:serviceaccounts") => {
            Some(("", SubjectNamespace::Any))
        }
        "Group" => Some(("", SubjectNamespace::Named(name.strip_prefix("system:serviceaccounts:")?))),
        _ => None,
    }
}

pub fn role_of<'t>(binding: &InputObject<'t>) -> (&'t str, &'t str) {
    (binding.node.at("roleRef.kind").str(), binding.node.at("roleRef.name").str())
}
