//! Detects a config that was written for a kustomize base, and is used on an overlay that renames objects.
//!
//! Hooks that are generated after the overlay have the right names themselves. Only the object names in their steps
//! show the mistake.

use std::collections::HashSet;

use kube::kpt;
use spec::plan::Guard;

use crate::model::{HookRun, InputObject, Model};

pub const ADVICE: &str = "give the overlay a config with its own names, or use `fromInput`. If the name is meant as it \
                          stands, set `onRename: run`";

/// The kinds that kustomize's `namePrefix` and `nameSuffix` leave alone.
const NEVER_RENAMED: [&str; 3] = ["Namespace", "CustomResourceDefinition", "APIService"];

/// Describes an object that the Job changes by name, if the input has that name only with a prefix or suffix that all
/// of the input's objects share.
pub fn find(model: &Model<'_, '_>, run: &HookRun<'_>) -> Option<String> {
    if !run.guards().contains(&Guard::NotRenamed) {
        return None;
    }
    let calls = &run.trace.calls;
    let mut named = HashSet::new();
    for call in calls.iter().filter(|call| call.uses_account && !call.request.action.changes_nothing()) {
        let kind = call.request.of.kind.as_str();
        named.extend(call.possible_names(calls).into_iter().flatten().map(|name| (kind, name)));
    }
    model.objects.iter().for_each(|object| _ = named.remove(&(object.kind, object.name)));

    let is_renamable = |object: &&InputObject<'_>| {
        !object.is_generated() && !kpt::is_inventory(object) && !NEVER_RENAMED.contains(&object.kind)
    };
    let objects: Vec<&InputObject<'_>> = model.objects.iter().filter(is_renamable).collect();
    // A generated ConfigMap has a hash after its suffix.
    let all_have =
        |prefix, suffix| objects.iter().all(|object| object.name.starts_with(prefix) && object.name.contains(suffix));
    objects.iter().find_map(|object| {
        let (_, name, _) = cuts(object.name)
            .find(|(prefix, name, suffix)| named.contains(&(object.kind, *name)) && all_have(*prefix, *suffix))?;
        Some(format!(
            "{} acts on {} {name:?}, but the input has only {:?}, so that may be another environment's",
            run.job.title(),
            object.kind,
            object.name
        ))
    })
}

/// Each way to read `name` as a prefix, a shorter name and a suffix, with hyphens between them.
fn cuts(name: &str) -> impl Iterator<Item = (&str, &str, &str)> {
    /// Bounds the work on a name that is all hyphens.
    const MAX_HYPHENS: usize = 16;
    let hyphens = move || name.match_indices('-').map(|(position, _)| position).take(MAX_HYPHENS);
    let starts = [0].into_iter().chain(hyphens().map(|position| position + 1));
    starts.flat_map(move |start| {
        let ends = hyphens().chain([name.len()]).filter(move |end| *end > start);
        ends.map(move |end| (&name[..start], &name[start..end], &name[end..]))
    })
}
