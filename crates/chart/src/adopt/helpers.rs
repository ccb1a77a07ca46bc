//! Turns a template's pipelines into config variables. A pipeline that no variable can express becomes a new helper.

use std::ops::Range;

use spec::config::{Expression, Piece, Text};
use yaml::{Encoding, error::Result};

use super::{
    context::{self, Blocks, Part},
    outline::Template,
    pipeline::{self, TemplateScope},
};
use crate::{
    Files,
    actions::{ActionRole, TemplateAction, assignment},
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

    /// The variable for the items of the `range` that opens at `range`, or for the words of a joined list.
    pub fn for_list(&mut self, scope: TemplateScope<'_>, pipeline: &str, range: Option<usize>) -> Result<Expression> {
        let template = scope.template;
        let mut blocks =
            template.blocks_at(scope.offset).filter(|block| range.is_some_and(|start| block.span.start >= start));
        if let (Some(only), None) = (blocks.next(), blocks.next()) {
            context::check_skips_no_item(template, &only.span)?;
            let code = template.arm(only.arms[0]).pipeline;
            let (names, list) = assignment(code).unwrap_or((Vec::new(), code));
            let list = as_variables(self.files, TemplateScope::new(template, only.span.start), list);
            if let Some([Piece::Expression(list @ Expression::Value(_))]) = list.as_ref().map(Text::pieces)
                && (pipeline == "." || names.last() == Some(&pipeline))
            {
                return Ok(Expression::Each(list.clone().into()));
            }
        }
        let text = if range.is_some() { pipeline.to_owned() } else { format!("{pipeline} | replace \" \" \"\\n\"") };
        let parts = [(scope.offset..scope.offset, format!("{{{{ {text} }}}}"))];
        let body = context::around(template, &parts, Blocks::From(range.unwrap_or(scope.offset)))?;
        Ok(Expression::Each(self.named("names", body).into()))
    }

    /// A new helper that prints these lines of YAML. The blocks that open at or after `start` go with them.
    pub fn for_lines(&mut self, template: &Template, lines: &[Part], start: usize, noun: &str) -> Result<Expression> {
        // The comment keeps `define` from trimming the first line's indent.
        let body = context::around(template, lines, Blocks::From(start))?;
        Ok(self.named(noun, format!("# As the hand-written hook had it.\n{body}")))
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
        let value = as_variables(self.files, scope, pipeline);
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
        let parts = [(scope.offset..scope.offset, body.to_owned())];
        Ok(self.named(noun, context::around(scope.template, &parts, Blocks::ForVariables)?))
    }

    /// A helper with this body. One that an earlier run wrote is used again, so that the steps come out the same.
    pub fn named(&mut self, noun: &str, body: String) -> Expression {
        if let Some((name, _)) = self.defined.iter().find(|(_, own)| *own == body) {
            return Expression::Include(name.clone());
        }
        let stored =
            self.files.files.get(HELPERS_PATH).map(|file| yaml::decode_lossy(&file.bytes).replace("\r\n", "\n"));
        let plain = |text: &str| text.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c), "-");
        let stem = format!("{}.teardown.{}", plain(&self.files.name), plain(noun));
        let is_usable = |name: &String| {
            (!self.files.has_helper(name)
                || stored.as_ref().is_some_and(|text| text.contains(&definition(name, &body))))
                && self.defined.iter().all(|(own, _)| own != name)
        };
        let numbered = (2..).map(|number| format!("{stem}{number}"));
        let name = [stem.clone()].into_iter().chain(numbered).find(is_usable).unwrap_or(stem);
        self.defined.push((name.clone(), body));
        Expression::Include(name)
    }

    /// The dotted paths of the values that a part of a config reads, itself or through these helpers.
    pub fn values_behind(&self, config: &str) -> Vec<String> {
        let direct = config.split("values.").skip(1).filter_map(|rest| Some(rest.split_once(')')?.0.to_owned()));
        let values_in = |(_, body): &(String, String)| {
            pipeline::values_read_in(&Template::new("", "", body.clone(), Encoding::default()), &(0..body.len()))
        };
        direct.chain(self.used_by(config).into_iter().flat_map(values_in)).collect()
    }

    /// The helpers that `config` includes, and those that they include.
    fn used_by(&self, config: &str) -> Vec<&(String, String)> {
        let is_direct = |name: &str| config.contains(&format!("include {name})"));
        let is_used = |name: &str| {
            is_direct(name)
                || self
                    .defined
                    .iter()
                    .any(|(other, body)| is_direct(other) && pipeline::helpers_in(body).contains(&name))
        };
        self.defined.iter().filter(|(name, _)| is_used(name)).collect()
    }

    /// The definitions of the new helpers that `config` uses.
    pub fn definitions(&self, config: &str) -> String {
        let new = self.used_by(config).into_iter().filter(|(name, _)| !self.files.has_helper(name));
        new.map(|(name, body)| definition(name, body)).collect()
    }
}

fn definition(name: &str, body: &str) -> String {
    format!("\n{{{{- define {} -}}}}\n{body}\n{{{{- end }}}}\n", go::string(name))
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
    let is_set_by_template =
        |own: &Expression| matches!(own, Expression::Value(path) if !scope.setters(path).is_empty());
    if text.expressions().any(|own| is_of_subchart(own) || is_set_by_template(own)) {
        return None;
    }
    Some(text.pieces().iter().map(piece).collect())
}

/// `text` in the config's syntax, in which a literal `$(` is escaped.
pub fn written(text: &Text) -> String {
    let written = |piece: &Piece| match piece {
        Piece::Literal(literal) => spec::draft::escape(literal),
        other => Text::from(other.clone()).to_string(),
    };
    text.pieces().iter().map(written).collect()
}
