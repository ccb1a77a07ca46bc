//! Tracks the preconditions of the statement that is being followed.

use crate::{
    FailureEffect, Place, Value,
    ast::{Statement, StatementKind},
    precondition::{Expectation, JumpScope, Precondition, Predicate},
    walker::{Flow, StatementContext, Walker},
};

/// The most preconditions that a call records. A longer list is replaced by one precondition that is not understood.
const MAX_PRECONDITIONS: usize = 32;

impl<'t> Walker<'_, 't> {
    /// The precondition that the last statement, which is written at `at`, succeeded.
    pub(crate) fn precondition(&self, at: Place<'t>) -> Precondition<'t> {
        Precondition::new(self.success.clone(), at)
    }

    pub(crate) fn succeeds_if(&mut self, test: Predicate) {
        self.success = test.into();
    }

    /// Adds a precondition for the calls that follow. The success of an earlier change is implied and is not recorded,
    /// unless the script uses that success to learn whether an object exists or was deleted in time.
    pub(crate) fn assume(&mut self, precondition: Precondition<'t>) {
        let is_implied = |position: &usize| {
            let call = &self.trace.calls[*position];
            !call.request.action.changes_nothing()
                && !call.may_time_out_unnoticed()
                && (precondition.is_fatal
                    || call.on_failure == FailureEffect::Fails
                    || call.name.is_none()
                    || call.ignores_not_found)
        };
        match &precondition.expected {
            Expectation { test: Predicate::Succeeded(calls), holds: true } if calls.iter().all(is_implied) => {}
            _ => self.preconditions.push(precondition),
        }
    }

    /// Under `set -e`, what follows a statement runs only if the statement succeeded.
    pub(crate) fn assume_survived(&mut self, statement: &Statement, flow: Flow, context: &StatementContext<'t>) {
        let is_exempt = context.ignores_errexit || statement.is_negated || statement.is_background;
        if !self.state.errexit || is_exempt || matches!(statement.kind, StatementKind::And(..)) {
            return;
        }
        let expected = match flow {
            Flow::Next(Some(false)) => Predicate::Other.into(),
            Flow::Next(None) if self.success.test != Predicate::Compound => self.success.clone(),
            _ => return,
        };
        self.assume(Precondition {
            is_fatal: true,
            ..Precondition::new(expected, context.script.place(&statement.span))
        });
    }

    /// Runs `work` under a precondition.
    pub(crate) fn assuming<T>(&mut self, precondition: Precondition<'t>, work: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.preconditions.len();
        self.assume(precondition);
        let own = self.preconditions.len();
        let result = work(self);
        self.preconditions.drain(before..own);
        result
    }

    /// Runs one round of a loop, a whole loop, a function or a subshell. Afterwards, drops the preconditions that apply
    /// only inside that scope.
    pub(crate) fn within<T>(&mut self, scope: JumpScope, work: impl FnOnce(&mut Self) -> T) -> T {
        let before = self.preconditions.len();
        let result = work(self);
        let lasting: Vec<_> =
            self.preconditions.drain(before..).filter(|precondition| precondition.scope > scope).collect();
        self.preconditions.extend(lasting);
        result
    }

    pub(crate) fn current_preconditions(&self) -> Vec<Precondition<'t>> {
        match self.preconditions.get(MAX_PRECONDITIONS) {
            Some(first_too_many) => vec![Precondition::new(Predicate::Other, first_too_many.at.clone())],
            None => self.preconditions.clone(),
        }
    }

    /// What the success of a program such as grep says about the cluster.
    pub(crate) fn local_predicate(&self, name: &str, arguments: &[Value<'t>], printed: &Value<'t>) -> Predicate {
        let words = arguments.iter().map(|word| word.text.as_str());
        match (name, &words.filter(|word| !word.starts_with('-')).collect::<Vec<_>>()[..]) {
            ("grep", _) => Predicate::has_text(printed),
            ("which" | "type" | "hash", ["kubectl"]) => Predicate::always(),
            ("cat", paths) if paths.iter().all(|path| self.file(path).is_some()) => Predicate::always(),
            ("awk", operands) if !operands.iter().any(|word| word.contains("exit")) => Predicate::always(),
            ("basename" | "cut" | "date" | "head" | "mkdir" | "mktemp" | "sed" | "seq" | "sleep", _) => {
                Predicate::always()
            }
            ("sort" | "tail" | "tee" | "touch" | "tr" | "true" | "uniq" | "wc", _) => Predicate::always(),
            _ => Predicate::Other,
        }
    }
}
