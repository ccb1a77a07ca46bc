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
    error::{Error, Result},
};

use super::hook::Translation;
use crate::{CONFIG_PATH, Files, propose};

/// The time allowed for each step without a timeout, when the Job's timeout has to be raised.
const SECONDS_TO_SHARE: u64 = 30;

/// Returns the config's new text, and notes on behaviour that changes for the whole chart. `hooks` are in run order.
pub fn write(files: &Files, given: Overrides<'_>, hooks: &[&Translation<'_>]) -> Result<(String, Vec<String>)> {
    let deletes_data = hooks.iter().any(|hook| hook.deletes_data);
    let existing = files.parsed(CONFIG_PATH).transpose()?;
    let is_new = existing.is_none();
    let mut file =
        ConfigFile(existing.map_or_else(|| Tree::parse(CONFIG_PATH, propose::start(given, deletes_data)), Ok)?);
    let mut notes = Vec::new();
    if deletes_data && is_new {
        notes.push("the clean-up of a failed first install no longer runs the steps. `onFailedInstall: skip` needs Helm: remove it for Argo CD".to_owned());
    } else if deletes_data && !file.spec()?.get("onFailedInstall").exists() {
        notes.push(format!("these steps delete data, and {CONFIG_PATH} lacks `onFailedInstall: skip`; add it if Helm installs the chart"));
    }
    let pod = merged_pod(hooks, &mut notes);
    let has_own_registry = pod.get("image").is_some_and(|image| image.to_string().contains("$("));
    if is_new && crate::advice::global_key(files).is_some() {
        file.add("globals", &json!(!has_own_registry))?;
    }
    if !pod.is_empty() && !is_new && file.spec()?.get("pod").to_value() != json!(pod) {
        notes.push(format!("{CONFIG_PATH} keeps the pod that it had; the old hooks' had {}", json!(pod)));
    } else if !pod.is_empty() && is_new {
        file.add("pod", &pod.into())?;
    }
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
