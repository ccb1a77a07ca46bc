//! The commands that act on the shell itself.

use kube::kubectl::{
    UNKNOWN,
    mistakes::{KEEP_LINES, Mistake},
};

use crate::{
    FailureEffect, ListingRoute, Value,
    ast::{Statement, may_leave_with_error},
    lower,
    precondition::{Expectation, JumpScope, Precondition, Predicate},
    value::Evidence,
    walker::{Flow, SUCCEEDED, StatementContext, UNDECIDED, Walker},
};

impl<'t> Walker<'_, 't> {
    /// `None` if `name` is not a builtin.
    pub fn builtin(
        &mut self,
        name: &Value<'t>,
        arguments: &[Value<'t>],
        context: &StatementContext<'t>,
    ) -> Option<Flow> {
        let at = || name.at.clone();
        let operands = || arguments.iter().filter(|word| !word.text.starts_with('-'));
        match name.text.as_str() {
            ":" | "true" => {}
            "false" => return Some(Flow::Next(Some(false))),
            "[" => return Some(self.test(&arguments[..arguments.len().saturating_sub(1)], false)),
            "test" => return Some(self.test(arguments, false)),
            "exit" => {
                self.jumped = Some(JumpScope::Script);
                return Some(Flow::Jumped);
            }
            word @ ("return" | "break" | "continue") => {
                self.jumped = self.jumped.max(Some(match (word, arguments) {
                    ("continue", []) => JumpScope::Round,
                    ("break", []) => JumpScope::Loop,
                    ("return", _) => JumpScope::Function,
                    _ => JumpScope::Script,
                }));
                if let Some(frame) = self.frames.iter_mut().rfind(|frame| frame.is_function == (word == "return")) {
                    frame.exits.push(self.state.clone());
                }
                return Some(Flow::Jumped);
            }
            word @ ("set" | "echo")
                if (word == "set" || context.script.is_one_command()) && holds_next_line(arguments) =>
            {
                let what = format!("kubectl is only an argument of `{word}` here");
                return Some(self.never_runs(&name.at, Mistake::new(what, KEEP_LINES), context));
            }
            "set" => self.set(arguments),
            "shift" => {
                let count = arguments.first().map_or(Some(1), |count| count.text.parse::<usize>().ok());
                let old = &self.state.arguments;
                self.state.arguments = count
                    .map_or_else(|| [Value::unknown(at())].into(), |count| old.iter().skip(count).cloned().collect());
            }
            "unset" => operands().for_each(|variable| self.state.restore(&variable.text, None)),
            "cd" => self.state.set("PWD", arguments.first().cloned().unwrap_or_else(|| Value::unknown(at()))),
            "read" => {
                // `read` takes only one line of a listing, so what follows does not run for every listed object.
                if !context.input.listings.is_empty() {
                    self.assume(Precondition::new(Predicate::Other, at()));
                }
                self.read(arguments, &context.input.with_text(context.input.text.lines().next().unwrap_or("")));
                return Some(UNDECIDED);
            }
            "mapfile" | "readarray" => {
                let lines = context.input.text.lines().map(|line| context.input.with_text(line)).collect();
                self.state.restore(operands().next_back().map_or("MAPFILE", |array| &array.text), Some(lines));
            }
            "echo" => {
                let flags = arguments.iter().take_while(|word| matches!(word.text.as_str(), "-n" | "-e")).count();
                self.output.push(&Value::join(&arguments[flags..], " ", at()));
                if arguments[..flags].iter().all(|flag| flag.text != "-n") {
                    self.output.text.push('\n');
                }
            }
            "printf"
                if let [flag, variable, rest @ ..] = arguments
                    && flag.text == "-v" =>
            {
                self.state.set(&variable.text, printf(rest).unwrap_or_else(|| Value::unknown(at())));
            }
            "printf" => self
                .output
                .push(&printf(arguments).unwrap_or_else(|| Value::join(arguments, " ", at()).with_unknown_text())),
            "eval" => return Some(self.source(&Value::join(arguments, " ", at()), context)),
            "." | "source" => {
                return Some(match arguments.first().and_then(|path| self.file(&path.text)) {
                    Some(script) => self.source(&script, context),
                    None => {
                        self.setup.has_unknown_environment = true;
                        self.give_up(&name.at, "it reads a script that is not in the input")
                    }
                });
            }
            "trap" => {
                let runs_on = |signal: &str, predicate: &dyn Fn(&Statement) -> bool| {
                    matches!(arguments, [handler, signals @ ..] if signals.iter().any(|own| own.text == signal)
                        && lower::parse(&handler.text).0.iter().any(|statement| self.may_run(statement, predicate)))
                };
                let (fails, succeeds) =
                    (&|it: &Statement| may_leave_with_error(it, "exit"), &|it: &Statement| it.name() == Some("exit"));
                let hides_failure =
                    ["EXIT", "0", "ERR"].iter().any(|signal| runs_on(signal, succeeds) && !runs_on(signal, fails));
                let exits_on_error = runs_on("ERR", fails);
                self.state.errexit |= exits_on_error;
                self.state.always_succeeds |= hides_failure;
                if let Some(handler) = arguments.first().filter(|handler| handler.text != "-") {
                    self.captured(|walker| {
                        walker.subshell(FailureEffect::Handled, context, |walker, context| {
                            walker.assume(Precondition::new(Predicate::Other, at()));
                            walker.source(handler, &StatementContext { is_guarded: true, ..context.clone() })
                        })
                    });
                }
            }
            _ => return None,
        }
        self.succeeds_if(Predicate::always());
        Some(SUCCEEDED)
    }

    /// `[`, or `[[` if `has_patterns`.
    pub fn test(&mut self, words: &[Value<'t>], has_patterns: bool) -> Flow {
        self.success = match words {
            [flag, list] if matches!(flag.text.as_str(), "-n" | "-z") => {
                Expectation { test: Predicate::has_text(list), holds: flag.text == "-n" }
            }
            [list] => Predicate::has_text(list).into(),
            [count, operator, zero] if count.route == ListingRoute::Count && zero.text == "0" => {
                match operator.text.as_str() {
                    "-gt" | "-ne" | "!=" => Predicate::has_text(count).into(),
                    "-eq" | "-le" | "=" | "==" => Expectation { test: Predicate::has_text(count), holds: false },
                    _ => Predicate::Other.into(),
                }
            }
            _ => Predicate::Other.into(),
        };
        if let Some(expected) = test_of_flag(words, has_patterns) {
            self.success = expected;
        }
        let verdict = verdict(words, has_patterns);
        // A test on known words has the same result in every run, as when a chart's value decides. If the interpreter
        // cannot evaluate such a test, the code under the test may never run.
        let is_about_a_file = words.iter().any(|word| word.text.len() == 2 && word.text.starts_with('-'));
        self.unresolved_conditions +=
            usize::from(verdict.is_none() && !is_about_a_file && words.iter().all(|word| word.known().is_some()));
        Flow::Next(verdict)
    }

    /// Applies the options of a shell or of `set`, and returns the words after the options.
    pub fn options<'a>(&mut self, words: &'a [Value<'t>]) -> &'a [Value<'t>] {
        let mut rest = words;
        while let [word, after @ ..] = rest
            && word.text.starts_with(['-', '+'])
        {
            rest = after;
            let is_on = word.text.starts_with('-');
            match word.text.as_str() {
                "--" | "-" => break,
                long if long.starts_with("--") => continue,
                _ => {}
            }
            let named =
                word.text.contains('o').then(|| rest.split_off_first()).flatten().map(|name| name.text.as_str());
            if word.text.contains('e') || named == Some("errexit") {
                self.state.errexit = is_on;
            }
            if named == Some("pipefail") {
                self.state.pipefail = is_on;
            }
        }
        rest
    }

    fn set(&mut self, arguments: &[Value<'t>]) {
        let rest = self.options(arguments);
        if !rest.is_empty() || arguments.last().is_some_and(|last| last.text == "--") {
            self.state.arguments = rest.into();
        }
    }

    /// Assigns the words of `line` to the variables that `read` names.
    pub fn read(&mut self, arguments: &[Value<'t>], line: &Value<'t>) {
        let names: Vec<&str> =
            arguments.iter().map(|word| word.text.as_str()).filter(|word| !word.starts_with('-')).collect();
        let words = self.split(line);
        if arguments.iter().any(|word| word.text.starts_with('-') && word.text.ends_with('a')) {
            return self.state.restore(names.last().unwrap_or(&"REPLY"), Some(words.into()));
        }
        for (index, name) in names.iter().enumerate() {
            let own =
                words.get(index..if index + 1 == names.len() { words.len() } else { index + 1 }).unwrap_or_default();
            // If the line has unknown text or too few words, it is not known which variable gets which part.
            let is_clear = names.len() == 1 || (line.known().is_some() && words.len() >= names.len());
            self.state
                .set(name, if is_clear { Value::join(own, " ", line.at.clone()) } else { line.with_text(UNKNOWN) });
        }
    }
}

/// Whether a kubectl command follows a whole message or the options of `set`, as when two lines have been joined.
fn holds_next_line(arguments: &[Value<'_>]) -> bool {
    let Some(position) = arguments.iter().position(|word| word.text == "kubectl") else { return false };
    let ends_a_line = |word: &Value<'_>| word.text.contains(' ') || word.text.starts_with('-');
    let before = &arguments[..position];
    before.iter().any(ends_a_line) && before.iter().all(|word| word.text != "--")
}

/// What the success of a test says, if the test reads a flag and comes out differently for the flag's two texts.
fn test_of_flag(words: &[Value<'_>], has_patterns: bool) -> Option<Expectation> {
    let position = words.iter().position(|word| word.evidence.is_some() && word.text.chars().eq([UNKNOWN]))?;
    let Evidence::Flag(expected, texts) = words[position].evidence.as_deref()? else { return None };
    let [if_so, if_not] = texts.each_ref().map(|text| {
        let mut words = words.to_vec();
        words[position].text = text.clone();
        verdict(&words, has_patterns)
    });
    (if_so? != if_not?).then_some(Expectation { holds: expected.holds == if_so?, ..expected.clone() })
}

/// The result of `[`, or of `[[` if `has_patterns`. `None` if the result is not known.
fn verdict(words: &[Value<'_>], has_patterns: bool) -> Option<bool> {
    let words: Vec<&str> = words.iter().map(Value::known).collect::<Option<_>>()?;
    let (is_negated, words) = match &words[..] {
        ["!", rest @ ..] if !rest.is_empty() => (true, rest),
        all => (false, all),
    };
    let is_equal =
        |left: &str, right: &str| if has_patterns { yaml::words::matches(right, left) } else { left == right };
    let compare = |left: &str, right: &str| Some(left.parse::<i64>().ok()?.cmp(&right.parse().ok()?));
    let holds = match *words {
        ["-n", text] | [text] => !text.is_empty(),
        ["-z", text] => text.is_empty(),
        [left, "=" | "==", right] => is_equal(left, right),
        [left, "!=", right] => !is_equal(left, right),
        [left, "-eq", right] => compare(left, right)?.is_eq(),
        [left, "-ne", right] => compare(left, right)?.is_ne(),
        [left, "-gt", right] => compare(left, right)?.is_gt(),
        [left, "-lt", right] => compare(left, right)?.is_lt(),
        [left, "-ge", right] => compare(left, right)?.is_ge(),
        [left, "-le", right] => compare(left, right)?.is_le(),
        _ => return None,
    };
    Some(holds != is_negated)
}

/// `None` for a format with anything but `%s` and `\n`.
fn printf<'t>(arguments: &[Value<'t>]) -> Option<Value<'t>> {
    let (format, mut rest) = arguments.split_first()?;
    let text = format.text.replace("\\n", "\n");
    let pieces: Vec<&str> = text.split("%s").collect();
    if pieces.iter().any(|piece| piece.contains(['%', '\\'])) {
        return None;
    }
    let mut printed = format.with_text("");
    loop {
        for (index, piece) in pieces.iter().enumerate() {
            if let Some(argument) = (index > 0).then(|| rest.split_off_first()).flatten() {
                printed.push(argument);
            }
            printed.push(&Value::new(*piece, format.at.clone()));
        }
        if rest.is_empty() || pieces.len() == 1 {
            return Some(printed);
        }
    }
}
