//! What stands in a rendered script for the text that can vary.

use kube::kubectl::UNKNOWN;
use lint::model::RELEASE_NAMESPACE;
use spec::config::{Expression, Piece, Text};
use yaml::error::{Error, Result};

use super::{
    helpers::{Helpers, written},
    pipeline::Scope,
};
use crate::{CONFIG_PATH, go};

/// A placeholder is the linter's sign for unknown text, followed by a private character from this one on.
const FIRST: u32 = 0xF_0000;
/// These make several names or terms of a list.
const JOINS: [&str; 2] = ["join \" \"", "join \",\""];

/// Whether `text` is what follows that sign in a placeholder.
pub fn starts_with_one(text: &str) -> bool {
    text.starts_with(|c| u32::from(c) >= FIRST)
}

enum StandsFor<'t> {
    Variable(Expression),
    Pipeline(Scope<'t>, &'t str),
}

/// The linter compares words, so equal pipelines get equal placeholders.
pub struct Placeholders<'t> {
    /// The hook's own, for which the linter has a word.
    namespace: Text,
    all: Vec<StandsFor<'t>>,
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
                let is_it = |own: &StandsFor<'_>| matches!(own, StandsFor::Variable(own) if own == variable);
                self.token(is_it, StandsFor::Variable(variable.clone()))
            }
            literal => Text::from(literal.clone()).to_string(),
        };
        go::string(text.pieces().iter().map(spelt).collect::<String>())
    }

    /// A Go string with one placeholder.
    pub fn for_pipeline(&mut self, scope: Scope<'t>, pipeline: &'t str) -> String {
        let is_it = |own: &StandsFor<'_>| {
            matches!(own, StandsFor::Pipeline(place, code)
                if *code == pipeline && std::ptr::eq(place.template, scope.template) && place.has_same_sources(scope, pipeline))
        };
        go::string(self.token(is_it, StandsFor::Pipeline(scope, pipeline)))
    }

    fn token(&mut self, is_it: impl Fn(&StandsFor<'t>) -> bool, new: StandsFor<'t>) -> String {
        let position = self.all.iter().position(is_it).unwrap_or(self.all.len());
        if position == self.all.len() {
            self.all.push(new);
        }
        token(position)
    }

    /// Puts the placeholders into what Helm rendered.
    pub fn placed_in(&self, rendered: &str) -> String {
        (0..self.all.len())
            .fold(rendered.to_owned(), |text, position| text.replace(&token(position), &placeholder(position)))
    }

    /// `text` as the config has it, with a variable for each placeholder.
    pub fn spell(&self, text: &str, helpers: &mut Helpers<'_>) -> Result<String> {
        let mut spelt = Text::from(text).replace(RELEASE_NAMESPACE, &self.namespace);
        for (position, stands_for) in
            self.all.iter().enumerate().filter(|(position, _)| text.contains(&placeholder(*position)))
        {
            let variable = match stands_for {
                StandsFor::Variable(variable) => variable.clone(),
                StandsFor::Pipeline(scope, pipeline) if JOINS.iter().any(|join| pipeline.contains(join)) => {
                    let reason = "this joins a list, and in a step a value is one word; a `selector` or `namePattern` may do instead";
                    return Err(scope.template.error(scope.offset, reason));
                }
                StandsFor::Pipeline(scope, pipeline) => helpers.for_pipeline(*scope, pipeline)?,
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

/// Survives Helm's quoting and YAML, unlike the placeholder that it then becomes.
fn token(position: usize) -> String {
    format!("zqzq{position}qzqz")
}

fn placeholder(position: usize) -> String {
    [UNKNOWN].into_iter().chain(char::from_u32(FIRST + position as u32)).collect()
}
