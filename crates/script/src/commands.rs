//! Simple commands: functions, shells, wrappers and other programs.

use kube::kubectl::{UNKNOWN, mistakes::Mistake};

use crate::{
    FailureEffect, LossReason, Place, Value,
    ast::{Assignment, Statement, Word, may_leave_with_error},
    precondition::{JumpScope, Predicate},
    programs,
    programs::WRAPPERS,
    walker::{Flow, SUCCEEDED, StackFrame, StatementContext, UNDECIDED, Walker},
};

impl<'t> Walker<'_, 't> {
    pub fn simple(
        &mut self,
        assignments: &[Assignment],
        words: &[Word],
        statement: &Statement,
        context: &StatementContext<'t>,
    ) -> Flow {
        if words.is_empty() {
            self.succeeds_if(Predicate::always());
            let context = context.with_status(self.failure_effect(context));
            assignments.iter().for_each(|assignment| self.assign(assignment, &context));
            return UNDECIDED;
        }
        let substituting = context.with_status(FailureEffect::Lost(LossReason::Substitution));
        let command = self.fields(words, &substituting);
        if command.first().is_some_and(|program| programs::is_kubectl(&program.text)) && !context.is_optional {
            self.note_unset_variables(words, context);
        }
        let shadowed: Vec<_> = assignments
            .iter()
            .map(|assignment| (&assignment.name, self.state.get(&assignment.name).cloned()))
            .collect();
        assignments.iter().for_each(|assignment| self.assign(assignment, &substituting));
        let span = words[0].span.start..words[words.len() - 1].span.end.min(statement.span.end);
        let flow = match command.first() {
            Some(name) if self.functions.contains_key(&name.text) => self.call(&command, context),
            _ => self.run(&command, &context.script.place(&span), context),
        };
        shadowed.into_iter().for_each(|(name, old)| self.state.restore(name, old));
        flow
    }

    fn call(&mut self, command: &[Value<'t>], context: &StatementContext<'t>) -> Flow {
        let function = &self.functions[&command[0].text];
        let (body, on_failure) = (function.body.clone(), self.failure_effect(context));
        let context = StatementContext {
            script: function.script.clone(),
            status: on_failure,
            on_return: on_failure,
            ..context.clone()
        };
        let arguments = std::mem::replace(&mut self.state.arguments, command[1..].into());
        self.frames.push(StackFrame { is_function: true, ..StackFrame::default() });
        let mut flow = self.within(JumpScope::Function, |walker| walker.statement(&body, &context));
        let StackFrame { mut exits, shadowed, .. } = self.frames.pop().unwrap_or_default();
        if !exits.is_empty() {
            let may_fail = body.contains(&mut |inner| may_leave_with_error(inner, "return"));
            self.succeeds_if(if may_fail { Predicate::Other } else { Predicate::Compound });
            if flow != Flow::Jumped {
                exits.push(self.state.clone());
            }
            flow = self.resume(exits);
        }
        shadowed.into_iter().rev().for_each(|(name, old)| self.state.restore(&name, old));
        self.state.arguments = arguments;
        flow
    }

    /// Runs a builtin or a program. `at` is the whole command.
    pub fn run(&mut self, command: &[Value<'t>], at: &Place<'t>, context: &StatementContext<'t>) -> Flow {
        let Some((program, arguments)) = command.split_first() else { return SUCCEEDED };
        self.nested(
            || at.clone(),
            1,
            |walker| {
                walker.succeeds_if(Predicate::Other);
                if let Some(flow) = walker.builtin(program, arguments, context) {
                    return flow;
                }
                walker.note_required_program(program, context);
                match programs::base_name(&program.text) {
                    _ if program.text.split_once(' ').is_some_and(|(first, _)| programs::is_kubectl(first)) => {
                        let help = "give each word as an argument of its own, or run the line with `sh -c`";
                        walker.refuse(at, Mistake::new("the whole line is taken for a program's name", help), context)
                    }
                    name if name.contains(UNKNOWN) => walker.give_up(at, "the program is known only at run time"),
                    name if programs::is_kubectl(name) => walker.kubectl(arguments, at, context),
                    name if programs::is_shell(name) => walker.shell(name, arguments, at, context),
                    name @ ("curl" | "wget") => walker.http(name, arguments, at, context),
                    "helm" => walker.helm(arguments, at, context),
                    name if WRAPPERS.contains(&name) => walker.wrapper(name, arguments, at, context),
                    "xargs" => walker.xargs(arguments, at, context),
                    "echo" | "printf" | "test" | "false" => walker
                        .builtin(&program.with_text(programs::base_name(&program.text)), arguments, context)
                        .unwrap_or(UNDECIDED),
                    name if programs::is_local(name) => walker.local_program(name, arguments, at, context),
                    _ => match walker.file(&program.text) {
                        Some(script) => {
                            if walker.setup.not_executable.contains(&walker.absolute(&program.text)) {
                                let help = "give its volume `defaultMode: 0755`, or run it with `sh`";
                                walker.note_mistake(
                                    at,
                                    Mistake::new("the mounted script is not executable", help),
                                    context,
                                );
                            }
                            walker.script_file(&script, arguments, at, context)
                        }
                        None => walker.other_program(program, at, context),
                    },
                }
            },
        )
    }

    fn local_program(
        &mut self,
        name: &str,
        arguments: &[Value<'t>],
        at: &Place<'t>,
        context: &StatementContext<'t>,
    ) -> Flow {
        if matches!(name, "awk" | "find" | "alias") && arguments.iter().any(|word| word.text.contains("kubectl")) {
            return self.give_up(at, format!("kubectl is run through `{name}`"));
        }
        if let ("sleep", [time]) = (name, arguments) {
            self.note_sleep(&time.text, at, context);
        }
        self.has_run_a_program |= matches!(name, "chmod" | "cp" | "ln" | "mv" | "tar" | "unzip");
        // The argument after `grep -f` is the file of patterns, not the input.
        let is_patterns = |index: usize| {
            name.ends_with("grep")
                && arguments[..index].last().is_some_and(|flag| flag.text.starts_with('-') && flag.text.ends_with('f'))
        };
        let file = (0..arguments.len())
            .filter(|index| !is_patterns(*index))
            .find_map(|index| self.file(&arguments[index].text));
        let reads_unknown_file = name == "cat" && arguments.iter().any(|word| !word.text.starts_with('-'));
        let input = file
            .unwrap_or_else(|| if reads_unknown_file { Value::unknown(at.clone()) } else { (*context.input).clone() });
        self.charge(input.text.len());
        let printed = programs::output(name, arguments, &input);
        let searches_a_listing = name.ends_with("grep") && !input.listings.is_empty();
        let is_unconditional = !context.is_condition && !context.is_guarded;
        if searches_a_listing && is_unconditional && self.failure_effect(context) == FailureEffect::Fails {
            self.trace.required_matches.push(at.clone());
        }
        self.succeeds_if(self.local_predicate(name, arguments, &printed));
        self.output.push(&printed);
        UNDECIDED
    }

    fn other_program(&mut self, program: &Value<'t>, at: &Place<'t>, context: &StatementContext<'t>) -> Flow {
        let name = programs::base_name(&program.text);
        if self.must_succeed(context) && self.is_missing(&program.text) {
            let what = format!("the ConfigMap that is mounted there has no key `{name}`");
            return self.refuse(&program.at, Mistake::new(what, "give the key and the path the same name"), context);
        }
        self.note_program(
            name,
            at,
            if context.is_condition { FailureEffect::Handled } else { self.failure_effect(context) },
        );
        self.has_run_a_program = true;
        self.give_up(at, format!("what `{name}` asks of the cluster is not known"))
    }

    /// A new shell, which starts without the options of this one.
    fn new_shell(
        &mut self,
        context: &StatementContext<'t>,
        work: impl FnOnce(&mut Self, &StatementContext<'t>) -> Flow,
    ) -> Flow {
        self.subshell(self.failure_effect(context), context, |walker, context| {
            (walker.state.errexit, walker.state.pipefail) = (false, false);
            work(walker, &StatementContext { ignores_errexit: false, loses_variables: false, ..context.clone() })
        })
    }

    fn shell(&mut self, name: &str, arguments: &[Value<'t>], at: &Place<'t>, context: &StatementContext<'t>) -> Flow {
        self.new_shell(context, |walker, context| {
            walker.state.is_sh = programs::is_sh(name);
            let operands = walker.options(arguments);
            let options = &arguments[..arguments.len() - operands.len()];
            let has_option = |letter: char| {
                options.iter().any(|word| {
                    word.text.starts_with('-') && !word.text.starts_with("--") && word.text.contains(letter)
                })
            };
            let (script, rest) = match operands {
                [script, rest @ ..] if has_option('c') => {
                    // `sh -c kubectl delete x` runs kubectl alone, and drops the rest.
                    if programs::is_kubectl(script.text.trim()) && !rest.is_empty() {
                        walker.trace.splits.push((script.at.clone(), Vec::new()));
                        return walker.kubectl(rest, at, context);
                    }
                    if let Some(unused) =
                        rest.iter().find(|word| word.text.starts_with("kubectl ") && !script.text.contains('$'))
                    {
                        walker.give_up(&unused.at, "this never runs: only the first word after -c is a script");
                    }
                    (Some(script.clone()), rest.get(1..).unwrap_or_default())
                }
                [path, rest @ ..] if !has_option('s') => (walker.file(&path.text), rest),
                _ => (Some((*context.input).clone()), operands),
            };
            walker.state.arguments = rest.into();
            match script {
                Some(script) => walker.source(&script, context),
                None if operands[0].text.contains("kubectl ") => {
                    let mistake = Mistake::new("the shell takes the script for a file's name", "put `-c` before it");
                    walker.refuse(&operands[0].at, mistake, context)
                }
                None => walker.other_program(&operands[0], at, context),
            }
        })
    }

    fn script_file(
        &mut self,
        script: &Value<'t>,
        arguments: &[Value<'t>],
        at: &Place<'t>,
        context: &StatementContext<'t>,
    ) -> Flow {
        let interpreter = script
            .text
            .lines()
            .next()
            .and_then(|line| line.strip_prefix("#!"))
            .map(|line| script.with_text(line).words());
        let position = interpreter.as_ref().map(|words| words.iter().position(|word| programs::is_shell(&word.text)));
        if position == Some(None) {
            return self.give_up(at, "it is not a shell script");
        }
        self.new_shell(context, |walker, context| {
            if let Some((words, position)) = interpreter.as_ref().zip(position.flatten()) {
                walker.state.is_sh = programs::is_sh(&words[position].text);
                walker.note_required_program(&words[position], context);
                walker.options(&words[position + 1..]);
            }
            walker.state.arguments = arguments.into();
            walker.source(script, context)
        })
    }

    fn wrapper(&mut self, name: &str, arguments: &[Value<'t>], at: &Place<'t>, context: &StatementContext<'t>) -> Flow {
        let mut rest = arguments;
        let before = self.state.clone();
        while let [word, after @ ..] = rest {
            match (name, word.text.as_str(), word.text.split_once('=')) {
                ("command", "-v" | "-V", _) => {
                    return self.local_program("which", after, at, context);
                }
                ("timeout", "-s" | "-k" | "--signal" | "--kill-after", _) | ("nice", "-n", _) | ("env", "-u", _) => {
                    rest = after.get(1..).unwrap_or_default()
                }
                (_, flag, _) if flag.starts_with('-') => rest = after,
                ("env", _, Some((variable, value))) => {
                    self.state.set(variable, word.with_text(value));
                    rest = after;
                }
                _ => break,
            }
        }
        let is_timeout = name == "timeout";
        let command = rest.get(usize::from(is_timeout)..).unwrap_or_default();
        let replaces_shell = name == "exec" && !command.is_empty();
        let status = if replaces_shell { context.exit } else { context.status };
        let flow = self.run(
            command,
            at,
            &StatementContext { is_bounded: context.is_bounded || is_timeout, status, ..context.clone() },
        );
        if name == "env" {
            self.state = before;
        }
        if replaces_shell { Flow::Jumped } else { flow }
    }

    fn xargs(&mut self, arguments: &[Value<'t>], at: &Place<'t>, context: &StatementContext<'t>) -> Flow {
        let (mut command, mut marker, mut batch, mut by_line) = (arguments, None, None, false);
        let mut context = context.clone();
        while let Some(flag) = command.first().map(|word| word.text.as_str()).filter(|word| word.starts_with('-')) {
            command = &command[1..];
            let (letter, attached) = flag
                .trim_start_matches('-')
                .trim_start_matches(['r', 't', '0'])
                .split_at_checked(1)
                .unwrap_or_default();
            let switches = flag.strip_suffix(&format!("{letter}{attached}")).unwrap_or(flag);
            context.is_guarded |= flag == "--no-run-if-empty" || (!flag.starts_with("--") && switches.contains('r'));
            if flag.starts_with("--") || !"InLPdsE".contains(letter) || letter.is_empty() {
                marker = marker.or((letter == "i" || flag == "--replace").then_some("{}"));
                continue;
            }
            let value =
                if attached.is_empty() { command.split_off_first().map_or("", |word| &word.text) } else { attached };
            match letter {
                "I" => marker = Some(value).filter(|marker| !marker.is_empty()),
                "n" => batch = value.parse::<usize>().ok().filter(|size| *size > 0),
                "L" => by_line = true,
                _ => {}
            }
        }
        let context = &context;
        let echo = [Value::new("echo", at.clone())];
        let (command, input) = (if command.is_empty() { &echo[..] } else { command }, &context.input);
        let lines =
            || input.text.lines().filter(|line| !line.trim().is_empty()).map(|line| input.with_text(line.trim()));
        let commands: Vec<Vec<Value<'t>>> = if let Some(marker) = marker {
            let filled = |word: &Value<'t>, line: &Value<'t>| match word.text.contains(marker) {
                true => Value {
                    at: word.at.clone(),
                    is_one_item: true,
                    ..line.with_text(word.text.replacen(marker, &line.text, 16))
                },
                false => word.clone(),
            };
            lines()
                .take(MAX_COMMANDS + 1)
                .map(|line| command.iter().map(|word| filled(word, &line)).collect())
                .collect()
        } else if by_line {
            lines().take(MAX_COMMANDS + 1).map(|line| [command, &line.words()].concat()).collect()
        } else {
            input
                .words()
                .chunks(batch.unwrap_or(usize::MAX))
                .take(MAX_COMMANDS + 1)
                .map(|words| [command, words].concat())
                .collect()
        };
        if commands.len() > MAX_COMMANDS {
            return self.give_up(at, "xargs runs more commands than can be followed");
        }
        for command in commands {
            self.charge(command.iter().map(|word| word.text.len() + 32).sum());
            self.subshell(self.failure_effect(context), context, |walker, context| walker.run(&command, at, context));
        }
        UNDECIDED
    }
}

const MAX_COMMANDS: usize = 500;
