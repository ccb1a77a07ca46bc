//! Playing the stages of an uninstall through on the model of the cluster.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use kube::{
    helm::{BEFORE_CREATION, Event, ON_SUCCESS},
    types::CDI_GROUP,
};
use kube_core::Status;
use spec::plan::{Spare, Usage};

use super::{
    losses::Sanction,
    release::Release,
    targets::{Effect, HookTargets, Targets},
};
use crate::{
    client::{Cluster, unless},
    key::Key,
    model::{Cascade, Edge, Graph, LiveObject, RecordLabels, Users},
    report::Entry,
};

/// What starts a deletion.
#[derive(Clone, PartialEq, Eq)]
pub enum Deleter {
    Hook(Event, Key),
    /// Helm deletes a hook's own objects, by their delete policy.
    HookPolicy(Event),
    Helm,
    /// Helm's records and the teardown's markers go last.
    End,
}

impl Deleter {
    pub fn is_before_helm(&self) -> bool {
        matches!(self, Self::Hook(Event::PreDelete, _) | Self::HookPolicy(Event::PreDelete))
    }
}

pub struct Simulation<'a, 's> {
    release: &'a Release<'a>,
    graph: &'a Graph<'s>,
    users: Users<'a>,
    pub cascade: Cascade<'a, 's>,
    /// One for each casualty.
    pub deleters: Vec<Deleter>,
    /// The objects that something names for deletion.
    pub sanctions: Vec<(&'s LiveObject, Sanction)>,
    /// The uids of the objects whose finalizers a hook removes.
    pub freed: HashSet<String>,
    /// Those of them that lose their finalizers without a wait.
    pub stripped: HashSet<String>,
    /// The uids of the objects at which a `requireAbsent` step stops.
    pub in_the_way: HashSet<String>,
    pub blocked: Vec<Entry>,
}

impl<'a, 's> Simulation<'a, 's> {
    pub fn new(release: &'a Release<'a>, graph: &'a Graph<'s>, cluster: &'a Cluster<'a>) -> Self {
        let (deleters, sanctions, freed, stripped, in_the_way, blocked) = Default::default();
        let (users, cascade) = (Users::new(cluster), Cascade::new(graph));
        Self { release, graph, users, cascade, deleters, sanctions, freed, stripped, in_the_way, blocked }
    }

    fn delete(&mut self, objects: Vec<&'s LiveObject>, deleter: Deleter) {
        self.cascade.delete(objects);
        self.deleters.resize(self.cascade.casualties.len(), deleter);
    }

    fn delete_by_name(&mut self, objects: Vec<&'s LiveObject>, deleter: Deleter, sanction: Sanction) {
        self.sanctions.extend(objects.iter().map(|object| (*object, sanction)));
        self.delete(objects, deleter);
    }

    pub fn delete_manifest(&mut self) {
        let live = self.release.deletable.iter().filter_map(|object| self.graph.find(&self.release.key_of(object)));
        // Helm does not delete twice.
        let live = live.filter(|object| !self.release.record.is_uninstalled() || object.is_terminating());
        self.delete_by_name(live.collect(), Deleter::Helm, Sanction::Unaware);
    }

    /// Helm deletes whatever has a hook's name, but never a CRD.
    pub fn replace_hook_objects(&mut self, event: Event) {
        let hooks = self
            .release
            .stored
            .made_at(event)
            .filter(|(_, it)| it.has_policy(BEFORE_CREATION) || it.has_policy(ON_SUCCESS));
        let live = hooks.filter_map(|(object, _)| self.graph.find(&self.release.key_of(object)));
        self.delete(live.filter(|object| !object.key.is_definition()).collect(), Deleter::HookPolicy(event));
    }

    pub fn delete_records(&mut self) {
        let release = self.release;
        let records = self.graph.objects().filter_map(RecordLabels::of).filter(|it| it.release == *release.stored_as);
        let has_job = Event::BOTH.iter().any(|event| release.stored.runs(*event).any(|run| run.job.is_generated()));
        let generated = release.kept.iter().chain(&release.stored.hooks).filter(|it| has_job && it.is_generated());
        let markers = generated.filter_map(|object| self.graph.find(&release.key_of(object)));
        self.delete_by_name(records.map(|it| it.record).chain(markers).collect(), Deleter::End, Sanction::Deliberate);
    }

