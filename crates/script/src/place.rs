//! Where something is written in the input.

use std::ops::Range;

use yaml::Node;

/// A node, or a part of a scalar's value.
#[derive(Clone)]
pub struct Place<'t> {
    pub node: Node<'t>,
    pub part: Option<Range<usize>>,
    /// False if the place only surrounds the intended text. A fix cannot edit such a place.
    pub is_exact: bool,
}

impl<'t> From<Node<'t>> for Place<'t> {
    fn from(node: Node<'t>) -> Self {
        Self { node, part: None, is_exact: true }
    }
}

impl<'t> Place<'t> {
    pub fn text(&self) -> &'t str {
        self.part.clone().map_or(Some(self.node.str()), |part| self.node.str().get(part)).unwrap_or("")
    }

    /// The byte range in the file. For a collection, or a key that is missing from a collection, this is the range of
    /// the collection's key.
    pub fn span(&self) -> Range<usize> {
        match &self.part {
            Some(part) => self.node.source_span(part.clone()),
            None if self.node.text().is_some() => self.node.span(),
            None => self.node.key().map_or(self.node.span(), Node::span),
        }
    }

    pub fn identity(&self) -> ((usize, usize), Option<Range<usize>>) {
        (self.node.identity(), self.part.clone())
    }
}
