//! Finding and reading the files that a command is given.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::{Host, krmignore::IgnoreList};
use crate::{
    chart::Files,
    kube::kpt::KPTFILE,
    yaml::{self, MAX_INPUT_BYTES, Tree},
};

pub const STDIN: &str = "<stdin>";
/// Deeper than any real tree; a link to its own parent ends here.
const MAX_FOLDER_DEPTH: usize = 32;

pub fn shown(path: &Path) -> String {
    let path = path.strip_prefix("./").ok().filter(|rest| !rest.as_os_str().is_empty()).unwrap_or(path);
    path.display().to_string()
}

/// For reading, with quotes around a word that has a space.
pub fn shown_command(command: &[String]) -> String {
    let word = |word: &String| {
        if word.is_empty() || word.contains(char::is_whitespace) { format!("{word:?}") } else { word.clone() }
    };
    command.iter().map(word).collect::<Vec<_>>().join(" ")
}

/// One byte past the limit is read, so that decoding can tell that it was passed.
pub fn read(host: &dyn Host, path: &Path) -> Result<Vec<u8>> {
    host.read(Some(path), MAX_INPUT_BYTES + 1).with_context(|| format!("{}: cannot read it", shown(path)))
}

pub fn read_stdin(host: &dyn Host) -> Result<Vec<u8>> {
    host.read(None, MAX_INPUT_BYTES + 1).context("cannot read standard input")
}

pub fn read_tree(host: &dyn Host, path: &Path) -> Result<Tree> {
    Ok(Tree::read(&shown(path), read(host, path)?)?)
}

pub fn write(host: &dyn Host, path: &Path, bytes: &[u8]) -> Result<()> {
    host.write(path, bytes).with_context(|| format!("{}: cannot write it, so it is unchanged", shown(path)))
}

pub fn is_folder(host: &dyn Host, path: &Path) -> Result<bool> {
    host.is_folder(path).with_context(|| format!("{}: cannot read it", shown(path)))
}

pub fn exists(host: &dyn Host, path: &Path) -> bool {
    host.is_folder(path).is_ok()
}

pub fn is_chart(host: &dyn Host, folder: &Path) -> bool {
    exists(host, &folder.join("Chart.yaml"))
}

/// The nearest chart that `path` is, or lies in.
pub fn enclosing_chart(host: &dyn Host, path: &Path) -> Option<PathBuf> {
    let or_here = |folder: &Path| if folder.as_os_str().is_empty() { PathBuf::from(".") } else { folder.to_owned() };
    let as_written = path
        .ancestors()
        .take_while(|folder| folder.file_name().is_some() || !path.starts_with("..") || *folder == path);
    as_written
        .map(or_here)
        .find(|folder| is_chart(host, folder))
        .or_else(|| host.canonical(path).ok()?.ancestors().find(|folder| is_chart(host, folder)).map(Path::to_owned))
}

/// The files below `folder`, sorted. A folder that `is_whole` is listed itself instead of its files.
fn walk(host: &dyn Host, folder: &Path, is_whole: &dyn Fn(&Path) -> bool, depth: usize) -> Result<Vec<PathBuf>> {
    if depth > MAX_FOLDER_DEPTH {
        bail!("{}: folders nest more than {MAX_FOLDER_DEPTH} deep; does a link lead to its own parent?", shown(folder));
    }
    let mut names = host.list(folder).with_context(|| format!("{}: cannot list it", shown(folder)))?;
    names.sort();
    let mut found = Vec::new();
    for name in names {
        let path = folder.join(&name);
        match host.is_folder(&path) {
            Ok(true) if name.to_string_lossy().starts_with('.') => {}
            Ok(true) if !is_whole(&path) => found.extend(walk(host, &path, is_whole, depth + 1)?),
            Ok(_) => found.push(path),
            // A link to nothing.
            Err(_) => {}
        }
    }
    Ok(found)
}

pub fn has_extension(path: &Path, extensions: &[&str]) -> bool {
    path.extension().is_some_and(|own| extensions.iter().any(|extension| own.eq_ignore_ascii_case(extension)))
}

/// The charts, the Kptfiles, and the YAML and JSON files outside charts, below `folder`.
pub fn charts_and_manifests(host: &dyn Host, folder: &Path) -> Result<Vec<PathBuf>> {
    let mut found = walk(host, folder, &|folder| is_chart(host, folder), 0)?;
    // kpt never applies what a package's `.krmignore` lists.
    for list in found.clone().iter().filter(|path| path.ends_with(".krmignore")) {
        let package = list.parent().unwrap_or(folder);
        if exists(host, &package.join(KPTFILE)) {
            let ignored = IgnoreList::parse(&shown(list), &yaml::decode(&shown(list), read(host, list)?)?.0)?;
            found.retain(|path| !path.strip_prefix(package).is_ok_and(|within| ignored.has(within)));
        }
    }
    let is_hidden = |path: &Path| path.file_name().is_some_and(|name| name.to_string_lossy().starts_with('.'));
    let is_manifest = |path: &Path| has_extension(path, &["yaml", "yml", "json"]) && !is_hidden(path);
    found.retain(|path| is_chart(host, path) || path.ends_with(KPTFILE) || is_manifest(path));
    Ok(found)
}

/// Whether a file that was found in a folder holds objects for a cluster, unlike values or a kustomization.
pub fn holds_manifests(tree: &Tree) -> bool {
    tree.roots().any(|root| {
        let (api_version, kind) = (root.get("apiVersion").str(), root.get("kind").str());
        let is_cut_off = || {
            let keys = root.entries();
            !keys.is_empty() && keys.iter().all(|(key, _)| matches!(key.str(), "apiVersion" | "kind"))
        };
        ((!kind.is_empty() && !api_version.is_empty()) || is_cut_off())
            && !api_version.starts_with("kustomize.config.k8s.io/")
            && kind != "Kptfile"
    })
}

/// A chart's folder or archive.
pub fn read_chart(host: &dyn Host, path: &Path) -> Result<Files> {
    if !is_folder(host, path)? {
        return Ok(Files::from_archive(&shown(path), &read(host, path)?)?);
    }
    let mut files = Vec::new();
    for file in walk(host, path, &|_| false, 0)? {
        let parts = file.strip_prefix(path).unwrap_or(&file).iter().map(|part| part.to_string_lossy());
        files.push((parts.collect::<Vec<_>>().join("/"), shown(&file), read(host, &file)?));
    }
    Ok(Files::from_folder(&shown(path), files)?)
}
