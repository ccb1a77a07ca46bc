//! The shell functions in `shell/`, of which a script gets those that it uses.
//!
//! A file is cut at its empty lines. So a function holds none, and functions with none between them go together.
//! The lines from `#if WORD...` to `#else` or `#end` are left out unless the steps use one of those variables or
//! functions. A comment that starts with `##` is for this project's developers, and stays out of the scripts.

use std::collections::{BTreeSet, HashMap, HashSet};

use spec::config::{Text, text};

use super::keep_marks;

/// What all steps may use, in the order in which a reader needs it. A step's own functions lie beside its file.
pub const FOR_HOOKS: &[&str] = &[
    include_str!("shell/guards.sh"),
    include_str!("shell/on_timeout.sh"),
    include_str!("shell/cluster.sh"),
    include_str!("shell/endings.sh"),
    include_str!("shell/select.sh"),
    include_str!("shell/narrow.sh"),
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

/// The functions of `files` that `steps` call, directly or not, each with its comment under an empty line.
pub fn functions_for(steps: &Text, files: &[&str]) -> Vec<String> {
    // What stands in single quotes is the user's text.
    let code: String = steps.sample().replace(r"'\''", "").split('\'').step_by(2).collect();
    let in_steps: HashSet<&str> = words(&code).collect();
    let blocks = files.iter().flat_map(|file| file.split("\n\n"));
    let blocks: Vec<String> = blocks.map(|block| keep_marks::filled(without_unused_lines(block, &in_steps))).collect();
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
    let with_gap = |block: &String| if block.starts_with('#') { format!("\n{block}") } else { block.clone() };
    used.into_iter().map(|position| with_gap(&blocks[position])).collect()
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
            (_, Some(words)) => is_used = words.split(' ').any(|word| in_steps.contains(word)),
            ("#else", _) => is_used = !is_used,
            ("#end", _) => is_used = true,
            (code, _) if code.starts_with("##") => {}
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
        // shellcheck takes a bare keyword for a mistake.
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_script_gets_what_its_code_uses_and_nothing_for_the_users_text() {
        let file =
            "a() {\n  #if x y\n  b\n  #else\n  c\n  #end\n}\n\n# Shown.\n## Not shown.\nb() { :; }\n\nc() { :; }\n";
        let steps = text![assign("note", "it's c"), "\n", assign("y", "1"), "\na"];
        assert_eq!(functions_for(&steps, &[file]), ["a() {\n  b\n}\n", "\n# Shown.\nb() { :; }\n"]);
        assert_eq!(functions_for(&"a".into(), &[file]), ["a() {\n  c\n}\n", "c() { :; }\n"]);
    }
}
