//! Changes as patches.

use std::path::Path;

use yaml::words;

use super::host::{Host, Stream};

/// A unified diff for `git apply`. If the output is a terminal, control characters are escaped.
pub fn unified(path: &str, old: &str, new: &str, host: &dyn Host) -> String {
    of_file(path, Some(old), Some(new), host)
}

/// Like [`unified`], for a file that may be new (`old` is `None`) or removed (`new` is `None`).
pub fn of_file(path: &str, old: Option<&str>, new: Option<&str>, host: &dyn Host) -> String {
    let path = from_working_folder(Path::new(path), host).unwrap_or_else(|| path.to_owned());
    let name = |side, text: Option<&str>| {
        text.map_or("/dev/null".to_owned(), |_| format!("{side}/{}", path.trim_start_matches('/')))
    };
    let mut options = diffy::DiffOptions::new();
    options.set_original_filename(name("a", old)).set_modified_filename(name("b", new));
    let formatter = diffy::PatchFormatter::new().suppress_blank_empty(false);
    let patch = formatter.fmt_patch(&options.create_patch(old.unwrap_or(""), new.unwrap_or(""))).to_string();
    if host.is_terminal(Stream::Output) { printable(&patch) } else { patch }
}

/// git takes no path that is absolute or has `..` in it.
fn from_working_folder(path: &Path, host: &dyn Host) -> Option<String> {
    let new_file = || Some(host.canonical(path.parent()?).ok()?.join(path.file_name()?));
    let (file, here) = (host.canonical(path).ok().or_else(new_file)?, host.canonical(Path::new(".")).ok()?);
    Some(file.strip_prefix(here).ok()?.iter().map(|part| part.to_string_lossy()).collect::<Vec<_>>().join("/"))
}

/// A patch for reading, not for applying.
pub fn printable(patch: &str) -> String {
    words::printable(&patch.replace("\r\n", "\n"))
}
