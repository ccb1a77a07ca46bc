//! The conditions under which a command runs.

use std::rc::Rc;

use crate::{ListingRoute, Place, Value, value::Evidence};

/// What a statement's success says about the cluster. Calls are given by their position in the trace.
#[derive(Clone, PartialEq)]
pub enum Predicate {
    /// These calls succeeded. With no calls, the predicate is always true.
    Succeeded(Rc<[usize]>),
    /// These calls printed something, and that output arrived by this route.
    Printed(Rc<[usize]>, ListingRoute),
    /// The cluster serves a type whose line in `kubectl api-resources` matches all these patterns.
    Served(Rc<[String]>),
    /// The exit status of a loop, `if` or `case`. Its inner statements were already recorded.
    Compound,
    Other,
}

impl Predicate {
    pub fn always() -> Self {
        Self::Succeeded(Rc::default())
    }

    /// The predicate that `list` is not empty.
    pub fn has_text(list: &Value<'_>) -> Self {
        match list.evidence.as_deref() {
            Some(Evidence::ServedTypes(patterns)) => Self::Served(patterns.clone()),
            _ if list.listings.is_empty() => Self::Other,
            _ => Self::Printed(list.listings[..].into(), list.route.clone()),
        }
    }
}

/// A predicate, and whether it must be true or false.
#[derive(Clone)]
pub struct Expectation {
    pub test: Predicate,
    pub holds: bool,
}

impl From<Predicate> for Expectation {
    fn from(test: Predicate) -> Self {
        Self { test, holds: true }
    }
}

/// What a jump leaves: `continue` a round, `break` a loop, `return` a function, and `exit` the script. The precondition
/// for not taking the jump applies until the end of that scope.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum JumpScope {
    Round,
    Loop,
    Function,
    Script,
}

/// Something that must hold for a command to run.
#[derive(Clone)]
pub struct Precondition<'t> {
    pub expected: Expectation,
    pub at: Place<'t>,
    /// If the precondition does not hold, `set -e` ends the script.
    pub is_fatal: bool,
    pub(crate) scope: JumpScope,
}

impl<'t> Precondition<'t> {
    pub(crate) fn new(expected: impl Into<Expectation>, at: Place<'t>) -> Self {
        Self { expected: expected.into(), at, is_fatal: false, scope: JumpScope::Script }
    }

    pub(crate) fn negated(&self) -> Self {
        Self { expected: Expectation { holds: !self.expected.holds, ..self.expected.clone() }, ..self.clone() }
    }
}
