//! The interpreter's state, and its limits on work. Other files add a `Walker` method for each shell construct.

use std::{collections::HashMap, rc::Rc};

use crate::{
    ContainerSetup, FailureEffect, LossReason, Place, Value,
    ast::Statement,
    precondition::{Expectation, JumpScope, Precondition, Predicate},
    source::Script,
    state::{ShellState, VariableValues},
    trace::Trace,
};

/// How many statements are followed for one container.
const MAX_STEPS: usize = 200_000;

/// Each step of a generated script takes thousands, and a pod can start with some hundreds of steps.
const MAX_GENERATED_STEPS: usize = 10_000_000;

/// How deeply statements may nest through calls.
const MAX_DEPTH: usize = 150;

pub(crate) const TOO_MUCH_WORK: &str = "the script nests or repeats beyond what can be followed";

#[derive(Clone)]
pub(crate) struct Context<'t> {
    pub script: Rc<Script<'t>>,
    pub input: Rc<Value<'t>>,
    /// The fate of this statement's status, of this shell's, and of this function's.
    pub status: FailureEffect,
    pub exit: FailureEffect,
    pub on_return: FailureEffect,
    pub ignores_errexit: bool,
    pub is_condition: bool,
    /// Its output is read by the script, and not only logged.
    pub is_captured: bool,
    /// It runs under `timeout`.
    pub is_bounded: bool,
    /// It runs only if an earlier look at the cluster says so.
    pub is_guarded: bool,
    pub is_background: bool,
    /// It runs only if one of the [`Walker::unresolved_conditions`] turns out one way.
    pub is_optional: bool,
    /// It is in a generated step that has `onError: continue`.
    pub is_passed_over: bool,
    /// How often the loops around it have it followed.
    pub rounds: usize,
}

impl<'t> Context<'t> {
    /// The context of a container's command. `nothing` is an empty value at the command's place.
    pub fn new(nothing: &Value<'t>) -> Self {
        Self {
            script: Rc::new(Script::new(nothing)),
            input: Rc::new(nothing.clone()),
            status: FailureEffect::Fails,
            exit: FailureEffect::Fails,
            on_return: FailureEffect::Fails,
            ignores_errexit: false,
            is_condition: false,
            is_captured: false,
            is_bounded: false,
            is_guarded: false,
            is_background: false,
            is_optional: false,
            is_passed_over: false,
            rounds: 1,
        }
    }

    pub fn with_status(&self, status: FailureEffect) -> Self {
        Self { status, ..self.clone() }
    }

    pub fn tested(&self, status: FailureEffect, is_condition: bool) -> Self {
        Self { status, ignores_errexit: true, is_condition: self.is_condition || is_condition, ..self.clone() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Flow {
    /// On to the next statement, with whether this one succeeded if that is known.
    Next(Option<bool>),
    /// It has left through `exit`, `return`, `break` or `continue`.
    Left,
}

pub(crate) const UNDECIDED: Flow = Flow::Next(None);

pub(crate) const SUCCEEDED: Flow = Flow::Next(Some(true));

pub(crate) struct Function<'t> {
    pub body: Rc<Statement>,
    pub script: Rc<Script<'t>>,
}

/// A function or loop under way.
#[derive(Default)]
pub(crate) struct Frame<'t> {
    pub is_function: bool,
    /// The states in which it was left early.
    pub exits: Vec<ShellState<'t>>,
    /// What its `local` variables hide.
    pub hidden: Vec<(String, Option<VariableValues<'t>>)>,
}

pub(crate) struct Walker<'w, 't> {
    pub setup: ContainerSetup<'w, 't>,
    pub trace: &'w mut Trace<'t>,
    pub state: ShellState<'t>,
    pub functions: HashMap<String, Function<'t>>,
    pub frames: Vec<Frame<'t>>,
    /// What has been printed so far.
    pub output: Value<'t>,
    steps: usize,
    depth: usize,
    /// The script has asked which types are served.
    pub has_probed: bool,
    /// The script has written a kubeconfig.
    pub has_own_config: bool,
    /// The script has run a program that may have installed others.
    pub has_run_a_program: bool,
    /// How often it has asked for its rights, or read a variable that nothing sets.
    pub unresolved_conditions: usize,
    /// What it takes for the last statement to have succeeded.
    pub success: Expectation,
    pub preconditions: Vec<Precondition<'t>>,
    /// The farthest jump in the current branch.
    pub jumped: Option<JumpScope>,
}

impl<'w, 't> Walker<'w, 't> {
    pub fn new(
        setup: ContainerSetup<'w, 't>,
        trace: &'w mut Trace<'t>,
        state: ShellState<'t>,
        output: Value<'t>,
    ) -> Self {
        Self {
            setup,
            trace,
            state,
            functions: HashMap::new(),
            frames: Vec::new(),
            output,
            steps: 0,
            depth: 0,
            has_probed: false,
            has_own_config: false,
            has_run_a_program: false,
            unresolved_conditions: 0,
            success: Predicate::Other.into(),
            preconditions: Vec::new(),
            jumped: None,
        }
    }

    pub fn give_up(&mut self, at: &Place<'t>, reason: impl Into<String>) -> Flow {
        self.trace.unfollowed.push((at.clone(), reason.into()));
        self.output.push(&Value::unknown(at.clone()));
        UNDECIDED
    }

    fn max_steps(&self) -> usize {
        if self.setup.is_generated { MAX_GENERATED_STEPS } else { MAX_STEPS }
    }

    /// Runs `work` unless the script has gone too deep or on for too long.
    pub fn nested(
        &mut self,
        at: impl FnOnce() -> Place<'t>,
        cost: usize,
        work: impl FnOnce(&mut Self) -> Flow,
    ) -> Flow {
        if self.steps > self.max_steps() {
            return UNDECIDED;
        }
        self.steps += cost;
        if self.steps > self.max_steps() || self.depth > MAX_DEPTH {
            self.steps = self.max_steps() + 1;
            return self.give_up(&at(), TOO_MUCH_WORK);
        }
        self.depth += 1;
        let flow = work(self);
        self.depth -= 1;
        flow
    }

    /// Counts work that grows with the size of a value.
    pub fn charge(&mut self, bytes: usize) {
        if self.steps < self.max_steps() {
            self.steps = self.max_steps().min(self.steps + bytes / 256);
        }
    }

    /// The fate of a command that fails here.
    pub fn failure_effect(&self, context: &Context<'t>) -> FailureEffect {
        match if self.state.errexit && !context.ignores_errexit { context.exit } else { context.status } {
            FailureEffect::Fails if self.state.always_succeeds => FailureEffect::Lost(LossReason::Trap),
            on_failure => on_failure,
        }
    }

    pub fn captured<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Value<'t>) {
        let empty = Value::new("", self.output.at.clone());
        let outer = std::mem::replace(&mut self.output, empty);
        let result = work(self);
        (result, std::mem::replace(&mut self.output, outer))
    }

    pub fn has_read_cluster_since(&self, calls: usize) -> bool {
        self.trace.calls[calls..].iter().any(|call| call.request.action.changes_nothing())
    }
}
