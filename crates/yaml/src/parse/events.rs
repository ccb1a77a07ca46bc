//! Runs the parser over a part of the text, and explains what it refuses.

use std::ops::Range;

use granit_parser::{ErrorKind, Event, Options, Parser, ScanError};

use super::build::{Builder, ParseFault, TAB_AS_INDENT, UNRENDERED, has_template_action, too_deep};
use crate::lines::{line_start, next_line};

/// Replaces a lone dash in the masked copy of the input. No YAML escape uses this letter.
const MASK: char = 'Q';

pub enum ParseFailure {
    Syntax(usize, ScanError),
    Refused(ParseFault),
}

impl ParseFailure {
    pub fn explained(self, text: &str) -> ParseFault {
        match self {
            Self::Refused(fault) => fault,
            // The parser points at the start of the scalar above the tab.
            Self::Syntax(offset, error) if matches!(error.kind(), ErrorKind::TabInPlainScalar) => {
                let lines = std::iter::successors(Some(next_line(text, offset)), |line| Some(next_line(text, *line)));
                let has_tab = |line: &usize| text[*line..].trim_start_matches(' ').starts_with('\t');
                (lines.take_while(|line| *line < text.len()).find(has_tab).unwrap_or(offset), TAB_AS_INDENT.into())
            }
            Self::Syntax(offset, error) => (offset, explain(text, offset, &error)),
        }
    }
}

/// Adds the documents in `range` to the builder.
///
/// The parser refuses a lone `-` before `,` or `]`, and a byte-order mark below a `---`, which kubectl takes. The text
/// is then read once more, from a copy of the same length in which those are masked.
pub fn read(builder: &mut Builder, text: &str, range: Range<usize>) -> Result<(), ParseFailure> {
    let input = &text[range.clone()];
    // The parser refuses the other control characters, but would take a NUL for the end of the input.
    if let Some(offset) = input.find('\0') {
        return Err(ParseFailure::Refused((range.start + offset, "the input is binary".into())));
    }
    match builder.attempt(|builder| feed(builder, text, range.start, input)) {
        Err(ParseFailure::Syntax(_, error))
            if matches!(
                error.kind(),
                ErrorKind::PlainScalarStartsWithDashFlowIndicator
                    | ErrorKind::BlockEntryInFlowCollection
                    | ErrorKind::BomInsideDocument
            ) =>
        {
            feed(builder, text, range.start, &masked(input))
        }
        result => result,
    }
}

/// `input` is the text from `base` on, or its masked copy.
fn feed(builder: &mut Builder, text: &str, base: usize, input: &str) -> Result<(), ParseFailure> {
    let mut options = Options::default();
    options.block_scalar_eof_without_line_feed = true;
    let mut parser = Parser::new_from_str_with_options(input, options);
    let (mut is_first, is_masked) = (true, input.as_ptr() != text[base..].as_ptr());
    while let Some(next) = parser.next_event() {
        let (mut event, span) = next.map_err(|error| {
            ParseFailure::Syntax(text.floor_char_boundary(base + error.marker().byte_offset().unwrap_or(0)), error)
        })?;
        let in_input = span.byte_range().unwrap_or(0..0);
        let span = base + in_input.start..base + in_input.end;
        match &mut event {
            Event::DocumentStart { explicit, .. } => {
                builder.start_document(if is_first && !*explicit { base } else { span.start });
                is_first = false;
            }
            Event::Scalar { value, .. } if is_masked => {
                *value = unmasked(value, &input[in_input], &text[span.clone()]).into();
            }
            _ => {}
        }
        builder.add(text, event, span).map_err(ParseFailure::Refused)?;
    }
    Ok(())
}

fn masked(text: &str) -> String {
    let is_lone = |offset: usize| {
        text[offset + 1..].starts_with([',', ']', '}']) && text[..offset].ends_with(['[', '{', ',', ' ', '\n'])
    };
    let masked: String =
        text.char_indices().map(|(offset, c)| if c == '-' && is_lone(offset) { MASK } else { c }).collect();
    let mut follows_marker = false;
    let without_mark = |line| {
        let is_first = std::mem::replace(&mut follows_marker, str::trim_end(line) == "---");
        // Three line breaks have the length of the mark, and do not shift the columns after it.
        line.strip_prefix('\u{feff}').filter(|_| is_first).map_or(["", line], |rest| ["\n\n\n", rest])
    };
    masked.split_inclusive('\n').flat_map(without_mark).collect()
}

/// Puts the dashes back. Each `MASK` in a scalar's value matches one in the masked source, in the same order.
fn unmasked(value: &str, masked_source: &str, source: &str) -> String {
    let mut originals = masked_source.match_indices(MASK).map(|(offset, _)| char::from(source.as_bytes()[offset]));
    value.chars().map(|c| if c == MASK { originals.next().unwrap_or(c) } else { c }).collect()
}

fn explain(text: &str, offset: usize, error: &ScanError) -> String {
    let line = &text[line_start(text, offset)..next_line(text, offset)];
    let indent = &line[..line.len() - line.trim_start().len()];
    match error.kind() {
        ErrorKind::RecursionLimitExceeded => too_deep(),
        _ if has_template_action(text, offset) => format!("invalid YAML: {}; it seems that {UNRENDERED}", error.info()),
        _ if indent.contains('\t') => TAB_AS_INDENT.into(),
        // The key and its value become one scalar, so the parser fails only on the next line.
        _ if text[..next_line(text, offset)].lines().rev().take(2).any(|line| line.contains(":\u{a0}")) => {
            "a key on this line or the one above is followed by a no-break space (U+00A0); use a plain space".into()
        }
        ErrorKind::UnknownAnchor => format!("invalid YAML: {}; text that starts with `*` needs quotes", error.info()),
        ErrorKind::UnclosedQuotedScalar | ErrorKind::UnclosedFlowCollection { .. } => {
            format!("invalid YAML: {}; is the input cut off?", error.info())
        }
        _ if !line.ends_with('\n') => format!("invalid YAML: {}; is the input cut off?", error.info()),
        _ => format!("invalid YAML: {}", error.info()),
    }
}
