//! The API calls that each kubectl command makes. Generated RBAC and the linter's verdict both come from here.
//!
//! Mirrors <https://github.com/kubernetes/kubectl/tree/v0.34.0/pkg/cmd>.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Action {
    Get,
    /// `get --watch`
    Watch,
    Delete {
        waits: bool,
    },
    /// One DELETE on a whole type. kubectl makes this call only with `--raw`.
    DeleteCollection,
    /// What `helm uninstall` does to the objects in which the release is stored.
    Uninstall {
        keeps_history: bool,
    },
    Wait {
        for_deletion: bool,
    },
    /// Given a name, kubectl first gets the object. Given a manifest, it does not.
    Patch {
        from_manifest: bool,
    },
    /// `annotate`, `label`, `cordon`, `taint`, `set` and `rollout restart`.
    Edit,
    Scale,
    RolloutStatus,
    Create,
    Apply,
    ServerSideApply,
    Replace,
    /// `replace --raw`
    Update,
    Logs,
    Exec,
}

impl Action {
    pub fn changes_nothing(self) -> bool {
        matches!(self, Self::Get | Self::Watch | Self::Wait { .. } | Self::RolloutStatus | Self::Logs)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Need {
    pub verb: &'static str,
    pub subresource: Option<&'static str>,
    /// The call only serves the wait that follows the command's change.
    pub only_for_wait: bool,
}

impl Need {
    pub fn is_listing(&self) -> bool {
        matches!(self.verb, "list" | "watch" | "deletecollection")
    }
}

/// The API calls of an action. `by_name` is false for a selector, a field selector or `--all`.
pub fn needs(action: Action, by_name: bool) -> Vec<Need> {
    let need = |verb| Need { verb, subresource: None, only_for_wait: false };
    let on = |subresource, verb| Need { subresource: Some(subresource), ..need(verb) };
    let waiting = |verb| Need { only_for_wait: true, ..need(verb) };
    let find = need(if by_name { "get" } else { "list" });
    let mut needs = match action {
        Action::Get => vec![find],
        Action::Watch => vec![find, need("watch")],
        Action::Delete { .. } if by_name => vec![need("delete")],
        Action::Delete { .. } => vec![find, need("delete")],
        Action::DeleteCollection => vec![need("deletecollection")],
        Action::Uninstall { keeps_history: true } => vec![need("list"), need("update")],
        Action::Uninstall { .. } => vec![need("list"), need("get"), need("delete")],
        Action::Wait { .. } | Action::RolloutStatus => vec![find, waiting("list"), waiting("watch")],
        Action::Patch { from_manifest: true } => vec![need("patch")],
        Action::Patch { .. } | Action::Edit => vec![find, need("patch")],
        Action::Scale => vec![find, on("scale", "patch")],
        Action::Create => vec![need("create")],
        Action::Apply => vec![need("get"), need("create"), need("patch")],
        Action::ServerSideApply => vec![need("patch")],
        Action::Update => vec![need("update")],
        Action::Replace => vec![need("get"), need("update")],
        Action::Logs => vec![find, on("log", "get")],
        Action::Exec => vec![need("get"), on("exec", "create")],
    };
    if action == (Action::Delete { waits: true }) {
        needs.extend(["get", "list", "watch"].map(waiting));
    }
    if action == (Action::Wait { for_deletion: true }) {
        needs.push(waiting("get"));
    }
    // A verb that the change itself needs is not listed again for the wait.
    let for_work: Vec<&str> = needs.iter().filter(|need| !need.only_for_wait).map(|need| need.verb).collect();
    needs.retain(|need| !need.only_for_wait || !for_work.contains(&need.verb));
    needs
}
