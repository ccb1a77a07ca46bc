//! The conditions under which a command runs.

use std::rc::Rc;

use crate::{ListingRoute, Place, Value};

/// What a statement's success says about the cluster. Calls are given by their position in the trace.
#[derive(Clone, PartialEq)]
pub enum Predicate {
    /// These calls succeeded. With no calls, the predicate is always true.
    Succeeded(Rc<[usize]>),
    /// These calls printed something, and that output arrived by this route.
    Printed(Rc<[usize]>, ListingRoute),
    /// kubectl listed the types that the cluster serves.
    Discovery,
    /// grep found this pattern in the list of served types.
    Served(Rc<str>),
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
        if list.listings.is_empty() { Self::Other } else { Self::Printed(list.listings[..].into(), list.route.clone()) }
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
