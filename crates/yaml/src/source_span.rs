//! Where the characters of a scalar's value are in the source text.

use std::ops::Range;

use crate::{node::Node, tree::Style};

impl Node<'_> {
    /// Where a part of this scalar's value is written. Folding and indentation only ever change white space, so
    /// the other characters are counted.
    pub fn source_span(self, part: Range<usize>) -> Range<usize> {
        let mut known = self.tree.characters.borrow_mut();
        let characters = known.entry(self.id).or_insert_with(|| {
            let in_value =
                self.str().char_indices().filter(|(_, c)| !c.is_whitespace()).map(|(offset, _)| offset as u32);
            in_value.zip(self.visible_characters().map(|span| span.start as u32..span.end as u32)).collect()
        });
        let count = |end: usize| characters.partition_point(|(offset, _)| (*offset as usize) < end);
        let (first, end) = (count(part.start), count(part.end));
        match characters.get(first..end.max(first + 1)) {
            Some(all @ [(_, first), ..]) => first.start as usize..all[all.len() - 1].1.end as usize,
            _ => self.span(),
        }
    }

    /// The source of each character of the value that is not white space.
    fn visible_characters(self) -> impl Iterator<Item = Range<usize>> {
        let style = self.style();
        let quote = usize::from(matches!(style, Some(Style::SingleQuoted | Style::DoubleQuoted)));
        let (mut offset, end) = (self.span().start + quote, self.span().end.saturating_sub(quote));
        std::iter::from_fn(move || {
            loop {
                let rest = self.tree.text.get(offset..end)?;
                let (length, is_space) = match (style, rest.chars().next()?) {
                    (Some(Style::SingleQuoted), '\'') => (2, false),
                    (Some(Style::DoubleQuoted), '\\') => escape(rest),
                    (_, c) => (c.len_utf8(), c.is_whitespace()),
                };
                offset += length;
                if !is_space {
                    return Some(offset - length..offset.min(end));
                }
            }
        })
    }
}

/// The length of the escape that `text` starts with, and whether it stands for white space.
fn escape(text: &str) -> (usize, bool) {
    let digits = match text.as_bytes().get(1) {
        Some(b'x') => 2,
        Some(b'u') => 4,
        Some(b'U') => 8,
        other => return (2, other.is_some_and(|letter| b"ntrvfN_LP \t\r\n".contains(letter))),
    };
    match text.get(2..2 + digits).and_then(|hex| u32::from_str_radix(hex, 16).ok()).and_then(char::from_u32) {
        Some(c) => (2 + digits, c.is_whitespace()),
        // Half of a surrogate pair, as JSON writes them.
        None => (12, false),
    }
}
