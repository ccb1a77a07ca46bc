//! The interpreter's state, and its limits on work. Other files add a `Walker` method for each shell construct.

use std::{collections::HashMap, rc::Rc};

use crate::{
    ContainerSetup, FailureEffect, LossReason, Place, Program, Value,
    ast::Statement,
    precondition::{Expectation, JumpScope, Precondition, Predicate},
    source::ScriptSource,
    state::{ShellState, VariableValues},
    trace::Trace,
};

/// The most statements that are followed for one container.
const MAX_STEPS: usize = 200_000;

/// How deeply statements may nest through calls.
const MAX_DEPTH: usize = 150;

pub(crate) const TOO_MUCH_WORK: &str = "the script nests or repeats beyond what can be followed";

#[derive(Clone)]
pub(crate) struct StatementContext<'t> {
    pub script: Rc<ScriptSource<'t>>,
    pub input: Rc<Value<'t>>,
    /// The effect of a failure of this statement. `exit` and `on_return` are the same for the shell and the function.
    pub status: FailureEffect,
    pub exit: FailureEffect,
    pub on_return: FailureEffect,
    pub ignores_errexit: bool,
    pub is_condition: bool,
    /// The script reads the statement's output, which is not only logged.
    pub is_captured: bool,
    /// The statement runs under `timeout`.
    pub is_bounded: bool,
    /// The statement runs only if an earlier read of the cluster had a certain result.
    pub is_guarded: bool,
    pub is_background: bool,
    /// The statement is in a subshell that cannot turn a variable into its exit status.
    pub loses_variables: bool,
    /// The script exits with an error after this statement, whatever it does.
    pub fails_anyway: bool,
    /// The statement depends on one of the [`Walker::unresolved_conditions`], and so may never run.
    pub is_optional: bool,
    /// How many times the enclosing loops make the interpreter follow the statement.
    pub rounds: usize,
}

impl<'t> StatementContext<'t> {
    /// The context of a container's command. `nothing` is an empty value at the command's place.
    pub fn new(nothing: &Value<'t>) -> Self {
        Self {
            script: Rc::new(ScriptSource::new(nothing)),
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
            loses_variables: false,
            fails_anyway: false,
            is_optional: false,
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
    /// Control passes to the next statement. Holds whether this statement succeeded, if that is known.
    Next(Option<bool>),
    /// Control has jumped away, through `exit`, `return`, `break` or `continue`.
    Jumped,
}

pub(crate) const UNDECIDED: Flow = Flow::Next(None);

pub(crate) const SUCCEEDED: Flow = Flow::Next(Some(true));

pub(crate) struct Function<'t> {
    pub body: Rc<Statement>,
    pub script: Rc<ScriptSource<'t>>,
}

/// A function call or a round of a loop that is in progress.
#[derive(Default)]
pub(crate) struct StackFrame<'t> {
    pub is_function: bool,
    /// The shell's state at each `return`, `break` or `continue` that left this frame.
    pub exits: Vec<ShellState<'t>>,
    /// The earlier values of the variables that `local` has shadowed.
    pub shadowed: Vec<(String, Option<VariableValues<'t>>)>,
}

pub(crate) struct Walker<'w, 't> {
    pub setup: ContainerSetup<'w, 't>,
    pub trace: &'w mut Trace<'t>,
    pub state: ShellState<'t>,
    pub functions: HashMap<String, Function<'t>>,
    pub frames: Vec<StackFrame<'t>>,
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
    /// How many conditions so far depend on something outside the input: `kubectl auth can-i`, a variable that nothing
    /// sets, or a test that the interpreter cannot evaluate.
    pub unresolved_conditions: usize,
    /// What must hold for the last statement to have succeeded.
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

    pub fn note_program(&mut self, name: &str, at: &Place<'t>, on_failure: FailureEffect) {
        self.trace.programs.push(Program { name: name.to_owned(), at: at.clone(), on_failure });
    }

    /// Runs `work`, unless the script has passed the limit on depth or on steps.
    pub fn nested(
        &mut self,
        at: impl FnOnce() -> Place<'t>,
        cost: usize,
        work: impl FnOnce(&mut Self) -> Flow,
    ) -> Flow {
        if self.steps > MAX_STEPS {
            return UNDECIDED;
        }
        self.steps += cost;
        if self.steps > MAX_STEPS || self.depth > MAX_DEPTH {
            self.steps = MAX_STEPS + 1;
            return self.give_up(&at(), TOO_MUCH_WORK);
        }
        self.depth += 1;
        let flow = work(self);
        self.depth -= 1;
        flow
    }

    /// Counts work that grows with the size of a value.
    pub fn charge(&mut self, bytes: usize) {
        if self.steps < MAX_STEPS {
            self.steps = MAX_STEPS.min(self.steps + bytes / 256);
        }
    }

    /// The effect of a failure of the command that runs in `context`.
    pub fn failure_effect(&self, context: &StatementContext<'t>) -> FailureEffect {
        match if self.state.errexit && !context.ignores_errexit { context.exit } else { context.status } {
            FailureEffect::Fails if self.state.always_succeeds => FailureEffect::Lost(LossReason::Trap),
            on_failure => on_failure,
        }
    }

    /// Whether the script gets here unless it has failed before.
    pub fn is_always_reached(&self) -> bool {
        self.preconditions.iter().all(|own| own.is_fatal)
    }

    /// Whether the script always runs the command in `context`, and does not test its result.
    pub fn must_succeed(&self, context: &StatementContext<'t>) -> bool {
        let is_tested =
            !matches!(self.failure_effect(context), FailureEffect::Fails | FailureEffect::Lost(LossReason::NoErrexit));
        self.is_always_reached() && !is_tested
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
