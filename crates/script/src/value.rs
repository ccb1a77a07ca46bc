//! What is known of a string before the script runs.

use std::rc::Rc;

use kube::kubectl::UNKNOWN;

use crate::Place;

/// Past this a value counts as unknown, so that doubling one in a loop ends.
const MAX_BYTES: usize = 1 << 20;

/// What was done to a list of objects on its way.
#[derive(Clone, Default, PartialEq, PartialOrd)]
pub enum ListingFilter {
    #[default]
    None,
    /// grep kept the lines that hold this pattern anywhere.
    Substring(Rc<str>),
    /// Something that cannot be judged picked among them.
    Other,
}

/// Exactly how the names that a call listed have reached a place. [`ListingFilter`] tells only whether they were narrowed.
#[derive(Clone, Default, PartialEq)]
pub enum ListingRoute {
    #[default]
    Direct,
    /// Through grep with these arguments. `is_typed` tells whether each line was then like `type/name`.
    Grep { arguments: Rc<[String]>, is_typed: bool },
    /// Only their number has.
    Count,
    /// Through something that may have changed them, or picked among them.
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
    pub filter: ListingFilter,
    pub route: ListingRoute,
    /// It is one of the listed names, and not all of them.
    pub is_one_item: bool,
}

impl<'t> Value<'t> {
    pub fn new(text: impl Into<String>, at: Place<'t>) -> Self {
        Self {
            text: text.into(),
            at,
            listings: Vec::new(),
            filter: ListingFilter::None,
            route: ListingRoute::Direct,
            is_one_item: false,
        }
    }

    pub fn unknown(at: Place<'t>) -> Self {
        Self::new(UNKNOWN, at)
    }

    pub fn known(&self) -> Option<&str> {
        Some(self.text.as_str()).filter(|text| !text.contains(UNKNOWN))
    }

    /// Other text from the same source.
    pub fn with_text(&self, text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            at: self.at.clone(),
            listings: self.listings.clone(),
            filter: self.filter.clone(),
            route: self.route.clone(),
            is_one_item: self.is_one_item,
        }
    }

    pub fn with_unknown_text(&self) -> Self {
        Self { route: ListingRoute::Other, ..self.with_text(UNKNOWN) }
    }

    pub fn push(&mut self, other: &Self) {
        if self.text.is_empty() {
            self.at = other.at.clone();
        }
        self.text += &other.text;
        if self.text.len() > MAX_BYTES {
            self.text = UNKNOWN.into();
        }
        if !other.listings.is_empty() {
            let agrees = self.listings.is_empty() || self.route == other.route;
            self.route = if agrees { other.route.clone() } else { ListingRoute::Other };
            self.is_one_item = other.is_one_item;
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
        match (self.text.as_str(), other.text.as_str()) {
            (own, theirs) if own == theirs => either.with_text(own),
            ("", only) | (only, "") if only.chars().eq([UNKNOWN]) => either.with_text(UNKNOWN),
            _ => either.with_unknown_text(),
        }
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
