//! Evaluates a template's pipelines symbolically, as far as a config's variables can express the result.

use std::{collections::BTreeSet, ops::Range};

use spec::config::{Expression, Text};

use super::outline::Template;
use crate::actions::{ActionRole, TemplateAction, assignment, is_in_word};

/// Functions that only quote or indent their argument.
const FORMATTERS: [&str; 5] = ["quote", "squote", "toString", "indent", "nindent"];
/// Functions whose result is the same in every install if their arguments are constant.
const PURE: &[&str] = &[
    "and",
    "append",
    "compact",
    "concat",
    "dict",
    "eq",
    "false",
    "first",
    "fromYaml",
    "indent",
    "index",
    "join",
    "last",
    "list",
    "lower",
    "ne",
    "nindent",
    "not",
    "or",
    "print",
    "printf",
    "quote",
    "replace",
    "sortAlpha",
    "split",
    "splitList",
    "squote",
    "toString",
    "trim",
    "trimPrefix",
    "trimSuffix",
    "true",
    "tuple",
    "uniq",
    "until",
    "upper",
];
/// How many variables and `with`s are followed for one pipeline.
const MAX_DEPTH: usize = 16;

#[derive(Clone, PartialEq)]
pub enum PipelineValue {
    /// A field path from the root context, as in `["Values", "a"]`.
    Path(Vec<String>),
    Text(Text),
}

impl PipelineValue {
    pub fn text(self) -> Option<Text> {
        let path = match self {
            Self::Text(text) => return Some(text),
            Self::Path(path) => path,
        };
        match &path.iter().map(String::as_str).collect::<Vec<_>>()[..] {
            ["Release", "Name"] => Some(Expression::Release.into()),
            ["Release", "Namespace"] => Some(Expression::Namespace.into()),
            ["Values", keys @ ..] if keys.iter().all(|key| !key.contains('.')) => {
                Expression::value(&keys.join(".")).map(Text::from)
            }
            _ => None,
        }
    }
}

/// A position in a template. The position decides what the dot and the variables refer to.
#[derive(Clone, Copy)]
pub struct TemplateScope<'t> {
    pub template: &'t Template,
    pub offset: usize,
    depth: usize,
}

impl<'t> TemplateScope<'t> {
    pub fn new(template: &'t Template, offset: usize) -> Self {
        Self { template, offset, depth: 0 }
    }

    fn at(self, action: &TemplateAction) -> Option<Self> {
        (self.depth < MAX_DEPTH).then_some(Self { offset: action.span.start, depth: self.depth + 1, ..self })
    }

    pub fn meaning(self, pipeline: &str) -> Option<PipelineValue> {
        let [command] = split(pipeline, |c| c == '|')[..] else { return None };
        let text_of = |term: &&str| self.term(term)?.text();
        match &terms(command)[..] {
            [term] => self.term(term),
            ["include" | "template", name, root] if self.term(root)? == PipelineValue::Path(Vec::new()) => {
                Some(PipelineValue::Text(Expression::include(&string(name)?)?.into()))
            }
            ["index", map, keys @ ..] => {
                self.term(map)?.joined(keys.iter().map(|key| string(key)).collect::<Option<_>>()?)
            }
            ["print", parts @ ..] => Some(PipelineValue::Text(parts.iter().map(text_of).collect::<Option<_>>()?)),
            ["printf", format, parts @ ..] => {
                let format = string(format)?;
                let literals: Vec<&str> = format.split("%s").collect();
                let parts = parts.iter().map(text_of).chain([Some(Text::default())]).collect::<Option<Vec<_>>>()?;
                let is_plain = literals.len() == parts.len() && !literals.concat().contains('%');
                is_plain.then(|| {
                    PipelineValue::Text(
                        literals.into_iter().zip(parts).flat_map(|(text, part)| [text.into(), part]).collect(),
                    )
                })
            }
            _ => None,
        }
    }

    fn term(self, term: &str) -> Option<PipelineValue> {
        if let Some(text) = string(term) {
            return Some(PipelineValue::Text(text.into()));
        }
        let (start, fields) = match term.strip_prefix('(') {
            Some(rest) => rest.rsplit_once(')').and_then(|(inner, fields)| Some((self.meaning(inner)?, fields)))?,
            None => {
                let (name, fields) = term.split_at(term.find('.').unwrap_or(term.len()));
                (self.variable(name)?, fields)
            }
        };
        start.joined(fields.split('.').filter(|field| !field.is_empty()).map(str::to_owned).collect())
    }

    /// The value of a variable. The empty name stands for the dot.
    fn variable(self, name: &str) -> Option<PipelineValue> {
        match (name, &self.sources(name)[..]) {
            ("$", _) | ("", []) => Some(PipelineValue::Path(Vec::new())),
            (_, [(action, pipeline)]) if !self.is_range(action) && self.reaches_always(action) => {
                self.at(action)?.meaning(pipeline)
            }
            _ => None,
        }
    }

    fn is_range(self, action: &TemplateAction) -> bool {
        action.role == ActionRole::Control && self.template.code(action).starts_with("range")
    }

