//! One step of a Job.

use kube::{Duration, types::Type};

use super::selection::{Selection, Spare, Usage};
use crate::config::{
    Condition, Text,
    step::{OnError, OnTimeout},
};

/// What a step does to its objects. Each is one function of the runtime.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Verb {
    Delete,
    /// For DataVolumes: also waits for their PVCs.
    DeleteWithClaims,
    /// For HelmReleases: in the order of their `dependsOn`, as the cluster has it.
    DeleteDependentsFirst,
    RequireAbsent,
    WaitAbsent,
    Patch(Patch),
    Suspend,
    Scale(u16),
    RemoveFinalizers(Vec<Text>),
    DrainVolumes,
    /// The selection names Flux's Namespace.
    PurgeFlux {
        keep_namespace: bool,
    },
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Patch {
    /// A merge patch, as JSON.
    pub merge: Text,
    /// The fields that it sets, as in `where`, which the Job looks for in the cluster's schema.
    pub paths: Vec<Text>,
}

impl Verb {
    pub fn deletes(&self) -> bool {
        matches!(self, Self::Delete | Self::DeleteWithClaims | Self::DeleteDependentsFirst)
    }

    /// The reasons to spare an object that hold unless a step turns them off.
    pub fn default_spares(&self, of: &Type, is_in_another_cluster: bool) -> Vec<Spare> {
        let mut spares = vec![Spare::Kept];
        if self.deletes() {
            spares.extend(Usage::of(of).map(Spare::InUse));
            if !is_in_another_cluster {
                spares.push(Spare::Foreign);
            }
        }
        spares
    }

    /// As in the step list.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Delete => "delete",
            Self::DeleteWithClaims => "delete-with-claims",
            Self::DeleteDependentsFirst => "delete-dependents-first",
            Self::RequireAbsent => "require-absent",
            Self::WaitAbsent => "wait-absent",
            Self::Patch(_) => "patch",
            Self::Suspend => "suspend",
            Self::Scale(_) => "scale",
            Self::RemoveFinalizers(_) => "remove-finalizers",
            Self::DrainVolumes => "drain-volumes",
            Self::PurgeFlux { .. } => "purge-flux",
        }
    }
}

/// One step of a config becomes several steps of a plan if it has several types, namespaces or ranks. They share its
/// time and its number in the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    First,
    /// Runs even if the previous part has failed.
    BesidePrevious,
    /// Relies on the previous parts.
    AfterPrevious,
}

/// The kubeconfig of another cluster, in a Secret of the Job's namespace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kubeconfig {
    pub secret: Text,
    pub key: Text,
    pub is_optional: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Step {
    /// As the config has it, such as `deleteDataVolumes`.
    pub name: String,
    pub verb: Verb,
    pub selection: Selection,
    pub spares: Vec<Spare>,
    /// For a step on CRDs without `names`: those whose objects the Job may list.
    pub known_crds: Vec<Text>,
    pub when: Condition,
    pub part: Part,
    pub timeout: Option<Duration>,
    pub on_timeout: OnTimeout,
    pub on_error: OnError,
    pub waits: bool,
    pub cluster: Option<Kubeconfig>,
}

impl Step {
    /// The step's name, and its kind if the name does not tell that: `delete NetworkPolicies`.
    pub fn title(&self) -> String {
        let of = &self.selection.of;
        let is_for_one_kind = matches!(self.verb, Verb::DrainVolumes | Verb::PurgeFlux { .. });
        if is_for_one_kind || self.name.contains(&of.kind) || self.name.ends_with("CRDs") {
            return self.name.clone();
        }
        let shared = of.kind.bytes().zip(of.plural.bytes()).take_while(|(a, b)| a.eq_ignore_ascii_case(b)).count();
        match of.kind.get(..shared).zip(of.plural.get(shared..)) {
            Some((start, ending)) => format!("{} {start}{ending}", self.name),
            None => self.name.clone(),
        }
    }

    pub(super) fn default_spares(&self) -> Vec<Spare> {
        self.verb.default_spares(&self.selection.of, self.cluster.is_some())
    }

    pub fn spares_kept(&self) -> bool {
        self.spares.contains(&Spare::Kept)
    }
}
