//! The Job and pod that run the runtime.

use serde_json::{Value, json};
use spec::hooks::runtime::{PROGRAM_NAME, SHELL};

use crate::runtime;

pub struct Container<'a> {
    pub name: &'a str,
    /// What the runtime is given.
    pub args: Vec<String>,
    pub env: Vec<Value>,
    pub kubeconfig_secrets: Vec<String>,
    pub account: &'a str,
}

pub fn variable_from_field(name: &str, path: &str) -> Value {
    json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}})
}

/// The map without its null entries.
pub fn without_nulls(mut map: Value) -> Value {
    if let Value::Object(entries) = &mut map {
        entries.retain(|_, value| !value.is_null());
    }
    map
}

/// The `spec` of a Job that runs once, and again only if its pod is evicted or preempted.
pub fn job_spec(deadline_seconds: u64, settings: &Value, container: Container<'_>) -> Value {
    let disruption = json!({"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]});
    json!({
        "backoffLimit": 0,
        "podFailurePolicy": {"rules": [disruption]},
        "activeDeadlineSeconds": deadline_seconds,
        "template": {
            "metadata": {"labels": settings["labels"], "annotations": settings["annotations"]},
            "spec": pod_spec(settings, container),
        },
    })
}

/// It passes the restricted Pod Security level, unless it is in the node's network.
fn pod_spec(settings: &Value, container: Container<'_>) -> Value {
    let mut mounts = vec![json!({"name": "home", "mountPath": "/tmp"})];
    // In memory, so that the listed objects, which may be Secrets, never reach the node's disk.
    let mut volumes = vec![json!({"name": "home", "emptyDir": {"medium": "Memory"}})];
    for (index, secret) in container.kubeconfig_secrets.iter().enumerate() {
        let name = format!("kubeconfig-{index}");
        mounts.push(json!({"name": name, "mountPath": format!("/var/run/kubeconfigs/{secret}"), "readOnly": true}));
        // Always optional: without its Secret the pod would never start, and no log would say why.
        volumes.push(json!({"name": name, "secret": {"secretName": secret, "optional": true}}));
    }
    let env = [vec![json!({"name": "HOME", "value": "/tmp"})], container.env].concat();
    without_nulls(json!({
        "restartPolicy": "Never",
        "serviceAccountName": container.account,
        "automountServiceAccountToken": true,
        "enableServiceLinks": false,
        "hostNetwork": settings["hostNetwork"],
        "dnsPolicy": settings.get("hostNetwork").map(|_| "ClusterFirstWithHostNet"),
        "securityContext": settings["securityContext"],
        "tolerations": settings["tolerations"],
        "nodeSelector": settings["nodeSelector"],
        "priorityClassName": settings["priorityClassName"],
        "imagePullSecrets": settings["imagePullSecrets"],
        "volumes": volumes,
        "containers": [{
            "name": container.name,
            "image": settings["image"],
            "resources": settings["resources"],
            "securityContext": settings["containerSecurityContext"],
            "volumeMounts": mounts,
            "env": env,
            "args": container.args,
            "command": [SHELL[0], SHELL[1], *runtime::TEXT, PROGRAM_NAME],
        }],
    }))
}
