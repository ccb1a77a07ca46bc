//! Judges the code that runs when a command fails: the right side of `||`, or a branch of an `if`.

use crate::{
    FailureEffect, LossReason,
    ast::{Statement, StatementKind, may_leave_with_error},
    error_handling::ends_in_a_test,
    walker::{StatementContext, Walker},
};

const MAX_CALL_DEPTH: usize = 6;

/// A bare `exit` has the status of the command before it.
fn exits_with_echos_status<'s>(block: impl Iterator<Item = &'s Statement>) -> bool {
    let names: Vec<_> = block.map(|statement| (statement.name(), statement.words().len())).collect();
    matches!(names[..], [(Some("echo" | "printf"), _), (Some("exit"), 1)])
}

fn sets_variable(statement: &Statement) -> bool {
    match &statement.kind {
        StatementKind::Simple { assignments, words } => !assignments.is_empty() && words.is_empty(),
        StatementKind::Arithmetic { .. } => true,
        _ => false,
    }
}

impl<'t> Walker<'_, 't> {
    /// The effect of a failure that makes `handlers` run. `own` is the effect if the handlers themselves fail.
    pub(crate) fn effect_of_handlers(
        &self,
        handlers: &[&Statement],
        context: &StatementContext<'t>,
        own: FailureEffect,
        loss: LossReason,
    ) -> FailureEffect {
        let mut seen = Vec::new();
        let mut holds = |predicate: &dyn Fn(&Statement, usize) -> bool| {
            seen.clear();
            handlers.iter().any(|handler| self.reaches(handler, predicate, 0, &mut seen))
        };
        let fails_itself = |statement: &Statement, depth: usize| {
            (depth > 0 && may_leave_with_error(statement, "return"))
                || matches!(statement.name(), Some("false" | "[" | "test" | "kubectl"))
                || matches!(statement.kind, StatementKind::Test(_))
        };
        let records_failure = |statement: &Statement, _| sets_variable(statement) || statement.name() == Some("touch");
        if holds(&|statement, _| may_leave_with_error(statement, "exit")) {
            match handlers {
                // An `exit` in a subshell ends only the subshell.
                [only] if matches!(only.kind, StatementKind::Subshell(_)) => own,
                [Statement { kind: StatementKind::Group(block), .. }] if exits_with_echos_status(block.iter()) => {
                    FailureEffect::Lost(loss)
                }
                _ if exits_with_echos_status(handlers.iter().copied()) => FailureEffect::Lost(loss),
                _ => context.exit,
            }
        } else if holds(&|statement, depth| depth == 0 && may_leave_with_error(statement, "return")) {
            context.on_return
        } else if context.loses_variables && holds(&|statement, _| sets_variable(statement)) {
            FailureEffect::Lost(LossReason::Subshell)
        } else if context.script.error_handling.can_fail_later
            && (holds(&records_failure)
                || holds(&|statement, _| matches!(statement.name(), Some("break" | "continue" | "sleep"))))
        {
            FailureEffect::Handled
        } else if holds(&fails_itself) {
            own
        } else {
            FailureEffect::Lost(loss)
        }
    }

    /// The context of `body`, which runs in a subshell.
    pub(crate) fn in_subshell(&self, body: &[Statement], context: &StatementContext<'t>) -> StatementContext<'t> {
        let leaves = |own: &Statement| may_leave_with_error(own, "exit") || may_leave_with_error(own, "return");
        let can_fail = body.iter().any(|statement| self.may_run(statement, &leaves)) || ends_in_a_test(body);
        StatementContext { loses_variables: !can_fail, ..context.clone() }
    }

    /// Whether a statement that satisfies `predicate` is in `statement`, or in a function that `statement` calls.
    pub(crate) fn may_run(&self, statement: &Statement, predicate: &dyn Fn(&Statement) -> bool) -> bool {
        self.reaches(statement, &|inner, _| predicate(inner), 0, &mut Vec::new())
    }

    /// Like `may_run`, but `predicate` also gets the depth of function calls.
    fn reaches(
        &self,
        statement: &Statement,
        predicate: &dyn Fn(&Statement, usize) -> bool,
        depth: usize,
        seen: &mut Vec<String>,
    ) -> bool {
        statement.contains(&mut |inner| {
            let called = inner.name().filter(|name| depth < MAX_CALL_DEPTH && !seen.iter().any(|known| known == name));
            predicate(inner, depth)
                || called.and_then(|name| self.functions.get_key_value(name)).is_some_and(|(name, function)| {
                    seen.push(name.clone());
                    self.reaches(&function.body, predicate, depth + 1, seen)
                })
        })
    }
}
