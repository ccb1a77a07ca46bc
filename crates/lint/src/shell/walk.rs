//! Walks a script's statements, in the order in which they run.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    rc::Rc,
};

use kube::types::Types;
use yaml::Node;

use super::{
    Fate, Loss, Value,
    ast::{Input, Kind, Statement},
    habits::Habits,
    http, lower,
    premises::{Extent, Outcome, Premise, Test},
    script::Script,
    split,
    state::{State, Values},
    trace::Trace,
};
use crate::Place;

/// How many statements are followed for one container.
const MAX_STEPS: usize = 200_000;
/// Each step of a generated script takes thousands, and a pod can start with some hundreds of steps.
const MAX_GENERATED_STEPS: usize = 10_000_000;
/// How deeply statements may nest through calls.
const MAX_DEPTH: usize = 150;

pub(super) const TOO_MUCH_WORK: &str = "the script nests or repeats beyond what can be followed";

/// What a container starts with.
pub struct World<'w, 't> {
    pub types: &'w Types,
    pub namespace: &'w str,
    pub container: Node<'t>,
    pub environment: Vec<(&'t str, Value<'t>)>,
    /// Some variables come from a source that is not in the input.
    pub has_unknown_environment: bool,
    pub files: BTreeMap<String, Value<'t>>,
    /// Where Secrets are mounted.
    pub secret_folders: Vec<&'t str>,
    pub is_generated: bool,
    /// Mounted files whose mode lets nobody run them.
    pub not_executable: BTreeSet<String>,
}

pub fn follow<'t>(world: World<'_, 't>, command: &[Value<'t>], trace: &mut Trace<'t>) {
    let Some(program) = command.first() else { return };
    let mut state = State::default();
    for (name, text) in http::SERVER_VARIABLES {
        state.set(name, Value::new(text, program.at.clone()));
    }
    world.environment.iter().for_each(|(name, value)| state.set(name, value.clone()));
    let nothing = Value::new("", program.at.clone());
    let context = Context {
        script: Rc::new(Script::new(&nothing)),
        input: Rc::new(nothing.clone()),
        status: Fate::Fails,
        exit: Fate::Fails,
        on_return: Fate::Fails,
        ignores_errexit: false,
        is_condition: false,
        is_captured: false,
        is_bounded: false,
        is_guarded: false,
        is_background: false,
        is_optional: false,
        is_passed_over: false,
        rounds: 1,
    };
    let (functions, frames) = Default::default();
    let mut walker = Walker {
        world,
        trace,
        state,
        functions,
        frames,
        output: nothing,
        steps: 0,
        depth: 0,
        has_probed: false,
        has_own_config: false,
        has_run_a_program: false,
        doubts: 0,
        success: Test::Other.into(),
        premises: Vec::new(),
        jumped: None,
    };
    walker.run(command, &program.at, &context);
}

#[derive(Clone)]
pub(super) struct Context<'t> {
    pub script: Rc<Script<'t>>,
    pub input: Rc<Value<'t>>,
    /// The fate of this statement's status, of this shell's, and of this function's.
    pub status: Fate,
    pub exit: Fate,
    pub on_return: Fate,
    pub ignores_errexit: bool,
    pub is_condition: bool,
    /// Its output is read by the script, and not only logged.
    pub is_captured: bool,
    /// It runs under `timeout`.
    pub is_bounded: bool,
    /// It runs only if an earlier look at the cluster says so.
    pub is_guarded: bool,
    pub is_background: bool,
    /// It runs only if one of the [`Walker::doubts`] turns out one way.
    pub is_optional: bool,
    /// It is in a generated step that has `onError: continue`.
    pub is_passed_over: bool,
    /// How often the loops around it have it followed.
    pub rounds: usize,
}

