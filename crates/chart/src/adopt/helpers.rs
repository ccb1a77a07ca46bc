//! Turns a template's pipelines into config variables. A pipeline that no variable can express becomes a new helper.

use std::{collections::BTreeSet, ops::Range};

use spec::config::{Expression, Piece, Text};
use yaml::{Encoding, error::Result};

use super::{
    outline::Template,
    pipeline::{self, TemplateScope},
};
use crate::{
    Files, actions,
    actions::{ActionRole, TemplateAction},
    helper_scope,
    template::go,
};

pub const HELPERS_PATH: &str = "templates/_teardown.tpl";

/// A value or helper, and whether it must be true or false.
pub type Switch = (Expression, bool);

pub struct Helpers<'f> {
    files: &'f Files,
    /// The name and body of each new helper.
    defined: Vec<(String, String)>,
}

impl<'f> Helpers<'f> {
    pub fn new(files: &'f Files) -> Self {
        Self { files, defined: Vec::new() }
    }

    /// A new helper that prints what `pipeline` does.
    pub fn for_pipeline(&mut self, scope: TemplateScope<'_>, pipeline: &str) -> Result<Expression> {
        let noun = if pipeline::variables(pipeline) == [pipeline] { &pipeline[1..] } else { "text" };
        self.define(scope, noun, &format!("{{{{ {pipeline} }}}}"))
    }

    /// The YAML scalar at `span`, which lies within one line, as config text.
    pub fn scalar(&mut self, template: &Template, span: Range<usize>, noun: &str) -> Result<Text> {
        let written = &template.text[span.clone()];
        let end_of_actions = template.actions_in(&span).last().map_or(0, |action| action.span.end - span.start);
        let written = written[end_of_actions..]
            .find(" #")
            .map_or(written, |comment| written[..end_of_actions + comment].trim_end());
        let is_quoted = written.len() > 1
            && ['"', '\''].iter().any(|quote| written.starts_with(*quote) && written.ends_with(*quote));
        let span = span.start + usize::from(is_quoted)..span.start + written.len() - usize::from(is_quoted);
        let (scope, actions) = (TemplateScope::new(template, span.start), template.actions_in(&span));
        let head = |action: &TemplateAction| pipeline::without_formatters(template.code(action)).0;
        let (mut parts, mut position) = (Vec::new(), span.start);
        for action in actions {
            // An action directly after another one is usually an optional affix. It may be empty, which a variable may
            // not.
            let touches = position == action.span.start && position > span.start;
            let is_plain = action.role == ActionRole::Prints && !touches;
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

    /// The switches under which `pipeline` evaluates to `holds`.
    pub fn switches(&mut self, scope: TemplateScope<'_>, pipeline: &str, holds: bool) -> Result<Vec<Switch>> {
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

    fn define(&mut self, scope: TemplateScope<'_>, noun: &str, body: &str) -> Result<Expression> {
        let body = with_its_context(scope, body)?;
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
            let in_action =
                |action: &TemplateAction| TemplateScope::new(&body, action.span.start).values_in(body.code(action));
            body.actions.iter().flat_map(in_action).collect::<Vec<_>>()
        };
        own.flat_map(values_in).collect()
    }

    /// The definitions of the new helpers that `config` uses.
    pub fn definitions(&self, config: &str) -> String {
        let used =
            self.defined.iter().filter(|(name, _)| config.contains(&Expression::Include(name.clone()).to_string()));
        used.map(|(name, body)| format!("\n{{{{- define {} -}}}}\n{body}\n{{{{- end }}}}\n", go::string(name)))
            .collect()
    }
}

/// What `pipeline` prints, if the config's variables can express that.
pub fn as_variables(files: &Files, scope: TemplateScope<'_>, pipeline: &str) -> Option<Text> {
    let fullname = Expression::Include(files.fullname_helper());
    let piece = |piece: &Piece| match piece {
        Piece::Expression(own) if *own == fullname => Expression::Fullname.into(),
        other => Text::from(other.clone()),
    };
    let text = scope.meaning(pipeline)?.text()?;
    // The hook gave this helper the chart's dot, and a variable would give it the subchart's.
    let is_of_subchart = |own: &Expression| matches!(own, Expression::Include(name) if helper_scope::subchart_dot(files, name).is_some());
    if text.expressions().any(is_of_subchart) {
        return None;
    }
    Some(text.pieces().iter().map(piece).collect())
}

/// `body`, wrapped in the template's actions that set the dot and the variables that `body` reads.
fn with_its_context(scope: TemplateScope<'_>, body: &str) -> Result<String> {
    let template = scope.template;
    let mut needed: BTreeSet<usize> = BTreeSet::new();
    let mut unread: Vec<(TemplateScope<'_>, String)> =
        actions::scan(body).0.into_iter().map(|action| (scope, body[action.code].to_owned())).collect();
    while let Some((at, code)) = unread.pop() {
        let dot = pipeline::reads_dot(&code).then_some("");
        for (source, _) in pipeline::variables(&code).into_iter().chain(dot).flat_map(|name| at.sources(name)) {
            // A block around the assignment is needed too if it ends before `scope`: it decides whether the assignment
            // happens.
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
                    unread.push((TemplateScope::new(template, action.span.start), template.code(action).to_owned()));
                }
            }
        }
    }
    let (before, after): (Vec<&TemplateAction>, _) =
        needed.iter().map(|position| &template.actions[*position]).partition(|action| action.span.start < scope.offset);
    if let Some(range) = before.iter().find(|action| template.code(action).starts_with("range")) {
        return Err(template
            .error(range.span.start, "what the hook does depends on this `range`, which a config cannot repeat"));
    }
    let line = |action: &TemplateAction| format!("{{{{- {} -}}}}", template.code(action));
    let ends = after.into_iter().filter(|action| template.code(action) == "end").map(line);
    let lines: Vec<String> = before.into_iter().map(line).chain([body.to_owned()]).chain(ends).collect();
    Ok(lines.join("\n").replace(yaml::newline_of(&template.text), "\n"))
}

/// `text` in the config's syntax, in which a literal `$(` is escaped.
pub fn written(text: &Text) -> String {
    let written = |piece: &Piece| match piece {
        Piece::Literal(literal) => spec::draft::escape(literal),
        other => Text::from(other.clone()).to_string(),
    };
    text.pieces().iter().map(written).collect()
}
