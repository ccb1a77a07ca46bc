//! How the cluster differs from what it was before the install.

use std::collections::{HashMap, HashSet};

use super::{history::History, noise, stage::Stage};
use crate::{
    key::Key,
    model::{LiveObject, OwnerState, Snapshot},
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Stuck,
    Left,
    Collateral,
    Kept,
    /// Made by `--others`, and still there.
    Others,
    /// From a `crds` folder.
    Definition,
    /// Kubernetes will delete the object, and no operator's finalizer can hold that up.
    Collecting,
}

impl Verdict {
    pub fn is_fault(self) -> bool {
        matches!(self, Self::Stuck | Self::Left | Self::Collateral)
    }
}

pub struct Difference<'s> {
    pub verdict: Verdict,
    pub object: &'s LiveObject,
    /// The stage in which the object appeared or, if it is collateral, was deleted.
    pub stage: Stage,
    /// Another reported object, whose deletion would also delete this object. For collateral, the CRD or Namespace
    /// that went too.
    pub goes_with: Option<&'s LiveObject>,
    /// There is a sign that the object will go if it is given time.
    pub may_still_go: bool,
}

impl History<'_> {
    /// In the order of their verdicts and keys.
    pub fn differences<'s>(&'s self, now: &'s Snapshot) -> Vec<Difference<'s>> {
        let comparison = SnapshotComparison::new(self, now);
        let new = now.objects.values().filter_map(|object| comparison.as_new(object));
        let taken_along = self.latest().objects.values().filter(|object| comparison.was_taken_along(object));
        let lost = comparison.old_by_key.values().copied().chain(taken_along).filter_map(|it| comparison.as_lost(it));
        let mut all: Vec<_> = new.chain(lost).collect();
        all.sort_by(|a, b| (a.verdict, &a.object.key).cmp(&(b.verdict, &b.object.key)));
        all
    }
}

struct SnapshotComparison<'s> {
    history: &'s History<'s>,
    now: &'s Snapshot,
    /// What must stay: all that was there before the install, and what `--others` has made.
    old_by_key: HashMap<&'s Key, &'s LiveObject>,
    new_by_key: HashMap<&'s Key, &'s LiveObject>,
    /// The Namespaces and CRDs that would take a kept object along.
    holders_of_kept: HashSet<Key>,
    new_hooks: HashSet<&'s Key>,
    /// The Namespaces and CRDs that the uninstall has deleted.
    deleted_holders: HashMap<&'s Key, &'s LiveObject>,
}

impl<'s> SnapshotComparison<'s> {
    fn new(history: &'s History<'s>, now: &'s Snapshot) -> Self {
        let with_key = |object: &'s LiveObject| (&object.key, object);
        let in_stages = history.stages.iter().flat_map(|(_, then)| then.objects.values());
        let others = in_stages.filter(|object| history.others.contains(&object.uid));
        let is_deleted = |object: &&LiveObject| now.objects.get(&object.uid).is_none_or(LiveObject::is_terminating);
        let holders = history.latest().objects.values().filter(|object| object.key.cascades());
        let kept = now.objects.values().filter(|object| object.is_kept);
        let holders_of_kept = kept.flat_map(|object| [object.namespace_key(), object.definition_key()]).collect();
        let all = history.latest().objects.values().chain(now.objects.values());
        let is_new_hook =
            |object: &&LiveObject| !object.hook_events.is_empty() && !history.before.objects.contains_key(&object.uid);
        let new_hooks = all.filter(is_new_hook).map(|object| &object.key).collect();
        Self {
            history,
            now,
            new_hooks,
            holders_of_kept,
            old_by_key: others.chain(history.before.objects.values()).map(with_key).collect(),
            new_by_key: now.objects.values().map(with_key).collect(),
            deleted_holders: holders.filter(is_deleted).map(with_key).collect(),
        }
    }

    fn is_old(&self, object: &LiveObject) -> bool {
        self.history.before.objects.contains_key(&object.uid) || self.history.others.contains(&object.uid)
    }

    /// Whether a kept object, or one of the exercise, has gone only because its CRD or Namespace has. A Namespace that
    /// the exercise made is itself the chart's to remove, with its content.
    fn was_taken_along(&self, object: &LiveObject) -> bool {
        let (history, outlook) = (self.history, &self.history.outlook);
        let is_chart_wide =
            |key: &Key| self.deleted_holders.get(key).is_some_and(|it| !history.stage_of(it).is_users());
        outlook.goes_with_holder.get(&object.uid).copied().unwrap_or(outlook.has_unread_hooks)
            && [object.definition_key(), object.namespace_key()].iter().any(is_chart_wide)
            && !self.is_old(object)
            && (object.is_kept || !history.is_the_releases(object))
            && !self.now.objects.contains_key(&object.uid)
    }

    fn is_unharmed(&self, object: &LiveObject) -> bool {
        self.is_old(object) && self.now.objects.get(&object.uid).is_some_and(|now| !now.is_terminating())
    }

    /// Whether the object comes or goes regardless of the chart, as the pods of someone else's Deployment do.
    fn is_noise(&self, object: &LiveObject, within: &Snapshot) -> bool {
        let is_routine = |own: &LiveObject| {
            noise::is_replaceable(own)
                && own.key.namespace != self.history.namespace
                && within.lineage(own).skip(1).any(|owner| self.is_unharmed(owner))
        };
        // An autoscaler may add a Node for the release's pods.
        let is_new_node = |own: &LiveObject| own.key.is("", "Node") && !self.is_old(own);
        noise::is_derived(object)
            || within.lineage(object).any(|own| is_routine(own) || is_new_node(own) || self.history.ignored.has(own))
    }

