//! Reads block mappings and sequences of one-line scalars, several times as fast as the parser.
//!
//! An entry or item with any other value is handed to the parser, so folding, escapes, tags and flow style stay its
//! business. Each function gives `None` where the parser must read the whole document.

use std::ops::Range;

use super::{
    build::Builder,
    events,
    line::{Cursor, Line},
    skim,
};
use crate::yaml::{Content, Style, line_start};

/// Of the `items` of a List.
const LIST_DEPTH: usize = 2;
/// No CRD has its schema any deeper. Without a bound, one fault would be sought anew from every level above it.
const MAX_SCHEMA_DEPTH: usize = 8;

/// Reads the document at `start`, and gives its end.
pub fn read_document(builder: &mut Builder, text: &str, start: usize) -> Option<usize> {
    let mut at = Cursor::at(text, start);
    if at.line.starts_document() {
        at.line = at.line.after("---".len());
        at.line.holds_no_node().then_some(())?;
    }
    at.skip_to_node()?;
    builder.start_document(start);
    let mut reader = Reader { builder, at };
    reader.collection()?;
    (reader.at.is_at_end() || reader.at.line.starts_document()).then_some(reader.at.line.start)
}

/// The start of the document after the one at `start`, or the end of the text.
pub fn next_document(text: &str, start: usize) -> usize {
    let mut at = Cursor::at(text, start);
    at.advance();
    at.skip_while(|line| !line.starts_document());
    at.line.start
}

/// Between two nodes it is at a printable line.
struct Reader<'b, 't> {
    builder: &'b mut Builder,
    at: Cursor<'t>,
}

type Scalar = (Style, Range<usize>);

impl<'t> Reader<'_, 't> {
    fn starts_collection(&self) -> bool {
        !self.at.line.starts_document() && (self.at.line.is_item() || self.at.line.key_length().is_some())
    }

    fn collection(&mut self) -> Option<()> {
        let (text, first) = (self.at.text, self.at.line);
        let (flow, after, is_sequence) = (false, 0, first.is_item());
        let content = if is_sequence { Content::Sequence { flow, after } } else { Content::Mapping { flow, after } };
        self.builder.begin(text, content, first.start..first.start, 0).ok()?;
        loop {
            if is_sequence {
                self.item()?
            } else {
                self.entry()?
            }
            let line = self.at.line;
            if self.at.is_at_end()
                || line.column != first.column
                || line.starts_document()
                || (is_sequence && !line.is_item())
            {
                self.builder.end(text, line.start..line.start);
                return Some(());
            }
        }
    }

    fn item(&mut self) -> Option<()> {
        let item = self.at.line;
        self.at.line = item.after(1);
        if self.starts_collection() {
            return if self.builder.depth() == LIST_DEPTH { self.object(item) } else { self.collection() };
        }
        match self.last_scalar(item.column) {
            Some(scalar) => self.add(scalar),
            None => self.hand_over(item),
        }
    }

    /// One odd object must not leave a whole list to the parser.
    fn object(&mut self, item: Line<'t>) -> Option<()> {
        let at = self.at;
        let read = self.builder.attempt(|builder| {
            let mut reader = Reader { builder, at };
            reader.collection().filter(|()| !reader.at.is_deeper_than(item.column)).map(|()| reader.at).ok_or(())
        });
        read.map(|after| self.at = after).ok().or_else(|| self.hand_over(item))
    }

    fn entry(&mut self) -> Option<()> {
        let entry = self.at.line;
        let length = entry.key_length()?;
        let Some(key) = verbatim(entry, length - 1) else { return self.hand_over(entry) };
        self.at.line = entry.after(length);
        if !self.at.line.holds_no_node() {
            let Some(value) = self.last_scalar(entry.column) else { return self.hand_over(entry) };
            self.add(key)?;
            return self.add(value);
        }
        self.at.skip_to_node()?;
        let line = self.at.line;
        if !line.is_below(entry) || !self.starts_collection() {
            return self.hand_over(entry);
        }
        self.add(key)?;
        if entry.content[..length - 1] == *skim::SCHEMA_KEY
            && self.builder.depth() <= MAX_SCHEMA_DEPTH
            && let Some((end, after)) = skim::pass_over(self.at)
            && self.builder.add_unread(line.start..end, skim::MAX_DEPTH).is_ok()
        {
            self.at = after;
            return Some(());
        }
        self.collection()
    }

    /// The scalar that ends this line, if no later line goes on with it.
    fn last_scalar(&mut self, parent: usize) -> Option<Scalar> {
        let line = self.at.line;
        let length = line.scalar_length()?;
        let scalar = verbatim(line, length).filter(|_| line.ends_after(length))?;
        self.at.advance();
        self.at.skip_to_node()?;
        (!self.at.is_deeper_than(parent)).then_some(scalar)
    }

    fn add(&mut self, (style, span): Scalar) -> Option<()> {
        self.builder.add_verbatim(style, span).ok()
    }

    /// Has the parser read one entry or item, in its own lines, so that every column stays as it is.
    fn hand_over(&mut self, first: Line<'t>) -> Option<()> {
        (self.builder.parser_runs < events::MAX_RUNS).then_some(())?;
        let text = self.at.text;
        self.at.line = first;
        self.at.advance();
        self.at.skip_while(|line| line.holds_no_node() || line.is_below(first));
        let lines = line_start(text, first.start)..self.at.line.start - self.at.line.column;
        // A lone carriage return would hide a line, and its column.
        text[lines.clone()].split('\r').skip(1).all(|after| after.starts_with('\n')).then_some(())?;
        let open = text[lines.start..first.start].matches('-').count() + 1;
        events::read(self.builder, text, lines, open).ok()?;
        self.at.line.is_printable.then_some(())
    }
}

/// The scalar in the first `length` bytes of `line`, if its value is just what is written there.
fn verbatim(line: Line<'_>, length: usize) -> Option<Scalar> {
    let style = match &line.content.as_bytes()[..length] {
        [b'"', inner @ .., _] => (!inner.contains(&b'\\')).then_some(Style::DoubleQuoted)?,
        [b'\'', inner @ .., _] => (!inner.contains(&b'\'')).then_some(Style::SingleQuoted)?,
        [.., b' '] => return None,
        _ => Style::Plain,
    };
    Some((style, line.start..line.start + length))
}
