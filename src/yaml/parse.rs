//! Builds a [`Tree`] from the parser's events.

use std::{cell::OnceCell, collections::HashMap, ops::Range};

use granit_parser::{ErrorKind, Event, Options, Parser, ScalarStyle, ScanError, StructureStyle};

use super::{Content, Document, Slot, Style, Tree, decode::error_after, line_start, next_line};
use crate::error::{Error, Result};

const MAX_DEPTH: usize = 200;
const MAX_NODES: usize = 16_000_000;
/// How many nodes the aliases of one file may stand for.
const MAX_ALIASED_NODES: usize = 2_000_000;
/// Stands for a lone dash. No escape uses this letter.
const MASK: char = 'Q';

pub const UNRENDERED: &str = "this is an unrendered template, not a manifest; name its chart, or use `helm template`";

impl Tree {
    /// Parses text in any encoding that [`super::decode`] knows.
    pub fn read(name: &str, bytes: Vec<u8>) -> Result<Self> {
        Self::parse(name, super::decode(name, bytes)?.0)
    }

    pub fn parse(name: &str, text: String) -> Result<Self> {
        let fail = |offset: usize, message: String| -> Error {
            error_after(name, &text.as_bytes()[..offset.min(text.len().saturating_sub(1))], message)
        };
        let binary = || {
            let offset = text.bytes().position(|byte| byte < b' ' && !matches!(byte, b'\t' | b'\n' | b'\r'))?;
            Some(fail(
                offset,
                format!("control character {:#04x}: the input is binary, not YAML", text.as_bytes()[offset]),
            ))
        };
        // The parser refuses the other control characters, but would take this one for the end.
        if let Some(error) = text.contains('\0').then(binary).flatten() {
            return Err(error);
        }
        let body_start = banner_length(&text);
        let json_values = json_values(&text, body_start);
        let is_json = json_values.is_some();
        let mut builder = Builder::default();
        for range in json_values.unwrap_or_else(|| std::iter::once(body_start..text.len()).collect()) {
            builder
                .read(&text, range)
                .map_err(|(offset, message)| binary().unwrap_or_else(|| fail(offset, message)))?;
        }
        let Builder { slots, cooked, documents, .. } = builder;
        let name = name.to_owned();
        Ok(Self { name, text, body_start, is_json, slots, cooked, documents, line_starts: OnceCell::new() })
    }
}

fn banner_length(text: &str) -> usize {
    let is_banner = |line: &&str| line.starts_with("Pulled: ") || line.starts_with("Digest: ");
    text.split_inclusive('\n').take_while(is_banner).map(str::len).sum()
}

/// kubectl reads JSON values that follow one another, which YAML does not allow.
fn json_values(text: &str, from: usize) -> Option<Vec<Range<usize>>> {
    let body = &text[from..];
    if !body.trim_start().starts_with('{') {
        return None;
    }
    let mut values = serde_json::Deserializer::from_str(body).into_iter::<serde::de::IgnoredAny>();
    let mut ranges: Vec<Range<usize>> = Vec::new();
    while let Some(value) = values.next() {
        value.ok()?;
        let rest = &text[ranges.last().map_or(from, |last| last.end)..];
        ranges.push(text.len() - rest.trim_start().len()..from + values.byte_offset());
    }
    Some(ranges)
}

type Fault = (usize, String);

/// How many nodes, and how many levels, something has once its aliases are expanded.
#[derive(Clone, Copy)]
struct Extent {
    nodes: usize,
    depth: usize,
}

struct Open {
    id: u32,
    anchor: usize,
    children: usize,
    last_end: u32,
    extent: Extent,
}

#[derive(Default)]
struct Builder {
    slots: Vec<Slot>,
    cooked: String,
    documents: Vec<Document>,
    open: Vec<Open>,
    anchors: HashMap<usize, (u32, Extent)>,
    aliased_nodes: usize,
}

enum Stop {
    Syntax(ScanError),
    Refused(Fault),
}

impl Builder {
    /// The parser refuses a lone `-` before `,` or `]`, which kubectl takes. The text is then read once more, from a
    /// copy of the same length in which every such dash is masked.
    fn read(&mut self, text: &str, range: Range<usize>) -> std::result::Result<(), Fault> {
        let (documents, slots, input) = (self.documents.len(), self.slots.len(), &text[range.clone()]);
        let mut result = self.read_events(text, input, range.start);
        if let Err(Stop::Syntax(error)) = &result
            && matches!(
                error.kind(),
                ErrorKind::PlainScalarStartsWithDashFlowIndicator | ErrorKind::BlockEntryInFlowCollection
            )
        {
            self.documents.truncate(documents);
            self.slots.truncate(slots);
            result = self.read_events(text, &masked(input), range.start);
        }
        result.map_err(|stop| match stop {
            Stop::Refused(fault) => fault,
            Stop::Syntax(error) => {
                let offset = text.floor_char_boundary(range.start + error.marker().byte_offset().unwrap_or(0));
                (offset, explain(text, offset, &error))
            }
        })
    }

