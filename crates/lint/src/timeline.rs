//! The order in which Helm creates hooks, and what exists at each moment of an uninstall.
//!
//! Mirrors <https://github.com/helm/helm/blob/v4.2.0/pkg/action/hooks.go>.

use std::cmp::Reverse;

use kube::helm::{Event, ON_SUCCESS};
use spec::config::teardown::{AppliedBy, is_kept_under};

use crate::input_object::InputObject;

/// Helm's install order, as far as it matters to a hook. Other kinds come after these.
const KINDS: &str = "PriorityClass Namespace NetworkPolicy ResourceQuota LimitRange PodSecurityPolicy \
    PodDisruptionBudget ServiceAccount Secret ConfigMap StorageClass PersistentVolume PersistentVolumeClaim \
    CustomResourceDefinition ClusterRole ClusterRoleBinding Role RoleBinding Service DaemonSet Pod \
    ReplicationController ReplicaSet Deployment HorizontalPodAutoscaler StatefulSet Job CronJob";

/// The place of a kind in Helm's install order.
pub fn rank(kind: &str) -> usize {
    KINDS.split_ascii_whitespace().position(|known| known == kind).unwrap_or(usize::MAX)
}

/// Whether Helm 3 deletes `kind` before `other`. Helm deletes the kinds that route traffic first, then the other known
/// kinds in reverse install order, and last the unknown kinds in alphabetical order.
pub fn is_deleted_before(kind: &str, other: &str) -> bool {
    let turn = |kind| match (kind, rank(kind)) {
        ("APIService" | "Ingress" | "IngressClass", _) => (0, Reverse(0), ""),
        ("Service", _) => (1, Reverse(0), ""),
        (_, usize::MAX) => (3, Reverse(0), kind),
        (_, rank) => (2, Reverse(rank), ""),
    };
    turn(kind) < turn(other)
}

/// Hooks are created by weight, then by name, and only then by kind.
pub fn order(a: &InputObject<'_>, b: &InputObject<'_>) -> std::cmp::Ordering {
    (a.weight(), a.name).cmp(&(b.weight(), b.name)).then_with(|| rank(a.kind).cmp(&rank(b.kind)))
}

/// Whether an object exists when a Job runs, ordered from worst to best.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Presence {
    Gone,
    /// The object is a hook of the same event, which Helm creates only after the Job has ended.
    Later,
    /// The object exists only because another event left it behind.
    Leftover,
    /// An ordinary object of the release, which a failed install may not have created.
    Installed,
    Present,
}

impl Presence {
    pub fn is_there(self) -> bool {
        self >= Self::Leftover
    }
}

/// Whether `object` exists when `job` runs at `event`. `applier` is `None` if the applier is not known.
pub fn presence(object: &InputObject<'_>, job: &InputObject<'_>, event: Event, applier: Option<AppliedBy>) -> Presence {
    let applier = if job.is_argo_cd_hook() { Some(AppliedBy::Argocd) } else { applier };
    // Argo CD and plain appliers create all hooks at once. Helm waits only for a Job or a Pod.
    let heeds_order = matches!(applier, None | Some(AppliedBy::Helm)) && !job.is_long_running();
    let Some(hook) = object.hook.as_ref().filter(|hook| !hook.is_argo_cds || applier != Some(AppliedBy::Helm)) else {
        return match event {
            Event::PreDelete => Presence::Installed,
            Event::PostDelete if is_kept_under(object, applier) || object.is_in_crds_folder() => Presence::Present,
            Event::PostDelete => Presence::Gone,
        };
    };
    // Helm drops a hook with an unknown event. `hook-annotation` reports that, so the hook counts as present here.
    if hook.unknown_event().is_some() || (hook.runs_at(event.name()) && (!heeds_order || order(object, job).is_lt())) {
        return Presence::Present;
    }
    let earlier = ["pre-install", "post-install"]
        .into_iter()
        .chain((event == Event::PostDelete).then_some(Event::PreDelete.name()));
    // An install Job may have made what the chart itself renders only for upgrades.
    let may_be_made_by_a_job = matches!(object.kind, "ConfigMap" | "Secret") && hook.outlives_install();
    if may_be_made_by_a_job || (earlier.into_iter().any(|event| hook.runs_at(event)) && !hook.has_policy(ON_SUCCESS)) {
        Presence::Leftover
    } else if hook.runs_at(event.name()) {
        Presence::Later
    } else {
        Presence::Gone
    }
}
