//! A permission that a call needs and its ServiceAccount lacks.

use yaml::Node;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum DenialCause {
    /// No binding allows it.
    Refused,
    /// The grant at this position would, but is not there at that moment.
    Absent(usize),
    /// It cannot be told.
    Uncertain,
}

/// The verbs that one call lacks for one reason.
pub struct Denial<'t> {
    /// Its position in the trace.
    pub call: usize,
    pub name: Option<String>,
    pub verbs: Vec<&'static str>,
    pub resource: String,
    /// The work itself is allowed.
    pub only_for_wait: bool,
    pub cause: DenialCause,
    /// A rule that is nearly right: its grant's position, and the rule.
    pub nearest_rule: Option<(usize, Node<'t>)>,
}
