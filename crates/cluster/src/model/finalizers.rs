//! Who clears an object's finalizers.

use kube::{syntax::VOLUME_PROTECTIONS, types::CDI_GROUP};
use yaml::words;

use super::live_object::LiveObject;

/// Kubernetes clears these finalizers once other objects have gone.
const WAITING_FINALIZERS: [&str; 5] = [
    "kubernetes",
    "foregroundDeletion",
    "orphan",
    "customresourcecleanup.apiextensions.k8s.io",
    "batch.kubernetes.io/job-tracking",
];

/// The cluster's own controllers clear these finalizers after releasing a disk or a load balancer. Those controllers
/// outlive any release, and removing such a finalizer would leak the disk or load balancer.
const INFRASTRUCTURE_FINALIZERS: [&str; 10] = [
    "kubernetes.io/pv-controller",
    "*.volume.kubernetes.io/*",
    "*.storage.kubernetes.io/*",
    "external-attacher/*",
    "service.kubernetes.io/*",
    "*.k8s.aws/*",
    "*eks.amazonaws.com/*",
    "*.k8s.alibaba/*",
    "networking.gke.io/*",
    "gke.networking.io/*",
];

/// Each cloud and storage system has finalizers of its own on these kinds, so no list of finalizers is complete.
const INFRASTRUCTURE_KINDS: [(&str, &str); 6] = [
    ("", "Service"),
    ("networking.k8s.io", "Ingress"),
    ("gateway.networking.k8s.io", "Gateway"),
    ("", "PersistentVolumeClaim"),
    ("", "PersistentVolume"),
    (CDI_GROUP, "DataVolume"),
];

fn is_of_infrastructure(finalizer: &str) -> bool {
    INFRASTRUCTURE_FINALIZERS.iter().any(|pattern| words::matches(pattern, finalizer))
}

impl LiveObject {
    /// The object's finalizers that belong to some operator, and not to Kubernetes or the cloud.
    pub fn operators_finalizers(&self) -> Vec<&str> {
        let is_the_clusters = |name: &&str| {
            WAITING_FINALIZERS.contains(name)
                || VOLUME_PROTECTIONS.iter().any(|(protection, _)| name == protection)
                || is_of_infrastructure(name)
        };
        self.finalizers.iter().map(String::as_str).filter(|name| !is_the_clusters(name)).collect()
    }

    pub fn needs_operator(&self) -> bool {
        !self.operators_finalizers().is_empty()
    }

    pub fn holds_infrastructure(&self) -> bool {
        self.finalizers.iter().any(|name| is_of_infrastructure(name))
    }

    /// Whether removing the object's finalizers could leak a disk or a load balancer.
    pub fn may_guard_infrastructure(&self) -> bool {
        self.holds_infrastructure()
            || (self.needs_operator() && INFRASTRUCTURE_KINDS.iter().any(|(group, kind)| self.key.is(group, kind)))
    }

    /// As in `Secret a/b, held by example.com/hold`.
    pub fn with_finalizers(&self) -> String {
        match &self.finalizers[..] {
            [] => self.key.to_string(),
            finalizers => format!("{}, held by {}", self.key, finalizers.join(", ")),
        }
    }
}
