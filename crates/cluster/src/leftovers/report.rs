//! The findings as text and as JSON.

use std::collections::HashSet;

use serde_json::{Value, json};

use super::{Finding, Survey};
use crate::report::{Report, caveat, section, unlisted_as_json, unlisted_section};

fn lines<'f>(findings: impl IntoIterator<Item = &'f Finding>) -> Vec<String> {
    let lines =
        |finding: &Finding| [Some(finding.entry.line()), finding.command.as_ref().map(|it| format!("    {it}"))];
    findings.into_iter().flat_map(lines).flatten().collect()
}

fn as_json(findings: &[Finding]) -> Value {
    let entry = |finding: &Finding| {
        let mut entry = finding.entry.to_json();
        entry["command"] = json!(finding.command);
        entry
    };
    findings.iter().map(entry).collect()
}

pub fn of(mut left: Vec<Finding>, stuck: &[Finding], survey: &Survey<'_>) -> Report {
    let mut seen = HashSet::new();
    left.retain(|finding| seen.insert((finding.entry.key.clone(), finding.command.clone())));
    let (snapshot, mut text) = (survey.graph.snapshot, String::new());
    section(&mut text, "Stuck. End these in this order", lines(stuck));
    let stuck_keys: HashSet<_> = stuck.iter().map(|finding| &finding.entry.key).collect();
    let only_left: Vec<&Finding> = left.iter().filter(|finding| !stuck_keys.contains(&finding.entry.key)).collect();
    section(&mut text, "Left", lines(only_left.iter().copied()));
    unlisted_section(&mut text, snapshot);
    let place =
        if survey.namespace.is_empty() { "the cluster".to_owned() } else { format!("namespace {}", survey.namespace) };
    text += &format!("{} left and {} stuck in {place}.", only_left.len(), stuck.len());
    text += &caveat(&[(snapshot.unlisted.len(), "type")]);
    Report {
        has_findings: !left.is_empty() || !stuck.is_empty(),
        text: text + "\n",
        json: json!({"left": as_json(&left), "stuck": as_json(stuck), "unlisted": unlisted_as_json(&snapshot.unlisted)}),
    }
}
