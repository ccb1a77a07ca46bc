//! What the cluster held at each stage of a run, and whose it was.

use std::collections::{BTreeMap, HashSet};

use super::{
    noise::IgnoreList, outlook::Outlook, passing_names::has_part, rendered_chart::RenderedChart, stage::Stage,
};
use crate::{
    key::Key,
    model::{LiveObject, Snapshot},
};

/// All that is known before the uninstall.
pub struct History<'a> {
    pub ignored: &'a IgnoreList<'a>,
    /// The namespace that `verify` has created. The snapshot `before` already holds this namespace.
    pub namespace: &'a str,
    pub release: &'a str,
    /// The objects of the chart's `crds` folders.
    pub definitions: &'a [Key],
    pub rendered: &'a RenderedChart,
    pub before: Snapshot,
    /// The cluster at the end of each stage.
    pub stages: Vec<(Stage, Snapshot)>,
    /// The uids of what `--others` has made.
    pub others: HashSet<String>,
    pub outlook: Outlook,
}

impl History<'_> {
    pub fn latest(&self) -> &Snapshot {
        self.stages.last().map_or(&self.before, |(_, snapshot)| snapshot)
    }

    /// The types that could not be listed before the install or now, each with the cause.
    pub fn unlisted(&self, now: &Snapshot) -> BTreeMap<String, String> {
        self.before.unlisted.clone().into_iter().chain(now.unlisted.clone()).collect()
    }

    /// The stage in which a new object appeared.
    pub fn stage_of(&self, object: &LiveObject) -> Stage {
        let first = self.stages.iter().find(|(_, then)| then.objects.contains_key(&object.uid));
        first.map_or(Stage::Uninstall, |(stage, _)| *stage)
    }

    /// The stage in which an object that has gone was deleted.
    pub fn last_stage_of(&self, object: &LiveObject) -> Stage {
        let was_there = |then: &Snapshot| then.objects.get(&object.uid).is_some_and(|it| !it.is_terminating());
        let is_old = was_there(&self.before);
        let mut since_made = self.stages.iter().skip_while(|(_, then)| !is_old && !was_there(then));
        let first_without = since_made.find(|(_, then)| then.covers(&object.key) && !was_there(then));
        first_without.map_or(Stage::Uninstall, |(stage, _)| *stage)
    }

    /// `None` unless the object was made during the run, and was still there for the uninstall.
    pub fn stage_that_made(&self, key: &Key) -> Option<Stage> {
        let object = self.latest().objects.values().find(|object| object.key == *key)?;
        (!self.before.objects.contains_key(&object.uid)).then(|| self.stage_of(object))
    }

    /// Whether the release has made the object, or one of its owners, without any help from the user's commands. A
    /// controller may take its Lease at any time.
    pub fn is_the_releases(&self, object: &LiveObject) -> bool {
        let is_installed =
            |own: &LiveObject| !self.before.objects.contains_key(&own.uid) && self.stage_of(own) <= Stage::Install;
        self.is_releases_lease(&object.key) || self.latest().lineage(object).any(is_installed)
    }

    pub fn is_releases_lease(&self, key: &Key) -> bool {
        let has_its_name = self.rendered.given_names.contains(&key.name) || has_part(&key.name, self.release);
        let is_in_its_namespace =
            key.namespace == self.namespace || self.rendered.used_namespaces.contains(&key.namespace);
        key.is_lease() && (is_in_its_namespace || has_its_name)
    }

    /// Called once the stage of `--others` has ended.
    pub fn give_new_objects_to_others(&mut self) {
        let is_theirs = |it: &&LiveObject| !self.before.objects.contains_key(&it.uid) && !self.is_the_releases(it);
        self.others = self.latest().objects.values().filter(is_theirs).map(|object| object.uid.clone()).collect();
    }

    /// Whether the exercise has used one of the chart's CRDs to make the object, as any user would.
    pub fn is_users_object(&self, object: &LiveObject, made_in: Stage) -> bool {
        made_in == Stage::Exercise && object.owners.is_empty() && self.rendered.crds.contains(&object.definition_key())
    }

    /// The chart's CRDs of which the cluster never held an object.
    pub fn unused_crds(&self) -> Vec<&Key> {
        let objects = self.stages.iter().flat_map(|(_, then)| then.objects.values());
        let used: HashSet<Key> =
            objects.filter(|it| it.key.group.contains('.')).map(LiveObject::definition_key).collect();
        self.rendered.crds.iter().filter(|crd| !used.contains(crd)).collect()
    }
}
