//! Which names a config may give for objects of a type.

use kube::{
    syntax::Syntax,
    types::{RBAC_GROUP, Type},
};

pub fn name_syntax(of: &Type) -> Syntax {
    match (of.group.as_str(), of.kind.as_str()) {
        ("", "Namespace") => Syntax::Namespace,
        (RBAC_GROUP | "certificates.k8s.io" | "storage.k8s.io", _) => Syntax::RoleName,
        _ => Syntax::Name,
    }
}
