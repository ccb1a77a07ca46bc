//! The settings of a hook's pod that still apply to the generated one.

use generate::{pod, pod::KUBECTL_IMAGE};
use kube::Object;
use lint::{
    model::HookRun,
    pod::{Image, Pod},
    rules,
};
use serde_json::{Map, Value, json};
use yaml::{Node, error::Result, words};

use super::{
    discovery::Found,
    helpers::{Helpers, written},
    outline::Line,
    rendering::{Chart, Source},
};
use crate::Install;

/// These have a shell, also where a hook runs kubectl without one.
const WITH_A_SHELL: [&str; 2] = ["clastix/kubectl", "alpine/k8s"];
/// Labels that say which chart made a pod. On the new one they would only draw a Service's or a step's selector.
const DESCRIPTIVE: [&str; 8] =
    ["app.kubernetes.io/", "helm.sh/", "checksum/", "app", "chart", "component", "heritage", "release"];
/// Keys of a pod that decide where it can run, and that `pod` does not have.
const NOT_CARRIED: [&str; 6] =
    ["affinity", "topologySpreadConstraints", "hostAliases", "dnsConfig", "runtimeClassName", "schedulerName"];

/// The config's `pod`, and what differs.
pub fn carry_over(
    chart: &Chart<'_>,
    hook: &Found<'_>,
    runner: &HookRun<'_>,
    helpers: &mut Helpers<'_>,
) -> Result<(Map<String, Value>, Vec<String>)> {
    let (spec, mut notes) = (runner.pod.spec, Vec::new());
    let mut lines = chart.lines(hook.source);
    lines.retain(|line| runner.job.kind == "Pod" || line.is_under(&["spec", "template"]));
    let mut settings =
        Settings { hook, lines, helpers, renamed: renamed_spec(chart, hook), pod: Map::new(), lost: Vec::new() };
    let container = spec.get("containers").item(0);
    match why_not_the_image(runner, container) {
        Some(reason) => {
            notes.push(format!("the image is {KUBECTL_IMAGE}, since {} {reason}", container.get("image").str()))
        }
        None => settings.carry_text(
            "image",
            &["spec", "containers", "image"],
            "/containers/0/image",
            container.get("image"),
        )?,
    }
    settings.carry_pull_secrets(spec.get("imagePullSecrets"))?;
    settings.carry_text(
        "priorityClassName",
        &["spec", "priorityClassName"],
        "/priorityClassName",
        spec.get("priorityClassName"),
    )?;
    for key in ["tolerations", "nodeSelector", "hostNetwork"] {
        settings.carry_as_rendered(key, &format!("/{key}"), spec.get(key));
    }
    for map in ["labels", "annotations"] {
        settings.carry_marks(map, runner.pod.metadata.get(map))?;
    }
    let Settings { mut pod, mut lost, .. } = settings;
    if let Some(Value::Array(tolerations)) = pod.get_mut("tolerations") {
        tolerations.retain(|own| !pod::tolerations().contains(own));
    }
    pod.retain(|_, value| !is_empty(value));
    lost.extend(NOT_CARRIED.into_iter().filter(|key| !is_empty(&spec.get(key).to_value())).map(str::to_owned));
    notes.extend((!lost.is_empty()).then(|| format!("the pod no longer has its {}", words::listed(&lost))));
    notes.push("the pod has the resources and the restricted security context of every generated one".to_owned());
    Ok((pod, notes))
}

/// The pod's spec in another release and namespace. Null if that does not render.
fn renamed_spec(chart: &Chart<'_>, hook: &Found<'_>) -> Value {
    let (release, namespace) = chart.other_names();
    let rendered = (chart.render)(
        &chart.edited(hook.edits.clone(), |_| true),
        Install { release: &release, namespace: &namespace, set: &[] },
    );
    let spec_in = |tree: &yaml::Tree| {
        let own = tree.roots().map(Object::new).find(|object| Source::of(object) == Some(hook.source))?;
        Some(Pod::of(&own)?.spec.to_value())
    };
    rendered.ok().as_ref().and_then(spec_in).unwrap_or_default()
}

struct Settings<'a, 'f> {
    hook: &'a Found<'a>,
    /// Those of the pod.
    lines: Vec<Line>,
    helpers: &'a mut Helpers<'f>,
    renamed: Value,
    pod: Map<String, Value>,
    lost: Vec<String>,
}

impl Settings<'_, '_> {
    /// What the template has at these keys, if it has all of them whatever the values are.
    fn stated(&mut self, keys: &[&str], noun: &str) -> Result<Vec<String>> {
        let entries = self.lines.iter().filter(|line| line.keys_in_pod() == keys).filter_map(|line| line.entry.clone());
        let entries: Vec<_> = entries.collect();
        if !entries.iter().all(|(start, value)| self.hook.always_reaches(*start) && !value.is_empty()) {
            return Ok(Vec::new());
        }
        entries
            .into_iter()
            .map(|(_, value)| Ok(written(&self.helpers.scalar(self.hook.template, value, noun)?)))
            .collect()
    }

    /// Unless it holds the name or the namespace of the release that happened to be rendered. `pointer` leads to it.
    fn carry_as_rendered(&mut self, key: &str, pointer: &str, rendered: Node<'_>) {
        let value = rendered.to_value();
        if self.renamed.is_null() || self.renamed.pointer(pointer) == Some(&value) {
            self.pod.insert(key.to_owned(), value);
        } else if !is_empty(&value) {
            self.lost.push(key.to_owned());
        }
    }

    fn carry_text(&mut self, key: &str, keys: &[&str], pointer: &str, rendered: Node<'_>) -> Result<()> {
        match &self.stated(keys, key)?[..] {
            [only] if !rendered.str().is_empty() => self.pod.extend([(key.to_owned(), json!(only))]),
            _ => self.carry_as_rendered(key, pointer, rendered),
        }
        Ok(())
    }

    fn carry_pull_secrets(&mut self, rendered: Node<'_>) -> Result<()> {
        let names = self.stated(&["spec", "imagePullSecrets", "name"], "pullSecret")?;
        if names.len() == rendered.items().filter(|secret| !secret.get("name").str().is_empty()).count() {
            self.pod.insert("imagePullSecrets".to_owned(), json!(names));
        } else if rendered.items().all(|secret| !secret.get("name").str().is_empty()) {
            self.carry_as_rendered("imagePullSecrets", "/imagePullSecrets", rendered);
        }
        Ok(())
    }

    fn carry_marks(&mut self, map: &str, rendered: Node<'_>) -> Result<()> {
        let is_descriptive =
            |key: &str| DESCRIPTIVE.iter().any(|own| key == *own || (own.ends_with('/') && key.starts_with(own)));
        let mut carried = Map::new();
        for key in rendered.entries().into_iter().map(|(key, _)| key.str()).filter(|key| !is_descriptive(key)) {
            match &self.stated(&["metadata", map, key], "label")?[..] {
                [only] => carried.extend([(key.to_owned(), json!(only))]),
                _ => self.lost.push(format!("{map}.{key}")),
            }
        }
        self.pod.insert(map.to_owned(), carried.into());
        Ok(())
    }
}

fn is_empty(value: &Value) -> bool {
    [Value::Null, json!([]), json!({}), json!(""), json!(false)].contains(value)
}

/// The generated script needs kubectl, a shell and the usual tools.
fn why_not_the_image(runner: &HookRun<'_>, container: Node<'_>) -> Option<&'static str> {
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
