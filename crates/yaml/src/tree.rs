//! How a parsed file is stored.

use std::{
    cell::{OnceCell, RefCell},
    collections::HashMap,
    ops::Range,
};

use crate::lines::newline_of;

/// A parsed file. Nodes lie in one flat list, in the order of the text.
pub struct Tree {
    pub name: String,
    pub text: String,
    /// Where the YAML starts, after the lines that Helm prints above an OCI chart.
    pub body_start: usize,
    /// The text is one or more JSON values.
    pub is_json: bool,
    pub(crate) slots: Vec<Slot>,
    /// The values of the scalars that differ from their source text, because of escapes or folding.
    pub(crate) cooked: String,
    pub(crate) documents: Vec<Document>,
    pub(crate) line_starts: OnceCell<Vec<usize>>,
    /// A cache for `Node::source_span`, by the id of the scalar.
    pub(crate) characters: RefCell<HashMap<u32, Characters>>,
}

/// Each character of a value that is not white space: its offset in the value, and its source.
pub(crate) type Characters = Vec<(u32, Range<u32>)>;

pub(crate) struct Document {
    pub(crate) root: u32,
    /// The offset of the document's `---`, or of its first byte if it has none.
    pub(crate) start: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Style {
    Plain,
    /// Plain, but a string whatever it looks like: `!!str 1`.
    Tagged,
    SingleQuoted,
    DoubleQuoted,
    Block,
}

#[derive(Clone)]
pub(crate) enum Content {
    Scalar {
        style: Style,
        /// `value` is a range of `Tree::cooked`, and not of `Tree::text`.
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

pub(crate) struct Slot {
    pub(crate) content: Content,
    pub(crate) span: Range<u32>,
    /// A root is its own parent.
    pub(crate) parent: u32,
    /// Some alias refers to this node.
    pub(crate) aliased: bool,
}

impl Tree {
    /// A number that no other living tree has.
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

    /// The document around `offset`, from its `---` up to the next document's.
    pub fn document_span(&self, offset: usize) -> Range<usize> {
        let next = self.documents.partition_point(|document| document.start <= offset);
        let start = next.checked_sub(1).map_or(self.body_start, |index| self.documents[index].start);
        start..self.documents.get(next).map_or(self.text.len(), |document| document.start)
    }
}
