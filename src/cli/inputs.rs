//! Reading the files that a command is given.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use yaml::{MAX_INPUT_BYTES, Tree, words};

use super::host::Host;

pub const STDIN: &str = "<stdin>";

pub fn shown(path: &Path) -> String {
    let path = path.strip_prefix("./").ok().filter(|rest| !rest.as_os_str().is_empty()).unwrap_or(path);
    path.display().to_string()
}

/// Makes an absolute path relative to the working folder, if the path lies below that folder.
pub fn from_here(host: &dyn Host, path: &Path) -> PathBuf {
    let here = host.canonical(Path::new(".")).unwrap_or_default();
    Path::new(".").join(path.strip_prefix(here).unwrap_or(path))
}

pub fn folder_of(path: &Path) -> PathBuf {
    Path::new(".").join(path.parent().unwrap_or(Path::new("")))
}

pub fn say_skipped(host: &dyn Host, shown: &str, reason: &str) {
    host.print_error(&format!("{}: skipped, since {reason}\n", words::one_line(shown)));
}

/// Reads a file that the user has not named. Opening a pipe would wait until something writes to it.
pub fn read(host: &dyn Host, path: &Path) -> Result<Vec<u8>> {
    if !host.is_file(path) && host.is_folder(path).is_ok_and(|is_folder| !is_folder) {
        bail!("{}: cannot read it: not a regular file", shown(path));
    }
    read_named(host, path)
}

/// Also reads a pipe. Reads one byte past the size limit, so that decoding can tell that the file is too large.
pub fn read_named(host: &dyn Host, path: &Path) -> Result<Vec<u8>> {
    host.read(Some(path), MAX_INPUT_BYTES + 1).with_context(|| format!("{}: cannot read it", shown(path)))
}

pub fn read_stdin(host: &dyn Host) -> Result<Vec<u8>> {
    host.read(None, MAX_INPUT_BYTES + 1).context("cannot read standard input")
}

pub fn read_tree(host: &dyn Host, path: &Path) -> Result<Tree> {
    Ok(Tree::read(&shown(path), read(host, path)?)?)
}

pub fn read_named_tree(host: &dyn Host, path: &Path) -> Result<Tree> {
    Ok(Tree::read(&shown(path), read_named(host, path)?)?)
}

pub fn is_folder(host: &dyn Host, path: &Path) -> Result<bool> {
    host.is_folder(path).with_context(|| format!("{}: cannot read it", shown(path)))
}

pub fn exists(host: &dyn Host, path: &Path) -> bool {
    host.is_folder(path).is_ok()
}

/// The names in a folder, sorted.
pub fn list(host: &dyn Host, folder: &Path) -> Result<Vec<PathBuf>> {
    let mut names = host.list(folder).with_context(|| format!("{}: cannot list it", shown(folder)))?;
    names.sort();
    Ok(names)
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}

pub fn is_yaml_or_json(path: &Path) -> bool {
    has_extension(path, &["yaml", "yml", "json"])
}
