//! Block YAML, a line at a time.

use crate::yaml::next_line;

/// Under YAML's limit of 1,024 characters.
const MAX_KEY_BYTES: usize = 1000;

/// What is left of a line, without the spaces around it.
#[derive(Clone, Copy)]
pub struct Line<'t> {
    pub content: &'t str,
    pub start: usize,
    pub column: usize,
    /// Whether it holds only printable characters, of which a tab is not one.
    pub is_printable: bool,
    pub next: usize,
}

impl<'t> Line<'t> {
    pub fn at(text: &'t str, start: usize) -> Self {
        let ascii_end = start + run_length(&text[start..], |byte| matches!(byte, b' '..=b'~'));
        let next = next_line(text, ascii_end);
        let rest = &text[ascii_end..next];
        let rest =
            if rest == "\n" { "" } else { rest.strip_suffix("\r\n").or(rest.strip_suffix('\n')).unwrap_or(rest) };
        let content = &text[start..ascii_end + rest.len()];
        let content = if content.ends_with(' ') { content.trim_end_matches(' ') } else { content };
        Self { content, start, column: 0, is_printable: rest.is_empty() || is_printable(rest), next }.after(0)
    }

    pub fn after(self, length: usize) -> Self {
        let length = length + run_length(&self.content[length..], |byte| byte == b' ');
        Self { content: &self.content[length..], start: self.start + length, column: self.column + length, ..self }
    }

    pub fn holds_no_node(self) -> bool {
        matches!(self.content.as_bytes(), [] | [b'#', ..])
    }

    pub fn is_item(self) -> bool {
        matches!(self.content.as_bytes(), [b'-'] | [b'-', b' ', ..])
    }

    pub fn starts_document(self) -> bool {
        self.column == 0 && matches!(self.content.as_bytes(), [b'-', b'-', b'-'] | [b'-', b'-', b'-', b' ' | b'\t', ..])
    }

    /// Whether no more than a comment follows a scalar of `length` bytes.
    pub fn ends_after(self, length: usize) -> bool {
        let rest = self.after(length);
        rest.content.is_empty() || (rest.holds_no_node() && rest.start > self.start + length)
    }

    /// Whether this later line is part of the value of `key`. A sequence need not be deeper than its key.
    pub fn is_below(self, key: Self) -> bool {
        self.column > key.column || (self.column == key.column && self.is_item() && !key.is_item())
    }

    /// Of the plain or quoted scalar that it starts with. A quoted one must end on this line.
    pub fn scalar_length(self) -> Option<usize> {
        match self.content.as_bytes().first()? {
            quote @ (b'"' | b'\'') => Some(1 + quoted_length(&self.content[1..], *quote)??),
            _ => starts_plain(self.content).then(|| plain_length(self.content)),
        }
    }

    /// With its colon.
    pub fn key_length(self) -> Option<usize> {
        let length = self.scalar_length()?;
        let is_key = matches!(self.content.as_bytes()[length..], [b':'] | [b':', b' ', ..]);
        (is_key && length < MAX_KEY_BYTES).then_some(length + 1)
    }
}

#[derive(Clone, Copy)]
pub struct Cursor<'t> {
    pub text: &'t str,
    pub line: Line<'t>,
}

impl<'t> Cursor<'t> {
    pub fn at(text: &'t str, start: usize) -> Self {
        Self { text, line: Line::at(text, start) }
    }

    pub fn is_at_end(&self) -> bool {
        self.line.start == self.text.len()
    }

    pub fn advance(&mut self) {
        self.line = Line::at(self.text, self.line.next);
    }

    pub fn skip_while(&mut self, is_skipped: impl Fn(Line<'t>) -> bool) {
        while !self.is_at_end() && is_skipped(self.line) {
            self.advance();
        }
    }

    pub fn is_deeper_than(&self, column: usize) -> bool {
        !self.is_at_end() && self.line.column > column
    }

    pub fn skip_to_node(&mut self) -> Option<()> {
        self.skip_while(|line| line.holds_no_node() && line.is_printable);
        self.line.is_printable.then_some(())
    }
}

fn run_length(text: &str, is_in_run: impl Fn(u8) -> bool) -> usize {
    text.bytes().position(|byte| !is_in_run(byte)).unwrap_or(text.len())
}

pub fn is_printable(text: &str) -> bool {
    text.chars().all(|c| !c.is_control() && !matches!(c, '\u{feff}' | '\u{fffe}' | '\u{ffff}'))
}

pub fn starts_plain(content: &str) -> bool {
    match content.as_bytes() {
        // It may end a document.
        [b'.', b'.', b'.', ..] => false,
        [b'-', next, ..] => next.is_ascii_alphanumeric(),
        [first, ..] => first.is_ascii_alphanumeric() || !b"-?:,[]{}#&*!|>'\"%@`".contains(first),
        [] => false,
    }
}

/// Up to a key's colon or a comment.
pub fn plain_length(content: &str) -> usize {
    let bytes = content.as_bytes();
    for (index, byte) in bytes.iter().enumerate() {
        match byte {
            b':' if matches!(bytes.get(index + 1), None | Some(b' ')) => return index,
            b'#' if content[..index].ends_with(' ') => return content[..index].trim_end_matches(' ').len(),
            _ => {}
        }
    }
    content.len()
}

/// Up to and with the closing quote: `Some(None)` if that is on a later line, and `None` for a rare escape.
pub fn quoted_length(content: &str, quote: u8) -> Option<Option<usize>> {
    let mut rest = content.as_bytes();
    loop {
        rest = match (quote, rest) {
            (_, []) | (b'"', [b'\\']) => return Some(None),
            (b'\'', [b'\'', b'\'', rest @ ..]) | (b'"', [b'\\', b'"' | b'\\' | b' ' | b'n' | b't', rest @ ..]) => rest,
            (b'"', [b'\\', ..]) => return None,
            (_, [byte, rest @ ..]) if *byte == quote => return Some(Some(content.len() - rest.len())),
            (_, [_, rest @ ..]) => rest,
        };
    }
}
