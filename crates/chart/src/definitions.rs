//! The chart's CRDs, against which the paths of `where` and `merge` are checked.

use kube::types::{Origin, Types};
use spec::config::{Teardown, step::Step};
use yaml::Tree;

use crate::Files;

/// The chart's rendering, and then its `crds` files, which count even if it does not render or a subchart is off. Empty
/// if no step names a field of a custom kind.
pub fn for_paths(config: &Teardown<'_>, files: &Files, render: impl FnOnce() -> Option<Tree>) -> Vec<Tree> {
    let is_built_in = |step: &Step<'_>| {
        step.type_name().is_some_and(|of| Types::default().of(&of.gvk.group, &of.gvk.kind).origin == Origin::BuiltIn)
    };
    let names_fields = |step: &Step<'_>| step.node.get("where").exists() || step.node.get("merge").exists();
    let steps = config.all_steps().filter(|step| names_fields(step) && !is_built_in(step));
    let kinds: Vec<&str> = steps.filter_map(|step| Some(step.objects()?.0)).collect();
    if kinds.is_empty() {
        return Vec::new();
    }
    let may_define_one = |bytes: &[u8]| kinds.iter().any(|kind| yaml::decode_lossy(bytes).contains(kind));
    let stored = files.definitions().filter(|(_, file)| may_define_one(&file.bytes));
    render().into_iter().chain(stored.filter_map(|(path, _)| files.parsed(path)?.ok())).collect()
}
