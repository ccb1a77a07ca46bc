//! The names that only this run has. A controller may name its objects after them, and a step must not hold one.

use std::collections::HashSet;

use kube::types::SYSTEM_NAMESPACES;

use super::history::History;
use crate::key::Key;

/// Those of the custom resources that the user's commands have made, of their namespaces, and of pods with a random
/// name.
pub struct PassingNames<'h>(HashSet<&'h str>);

impl<'h> PassingNames<'h> {
    pub fn of(history: &'h History<'_>) -> Self {
        let objects = || history.latest().objects.values();
        let crds: HashSet<&Key> = objects().map(|object| &object.key).filter(|key| key.is_definition()).collect();
        let mut names = HashSet::new();
        for object in objects().filter(|it| !history.before.objects.contains_key(&it.uid)) {
            let is_users = object.owners.is_empty() && history.stage_of(object).is_users();
            if is_users && crds.contains(&object.definition_key()) {
                names.extend([object.key.name.as_str(), &object.key.namespace]);
            } else if object.key.is("", "Pod") && object.owners.iter().any(|owner| owner.kind != "StatefulSet") {
                names.insert(&object.key.name);
            }
        }
        // A variable stands for these.
        let is_the_releases = |name: &str| has_part(name, history.release) || has_part(name, history.namespace);
        names.retain(|name| !is_the_releases(name) && !name.is_empty() && !SYSTEM_NAMESPACES.contains(name));
        Self(names)
    }

    /// Whether the object is named after one of them. A custom resource is not named after itself.
    pub fn are_in(&self, key: &Key) -> bool {
        let is_itself = |name: &str| name == key.name && key.group.contains('.');
        self.0.iter().any(|name| !is_itself(name) && has_part(&key.name, name))
    }
}

/// Whether `part` is in `name`, between dashes, dots or its ends.
pub fn has_part(name: &str, part: &str) -> bool {
    let dashed = |text: &str| format!("-{}-", text.replace('.', "-"));
    dashed(name).contains(&dashed(part))
}
