//! What becomes of a command's failure.

use super::{
    ast::{Kind, Statement},
    walk::{Context, Walker},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// The container fails.
    Fails,
    /// The script looks at it, and can act on it.
    Handled,
    Lost(Loss),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Loss {
    /// `|| true`
    OrElse,
    NoErrexit,
    /// Left of `&&`, where `set -e` does not apply.
    AndList,
    Pipe,
    Substitution,
    Condition,
    Background,
    /// `trap "exit 0" EXIT`
    Trap,
    /// curl exits 0 on an HTTP error.
    NoFailFlag,
}

const MAX_CALL_DEPTH: usize = 6;

/// Whether this is `exit` or `return`, by `name`, with a status that need not be 0.
pub fn leaves_failing(statement: &Statement, name: &str) -> bool {
    statement.name() == Some(name) && statement.words().get(1).is_none_or(|code| code.literal() != Some("0"))
}

/// A bare `exit` has the status of the command before it.
fn exits_with_echos_status<'s>(block: impl Iterator<Item = &'s Statement>) -> bool {
    let names: Vec<_> = block.map(|statement| (statement.name(), statement.words().len())).collect();
    matches!(names[..], [(Some("echo" | "printf"), _), (Some("exit"), 1)])
}

impl<'t> Walker<'_, 't> {
    /// The fate of a failure that makes `handlers` run. `own` is the fate of their own status.
    pub(super) fn reaction(&self, handlers: &[&Statement], context: &Context<'t>, own: Fate, loss: Loss) -> Fate {
        let mut seen = Vec::new();
        let mut holds = |is_such: &dyn Fn(&Statement, usize) -> bool| {
            seen.clear();
            handlers.iter().any(|handler| self.reaches(handler, is_such, 0, &mut seen))
        };
        let fails_itself = |statement: &Statement, depth: usize| {
            (depth > 0 && leaves_failing(statement, "return"))
                || matches!(statement.name(), Some("false" | "[" | "test" | "kubectl"))
                || matches!(statement.kind, Kind::Test(_))
        };
        let notes_it = |statement: &Statement, _| match &statement.kind {
            Kind::Simple { assignments, words } => {
                (!assignments.is_empty() && words.is_empty()) || statement.name() == Some("touch")
            }
            Kind::Arithmetic { .. } => true,
            _ => false,
        };
        if holds(&|statement, _| leaves_failing(statement, "exit")) {
            match handlers {
                // That ends only the subshell.
                [only] if matches!(only.kind, Kind::Subshell(_)) => own,
                [Statement { kind: Kind::Group(block), .. }] if exits_with_echos_status(block.iter()) => {
                    Fate::Lost(loss)
                }
                _ if exits_with_echos_status(handlers.iter().copied()) => Fate::Lost(loss),
                _ => context.exit,
            }
        } else if holds(&|statement, depth| depth == 0 && leaves_failing(statement, "return")) {
            context.on_return
        } else if context.script.habits.can_fail_later
            && (holds(&notes_it)
                || holds(&|statement, _| matches!(statement.name(), Some("break" | "continue" | "sleep"))))
        {
            Fate::Handled
        } else if holds(&fails_itself) {
            own
        } else {
            Fate::Lost(loss)
        }
    }

    /// Whether such a statement is in `statement`, or in a function that it calls.
    pub(super) fn may_run(&self, statement: &Statement, is_such: &dyn Fn(&Statement) -> bool) -> bool {
        self.reaches(statement, &|inner, _| is_such(inner), 0, &mut Vec::new())
    }

    /// The same, where `is_such` is also told how many calls deep the statement is.
    fn reaches(
        &self,
        statement: &Statement,
        is_such: &dyn Fn(&Statement, usize) -> bool,
        depth: usize,
        seen: &mut Vec<String>,
    ) -> bool {
        statement.holds(&mut |inner| {
            let called = inner.name().filter(|name| depth < MAX_CALL_DEPTH && !seen.iter().any(|known| known == name));
            is_such(inner, depth)
                || called.and_then(|name| self.functions.get_key_value(name)).is_some_and(|(name, function)| {
                    seen.push(name.clone());
                    self.reaches(&function.body, is_such, depth + 1, seen)
                })
        })
    }
}
