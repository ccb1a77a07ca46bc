//! Splits a Go template into lines of text and actions, and matches rendered lines against those lines.

use std::ops::Range;

use super::actions::{self, ActionRole, first_word};

pub struct TemplateLine {
    /// The line's span, including the line break.
    pub span: Range<usize>,
    /// The line's actions, and the trimmed text between them.
    pieces: Vec<LinePiece>,
    /// How many `if`, `range`, `with` and `define` blocks are open at the end of the line.
    pub depth: usize,
    /// The line has an action that can print.
    pub prints: bool,
    /// The offset of the innermost `if`, `else` or similar action around the start of the line.
    pub branch: Option<usize>,
    /// The line has an action that opens, divides or ends a block.
    pub branches: bool,
}

struct LinePiece {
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

impl Pairing {
    /// Pairs each of several actions with one word, if there are as many words as actions with spaces between them.
    fn word_by_word(&self, template: &str, rendered: &str) -> Option<Vec<Self>> {
        let written = Some(&template[self.template.clone()]).filter(|text| self.is_action && text.contains("}} {{"))?;
        let (actions, words): (Vec<&str>, Vec<&str>) =
            (written.split("}} {{").collect(), rendered[self.rendered.clone()].split(' ').collect());
        let (mut in_template, mut in_rendered, mut pairings) = (self.template.start, self.rendered.start, Vec::new());
        for (index, (action, word)) in actions.iter().zip(&words).enumerate() {
            let braces = 2 * (usize::from(index > 0) + usize::from(index + 1 < actions.len()));
            let (template, rendered) =
                (in_template..in_template + action.len() + braces, in_rendered..in_rendered + word.len());
            (in_template, in_rendered) = (template.end + 1, rendered.end + 1);
            pairings.push(Self { rendered, template, is_action: true });
        }
        (actions.len() == words.len()).then_some(pairings)
    }
}

fn trimmed(text: &str, span: Range<usize>) -> Range<usize> {
    let start = span.end - text[span.clone()].trim_start().len();
    start..start + text[start..span.end].trim_end().len()
}

/// The template's lines. An action that spans several lines belongs to the first of them.
pub fn lines(text: &str) -> Vec<TemplateLine> {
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
            if !literal.is_empty() {
                pieces.push(LinePiece { span: literal, is_action: false });
            }
            let Some(action) = action else { break line_end };
            (position, depth) = (action.span.end, action.depth);
            prints |= action.role == ActionRole::Prints;
            if action.role == ActionRole::Control {
                branches = true;
                open_branches.truncate(depth - usize::from(first_word(&text[action.code.clone()]) != "end"));
                open_branches.resize(depth, action.span.start);
            }
            match pieces.last_mut() {
                Some(LinePiece { span, is_action: true }) => span.end = position,
                _ => pieces.push(LinePiece { span: action.span, is_action: true }),
            }
        };
        lines.push(TemplateLine { span: start..end, pieces, depth, prints, branch, branches });
        start = end;
    }
    lines
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

impl TemplateLine {
    /// The line's text outside actions.
    pub fn literals<'t>(&'t self, template: &'t str) -> impl Iterator<Item = &'t str> {
        self.pieces.iter().filter(|piece| !piece.is_action).map(|piece| &template[piece.span.clone()])
    }

    /// The words of the line's text that do not touch an action, and so are rendered unchanged.
    pub fn whole_words<'t>(&'t self, template: &'t str) -> impl Iterator<Item = &'t str> {
        self.pieces.iter().filter(|piece| !piece.is_action).flat_map(|LinePiece { span, .. }| {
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

    /// How much of this line's literal text is in a rendered line. 0 if this line cannot have produced the rendered
    /// one.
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

    /// Pairs this line's pieces with the parts of the rendered line at `span`. `None` if any literal text is missing
    /// there.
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
            let whole = Pairing { rendered: made, template: piece.span.clone(), is_action: piece.is_action };
            pairings.extend(whole.word_by_word(template, rendered).unwrap_or(vec![whole]));
            position += length;
        }
        (position == end).then_some(pairings)
    }
}
