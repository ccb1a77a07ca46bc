//! What users may set on the pods.

use std::{
    collections::{BTreeMap, HashSet},
    fmt,
};

use k8s_openapi::api::core::v1::{PodSecurityContext, ResourceRequirements, Toleration};
use kube::syntax::Syntax;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};
use serde_json::{Value, json};
use yaml::{Node, error::Result, words};

use super::{Expression, Piece, Text, TextTree, variables::Variables};

/// Settings of the pod that runs the script.
#[derive(Default, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct Pod {
    /// An image with kubectl, a POSIX shell with `local`, and busybox's tools. Default: `clastix/kubectl:v1.36.3`.
    image: Option<String>,
    /// Secrets for pulling the image: names, or `{name: ...}`.
    image_pull_secrets: Vec<PullSecret>,
    /// Labels that the pod's node must have, besides `kubernetes.io/os: linux`.
    node_selector: BTreeMap<String, String>,
    /// Added to the tolerations of `CriticalAddonsOnly` and the control-plane taint.
    tolerations: Vec<Toleration>,
    /// The pod's priority class.
    priority_class_name: Option<String>,
    /// Runs in the node's network, as the hooks of a network plugin must. It needs the privileged Pod Security
    /// level, where the pod otherwise passes the restricted one.
    host_network: bool,
    /// Replaces the default requests (10m, 64Mi) and limits (1 CPU, 512Mi).
    resources: Option<ResourceRequirements>,
    /// Added to the pod's labels.
    labels: BTreeMap<String, String>,
    /// Added to the pod's annotations. By default the pod opts out of Istio's and Linkerd's sidecars.
    annotations: BTreeMap<String, String>,
    /// Replaces single keys of the pod's security context. The user is 1000, except in a chart on OpenShift.
    security_context: Option<PodSecurityContext>,
    /// Runs as this existing account, and no RBAC is generated. With `postDelete` it must outlast the release.
    service_account_name: Option<String>,
    /// In a chart: helpers, each as `$(include NAME)`, that print more of the pod as YAML. Of that, `image`,
    /// `imagePullSecrets`, `priorityClassName`, `tolerations`, `nodeSelector` and `affinity` override the keys here.
    from: Vec<String>,
}

/// A Secret's name, bare or as `{name: ...}`.
#[derive(Serialize, JsonSchema)]
#[schemars(deny_unknown_fields, extend("type" = ["object", "string"]))]
struct PullSecret {
    /// The Secret's name.
    name: String,
}

impl<'de> Deserialize<'de> for PullSecret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        struct Either;
        impl<'de> de::Visitor<'de> for Either {
            type Value = PullSecret;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a Secret's name, or `{name: ...}`")
            }

            fn visit_str<E: de::Error>(self, name: &str) -> std::result::Result<PullSecret, E> {
                Ok(PullSecret { name: name.to_owned() })
            }

            fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> std::result::Result<PullSecret, A::Error> {
                let mut name = None;
                while let Some((key, value)) = map.next_entry::<String, String>()? {
                    if key != "name" {
                        return Err(de::Error::custom(words::unknown("key", &key, &["name"])));
                    }
                    name = Some(value);
                }
                name.map(|name| PullSecret { name }).ok_or_else(|| de::Error::missing_field("name"))
            }
        }
        deserializer.deserialize_str(Either)
    }
}

impl Pod {
    /// Validates the keys that are set, and returns them with their variables replaced.
    pub fn checked(&self, node: Node<'_>, variables: &Variables) -> Result<TextTree> {
        let mut pod = json!(self).as_object().cloned().unwrap_or_default();
        pod.retain(|_, value| ![Value::Null, json!([]), json!({}), json!(false)].contains(value));
        for (key, value) in &pod {
            check(key, value, node.get(key), variables)?;
        }
        if let Some(helpers) = pod.get_mut("from") {
            let names = self.from.iter().map(|text| helper_name(node.get("from"), text, variables));
            *helpers = names.collect::<Result<_>>()?;
        }
        // Helm 4 applies hooks server-side, which refuses a pull secret that is listed twice.
        if let Some(Value::Array(secrets)) = pod.get_mut("imagePullSecrets") {
            let mut seen = HashSet::new();
            secrets.retain(|secret| seen.insert(secret.to_string()));
        }
        TextTree::expand(&pod.into(), node, variables)
    }
}

