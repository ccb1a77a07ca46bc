//! Which types the delete hooks deal with.

use std::collections::HashSet;

use kube::{
    helm::Event,
    types::{CRD, Type},
};

use crate::{
    model::{HookRun, Model},
    rbac::Grant,
};

/// Types are given as in `widgets.example.com`.
#[derive(Default)]
pub(super) struct Coverage<'m> {
    changed: HashSet<(Event, String)>,
    /// The types at which a pre-delete hook looks, as one does that refuses the uninstall or waits.
    watched: HashSet<String>,
    /// The CRDs that a pre-delete hook deletes. `None` stands for any.
    deleted_crds: HashSet<Option<String>>,
    /// The permissions of the hooks that cannot be followed. Such a hook is taken to do all that it may.
    of_programs: Vec<(Event, &'m Grant<'m>)>,
}

impl<'m> Coverage<'m> {
    pub fn of(model: &'m Model<'_, '_>) -> Self {
        let mut coverage = Self::default();
        model.runs.iter().for_each(|run| coverage.add(run));
        coverage
    }

    fn add(&mut self, run: &'m HookRun<'_>) {
        let is_early = run.event == Event::PreDelete;
        for call in run.trace.calls.iter().filter(|call| call.uses_account) {
            let of = &call.request.of;
            if !call.request.action.changes_nothing() {
                self.changed.insert((run.event, of.qualified()));
            } else if is_early && !call.is_only_logged {
                self.watched.insert(of.qualified());
            }
            if is_early && call.deletes() && of.is(CRD.0, CRD.1) {
                match call.possible_names(&run.trace.calls) {
                    Some(names) => self.deleted_crds.extend(names.into_iter().map(|name| Some(name.to_owned()))),
                    None => self.deleted_crds.extend([None]),
                }
            }
        }
        if !run.trace.unfollowed.is_empty() {
            self.of_programs.extend(run.grants.iter().map(|grant| (run.event, grant)));
        }
    }

    /// Whether a hook of one of these events deletes or changes objects of the type.
    pub fn changes(&self, of: &Type, events: &[Event]) -> bool {
        let may_change = |(event, grant): &(Event, &Grant<'_>)| {
            events.contains(event) && grant.may_allow(&["delete", "deletecollection", "update", "patch"], of)
        };
        events.iter().any(|event| self.changed.contains(&(*event, of.qualified())))
            || self.of_programs.iter().any(may_change)
    }

    /// Whether a hook clears a custom type's objects out of the way, or refuses to go on while they exist.
    pub fn deals_with_objects_of(&self, of: &Type) -> bool {
        let name = of.qualified();
        self.changes(of, &Event::BOTH)
            || self.watched.contains(&name)
            || [None, Some(name)].iter().any(|crd| self.deleted_crds.contains(crd))
    }
}
