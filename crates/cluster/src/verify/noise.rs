//! What comes and goes in any cluster, whatever a chart does.

use yaml::words;

use crate::model::{LiveObject, is_fleeting};

/// Types whose objects the cluster creates and removes by itself.
const ALWAYS_IGNORED: [&str; 7] = [
    "leasecandidates.coordination.k8s.io",
    "ipaddresses.networking.k8s.io",
    "certificatesigningrequests.certificates.k8s.io",
    "volumeattachments.storage.k8s.io",
    "csistoragecapacities.storage.k8s.io",
    "resourceslices.resource.k8s.io",
    "ciliumidentities.cilium.io",
];

/// The kinds that a workload or a Service replaces in the course of its life.
const REPLACEABLE: [(&str, &str); 5] = [
    ("", "Pod"),
    ("apps", "ReplicaSet"),
    ("apps", "ControllerRevision"),
    ("batch", "Job"),
    ("discovery.k8s.io", "EndpointSlice"),
];

pub struct IgnoreList<'a> {
    /// Patterns for a type, and for a name if only some of its objects are meant.
    patterns: Vec<(&'a str, Option<&'a str>)>,
}

impl<'a> IgnoreList<'a> {
    pub fn new(given: &'a [String]) -> Self {
        let split = |text: &'a str| text.split_once('/').map_or((text, None), |(of, name)| (of, Some(name)));
        Self { patterns: ALWAYS_IGNORED.into_iter().chain(given.iter().map(String::as_str)).map(split).collect() }
    }

    /// Whether every object of the type is ignored, so that the type need not be listed.
    pub fn has_type(&self, type_name: &str) -> bool {
        is_fleeting(type_name) || self.patterns.iter().any(|(of, name)| name.is_none() && words::matches(of, type_name))
    }

    /// The user's patterns that match none of `type_names`.
    pub fn unmatched_patterns(&self, type_names: &[String]) -> Vec<&str> {
        let given = self.patterns[ALWAYS_IGNORED.len()..].iter().map(|(of, _)| *of);
        given.filter(|of| !type_names.iter().any(|name| words::matches(of, name))).collect()
    }

    pub fn has(&self, object: &LiveObject) -> bool {
        let type_name = object.type_name();
        object.key.is_in_every_namespace()
            || (self.patterns.iter()).any(|(of, name)| {
                words::matches(of, &type_name) && words::matches(name.unwrap_or("*"), &object.key.name)
            })
    }
}

pub fn is_replaceable(object: &LiveObject) -> bool {
    REPLACEABLE.iter().any(|(group, kind)| object.key.is(group, kind))
}

/// Whether Kubernetes derives the object from a Service or a CRD, which is reported instead, or from an API server.
pub fn is_derived(object: &LiveObject) -> bool {
    (object.is_made_by_kubernetes()
        && (object.key.is("", "Endpoints") || object.key.is("discovery.k8s.io", "EndpointSlice")))
        || object.labels.contains_key("endpoints.kubernetes.io/managed-by")
        || object.labels.contains_key("kube-aggregator.kubernetes.io/automanaged")
        || object.labels.contains_key("apiserver.kubernetes.io/identity")
}