impl Context<'_> {
    pub fn with_status(&self, status: Fate) -> Self {
        Self { status, ..self.clone() }
    }

    pub fn tested(&self, status: Fate, is_condition: bool) -> Self {
        Self { status, ignores_errexit: true, is_condition: self.is_condition || is_condition, ..self.clone() }
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Flow {
    /// On to the next statement, with whether this one succeeded if that is known.
    Next(Option<bool>),
    /// It has left through `exit`, `return`, `break` or `continue`.
    Left,
}

pub(super) const UNDECIDED: Flow = Flow::Next(None);
pub(super) const SUCCEEDED: Flow = Flow::Next(Some(true));

pub(super) struct Function<'t> {
    pub body: Rc<Statement>,
    pub script: Rc<Script<'t>>,
}

/// A function or loop under way.
#[derive(Default)]
pub(super) struct Frame<'t> {
    pub is_function: bool,
    /// The states in which it was left early.
    pub exits: Vec<State<'t>>,
    /// What its `local` variables hide.
    pub hidden: Vec<(String, Option<Values<'t>>)>,
}

pub(super) struct Walker<'w, 't> {
    pub world: World<'w, 't>,
    pub trace: &'w mut Trace<'t>,
    pub state: State<'t>,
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
    pub doubts: usize,
    /// What it takes for the last statement to have succeeded.
    pub success: Outcome,
    pub premises: Vec<Premise<'t>>,
    /// The farthest jump in the current branch.
    pub jumped: Option<Extent>,
}

