//! What the commands' reports share.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use yaml::words::{count, listed, one_line};

use crate::{key::Key, model::Snapshot};

/// A report in both of its formats.
pub struct Report {
    pub has_findings: bool,
    pub text: String,
    pub json: Value,
}

/// An object, and why a report lists it.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Entry {
    pub key: Key,
    pub reason: String,
}

impl Entry {
    pub fn new(key: &Key, reason: impl Into<String>) -> Self {
        Self { key: key.clone(), reason: reason.into() }
    }

    pub fn line(&self) -> String {
        format!("{}: {}", title_with_data_mark(&self.key), self.reason)
    }

    pub fn to_json(&self) -> Value {
        let mut entry = self.key.to_json();
        entry["reason"] = self.reason.as_str().into();
        entry["data"] = kube::holds_data(&self.key.kind).into();
        entry
    }
}

pub fn title_with_data_mark(key: &Key) -> String {
    format!("{key}{}", if kube::holds_data(&key.kind) { " [data]" } else { "" })
}

/// Adds a heading and its lines, unless there are no lines. Every line is indented, so that no text from the cluster
/// can pass for a command to a CI runner.
pub fn section(text: &mut String, heading: &str, lines: impl IntoIterator<Item = String>) {
    let lines: String = lines.into_iter().map(|line| format!("  {}\n", one_line(&line))).collect();
    if !lines.is_empty() {
        *text += &format!("{}\n{lines}\n", one_line(heading));
    }
}

/// The sentence that ends a summary which has not seen everything. Each gap is a number and its noun.
pub fn caveat(gaps: &[(usize, &str)]) -> String {
    let gaps: Vec<String> =
        gaps.iter().filter(|(number, _)| *number > 0).map(|(number, noun)| count(*number, noun)).collect();
    if gaps.is_empty() {
        String::new()
    } else {
        format!(" That leaves out {}, which could not be read in full.", gaps.join(" and "))
    }
}

pub fn unlisted_as_json(unlisted: &BTreeMap<String, String>) -> Value {
    unlisted.iter().map(|(name, cause)| json!({"type": name, "cause": cause})).collect()
}

/// A namespace's admin may list dozens of types only in that namespace, so those that are forbidden share lines.
pub fn unlisted_section(text: &mut String, snapshot: &Snapshot) {
    const NAMES_TO_A_LINE: usize = 4;
    let (mut lines, mut by_reach) = (Vec::new(), BTreeMap::<Vec<&str>, Vec<&str>>::new());
    for (name, cause) in &snapshot.unlisted {
        if snapshot.forbidden.contains(name) {
            by_reach.entry(snapshot.namespaces_listed(name)).or_default().push(name);
        } else {
            lines.push(format!("{name}: {cause}"));
        }
    }
    for (namespaces, names) in by_reach {
        if namespaces.is_empty() {
            lines.push("forbidden:".to_owned());
            lines.extend(names.chunks(NAMES_TO_A_LINE).map(|names| format!("  {}", names.join(", "))));
        } else {
            lines.push(format!("{}: forbidden outside namespace {}", count(names.len(), "type"), listed(&namespaces)));
        }
    }
    section(text, "Not checked, since they could not be listed", lines);
}
