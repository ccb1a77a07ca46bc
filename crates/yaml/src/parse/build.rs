//! Builds a tree's nodes from the parser's events, within the limits.

use std::{collections::HashMap, ops::Range};

use granit_parser::{Event, ScalarStyle, StructureStyle};

use crate::{
    lines::{line_start, next_line},
    tree::{Content, Document, Slot, Style},
};

const MAX_DEPTH: usize = 200;
const MAX_NODES: usize = 16_000_000;
/// How many nodes the aliases of one file may stand for.
const MAX_ALIASED_NODES: usize = 2_000_000;

pub const TAB_AS_INDENT: &str = "a tab is used as indentation; YAML takes only spaces";
pub const UNRENDERED: &str = "this is an unrendered template, not a manifest; name its chart, or use `helm template`";

/// An offset, and what is wrong there.
pub type ParseFault = (usize, String);

/// How many nodes, and how many levels, a node has once its aliases are expanded.
#[derive(Clone, Copy)]
struct Extent {
    nodes: usize,
    depth: usize,
}

struct OpenCollection {
    id: u32,
    anchor: usize,
    children: usize,
    last_end: u32,
    extent: Extent,
}

#[derive(Default)]
pub struct Builder {
    pub slots: Vec<Slot>,
    pub cooked: String,
    pub documents: Vec<Document>,
    open: Vec<OpenCollection>,
    anchors: HashMap<usize, (u32, Extent)>,
    aliased_nodes: usize,
}

impl Builder {
    /// Runs `read`, which starts between two documents, and removes the nodes that `read` added if it fails.
    pub fn attempt<E>(&mut self, read: impl FnOnce(&mut Self) -> Result<(), E>) -> Result<(), E> {
        let (slots, cooked, documents) = (self.slots.len(), self.cooked.len(), self.documents.len());
        let aliased_nodes = self.aliased_nodes;
        read(self).inspect_err(|_| {
            self.slots.truncate(slots);
            self.cooked.truncate(cooked);
            self.documents.truncate(documents);
            self.open.clear();
            self.aliased_nodes = aliased_nodes;
        })
    }

    pub fn start_document(&mut self, start: usize) {
        self.documents.push(Document { root: self.slots.len() as u32, start });
        // An anchor holds only within its own document.
        self.anchors.clear();
    }

    /// Adds a scalar or an alias, or starts or ends a collection.
    pub fn add(&mut self, text: &str, event: Event<'_>, span: Range<usize>) -> Result<(), ParseFault> {
        if event.is_node() && !(span.is_empty() && event.scalar().is_some()) {
            self.check_margin(text, span.start)?;
        }
        let is_flow = |style| style == StructureStyle::Flow;
        match event {
            Event::Scalar { value, style, anchor_id, tag, .. } => {
                let is_string = tag.is_some_and(|tag| tag.is_yaml_core_schema_tag("str"));
                let (content, span) = self.scalar(text, &value, style, is_string, span);
                self.leaf(content, span, anchor_id, Extent { nodes: 1, depth: 0 })
            }
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, span),
            Event::SequenceStart { style, anchor_id, .. } => {
                let span = if is_flow(style) { span } else { self.at_first_dash(text, span) };
                self.begin(text, Content::Sequence { flow: is_flow(style), after: 0 }, span, anchor_id)
            }
            Event::MappingStart { style, anchor_id, .. } => {
                self.begin(text, Content::Mapping { flow: is_flow(style), after: 0 }, span, anchor_id)
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                self.end(text, span);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    /// Refuses two things that the parser accepts before a node of a block collection: a tab after a space, which
    /// kubectl refuses, and a lone carriage return, which edits would not see as a line end.
    fn check_margin(&self, text: &str, start: usize) -> Result<(), ParseFault> {
        let before = text[..start].trim_end_matches([' ', '\t']);
        let is_block = |open: &OpenCollection| {
            matches!(
                self.slots[open.id as usize].content,
                Content::Sequence { flow: false, .. } | Content::Mapping { flow: false, .. }
            )
        };
        let fault = match before.as_bytes().last() {
            Some(b'\r') => "a line ends in a lone carriage return; save the file with LF or CRLF line ends",
            Some(b'\n') if text[before.len()..start].contains('\t') => TAB_AS_INDENT,
            _ => return Ok(()),
        };
        if self.open.last().is_some_and(is_block) { Err((start, fault.into())) } else { Ok(()) }
    }

    /// For a sequence that is not indented below its key, the parser's span starts after the first dash. This moves
    /// the start back to the dash.
    fn at_first_dash(&self, text: &str, span: Range<usize>) -> Range<usize> {
        let parent = self.open.last().map(|open| &self.slots[open.id as usize].content);
        let dash = text.len() - text[line_start(text, span.start)..].trim_start_matches(' ').len();
        if matches!(parent, Some(Content::Mapping { .. })) && text[dash..].starts_with('-') { dash..dash } else { span }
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
            // The parser's span runs on into the next line's indent, and lies there if the scalar is empty.
            span.end = text[..span.end].trim_end_matches([' ', '\n', '\r']).len();
            if value.trim_start_matches([' ', '\n']).is_empty() {
                span.start = span.end;
            }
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

    fn alias(&mut self, anchor: usize, span: Range<usize>) -> Result<(), ParseFault> {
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

    fn push(&mut self, content: Content, span: Range<usize>, depth: usize) -> Result<u32, ParseFault> {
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

    fn leaf(&mut self, content: Content, span: Range<usize>, anchor: usize, extent: Extent) -> Result<(), ParseFault> {
        let id = self.push(content, span, extent.depth)?;
        self.finish(id, anchor, extent);
        Ok(())
    }

    fn begin(&mut self, text: &str, content: Content, span: Range<usize>, anchor: usize) -> Result<(), ParseFault> {
        let is_key = self.open.last().is_some_and(|open| {
            open.children % 2 == 0 && matches!(self.slots[open.id as usize].content, Content::Mapping { .. })
        });
        if is_key {
            // `name: {{ .Values.name }}` is valid YAML: a mapping whose key is a mapping.
            let message = if has_template_action(text, span.start) { UNRENDERED } else { "a key must be a string" };
            return Err((span.start, message.into()));
        }
        let id = self.push(content, span.clone(), 1)?;
        self.open.push(OpenCollection {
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

pub fn too_deep() -> String {
    format!("nested more deeply than the limit of {MAX_DEPTH} levels")
}

/// Whether the line at `offset` has a `{{`, or one of the lines just before it starts with one.
pub fn has_template_action(text: &str, offset: usize) -> bool {
    let before = text[..next_line(text, offset)].lines().rev().take(20);
    before.enumerate().any(|(back, line)| line.trim_start().starts_with("{{") || (back == 0 && line.contains("{{")))
}
