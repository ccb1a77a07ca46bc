//! One step of a Job.

use kube::Duration;

use super::selection::{Selection, Spare};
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
    /// With the merge patch, as JSON.
    Patch(Text),
    Suspend,
    Scale(u16),
    RemoveFinalizers(Vec<Text>),
    DrainVolumes,
    /// The selection names Flux's Namespace.
    PurgeFlux {
        keep_namespace: bool,
    },
}

impl Verb {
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
    pub when: Condition,
    pub part: Part,
    pub timeout: Option<Duration>,
    pub on_timeout: OnTimeout,
    pub on_error: OnError,
    pub waits: bool,
    pub cluster: Option<Kubeconfig>,
}

impl Step {
    /// With the defaults of a config's step.
    pub fn new(name: &str, verb: Verb, selection: Selection) -> Self {
        Self {
            name: name.to_owned(),
            verb,
            selection,
            spares: vec![Spare::Kept],
            when: Condition::ALWAYS,
            part: Part::First,
            timeout: None,
            on_timeout: OnTimeout::Fail,
            on_error: OnError::Fail,
            waits: true,
            cluster: None,
        }
    }

    /// The step's name, and its kind if the name does not tell that: `delete NetworkPolicies`.
    pub fn title(&self) -> String {
        let of = &self.selection.of;
        let is_for_one_kind = matches!(self.verb, Verb::DrainVolumes | Verb::PurgeFlux { .. });
        if is_for_one_kind || self.name.contains(&of.kind) {
            return self.name.clone();
        }
        let shared = of.kind.bytes().zip(of.plural.bytes()).take_while(|(a, b)| a.eq_ignore_ascii_case(b)).count();
        match of.kind.get(..shared).zip(of.plural.get(shared..)) {
            Some((start, ending)) => format!("{} {start}{ending}", self.name),
            None => self.name.clone(),
        }
    }

    pub fn spares_kept(&self) -> bool {
        self.spares.contains(&Spare::Kept)
    }
}
