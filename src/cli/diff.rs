//! Changes as patches.

use crate::words;

/// A unified diff for `git apply`. On a terminal, what it would act on is escaped.
pub fn unified(path: &str, old: &str, new: &str, for_terminal: bool) -> String {
    let path = path.trim_start_matches('/');
    let mut options = diffy::DiffOptions::new();
    options.set_original_filename(format!("a/{path}")).set_modified_filename(format!("b/{path}"));
    let formatter = diffy::PatchFormatter::new().suppress_blank_empty(false);
    let patch = formatter.fmt_patch(&options.create_patch(old, new)).to_string();
    if for_terminal { printable(&patch) } else { patch }
}

/// A patch for reading, not for applying.
pub fn printable(patch: &str) -> String {
    words::printable(&patch.replace("\r\n", "\n"))
}