    /// Whether `old` is a hook object that an earlier run left and this run replaced. That is no loss, unless the
    /// object may hold data.
    fn is_renewed_hook(&self, old: &LiveObject) -> bool {
        !kube::may_hold_data(&old.key.group, &old.key.kind)
            && !old.hook_events.is_empty()
            && self.new_hooks.contains(&old.key)
    }

    fn awaits_collector(&self, object: &LiveObject, within: &Snapshot) -> bool {
        let is_gone = |owner| within.state_of(owner, object) == OwnerState::Gone;
        !object.owners.is_empty() && object.owners.iter().all(is_gone)
    }

    /// The object, and those of its owners that are new too.
    fn new_lineage(&self, object: &'s LiveObject) -> Vec<&'s LiveObject> {
        self.now.lineage(object).take_while(|own| !self.is_old(own)).collect()
    }

    /// Whether Kubernetes is bound to delete the object, although the object is not terminating yet.
    fn will_be_collected(&self, object: &'s LiveObject) -> bool {
        let lineage = self.new_lineage(object);
        let goes = |root: &&LiveObject| {
            self.awaits_collector(root, self.now)
                || (root.is_terminating() && root.finalizers.is_empty())
                || (root.expires && root.has_ended)
        };
        lineage.last().is_some_and(goes) && !object.is_retained() && !lineage.iter().any(|own| own.needs_operator())
    }

    fn is_kept(&self, object: &'s LiveObject) -> bool {
        self.new_lineage(object).iter().any(|own| own.is_kept) || self.holders_of_kept.contains(&object.key)
    }

    fn verdict_on_new(&self, object: &'s LiveObject) -> Verdict {
        let is_it = |key: &Key| object.key.is(&key.group, &key.kind) && key.name == object.key.name;
        if self.history.others.contains(&object.uid) {
            Verdict::Others
        } else if object.is_terminating() && !object.finalizers.is_empty() {
            Verdict::Stuck
        } else if object.is_terminating() || self.will_be_collected(object) {
            Verdict::Collecting
        } else if self.history.definitions.iter().any(is_it) {
            Verdict::Definition
        } else if self.is_kept(object) {
            Verdict::Kept
        } else {
            Verdict::Left
        }
    }

    fn may_still_go(&self, object: &LiveObject) -> bool {
        let may_exist = |owner| self.now.state_of(owner, object) == OwnerState::MayExist;
        let is_orphan = !object.owners.is_empty() && !object.owners.iter().any(may_exist);
        let is_released = object.is_reclaimed && object.claim.is_some() && self.now.parent_of(object).is_none();
        object.is_terminating() || is_orphan || is_released || (object.expires && !object.has_ended)
    }

    fn goes_with(&self, object: &'s LiveObject) -> Option<&'s LiveObject> {
        let parent = self.now.parent_of(object).filter(|parent| !self.is_old(parent) && !object.is_retained());
        let namespace = self.new_by_key.get(&object.namespace_key()).copied();
        parent.or(namespace.filter(|namespace| !self.is_old(namespace) && !self.is_kept(namespace)))
    }

    fn as_new(&self, object: &'s LiveObject) -> Option<Difference<'s>> {
        // An object that was deleted and made again is reported once, as collateral.
        let replaces_old = self.old_by_key.get(&object.key).is_some_and(|old| !self.is_renewed_hook(old));
        let is_still_others = self.history.others.contains(&object.uid) && !self.has_lost(object);
        // Kubernetes and other controllers take Leases at any time.
        let is_strangers_lease = object.key.is_lease() && !self.history.is_releases_lease(&object.key);
        if ((self.is_old(object) || replaces_old) && !is_still_others)
            || is_strangers_lease
            || !self.history.before.covers(&object.key)
            || self.is_noise(object, self.now)
        {
            return None;
        }
        Some(Difference {
            verdict: self.verdict_on_new(object),
            object,
            stage: self.history.stage_of(object),
            goes_with: self.goes_with(object),
            may_still_go: self.may_still_go(object),
        })
    }

    fn has_lost(&self, object: &LiveObject) -> bool {
        self.now.objects.get(&object.uid).is_none_or(|now| now.is_terminating() || self.awaits_collector(now, self.now))
    }

    fn as_lost(&self, old: &'s LiveObject) -> Option<Difference<'s>> {
        if !self.has_lost(old) {
            return None;
        }
        let is_from_run = !self.history.before.objects.contains_key(&old.uid);
        let before = if is_from_run { self.history.latest() } else { &self.history.before };
        let is_going = |own: &LiveObject| own.is_terminating() || own.expires || self.awaits_collector(own, before);
        let was_already_going = before.lineage(old).any(is_going)
            || self.old_by_key.get(&old.namespace_key()).is_some_and(|namespace| namespace.is_terminating());
        let is_ours = (old.key.namespace == self.history.namespace && !is_from_run)
            || (old.key.is_namespace() && old.key.name == self.history.namespace);
        if is_ours
            || was_already_going
            || self.is_renewed_hook(old)
            || !self.now.covers(&old.key)
            || self.is_noise(old, before)
        {
            return None;
        }
        let holders = [old.definition_key(), old.namespace_key()];
        Some(Difference {
            verdict: Verdict::Collateral,
            object: self.now.objects.get(&old.uid).unwrap_or(old),
            stage: self.history.last_stage_of(old),
            goes_with: holders.iter().find_map(|key| self.deleted_holders.get(key).copied()),
            may_still_go: false,
        })
    }
}
