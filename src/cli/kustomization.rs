//! What the kustomizations around a file say of it. By default kustomize reads a file only from the kustomization's own
//! folder, or from one below it.

use std::path::Path;

use lint::report::Excerpt;
use yaml::{Tree, error::Error};

use super::{host::Host, inputs};

pub const NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// The kustomizations of the folders above `file`, each with its folder.
fn above<'a>(host: &'a dyn Host, file: &'a Path) -> impl Iterator<Item = (&'a Path, Tree)> {
    file.ancestors().skip(1).flat_map(move |folder| {
        NAMES.iter().filter_map(move |name| Some((folder, inputs::read_tree(host, &folder.join(name)).ok()?)))
    })
}

/// A patch looks like an object, but holds only some of the object's fields.
pub fn is_patch(host: &dyn Host, file: &Path) -> bool {
    above(host, file).any(|(folder, tree)| {
        tree.roots().any(|root| {
            let paths = root.get("patches").items().map(|patch| patch.get("path"));
            paths.chain(root.get("patchesStrategicMerge").items()).any(|path| folder.join(path.str()) == file)
        })
    })
}

/// The fault, and its line, if a kustomization lists the config `file`, or a folder that holds it, under `generators`.
pub fn listed_as_generator(host: &dyn Host, file: &Path) -> Option<(Error, Excerpt)> {
    above(host, file).find_map(|(folder, tree)| {
        let within = file.strip_prefix(folder).ok()?;
        let mut entries = tree.roots().flat_map(|root| root.get("generators").items());
        let entry =
            entries.find(|entry| entry.text().is_some_and(|path| within.starts_with(path.trim_start_matches("./"))))?;
        let message = format!(
            "{} is under `generators`, where kustomize gives it none of the resources, and renames its Jobs afterwards",
            inputs::shown(within)
        );
        Some((entry.error(message), Excerpt::of_line(&tree.name, &tree.text, entry.line())))
    })
}
