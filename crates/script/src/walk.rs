//! Walks a script's statements, in the order in which they run.

use std::rc::Rc;

use kube::kubectl::mistakes::{KEEP_LINES, Mistake};

use crate::{
    ContainerSetup, FailureEffect, LossReason, Value, api_server,
    ast::{Redirect, Statement, StatementKind},
    bashisms,
    error_handling::{ErrorHandling, always_exits_with_error},
    lower::{self, ParseFault},
    precondition::{JumpScope, Predicate},
    source::ScriptSource,
    split,
    state::ShellState,
    trace::Trace,
    walker::{Flow, Function, SUCCEEDED, StatementContext, UNDECIDED, Walker},
};

pub fn follow<'t>(setup: ContainerSetup<'_, 't>, command: &[Value<'t>], trace: &mut Trace<'t>) {
    let Some(program) = command.first() else { return };
    let mut state = ShellState::default();
    for (name, text) in api_server::SERVER_VARIABLES {
        state.set(name, Value::new(text, program.at.clone()));
    }
    setup.environment.iter().for_each(|(name, value)| state.set(name, value.clone()));
    let nothing = Value::new("", program.at.clone());
    let context = StatementContext::new(&nothing);
    let mut walker = Walker::new(setup, trace, state, nothing);
    walker.run(command, &program.at, &context);
}

