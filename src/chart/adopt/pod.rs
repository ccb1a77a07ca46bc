//! The settings of a hook's pod that still apply to the generated one.

use serde_json::{Map, Value, json};

use super::{
    helpers::{Helpers, written},
    outline::{Line, Template},
    rendering::Origin,
};
use crate::{
    error::Result,
    generate::pod::{self, KUBECTL_IMAGE},
    lint::{self, model::Runner, pod::Image, rules},
    words,
    yaml::Node,
};

/// These have a shell, also where a hook runs kubectl without one.
const WITH_A_SHELL: [&str; 2] = ["clastix/kubectl", "alpine/k8s"];
/// Labels that say which chart made a pod. On the new one they would only draw a Service's or a step's selector.
const DESCRIPTIVE: [&str; 7] = ["app.kubernetes.io/", "helm.sh/", "app", "chart", "component", "heritage", "release"];
/// Keys of a pod that decide where it can run, and that `pod` does not have.
const NOT_CARRIED: [&str; 7] = [
    "affinity",
    "topologySpreadConstraints",
    "hostNetwork",
    "hostAliases",
    "dnsConfig",
    "runtimeClassName",
    "schedulerName",
];

/// The config's `pod`, and what differs.
pub fn carry_over(
    template: &Template,
    origin: Origin,
    runner: &Runner<'_>,
    helpers: &mut Helpers<'_>,
) -> Result<(Map<String, Value>, Vec<String>)> {
    let mut lines = template.lines(&template.documents[origin.document]);
    let depth = lines.iter().find(|line| line.is(&["kind"])).map(|line| template.arms_at(line.span.start).len());
    for line in lines.iter_mut().filter(|line| line.is_under(&["spec", "template"])) {
        line.keys.drain(..2);
    }
    let is_own = |line: &&Line| line.entry.as_ref().is_some_and(|(_, value)| !value.is_empty());
    // What the template has at these keys, if it has them once, and whatever the values are.
    let mut stated = |keys: &[&str], noun: &str| match lines
        .iter()
        .filter(|line| line.is(keys))
        .filter(is_own)
        .collect::<Vec<_>>()[..]
    {
        [Line { entry: Some((start, value)), .. }] if Some(template.arms_at(*start).len()) == depth => {
            helpers.scalar(template, value.clone(), noun).map(|text| Some(written(&text)))
        }
        _ => Ok(None),
    };
    let (mut pod, mut notes, spec) = (Map::new(), Vec::new(), runner.pod.spec);
    let container = spec.get("containers").item(0);
    let image = container.get("image").str();
    match why_not_the_image(runner, container) {
        Some(reason) => notes.push(format!("the image is {KUBECTL_IMAGE}, since {image} {reason}")),
        None => drop(pod.insert(
            "image".into(),
            json!(stated(&["spec", "containers", "image"], "image")?.as_deref().unwrap_or(image)),
        )),
    }
    let mut secrets: Vec<String> =
        spec.get("imagePullSecrets").items().map(|secret| secret.get("name").str().to_owned()).collect();
    if let [only] = &mut secrets[..] {
        *only = stated(&["spec", "imagePullSecrets", "name"], "pullSecret")?.unwrap_or(only.clone());
    }
    secrets.retain(|name| !name.is_empty());
    pod.insert("imagePullSecrets".into(), json!(secrets));
    let defaults = pod::tolerations();
    let tolerations = spec.get("tolerations").items().map(Node::to_value).filter(|own| !defaults.contains(own));
    pod.insert("tolerations".into(), tolerations.collect());
    pod.insert("nodeSelector".into(), spec.get("nodeSelector").to_value());
    pod.insert("priorityClassName".into(), spec.get("priorityClassName").to_value());
    let mut lost = Vec::new();
    for map in ["labels", "annotations"] {
        let is_descriptive = |key: &str| {
            DESCRIPTIVE.iter().any(|own| key == *own || (own.ends_with('/') && key.starts_with(own)))
                || key.starts_with("checksum/")
        };
        let mut carried = Map::new();
        for (key, _) in runner.pod.metadata.get(map).entries().into_iter().filter(|(key, _)| !is_descriptive(key.str()))
        {
            match stated(&["metadata", map, key.str()], "label")?.filter(|_| runner.job.kind == "Job") {
                Some(value) => drop(carried.insert(key.str().to_owned(), json!(value))),
                None if key.str().starts_with("helm.sh/") => {}
                None => lost.push(format!("{map}.{}", key.str())),
            }
        }
        pod.insert(map.into(), carried.into());
    }
    pod.retain(|_, value| !is_empty(value));
    lost.extend(NOT_CARRIED.into_iter().filter(|key| !is_empty(&spec.get(key).to_value())).map(str::to_owned));
    notes.extend((!lost.is_empty()).then(|| format!("the pod no longer has its {}", words::listed(&lost))));
    notes.push("the pod has the resources and the restricted security context of every generated one".to_owned());
    Ok((pod, notes))
}

fn is_empty(value: &Value) -> bool {
    [Value::Null, json!([]), json!({}), json!(""), json!(false)].contains(value)
}

/// The generated script needs kubectl, a shell and the usual tools.
fn why_not_the_image(runner: &Runner<'_>, container: Node<'_>) -> Option<&'static str> {
    let image = Image::of(container);
    let first = container.get("command").items().chain(container.get("args").items()).next();
    let runs_a_script = first.is_some_and(|word| lint::is_shell(word.str())) && runner.pod.containers().count() == 1;
    if rules::has_no_shell(&image) {
        Some("has no shell")
    } else if !runs_a_script && !WITH_A_SHELL.iter().any(|known| image.is(known)) {
        Some("is not known to have a shell")
    } else {
        rules::image_fault(&image)
    }
}
