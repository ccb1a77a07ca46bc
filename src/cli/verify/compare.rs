//! How the cluster differs from what it was before the install.

use std::collections::{BTreeMap, HashMap, HashSet};

use kube::types::RBAC_GROUP;

use super::{
    Stage,
    noise::{self, Ignored},
    seen::Seen,
    snapshot::{OwnerState, Snapshot},
};
use crate::cli::cluster::Key;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Stuck,
    Left,
    Collateral,
    Kept,
    /// From a `crds` folder.
    Definition,
    /// Kubernetes will delete it, and nothing can hold that up.
    Collecting,
}

impl Verdict {
    pub fn is_fault(self) -> bool {
        matches!(self, Self::Stuck | Self::Left | Self::Collateral)
    }
}

pub struct Difference<'s> {
    pub verdict: Verdict,
    pub seen: &'s Seen,
    /// When it came or, if it is collateral, when it went.
    pub stage: Stage,
    /// Another difference, whose removal takes this object along.
    pub goes_with: Option<&'s Seen>,
    /// There is a sign that it will go if it is given time.
    pub is_moving: bool,
}

/// All that is known before the uninstall.
pub struct History<'a> {
    pub ignored: &'a Ignored<'a>,
    /// The namespace that `verify` has created. It is in `before`.
    pub namespace: &'a str,
    /// The objects of the chart's `crds` folders.
    pub definitions: &'a [Key],
    pub before: Snapshot,
    /// The cluster at the end of each stage.
    pub stages: Vec<(Stage, Snapshot)>,
}

impl History<'_> {
    pub fn latest(&self) -> &Snapshot {
        self.stages.last().map_or(&self.before, |(_, snapshot)| snapshot)
    }

    /// The types of which nothing can be said.
    pub fn unlisted(&self, now: &Snapshot) -> BTreeMap<String, String> {
        self.before.unlisted.clone().into_iter().chain(now.unlisted.clone()).collect()
    }

    /// In the order of their verdicts and keys.
    pub fn differences<'s>(&'s self, now: &'s Snapshot) -> Vec<Difference<'s>> {
        let comparison = Comparison::new(self, now);
        let new = now.objects.values().filter_map(|seen| comparison.as_new(seen));
        let mut all: Vec<_> =
            new.chain(self.before.objects.values().filter_map(|old| comparison.as_lost(old))).collect();
        all.sort_by(|a, b| (a.verdict, &a.seen.key).cmp(&(b.verdict, &b.seen.key)));
        all
    }

    fn first_stage(&self, holds: impl Fn(&Snapshot) -> bool) -> Stage {
        self.stages.iter().find(|(_, snapshot)| holds(snapshot)).map_or(Stage::Uninstall, |(stage, _)| *stage)
    }
}

struct Comparison<'s> {
    history: &'s History<'s>,
    now: &'s Snapshot,
    old_by_key: HashMap<&'s Key, &'s Seen>,
    new_by_key: HashMap<&'s Key, &'s Seen>,
    /// The Namespaces and CRDs that would take a kept object along.
    holders_of_kept: HashSet<Key>,
    new_hooks: HashSet<&'s Key>,
}

fn namespace_of(seen: &Seen) -> Key {
    Key::new("", "Namespace", "", &seen.key.namespace)
}

fn definition_of(seen: &Seen) -> Key {
    Key::new("apiextensions.k8s.io", "CustomResourceDefinition", "", &seen.type_name())
}

impl<'s> Comparison<'s> {
    fn new(history: &'s History<'s>, now: &'s Snapshot) -> Self {
        let by_key = |snapshot: &'s Snapshot| snapshot.objects.values().map(|seen| (&seen.key, seen)).collect();
        let kept = now.objects.values().filter(|seen| seen.is_kept);
        let holders_of_kept = kept.flat_map(|seen| [namespace_of(seen), definition_of(seen)]).collect();
        let all = history.latest().objects.values().chain(now.objects.values());
        let is_new_hook =
            |seen: &&Seen| !seen.hook_events.is_empty() && !history.before.objects.contains_key(&seen.uid);
        let new_hooks = all.filter(is_new_hook).map(|seen| &seen.key).collect();
        Self { history, now, new_hooks, old_by_key: by_key(&history.before), new_by_key: by_key(now), holders_of_kept }
    }

    fn is_old(&self, seen: &Seen) -> bool {
        self.history.before.objects.contains_key(&seen.uid)
    }

    fn is_unharmed(&self, seen: &Seen) -> bool {
        self.is_old(seen) && self.now.objects.get(&seen.uid).is_some_and(|now| !now.is_leaving)
    }

    /// Whether the chart has no part in its coming or going, as with the pods of someone else's Deployment.
    fn is_noise(&self, seen: &Seen, within: &Snapshot) -> bool {
        let is_routine = |own: &Seen| {
            noise::is_replaceable(own)
                && own.key.namespace != self.history.namespace
                && within.lineage(own).skip(1).any(|owner| self.is_unharmed(owner))
        };
        // An autoscaler may add a Node for the release's pods.
        let is_new_node = |own: &Seen| own.key.is("", "Node") && !self.is_old(own);
        noise::is_derived(seen)
            || within.lineage(seen).any(|own| is_routine(own) || is_new_node(own) || self.history.ignored.has(own))
    }