    /// Whether `action` is always executed before this position is reached.
    fn reaches_always(self, action: &TemplateAction) -> bool {
        self.template.blocks_at(action.span.start).all(|block| block.span.contains(&self.offset))
    }

    /// The actions that may have set the variable `name`, each with its pipeline. The empty name stands for the dot.
    pub fn sources(self, name: &str) -> Vec<(&'t TemplateAction, &'t str)> {
        let template = self.template;
        let arms = template.arms_at(self.offset).into_iter().filter(|(_, holds)| *holds).map(|(arm, _)| arm);
        let pipeline_of = |code: &'t str| assignment(code).map_or(code, |(_, pipeline)| pipeline);
        if name.is_empty() {
            let setting = arms.rev().find(|arm| arm.keyword != "if");
            return setting.map(|arm| (&template.actions[arm.action], pipeline_of(arm.pipeline))).into_iter().collect();
        }
        let definition = |offset| template.definition_at(offset).map(|block| block.span.start);
        let own = definition(self.offset);
        let earlier = template.actions_in(&(own.unwrap_or(0)..self.offset)).iter();
        let assignments =
            earlier.filter(|action| action.role == ActionRole::Assigns).map(|action| (action, template.code(action)));
        let sets_it = |(_, code): &(&TemplateAction, &str)| {
            // `$_ := set $map …` changes the map.
            assignment(code).is_some_and(|(names, pipeline)| {
                names.contains(&name) || (names == ["$_"] && variables(pipeline).contains(&name))
            })
        };
        let all = assignments.chain(arms.map(|arm| (&template.actions[arm.action], arm.pipeline))).filter(sets_it);
        all.filter(|(action, _)| definition(action.span.start) == own)
            .map(|(action, code)| (action, pipeline_of(code)))
            .collect()
    }

    /// Whether the dot and the variables of `pipeline` are the same here as at `other`.
    pub fn has_same_sources(self, other: Self, pipeline: &str) -> bool {
        let places =
            |scope: Self, name| scope.sources(name).iter().map(|(action, _)| action.span.start).collect::<Vec<_>>();
        variables(pipeline).into_iter().chain([""]).all(|name| places(self, name) == places(other, name))
    }

    /// Whether `pipeline` has the same value in every install.
    pub fn is_constant(self, pipeline: &str) -> bool {
        let is_constant = |word: &str| match word.split_once('.').map_or(word, |(name, _)| name) {
            _ if word.starts_with(|c: char| c.is_ascii_digit()) || PURE.contains(&word) => true,
            "" | "$" if matches!(word.trim_start_matches('$'), ".Files.Get" | ".Files.Glob" | ".AsConfig") => true,
            name if name.is_empty() || name.starts_with('$') => {
                let sources = self.sources(name);
                let is_constant = |(action, pipeline): &(&TemplateAction, &str)| {
                    self.at(action).is_some_and(|scope| scope.is_constant(pipeline) && scope.is_reached_alike(self))
                };
                !sources.is_empty() && sources.iter().all(is_constant)
            }
            _ => false,
        };
        words(assignment(pipeline).map_or(pipeline, |(_, pipeline)| pipeline)).into_iter().all(is_constant)
    }

    /// Whether it is the same in every install how often this position is reached on the way to `later`.
    fn is_reached_alike(self, later: Self) -> bool {
        let template = self.template;
        let blocks = template.blocks_at(self.offset).filter(|block| !block.span.contains(&later.offset));
        blocks.flat_map(|block| &block.arms).all(|arm| {
            self.at(&template.actions[*arm]).is_some_and(|scope| scope.is_constant(template.arm(*arm).pipeline))
        })
    }

    pub fn is_part_of_values(self, term: &str) -> bool {
        matches!(self.term(term), Some(PipelineValue::Path(path)) if path.first().is_some_and(|first| first == "Values"))
    }

    /// The earlier actions that `set` the value at this dotted path, or one above or below it.
    pub fn setters(self, path: &str) -> Vec<&'t TemplateAction> {
        let template = self.template;
        let sets_it = |action: &&TemplateAction| {
            let code = assignment(template.code(action)).map_or("", |(_, pipeline)| pipeline);
            let ["set" | "unset", map, key, ..] = terms(code)[..] else { return false };
            let Some(PipelineValue::Path(map)) = self.at(action).and_then(|scope| scope.term(map)) else {
                return false;
            };
            let target = map.iter().cloned().chain(string(key));
            target.zip(["Values"].into_iter().chain(path.split('.'))).all(|(own, wanted)| own == wanted)
        };
        template.actions_in(&(0..self.offset)).iter().filter(sets_it).collect()
    }

    /// The dotted path of each value that the pipeline reads by name.
    pub fn values_in(self, pipeline: &str) -> Vec<String> {
        let nested = terms(pipeline).into_iter().filter(|term| term.starts_with('(')).chain([pipeline]);
        let meanings = words(pipeline).into_iter().chain(nested).filter_map(|term| self.meaning(term)?.text());
        let path = |text: Text| match text.expressions().next()? {
            Expression::Value(path) => Some(path.clone()),
            _ => None,
        };
        meanings.filter_map(path).collect()
    }
}

