//! A Go template as lines of text and actions, and how a rendered line can have come from one.

use std::ops::Range;

use super::actions::{self, Role, first_word};

pub struct Line {
    /// With its line break.
    pub span: Range<usize>,
    /// Text without the white space around it, and actions.
    pieces: Vec<Piece>,
    /// How many `if`, `range`, `with` and `define` are open at its end.
    pub depth: usize,
    /// It has an action that can print.
    pub prints: bool,
    /// Where the innermost `if`, `else` or the like around its start is written.
    pub branch: Option<usize>,
    /// It has an action that opens, divides or ends a block.
    pub branches: bool,
}

struct Piece {
    span: Range<usize>,
    is_action: bool,
}

/// A part of a rendered line, and the part of the template that made it.
#[derive(Clone)]
pub struct Pairing {
    pub rendered: Range<usize>,
    pub template: Range<usize>,
    pub is_action: bool,
}

fn trimmed(text: &str, span: Range<usize>) -> Range<usize> {
    let start = span.end - text[span.clone()].trim_start().len();
    start..start + text[start..span.end].trim_end().len()
}

/// An action over several lines belongs to its first.
pub fn lines(text: &str) -> Vec<Line> {
    let (mut lines, mut start, mut depth) = (Vec::new(), 0, 0);
    let mut actions = actions::scan(text).0.into_iter().peekable();
    let mut open_branches: Vec<usize> = Vec::new();
    while start < text.len() {
        let (branch, mut branches) = (open_branches.last().copied(), false);
        let (mut pieces, mut position, mut prints) = (Vec::new(), start, false);
        let end = loop {
            let line_end = yaml::next_line(text, position);
            let action = actions.next_if(|action| action.span.start < line_end);
            let literal = trimmed(text, position..action.as_ref().map_or(line_end, |action| action.span.start));
            pieces.extend((!literal.is_empty()).then_some(Piece { span: literal, is_action: false }));
            let Some(action) = action else { break line_end };
            (position, depth) = (action.span.end, action.depth);
            prints |= action.role == Role::Prints;
            if action.role == Role::Control {
                branches = true;
                open_branches.truncate(depth - usize::from(first_word(&text[action.code.clone()]) != "end"));
                open_branches.resize(depth, action.span.start);
            }
            match pieces.last_mut() {
                Some(Piece { span, is_action: true }) => span.end = position,
                _ => pieces.push(Piece { span: action.span, is_action: true }),
            }
        };
        lines.push(Line { span: start..end, pieces, depth, prints, branch, branches });
        start = end;
    }
    lines
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

impl Line {
    /// Its text outside actions.
    pub fn literals<'t>(&'t self, template: &'t str) -> impl Iterator<Item = &'t str> {
        self.pieces.iter().filter(|piece| !piece.is_action).map(|piece| &template[piece.span.clone()])
    }

    /// The words of its text that no action can lengthen.
    pub fn whole_words<'t>(&'t self, template: &'t str) -> impl Iterator<Item = &'t str> {
        self.pieces.iter().filter(|piece| !piece.is_action).flat_map(|Piece { span, .. }| {
            let mut text = &template[span.clone()];
            if template[..span.start].trim_end().ends_with("}}") {
                text = text.trim_start_matches(char::is_alphanumeric);
            }
            if template[span.end..].trim_start().starts_with("{{") {
                text = text.trim_end_matches(char::is_alphanumeric);
            }
            words(text)
        })
    }

    pub fn content(&self) -> Range<usize> {
        self.pieces
            .first()
            .zip(self.pieces.last())
            .map_or(self.span.start..self.span.start, |(first, last)| first.span.start..last.span.end)
    }

    /// How much of this line's own text a rendered line shares. 0 if it cannot have come from here.
    pub fn likeness(&self, template: &str, rendered: &str) -> usize {
        let literals = || self.literals(template);
        let Some(first) = literals().next().filter(|first| rendered.contains(first)) else { return 0 };
        match self.pair(template, rendered, 0..rendered.len()) {
            Some(_) => 2 * literals().map(str::len).sum::<usize>(),
            // `{{ if }}` within a line leaves some of its text out.
            None if self.pieces.len() > 2 && first.len() > 3 && rendered.trim_start().starts_with(first) => first.len(),
            None => 0,
        }
    }

    /// How the line at `span` of `rendered` came from this one, if all of this one's text is in it.
    pub fn pair(&self, template: &str, rendered: &str, span: Range<usize>) -> Option<Vec<Pairing>> {
        let Range { start: mut position, end } = trimmed(rendered, span);
        let mut pairings = Vec::new();
        for (index, piece) in self.pieces.iter().enumerate() {
            let rest = &rendered[position..end];
            let length = match (piece.is_action, self.pieces.get(index + 1)) {
                (false, _) => rest.starts_with(&template[piece.span.clone()]).then_some(piece.span.len())?,
                (true, None) => rest.len(),
                (true, Some(next)) if index + 2 == self.pieces.len() => {
                    rest.strip_suffix(&template[next.span.clone()])?.len()
                }
                (true, Some(next)) => rest.find(&template[next.span.clone()])?,
            };
            let made = trimmed(rendered, position..position + length);
            pairings.push(Pairing { rendered: made, template: piece.span.clone(), is_action: piece.is_action });
            position += length;
        }
        (position == end).then_some(pairings)
    }
}
