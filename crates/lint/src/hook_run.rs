//! One run of a delete hook that has a pod.

use std::collections::BTreeMap;

use kube::{Object, helm::Event};
use script::{Trace, call::Call};
use spec::plan::{Guard, JobPlan};
use yaml::Node;

use crate::{
    pod::Pod,
    rbac::{Denial, DenialCause, Grant},
    timeline::Presence,
};

/// An object that a hook's pod needs in order to start.
pub struct Dependency<'t> {
    pub kind: &'static str,
    pub name: Node<'t>,
    /// The position and presence of the best definition in the input. `None` if the input has no definition.
    pub found: Option<(usize, Presence)>,
}

impl Dependency<'_> {
    /// Whether it is in the pod's namespace, and in the core API group.
    pub fn is_in_core_group(&self) -> bool {
        matches!(self.kind, "ServiceAccount" | "ConfigMap" | "Secret" | "PersistentVolumeClaim")
    }
}

/// A Job, a Pod or another workload, at one delete event.
pub struct HookRun<'t> {
    /// The position of the Job or Pod in `Model::objects`.
    pub job_position: usize,
    pub job: Object<'t>,
    pub event: Event,
    /// The position of this run in `Model::run_order`.
    pub turn: usize,
    /// False for the post-delete run of a hook that also runs at pre-delete.
    pub is_first_run: bool,
    pub pod: Pod<'t>,
    pub namespace: String,
    pub dependencies: Vec<Dependency<'t>>,
    pub grants: Vec<Grant<'t>>,
    /// What a known runtime is told to do. `None` for any other script.
    pub plan: Option<JobPlan>,
    pub trace: Trace<'t>,
    pub denials: Vec<Denial<'t>>,
}

impl<'t> HookRun<'t> {
    /// Whether Helm waits until the run has ended.
    pub fn is_awaited(&self) -> bool {
        self.job.is_job_or_pod()
    }

    /// The opening words of a message which says that the pod cannot work.
    pub fn consequence(&self) -> &'static str {
        if self.is_awaited() { "uninstall will fail" } else { "the teardown cannot work" }
    }

    /// The `activeDeadlineSeconds` of the Job, or else of its pod.
    pub fn deadline(&self) -> Option<i64> {
        self.job.node.at("spec.activeDeadlineSeconds").as_i64().or(self.pod.spec.get("activeDeadlineSeconds").as_i64())
    }

    /// The guards of its plan. There are none without a plan.
    pub fn guards(&self) -> &[Guard] {
        self.plan.as_ref().map_or(&[], |plan| &plan.guards)
    }

    /// The calls that do more than read.
    pub fn changes(&self) -> impl Iterator<Item = &Call<'t>> {
        self.trace.calls.iter().filter(|call| !call.request.action.changes_nothing())
    }

    /// Whether the call at this position is able to wait. Without the `get` permission, kubectl skips the wait.
    pub fn can_wait(&self, call: usize) -> bool {
        let own = self.denials[self.denials.partition_point(|denial| denial.call < call)..].iter();
        !own.take_while(|denial| denial.call == call)
            .any(|denial| denial.cause != DenialCause::Uncertain && denial.verbs.contains(&"get"))
    }

    /// The pod's labels, with those that the Job controller adds.
    pub fn labels(&self) -> BTreeMap<String, String> {
        let added = ["job-name", "batch.kubernetes.io/job-name"].into_iter().filter(|_| self.job.kind == "Job");
        self.pod.labels().into_iter().chain(added.map(|key| (key.to_owned(), self.job.name.to_owned()))).collect()
    }

    pub fn account(&self) -> Option<&Dependency<'t>> {
        self.dependencies.iter().find(|dependency| dependency.kind == "ServiceAccount")
    }

    pub fn has_undefined_account(&self) -> bool {
        self.account().is_some_and(|account| account.found.is_none())
    }

    /// The position and presence of every object that the run uses: its dependencies, bindings and roles.
    pub fn used(&self) -> impl Iterator<Item = (usize, Presence)> {
        self.dependencies
            .iter()
            .filter_map(|dependency| dependency.found)
            .chain(self.grants.iter().filter(|grant| grant.is_direct).flat_map(Grant::parts))
    }
}
