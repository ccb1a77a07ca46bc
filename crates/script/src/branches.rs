//! `&&`, `||`, pipelines, `if` and `case`. If a condition's result is not known, both branches are followed.

use std::{rc::Rc, slice::from_ref};

use crate::{
    FailureEffect, LossReason, Value,
    ast::{ArmEnding, CaseArm, Statement, Word},
    precondition::{Expectation, JumpScope, Precondition, Predicate},
    state::ShellState,
    walker::{Flow, StatementContext, UNDECIDED, Walker},
};

/// The precondition of a branch, and the blocks that the branch runs in order.
type Branch<'s, 't> = (Precondition<'t>, Vec<&'s [Statement]>);

impl<'t> Walker<'_, 't> {
    pub fn if_else(
        &mut self,
        statement: &Statement,
        condition: &[Statement],
        then: &[Statement],
        otherwise: &[Statement],
        context: &StatementContext<'t>,
    ) -> Flow {
        let handlers: Vec<&Statement> = then.iter().chain(otherwise).collect();
        // With no `else`, a call that fails only skips the `then` block.
        let is_passed_over =
            otherwise.is_empty() && matches!(condition, [only] if !only.is_negated && only.name() == Some("kubectl"));
        let own =
            if is_passed_over { FailureEffect::Lost(LossReason::Condition) } else { self.failure_effect(context) };
        let tested = context.tested(self.effect_of_handlers(&handlers, context, own, LossReason::Condition), true);
        let unresolved_conditions = self.unresolved_conditions;
        let Flow::Next(holds) = self.block(condition, &tested) else { return Flow::Jumped };
        // The condition may test a variable that was set from an earlier read of the cluster.
        let context = &StatementContext {
            is_guarded: context.is_guarded || (holds.is_none() && self.has_read_cluster_since(0)),
            is_optional: context.is_optional || self.unresolved_conditions > unresolved_conditions,
            ..context.clone()
        };
        let precondition =
            self.precondition(context.script.place(condition.last().map_or(&statement.span, |last| &last.span)));
        match holds {
            Some(holds) => self.block(if holds { then } else { otherwise }, context),
            None => self
                .one_of(vec![(precondition.clone(), vec![then]), (precondition.negated(), vec![otherwise])], context),
        }
    }

    pub fn list(&mut self, left: &Statement, right: &Statement, is_and: bool, context: &StatementContext<'t>) -> Flow {
        let status = match context.status {
            _ if !is_and => {
                self.effect_of_handlers(&[right], context, self.failure_effect(context), LossReason::OrElse)
            }
            _ if right.contains(&mut |inner| matches!(inner.name(), Some("return" | "exit" | "break")))
                && context.script.error_handling.can_fail_later =>
            {
                FailureEffect::Handled
            }
            FailureEffect::Lost(LossReason::NoErrexit) if self.state.errexit => {
                FailureEffect::Lost(LossReason::AndList)
            }
            status => status,
        };
        let (calls, unresolved_conditions) = (self.trace.calls.len(), self.unresolved_conditions);
        let tested = context.tested(status, is_and);
        let Flow::Next(succeeded) = self.statement(left, &tested) else { return Flow::Jumped };
        let context = &StatementContext {
            is_guarded: context.is_guarded || self.has_read_cluster_since(calls),
            is_optional: context.is_optional || (is_and && self.unresolved_conditions > unresolved_conditions),
            ..context.clone()
        };
        match succeeded {
            Some(succeeded) if succeeded != is_and => Flow::Next(Some(succeeded)),
            Some(_) => self.statement(right, context),
            None => {
                let succeeded = self.precondition(context.script.place(&left.span));
                let goes_on = if is_and { succeeded.clone() } else { succeeded.negated() };
                let branches = vec![(goes_on.clone(), vec![from_ref(right)]), (goes_on.negated(), Vec::new())];
                let (flow, successes) = self.branch(branches, context);
                self.succeeds_if(success_of_list(&succeeded.expected, &successes[0], is_and));
                flow
            }
        }
    }

    pub fn pipe(&mut self, stages: &[Statement], context: &StatementContext<'t>) -> Flow {
        let (on_failure, mut context) = (self.failure_effect(context), context.clone());
        let Some((last, earlier)) = stages.split_last() else { return UNDECIDED };
        let on_early_failure = if self.state.pipefail || context.script.error_handling.reads_pipe_status {
            on_failure
        } else {
            FailureEffect::Lost(LossReason::Pipe)
        };
        for stage in earlier {
            let captured = StatementContext { is_captured: true, ..self.in_subshell(from_ref(stage), &context) };
            let (_, printed) = self.captured(|walker| {
                walker.subshell(on_early_failure, &captured, |walker, context| walker.statement(stage, context))
            });
            context.input = Rc::new(printed);
        }
        if context.script.error_handling.sets_lastpipe {
            return self.statement(last, &context);
        }
        let context = self.in_subshell(from_ref(last), &context);
        self.subshell(on_failure, &context, |walker, context| walker.statement(last, context))
    }

    /// Follows each of the branches, one of which is taken.
    fn one_of(&mut self, branches: Vec<Branch<'_, 't>>, context: &StatementContext<'t>) -> Flow {
        if let [(_, only)] = &branches[..] {
            return self.blocks(only, context);
        }
        let (flow, _) = self.branch(branches, context);
        self.succeeds_if(Predicate::Compound);
        flow
    }

    fn blocks(&mut self, blocks: &[&[Statement]], context: &StatementContext<'t>) -> Flow {
        let (last, earlier) = blocks.split_last().map_or((&[][..], blocks), |(last, earlier)| (*last, earlier));
        let followed = context.with_status(FailureEffect::Lost(LossReason::NoErrexit));
        if earlier.iter().any(|block| self.block(block, &followed) == Flow::Jumped) {
            return Flow::Jumped;
        }
        self.block(last, context)
    }

    /// Follows each branch and merges the resulting states. Also returns what the success of each branch means.
    fn branch(&mut self, branches: Vec<Branch<'_, 't>>, context: &StatementContext<'t>) -> (Flow, Vec<Expectation>) {
        let (before, known, jumped_before) = (self.state.clone(), self.preconditions.len(), self.jumped);
        let (mut ends, mut successes, mut taken, mut lasting) = (Vec::new(), Vec::new(), Vec::new(), Vec::new());
        let (mut jumped_by_any, mut jump_scope) = (None, None);
        for (precondition, branch) in branches {
            (self.state, self.jumped) = (before.clone(), None);
            let flow = self.assuming(precondition.clone(), |walker| {
                walker.conditionally(|walker| walker.blocks(&branch, context))
            });
            let own = self.preconditions.split_off(known);
            if flow == Flow::Jumped {
                jump_scope = jump_scope.max(self.jumped.or(Some(JumpScope::Script)));
            } else {
                ends.push(self.state.clone());
                taken.push(precondition);
                lasting.extend(own);
            }
            jumped_by_any = jumped_by_any.max(self.jumped);
            // A branch that has jumped away cannot fail this statement.
            successes.push(if flow == Flow::Jumped { Predicate::always().into() } else { self.success.clone() });
        }
        self.jumped = jumped_before.max(jumped_by_any);
        let flags = match (&ends[..], &taken[..]) {
            ([first, second], [precondition, _]) if successes.len() == 2 => first.flags(second, &precondition.expected),
            _ => Vec::new(),
        };
        // What follows runs only if the script took a branch that did not jump away.
        if let Some(scope) = jump_scope {
            taken.into_iter().for_each(|precondition| self.assume(Precondition { scope, ..precondition }));
        }
        self.preconditions.extend(lasting);
        let flow = self.resume(ends);
        for (name, flag) in flags {
            self.state.set(&name, flag);
        }
        (flow, successes)
    }

    /// Follows code that may or may not run. Whatever that code prints becomes unknown text.
    pub fn conditionally(&mut self, work: impl FnOnce(&mut Self) -> Flow) -> Flow {
        let (flow, printed) = self.captured(work);
        if !printed.text.is_empty() {
            self.output.push(&printed.with_unknown_text());
        }
        flow
    }

    /// Continues with the merge of `states`. With no states, every path has jumped away.
    pub fn resume(&mut self, states: Vec<ShellState<'t>>) -> Flow {
        let mut states = states.into_iter();
        let Some(first) = states.next() else { return Flow::Jumped };
        self.state = first;
        for state in states {
            self.state.merge(&state);
        }
        UNDECIDED
    }

    pub fn case(&mut self, subject: &Word, arms: &[CaseArm], context: &StatementContext<'t>) -> Flow {
        let subject = self.string(subject, context);
        let matches = Precondition::new(Predicate::Other, subject.at.clone());
        let (mut branches, mut has_matched) = (Vec::new(), false);
        for (index, arm) in arms.iter().enumerate() {
            let verdict = self.verdict(&subject, &arm.patterns, context);
            if verdict == Some(false) {
                continue;
            }
            let falling = arms[index..].iter().take_while(|arm| arm.ending == ArmEnding::FallThrough).count();
            let run = &arms[index..arms.len().min(index + falling + 1)];
            let own = (matches.clone(), run.iter().map(|arm| &arm.body[..]).collect());
            if run.last().is_some_and(|last| last.ending == ArmEnding::TryNext) {
                // An arm that ends in `;;&` does not keep later arms from running, so it is a separate choice.
                let skipped = (verdict.is_none() || !branches.is_empty()).then(|| (matches.clone(), Vec::new()));
                if self.one_of([own].into_iter().chain(skipped).collect(), context) == Flow::Jumped {
                    return Flow::Jumped;
                }
                continue;
            }
            branches.push(own);
            has_matched = verdict == Some(true);
            if has_matched {
                break;
            }
        }
        if !has_matched {
            branches.push((matches, Vec::new()));
        }
        self.one_of(branches, context)
    }

    /// Whether one of `patterns` matches, if that is known.
    fn verdict(&mut self, subject: &Value<'t>, patterns: &[Word], context: &StatementContext<'t>) -> Option<bool> {
        let verdict = |pattern: &Word| match self.string(pattern, context) {
            any if any.text == "*" => Some(true),
            pattern => Some(yaml::words::matches(pattern.known()?, subject.known()?)),
        };
        let verdicts: Vec<Option<bool>> = patterns.iter().map(verdict).collect();
        verdicts.contains(&Some(true)).then_some(true).or((!verdicts.contains(&None)).then_some(false))
    }
}

/// What the success of `left && right` or `left || right` means.
fn success_of_list(left: &Expectation, right: &Expectation, is_and: bool) -> Predicate {
    match (&left.test, &right.test) {
        _ if !right.holds => Predicate::Other,
        (_, right) if !is_and && (*right == Predicate::always() || *right == Predicate::Compound) => right.clone(),
        (Predicate::Succeeded(first), Predicate::Succeeded(second)) if is_and && left.holds => {
            Predicate::Succeeded(first.iter().chain(second.iter()).copied().collect())
        }
        _ => Predicate::Other,
    }
}
