//! What a Job makes sure of before its first step.

use super::selection::Selection;
use crate::config::{Condition, Text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Guard {
    pub check: Check,
    pub when: Condition,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Check {
    /// The Job fails if a later transformer has renamed it.
    NotRenamed,
    /// The Job fails unless it is in this namespace.
    NotMoved(Text),
    /// The Job does nothing while the live marker exists.
    ReleaseRemoved,
    /// The Job does nothing unless the install markers show a success. The last Job removes them.
    InstallSucceeded { removes_markers: bool },
    /// The Job does nothing while this one object exists and is not being deleted.
    OwnerDeleted(Box<Selection>),
}

impl Check {
    /// As in the step list.
    pub fn name(&self) -> &'static str {
        match self {
            Self::NotRenamed => "not-renamed",
            Self::NotMoved(_) => "not-moved",
            Self::ReleaseRemoved => "release-removed",
            Self::InstallSucceeded { .. } => "install-succeeded",
            Self::OwnerDeleted(_) => "owner-deleted",
        }
    }
}
