//! The settings of a hook's pod that still apply to the generated one.

use kube::Object;
use lint::{
    model::HookRun,
    pod::{Image, Pod},
    rules,
};
use serde_json::{Map, Value, json};
use spec::hooks::pod::DEFAULTS;
use yaml::{Node, error::Result, words};

use super::{
    discovery::HandWrittenHook,
    helpers::{Helpers, written},
    outline::OutlineLine,
    rendering::{RenderableChart, SourceDocument},
};
use crate::Install;

/// Images that are known to have a shell, even if a hook runs kubectl in them directly.
const WITH_A_SHELL: [&str; 2] = ["clastix/kubectl", "alpine/k8s"];
/// Labels that say which chart made a pod. On the generated pod they would only match a Service's or a step's selector.
const DESCRIPTIVE: [&str; 8] =
    ["app.kubernetes.io/", "helm.sh/", "checksum/", "app", "chart", "component", "heritage", "release"];
/// Pod fields that affect where the pod can run, and that the config's `pod` lacks.
const NOT_CARRIED: [&str; 6] =
    ["affinity", "topologySpreadConstraints", "hostAliases", "dnsConfig", "runtimeClassName", "schedulerName"];

/// Returns the config's `pod`, and notes on how the generated pod differs from the hook's.
pub fn carry_over(
    chart: &RenderableChart<'_>,
    hook: &HandWrittenHook<'_>,
    runner: &HookRun<'_>,
    helpers: &mut Helpers<'_>,
) -> Result<(Map<String, Value>, Vec<String>)> {
    let (spec, mut notes) = (runner.pod.spec, Vec::new());
    let mut lines = chart.lines(hook.source);
    lines.retain(|line| runner.job.kind == "Pod" || line.is_under(&["spec", "template"]));
    let mut settings =
        PodSettings { hook, lines, helpers, renamed: renamed_spec(chart, hook), pod: Map::new(), lost: Vec::new() };
    let container = spec.get("containers").item(0);
    match why_not_the_image(runner, container) {
        Some(reason) => notes.push(format!(
            "the image is {}, since {} {reason}",
            DEFAULTS["image"].as_str().unwrap_or_default(),
            container.get("image").str()
        )),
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
        settings.carry_metadata(map, runner.pod.metadata.get(map))?;
    }
    let PodSettings { mut pod, mut lost, .. } = settings;
    if let Some(Value::Array(tolerations)) = pod.get_mut("tolerations") {
        tolerations.retain(|own| DEFAULTS["tolerations"].as_array().is_none_or(|defaults| !defaults.contains(own)));
    }
    pod.retain(|_, value| !is_empty(value));
    lost.extend(NOT_CARRIED.into_iter().filter(|key| !is_empty(&spec.get(key).to_value())).map(str::to_owned));
    if !lost.is_empty() {
        notes.push(format!("the pod no longer has its {}", words::listed(&lost)));
    }
    notes.push("the pod has the resources and the restricted security context of every generated one".to_owned());
    Ok((pod, notes))
}

/// The pod's spec as rendered for another release and namespace. Null if the chart does not render then.
fn renamed_spec(chart: &RenderableChart<'_>, hook: &HandWrittenHook<'_>) -> Value {
    let (release, namespace) = chart.other_names();
    let rendered = (chart.render)(
        &chart.edited(hook.edits.clone(), |_| true),
        Install { release: &release, namespace: &namespace, set: &[] },
    );
    let spec_in = |tree: &yaml::Tree| {
        let own = tree.roots().map(Object::new).find(|object| SourceDocument::of(object) == Some(hook.source))?;
        Some(Pod::of(&own)?.spec.to_value())
    };
    rendered.ok().as_ref().and_then(spec_in).unwrap_or_default()
}

struct PodSettings<'a, 'f> {
    hook: &'a HandWrittenHook<'a>,
    /// The template's lines that belong to the pod.
    lines: Vec<OutlineLine>,
    helpers: &'a mut Helpers<'f>,
    renamed: Value,
    pod: Map<String, Value>,
    lost: Vec<String>,
}

impl PodSettings<'_, '_> {
    /// The template's values at the key path `keys`, as config text. Empty if any of them is conditional.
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

    /// Copies a rendered value, unless the value changes with the release or namespace. `pointer` is its path in the
    /// spec.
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

    fn carry_metadata(&mut self, map: &str, rendered: Node<'_>) -> Result<()> {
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

/// Why the hook's image cannot be reused. The generated script needs kubectl, a shell and the usual tools.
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
