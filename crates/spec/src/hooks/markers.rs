//! The ConfigMaps from which a Job learns how its release was installed, and how it is being removed.

use kube::{Object, helm};
use serde_json::{Value, json};

use super::names::{HOOK_LABEL, MARKER_LABEL};
use crate::{config::Text, text};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Marker {
    /// Helm and Argo CD never leave this in a cluster. Every plain applier does, and then the Jobs do nothing.
    SkipSwitch,
    /// An ordinary object, which shows who has installed the release. It is gone by post-delete, unless the release was
    /// only orphaned.
    Live,
    /// An ordinary object that outlasts the others, so it shows the same to a later Job. The pre-delete Job notes on it
    /// how far it has reached.
    Record,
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

impl HookSettings {
    pub fn annotations(&self) -> Value {
        json!({
            helm::HOOK: self.events,
            helm::WEIGHT: self.weight.to_string(),
            helm::DELETE_POLICY: self.policies.join(","),
            // Flux's kustomize-controller knows no hooks, and would apply this one.
            "kustomize.toolkit.fluxcd.io/ssa": "Ignore",
        })
    }
}

impl Marker {
    pub const ALL: [Self; 5] = [Self::SkipSwitch, Self::Live, Self::Record, Self::InstallBegun, Self::Installed];

    /// What its name has after the prefix and a dash.
    pub fn ending(self) -> &'static str {
        match self {
            Self::SkipSwitch => "skip",
            Self::Live => "live",
            Self::Record => "record",
            Self::InstallBegun => "install-begun",
            Self::Installed => "installed",
        }
    }

    pub fn name(self, prefix: &Text) -> Text {
        text![prefix, "-", self.ending()]
    }

    /// Whether a ConfigMap of this name may be a marker.
    pub fn has_name(name: &str) -> bool {
        Self::ALL.iter().any(|marker| name.strip_suffix(marker.ending()).is_some_and(|rest| rest.ends_with('-')))
    }

    /// The key and the value of the label that tells this marker from the others.
    pub fn label(self) -> (&'static str, &'static str) {
        match self {
            Self::SkipSwitch => (HOOK_LABEL, "post-rollback"),
            Self::Live => (MARKER_LABEL, "live"),
            Self::Record => (MARKER_LABEL, "record"),
            Self::InstallBegun => (HOOK_LABEL, "pre-install"),
            Self::Installed => (HOOK_LABEL, "post-install"),
        }
    }

    pub fn is(self, object: &Object<'_>) -> bool {
        let (key, value) = self.label();
        object.is("", "ConfigMap") && object.is_generated() && object.label(key).str() == value
    }

    /// What Helm, Flux and Argo CD are to do with it.
    pub fn annotations(self) -> Value {
        let hook = |events, weight, policies| {
            let mut annotations = HookSettings { events, weight, policies }.annotations();
            // Argo CD would make it at every sync.
            annotations["argocd.argoproj.io/hook"] = "Skip".into();
            annotations
        };
        match self {
            // An install removes a switch that was left. It comes last, since Helm may not remove it after a failure.
            Self::SkipSwitch => hook("pre-install,post-rollback", i32::MAX, &helm::POLICIES),
            Self::Live => json!({}),
            Self::Record => json!({"helm.sh/resource-policy": "keep"}),
            // Before and after every hook of the chart's own, any of which can fail the install.
            Self::InstallBegun => hook("pre-install", i32::MIN, &[helm::BEFORE_CREATION]),
            Self::Installed => hook("post-install,post-upgrade,post-rollback", i32::MAX, &[helm::BEFORE_CREATION]),
        }
    }

    /// For whoever finds the marker in a cluster. A Job prints the skip switch's reason.
    pub fn reason(self) -> &'static str {
        match self {
            Self::SkipSwitch => "these hooks were applied as ordinary objects, and only an uninstall may delete",
            Self::Live => "while this exists the release has not been removed, and the post-delete Job does nothing",
            Self::Record => "the teardown reads here who has installed the release, and its last Job removes this",
            Self::InstallBegun => "an install has begun; until one succeeds, the teardown spares what is older",
            Self::Installed => "an install or upgrade has succeeded, so an uninstall runs the whole teardown",
        }
    }
}