impl<'t> Walker<'_, 't> {
    /// Runs text as a script in the current shell.
    pub fn source(&mut self, source: &Value<'t>, context: &StatementContext<'t>) -> Flow {
        if source.known().is_none() && source.at.part.is_none() && kube::secret::is_value(source.at.node) {
            self.setup.has_unknown_environment = true;
            return self.give_up(&source.at, "its script is in a Secret, whose content is never shown or copied");
        }
        self.charge(source.text.len() * 8);
        let mut script = ScriptSource::new(source);
        let (mut block, mut fault) = lower::parse(&script.text);
        let splits = split::find(&block, &script.text);
        if !splits.is_empty() {
            for split in &splits {
                let gaps = split
                    .gaps
                    .iter()
                    .map(|gap| script.place(&(gap.start..gap.start + script.slice(gap).trim_end().len())));
                self.trace.splits.push((script.place(&split.head), gaps.collect()));
            }
            (block, fault) = lower::parse(&split::joined(&script.text, &splits));
        }
        // Text that the script has put together itself may differ from what was made of it here.
        let is_as_written = source.known().is_some() && source.at.part.is_none();
        match fault {
            Some(ParseFault::Syntax { line, message }) if is_as_written => {
                let message = message.trim_start_matches("syntax error: ");
                let what = format!("the script has a syntax error at its line {line}: {message}");
                self.refuse(&source.at, Mistake::new(what, "try it with `sh -n`"), context);
            }
            Some(fault) => drop(self.give_up(&source.at, format!("the script cannot be followed: {fault}"))),
            None if block.is_empty() && script.text.contains("kubectl ") => {
                // Several lines may have been commented out on purpose.
                let mistake = Mistake::new("all of the script is a comment", KEEP_LINES);
                self.never_runs(&source.at, Mistake { is_sure: script.is_one_line(), ..mistake }, context);
            }
            None => {}
        }
        if self.state.is_sh {
            let found = bashisms::find(&block, &script.text).into_iter();
            self.trace
                .bashisms
                .extend(found.map(|(bashism, span)| (self.setup.container, bashism, script.place(&span))));
        }
        script.error_handling = ErrorHandling::of(&block);
        self.block(&block, &StatementContext { script: Rc::new(script), ..context.clone() })
    }

    pub fn block(&mut self, block: &[Statement], context: &StatementContext<'t>) -> Flow {
        let mut flow = SUCCEEDED;
        let mut context = context.clone();
        let status = context.status;
        context.fails_anyway |= always_exits_with_error(block);
        for (index, statement) in block.iter().enumerate() {
            context.status = match block.get(index + 1) {
                None => status,
                Some(next) => self.failure_effect_before(next, &context),
            };
            let calls = self.trace.calls.len();
            flow = self.statement(statement, &context);
            if flow == Flow::Jumped {
                break;
            }
            self.assume_survived(statement, flow, &context);
            // `kubectl get x || exit 0` guards all that follows.
            let can_leave = |inner: &Statement| matches!(inner.name(), Some("exit" | "return" | "continue"));
            context.is_guarded |=
                self.has_read_cluster_since(calls) && statement.contains(&mut |inner| can_leave(inner));
        }
        flow
    }

    fn failure_effect_before(&self, next: &Statement, context: &StatementContext<'t>) -> FailureEffect {
        let reads_status = next.first().reads(&|name| matches!(name, "?" | "PIPESTATUS"));
        match (next.name(), next.words().len()) {
            (Some("exit"), words) if words == 1 || reads_status => context.exit,
            (Some("return"), words) if words == 1 || reads_status => context.on_return,
            _ if reads_status && context.script.error_handling.can_fail_later => FailureEffect::Handled,
            _ => FailureEffect::Lost(LossReason::NoErrexit),
        }
    }

    pub fn statement(&mut self, statement: &Statement, context: &StatementContext<'t>) -> Flow {
        self.nested(
            || context.script.place(&statement.span),
            1,
            |walker| {
                let mut context = context.clone();
                match &statement.input {
                    Some(Redirect::Text(word)) => context.input = Rc::new(walker.string(word, &context)),
                    Some(Redirect::File(word)) => context.input = Rc::new(walker.read_file(word, &context)),
                    None => {}
                }
                if statement.is_negated {
                    context = context.tested(context.status, true);
                }
                let flow = if statement.is_background {
                    context.is_background = true;
                    let is_awaited = context.script.error_handling.waits_by_id;
                    let status =
                        if is_awaited { FailureEffect::Handled } else { FailureEffect::Lost(LossReason::Background) };
                    walker.subshell(status, &context, |walker, context| walker.redirected(statement, context))
                } else {
                    walker.redirected(statement, &context)
                };
                walker.success.holds ^= statement.is_negated;
                match flow {
                    Flow::Next(Some(succeeded)) => Flow::Next(Some(succeeded != statement.is_negated)),
                    other => other,
                }
            },
        )
    }

    fn redirected(&mut self, statement: &Statement, context: &StatementContext<'t>) -> Flow {
        let Some(word) = &statement.output else { return self.kind(statement, context) };
        let (target, calls) = (self.string(word, context), self.trace.calls.len());
        let is_file = !target.text.starts_with("/dev/") && !matches!(target.text.as_str(), "1" | "2" | "-");
        let (flow, printed) = self
            .captured(|walker| walker.kind(statement, &StatementContext { is_captured: is_file, ..context.clone() }));
        let is_named_again =
            || context.script.text.matches(context.script.slice(&word.span).trim_matches('"')).count() > 1;
        // The shell does not start a command whose output it cannot open, so a call is lost even under `|| true`.
        let is_needed = || {
            self.trace.calls.len() > calls
                || (self.must_succeed(context)
                    && (self.failure_effect(context) == FailureEffect::Fails || is_named_again()))
        };
        if is_file && self.is_read_only(&target.text) && is_needed() {
            let what = format!("it writes {}, but the root file system is read-only", crate::shown(&target.text));
            self.note_mistake(&target.at, Mistake::new(what, "mount an `emptyDir` there"), context);
        }
        if is_file {
            self.write_file(target.text, printed);
        }
        flow
    }

    /// Runs `work` in a copy of the shell. `status` is the effect of a non-zero exit status of that copy.
    pub fn subshell(
        &mut self,
        status: FailureEffect,
        context: &StatementContext<'t>,
        work: impl FnOnce(&mut Self, &StatementContext<'t>) -> Flow,
    ) -> Flow {
        let (state, frames) = (self.state.clone(), std::mem::take(&mut self.frames));
        let (context, jumped) =
            (StatementContext { status, exit: status, on_return: status, ..context.clone() }, self.jumped.take());
        self.within(JumpScope::Script, |walker| work(walker, &context));
        if self.jumped.is_some() {
            self.succeeds_if(Predicate::Other);
        }
        (self.state, self.frames, self.jumped) = (state, frames, jumped);
        UNDECIDED
    }

    fn kind(&mut self, statement: &Statement, context: &StatementContext<'t>) -> Flow {
        match &statement.kind {
            StatementKind::Simple { assignments, words } => self.simple(assignments, words, statement, context),
            StatementKind::Declare { is_local, assignments } => self.declare(*is_local, assignments, context),
            StatementKind::And(left, right) | StatementKind::Or(left, right) => {
                self.list(left, right, matches!(statement.kind, StatementKind::And(..)), context)
            }
            StatementKind::Pipe(stages) => self.pipe(stages, context),
            StatementKind::If { condition, then, otherwise } => {
                self.if_else(statement, condition, then, otherwise, context)
            }
            StatementKind::Case { subject, arms } => self.case(subject, arms, context),
            StatementKind::For { variable, words, body } => self.for_loop(variable, words.as_deref(), body, context),
            StatementKind::While { condition, body, is_until } => {
                self.while_loop(statement, condition, body, *is_until, context)
            }
            StatementKind::Subshell(body) => {
                let context = &self.in_subshell(body, context);
                self.subshell(self.failure_effect(context), context, |walker, context| walker.block(body, context))
            }
            StatementKind::Group(body) => self.block(body, context),
            StatementKind::Function { name, body } => {
                self.functions.insert(name.clone(), Function { body: body.clone(), script: context.script.clone() });
                SUCCEEDED
            }
            StatementKind::Test(words) => {
                let values: Vec<Value<'t>> = words.iter().map(|word| self.string(word, context)).collect();
                self.test(&values, true)
            }
            StatementKind::Arithmetic { names, assigns } => {
                self.succeeds_if(Predicate::Other);
                let is_known =
                    |name: &String| self.state.get(name).is_some_and(|all| all.iter().all(|one| one.known().is_some()));
                self.unresolved_conditions += usize::from(!assigns && names.iter().all(is_known));
                for name in names.iter().filter(|_| *assigns) {
                    self.state.set(name, Value::unknown(context.script.place(&statement.span)));
                }
                UNDECIDED
            }
        }
    }
}
