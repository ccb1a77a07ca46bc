//! Passes over the schema of a CRD. Schemas are most of a large input, and no rule or step reads them.
//!
//! That is done only for valid block YAML of the sort that generators write. A schema with anything else in it, such
//! as an anchor, a template action or a fault, is read in full.

use super::line::{Cursor, is_printable, plain_length, quoted_length, starts_plain};

pub const SCHEMA_KEY: &str = "openAPIV3Schema";
/// No schema that is passed over nests more deeply.
pub const MAX_DEPTH: usize = 100;

/// From a block mapping's first key: the end of its last scalar, and the first line after it.
pub fn pass_over(at: Cursor<'_>) -> Option<(usize, Cursor<'_>)> {
    let mut skimmer = Skimmer { at, end: 0 };
    skimmer.mapping(1)?;
    Some((skimmer.end, skimmer.at))
}

/// Each method that reads a node stops on the first line after it, and gives `None` for what it does not know.
struct Skimmer<'t> {
    at: Cursor<'t>,
    /// Of the last scalar.
    end: usize,
}

impl Skimmer<'_> {
    fn node(&mut self, parent: usize, depth: usize) -> Option<()> {
        if depth == MAX_DEPTH {
            None
        } else if self.at.line.is_item() {
            self.sequence(depth + 1)
        } else if self.at.line.key_length().is_some() {
            self.mapping(depth + 1)
        } else {
            self.scalar(parent)
        }
    }

    fn mapping(&mut self, depth: usize) -> Option<()> {
        let column = self.at.line.column;
        while !self.at.is_at_end() && self.at.line.column == column {
            let key = self.at.line;
            self.at.line = key.after(key.key_length()?);
            if self.at.line.holds_no_node() {
                self.at.skip_to_node()?;
                self.at.line.is_below(key).then(|| self.node(column, depth))??;
            } else {
                self.scalar(column)?;
            }
        }
        Some(())
    }

    fn sequence(&mut self, depth: usize) -> Option<()> {
        let column = self.at.line.column;
        while self.at.line.column == column && self.at.line.is_item() {
            self.at.line = self.at.line.after(1);
            self.node(column, depth)?;
        }
        Some(())
    }

    fn scalar(&mut self, parent: usize) -> Option<()> {
        match self.at.line.content.as_bytes() {
            b"|" | b"|-" | b">" | b">-" => self.block_scalar(parent)?,
            [b'{', b'}', ..] | [b'[', b']', ..] => self.end_line(2)?,
            [quote @ (b'"' | b'\''), ..] => self.quoted_scalar(*quote, parent)?,
            _ if starts_plain(self.at.line.content) => self.plain_scalar(parent)?,
            _ => return None,
        }
        self.at.skip_to_node()
    }

    /// Leaves a line that has nothing but a comment after `length` bytes of a scalar.
    fn end_line(&mut self, length: usize) -> Option<()> {
        let line = self.at.line;
        self.end = line.start + length;
        self.at.advance();
        (line.is_printable && line.ends_after(length)).then_some(())
    }

    fn plain_scalar(&mut self, parent: usize) -> Option<()> {
        loop {
            let content = self.at.line.content;
            let length = plain_length(content);
            self.end_line(length)?;
            self.at.skip_while(|line| line.content.is_empty());
            if length < content.len() || !self.at.is_deeper_than(parent) || self.at.line.holds_no_node() {
                return Some(());
            }
        }
    }

    fn quoted_scalar(&mut self, quote: u8, parent: usize) -> Option<()> {
        self.at.line = self.at.line.after(1);
        loop {
            if let Some(length) = quoted_length(self.at.line.content, quote)? {
                return self.end_line(length);
            }
            self.end_line(self.at.line.content.len())?;
            self.at.skip_while(|line| line.content.is_empty());
            self.at.is_deeper_than(parent).then_some(())?;
        }
    }

    fn block_scalar(&mut self, parent: usize) -> Option<()> {
        self.at.advance();
        let column = self.at.line.column;
        (self.at.is_deeper_than(parent) && self.at.line.is_printable && !self.at.line.content.is_empty())
            .then_some(())?;
        while !self.at.is_at_end() && self.at.line.column >= column {
            (self.at.line.is_printable || self.at.line.content.split('\t').all(is_printable)).then_some(())?;
            self.end = self.at.line.start + self.at.line.content.len();
            self.at.advance();
            self.at.skip_while(|line| line.content.is_empty());
        }
        Some(())
    }
}
