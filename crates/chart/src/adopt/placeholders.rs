//! Placeholders, which stand in a rendered script for the text that differs between installs.

use kube::kubectl::UNKNOWN;
use lint::model::RELEASE_NAMESPACE;
use spec::config::{Expression, Piece, Text};
use yaml::error::{Error, Result};

use super::{
    context,
    helpers::{Helpers, written},
    pipeline::TemplateScope,
};
use crate::{CONFIG_PATH, template::go};

/// A placeholder is [`UNKNOWN`] followed by a private-use character. This is the first such character.
const FIRST: u32 = 0xF_0000;
/// Calls that turn a list into several names, or into several terms of a selector.
const JOIN_WORDS: &str = "join \" \"";
const JOIN_TERMS: &str = "join \",\"";

/// Whether `text`, which follows an [`UNKNOWN`], starts with a placeholder's private-use character.
pub fn starts_with_one(text: &str) -> bool {
    text.starts_with(|c| u32::from(c) >= FIRST)
}

enum PlaceholderSource<'t> {
    Variable(Expression),
    Pipeline(TemplateScope<'t>, &'t str),
}

/// The linter compares words, so equal pipelines get equal placeholders.
pub struct Placeholders<'t> {
    /// The hook's own namespace. The linter's [`RELEASE_NAMESPACE`] stands for it.
    namespace: Text,
    all: Vec<PlaceholderSource<'t>>,
}

impl<'t> Placeholders<'t> {
    pub fn new(namespace: Text) -> Self {
        Self { namespace, all: Vec::new() }
    }

    /// A Go string with a placeholder for each variable of `text`.
    pub fn for_text(&mut self, text: &Text) -> String {
        if *text == self.namespace {
            return go::string(RELEASE_NAMESPACE);
        }
        let spelt = |piece: &Piece| match piece {
            Piece::Expression(variable) => {
                let is_it =
                    |own: &PlaceholderSource<'_>| matches!(own, PlaceholderSource::Variable(own) if own == variable);
                self.token(is_it, PlaceholderSource::Variable(variable.clone()))
            }
            literal => Text::from(literal.clone()).to_string(),
        };
        go::string(text.pieces().iter().map(spelt).collect::<String>())
    }

    /// A Go string with one placeholder.
    pub fn for_pipeline(&mut self, scope: TemplateScope<'t>, pipeline: &'t str) -> String {
        let is_it = |own: &PlaceholderSource<'_>| {
            matches!(own, PlaceholderSource::Pipeline(place, code)
                if *code == pipeline && std::ptr::eq(place.template, scope.template) && place.has_same_sources(scope, pipeline))
        };
        go::string(self.token(is_it, PlaceholderSource::Pipeline(scope, pipeline)))
    }

    fn token(&mut self, is_it: impl Fn(&PlaceholderSource<'t>) -> bool, new: PlaceholderSource<'t>) -> String {
        let position = self.all.iter().position(is_it).unwrap_or(self.all.len());
        if position == self.all.len() {
            self.all.push(new);
        }
        token(position)
    }

    /// Replaces each token in Helm's output with its placeholder.
    pub fn placed_in(&self, rendered: &str) -> String {
        (0..self.all.len())
            .fold(rendered.to_owned(), |text, position| text.replace(&token(position), &placeholder(position)))
    }

    /// The pipeline in `text` that gives a list of words, and the `range` that makes it one, if any does.
    pub fn list_in(&self, text: &str) -> Option<(TemplateScope<'t>, Option<usize>)> {
        let mut used = self.all.iter().enumerate().filter(|(position, _)| text.contains(&placeholder(*position)));
        used.find_map(|(_, source)| {
            let PlaceholderSource::Pipeline(scope, pipeline) = source else { return None };
            let range = range_behind(*scope, pipeline);
            (range.is_some() || pipeline.contains(JOIN_WORDS)).then_some((*scope, range))
        })
    }

    /// `text` in the config's syntax, with a variable for each placeholder.
    pub fn spell(&self, text: &str, helpers: &mut Helpers<'_>) -> Result<String> {
        let mut spelt = Text::from(text).replace(RELEASE_NAMESPACE, &self.namespace);
        for (position, stands_for) in
            self.all.iter().enumerate().filter(|(position, _)| text.contains(&placeholder(*position)))
        {
            let variable = match stands_for {
                PlaceholderSource::Variable(variable) => variable.clone(),
                PlaceholderSource::Pipeline(scope, pipeline) => {
                    let range = range_behind(*scope, pipeline);
                    let is_joined = pipeline.contains(JOIN_WORDS);
                    // Text beside a joined list would touch only its first or last word.
                    if pipeline.contains(JOIN_TERMS)
                        || (is_joined && (text != placeholder(position) || range.is_some()))
                    {
                        let reason = "this joins a list, and in a step a value is one word; a `selector` or `namePattern` may do instead";
                        return Err(scope.template.error(scope.offset, reason));
                    }
                    match range.is_some() || is_joined {
                        true => helpers.for_list(*scope, pipeline, range)?,
                        false => helpers.for_pipeline(*scope, pipeline)?,
                    }
                }
            };
            spelt = spelt.replace(&placeholder(position), variable);
        }
        let follows_dollar = |pair: &[Piece]| matches!(pair, [Piece::Literal(text), _] if text.ends_with('$'));
        if spelt.pieces().windows(2).any(follows_dollar) {
            let reason =
                format!("a step cannot say {spelt}: `$` directly before a variable would escape that variable");
            return Err(Error::in_file(CONFIG_PATH, reason));
        }
        Ok(written(&spelt))
    }
}

fn range_behind(scope: TemplateScope<'_>, pipeline: &str) -> Option<usize> {
    context::range_behind(scope.template, (scope.offset..scope.offset, format!("{{{{ {pipeline} }}}}")))
}

/// Whether `text`, which may hold placeholders, can give `real`.
pub fn can_give(text: &str, real: &str) -> bool {
    let pattern = text.replace(RELEASE_NAMESPACE, "*").replace(UNKNOWN, "*").replace(|c| u32::from(c) >= FIRST, "");
    yaml::words::matches(&pattern, real)
}

/// Stands for a placeholder while Helm renders. Unlike a placeholder, a token survives quoting and YAML unchanged.
fn token(position: usize) -> String {
    format!("zqzq{position}qzqz")
}

fn placeholder(position: usize) -> String {
    [UNKNOWN].into_iter().chain(char::from_u32(FIRST + position as u32)).collect()
}