    /// A hook that an earlier run has left is replaced by this run's. That is no loss, unless it may hold data.
    fn is_renewed_hook(&self, old: &Seen) -> bool {
        let holds_nothing =
            old.key.group == RBAC_GROUP || matches!(old.key.kind.as_str(), "ServiceAccount" | "Job" | "Pod");
        holds_nothing && !old.hook_events.is_empty() && self.new_hooks.contains(&old.key)
    }

    fn awaits_collector(&self, seen: &Seen, within: &Snapshot) -> bool {
        let is_gone = |owner| within.state_of(owner, seen, self.history.ignored) == OwnerState::Gone;
        !seen.owners.is_empty() && seen.owners.iter().all(is_gone)
    }

    /// The object, and those of its owners that are new too.
    fn new_lineage(&self, seen: &'s Seen) -> Vec<&'s Seen> {
        self.now.lineage(seen).take_while(|own| !self.is_old(own)).collect()
    }

    /// Whether Kubernetes is bound to delete it, though it has not begun to.
    fn is_doomed(&self, seen: &'s Seen) -> bool {
        let lineage = self.new_lineage(seen);
        let goes = |root: &&Seen| {
            self.awaits_collector(root, self.now)
                || (root.is_leaving && root.finalizers.is_empty())
                || (root.expires && root.has_ended)
        };
        lineage.last().is_some_and(goes) && !seen.is_retained() && !lineage.iter().any(|own| own.needs_operator())
    }

    fn is_kept(&self, seen: &'s Seen) -> bool {
        self.new_lineage(seen).iter().any(|own| own.is_kept) || self.holders_of_kept.contains(&seen.key)
    }

    fn verdict_on_new(&self, seen: &'s Seen) -> Verdict {
        let is_it = |key: &Key| seen.key.is(&key.group, &key.kind) && key.name == seen.key.name;
        if seen.is_leaving && !seen.finalizers.is_empty() {
            Verdict::Stuck
        } else if seen.is_leaving || self.is_doomed(seen) {
            Verdict::Collecting
        } else if self.history.definitions.iter().any(is_it) {
            Verdict::Definition
        } else if self.is_kept(seen) {
            Verdict::Kept
        } else {
            Verdict::Left
        }
    }

    fn is_moving(&self, seen: &Seen) -> bool {
        let may_exist = |owner| self.now.state_of(owner, seen, self.history.ignored) == OwnerState::MayExist;
        let is_orphan = !seen.owners.is_empty() && !seen.owners.iter().any(may_exist);
        let is_released = seen.is_reclaimed && seen.claim.is_some() && self.now.parent_of(seen).is_none();
        seen.is_leaving || is_orphan || is_released || (seen.expires && !seen.has_ended)
    }

    fn goes_with(&self, seen: &'s Seen) -> Option<&'s Seen> {
        let parent = self.now.parent_of(seen).filter(|parent| !self.is_old(parent) && !seen.is_retained());
        let namespace = self.new_by_key.get(&namespace_of(seen)).copied();
        parent.or(namespace.filter(|namespace| !self.is_old(namespace) && !self.is_kept(namespace)))
    }

    fn as_new(&self, seen: &'s Seen) -> Option<Difference<'s>> {
        // An object that was deleted and made again is reported once, as collateral.
        let replaces_old = self.old_by_key.get(&seen.key).is_some_and(|old| !self.is_renewed_hook(old));
        if self.is_old(seen) || replaces_old || !self.history.before.covers(seen) || self.is_noise(seen, self.now) {
            return None;
        }
        Some(Difference {
            verdict: self.verdict_on_new(seen),
            seen,
            stage: self.history.first_stage(|snapshot| snapshot.objects.contains_key(&seen.uid)),
            goes_with: self.goes_with(seen),
            is_moving: self.is_moving(seen),
        })
    }

    fn as_lost(&self, old: &'s Seen) -> Option<Difference<'s>> {
        let (before, now) = (&self.history.before, self.now.objects.get(&old.uid));
        if now.is_some_and(|now| !now.is_leaving && !self.awaits_collector(now, self.now)) {
            return None;
        }
        let was_on_its_way =
            before.lineage(old).any(|own| own.is_leaving || own.expires || self.awaits_collector(own, before))
                || self.old_by_key.get(&namespace_of(old)).is_some_and(|namespace| namespace.is_leaving);
        let is_ours = old.key.namespace == self.history.namespace
            || (old.key.is_namespace() && old.key.name == self.history.namespace);
        if is_ours || was_on_its_way || self.is_renewed_hook(old) || !self.now.covers(old) || self.is_noise(old, before)
        {
            return None;
        }
        let is_gone = |then: &Snapshot| then.covers(old) && then.objects.get(&old.uid).is_none_or(|it| it.is_leaving);
        Some(Difference {
            verdict: Verdict::Collateral,
            seen: now.unwrap_or(old),
            stage: self.history.first_stage(is_gone),
            goes_with: None,
            is_moving: false,
        })
    }
}
