//! The objects that a delete hook would act on now.

use std::rc::Rc;

use anyhow::Result;
use kube::{helm::Event, types::Type};
use lint::model::HookRun;
use serde::Deserialize;
use serde_json::Value;
use spec::plan::Spare;

use super::{
    release::{HookSet, Release},
    script_targets, step_targets,
};
use crate::{
    client::{Cluster, Query, ServedType},
    key::Key,
    model::{LiveObject, Snapshot},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Effect {
    Deletes,
    /// The hook fails if any of the objects is left.
    RequiresAbsence,
    RemovesFinalizers,
    /// The hook removes the finalizers of the objects that outlast its wait.
    Forces,
}

/// What one step or call selects.
pub struct Targets {
    pub effect: Effect,
    pub uids: Vec<String>,
    /// `None` for a hand-written call, which spares nothing. Those that depend on what has gone before are not applied
    /// yet.
    pub spares: Option<Vec<Spare>>,
    /// A hand-written call that takes every object of its type, which shows nothing of whose those are.
    pub is_blanket: bool,
}

pub struct HookTargets {
    pub hook: Key,
    pub event: Event,
    pub targets: Vec<Targets>,
    /// Why the hook may do more than that.
    pub unread: Vec<String>,
    /// One of those reasons, if it is about a delete of Namespaces or CRDs.
    pub hidden_cascade: Option<String>,
    /// Why the hook is bound to fail in this cluster.
    pub failure: Option<String>,
}

impl HookTargets {
    /// Notes a delete whose objects are not known.
    pub fn miss_delete(&mut self, of: &Type, reason: String) {
        if Key::new(&of.group, &of.kind, "", "").cascades() {
            self.hidden_cascade = Some(reason.clone());
        }
        self.unread.push(reason);
    }
}

/// Finds a hook's targets, and adds those that it lacks to the snapshot.
pub struct TargetFinder<'a> {
    pub cluster: &'a Cluster<'a>,
    pub release: &'a Release<'a>,
    pub snapshot: &'a mut Snapshot,
}

impl TargetFinder<'_> {
    pub fn of_hooks(&mut self, hooks: &HookSet<'_>, event: Event) -> Result<Vec<HookTargets>> {
        hooks.runs(event).map(|run| self.of_run(run)).collect()
    }

    fn of_run(&mut self, run: &HookRun<'_>) -> Result<HookTargets> {
        let mut found = HookTargets {
            hook: self.release.key_of(&run.job),
            event: run.event,
            targets: Vec::new(),
            unread: Vec::new(),
            hidden_cascade: None,
            failure: None,
        };
        match &run.plan {
            Some(plan) => step_targets::find(self, run, plan, &mut found),
            None => script_targets::find(self, run, &mut found),
        }
        self.cluster.session.fail_if_interrupted()?;
        found.unread.sort();
        found.unread.dedup();
        Ok(found)
    }

    /// The uids of the listed objects that `is_selected`, which also gets each as it was sent. The error is a reason
    /// for [`HookTargets::unread`].
    pub fn select(
        &mut self,
        of: &Rc<ServedType>,
        query: Query<'_>,
        is_selected: impl Fn(&LiveObject, &Value) -> bool,
    ) -> Result<Vec<String>, String> {
        let query = Query { is_whole: query.is_whole || LiveObject::needs_whole(of), ..query };
        let keep = |sent: Value| {
            let object = LiveObject::new(of, Deserialize::deserialize(&sent).ok()?);
            is_selected(&object, &sent).then_some(object)
        };
        let mut objects = self.cluster.list_of(of, query, keep).map_err(|error| format!("{error:#}"))?;
        objects.sort_by(|a, b| a.key.cmp(&b.key));
        let uids = objects.iter().map(|object| object.uid.clone()).collect();
        self.snapshot.add(objects);
        Ok(uids)
    }
}
