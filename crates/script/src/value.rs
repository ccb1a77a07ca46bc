//! What is known of a string before the script runs.

use std::rc::Rc;

use kube::kubectl::UNKNOWN;

use crate::{Expectation, Place};

/// A longer value counts as unknown, which bounds a loop that doubles a value.
const MAX_BYTES: usize = 1 << 20;

/// How a script narrowed the output of a call that lists objects.
#[derive(Clone, Default, PartialEq, PartialOrd)]
pub enum ListingFilter {
    #[default]
    None,
    /// grep kept the lines that hold this pattern anywhere.
    Substring(Rc<str>),
    /// The lines were selected in a way that is not understood.
    Other,
}

/// How the names that a call listed were passed on to a value. [`ListingFilter`] tells only whether the names were
/// narrowed.
#[derive(Clone, Default, PartialEq)]
pub enum ListingRoute {
    #[default]
    Direct,
    /// Through grep with these arguments. `is_typed` tells whether each line was then like `type/name`.
    Grep { arguments: Rc<[String]>, is_typed: bool },
    /// Only the number of names was passed on, as by `wc -l`.
    Count,
    /// Through a program that may have changed the names, or selected among them.
    Other,
}

#[derive(Clone)]
pub struct Value<'t> {
    /// With [`UNKNOWN`] for each part that is known only at run time.
    pub text: String,
    /// Where the value is written.
    pub at: Place<'t>,
    /// The calls whose output the value holds, by their position in the trace.
    pub listings: Vec<usize>,
    pub filter: ListingFilter,
    pub route: ListingRoute,
    /// The value is one of the listed names, not the whole list.
    pub is_one_item: bool,
    /// Names were dropped, or let through, in a way that `filter` does not describe, as by `head` or `grep -v`.
    pub is_filter_inexact: bool,
    /// What the value's being empty, or its text, says about the cluster.
    pub evidence: Option<Rc<Evidence>>,
}

pub enum Evidence {
    /// The value lists the served types that match all these patterns.
    ServedTypes(Rc<[String]>),
    /// The value is the first text if this holds, and otherwise the second, as after `ok=yes; a || ok=no`.
    Flag(Expectation, [String; 2]),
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
            is_filter_inexact: false,
            evidence: None,
        }
    }

    pub fn unknown(at: Place<'t>) -> Self {
        Self::new(UNKNOWN, at)
    }

    pub fn known(&self) -> Option<&str> {
        Some(self.text.as_str()).filter(|text| !text.contains(UNKNOWN))
    }

    /// A copy with other text, and the same place and origin.
    pub fn with_text(&self, text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            at: self.at.clone(),
            listings: self.listings.clone(),
            filter: self.filter.clone(),
            route: self.route.clone(),
            is_one_item: self.is_one_item,
            is_filter_inexact: self.is_filter_inexact,
            evidence: self.evidence.clone(),
        }
    }

    /// A copy whose text is unknown, and that still records which calls the value came from.
    pub fn with_unknown_text(&self) -> Self {
        Self { route: ListingRoute::Other, evidence: None, ..self.with_text(UNKNOWN) }
    }

    pub fn push(&mut self, other: &Self) {
        if self.text.is_empty() {
            (self.at, self.evidence) = (other.at.clone(), other.evidence.clone());
        } else if !other.text.is_empty() {
            self.evidence = None;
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
        self.is_filter_inexact |= other.is_filter_inexact;
        if other.filter > self.filter {
            self.filter = other.filter.clone();
        }
    }

    /// A value that is this one or `other`.
    pub fn or(&self, other: &Self) -> Self {
        let mut either = self.clone();
        either.push(other);
        either.evidence = None;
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
