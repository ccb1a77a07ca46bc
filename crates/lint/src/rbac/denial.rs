//! A permission that a call needs and its ServiceAccount lacks.

use yaml::Node;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DenialCause {
    /// No binding allows the call.
    Refused,
    /// The grant at this position would allow the call, but does not exist when the hook runs.
    Absent(usize),
    /// The input does not show whether the call is allowed.
    Uncertain,
}

/// The verbs that one call lacks for one reason.
pub struct Denial<'t> {
    /// The call's position in the trace.
    pub call: usize,
    pub name: Option<String>,
    pub verbs: Vec<&'static str>,
    pub resource: String,
    /// The change itself is allowed. Only the wait that follows it needs these verbs.
    pub only_for_wait: bool,
    pub cause: DenialCause,
    /// The RBAC rule that comes closest to allowing the call, after the position of the grant that has the rule.
    pub nearest_rule: Option<(usize, Node<'t>)>,
}
