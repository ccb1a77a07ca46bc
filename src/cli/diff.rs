//! Changes as patches.

use std::path::Path;

use kube::secret;
use yaml::words;

use super::host::{Host, Stream};

/// A unified diff for `git apply`, without the values of Secrets. If the output is a terminal, control characters are escaped.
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
    let (old, new) = (old.unwrap_or(""), new.unwrap_or(""));
    let (masked_old, masked_new) = (secret::masked(old), secret::masked(new));
    let mut patch = String::new();
    // Less context may avoid a Secret's values. git needs one line of it.
    for context in [3, 2, 1] {
        let plain = formatter.fmt_patch(&options.set_context_len(context).create_patch(old, new)).to_string();
        patch = with_lines_of(&plain, &masked_old, &masked_new);
        if patch == plain {
            break;
        } else if context == 1 {
            let path = words::one_line(&path);
            host.print_error(&format!("note: the patch of {path} hides a Secret's values, so git cannot apply it\n"));
        }
    }
    if host.is_terminal(Stream::Output) { printable(&patch) } else { patch }
}

/// `patch`, with each of its lines taken from the same place in `old` or `new`.
fn with_lines_of(patch: &str, old: &str, new: &str) -> String {
    let [old, new] = [old, new].map(|text| text.split('\n').collect::<Vec<_>>());
    let (mut result, mut numbers) = (String::new(), None);
    for line in patch.split_inclusive('\n') {
        if let Some(ranges) = line.strip_prefix("@@ -") {
            let start = |range: &str| range.split([',', ' ']).next()?.parse::<usize>().ok();
            numbers = ranges.split_once('+').and_then(|(old, new)| start(old).zip(start(new)));
        }
        let (Some((in_old, in_new)), Some(sign @ (' ' | '-' | '+'))) = (&mut numbers, line.chars().next()) else {
            result += line;
            continue;
        };
        let own = if sign == '+' { new.get(*in_new - 1) } else { old.get(*in_old - 1) };
        result += &format!("{sign}{}\n", own.unwrap_or(&""));
        *in_old += usize::from(sign != '+');
        *in_new += usize::from(sign != '-');
    }
    result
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
