//! From a template's pipelines to a config's variables. One that no variable can say becomes a helper of its own.

use std::{collections::BTreeSet, ops::Range};

use spec::config::{Expression, Piece, Text};
use yaml::{Encoding, error::Result};

use super::{
    outline::Template,
    pipeline::{self, Scope},
};
use crate::{
    Files, actions,
    actions::{Action, Role},
    go,
};

pub const HELPERS_PATH: &str = "templates/_teardown.tpl";

/// A value or helper that must be true, or else false.
pub type Switch = (Expression, bool);

pub struct Helpers<'f> {
    files: &'f Files,
    /// Each one's name and body.
    defined: Vec<(String, String)>,
}

impl<'f> Helpers<'f> {
    pub fn new(files: &'f Files) -> Self {
        Self { files, defined: Vec::new() }
    }

    /// A new helper that prints what `pipeline` does.
    pub fn for_pipeline(&mut self, scope: Scope<'_>, pipeline: &str) -> Result<Expression> {
        let noun = if pipeline::variables(pipeline) == [pipeline] { &pipeline[1..] } else { "text" };
        self.define(scope, noun, &format!("{{{{ {pipeline} }}}}"))
    }

    /// The scalar that stands at `span` of one line.
    pub fn scalar(&mut self, template: &Template, span: Range<usize>, noun: &str) -> Result<Text> {
        let written = &template.text[span.clone()];
        let end_of_actions = template.actions_in(&span).last().map_or(0, |action| action.span.end - span.start);
        let written = written[end_of_actions..]
            .find(" #")
            .map_or(written, |comment| written[..end_of_actions + comment].trim_end());
        let is_quoted = written.len() > 1
            && ['"', '\''].iter().any(|quote| written.starts_with(*quote) && written.ends_with(*quote));
        let span = span.start + usize::from(is_quoted)..span.start + written.len() - usize::from(is_quoted);
        let (scope, actions) = (Scope::new(template, span.start), template.actions_in(&span));
        let head = |action: &Action| pipeline::without_formatters(template.code(action)).0;
        let (mut parts, mut position) = (Vec::new(), span.start);
        for action in actions {
            // Where nothing parts it from its neighbour, a value is usually an optional prefix, which may be empty.
            let touches = position == action.span.start && position > span.start;
            let is_plain = action.role == Role::Prints && !touches;
            parts.push(Some(template.text[position..action.span.start].into()));
            parts.push(as_variables(self.files, scope, head(action)).filter(|_| is_plain));
            position = action.span.end;
        }
        parts.push(template.text.get(position..span.end).map(Text::from));
        match (parts.into_iter().collect(), actions) {
            (Some(text), _) => Ok(text),
            (None, [only]) if only.span == span => {
                Ok(self.define(scope, noun, &format!("{{{{ {} }}}}", head(only)))?.into())
            }
            (None, _) => Ok(self.define(scope, noun, &template.text[span])?.into()),
        }
    }

    /// What makes `pipeline` true or, without `holds`, false.
    pub fn switches(&mut self, scope: Scope<'_>, pipeline: &str, holds: bool) -> Result<Vec<Switch>> {
        let terms = if pipeline::is_one_command(pipeline) { pipeline::terms(pipeline) } else { Vec::new() };
        let value = scope.meaning(pipeline).and_then(|meaning| meaning.text());
        match (&terms[..], value.as_ref().map(Text::pieces)) {
            (_, Some([Piece::Expression(value @ Expression::Value(_))])) => Ok(vec![(value.clone(), holds)]),
            ([only], _) if only.starts_with('(') && only.ends_with(')') => {
                self.switches(scope, only[1..only.len() - 1].trim(), holds)
            }
            (["not" | "empty", only], _) => self.switches(scope, only, !holds),
            ([word, parts @ ..], _) if *word == if holds { "and" } else { "or" } => {
                Ok(parts.iter().map(|part| self.switches(scope, part, holds)).collect::<Result<Vec<_>>>()?.concat())
            }
            _ => Ok(vec![(
                self.define(scope, "condition", &format!("{{{{ if {pipeline} }}}}true{{{{ end }}}}"))?,
                holds,
            )]),
        }
    }

