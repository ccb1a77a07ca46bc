//! The pod that runs a script.

use serde_json::{Map, Value, json};
use spec::config::{Condition, Text};

use super::{Document, Setting, document::map};

pub const KUBECTL_IMAGE: &str = "docker.io/clastix/kubectl:v1.36.3";

/// The images give their user by name, and `runAsNonRoot` needs a number.
pub const USER: u32 = 1000;

/// The keys of `pod` whose entries are laid over the defaults one by one. The others replace theirs.
const MERGED_KEYS: [&str; 4] = ["labels", "annotations", "nodeSelector", "securityContext"];

pub fn tolerations() -> Vec<Value> {
    vec![
        json!({"key": "CriticalAddonsOnly", "operator": "Exists"}),
        json!({"key": "node-role.kubernetes.io/control-plane", "operator": "Exists", "effect": "NoSchedule"}),
    ]
}

/// The defaults with the config's `pod` over them. A chart's values come next, and only then the default user and the
/// tolerations that every pod has.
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

/// The final settings outside a chart.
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

/// The settings of a chart's pods. Its values can change each, but for the network: that would lead out of the pod.
pub fn settings_from_values(pod: &Map<String, Value>) -> Document {
    let keys = ["image", "labels", "annotations", "nodeSelector", "tolerations", "securityContext", "resources"];
    let keys = keys.into_iter().chain(["priorityClassName", "imagePullSecrets"]);
    Document::map(keys.map(|key| (key.into(), Document::FromValues(Setting::Pod(key)))))
        .with(map! {"hostNetwork" => pod.get("hostNetwork").cloned().map(Document::from)})
}

#[derive(Clone)]
pub struct Container<'a> {
    pub name: &'a str,
    pub script: Document,
    pub env: Vec<Document>,
    /// Secrets, where each is mounted, and when.
    pub secrets: Vec<(Text, String, Condition)>,
    pub account: Document,
    pub needs_token: bool,
}

pub fn from_field(name: &str, path: &str) -> Document {
    json!({"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}}).into()
}

/// The `spec` of a Job that runs its script once, and again only if its pod is evicted or preempted.
pub fn job_spec(deadline_seconds: u64, settings: &Document, container: Container<'_>) -> Document {
    let disruption = json!({"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]});
    let spec = json!({"backoffLimit": 0, "podFailurePolicy": {"rules": [disruption]}, "activeDeadlineSeconds": deadline_seconds});
    Document::from(spec).with(map! {"template" => template(settings, container)})
}

/// A pod template that passes the restricted Pod Security level, unless it is in the node's network.
fn template(settings: &Document, container: Container<'_>) -> Document {
    let mut mounts = vec![map! {"name" => "home", "mountPath" => "/tmp"}];
    let mut volumes = vec![map! {"name" => "home", "emptyDir" => json!({})}];
    for (index, (secret, folder, condition)) in container.secrets.iter().enumerate() {
        let name = format!("kubeconfig-{index}");
        mounts.push(Document::from(json!({"name": name, "mountPath": folder, "readOnly": true})).only_if(condition));
        // Always optional: without its Secret the pod would never start, and no log would say why.
        volumes.push(
            map! {"name" => name, "secret" => map! {"secretName" => secret, "optional" => json!(true)}}
                .only_if(condition),
        );
    }
    let env: Vec<Document> = std::iter::once(map! {"name" => "HOME", "value" => "/tmp"}).chain(container.env).collect();
    let setting = |key: &str| Some(settings.get(key).clone()).filter(|value| *value != map! {});
    let confinement =
        json!({"allowPrivilegeEscalation": false, "readOnlyRootFilesystem": true, "capabilities": {"drop": ["ALL"]}});
    map! {
        "metadata" => map! {"labels" => setting("labels"), "annotations" => setting("annotations")},
        "spec" => map! {
            "restartPolicy" => "Never",
            "serviceAccountName" => container.account,
            "automountServiceAccountToken" => json!(container.needs_token),
            "enableServiceLinks" => json!(false),
            "hostNetwork" => setting("hostNetwork"),
            "dnsPolicy" => (*settings.get("hostNetwork") != Document::Absent).then(|| "ClusterFirstWithHostNet".into()),
            "securityContext" => setting("securityContext"),
            "tolerations" => setting("tolerations"),
            "nodeSelector" => setting("nodeSelector"),
            "priorityClassName" => setting("priorityClassName"),
            "imagePullSecrets" => setting("imagePullSecrets"),
            "volumes" => volumes,
            "containers" => vec![map! {
                "name" => container.name,
                "image" => setting("image"),
                "resources" => setting("resources"),
                "securityContext" => confinement,
                "volumeMounts" => mounts,
                "env" => env,
                "command" => vec!["/bin/sh".into(), "-c".into(), container.script],
            }],
        },
    }
}
