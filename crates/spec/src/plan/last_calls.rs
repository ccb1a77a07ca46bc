//! The calls with which a Job gives up its generated permissions. A Job with an existing account makes none. In a chart,
//! the fixed templates grant them.

use kube::{
    kubectl::verbs::Action,
    types::{RBAC_GROUP, Types},
};

use super::{
    ApiCall, Scope, Selection,
    api_calls::{DELETE, PATCH},
};
use crate::config::Condition;

impl ApiCall {
    /// The role of this binding allows the call, so that no binding depends on another.
    pub fn to_delete_binding(scope: &Scope, name: &str) -> Self {
        let kind = if *scope == Scope::Cluster { "ClusterRoleBinding" } else { "RoleBinding" };
        on_one(DELETE, (RBAC_GROUP, kind), scope, name)
    }

    /// Where its applier may leave it, a Job deletes itself, or gives itself a time to live.
    pub fn to_remove_own_job(name: &str) -> [Self; 2] {
        [DELETE, PATCH].map(|action| on_one(action, ("batch", "Job"), &Scope::Own, name))
    }
}

fn on_one(action: Action, (group, kind): (&str, &str), scope: &Scope, name: &str) -> ApiCall {
    let all = Selection::new(Types::default().of(group, kind), scope.clone());
    ApiCall::new(action, Selection { names: vec![name.into()], ..all }, &Condition::ALWAYS)
}
