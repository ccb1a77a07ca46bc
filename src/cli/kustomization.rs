//! Which files are kustomize's patches. A patch looks like an object, but holds only some of the object's fields.

use std::path::Path;

use super::{host::Host, inputs};

pub const NAMES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// By default kustomize reads a patch only from the kustomization's own folder, or from one below it.
pub fn is_patch(host: &dyn Host, file: &Path) -> bool {
    file.ancestors().skip(1).any(|folder| {
        let mut trees = NAMES.iter().filter_map(|name| inputs::read_tree(host, &folder.join(name)).ok());
        trees.any(|tree| {
            tree.roots().any(|root| {
                let paths = root.get("patches").items().map(|patch| patch.get("path"));
                paths.chain(root.get("patchesStrategicMerge").items()).any(|path| folder.join(path.str()) == file)
            })
        })
    })
}
