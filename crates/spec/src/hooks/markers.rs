//! The ConfigMaps from which a Job learns how its release was installed, and how it is being removed.

use kube::{Object, helm};

use super::names::{HOOK_LABEL, MARKER_LABEL};
use crate::{config::Text, text};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Marker {
    /// Helm and Argo CD never leave this in a cluster. Every plain applier does, and then the Jobs do nothing.
    SkipSwitch,
    /// An ordinary object, which is gone by post-delete unless the release was only orphaned.
    Live,
    /// An ordinary object, which shows how the applier marks a chart's objects as its own.
    Sample,
    /// Made as an install begins. An `Installed` marker that is older than this one does not count: it is left from an
    /// earlier release, which was uninstalled without hooks.
    InstallBegun,
    /// Made once an install, upgrade or rollback has succeeded.
    Installed,
}

/// How Helm is to treat a hook.
pub struct HookSettings {
    pub events: &'static str,
    pub weight: i32,
    pub policies: &'static [&'static str],
}

impl Marker {
    pub const ALL: [Self; 5] = [Self::SkipSwitch, Self::Live, Self::Sample, Self::InstallBegun, Self::Installed];

    /// What its name has after the prefix and a dash.
    pub fn ending(self) -> &'static str {
        match self {
            Self::SkipSwitch => "skip",
            Self::Live => "live",
            Self::Sample => "sample",
            Self::InstallBegun => "install-begun",
            Self::Installed => "installed",
        }
    }

    pub fn name(self, prefix: &Text) -> Text {
        text![prefix, "-", self.ending()]
    }

    /// Whether a Job would remove a ConfigMap of this name when it has done its steps.
    pub fn is_name_of_install_marker(name: &str) -> bool {
        [Self::InstallBegun, Self::Installed].iter().any(|marker| name.ends_with(&format!("-{}", marker.ending())))
    }

    /// The key and the value of the label that tells this marker from the others.
    pub fn label(self) -> (&'static str, &'static str) {
        match self {
            Self::SkipSwitch => (HOOK_LABEL, "post-rollback"),
            Self::Live => (MARKER_LABEL, "live"),
            Self::Sample => (MARKER_LABEL, "sample"),
            Self::InstallBegun => (HOOK_LABEL, "pre-install"),
            Self::Installed => (HOOK_LABEL, "post-install"),
        }
    }

    pub fn is(self, object: &Object<'_>) -> bool {
        let (key, value) = self.label();
        object.is("", "ConfigMap") && object.is_generated() && object.label(key).str() == value
    }

    pub fn hook_settings(self) -> Option<HookSettings> {
        let stays = &[helm::BEFORE_CREATION];
        match self {
            Self::SkipSwitch => {
                Some(HookSettings { events: "post-rollback", weight: 1_000_000, policies: &helm::POLICIES })
            }
            Self::Live | Self::Sample => None,
            // Before and after every hook of the chart's own, any of which can fail the install.
            Self::InstallBegun => Some(HookSettings { events: "pre-install", weight: i32::MIN, policies: stays }),
            Self::Installed => Some(HookSettings {
                events: "post-install,post-upgrade,post-rollback",
                weight: i32::MAX,
                policies: stays,
            }),
        }
    }

    /// For whoever finds the marker in a cluster. A Job prints the skip switch's reason.
    pub fn reason(self) -> &'static str {
        match self {
            Self::SkipSwitch => "these hooks were applied as ordinary objects, and only an uninstall may delete",
            Self::Live => "while this exists the release has not been removed, and the post-delete Job does nothing",
            Self::Sample => "the teardown reads here how the applier marks the release's objects",
            Self::InstallBegun => "an install has begun; until one succeeds, the teardown does nothing",
            Self::Installed => "an install or upgrade has succeeded, so an uninstall runs the teardown",
        }
    }
}