impl<'t> Walker<'_, 't> {
    pub fn give_up(&mut self, at: &Place<'t>, reason: impl Into<String>) -> Flow {
        self.trace.unfollowed.push((at.clone(), reason.into()));
        self.output.push(&Value::unknown(at.clone()));
        UNDECIDED
    }

    fn max_steps(&self) -> usize {
        if self.world.is_generated { MAX_GENERATED_STEPS } else { MAX_STEPS }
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
    pub fn fate(&self, context: &Context<'t>) -> Fate {
        match if self.state.errexit && !context.ignores_errexit { context.exit } else { context.status } {
            Fate::Fails if self.state.always_succeeds => Fate::Lost(Loss::Trap),
            fate => fate,
        }
    }

    /// Runs text as a script in the current shell.
    pub fn source(&mut self, source: &Value<'t>, context: &Context<'t>) -> Flow {
        self.charge(source.text.len() * 8);
        let mut script = Script::new(source);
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
        if block.is_empty() && script.text.contains("kubectl ") {
            fault = fault.or(Some("all of it is a comment; did a `>` block join its lines?"));
        }
        if let Some(fault) = fault {
            self.give_up(&source.at, format!("the script cannot be followed: {fault}"));
        }
        script.habits = Habits::of(&block);
        self.block(&block, &Context { script: Rc::new(script), ..context.clone() })
    }

    pub fn block(&mut self, block: &[Statement], context: &Context<'t>) -> Flow {
        let mut flow = SUCCEEDED;
        let mut context = context.clone();
        let status = context.status;
        for (index, statement) in block.iter().enumerate() {
            context.status = match block.get(index + 1) {
                None => status,
                Some(next) => self.fate_before(next, &context),
            };
            let calls = self.trace.calls.len();
            flow = self.statement(statement, &context);
            if flow == Flow::Left {
                break;
            }
            self.assume_survived(statement, flow, &context);
            // `kubectl get x || exit 0` guards all that follows.
            let can_leave = |inner: &Statement| matches!(inner.name(), Some("exit" | "return" | "continue"));
            context.is_guarded |= self.has_looked_since(calls) && statement.holds(&mut |inner| can_leave(inner));
        }
        flow
    }

    fn fate_before(&self, next: &Statement, context: &Context<'t>) -> Fate {
        let reads_status = next.first().reads(&|name| matches!(name, "?" | "PIPESTATUS"));
        match (next.name(), next.words().len()) {
            (Some("exit"), words) if words == 1 || reads_status => context.exit,
            (Some("return"), words) if words == 1 || reads_status => context.on_return,
            _ if reads_status && context.script.habits.can_fail_later => Fate::Handled,
            _ => Fate::Lost(Loss::NoErrexit),
        }
    }

    pub fn has_looked_since(&self, calls: usize) -> bool {
        self.trace.calls[calls..].iter().any(|call| call.request.action.changes_nothing())
    }

    pub fn statement(&mut self, statement: &Statement, context: &Context<'t>) -> Flow {
        self.nested(
            || context.script.place(&statement.span),
            1,
            |walker| {
                let mut context = context.clone();
                match &statement.input {
                    Some(Input::Text(word)) => context.input = Rc::new(walker.string(word, &context)),
                    Some(Input::File(word)) => context.input = Rc::new(walker.read_file(word, &context)),
                    None => {}
                }
                if statement.is_negated {
                    context = context.tested(context.status, true);
                }
                let flow = if statement.is_background {
                    context.is_background = true;
                    let is_awaited = context.script.habits.waits_by_id;
                    let status = if is_awaited { Fate::Handled } else { Fate::Lost(Loss::Background) };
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

    fn redirected(&mut self, statement: &Statement, context: &Context<'t>) -> Flow {
        let Some(target) = &statement.output else { return self.kind(statement, context) };
        let target = self.string(target, context);
        let is_file = !target.text.starts_with("/dev/") && !matches!(target.text.as_str(), "1" | "2" | "-");
        let (flow, printed) =
            self.captured(|walker| walker.kind(statement, &Context { is_captured: is_file, ..context.clone() }));
        if is_file {
            self.write_file(target.text, printed);
        }
        flow
    }

    pub fn captured<T>(&mut self, work: impl FnOnce(&mut Self) -> T) -> (T, Value<'t>) {
        let empty = Value::new("", self.output.at.clone());
        let outer = std::mem::replace(&mut self.output, empty);
        let result = work(self);
        (result, std::mem::replace(&mut self.output, outer))
    }

    /// Runs `work` in a copy of the shell, whose exit status has the fate `status`.
    pub fn subshell(
        &mut self,
        status: Fate,
        context: &Context<'t>,
        work: impl FnOnce(&mut Self, &Context<'t>) -> Flow,
    ) -> Flow {
        let (state, frames) = (self.state.clone(), std::mem::take(&mut self.frames));
        let (context, jumped) =
            (Context { status, exit: status, on_return: status, ..context.clone() }, self.jumped.take());
        self.within(Extent::Script, |walker| work(walker, &context));
        if self.jumped.is_some() {
            self.succeeds_if(Test::Other);
        }
        (self.state, self.frames, self.jumped) = (state, frames, jumped);
        UNDECIDED
    }

    fn kind(&mut self, statement: &Statement, context: &Context<'t>) -> Flow {
        match &statement.kind {
            Kind::Simple { assignments, words } => self.simple(assignments, words, statement, context),
            Kind::Declare { is_local, assignments } => self.declare(*is_local, assignments, context),
            Kind::And(left, right) | Kind::Or(left, right) => {
                self.list(left, right, matches!(statement.kind, Kind::And(..)), context)
            }
            Kind::Pipe(stages) => self.pipe(stages, context),
            Kind::If { condition, then, otherwise } => self.if_else(statement, condition, then, otherwise, context),
            Kind::Case { subject, arms } => self.case(subject, arms, context),
            Kind::For { variable, words, body } => self.for_loop(variable, words.as_deref(), body, context),
            Kind::While { condition, body, is_until } => {
                self.while_loop(statement, condition, body, *is_until, context)
            }
            Kind::Subshell(body) => {
                self.subshell(self.fate(context), context, |walker, context| walker.block(body, context))
            }
            Kind::Group(body) => self.block(body, context),
            Kind::Function { name, body } => {
                self.functions.insert(name.clone(), Function { body: body.clone(), script: context.script.clone() });
                SUCCEEDED
            }
            Kind::Test(words) => {
                let values: Vec<Value<'t>> = words.iter().map(|word| self.string(word, context)).collect();
                self.test(&values, true)
            }
            Kind::Arithmetic { names, assigns } => {
                self.succeeds_if(Test::Other);
                let is_known =
                    |name: &String| self.state.get(name).is_some_and(|all| all.iter().all(|one| one.known().is_some()));
                self.doubts += usize::from(!assigns && names.iter().all(is_known));
                for name in names.iter().filter(|_| *assigns) {
                    self.state.set(name, Value::unknown(context.script.place(&statement.span)));
                }
                UNDECIDED
            }
        }
    }
}
