//! The shell functions in `shell/`, and the words of a script.

use std::sync::LazyLock;

const FILES: [&str; 11] = [
    include_str!("shell/job.sh"),
    include_str!("shell/select.sh"),
    include_str!("shell/patch.sh"),
    include_str!("shell/delete.sh"),
    include_str!("shell/data_volumes.sh"),
    include_str!("shell/owner.sh"),
    include_str!("shell/cluster.sh"),
    include_str!("shell/drain_volumes.sh"),
    include_str!("shell/purge_flux.sh"),
    include_str!("shell/sweep.sh"),
    include_str!("shell/judge.sh"),
];

struct Function {
    name: &'static str,
    /// With its comment.
    text: &'static str,
}

/// Empty lines separate the functions of a file, so a function holds none.
static FUNCTIONS: LazyLock<Vec<Function>> = LazyLock::new(|| {
    let function = |text: &'static str| {
        let name = text.lines().find_map(|line| line.strip_suffix("() {"))?;
        Some(Function { name, text: text.trim_end() })
    };
    FILES.iter().flat_map(|file| file.split("\n\n")).filter_map(function).collect()
});

/// The functions that `main` calls, directly or not, each followed by an empty line.
pub fn functions_for(main: &str) -> String {
    let mut used = vec![false; FUNCTIONS.len()];
    let mut unread = vec![main];
    while let Some(text) = unread.pop() {
        for word in commands(text) {
            if let Some(index) = FUNCTIONS.iter().position(|function| function.name == word)
                && !std::mem::replace(&mut used[index], true)
            {
                unread.push(FUNCTIONS[index].text);
            }
        }
    }
    FUNCTIONS.iter().zip(used).filter(|(_, used)| *used).flat_map(|(function, _)| [function.text, "\n\n"]).collect()
}

/// The words of `text` that stand where a command can.
fn commands(text: &str) -> impl Iterator<Item = &str> {
    let code = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    code.flat_map(|line| line.split(['|', '&', ';', '(', ')', '{'])).filter_map(|piece| {
        piece
            .split_whitespace()
            .find(|word| !matches!(*word, "if" | "elif" | "until" | "while" | "then" | "else" | "!" | "trap"))
    })
}

/// `text` as one shell word.
pub fn quote(text: &str) -> String {
    if !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:".contains(c)) && !is_keyword(text) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', r"'\''"))
    }
}

/// shellcheck takes these for a forgotten semicolon.
fn is_keyword(word: &str) -> bool {
    matches!(word, "do" | "done" | "then" | "else" | "fi" | "esac")
}

/// A call of `function`, with one argument to a line if they are many.
pub fn call(function: &str, arguments: &[impl AsRef<str>]) -> String {
    let words = arguments.iter().map(|argument| quote(argument.as_ref()));
    let words: Vec<String> = std::iter::once(function.to_owned()).chain(words).collect();
    words.join(if arguments.len() > 4 { " \\\n  " } else { " " })
}
