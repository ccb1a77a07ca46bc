//! YAML as kubectl reads it, with byte positions, so that it can be edited without being reformatted.

mod de;
mod decode;
pub mod edit;
pub mod emit;
pub mod error;
mod node;
mod parse;
mod scalar;
pub mod words;

use std::{
    cell::{OnceCell, RefCell},
    collections::HashMap,
    ops::Range,
};

pub use de::{check_keys, deserialize, deserialize_part};
pub use decode::{Encoding, MAX_INPUT_BYTES, decode};
pub use node::Node;
pub use parse::UNRENDERED;

/// A parsed file. Nodes lie in one flat list, in the order of the text.
pub struct Tree {
    pub name: String,
    pub text: String,
    /// Where the YAML starts, after the lines that Helm prints above an OCI chart.
    pub body_start: usize,
    /// The text is one or more JSON values.
    pub is_json: bool,
    slots: Vec<Slot>,
    /// The values of the scalars that differ from their source.
    cooked: String,
    documents: Vec<Document>,
    line_starts: OnceCell<Vec<usize>>,
    /// For each scalar in which a part was looked for.
    characters: RefCell<HashMap<u32, Characters>>,
}

/// Each character of a value that is not white space: its offset in the value, and its source.
type Characters = Vec<(u32, Range<u32>)>;

struct Document {
    root: u32,
    /// At its `---`, if it has one.
    start: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Style {
    Plain,
    /// Plain, but a string whatever it looks like: `!!str 1`.
    Tagged,
    SingleQuoted,
    DoubleQuoted,
    Block,
}

#[derive(Clone)]
enum Content {
    Scalar {
        style: Style,
        cooked: bool,
        value: Range<u32>,
    },
    /// `after` is the first slot that is not a descendant.
    Sequence {
        flow: bool,
        after: u32,
    },
    Mapping {
        flow: bool,
        after: u32,
    },
    Alias {
        target: u32,
    },
}

struct Slot {
    content: Content,
    span: Range<u32>,
    /// A root is its own parent.
    parent: u32,
    /// Some alias refers to this node.
    aliased: bool,
}

impl Tree {
    /// The root of each document that is not empty.
    pub fn roots(&self) -> impl Iterator<Item = Node<'_>> {
        self.documents.iter().map(|document| Node::new(self, document.root)).filter(|root| !root.is_null())
    }

    /// Tells apart the trees that exist at one time.
    pub fn identity(&self) -> usize {
        std::ptr::from_ref(self).addr()
    }

    /// The line of a byte, counted from 1.
    pub fn line_at(&self, offset: usize) -> usize {
        let starts = self.line_starts.get_or_init(|| {
            std::iter::once(0).chain(self.text.match_indices('\n').map(|(index, _)| index + 1)).collect()
        });
        starts.partition_point(|start| *start <= offset)
    }

    /// The line end that new lines should have.
    pub fn newline(&self) -> &'static str {
        newline_of(&self.text)
    }

    /// The document around `offset`, from its `---` up to the next one's.
    pub fn document_span(&self, offset: usize) -> Range<usize> {
        let next = self.documents.partition_point(|document| document.start <= offset);
        let start = next.checked_sub(1).map_or(self.body_start, |index| self.documents[index].start);
        start..self.documents.get(next).map_or(self.text.len(), |document| document.start)
    }
}

pub fn newline_of(text: &str) -> &'static str {
    if text.find('\n').is_some_and(|end| text[..end].ends_with('\r')) { "\r\n" } else { "\n" }
}

/// The start of the line that holds `offset`.
pub fn line_start(text: &str, offset: usize) -> usize {
    text.as_bytes()[..offset].iter().rposition(|byte| *byte == b'\n').map_or(0, |index| index + 1)
}

/// The start of the line after the one that holds `offset`, or the end of the text.
pub fn next_line(text: &str, offset: usize) -> usize {
    text.as_bytes()[offset..].iter().position(|byte| *byte == b'\n').map_or(text.len(), |index| offset + index + 1)
}
