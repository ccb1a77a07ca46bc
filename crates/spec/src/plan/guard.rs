//! What a Job makes sure of before its first step.

use kube::helm::Event;

use super::selection::{Scope, Selection};
use crate::config::{
    Condition, Expression, Text,
    teardown::{OnFailedInstall, WhenUnsure},
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Guard {
    /// The Job fails if a later transformer has renamed it, or if Helm has installed it with another release.
    NotRenamed,
    /// The Job fails unless it is in this namespace.
    NotMoved(Text),
    /// The Job finds out what kind of uninstall this is, which decides how far its steps reach.
    Meant(Box<Meant>),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Meant {
    /// `None` spares what is older than the install.
    pub on_failed_install: Option<OnFailedInstall>,
    /// The config's `owner`, as a selection of that one object.
    pub owner: Option<Selection>,
    /// `None` in a chart, whose fixed templates take these from the values and the cluster.
    pub settings: Option<GuardSettings>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct GuardSettings {
    /// The config's Job for the other event. A post-delete Job reaches no further than the pre-delete Job did.
    pub other_job: Option<Event>,
    pub asks_flux: bool,
    pub asks_argocd: bool,
    /// Where the HelmRelease or Application is.
    pub owner_scope: Scope,
    pub when_unsure: WhenUnsure,
}

impl Guard {
    /// As in the step list.
    pub fn name(&self) -> &'static str {
        match self {
            Self::NotRenamed => "not-renamed",
            Self::NotMoved(_) => "not-moved",
            Self::Meant(_) => "meant",
        }
    }
}

impl Meant {
    /// When the Job may ask an owner, whose answer can limit the steps to what Helm deletes anyway.
    pub(super) fn asks_an_owner(&self) -> Condition {
        match &self.settings {
            _ if self.owner.is_some() => Condition::ALWAYS,
            None => Condition::On(Expression::AsksFlux),
            Some(settings) if settings.asks_flux => Condition::ALWAYS,
            Some(_) => Condition::NEVER,
        }
    }
}
