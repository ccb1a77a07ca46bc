//! Word expansion: variables, substitutions and field splitting.

use yaml::words;

use crate::{
    FailureEffect, ListingRoute, LossReason, Place, Value,
    ast::{Assignment, Operation, PartKind, Statement, Word, WordPart},
    precondition::{Precondition, Predicate},
    walker::{Flow, SUCCEEDED, StatementContext, Walker},
};

/// `${name#pattern}` tries every position, so a longer value is treated as unknown.
const MAX_TRIMMED_BYTES: usize = 1024;

impl<'t> Walker<'_, 't> {
    /// Expands `words` to arguments. `context.status` is the effect of a command substitution that fails.
    pub fn fields(&mut self, words: &[Word], context: &StatementContext<'t>) -> Vec<Value<'t>> {
        let mut fields = Vec::with_capacity(words.len());
        for word in words {
            let at = context.script.place(&word.span);
            let (mut current, first) = (None::<Value<'t>>, fields.len());
            for part in &word.parts {
                let splits = !part.is_quoted && !matches!(part.piece, PartKind::Text(_));
                for (index, value) in self.piece(&part.piece, &at, context).into_iter().enumerate() {
                    let is_space = |c: char| splits && c.is_ascii_whitespace();
                    let (starts_apart, ends_apart) =
                        (index > 0 || value.text.starts_with(is_space), value.text.ends_with(is_space));
                    fields.extend(current.take_if(|_| starts_apart));
                    for (index, piece) in
                        (if splits { self.split(&value) } else { vec![value] }).into_iter().enumerate()
                    {
                        fields.extend(current.take_if(|_| index > 0));
                        match &mut current {
                            Some(field) => {
                                field.push(&piece);
                                field.at = at.clone();
                            }
                            None => current = Some(piece),
                        }
                    }
                    fields.extend(current.take_if(|_| ends_apart));
                }
            }
            fields.extend(current);
            let has_wildcard =
                |part: &WordPart| matches!(&part.piece, PartKind::Text(text) if !part.is_quoted && text.contains('*'));
            if word.parts.iter().any(has_wildcard) {
                let patterns = fields.split_off(first);
                fields.extend(patterns.into_iter().flat_map(|pattern| self.matching_files(pattern)));
            }
        }
        self.charge(fields.len() * 256);
        fields
    }

    /// The fields of a value, by `IFS`.
    pub fn split(&self, value: &Value<'t>) -> Vec<Value<'t>> {
        match self.state.get("IFS").and_then(|ifs| ifs.first()?.known()).filter(|ifs| !ifs.trim().is_empty()) {
            Some(ifs) => value
                .text
                .split(|c| ifs.contains(c))
                .filter(|field| !field.is_empty())
                .map(|field| value.with_text(field))
                .collect(),
            None => value.words(),
        }
    }

    /// The content of the file that `word` names.
    pub fn read_file(&mut self, word: &Word, context: &StatementContext<'t>) -> Value<'t> {
        let path = self.string(word, context);
        self.file(&path.text).unwrap_or_else(|| Value::unknown(path.at))
    }

    /// A word as one string, as in an assignment.
    pub fn string(&mut self, word: &Word, context: &StatementContext<'t>) -> Value<'t> {
        let at = context.script.place(&word.span);
        let pieces: Vec<Value<'t>> = word
            .parts
            .iter()
            .map(|part| Value::join(&self.piece(&part.piece, &at, context), " ", at.clone()))
            .collect();
        let joined = Value::join(&pieces, "", at.clone());
        if pieces.len() == 1 { joined } else { Value { at, ..joined } }
    }

    fn piece(&mut self, piece: &PartKind, at: &Place<'t>, context: &StatementContext<'t>) -> Vec<Value<'t>> {
        let values = match piece {
            PartKind::Text(text) => vec![Value::new(text, at.clone())],
            PartKind::Unknown(_) | PartKind::Arithmetic(_) => vec![Value::unknown(at.clone())],
            PartKind::Command(body) => vec![self.substitute(body, context.status, context)],
            PartKind::Process(body) => {
                let path = format!("/dev/fd/{}", self.setup.files.len());
                let printed = self.substitute(body, FailureEffect::Lost(LossReason::Substitution), context);
                self.setup.files.insert(path.clone(), printed);
                vec![Value::new(path, at.clone())]
            }
            PartKind::Variable { name, is_list, operation } => {
                let values = self.variable(name, at);
                self.unresolved_conditions +=
                    usize::from(values.is_none() && matches!(operation, None | Some(Operation::Required)));
                let one = values.as_ref().map(|values| {
                    Value::join(if name == "*" { values } else { &values[..values.len().min(1)] }, " ", at.clone())
                });
                // A missing argument reads as empty, but `${1-default}` sees that it is not set.
                let is_missing = name.parse::<usize>().is_ok_and(|position| position > self.state.arguments.len());
                let one = one.filter(|one| operation.is_none() || !is_missing || one.known().is_none());
                match (operation, values) {
                    (Some(operation), _) => self.operate(operation, one, at, context),
                    (None, Some(values)) if *is_list => values,
                    // The image may define a variable that the manifest does not.
                    (None, _) => vec![one.unwrap_or_else(|| Value::unknown(at.clone()))],
                }
            }
        };
        self.charge(values.iter().map(|value| value.text.len() + value.listings.len() * 8).sum());
        values
    }

    fn substitute(&mut self, body: &[Statement], status: FailureEffect, context: &StatementContext<'t>) -> Value<'t> {
        let context = StatementContext { is_captured: true, ..context.clone() };
        let (_, printed) =
            self.captured(|walker| walker.subshell(status, &context, |walker, context| walker.block(body, context)));
        printed.with_text(printed.text.trim_end_matches('\n'))
    }

    /// The values of a variable. `None` if the variable is not set.
    fn variable(&self, name: &str, at: &Place<'t>) -> Option<Vec<Value<'t>>> {
        let arguments = &self.state.arguments;
        // An unknown argument may be any number of words.
        let is_countable = |count: usize| arguments.iter().take(count).all(|argument| argument.known().is_some());
        match (name, name.parse::<usize>()) {
            ("@" | "*", _) => Some(arguments.to_vec()),
            ("#", _) if is_countable(arguments.len()) => {
                Some(vec![Value::new(arguments.len().to_string(), at.clone())])
            }
            ("#" | "?" | "$" | "!" | "-" | "0", _) => Some(vec![Value::unknown(at.clone())]),
            (_, Ok(position)) if position <= arguments.len() => {
                // If the argument holds a whole listing, `$N` is only one of the listed names.
                let argument = arguments.get(position.checked_sub(1)?)?;
                Some(vec![Value {
                    route: if argument.is_one_item { argument.route.clone() } else { ListingRoute::Other },
                    ..argument.clone()
                }])
            }
            (_, Ok(position)) => {
                Some(vec![if is_countable(position) { Value::new("", at.clone()) } else { Value::unknown(at.clone()) }])
            }
            _ => match self.state.get(name) {
                Some(values) => Some(values.to_vec()),
                None => self.setup.has_unknown_environment.then(|| vec![Value::unknown(at.clone())]),
            },
        }
    }

    fn operate(
        &mut self,
        operation: &Operation,
        value: Option<Value<'t>>,
        at: &Place<'t>,
        context: &StatementContext<'t>,
    ) -> Vec<Value<'t>> {
        let is_set = |has_colon: bool| value.as_ref().is_some_and(|value| !has_colon || !value.text.is_empty());
        let is_known = value.as_ref().is_none_or(|value| value.known().is_some());
        vec![match operation {
            Operation::Required => {
                if !is_known || !is_set(true) {
                    self.assume(Precondition::new(Predicate::Other, at.clone()));
                }
                value.unwrap_or_else(|| Value::unknown(at.clone()))
            }
            Operation::Default { word, has_colon } => match (is_set(*has_colon), &value) {
                (true, Some(value)) if is_known => value.clone(),
                (true, Some(value)) => value.or(&self.string(word, context)),
                _ => self.string(word, context),
            },
            Operation::Alternative { has_colon, .. } if !is_set(*has_colon) => Value::new("", at.clone()),
            Operation::Alternative { word, .. } => {
                let alternative = self.string(word, context);
                if is_known || alternative.known().is_none() { alternative } else { alternative.with_unknown_text() }
            }
            Operation::Trim { pattern, from_end, longest } => {
                let (pattern, value) =
                    (self.string(pattern, context), value.unwrap_or_else(|| Value::unknown(at.clone())));
                match value.known().filter(|text| text.len() <= MAX_TRIMMED_BYTES).zip(pattern.known()) {
                    Some((text, pattern)) => value.with_text(trim(text, pattern, *from_end, *longest)),
                    None => value.with_unknown_text(),
                }
            }
        }]
    }

    pub fn assign(&mut self, assignment: &Assignment, context: &StatementContext<'t>) {
        let Assignment { name, words, is_array, appends } = assignment;
        let mut values = self.state.get(name).filter(|_| *appends).map_or(Vec::new(), |old| old.to_vec());
        if *is_array {
            values.extend(self.fields(words, context));
        } else if let Some(word) = words.first() {
            let value = self.string(word, context);
            match values.first_mut() {
                Some(old) => old.push(&value),
                None => values.push(value),
            }
        }
        self.state.restore(name, Some(values.into()));
    }

    pub fn declare(&mut self, is_local: bool, assignments: &[Assignment], context: &StatementContext<'t>) -> Flow {
        for assignment in assignments {
            if let Some(frame) = self.frames.iter_mut().rfind(|frame| is_local && frame.is_function) {
                frame.shadowed.push((assignment.name.clone(), self.state.get(&assignment.name).cloned()));
            }
            // `local` and `export` succeed whatever their substitutions do.
            self.assign(assignment, &context.with_status(FailureEffect::Lost(LossReason::Substitution)));
        }
        SUCCEEDED
    }
}

fn trim<'v>(text: &'v str, pattern: &str, from_end: bool, longest: bool) -> &'v str {
    let cuts = (0..=text.len()).filter_map(|cut| text.split_at_checked(cut));
    let rests = cuts.map(|(head, tail)| if from_end { (tail, head) } else { (head, tail) });
    let rests = rests.filter(|(removed, _)| words::matches(pattern, removed)).map(|(_, rest)| rest);
    (if longest { rests.min_by_key(|rest| rest.len()) } else { rests.max_by_key(|rest| rest.len()) }).unwrap_or(text)
}
