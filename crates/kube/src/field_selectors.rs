//! The fields by which the API server can select objects.
//!
//! A test compares this table with a real API server.

use crate::types::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Support {
    Always,
    /// From this version of Kubernetes on.
    Since(&'static str),
    No,
}

/// A group, a kind, and its fields besides the name and namespace.
const FIELDS: [(&str, &str, &str); 11] = [
    (
        "",
        "Event",
        "involvedObject.apiVersion involvedObject.fieldPath involvedObject.kind involvedObject.name \
         involvedObject.namespace involvedObject.resourceVersion involvedObject.uid reason reportingComponent source type",
    ),
    ("", "Namespace", "status.phase"),
    ("", "Node", "spec.unschedulable"),
    (
        "",
        "Pod",
        "spec.hostNetwork spec.nodeName spec.restartPolicy spec.schedulerName spec.serviceAccountName \
         status.nominatedNodeName status.phase status.podIP status.podIPs",
    ),
    ("", "ReplicationController", "status.replicas"),
    ("", "Secret", "type"),
    ("", "Service", "spec.clusterIP spec.type"),
    ("batch", "Job", "status.successful"),
    ("certificates.k8s.io", "CertificateSigningRequest", "spec.signerName"),
    (
        "events.k8s.io",
        "Event",
        "reason regarding.apiVersion regarding.fieldPath regarding.kind regarding.name regarding.namespace \
         regarding.resourceVersion regarding.uid reportingController type",
    ),
    ("resource.k8s.io", "ResourceSlice", "spec.driver spec.nodeName"),
];

pub fn fields_of(of: &Type) -> Vec<&'static str> {
    let own = FIELDS.iter().filter(|(group, kind, _)| of.is(group, kind));
    let mut fields = vec!["metadata.name"];
    if of.namespaced {
        fields.push("metadata.namespace");
    }
    fields.extend(own.flat_map(|(_, _, fields)| fields.split_whitespace()));
    fields
}

pub fn support(of: &Type, field: &str) -> Support {
    match (of.kind.as_str(), field) {
        _ if !fields_of(of).contains(&field) => Support::No,
        ("Service", "spec.clusterIP" | "spec.type") => Support::Since("1.31"),
        _ => Support::Always,
    }
}
