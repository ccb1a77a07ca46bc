//! Finds the syntax that bash has and POSIX does not.

use std::ops::Range;

use crate::ast::{PartKind, Redirect, Statement, StatementKind, Word};

#[derive(Clone, Copy, PartialEq)]
pub struct Bashism {
    /// For a message, as in "an array".
    pub what: &'static str,
    /// Whether busybox's `sh` has it too. dash, the `sh` of Debian and Ubuntu, has none but [`Self::PIPEFAIL`].
    pub is_in_busybox: bool,
}

impl Bashism {
    /// dash has it from Debian 13 on.
    pub const PIPEFAIL: Self = Self { what: "`pipefail`", is_in_busybox: true };
}

/// `text` is the script that `block` was parsed from.
pub fn find(block: &[Statement], text: &str) -> Vec<(Bashism, Range<usize>)> {
    // Anywhere else the script may be trying whether its shell has the option.
    let sets_pipefail = |statement: &&Statement| {
        statement.name() == Some("set") && statement.words().iter().any(|word| word.literal() == Some("pipefail"))
    };
    let mut found: Vec<_> =
        block.iter().filter(sets_pipefail).map(|own| (Bashism::PIPEFAIL, own.span.clone())).collect();
    add(block, text, &mut found);
    found
}

fn add(block: &[Statement], text: &str, found: &mut Vec<(Bashism, Range<usize>)>) {
    for statement in block {
        found.extend(of_statement(statement, text).map(|bashism| (bashism, statement.span.clone())));
        statement.blocks().into_iter().for_each(|inner| add(inner, text, found));
        for part in statement.own_words().flat_map(|word| &word.parts) {
            if let PartKind::Command(inner) | PartKind::Process(inner) = &part.piece {
                add(inner, text, found);
            }
        }
    }
}

fn of_statement(statement: &Statement, text: &str) -> Option<Bashism> {
    let starts_with = |start: &str| text.get(statement.span.clone()).is_some_and(|own| own.starts_with(start));
    let has_here_string = matches!(&statement.input, Some(Redirect::Text(word))
        if text.get(..word.span.start).is_some_and(|before| before.trim_end().ends_with("<<<")));
    let mut parts = statement.own_words().flat_map(|word| &word.parts);
    let has_operator = |operators: &[&str]| statement.own_words().any(|word| expands_with(word, text, operators));
    let (what, is_in_busybox) = match (&statement.kind, statement.name()) {
        _ if statement.assignments().iter().any(|own| own.is_array) => ("an array", false),
        _ if has_here_string => ("`<<<`", false),
        (StatementKind::Arithmetic { .. }, _) => ("`(( ))`", false),
        (StatementKind::Declare { .. }, _) if starts_with("declare ") || starts_with("typeset ") => {
            ("`declare`", false)
        }
        (_, Some("mapfile" | "readarray" | "shopt" | "pushd")) => ("a builtin of bash", false),
        _ if statement.own_words().any(|word| has_braces(word, text)) => ("`{a,b}`", false),
        _ if has_operator(&[",", "^"]) => ("`${a,,}`", false),
        _ if has_operator(&["/"]) => ("`${a/b/c}`", true),
        (_, Some("trap")) if statement.words().iter().any(|word| word.literal() == Some("ERR")) => ("`trap ERR`", true),
        _ if parts.any(|part| matches!(part.piece, PartKind::Process(_))) => ("`<( )`", true),
        (StatementKind::Test(words), _) if !words.is_empty() => ("`[[ ]]`", true),
        (StatementKind::Function { .. }, _) if starts_with("function ") => ("`function`", true),
        (_, Some("source")) => ("`source`", true),
        (_, Some("[" | "test")) if statement.words().iter().any(|word| word.literal() == Some("==")) => ("`==`", true),
        _ => return None,
    };
    Some(Bashism { what, is_in_busybox })
}

/// Whether the word has a variable's name in `${ }` that one of `operators` follows.
fn expands_with(word: &Word, text: &str, operators: &[&str]) -> bool {
    let names = word.parts.iter().filter_map(|part| match &part.piece {
        PartKind::Unknown(Some(name)) => Some(name),
        _ => None,
    });
    let written = text.get(word.span.clone()).unwrap_or_default();
    names.flat_map(|name| operators.iter().map(move |own| format!("${{{name}{own}"))).any(|own| written.contains(&own))
}

/// Whether the word has no quotes, and a list of plain words or a range of numbers in braces. The parser would also
/// expand a JSONPath such as `{.a,.b}`, which a script for `sh` means as it stands.
fn has_braces(word: &Word, text: &str) -> bool {
    let written = text.get(word.span.clone()).filter(|written| !written.contains(['"', '\'', '\\', '$', '\n']));
    let inside = written.and_then(|written| Some(written.split_once('{')?.1.split_once('}')?.0)).unwrap_or_default();
    let is_plain = |item: &str| item.chars().all(|letter| letter.is_ascii_alphanumeric() || letter == '-');
    [",", ".."].iter().any(|separator| inside.contains(separator) && inside.split(separator).all(is_plain))
}
