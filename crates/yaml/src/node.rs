//! Reading a tree: aliases, merge keys and repeated keys are resolved here.

use std::{collections::HashMap, ops::Range};

use serde_json::Value;

use crate::{
    error::Error,
    scalar,
    tree::{Content, Slot, Style, Tree},
};

/// A place in a tree. Looking up what is not there gives a missing node, which reads as null and lies where the
/// lookup stopped, so that lookups chain and an error about an absent key still has a line.
#[derive(Clone, Copy)]
pub struct Node<'t> {
    pub tree: &'t Tree,
    pub(super) id: u32,
    missing: bool,
}

impl PartialEq for Node<'_> {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.tree, other.tree) && self.id == other.id && self.missing == other.missing
    }
}

impl Tree {
    /// The root of each document that is not empty.
    pub fn roots(&self) -> impl Iterator<Item = Node<'_>> {
        self.documents.iter().map(|document| Node::new(self, document.root)).filter(|root| !root.is_null())
    }
}

impl<'t> Node<'t> {
    pub(super) fn new(tree: &'t Tree, id: u32) -> Self {
        Self { tree, id, missing: false }
    }

    fn slot(self) -> &'t Slot {
        &self.tree.slots[self.id as usize]
    }

    pub(super) fn content(self) -> Option<&'t Content> {
        (!self.missing).then(|| &self.slot().content)
    }

    fn resolved(self) -> Self {
        match self.content() {
            Some(Content::Alias { target }) => Self::new(self.tree, *target),
            _ => self,
        }
    }

    /// The first slot that is not this node's or a descendant's.
    fn after(self) -> u32 {
        match self.content() {
            Some(Content::Sequence { after, .. } | Content::Mapping { after, .. }) => *after,
            _ => self.id + 1,
        }
    }

    /// The children as written: aliases unresolved, and a mapping's keys and values in turn.
    pub(super) fn children(self) -> impl Iterator<Item = Self> {
        let (mut next, end) = (self.id + 1, self.after());
        std::iter::from_fn(move || {
            (next < end).then(|| {
                let child = Self::new(self.tree, next);
                next = child.after();
                child
            })
        })
    }

    /// A mapping's own entries as written, with repeated keys and `<<`.
    pub fn written_entries(self) -> impl Iterator<Item = (Self, Self)> {
        let (mut next, end) = (self.id + 1, if self.is_mapping() { self.after() } else { 0 });
        std::iter::from_fn(move || {
            (next < end).then(|| {
                // A key is never a collection, so it takes one slot.
                let (key, value) = (Self::new(self.tree, next), Self::new(self.tree, next + 1));
                next = value.after();
                (key.resolved(), value.resolved())
            })
        })
    }

    /// Compares the lengths first, since most keys differ from `text` in length.
    fn has_text(self, text: &str) -> bool {
        matches!(self.content(), Some(Content::Scalar { value, .. }) if value.len() == text.len()) && self.str() == text
    }

    fn is_merge_key(self) -> bool {
        self.has_text("<<") && self.style() == Some(Style::Plain)
    }

    /// The mappings that this value of a `<<` key merges. An earlier mapping overrides a later one.
    fn merged(self) -> impl Iterator<Item = Self> {
        self.items().chain(self.is_mapping().then_some(self))
    }

    pub fn get(self, key: &str) -> Self {
        let (mut own, mut merge) = (None, None);
        for (name, value) in self.written_entries() {
            if name.has_text(key) {
                own = Some(value);
            } else if name.is_merge_key() {
                merge = merge.or_else(|| value.merged().map(|base| base.get(key)).find(|found| found.exists()));
            }
        }
        own.or(merge).unwrap_or(Self { missing: true, ..self })
    }

    /// Follows keys joined by dots.
    pub fn at(self, path: &str) -> Self {
        path.split('.').fold(self, Self::get)
    }

    /// A mapping's keys and values. Of a repeated key the last counts, as in kubectl.
    pub fn entries(self) -> Vec<(Self, Self)> {
        let mut entries: Vec<(Self, Self)> = Vec::new();
        let mut positions: HashMap<&str, usize> = HashMap::new();
        let mut add = |entry: (Self, Self), overrides: bool| match positions.get(entry.0.str()) {
            Some(position) if overrides => entries[*position] = entry,
            Some(_) => {}
            None => {
                positions.insert(entry.0.str(), entries.len());
                entries.push(entry);
            }
        };
        for (key, value) in self.written_entries() {
            if key.is_merge_key() {
                value.merged().flat_map(Self::entries).for_each(|entry| add(entry, false));
            } else {
                add((key, value), true);
            }
        }
        entries
    }

    pub fn items(self) -> impl Iterator<Item = Self> {
        self.children().take_while(move |_| self.is_sequence()).map(Self::resolved)
    }

    /// The item at `index`, or a missing node.
    pub fn item(self, index: usize) -> Self {
        self.items().nth(index).unwrap_or(Self { missing: true, ..self })
    }

    /// The texts of a sequence's items.
    pub fn strs(self) -> impl Iterator<Item = &'t str> {
        self.items().map(Self::str)
    }

    pub fn exists(self) -> bool {
        !self.missing
    }

    pub fn is_mapping(self) -> bool {
        matches!(self.content(), Some(Content::Mapping { .. }))
    }

    pub fn is_sequence(self) -> bool {
        matches!(self.content(), Some(Content::Sequence { .. }))
    }

    pub fn is_flow(self) -> bool {
        matches!(self.content(), Some(Content::Sequence { flow: true, .. } | Content::Mapping { flow: true, .. }))
    }

    pub(super) fn style(self) -> Option<Style> {
        match self.content() {
            Some(Content::Scalar { style, .. }) => Some(*style),
            _ => None,
        }
    }

    fn scalar(self) -> Option<&'t str> {
        let Some(Content::Scalar { cooked, value, .. }) = self.content() else { return None };
        let store = if *cooked { &self.tree.cooked } else { &self.tree.text };
        store.get(value.start as usize..value.end as usize)
    }

    pub fn is_null(self) -> bool {
        self.missing || (self.style() == Some(Style::Plain) && self.scalar().is_some_and(scalar::is_null))
    }

    /// A scalar's text, whatever its type. Null has none.
    pub fn text(self) -> Option<&'t str> {
        self.scalar().filter(|_| !self.is_null())
    }

    /// Like [`Self::text`], with "" for none.
    pub fn str(self) -> &'t str {
        self.text().unwrap_or("")
    }

    /// Whether kubectl reads this as a string.
    pub fn is_string(self) -> bool {
        self.to_scalar().is_some_and(|value| value.is_string())
    }

    pub fn as_bool(self) -> Option<bool> {
        self.to_scalar()?.as_bool()
    }

    pub fn as_i64(self) -> Option<i64> {
        self.to_scalar()?.as_i64()
    }

    fn to_scalar(self) -> Option<Value> {
        let text = self.scalar()?;
        Some(if self.style() == Some(Style::Plain) { scalar::resolve(text) } else { text.into() })
    }

    pub fn to_value(self) -> Value {
        if self.is_mapping() {
            self.entries().into_iter().map(|(key, value)| (key.str().to_owned(), value.to_value())).collect()
        } else if self.is_sequence() {
            self.items().map(Self::to_value).collect()
        } else {
            self.to_scalar().unwrap_or_default()
        }
    }

    /// Whether a key or a string anywhere inside this node holds `words`. `words` must need no escape in JSON.
    pub fn mentions(self, words: &str) -> bool {
        self.to_value().to_string().contains(words)
    }

    pub fn span(self) -> Range<usize> {
        let span = &self.slot().span;
        span.start as usize..span.end as usize
    }

    /// A pair that no other living node has: the tree's identity, and the node's position in the tree.
    pub fn identity(self) -> (usize, usize) {
        (self.tree.identity(), self.id as usize)
    }

    pub fn line(self) -> usize {
        self.tree.line_at(self.span().start)
    }

    pub fn parent(self) -> Option<Self> {
        let parent = self.slot().parent;
        (parent != self.id).then(|| Self::new(self.tree, parent))
    }

    /// The key that this value is written under.
    pub fn key(self) -> Option<Self> {
        self.parent()?.written_entries().find(|(_, value)| value.id == self.id).map(|(key, _)| key)
    }

    /// Whether an alias shows this node somewhere else too, so that an edit would change both.
    pub fn is_shared(self) -> bool {
        std::iter::successors(Some(self), |node| node.parent()).any(|node| node.slot().aliased)
    }

    /// Whether an alias outside this node refers to a part of this node. Removing the node would break that alias.
    pub fn lends_anchor(self) -> bool {
        let (slots, own) = (&self.tree.slots, self.id..self.after());
        let refers_here = |slot: &Slot| matches!(slot.content, Content::Alias { target } if own.contains(&target));
        own.clone().any(|id| slots[id as usize].aliased) && slots[own.end as usize..].iter().any(refers_here)
    }

    /// Where this node is written, as in `spec.preDelete[0].delete`.
    pub fn path(self) -> String {
        let Some(parent) = self.parent() else { return String::new() };
        let path = parent.path();
        match self.key() {
            _ if parent.is_sequence() => {
                format!("{path}[{}]", parent.children().take_while(|item| item.id != self.id).count())
            }
            Some(key) if path.is_empty() => key.str().to_owned(),
            Some(key) => format!("{path}.{}", key.str()),
            None => path,
        }
    }

    pub fn error(self, message: impl std::fmt::Display) -> Error {
        // A block collection starts a line below its key, which is the line that people look for.
        let is_collection = !matches!(self.slot().content, Content::Scalar { .. });
        let line = self.key().filter(|_| is_collection).unwrap_or(self).line();
        let path = self.path();
        let message = match path.strip_prefix("functionConfig.").unwrap_or(&path) {
            "" => message.to_string(),
            path => format!("{message} (at {path})"),
        };
        Error::at_line(&self.tree.name, line, message)
    }
}
