//! The shell functions in `shell/`, of which a script gets those that it uses.
//!
//! A file is cut at its empty lines. So a function holds none, and functions with none between them go together.
//! The lines from `#if WORD` to `#else` or `#end` are left out unless the script's steps use that variable or function.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::config::{Text, text};

/// In the order in which a reader needs them: what the steps call, then what that calls.
pub const FOR_HOOKS: &[&str] = &[
    include_str!("shell/owner.sh"),
    include_str!("shell/suspend.sh"),
    include_str!("shell/data_volumes.sh"),
    include_str!("shell/purge_flux.sh"),
    include_str!("shell/drain_volumes.sh"),
    include_str!("shell/delete.sh"),
    include_str!("shell/finalizers.sh"),
    include_str!("shell/cluster.sh"),
    include_str!("shell/endings.sh"),
    include_str!("shell/select.sh"),
    include_str!("shell/rows.sh"),
    include_str!("shell/calls.sh"),
    include_str!("shell/discovery.sh"),
    include_str!("shell/log.sh"),
    include_str!("shell/job.sh"),
];

pub const FOR_THE_JANITOR: &[&str] = &[
    include_str!("shell/sweep.sh"),
    include_str!("shell/judge.sh"),
    include_str!("shell/releases.sh"),
    include_str!("shell/job.sh"),
];

/// The functions of `files` that `steps` call, directly or not, each with its comment and followed by an empty line.
pub fn functions_for(steps: &Text, files: &[&str]) -> Vec<String> {
    // What stands in single quotes is the user's text.
    let code: String = steps.sample().split('\'').step_by(2).collect();
    let in_steps: HashSet<&str> = words(&code).collect();
    let blocks = files.iter().flat_map(|file| file.split("\n\n"));
    let blocks: Vec<String> = blocks.map(|block| without_unused_lines(block, &in_steps) + "\n").collect();
    let position_of: HashMap<&str, usize> = blocks
        .iter()
        .enumerate()
        .flat_map(|(position, block)| defined_in(block).map(move |name| (name, position)))
        .collect();
    let (mut used, mut unread) = (BTreeSet::new(), vec![code.as_str()]);
    while let Some(text) = unread.pop() {
        let called = words(text).filter_map(|word| position_of.get(word).copied());
        unread.extend(called.filter(|position| used.insert(*position)).map(|position| blocks[position].as_str()));
    }
    used.into_iter().map(|position| blocks[position].clone()).collect()
}

fn defined_in(block: &str) -> impl Iterator<Item = &str> {
    block.lines().filter_map(|line| Some(line.split_once("() {")?.0))
}

fn code_lines(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter(|line| !line.trim_start().starts_with('#'))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    code_lines(text).flat_map(|line| line.split(|c: char| !c.is_ascii_alphanumeric() && c != '_'))
}

fn without_unused_lines(function: &str, in_steps: &HashSet<&str>) -> String {
    let (mut kept, mut is_used) = (String::new(), true);
    for line in function.lines() {
        match (line.trim_start(), line.trim_start().strip_prefix("#if ")) {
            (_, Some(word)) => is_used = in_steps.contains(word),
            ("#else", _) => is_used = !is_used,
            ("#end", _) => is_used = true,
            _ if is_used => kept.extend([line, "\n"]),
            _ => {}
        }
    }
    kept
}

/// `text` as one shell word. A chart's template checks that no expression in it gives a quote.
pub fn quote(text: impl Into<Text>) -> Text {
    let text = text.into();
    let is_plain = |word: &str| {
        // shellcheck takes a keyword for a forgotten semicolon.
        !matches!(word, "" | "do" | "done" | "then" | "else" | "fi" | "esac")
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "-./:".contains(c))
    };
    if text.known().is_some_and(is_plain) { text } else { text!["'", text.replace("'", r"'\''"), "'"] }
}

pub fn call(function: &str, arguments: impl IntoIterator<Item = impl Into<Text>>) -> Text {
    Text::join(std::iter::once(function.into()).chain(arguments.into_iter().map(quote)), " ")
}

pub fn assign(variable: &str, value: impl Into<Text>) -> Text {
    text![variable, "=", quote(value)]
}