    fn read_events(&mut self, text: &str, input: &str, base: usize) -> std::result::Result<(), Stop> {
        self.open.clear();
        let mut options = Options::default();
        options.block_scalar_eof_without_line_feed = true;
        let mut parser = Parser::new_from_str_with_options(input, options);
        let (mut is_first, is_masked) = (true, input != &text[base..base + input.len()]);
        while let Some(next) = parser.next_event() {
            let (event, span) = next.map_err(Stop::Syntax)?;
            let span = span.byte_range().map_or(base..base, |range| base + range.start..base + range.end);
            let added = match event {
                Event::DocumentStart { explicit, .. } => {
                    let start = if is_first && !explicit { base } else { span.start };
                    self.documents.push(Document { root: self.slots.len() as u32, start });
                    self.anchors.clear();
                    is_first = false;
                    Ok(())
                }
                Event::Scalar { value, style, anchor_id, tag, .. } => {
                    let is_string = tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                    let value = if is_masked {
                        unmasked(&value, &input[span.start - base..span.end - base], &text[span.clone()]).into()
                    } else {
                        value
                    };
                    let (content, span) = self.scalar(text, &value, style, is_string, span);
                    self.leaf(content, span, anchor_id, Extent { nodes: 1, depth: 0 })
                }
                Event::Alias { anchor_id, .. } => self.alias(anchor_id, span),
                Event::SequenceStart { style, anchor_id, .. } => self.begin(
                    text,
                    Content::Sequence { flow: style == StructureStyle::Flow, after: 0 },
                    span,
                    anchor_id,
                ),
                Event::MappingStart { style, anchor_id, .. } => self.begin(
                    text,
                    Content::Mapping { flow: style == StructureStyle::Flow, after: 0 },
                    span,
                    anchor_id,
                ),
                Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                    self.end(text, span);
                    Ok(())
                }
                _ => Ok(()),
            };
            added.map_err(Stop::Refused)?;
        }
        Ok(())
    }

    fn scalar(
        &mut self,
        text: &str,
        value: &str,
        style: ScalarStyle,
        is_string: bool,
        mut span: Range<usize>,
    ) -> (Content, Range<usize>) {
        let (style, quote) = match style {
            ScalarStyle::Plain { .. } if is_string => (Style::Tagged, 0),
            ScalarStyle::Plain { .. } => (Style::Plain, 0),
            ScalarStyle::SingleQuoted { .. } => (Style::SingleQuoted, 1),
            ScalarStyle::DoubleQuoted { .. } => (Style::DoubleQuoted, 1),
            _ => (Style::Block, 0),
        };
        if style == Style::Block {
            // The parser's span runs on into the next line's indent.
            span.end = span.start + text[span.clone()].trim_end_matches([' ', '\n', '\r']).len();
        }
        let inner = span.start + quote..span.end.saturating_sub(quote);
        let source = text.get(inner.clone());
        let is_absent = style == Style::Plain && value == "~" && source != Some("~");
        let (cooked, value) = if source == Some(value) {
            (false, inner)
        } else if is_absent {
            (false, span.start..span.start)
        } else {
            self.cooked.push_str(value);
            (true, self.cooked.len() - value.len()..self.cooked.len())
        };
        (Content::Scalar { style, cooked, value: value.start as u32..value.end as u32 }, span)
    }

    fn alias(&mut self, anchor: usize, span: Range<usize>) -> std::result::Result<(), Fault> {
        let Some(&(target, extent)) = self.anchors.get(&anchor) else {
            return Err((span.start, "this alias refers to a node that contains it".into()));
        };
        self.aliased_nodes += extent.nodes;
        if self.aliased_nodes > MAX_ALIASED_NODES {
            return Err((span.start, format!("aliases expand to more than the limit of {MAX_ALIASED_NODES} nodes")));
        }
        self.slots[target as usize].aliased = true;
        self.leaf(Content::Alias { target }, span, 0, extent)
    }

    fn push(&mut self, content: Content, span: Range<usize>, depth: usize) -> std::result::Result<u32, Fault> {
        if self.open.len() + depth > MAX_DEPTH {
            return Err((span.start, too_deep()));
        }
        if self.slots.len() >= MAX_NODES {
            return Err((span.start, format!("the input has more than the limit of {MAX_NODES} nodes")));
        }
        let id = self.slots.len() as u32;
        let parent = self.open.last().map_or(id, |open| open.id);
        self.slots.push(Slot { content, span: span.start as u32..span.end as u32, parent, aliased: false });
        Ok(id)
    }

    fn leaf(
        &mut self,
        content: Content,
        span: Range<usize>,
        anchor: usize,
        extent: Extent,
    ) -> std::result::Result<(), Fault> {
        let id = self.push(content, span, extent.depth)?;
        self.finish(id, anchor, extent);
        Ok(())
    }

    fn begin(
        &mut self,
        text: &str,
        content: Content,
        span: Range<usize>,
        anchor: usize,
    ) -> std::result::Result<(), Fault> {
        let is_key = self.open.last().is_some_and(|open| {
            open.children % 2 == 0 && matches!(self.slots[open.id as usize].content, Content::Mapping { .. })
        });
        if is_key {
            // `name: {{ .Values.name }}` is valid YAML: a mapping whose key is a mapping.
            let message = if has_template_action(text, span.start) { UNRENDERED } else { "a key must be a string" };
            return Err((span.start, message.into()));
        }
        let id = self.push(content, span.clone(), 1)?;
        self.open.push(Open {
            id,
            anchor,
            children: 0,
            last_end: span.end as u32,
            extent: Extent { nodes: 1, depth: 1 },
        });
        Ok(())
    }

    fn end(&mut self, text: &str, span: Range<usize>) {
        let Some(open) = self.open.pop() else { return };
        let count = self.slots.len() as u32;
        let slot = &mut self.slots[open.id as usize];
        if let Content::Sequence { flow, after } | Content::Mapping { flow, after } = &mut slot.content {
            *after = count;
            // `[a: b]` holds a flow mapping with no brackets of its own.
            let has_brackets = *flow && text[slot.span.start as usize..].starts_with(['[', '{']);
            slot.span.end = if has_brackets { span.start as u32 + 1 } else { open.last_end };
        }
        self.finish(open.id, open.anchor, open.extent);
    }

    fn finish(&mut self, id: u32, anchor: usize, extent: Extent) {
        if anchor != 0 {
            self.anchors.insert(anchor, (id, extent));
        }
        if let Some(parent) = self.open.last_mut() {
            parent.children += 1;
            parent.last_end = parent.last_end.max(self.slots[id as usize].span.end);
            parent.extent.nodes += extent.nodes;
            parent.extent.depth = parent.extent.depth.max(extent.depth + 1);
        }
    }
}