fn helper_name(node: Node<'_>, text: &str, variables: &Variables) -> Result<String> {
    match variables.expand_unchecked(node, text)?.pieces() {
        [Piece::Expression(Expression::Include(name))] => Ok(name.clone()),
        _ => Err(node.error(format!("{text:?} is not a helper such as $(include shop.pod)"))),
    }
}

/// Validates one key of `pod`. The API server would refuse a bad value only at the uninstall, too late for a fix.
fn check(key: &str, value: &Value, node: Node<'_>, variables: &Variables) -> Result<()> {
    fn text(value: &Value) -> &str {
        value.as_str().unwrap_or("")
    }
    let mut entries = value.as_object().into_iter().flatten();
    let mut items = value.as_array().into_iter().flatten().zip(node.items());
    let valid = |node, text: &str, syntax| variables.expand_checked(node, text, syntax).map(drop);
    match key {
        "image" => {
            let image = variables.expand(node, text(value))?;
            (variables.check(node, &image, Syntax::Image))
                .map_err(|_| node.error(format!("{value} is not the name of an image")))
        }
        "priorityClassName" | "serviceAccountName" => valid(node, text(value), Syntax::Name),
        "imagePullSecrets" => items.try_for_each(|(secret, node)| valid(node, text(&secret["name"]), Syntax::Name)),
        "annotations" => entries.try_for_each(|(key, _)| check_annotation_key(node.get(key), key, variables).map(drop)),
        map @ ("labels" | "nodeSelector") => entries.try_for_each(|(key, value)| {
            let name = key.strip_prefix("batch.kubernetes.io/").unwrap_or(key);
            if map == "labels" && matches!(name, "job-name" | "controller-uid") {
                return Err(node
                    .get(key)
                    .error(format!("the Job controller sets the label {key}, and refuses another value")));
            }
            valid(node.get(key), key, Syntax::LabelKey)?;
            valid(node.get(key), text(value), Syntax::LabelValue)
        }),
        "tolerations" => items.try_for_each(|(_, toleration)| check_toleration(toleration)),
        "resources" => (["requests", "limits"].iter())
            .flat_map(|key| node.get(key).entries())
            .try_for_each(|(_, quantity)| check_quantity(quantity)),
        _ => Ok(()),
    }
}

/// Unlike a label's key, an annotation's key may have capitals in its prefix.
pub fn check_annotation_key(node: Node<'_>, key: &str, variables: &Variables) -> Result<Text> {
    let key = variables.expand(node, key)?;
    let lowered = |piece: &Piece| {
        if let Piece::Literal(text) = piece { text.to_lowercase().into() } else { Text::from(piece.clone()) }
    };
    variables.check(node, &key.pieces().iter().map(lowered).collect(), Syntax::LabelKey).map(|()| key)
}

fn check_toleration(node: Node<'_>) -> Result<()> {
    let choices: [(&str, &[&str]); 2] =
        [("operator", &["Equal", "Exists", "Lt", "Gt"]), ("effect", &["NoSchedule", "PreferNoSchedule", "NoExecute"])];
    for (key, known) in choices {
        let word = node.get(key);
        if !word.str().is_empty() && !known.contains(&word.str()) {
            return Err(word.error(words::unknown(key, word.str(), known)));
        }
    }
    match (node.get("operator").str() == "Exists", node.get("key").str(), node.get("value").str()) {
        (false, "", _) => Err(node.error("a toleration without a `key` needs `operator: Exists`")),
        (true, _, value) if !value.is_empty() => {
            Err(node.error("a toleration with `operator: Exists` takes no `value`"))
        }
        _ => Ok(()),
    }
}

fn check_quantity(node: Node<'_>) -> Result<()> {
    if kube::quantity::parse(node.str()).is_some() {
        Ok(())
    } else {
        Err(node.error(format!("{:?} is not a quantity such as 100m or 64Mi", node.str())))
    }
}
