//! What must turn out one way for a command to run.

use std::rc::Rc;

use super::{
    Fate, Route, Value,
    ast::{Kind, Statement},
    walk::{Context, Flow, Walker},
};
use crate::Place;

/// A call keeps this many. More count as one that is not understood.
const MAX_PREMISES: usize = 32;

/// What a statement's success means. Calls go by their position in the trace.
#[derive(Clone, PartialEq)]
pub enum Test {
    /// These calls succeeded. With none, it always succeeds.
    Succeeded(Rc<[usize]>),
    /// Something of what these calls printed has come along this route.
    Printed(Rc<[usize]>, Route),
    /// kubectl has listed the types that are served.
    Discovery,
    /// grep found this pattern among them.
    Served(Rc<str>),
    /// That of a loop or a choice, whose own statements have told theirs.
    Inner,
    Other,
}

impl Test {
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
pub struct Outcome {
    pub test: Test,
    pub holds: bool,
}

impl From<Test> for Outcome {
    fn from(test: Test) -> Self {
        Self { test, holds: true }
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
    pub outcome: Outcome,
    pub at: Place<'t>,
    /// Otherwise `set -e` ends the script.
    pub is_fatal: bool,
    pub(super) extent: Extent,
}

impl<'t> Premise<'t> {
    pub(super) fn new(outcome: impl Into<Outcome>, at: Place<'t>) -> Self {
        Self { outcome: outcome.into(), at, is_fatal: false, extent: Extent::Script }
    }

    pub(super) fn negated(&self) -> Self {
        Self { outcome: Outcome { holds: !self.outcome.holds, ..self.outcome.clone() }, ..self.clone() }
    }
}

impl<'t> Walker<'_, 't> {
    /// That the last statement, which is written `at`, has succeeded.
    pub(super) fn premise(&self, at: Place<'t>) -> Premise<'t> {
        Premise::new(self.success.clone(), at)
    }

    pub(super) fn succeeds_if(&mut self, test: Test) {
        self.success = test.into();
    }

    /// That an earlier change has worked goes without saying, unless the script uses it to learn if an object exists, or
    /// if it went in time.
    pub(super) fn assume(&mut self, premise: Premise<'t>) {
        let goes_without_saying = |position: &usize| {
            let call = &self.trace.calls[*position];
            !call.request.action.changes_nothing()
                && !call.may_time_out_unnoticed()
                && (premise.is_fatal || call.fate == Fate::Fails || call.name.is_none() || call.ignores_not_found)
        };
        match &premise.outcome {
            Outcome { test: Test::Succeeded(calls), holds: true } if calls.iter().all(goes_without_saying) => {}
            _ => self.premises.push(premise),
        }
    }

    /// Under `set -e`, what follows a statement runs only if that has succeeded.
    pub(super) fn assume_survived(&mut self, statement: &Statement, flow: Flow, context: &Context<'t>) {
        let is_exempt = context.ignores_errexit || statement.is_negated || statement.is_background;
        if !self.state.errexit || is_exempt || matches!(statement.kind, Kind::And(..)) {
            return;
        }
        let outcome = match flow {
            Flow::Next(Some(false)) => Test::Other.into(),
            Flow::Next(None) if self.success.test != Test::Inner => self.success.clone(),
            _ => return,
        };
        self.assume(Premise { is_fatal: true, ..Premise::new(outcome, context.script.place(&statement.span)) });
    }

    /// Runs `work` under a premise.
    pub(super) fn assuming<T>(&mut self, premise: Premise<'t>, work: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.premises.len();
        self.assume(premise);
        let own = self.premises.len();
        let result = work(self);
        self.premises.drain(before..own);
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
            Some(first_too_many) => vec![Premise::new(Test::Other, first_too_many.at.clone())],
            None => self.premises.clone(),
        }
    }

    /// What a local program's success means, given what it prints, after a command whose success meant `before`.
    pub(super) fn local_test(&self, name: &str, arguments: &[Value<'t>], printed: &Value<'t>, before: &Test) -> Test {
        let (flags, operands): (Vec<&str>, Vec<&str>) =
            arguments.iter().map(|word| word.text.as_str()).partition(|word| word.starts_with('-'));
        let is_plain = || flags.iter().all(|flag| flag[1..].chars().all(|letter| "qwxFE".contains(letter)));
        match (name, &operands[..]) {
            ("grep", [pattern]) if *before == Test::Discovery && is_plain() => Test::Served((*pattern).into()),
            ("grep", _) => Test::has_text(printed),
            ("which" | "type" | "hash", ["kubectl"]) => Test::always(),
            ("cat", paths) if paths.iter().all(|path| self.file(path).is_some()) => Test::always(),
            ("awk", _) if !operands.iter().any(|word| word.contains("exit")) => Test::always(),
            ("basename" | "cut" | "date" | "head" | "mkdir" | "mktemp" | "sed" | "seq" | "sleep", _) => Test::always(),
            ("sort" | "tail" | "tee" | "touch" | "tr" | "true" | "uniq" | "wc", _) => Test::always(),
            _ => Test::Other,
        }
    }
}
