//! Loops. A loop over known words is followed once for each word. Any other loop is followed until its variables stop
//! changing.

use crate::{
    FailureEffect, ListingRoute, LossReason, Value,
    ast::{Statement, Word, may_leave_with_error},
    call::Poll,
    precondition::{Expectation, JumpScope, Precondition, Predicate},
    walker::{Flow, StackFrame, StatementContext, TOO_MUCH_WORK, UNDECIDED, Walker},
};

/// If nested loops have more rounds than this in total, the inner loops are followed once, with an unknown item.
const MAX_ROUNDS: usize = 1000;

impl<'t> Walker<'_, 't> {
    /// One round of a loop. Without `set -e` only the last round's status counts.
    fn round(&mut self, body: &[Statement], context: &StatementContext<'t>) -> Flow {
        self.frames.push(StackFrame::default());
        let flow = self.within(JumpScope::Round, |walker| {
            walker.block(body, &context.with_status(FailureEffect::Lost(LossReason::NoErrexit)))
        });
        let mut ends = self.frames.pop().map(|frame| frame.exits).unwrap_or_default();
        if flow != Flow::Jumped {
            ends.push(self.state.clone());
        }
        self.resume(ends)
    }

    /// Follows a loop body that runs an unknown number of times, possibly none.
    fn rounds(&mut self, mut round: impl FnMut(&mut Self) -> Flow) -> Flow {
        for _ in 0..2 {
            let mut merged = self.state.clone();
            let has_lost_a_value = self.conditionally(&mut round) != Flow::Jumped && merged.merge(&self.state);
            self.state = merged;
            if !has_lost_a_value {
                break;
            }
        }
        UNDECIDED
    }

    /// Follows one round for each item. `bind` assigns the item to the loop's variables.
    fn rounds_over(
        &mut self,
        items: &[Value<'t>],
        bind: impl Fn(&mut Self, &Value<'t>),
        body: &[Statement],
        context: &StatementContext<'t>,
    ) -> Flow {
        let rounds = context.rounds.saturating_mul(items.len());
        let is_too_much = rounds > MAX_ROUNDS && context.rounds > 1;
        let any_item = items.first().filter(|_| is_too_much).map(|first| [first.with_unknown_text()]);
        let items = any_item.as_ref().map_or(items, |one| one);
        if is_too_much {
            self.give_up(&items[0].at, TOO_MUCH_WORK);
        }
        let context =
            &StatementContext { rounds: if is_too_much { context.rounds } else { rounds }, ..context.clone() };
        // A body that can stop the loop early does not reach every item of a listing.
        let stops = |inner: &Statement| matches!(inner.name(), Some(word @ ("break" | "exit" | "return")) if word == "break" || !may_leave_with_error(inner, word));
        let stops_early = body.iter().any(|statement| statement.contains(&mut |inner| stops(inner)));
        let has_jumped = |walker: &mut Self, item: &Value<'t>| {
            let is_listed = if item.listings.is_empty() { Predicate::always() } else { Predicate::has_text(item) };
            let is_listed = Precondition::new(is_listed, item.at.clone());
            let route = if stops_early { ListingRoute::Other } else { item.route.clone() };
            let item = &Value { is_one_item: true, route, ..item.clone() };
            let round = |walker: &mut Self| {
                bind(walker, item);
                walker.assuming(is_listed.clone(), |walker| walker.round(body, context))
            };
            (if item.known().is_some() { round(walker) } else { walker.rounds(round) }) == Flow::Jumped
        };
        let has_jumped = self.within(JumpScope::Loop, |walker| items.iter().any(|item| has_jumped(walker, item)));
        self.succeeds_if(Predicate::Compound);
        if has_jumped { Flow::Jumped } else { UNDECIDED }
    }

    pub fn for_loop(
        &mut self,
        variable: &str,
        words: Option<&[Word]>,
        body: &[Statement],
        context: &StatementContext<'t>,
    ) -> Flow {
        let items = match words {
            Some(words) => self.fields(words, &context.with_status(FailureEffect::Lost(LossReason::Substitution))),
            None => self.state.arguments.to_vec(),
        };
        self.rounds_over(&items, |walker, item| walker.state.set(variable, item.clone()), body, context)
    }

    pub fn while_loop(
        &mut self,
        statement: &Statement,
        condition: &[Statement],
        body: &[Statement],
        is_until: bool,
        context: &StatementContext<'t>,
    ) -> Flow {
        if let [read] = condition
            && read.name() == Some("read")
        {
            let (words, input) = (self.fields(read.words(), context), context.input.clone());
            let lines: Vec<Value<'t>> =
                input.text.lines().filter(|line| !line.trim().is_empty()).map(|line| input.with_text(line)).collect();
            return self.rounds_over(&lines, |walker, line| walker.read(&words[1..], line), body, context);
        }
        // A loop that runs `shift` has a round for each positional parameter.
        let shifts = body.iter().any(|inner| inner.name() == Some("shift"));
        for _ in 0..if shifts { self.state.arguments.len().min(MAX_ROUNDS) } else { 0 } {
            if self.block(condition, &context.tested(FailureEffect::Handled, true)) != Flow::Next(Some(!is_until)) {
                break;
            }
            if self.within(JumpScope::Loop, |walker| walker.round(body, context)) == Flow::Jumped {
                return Flow::Jumped;
            }
        }
        let sleeps = body.iter().any(|inner| self.may_run(inner, &|inner| inner.name() == Some("sleep")));
        let mut awaited = Vec::new();
        let first_call = self.trace.calls.len();
        let reads_before = self.trace.calls.len() + self.trace.programs.len();
        let round = |walker: &mut Self| match walker.block(condition, &context.tested(FailureEffect::Handled, true)) {
            Flow::Next(holds) if holds != Some(is_until) => {
                let succeeded = walker.precondition(context.script.place(&condition.last().unwrap_or(statement).span));
                let goes_on = if is_until { succeeded.negated() } else { succeeded };
                if let Expectation {
                    test:
                        Predicate::Succeeded(calls) | Predicate::Printed(calls, ListingRoute::Direct | ListingRoute::Count),
                    holds: true,
                } = &goes_on.expected
                {
                    awaited.extend(calls.iter().copied().filter(|call| *call >= first_call));
                }
                walker.assuming(goes_on, |walker| {
                    walker.round(body, &StatementContext { is_guarded: true, ..context.clone() })
                })
            }
            other => other,
        };
        self.within(JumpScope::Loop, |walker| walker.rounds(round));
        self.succeeds_if(Predicate::Compound);
        let has_read_cluster = self.trace.calls.len() + self.trace.programs.len() > reads_before;
        let polls = has_read_cluster
            && (sleeps || body.iter().all(|inner| matches!(inner.name(), Some(":" | "true" | "echo"))));
        let is_endless = polls && !context.is_bounded && !self.ends_by_count(condition, body, is_until);
        for position in awaited {
            let call = &mut self.trace.calls[position];
            if call.shows_only_existence() && call.poll == Poll::No {
                call.poll = if is_endless { Poll::UntilGone } else { Poll::ForAWhile };
            }
        }
        if is_endless {
            let keyword = statement.span.start..statement.span.start + "while".len();
            self.trace.endless_loops.push(context.script.place(&keyword));
        }
        UNDECIDED
    }
}