impl PipelineValue {
    fn joined(self, fields: Vec<String>) -> Option<Self> {
        match self {
            Self::Path(path) => Some(Self::Path([path, fields].concat())),
            text => fields.is_empty().then_some(text),
        }
    }
}

/// Splits a pipeline into its head and the trailing commands that only quote or indent. The second part starts at `|`.
pub fn without_formatters(pipeline: &str) -> (&str, String) {
    let (mut head, mut formatters) = (pipeline, String::new());
    while let [_, .., last] = split(head, |c| c == '|')[..]
        && terms(last).first().is_some_and(|name| FORMATTERS.contains(name))
    {
        formatters = format!(" | {last}{formatters}");
        head = head[..head.len() - last.len()].trim_end().trim_end_matches('|').trim_end();
    }
    match terms(head)[..] {
        [name @ ("quote" | "squote" | "toString"), only] => (only, format!(" | {name}{formatters}")),
        _ => (head, formatters),
    }
}

/// The path in `tpl (.Files.Get "PATH") .`.
pub fn templated_file(scope: TemplateScope<'_>, pipeline: &str) -> Option<String> {
    let ["tpl", file, root] = terms(pipeline)[..] else { return None };
    let [".Files.Get" | "$.Files.Get", path] = terms(file.strip_prefix('(')?.strip_suffix(')')?)[..] else {
        return None;
    };
    string(path).filter(|_| scope.meaning(root) == Some(PipelineValue::Path(Vec::new())))
}

/// The names of the helpers that some code includes.
pub fn helpers_in(code: &str) -> Vec<&str> {
    let after = ["include \"", "template \""].into_iter().flat_map(|call| code.split(call).skip(1));
    after.filter_map(|rest| rest.split('"').next()).collect()
}

/// A command's function and arguments.
pub fn terms(command: &str) -> Vec<&str> {
    split(command, char::is_whitespace)
}

pub fn is_one_command(pipeline: &str) -> bool {
    split(pipeline, |c| c == '|').len() == 1
}

/// The names of the variables that some code reads or sets.
pub fn variables(code: &str) -> Vec<&str> {
    let names = words(code).into_iter().filter_map(|word| word.split('.').next());
    names.filter(|name| name.len() > 1 && name.starts_with('$')).collect()
}

pub fn reads_dot(code: &str) -> bool {
    words(code).iter().any(|word| word.starts_with('.'))
}

/// Functions, fields, variables and numbers, at any depth. Strings are left out.
fn words(code: &str) -> Vec<&str> {
    let is_part = |c: char| is_in_word(c) || "$.".contains(c);
    let mut strings = StringScanner::default();
    code.split(|c| strings.holds(c) || !is_part(c)).filter(|word| !word.is_empty()).collect()
}

/// Splits outside strings and parentheses.
fn split(code: &str, is_separator: impl Fn(char) -> bool) -> Vec<&str> {
    let (mut strings, mut depth) = (StringScanner::default(), 0);
    let mut separates = |c: char| {
        let is_code = !strings.holds(c);
        depth += i32::from(is_code && c == '(') - i32::from(is_code && c == ')');
        is_code && depth == 0 && is_separator(c)
    };
    code.split(&mut separates).map(str::trim).filter(|part| !part.is_empty()).collect()
}

/// Tracks whether each successive character of template code is inside a string literal.
#[derive(Default)]
struct StringScanner {
    quote: Option<char>,
    is_escaped: bool,
}

impl StringScanner {
    fn holds(&mut self, c: char) -> bool {
        let was_inside = self.quote.is_some();
        self.quote = match self.quote {
            None => matches!(c, '"' | '`').then_some(c),
            Some(quote) => (c != quote || self.is_escaped).then_some(quote),
        };
        self.is_escaped = self.quote == Some('"') && c == '\\' && !self.is_escaped;
        was_inside || self.quote.is_some()
    }
}

fn string(term: &str) -> Option<String> {
    let raw = || Some(term.strip_prefix('`')?.strip_suffix('`')?.to_owned());
    serde_json::from_str(term).ok().or_else(raw)
}

/// The dotted paths of the values that a part of a template reads.
pub fn values_read_in(template: &Template, span: &Range<usize>) -> BTreeSet<String> {
    let values_in = |action: &TemplateAction| {
        let (scope, code) = (TemplateScope::new(template, action.span.start), template.code(action));
        // A variable that merges several values counts as reading all of those values.
        let opaque = variables(code).into_iter().filter(|name| scope.meaning(name).is_none());
        let sources = opaque.flat_map(|name| scope.sources(name));
        let behind =
            sources.flat_map(|(source, pipeline)| TemplateScope::new(template, source.span.start).values_in(pipeline));
        behind.chain(scope.values_in(code)).collect::<Vec<_>>()
    };
    template.actions_in(span).iter().filter(|action| action.role != ActionRole::Comment).flat_map(values_in).collect()
}
