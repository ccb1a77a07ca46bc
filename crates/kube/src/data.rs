//! Which kinds of object take data with them when they are deleted. Every command asks here.

use crate::{
    Object,
    types::{Origin, Types},
};

/// Storage, and what contains other objects. Only a step that names the kind deletes these.
pub const KINDS_WITH_DATA: [&str; 9] = [
    "CustomResourceDefinition",
    "DataVolume",
    "Namespace",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "VolumeGroupSnapshot",
    "VolumeGroupSnapshotContent",
    "VolumeSnapshot",
    "VolumeSnapshotContent",
];

pub fn holds_data(kind: &str) -> bool {
    KINDS_WITH_DATA.contains(&kind)
}

/// [`holds_data`], or else the kind alone cannot rule data out. This decides when the user is cautioned.
pub fn may_hold_data(group: &str, kind: &str) -> bool {
    match (group, kind) {
        _ if holds_data(kind) => true,
        // These may hold a generated password, or state that was written at run time.
        ("", "ConfigMap" | "Secret") => true,
        // A StatefulSet's retention policy may delete its PersistentVolumeClaims.
        ("apps", "StatefulSet") => true,
        // Built in until Kubernetes 1.25.
        ("policy", "PodSecurityPolicy") => false,
        // A custom resource may stand for a database or a bucket.
        _ => Types::default().find(group, kind).is_none_or(|known| known.origin != Origin::BuiltIn),
    }
}

impl Object<'_> {
    pub fn holds_data(&self) -> bool {
        holds_data(self.kind)
    }

    pub fn may_hold_data(&self) -> bool {
        may_hold_data(self.group, self.kind)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::types::{CDI_GROUP, RBAC_GROUP};

    #[test]
    fn storage_and_containers_of_objects_hold_data() {
        for (group, kind) in [
            ("", "PersistentVolumeClaim"),
            ("", "PersistentVolume"),
            ("", "Namespace"),
            ("apiextensions.k8s.io", "CustomResourceDefinition"),
            (CDI_GROUP, "DataVolume"),
            ("snapshot.storage.k8s.io", "VolumeSnapshot"),
        ] {
            assert!(holds_data(kind) && may_hold_data(group, kind), "{kind}");
        }
    }

    #[test]
    fn secrets_stateful_sets_and_custom_resources_may_hold_data() {
        for (group, kind) in [
            ("", "Secret"),
            ("", "ConfigMap"),
            ("apps", "StatefulSet"),
            ("helm.toolkit.fluxcd.io", "HelmRelease"),
            ("example.com", "Job"),
        ] {
            assert!(!holds_data(kind) && may_hold_data(group, kind), "{kind}");
        }
    }

    #[test]
    fn other_built_in_kinds_hold_no_data() {
        for (group, kind) in [
            ("", "Service"),
            ("apps", "Deployment"),
            ("batch", "Job"),
            ("coordination.k8s.io", "Lease"),
            ("policy", "PodSecurityPolicy"),
            (RBAC_GROUP, "ClusterRole"),
        ] {
            assert!(!may_hold_data(group, kind), "{kind}");
        }
    }
}
