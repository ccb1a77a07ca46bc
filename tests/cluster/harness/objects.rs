//! Manifests that several tests need.

use serde_json::{Value, json};

const CLAIM_SPEC: &str = "{accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}";

/// `rest` is the other keys of its metadata, as in `labels: {a: b}`.
pub fn object(api_version: &str, kind: &str, name: &str, rest: &str) -> String {
    format!("---\napiVersion: {api_version}\nkind: {kind}\nmetadata:\n  name: {name}\n  {rest}\n")
}

/// A namespaced CRD of the group `example.org`.
pub fn definition(plural: &str, kind: &str) -> String {
    format!(
        "---\napiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\nmetadata: {{name: {plural}.example.org}}\n\
         spec:\n  group: example.org\n  scope: Namespaced\n  names: {{kind: {kind}, plural: {plural}}}\n  \
         versions: [{{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object}}}}}}]\n"
    )
}

pub fn claim(name: &str, labels: &str) -> String {
    object("v1", "PersistentVolumeClaim", name, &format!("labels: {labels}")) + &format!("spec: {CLAIM_SPEC}\n")
}

pub fn service(name: &str, labels: &str, service_type: &str) -> String {
    object("v1", "Service", name, &format!("labels: {labels}"))
        + &format!("spec: {{type: {service_type}, ports: [{{port: 80}}]}}\n")
}

/// On a node, so that it holds its claims, and with no grace, since no kubelet will end it.
fn pod_spec(volumes: &Value) -> Value {
    json!({
        "nodeName": "node", "terminationGracePeriodSeconds": 0, "automountServiceAccountToken": false,
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        "volumes": volumes,
        "containers": [{
            "name": "main", "image": "example.com/app",
            "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
        }],
    })
}

pub fn pod(name: &str, volumes: &[Value]) -> String {
    object("v1", "Pod", name, "") + &format!("spec: {}\n", pod_spec(&volumes.into()))
}

pub fn claim_volume(claim: &str) -> Value {
    json!({"name": claim, "persistentVolumeClaim": {"claimName": claim}})
}

pub fn ephemeral_volume(name: &str) -> Value {
    let spec: Value = serde_yaml::from_str(CLAIM_SPEC).unwrap();
    json!({"name": name, "ephemeral": {"volumeClaimTemplate": {"spec": spec}}})
}

/// Two pods, with the claims `data-NAME-0` and `data-NAME-1`, which get its `app.kubernetes.io/instance`.
pub fn stateful_set(name: &str) -> String {
    let labels = format!("{{app.kubernetes.io/instance: \"{name}\"}}");
    object("apps/v1", "StatefulSet", name, "")
        + &format!(
            "spec:\n  replicas: 2\n  podManagementPolicy: Parallel\n  selector: {{matchLabels: {labels} }}\n  \
             template: {{metadata: {{labels: {labels} }}, spec: {} }}\n  \
             volumeClaimTemplates: [{{metadata: {{name: data}}, spec: {CLAIM_SPEC} }}]\n",
            pod_spec(&Value::Null)
        )
}
