//! Changes as patches.

use crate::words;

/// A unified diff for `git apply`. On a terminal, what it would act on is escaped.
pub fn unified(path: &str, old: &str, new: &str, for_terminal: bool) -> String {
    let path = path.trim_start_matches('/');
    let diff = similar::TextDiff::from_lines(old, new);
    let patch = diff.unified_diff().header(&format!("a/{path}"), &format!("b/{path}")).to_string();
    if for_terminal { printable(&patch) } else { patch }
}

/// A patch for reading, not for applying.
pub fn printable(patch: &str) -> String {
    words::printable(&patch.replace("\r\n", "\n"))
}