    pub fn run_hooks(&mut self, hooks: &[HookTargets]) -> Result<()> {
        for (hook, targets) in hooks.iter().flat_map(|hook| hook.targets.iter().map(move |targets| (hook, targets))) {
            let remaining = targets.uids.iter().filter(|uid| !self.cascade.takes(uid));
            let remaining: Vec<&'s LiveObject> = remaining.map(|uid| &self.graph.snapshot.objects[uid]).collect();
            match (targets.effect, &remaining[..]) {
                (Effect::Forces, _) => self.freed.extend(targets.uids.iter().cloned()),
                (Effect::RemovesFinalizers, _) => {
                    self.freed.extend(targets.uids.iter().cloned());
                    self.stripped.extend(targets.uids.iter().cloned());
                }
                (Effect::RequiresAbsence, []) => {}
                (Effect::RequiresAbsence, [first, ..]) => {
                    self.in_the_way.extend(remaining.iter().map(|object| object.uid.clone()));
                    let all = remaining.len();
                    self.blocked
                        .push(Entry::new(&hook.hook, format!("it fails while {} exists ({all} in all)", first.key)));
                }
                (Effect::Deletes, _) => {
                    let mut going = Vec::new();
                    for object in remaining {
                        if !self.is_spared(object, targets, &hook.hook)? {
                            going.push(object);
                        }
                    }
                    let sanction = if targets.spares.is_some() { Sanction::Deliberate } else { Sanction::Unaware };
                    let is_named =
                        |it: &&&LiveObject| !targets.is_blanket || it.key.namespace == self.release.name.namespace;
                    self.sanctions.extend(going.iter().filter(is_named).map(|object| (*object, sanction)));
                    self.delete(going, Deleter::Hook(hook.event, hook.hook.clone()));
                }
            }
        }
        Ok(())
    }

    /// By uid, each claim that goes although a workload that stays uses it, with that workload.
    pub fn claims_in_use(&mut self) -> Result<HashMap<&'s str, Key>> {
        let mut in_use = HashMap::new();
        for claim in self.cascade.casualties.iter().map(|it| it.object).filter(|it| it.key.is_claim()) {
            let users = unless(self.users.of(&claim.key), Status::is_forbidden)?.unwrap_or_default();
            let is_leaving = |uid: &str| {
                self.cascade.takes(uid) || self.graph.snapshot.objects.get(uid).is_none_or(LiveObject::is_terminating)
            };
            let user = users.into_iter().find(|user| !user.is_finished && !is_leaving(&user.uid));
            in_use.extend(user.map(|user| (claim.uid.as_str(), user.key)));
        }
        Ok(in_use)
    }

    /// The reasons of a generated step that depend on other objects.
    fn is_spared(&mut self, object: &'s LiveObject, targets: &Targets, hook: &Key) -> Result<bool> {
        let claim = Key::new("", "PersistentVolumeClaim", &object.key.namespace, &object.key.name);
        let staying = self.graph.dependents(object).iter().filter(|(_, dependent)| !self.cascade.takes(&dependent.uid));
        for spare in targets.spares.iter().flatten() {
            let holds = match spare {
                Spare::Kept if object.key.is(CDI_GROUP, "DataVolume") => {
                    self.graph.find(&claim).is_some_and(|it| it.is_kept)
                }
                Spare::InUse(Usage::HasObjects) => {
                    staying.clone().any(|(edge, it)| *edge == Edge::Definition && !it.is_terminating())
                }
                Spare::InUse(Usage::HoldsKeptClaim) => staying.clone().any(|(_, it)| it.key.is_claim() && it.is_kept),
                Spare::InUse(Usage::Mounted) => {
                    let user = self.users.of(&claim)?.into_iter().find(|user| !self.cascade.takes(&user.uid));
                    let wait = |user: Key| format!("it waits in vain to delete {}, which {user} uses", object.key);
                    self.blocked.extend(user.as_ref().map(|user| Entry::new(hook, wait(user.key.clone()))));
                    user.is_some()
                }
                _ => false,
            };
            if holds {
                return Ok(true);
            }
        }
        Ok(false)
    }
}
