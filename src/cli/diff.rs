//! Changes as patches.

use std::path::Path;

use super::{Host, Stream};
use crate::words;

/// A unified diff for `git apply`. On a terminal, what it would act on is escaped.
pub fn unified(path: &str, old: &str, new: &str, host: &dyn Host) -> String {
    let path = from_working_folder(path, host).unwrap_or_else(|| path.to_owned());
    let path = path.trim_start_matches('/');
    let mut options = diffy::DiffOptions::new();
    options.set_original_filename(format!("a/{path}")).set_modified_filename(format!("b/{path}"));
    let formatter = diffy::PatchFormatter::new().suppress_blank_empty(false);
    let patch = formatter.fmt_patch(&options.create_patch(old, new)).to_string();
    if host.is_terminal(Stream::Output) { printable(&patch) } else { patch }
}

/// git takes no path that is absolute or has `..` in it.
fn from_working_folder(path: &str, host: &dyn Host) -> Option<String> {
    let (file, here) = (host.canonical(Path::new(path)).ok()?, host.canonical(Path::new(".")).ok()?);
    Some(file.strip_prefix(here).ok()?.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/"))
}

/// A patch for reading, not for applying.
pub fn printable(patch: &str) -> String {
    words::printable(&patch.replace("\r\n", "\n"))
}
