//! The ConfigMaps from which a Job learns how its release was installed, and how it is being removed.

use crate::{
    config::{Text, text},
    kube::{Object, helm},
};

use super::{HOOK_LABEL, MARKER};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Marker {
    /// Helm and Argo CD never leave this in a cluster. Every plain applier does, and then the Jobs do nothing.
    SkipSwitch,
    /// An ordinary object, which is gone by post-delete unless the release was only orphaned.
    Live,
    /// An ordinary object, which shows how the applier marks a chart's objects as its own.
    Sample,
    /// With `Installed`: whichever is newer tells whether the last install has succeeded. One alone would not do, since
    /// an uninstall without hooks leaves it for the next install to find.
    InstallBegun,
    Installed,
}

/// How Helm is to treat a marker that is a hook.
pub struct AsHook {
    pub events: &'static str,
    pub weight: i32,
    pub policies: &'static [&'static str],
}

impl Marker {
    pub fn name(self, stem: &Text) -> Text {
        let ending = match self {
            Self::SkipSwitch => "-skip",
            Self::Live => "-live",
            Self::Sample => "-sample",
            Self::InstallBegun => "-install-begun",
            Self::Installed => "-installed",
        };
        text![stem, ending]
    }

    /// Its value of [`HOOK_LABEL`].
    pub fn label(self) -> &'static str {
        match self {
            Self::SkipSwitch => "post-rollback",
            Self::Live => "live-marker",
            Self::Sample => "sample",
            Self::InstallBegun => "pre-install",
            Self::Installed => "post-install",
        }
    }

    pub fn is(self, object: &Object<'_>) -> bool {
        object.is("", "ConfigMap")
            && object.annotation(MARKER).exists()
            && object.label(HOOK_LABEL).str() == self.label()
    }

    pub(super) fn as_hook(self) -> Option<AsHook> {
        let stays = &[helm::BEFORE_CREATION];
        match self {
            Self::SkipSwitch => Some(AsHook { events: "post-rollback", weight: 1_000_000, policies: &helm::POLICIES }),
            Self::Live | Self::Sample => None,
            // Before and after every hook of the chart's own, any of which can fail the install.
            Self::InstallBegun => Some(AsHook { events: "pre-install", weight: i32::MIN, policies: stays }),
            Self::Installed => {
                Some(AsHook { events: "post-install,post-upgrade,post-rollback", weight: i32::MAX, policies: stays })
            }
        }
    }

    /// For whoever finds it in a cluster. A Job prints that of the skip switch.
    pub(super) fn reason(self) -> &'static str {
        match self {
            Self::SkipSwitch => "these hooks were applied as ordinary objects, and only an uninstall may delete",
            Self::Live => "while this exists the release has not been removed, and the post-delete Job does nothing",
            Self::Sample => "the teardown reads here how the applier marks the release's objects",
            Self::InstallBegun => "an install has begun; until one succeeds, the teardown does nothing",
            Self::Installed => "an install or upgrade has succeeded, so an uninstall runs the teardown",
        }
    }
}
