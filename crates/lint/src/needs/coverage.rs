//! Which types the delete hooks deal with.

use std::collections::{HashMap, HashSet};

use kube::{
    helm::Event,
    types::{CRD, Type},
};
use script::call::Call;

use crate::{
    model::{HookRun, Model},
    rbac::Grant,
};

const PATCHING: [&str; 2] = ["update", "patch"];
const CHANGING: [&str; 4] = ["update", "patch", "delete", "deletecollection"];

#[derive(Default)]
pub(super) struct Coverage<'m, 't> {
    /// By type, as in `widgets.example.com`.
    calls: HashMap<String, Vec<(Event, &'m Call<'t>)>>,
    /// The CRDs that a pre-delete hook deletes. `None` stands for any.
    deleted_crds: HashSet<Option<String>>,
    /// The permissions of the hooks that cannot be followed. Such a hook is taken to act on each type that they name.
    of_programs: Vec<(Event, &'m Grant<'t>)>,
}

impl<'m, 't> Coverage<'m, 't> {
    pub fn of(model: &'m Model<'_, 't>) -> Self {
        let mut coverage = Self::default();
        model.runs.iter().for_each(|run| coverage.add(run));
        coverage
    }

    fn add(&mut self, run: &'m HookRun<'t>) {
        for call in run.trace.calls.iter().filter(|call| call.uses_account && !call.is_only_logged) {
            let of = &call.request.of;
            self.calls.entry(of.qualified()).or_default().push((run.event, call));
            if run.event == Event::PreDelete && call.deletes() && of.is(CRD.0, CRD.1) {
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

    fn calls_on(&self, of: &Type) -> impl Iterator<Item = &(Event, &'m Call<'t>)> {
        self.calls.get(&of.qualified()).into_iter().flatten()
    }

    fn has_program(&self, of: &Type, event: Event, verbs: &[&str]) -> bool {
        self.of_programs.iter().any(|(own, grant)| *own == event && grant.rules_naming(of, verbs).next().is_some())
    }

    /// Whether a hook of one of these events deletes or changes objects of the type.
    pub fn changes(&self, of: &Type, events: &[Event]) -> bool {
        self.calls_on(of).any(|(event, call)| events.contains(event) && !call.request.action.changes_nothing())
            || events.iter().any(|event| self.has_program(of, *event, &CHANGING))
    }

    /// Whether a hook clears a custom type's objects out of the way, or refuses to go on while they exist. A call on
    /// one name counts only if the release has objects of the type, since nobody knows the names of users' objects.
    pub fn deals_with_objects_of(&self, of: &Type, has_own_objects: bool) -> bool {
        let deals = |(event, call): &(Event, &Call<'_>)| {
            // Once the operator has gone, only removing the finalizers helps.
            let is_in_time = *event == Event::PreDelete || !(call.deletes() || call.request.action.changes_nothing());
            is_in_time && (has_own_objects || call.known_name().is_none())
        };
        self.calls_on(of).any(deals)
            || self.has_program(of, Event::PreDelete, &CHANGING)
            || self.has_program(of, Event::PostDelete, &PATCHING)
            || [None, Some(of.qualified())].iter().any(|crd| self.deleted_crds.contains(crd))
    }
}