    fn define(&mut self, scope: Scope<'_>, noun: &str, body: &str) -> Result<Expression> {
        let body = in_its_setting(scope, body)?;
        if let Some((name, _)) = self.defined.iter().find(|(_, own)| *own == body) {
            return Ok(Expression::Include(name.clone()));
        }
        let plain = |text: &str| text.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c), "-");
        let stem = format!("{}.teardown.{}", plain(&self.files.name), plain(noun));
        let is_free = |name: &String| !self.files.has_helper(name) && self.defined.iter().all(|(own, _)| own != name);
        let name = [stem.clone()]
            .into_iter()
            .chain((2..).map(|number| format!("{stem}{number}")))
            .find(is_free)
            .unwrap_or(stem);
        self.defined.push((name.clone(), body));
        Ok(Expression::Include(name))
    }

    /// The dotted paths of the values that a `$(values.…)`, or one of these helpers, reads.
    pub fn values_behind(&self, variable: &str) -> Vec<String> {
        if let Some(path) = variable.strip_prefix("$(values.") {
            return vec![path.trim_end_matches(')').to_owned()];
        }
        let own = self.defined.iter().filter(|(name, _)| Expression::Include(name.clone()).to_string() == variable);
        let values_in = |(_, body): &(String, String)| {
            let body = Template::new("", "", body.clone(), Encoding::default());
            let in_action = |action: &Action| Scope::new(&body, action.span.start).values_in(body.code(action));
            body.actions.iter().flat_map(in_action).collect::<Vec<_>>()
        };
        own.flat_map(values_in).collect()
    }

    /// The definitions of those that `config` uses.
    pub fn definitions(&self, config: &str) -> String {
        let used =
            self.defined.iter().filter(|(name, _)| config.contains(&Expression::Include(name.clone()).to_string()));
        used.map(|(name, body)| format!("\n{{{{- define {} -}}}}\n{body}\n{{{{- end }}}}\n", go::string(name)))
            .collect()
    }
}

/// What `pipeline` prints, if the config's variables can say that.
pub fn as_variables(files: &Files, scope: Scope<'_>, pipeline: &str) -> Option<Text> {
    let fullname = Expression::Include(files.fullname_helper());
    let piece = |piece: &Piece| match piece {
        Piece::Expression(own) if *own == fullname => Expression::Fullname.into(),
        other => Text::from(other.clone()),
    };
    Some(scope.meaning(pipeline)?.text()?.pieces().iter().map(piece).collect())
}

/// `body`, with those of the template's actions that give its dot and its variables their values.
fn in_its_setting(scope: Scope<'_>, body: &str) -> Result<String> {
    let template = scope.template;
    let mut needed: BTreeSet<usize> = BTreeSet::new();
    let mut unread: Vec<(Scope<'_>, String)> =
        actions::scan(body).0.into_iter().map(|action| (scope, body[action.code].to_owned())).collect();
    while let Some((at, code)) = unread.pop() {
        let dot = pipeline::reads_dot(&code).then_some("");
        for (source, _) in pipeline::variables(&code).into_iter().chain(dot).flat_map(|name| at.sources(name)) {
            // A block that has ended by then decides whether the assignment is made.
            let around = template
                .blocks
                .iter()
                .filter(|block| block.span.contains(&source.span.start) && !template.is_definition(block));
            let blocks = around.filter(|block| {
                !block.span.contains(&scope.offset)
                    || block.arms.iter().any(|arm| template.actions[*arm].span == source.span)
            });
            let own = template.actions.partition_point(|action| action.span.start < source.span.start);
            for position in blocks.flat_map(|block| block.arms.iter().copied().chain([block.end])).chain([own]) {
                let action = &template.actions[position];
                if needed.insert(position) && action.span.start < scope.offset {
                    unread.push((Scope::new(template, action.span.start), template.code(action).to_owned()));
                }
            }
        }
    }
    let (before, after): (Vec<&Action>, _) =
        needed.iter().map(|position| &template.actions[*position]).partition(|action| action.span.start < scope.offset);
    if let Some(range) = before.iter().find(|action| template.code(action).starts_with("range")) {
        return Err(template
            .error(range.span.start, "what the hook does depends on this `range`, which a config cannot repeat"));
    }
    let line = |action: &Action| format!("{{{{- {} -}}}}", template.code(action));
    let ends = after.into_iter().filter(|action| template.code(action) == "end").map(line);
    let lines: Vec<String> = before.into_iter().map(line).chain([body.to_owned()]).chain(ends).collect();
    Ok(lines.join("\n").replace(yaml::newline_of(&template.text), "\n"))
}

/// As a config has it, where `$(` starts a variable.
pub fn written(text: &Text) -> String {
    text.replace("$(", "$$(").to_string()
}
