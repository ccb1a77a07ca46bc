//! What must turn out one way for a command to run.

use std::rc::Rc;

use super::walk::Walker;
use crate::lint::Place;

/// A call keeps this many. More count as one that is not understood.
const MAX_PREMISES: usize = 32;

/// What a statement's success means.
#[derive(Clone, PartialEq)]
pub enum Test {
    /// These calls succeeded, or found something. With none, it always succeeds.
    Calls(Rc<[usize]>),
    /// kubectl has listed the types that are served.
    Discovery,
    /// grep found this pattern among them.
    Served(Rc<str>),
    Other,
}

impl Test {
    pub fn always() -> Self {
        Self::Calls(Rc::default())
    }
}

/// How far a branch has jumped. What let the script get past that branch matters as far.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Extent {
    Round,
    Loop,
    Function,
    Script,
}

#[derive(Clone)]
pub struct Premise<'t> {
    pub test: Test,
    pub holds: bool,
    pub at: Place<'t>,
    pub(super) extent: Extent,
}

impl Premise<'_> {
    pub(super) fn negated(&self) -> Self {
        Self { holds: !self.holds, ..self.clone() }
    }
}

impl<'t> Walker<'_, 't> {
    /// That the last statement, which is written `at`, has succeeded.
    pub(super) fn premise(&self, at: Place<'t>) -> Premise<'t> {
        Premise { test: self.test.0.clone(), holds: self.test.1, at, extent: Extent::Script }
    }

    pub(super) fn unknown_premise(at: Place<'t>) -> Premise<'t> {
        Premise { test: Test::Other, holds: true, at, extent: Extent::Script }
    }

    pub(super) fn succeeds_if(&mut self, test: Test) {
        self.test = (test, true);
    }

    /// That earlier changes have succeeded goes without saying.
    pub(super) fn assume(&mut self, premise: Premise<'t>) {
        let changes = |position: &usize| !self.trace.calls[*position].request.action.changes_nothing();
        if !premise.holds || !matches!(&premise.test, Test::Calls(calls) if calls.iter().all(changes)) {
            self.premises.push(premise);
        }
    }

    /// Runs `work` under a premise.
    pub(super) fn assuming<T>(&mut self, premise: Premise<'t>, work: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.premises.len();
        self.assume(premise);
        let own = self.premises.len();
        let result = work(self);
        self.premises.drain(before..own.min(self.premises.len()));
        result
    }

    /// Runs a round, a loop, a function or a subshell, and forgets the premises that matter only within it.
    pub(super) fn within<T>(&mut self, extent: Extent, work: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.premises.len();
        let result = work(self);
        let lasting: Vec<_> = self.premises.drain(before..).filter(|premise| premise.extent > extent).collect();
        self.premises.extend(lasting);
        result
    }

    pub(super) fn current_premises(&self) -> Vec<Premise<'t>> {
        match self.premises.get(MAX_PREMISES) {
            Some(first_too_many) => vec![Self::unknown_premise(first_too_many.at.clone())],
            None => self.premises.clone(),
        }
    }
}
