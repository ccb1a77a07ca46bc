//! The API calls that the runtime makes for a plan. The generated RBAC and the linter's view of a generated Job both
//! come from here. Tests against the API server's audit log check that the runtime agrees.

use kube::{
    helm::Event,
    kubectl::verbs::Action,
    types::{APPLICATION, HELM_RELEASE, Origin, Type, Types},
};

use super::{
    job::JobPlan,
    selection::{MAX_NAMES_LISTED_SINGLY, Scope, Selection, Spare, Usage},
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
pub(super) const DELETE: Action = Action::Delete { waits: false };
pub(super) const PATCH: Action = Action::Patch { from_manifest: true };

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
    pub action: Action,
    /// A `Get` of one object at a time, and not a list call. A change is of each object that a list call has found.
    pub is_by_name: bool,
    pub objects: Selection,
    pub subresource: Option<&'static str>,
    pub spares: Vec<Spare>,
    pub polling: Polling,
    /// The Job goes on at once if its account may not make this call.
    pub is_optional: bool,
    pub when: Condition,
}

impl ApiCall {
    pub(super) fn new(action: Action, objects: Selection, when: &Condition) -> Self {
        let (spares, when) = (Vec::new(), when.clone());
        let is_by_name = action != Action::Get;
        Self { action, is_by_name, objects, subresource: None, spares, polling: Polling::No, is_optional: false, when }
    }

    fn get_by_name(objects: Selection, when: &Condition) -> Self {
        Self { is_by_name: true, ..Self::new(Action::Get, objects, when) }
    }

    /// The names that the API server sees in the calls. `None` if it sees any, or a list of the whole type.
    pub fn names(&self) -> Option<&[Text]> {
        let names = &self.objects.names[..];
        let lists_whole_type = !self.is_by_name && names.len() > MAX_NAMES_LISTED_SINGLY;
        (!names.is_empty() && !lists_whole_type).then_some(names)
    }
}

impl JobPlan {
    /// With which every Job finds out about its release, and leaves a record. In a chart, the fixed templates grant them.
    pub fn calls_on_markers(&self) -> Vec<ApiCall> {
        use Marker::{InstallBegun, Installed, Live, Record};
        let Some(settings) = self.meant().and_then(|meant| meant.settings.as_ref()) else { return Vec::new() };
        let call = |action, objects| ApiCall::new(action, objects, &Condition::ALWAYS);
        let all = |group, kind| Selection::new(Types::default().of(group, kind), Scope::Own);
        let markers = |markers: &[Marker]| Selection {
            names: markers.iter().map(|marker| marker.name(&self.name_prefix)).collect(),
            ..all("", "ConfigMap")
        };
        vec![
            call(Action::Get, all("batch", "Job")),
            call(Action::Get, markers(&[Live, Record, InstallBegun, Installed])),
            match settings.other_job {
                Some(Event::PostDelete) => call(PATCH, markers(&[Record])),
                _ => call(DELETE, markers(&[Record, InstallBegun, Installed])),
            },
            call(Action::Create, all("", "Event")),
        ]
    }

    /// With which a Job asks the release's HelmRelease or Application. In a chart, the fixed templates grant them.
    pub fn calls_on_applier(&self) -> Vec<ApiCall> {
        let Some(settings) = self.meant().and_then(|meant| meant.settings.as_ref()) else { return Vec::new() };
        // A post-delete Job goes by the pre-delete Job's record, or under Argo CD by the live marker.
        let asked = [
            (APPLICATION, settings.asks_argocd && self.event == Event::PreDelete),
            (HELM_RELEASE, settings.asks_flux && settings.other_job != Some(Event::PreDelete)),
        ];
        let call = |((group, kind), _)| {
            let objects = Selection::new(Types::default().of(group, kind), settings.owner_scope.clone());
            ApiCall::get_by_name(objects, &Condition::ALWAYS)
        };
        asked.into_iter().filter(|(_, is_asked)| *is_asked).map(call).collect()
    }

    /// For the config's `owner` and its steps. Steps with `cluster` make none here.
    pub fn calls_of_config(&self) -> Vec<ApiCall> {
        let owner = self.meant().and_then(|meant| meant.owner.clone());
        let mut calls: Vec<ApiCall> =
            owner.map(|owner| ApiCall::get_by_name(owner, &Condition::ALWAYS)).into_iter().collect();
        let asks_an_owner = self.meant().map_or(Condition::NEVER, |meant| meant.asks_an_owner());
        for step in self.steps.iter().filter(|step| step.cluster.is_none()) {
            calls.extend(calls_of_step(step));
            let when = Condition::all([step.when.clone(), asks_an_owner.clone()]);
            if step.verb != Verb::RequireAbsent && when != Condition::NEVER {
                let call = |holder| ApiCall { is_optional: true, ..ApiCall::get_by_name(holder, &when) };
                calls.extend(holders(&step.selection).into_iter().map(call));
            }
        }
        calls
    }
}

/// The CRD and the Namespaces with which Helm may delete the selected objects. A step in the Job's own namespace asks
/// for neither, so that the namespace's admin can grant its permissions.
fn holders(selection: &Selection) -> Vec<Selection> {
    let (mut holders, namespaces) = (Vec::new(), |scope| Selection::new(core_type("Namespace"), scope));
    if matches!(selection.scope, Scope::AllNamespaces | Scope::Cluster) && selection.of.origin != Origin::BuiltIn {
        let of = Types::default().of("apiextensions.k8s.io", "CustomResourceDefinition");
        holders.push(Selection { names: vec![selection.of.qualified().into()], ..Selection::new(of, Scope::Cluster) });
    }
    match &selection.scope {
        // A Role can allow reading its own Namespace.
        Scope::Namespace(name) => {
            holders.push(Selection { names: vec![name.clone()], ..namespaces(selection.scope.clone()) })
        }
        Scope::AllNamespaces => holders.push(namespaces(Scope::Cluster)),
        Scope::Own | Scope::Cluster => {}
    }
    holders
}

/// What a step lists to see whether its objects are in use.
fn users(step: &Step) -> Vec<Selection> {
    let (selection, types) = (&step.selection, Types::default());
    match Usage::of(&selection.of).filter(|usage| step.spares.contains(&Spare::InUse(*usage))) {
        None => Vec::new(),
        Some(Usage::Mounted) => {
            let workloads = [("", "Pod"), ("apps", "StatefulSet"), ("apps", "Deployment"), ("batch", "CronJob")];
            workloads.map(|(group, kind)| Selection::new(types.of(group, kind), selection.scope.clone())).into()
        }
        Some(Usage::HasObjects) => {
            let objects_of = |crd: &Text| {
                let (plural, group) = crd.known()?.split_once('.')?;
                Some(Selection::new(types.by_plural(group, plural), Scope::AllNamespaces))
            };
            selection.names.iter().chain(&step.known_crds).filter_map(objects_of).collect()
        }
        // Not by a Role in each Namespace: Helm could not make that in one that is missing or being deleted.
        Some(Usage::HoldsKeptClaim) => vec![Selection::new(core_type("PersistentVolumeClaim"), Scope::AllNamespaces)],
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
            let users = users(step).into_iter().map(|users| ApiCall::new(Action::Get, users, &step.when));
            let mut calls: Vec<ApiCall> = users.chain([await_absence, call(DELETE)]).collect();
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