fn masked(text: &str) -> String {
    let is_lone = |offset: usize| {
        text[offset + 1..].starts_with([',', ']', '}']) && text[..offset].ends_with(['[', '{', ',', ' ', '\n'])
    };
    text.char_indices().map(|(offset, c)| if c == '-' && is_lone(offset) { MASK } else { c }).collect()
}

/// A scalar's value has the masks of its source, in the same order.
fn unmasked(value: &str, masked_source: &str, source: &str) -> String {
    let mut originals = masked_source.match_indices(MASK).map(|(offset, _)| char::from(source.as_bytes()[offset]));
    value.chars().map(|c| if c == MASK { originals.next().unwrap_or(c) } else { c }).collect()
}

fn too_deep() -> String {
    format!("nested more deeply than the limit of {MAX_DEPTH} levels")
}

/// Whether the line at `offset` has a `{{`, or one of the lines just before it starts with one.
fn has_template_action(text: &str, offset: usize) -> bool {
    let before = text[..next_line(text, offset)].lines().rev().take(20);
    before.enumerate().any(|(back, line)| line.trim_start().starts_with("{{") || (back == 0 && line.contains("{{")))
}

fn explain(text: &str, offset: usize, error: &ScanError) -> String {
    let line = &text[line_start(text, offset)..next_line(text, offset)];
    let indent = &line[..line.len() - line.trim_start().len()];
    match error.kind() {
        ErrorKind::RecursionLimitExceeded => too_deep(),
        _ if has_template_action(text, offset) => format!("invalid YAML: {}; it seems that {UNRENDERED}", error.info()),
        _ if indent.contains('\t') => "a tab is used as indentation; YAML takes only spaces".into(),
        ErrorKind::UnclosedQuotedScalar | ErrorKind::UnclosedFlowCollection { .. } => {
            format!("invalid YAML: {}; is the input cut off?", error.info())
        }
        _ if next_line(text, offset) == text.len() => format!("invalid YAML: {}; is the input cut off?", error.info()),
        _ => format!("invalid YAML: {}", error.info()),
    }
}

#[cfg(test)]
mod tests {
    use super::Tree;

    #[test]
    fn lone_dashes_are_read_however_many_there_are_and_text_around_them_stays() {
        let text = format!("a: 'Q [x, -]'\nb: |\n  Q -, Q\n  [-]\nc: [{}Q]\n", "-, ".repeat(50_000));
        let value = Tree::parse("a.yaml", text).unwrap().roots().next().unwrap().to_value();
        assert_eq!((&value["a"], &value["b"]), (&"Q [x, -]".into(), &"Q -, Q\n[-]\n".into()));
        assert_eq!((&value["c"][49_999], &value["c"][50_000]), (&"-".into(), &"Q".into()));
    }
}
