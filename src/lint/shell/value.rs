//! What is known of a string before the script runs.

use std::rc::Rc;

use crate::{kube::kubectl::UNKNOWN, lint::Place};

/// Past this a value counts as unknown, so that doubling one in a loop ends.
const MAX_BYTES: usize = 1 << 20;

/// What was done to a list of objects on its way.
#[derive(Clone, Default, PartialEq, PartialOrd)]
pub enum Filter {
    #[default]
    None,
    /// grep kept the lines that hold this pattern anywhere.
    Substring(Rc<str>),
    /// Something that cannot be judged picked among them.
    Other,
}

#[derive(Clone)]
pub struct Value<'t> {
    /// With [`UNKNOWN`] for each part that is known only at run time.
    pub text: String,
    /// Where it is written.
    pub at: Place<'t>,
    /// The calls whose output it holds, by their position in the trace.
    pub listings: Vec<usize>,
    pub filter: Filter,
}

impl<'t> Value<'t> {
    pub fn new(text: impl Into<String>, at: Place<'t>) -> Self {
        Self { text: text.into(), at, listings: Vec::new(), filter: Filter::None }
    }

    pub fn unknown(at: Place<'t>) -> Self {
        Self::new(UNKNOWN, at)
    }

    pub fn known(&self) -> Option<&str> {
        Some(self.text.as_str()).filter(|text| !text.contains(UNKNOWN))
    }

    /// Other text from the same source.
    pub fn with_text(&self, text: impl Into<String>) -> Self {
        Self { text: text.into(), at: self.at.clone(), listings: self.listings.clone(), filter: self.filter.clone() }
    }

    pub fn blurred(&self) -> Self {
        self.with_text(UNKNOWN)
    }

    pub fn push(&mut self, other: &Self) {
        if self.text.is_empty() {
            self.at = other.at.clone();
        }
        self.text += &other.text;
        if self.text.len() > MAX_BYTES {
            self.text = UNKNOWN.into();
        }
        for listing in &other.listings {
            if !self.listings.contains(listing) {
                self.listings.push(*listing);
            }
        }
        if other.filter > self.filter {
            self.filter = other.filter.clone();
        }
    }

    /// A value that is this one or `other`.
    pub fn or(&self, other: &Self) -> Self {
        let mut either = self.clone();
        either.push(other);
        either.with_text(if self.text == other.text { self.text.clone() } else { UNKNOWN.into() })
    }

    pub fn join(values: &[Self], separator: &str, at: Place<'t>) -> Self {
        let mut joined = Self::new("", at);
        for (index, value) in values.iter().enumerate() {
            joined.text += if index == 0 { "" } else { separator };
            joined.push(value);
        }
        joined
    }

    pub fn words(&self) -> Vec<Self> {
        self.text.split_ascii_whitespace().map(|word| self.with_text(word)).collect()
    }
}
