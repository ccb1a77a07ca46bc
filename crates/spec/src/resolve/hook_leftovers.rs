//! The objects that install and upgrade hooks leave behind.

use kube::{
    Object,
    helm::Hook,
    keep,
    types::{Type, Types},
};
use yaml::error::Result;

use super::name_syntax::name_syntax;
use crate::config::Text;

#[derive(Clone, PartialEq, Eq)]
pub struct Leftover {
    pub of: Type,
    /// `None` for the release's.
    pub namespace: Option<Text>,
    pub name: Text,
    /// It is cluster-scoped, and its name does not tell the release's namespace.
    pub is_shared: bool,
}

pub fn is_leftover(object: &Object<'_>, include_kept: bool) -> bool {
    Hook::of(object).is_some_and(|hook| hook.outlives_install())
        && !object.holds_data()
        && (include_kept || !keep::is_kept(object))
        && !object.is_generated()
}

impl Leftover {
    pub fn of(object: &Object<'_>, types: &Types, release: &str, release_namespace: &str) -> Result<Self> {
        let of = types.of(object.group, object.kind);
        object.check_identity(name_syntax(&of))?;
        let namespace = object.namespace.filter(|_| of.namespaced).map(Text::from);
        // A release is often named like its namespace, so one occurrence of the release's name proves nothing.
        let name = format!("-{}-", object.name.replace(['.', ':', '_'], "-"));
        let rest = name.replacen(&format!("-{release}-"), "-", 1);
        let is_shared = !of.namespaced && !rest.contains(&format!("-{release_namespace}-"));
        Ok(Self { of, namespace, name: object.name.into(), is_shared })
    }
}
