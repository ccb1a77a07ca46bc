//! The conditions under which a command runs.

use std::rc::Rc;

use crate::{ListingRoute, Place, Value};

/// What a statement's success means. Calls go by their position in the trace.
#[derive(Clone, PartialEq)]
pub enum Predicate {
    /// These calls succeeded. With none, it always succeeds.
    Succeeded(Rc<[usize]>),
    /// Something of what these calls printed has come along this route.
    Printed(Rc<[usize]>, ListingRoute),
    /// kubectl has listed the types that are served.
    Discovery,
    /// grep found this pattern among them.
    Served(Rc<str>),
    /// That of a loop or a choice, whose own statements have told theirs.
    Compound,
    Other,
}

impl Predicate {
    pub fn always() -> Self {
        Self::Succeeded(Rc::default())
    }

    /// That `list` is not empty.
    pub fn has_text(list: &Value<'_>) -> Self {
        if list.listings.is_empty() { Self::Other } else { Self::Printed(list.listings[..].into(), list.route.clone()) }
    }
}

/// A test, and how it must turn out.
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

/// How far a branch has jumped. What let the script get past that branch matters as far.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum JumpScope {
    Round,
    Loop,
    Function,
    Script,
}

#[derive(Clone)]
pub struct Precondition<'t> {
    pub expected: Expectation,
    pub at: Place<'t>,
    /// Otherwise `set -e` ends the script.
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
