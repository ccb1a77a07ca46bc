//! What kpt's annotations and files tell of a package.

use super::Object;

const PACKAGE: &str = "internal.config.kubernetes.io/package-path";

pub fn is_kptfile(object: &Object<'_>) -> bool {
    object.is("kpt.dev", "Kptfile")
}

/// The record that `kpt live` keeps of what it has applied. It may lie in any namespace.
pub fn is_inventory(object: &Object<'_>) -> bool {
    object.is("kpt.dev", "ResourceGroup")
}

/// Whether kpt shows the function only the objects that pass the Kptfile's `selectors` and `exclude`.
pub fn is_filtered(object: &Object<'_>) -> bool {
    let keys = ["internal.config.k8s.io/kpt-resource-id", "internal.config.kubernetes.io/kpt-resource-id"];
    keys.iter().any(|key| object.annotation(key).exists())
}

/// kpt passes a package together with its subpackages. This leaves those out.
pub fn of_root_package<'o, 't>(objects: &'o [Object<'t>]) -> impl Iterator<Item = &'o Object<'t>> {
    let package = |object: &Object<'t>| object.annotation(PACKAGE).text();
    let root = objects.iter().filter_map(package).min_by_key(|path| path.len());
    let kptfiles = objects.iter().filter(|object| is_kptfile(object));
    let folders: Vec<&str> = kptfiles.filter_map(|kptfile| kptfile.host_path()?.strip_suffix("Kptfile")).collect();
    // `fn render` gives paths within each package, and `fn eval` from the root.
    objects.iter().filter(move |object| {
        let is_below =
            |folder: &&str| !folder.is_empty() && object.host_path().is_some_and(|path| path.starts_with(folder));
        package(object).is_none_or(|own| Some(own) == root) && !folders.iter().any(is_below)
    })
}

/// The ConfigMap of the root package's `package-context.yaml`.
pub fn package_context<'o, 't>(objects: &'o [Object<'t>]) -> Option<&'o Object<'t>> {
    let contexts =
        of_root_package(objects).filter(|object| object.is("", "ConfigMap") && object.name == "kptfile.kpt.dev");
    // Files that are read from a folder have no annotations, and the root's has the shortest path.
    contexts.min_by_key(|object| object.node.tree.name.len())
}
