//! The pod that runs a script.

use serde_json::{Map, Value, json};

pub const KUBECTL_IMAGE: &str = "docker.io/clastix/kubectl:v1.36";

/// The images give their user by name, and `runAsNonRoot` needs a number.
pub const USER: u32 = 1000;

/// The keys of `pod` whose entries are laid over the defaults one by one. The others replace theirs.
pub const MERGED_KEYS: [&str; 4] = ["labels", "annotations", "nodeSelector", "securityContext"];

pub fn tolerations() -> Vec<Value> {
    vec![
        json!({"key": "CriticalAddonsOnly", "operator": "Exists"}),
        json!({"key": "node-role.kubernetes.io/control-plane", "operator": "Exists", "effect": "NoSchedule"}),
    ]
}

/// The defaults with the config's `pod` over them, still without the fixed user and the fixed tolerations.
pub fn configured(image: &str, pod: &Map<String, Value>) -> Value {
    let mut settings = json!({
        "image": image,
        "labels": {"sidecar.istio.io/inject": "false"},
        "annotations": {"sidecar.istio.io/inject": "false", "linkerd.io/inject": "disabled"},
        "nodeSelector": {},
        "tolerations": [],
        "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
        "resources": {"requests": {"cpu": "10m", "memory": "64Mi"}, "limits": {"cpu": "1", "memory": "512Mi"}},
    });
    for (key, value) in pod {
        match (&mut settings[key], value) {
            (Value::Object(defaults), Value::Object(own)) if MERGED_KEYS.contains(&key.as_str()) => {
                defaults.extend(own.clone())
            }
            (setting, _) => *setting = value.clone(),
        }
    }
    settings
}

/// The final settings, where no chart's values come after the config.
pub fn settings(image: &str, pod: &Map<String, Value>) -> Value {
    let mut settings = configured(image, pod);
    if let Value::Array(own) = &mut settings["tolerations"] {
        own.splice(..0, tolerations());
    }
    if let Value::Object(context) = &mut settings["securityContext"] {
        context.entry("runAsUser").or_insert(USER.into());
    }
    settings
}

pub struct Container<'a> {
    pub name: &'a str,
    pub script: &'a str,
    pub env: Vec<Value>,
    /// Secrets, and where each is mounted.
    pub secrets: Vec<(String, String)>,
    pub account: Value,
    pub needs_token: bool,
}

pub fn from_field(name: &str, path: &str) -> Value {
    json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}})
}

/// A pod template that passes the restricted Pod Security level.
pub fn template(settings: &Value, container: Container<'_>) -> Value {
    let mut mounts = vec![json!({"name": "home", "mountPath": "/tmp"})];
    let mut volumes = vec![json!({"name": "home", "emptyDir": {}})];
    for (index, (secret, folder)) in container.secrets.iter().enumerate() {
        let name = format!("kubeconfig-{index}");
        mounts.push(json!({"name": name, "mountPath": folder, "readOnly": true}));
        // Always optional: without its Secret the pod would never start, and no log would say why.
        volumes.push(json!({"name": name, "secret": {"secretName": secret, "optional": true}}));
    }
    let env: Vec<Value> = std::iter::once(json!({"name": "HOME", "value": "/tmp"})).chain(container.env).collect();
    let mut spec = json!({
        "restartPolicy": "Never",
        "serviceAccountName": container.account,
        "automountServiceAccountToken": container.needs_token,
        "enableServiceLinks": false,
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
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                "capabilities": {"drop": ["ALL"]},
            },
            "volumeMounts": mounts,
            "env": env,
            "command": ["/bin/sh", "-c", container.script],
        }],
    });
    if let Value::Object(fields) = &mut spec {
        fields.retain(|_, value| !value.is_null() && *value != json!({}));
    }
    json!({"metadata": {"labels": settings["labels"], "annotations": settings["annotations"]}, "spec": spec})
}
