//! Writes the steps into `teardown.yaml`. What the file already says stays.

use kube::{Duration, helm::Event};
use serde_json::{Map, Value, json};
use spec::{
    config::{Overrides, teardown::DEFAULT_TIMEOUT},
    draft::event_key,
};
use yaml::{
    Node, Tree, edit,
    edit::Edit,
    emit,
    error::{Error, Result},
};

use super::hook::Translation;
use crate::{CONFIG_PATH, Files, propose};

/// The time allowed for each step without a timeout, when the Job's timeout has to be raised.
const SECONDS_TO_SHARE: u64 = 30;

/// Returns the config's new text, and notes on behaviour that changes for the whole chart. `hooks` are in run order.
pub fn write(files: &Files, given: Overrides<'_>, hooks: &[&Translation<'_>]) -> Result<(String, Vec<String>)> {
    let mut notes = Vec::new();
    let pod = merged_pod(hooks, &mut notes);
    let existing = files.parsed(CONFIG_PATH);
    let mut file =
        ConfigFile(existing.unwrap_or_else(|| Tree::parse(CONFIG_PATH, new_config(files, given, &pod, hooks)))?);
    if !pod.is_empty() && file.spec()?.get("pod").to_value() != json!(pod) {
        notes.push(format!("{CONFIG_PATH} keeps the pod that it had; the old hooks' had {}", json!(pod)));
    }
    notes.push(when_the_jobs_act(file.spec()?));
    for event in Event::BOTH {
        let key = event_key(event);
        let steps: Vec<Value> = hooks
            .iter()
            .filter(|own| own.hook.order.events.contains(&event))
            .flat_map(|hook| hook.steps.clone())
            .collect();
        if !steps.is_empty() {
            if file.spec()?.get(key).items().next().is_some() {
                notes.push(format!("the new steps of `{key}` come after those that it had"));
            }
            if !file.spec()?.get(key).exists() {
                file.add(key, &Value::Null)?;
            }
            file.apply(file.spec()?.extend_sequence(key, &steps))?;
        }
    }
    let spec = file.spec()?;
    let needed = seconds_for(spec.get("preDelete")).max(seconds_for(spec.get("postDelete")));
    if needed > DEFAULT_TIMEOUT.seconds && !file.spec()?.get("timeout").exists() {
        file.add("timeout", &json!(Duration { seconds: needed }.to_string()))?;
    }
    Ok((file.0.text, notes))
}

/// A config with its settings, and an empty key for each event of `hooks`.
fn new_config(files: &Files, given: Overrides<'_>, pod: &Map<String, Value>, hooks: &[&Translation<'_>]) -> String {
    let mut spec = String::new();
    if crate::advice::global_key(files).is_some() {
        let has_own_registry = pod.get("image").is_some_and(|image| image.to_string().contains("$("));
        spec += &format!("globals: {}\n", !has_own_registry);
    }
    if !pod.is_empty() {
        spec += &emit::block(&json!({"pod": pod}));
    }
    for event in Event::BOTH {
        if hooks.iter().any(|own| own.hook.order.events.contains(&event)) {
            spec += &format!("{}:\n", event_key(event));
        }
    }
    propose::start(given) + &emit::indented(&spec, 2)
}

/// A hand-written hook acts at every uninstall, and the generated Jobs do not.
fn when_the_jobs_act(spec: Node<'_>) -> String {
    let may_be_helm = matches!(spec.get("appliedBy").text(), None | Some("helm"));
    let after_failed_install = match spec.get("onFailedInstall").text() {
        None if may_be_helm => ", and spare what is older than the install after a failed first install",
        Some("skip") => ", and run no step after a failed first install",
        _ => "",
    };
    format!(
        "unlike the old hooks, the Jobs hold back in an uninstall that is not meant, such as Flux's remedy of a failure{after_failed_install}"
    )
}

struct ConfigFile(Tree);

impl ConfigFile {
    fn spec(&self) -> Result<Node<'_>> {
        let spec = self.0.roots().next().map(|root| root.get("spec")).filter(|spec| spec.is_mapping());
        spec.ok_or_else(|| Error::in_file(&self.0.name, format!("{CONFIG_PATH} has no `spec` to add the steps to")))
    }

    fn apply(&mut self, edit: Edit) -> Result<()> {
        self.0 = Tree::parse(&self.0.name, edit::apply(&self.0.text, &[edit]))?;
        Ok(())
    }

    fn add(&mut self, key: &str, value: &Value) -> Result<()> {
        self.apply(self.spec()?.insert_entry(key, value, None))
    }
}

fn seconds_for(steps: Node<'_>) -> u64 {
    let timeouts = steps
        .items()
        .map(|step| step.entries().first().and_then(|(_, keys)| keys.get("timeout").str().parse::<Duration>().ok()));
    timeouts.map(|timeout| timeout.map_or(SECONDS_TO_SHARE, |own| own.seconds)).sum::<u64>()
}

/// Both generated Jobs share one `pod`. Lists and maps are merged; of two scalars, the first wins.
fn merged_pod(hooks: &[&Translation<'_>], notes: &mut Vec<String>) -> Map<String, Value> {
    let mut merged = Map::new();
    for (hook, (key, value)) in hooks.iter().flat_map(|hook| hook.pod.iter().map(move |entry| (hook, entry))) {
        match (merged.entry(key).or_insert(value.clone()), value) {
            (Value::Array(all), Value::Array(own)) => {
                all.extend(own.iter().filter(|item| !all.contains(item)).cloned().collect::<Vec<_>>())
            }
            (Value::Object(all), Value::Object(own)) => {
                *all = own.clone().into_iter().chain(all.clone()).collect();
            }
            (first, own) if first != own => {
                notes.push(format!("the steps of {} now run with the {key} {first}", hook.hook.title))
            }
            _ => {}
        }
    }
    merged
}
