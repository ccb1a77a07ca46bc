//! The API calls that the runtime makes for a plan. The generated RBAC and the linter's view of a generated Job both
//! come from here. Tests against the API server's audit log check that the runtime agrees.

use kube::{
    kubectl::verbs::Action,
    types::{Type, Types},
};

use super::{
    guard::Check,
    job::JobPlan,
    selection::{MAX_NAMES_LISTED_SINGLY, Scope, Selection, Spare},
    step::{Step, Verb},
};
use crate::{
    config::{
        Condition, Text,
        step::{OnError, OnTimeout},
    },
    hooks::Marker,
};

/// The runtime passes manifests to kubectl, and does its own waiting.
const DELETE: Action = Action::Delete { waits: false };
const PATCH: Action = Action::Patch { from_manifest: true };

/// Whether a list call is repeated until it finds nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Polling {
    No,
    /// The Job goes on if objects remain.
    ForAWhile,
    UntilGone,
}

/// One kind of call in the Job's own cluster.
#[derive(Clone, Debug)]
pub struct ApiCall {
    /// `Get` is a list call. Any other action is on each of the objects that the list call before it has found.
    pub action: Action,
    pub objects: Selection,
    pub subresource: Option<&'static str>,
    pub spares: Vec<Spare>,
    pub polling: Polling,
    /// The Job goes on at once if its account may not make this call.
    pub is_optional: bool,
    pub when: Condition,
}

impl ApiCall {
    fn new(action: Action, objects: Selection, when: &Condition) -> Self {
        let (spares, when) = (Vec::new(), when.clone());
        Self { action, objects, subresource: None, spares, polling: Polling::No, is_optional: false, when }
    }

    /// The names that the API server sees in the calls. `None` if it sees any, or a list of the whole type.
    pub fn names(&self) -> Option<&[Text]> {
        let names = &self.objects.names[..];
        let lists_whole_type = self.action == Action::Get && names.len() > MAX_NAMES_LISTED_SINGLY;
        (!names.is_empty() && !lists_whole_type).then_some(names)
    }
}

impl JobPlan {
    /// In the order in which they are first made. Steps with `cluster` make none here.
    pub fn api_calls(&self) -> Vec<ApiCall> {
        let (mut calls, mut at_the_end) = (Vec::new(), Vec::new());
        for guard in &self.guards {
            let list = |objects| ApiCall::new(Action::Get, objects, &guard.when);
            match &guard.check {
                Check::NotRenamed | Check::NotMoved(_) => {}
                Check::ReleaseRemoved => calls.push(list(self.markers(&[Marker::Live]))),
                Check::InstallSucceeded { removes_markers } => {
                    let markers = self.markers(&[Marker::InstallBegun, Marker::Installed]);
                    calls.push(list(markers.clone()));
                    if *removes_markers {
                        at_the_end.push(ApiCall::new(DELETE, markers, &guard.when));
                    }
                }
                Check::OwnerDeleted(owner) => calls.push(list((**owner).clone())),
            }
        }
        for step in self.steps.iter().filter(|step| step.cluster.is_none()) {
            if step.selection.release.is_some() {
                let sample = ApiCall::new(Action::Get, self.markers(&[Marker::Sample]), &step.when);
                calls.push(ApiCall { is_optional: true, ..sample });
            }
            calls.extend(calls_of_step(step));
        }
        calls.extend(at_the_end);
        calls
    }

    fn markers(&self, markers: &[Marker]) -> Selection {
        let names = markers.iter().map(|marker| marker.name(&self.name_prefix)).collect();
        Selection { names, ..Selection::new(core_type("ConfigMap"), Scope::Own) }
    }
}

fn core_type(kind: &str) -> Type {
    Types::default().of("", kind)
}

fn calls_of_step(step: &Step) -> Vec<ApiCall> {
    let selection = &step.selection;
    let call = |action| ApiCall { spares: step.spares.clone(), ..ApiCall::new(action, selection.clone(), &step.when) };
    let polling = match (step.waits, step.on_timeout, step.on_error) {
        (false, ..) => Polling::No,
        (_, OnTimeout::Continue, _) | (_, _, OnError::Continue) => Polling::ForAWhile,
        _ => Polling::UntilGone,
    };
    let await_absence = ApiCall { polling, ..call(Action::Get) };
    let removes_finalizers = step.on_timeout == OnTimeout::RemoveFinalizers;
    match step.verb {
        Verb::Delete | Verb::DeleteDependentsFirst | Verb::DeleteWithClaims => {
            let mut calls = vec![await_absence, call(DELETE)];
            if removes_finalizers {
                calls.push(call(PATCH));
            }
            if step.verb == Verb::DeleteWithClaims {
                let claims = Selection::new(core_type("PersistentVolumeClaim"), selection.scope.clone());
                let claims = Selection { names: selection.names.clone(), labels: selection.labels.clone(), ..claims };
                calls.push(ApiCall::new(Action::Get, claims.clone(), &step.when));
                if removes_finalizers {
                    calls.push(ApiCall::new(PATCH, claims, &step.when));
                }
            }
            calls
        }
        Verb::RequireAbsent => vec![call(Action::Get)],
        Verb::WaitAbsent => vec![await_absence],
        Verb::Patch(_) | Verb::Suspend | Verb::RemoveFinalizers(_) => vec![call(Action::Get), call(PATCH)],
        Verb::Scale(_) => {
            let mut calls = vec![call(Action::Get), ApiCall { subresource: Some("scale"), ..call(PATCH) }];
            if step.waits && selection.of.namespaced {
                let pods = Selection::new(core_type("Pod"), selection.scope.clone());
                calls.push(ApiCall::new(Action::Get, pods, &step.when));
            }
            calls
        }
        // These need `cluster`.
        Verb::DrainVolumes | Verb::PurgeFlux { .. } => Vec::new(),
    }
}
