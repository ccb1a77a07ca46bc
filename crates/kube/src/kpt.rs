//! What kpt's annotations and files tell of a package.

use yaml::Node;

use crate::Object;
pub use crate::object::{KPTFILE, is_kptfile};

const PACKAGE: &str = "internal.config.kubernetes.io/package-path";

/// Whether the object is the inventory in which `kpt live` records what was applied. An inventory may be in any
/// namespace.
pub fn is_inventory(object: &Object<'_>) -> bool {
    object.is("kpt.dev", "ResourceGroup")
}

/// Whether kpt shows the function only the objects that pass the Kptfile's `selectors` and `exclude`.
pub fn is_filtered(object: &Object<'_>) -> bool {
    let keys = ["internal.config.k8s.io/kpt-resource-id", "internal.config.kubernetes.io/kpt-resource-id"];
    keys.iter().any(|key| object.annotation(key).exists())
}

/// The path of the object's file, from kpt's annotation or else from the file that was read.
fn path_of<'t>(object: &Object<'t>) -> &'t str {
    object.host_path().unwrap_or(&object.node.tree.name)
}

/// The folders of the input's packages, each ending in a separator unless it is empty.
pub fn packages<'t>(objects: impl IntoIterator<Item = Object<'t>>) -> Vec<&'t str> {
    objects
        .into_iter()
        .filter(is_kptfile)
        .map(|kptfile| path_of(&kptfile).strip_suffix(KPTFILE).unwrap_or(""))
        .collect()
}

/// Whether the object is in the package of this folder, or in one of that package's subpackages.
pub fn is_within(object: &Object<'_>, package: &str) -> bool {
    path_of(object).starts_with(package)
}

/// The innermost of `packages` that contains the object.
pub fn package_of<'p>(object: &Object<'_>, packages: &[&'p str]) -> Option<&'p str> {
    packages.iter().copied().filter(|package| is_within(object, package)).max_by_key(|package| package.len())
}

/// The objects of the root package. kpt passes a package together with its subpackages, whose objects are left out.
pub fn of_root_package<'o, 't>(objects: &'o [Object<'t>]) -> impl Iterator<Item = &'o Object<'t>> {
    // `fn render` gives paths relative to each package, and names the package in an annotation. `fn eval` and a folder
    // give paths relative to the root.
    let named = |object: &Object<'t>| object.annotation(PACKAGE).text();
    let root = objects.iter().filter_map(named).min_by_key(|path| path.len());
    let mut inner = packages(objects.iter().copied());
    let is_from_kpt = objects.first().is_some_and(|object| object.host_path().is_some());
    let outermost = inner.iter().copied().min_by_key(|folder| folder.len()).filter(|_| !is_from_kpt).unwrap_or("");
    inner.retain(|folder| *folder != outermost && folder.starts_with(outermost));
    objects
        .iter()
        .filter(move |object| named(object).is_none_or(|own| Some(own) == root) && package_of(object, &inner).is_none())
}

/// The name in the root package's `package-context.yaml`.
pub fn package_name<'t>(objects: &[Object<'t>]) -> Option<Node<'t>> {
    let contexts =
        of_root_package(objects).filter(|object| object.is("", "ConfigMap") && object.name == "kptfile.kpt.dev");
    // `render` reads no Kptfiles, and the root's file has the shortest path.
    Some(contexts.min_by_key(|object| object.node.tree.name.len())?.node.at("data.name"))
}

/// Whether kpt, kustomize or Helm put this annotation on an object for its own bookkeeping.
pub fn is_host_annotation(key: &str) -> bool {
    const PREFIXES: [&str; 7] = [
        "internal.config.kubernetes.io/",
        "internal.kpt.dev/",
        "config.kubernetes.io/path",
        "config.kubernetes.io/index",
        "config.k8s.io/id",
        "kustomize.config.k8s.io/id",
        "postrenderer.helm.sh/",
    ];
    PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}
