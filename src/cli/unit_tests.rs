//! Finds the helm-unittest suites that `adopt` breaks. `.helmignore` usually hides them, so they are read apart.

use std::path::{Path, PathBuf};

use chart::{Files, adopt::Adoption};
use yaml::error::Error;

use super::{host::Host, inputs};

/// Suites are at most this far below the chart's folder.
const MAX_DEPTH: usize = 5;

/// A warning for each suite that names a template which loses a hook.
pub fn naming_changed_templates(host: &dyn Host, folder: &Path, files: &Files, adoption: &Adoption) -> Vec<Error> {
    let is_hand_written =
        |path: &str| files.files.get(path).is_some_and(|file| !chart::is_generated(&yaml::decode_lossy(&file.bytes)));
    let changed = adoption.changes.iter().filter(|(path, _)| is_hand_written(path));
    let changed: Vec<(&str, bool)> =
        changed.filter_map(|(path, new)| Some((path.strip_prefix("templates/")?, new.is_none()))).collect();
    let mut warnings = Vec::new();
    for path in yaml_files(host, folder, if changed.is_empty() { 0 } else { MAX_DEPTH }) {
        let bytes = inputs::read(host, &path).unwrap_or_default();
        let text = yaml::decode_lossy(&bytes);
        for (name, is_removed) in changed.iter().filter(|_| text.contains("asserts")) {
            let names_it = |line: &str| {
                let mut words = line.split([' ', '"', '\'', '[', ']', ',', '{', '}']);
                words.any(|word| word.trim_start_matches("./").trim_start_matches("templates/") == *name)
            };
            if let Some(index) = text.lines().position(names_it) {
                let fate = if *is_removed { "is removed" } else { "loses its hook" };
                let message =
                    format!("this helm-unittest suite names {name}, which {fate}; update or delete its tests");
                warnings.push(Error::at_line(&inputs::shown(&path), index + 1, message));
            }
        }
    }
    warnings
}

fn yaml_files(host: &dyn Host, folder: &Path, depth: usize) -> Vec<PathBuf> {
    let names = if depth == 0 { Vec::new() } else { inputs::list(host, folder).unwrap_or_default() };
    let is_searched = |name: &&PathBuf| {
        !name.to_string_lossy().starts_with('.')
            && (depth < MAX_DEPTH || !matches!(name.to_str(), Some("charts" | "crds")))
    };
    let files_at = |path: PathBuf| match host.is_file(&path) {
        true => Vec::from_iter(inputs::is_yaml_or_json(&path).then_some(path)),
        false => yaml_files(host, &path, depth - 1),
    };
    names.iter().filter(is_searched).map(|name| folder.join(name)).flat_map(files_at).collect()
}
