//! Writes the steps into `teardown.yaml`. What the file already says stays.

use std::collections::BTreeSet;

use kube::{Duration, helm::Event};
use serde_json::{Map, Value, json};
use spec::{
    config::{Overrides, teardown::DEFAULT_TIMEOUT},
    draft::{StepDraft, event_key},
};
use yaml::{
    Node, Tree, edit,
    edit::Edit,
    emit,
    error::{Error, Result},
    words,
};

use super::hook::Translation;
use crate::{CONFIG_PATH, Files, propose};

/// The time allowed for each step without a timeout, when the Job's timeout has to be raised.
const SECONDS_TO_WAIT: u64 = 30;
const SECONDS_NOT_TO_WAIT: u64 = 5;

/// Returns the config's new text, and notes on behaviour that changes for the whole chart. `hooks` are in run order.
pub fn write(files: &Files, given: Overrides<'_>, hooks: &[&Translation<'_>]) -> Result<(String, Vec<String>)> {
    let mut notes = Vec::new();
    let pod = merged_pod(hooks, &mut notes);
    let lock = BTreeSet::from_iter(hooks.iter().flat_map(|hook| hook.pod.fixed.iter().copied()));
    let existing = files.parsed(CONFIG_PATH);
    let mut file =
        ConfigFile(existing.unwrap_or_else(|| Tree::parse(CONFIG_PATH, new_config(files, given, &pod, &lock)))?);
    if !pod.is_empty() && file.spec()?.get("pod").to_value() != json!(pod) {
        notes.push(format!("{CONFIG_PATH} keeps the pod that it had; the old hooks' had {}", json!(pod)));
    }
    let locked: BTreeSet<&str> = file.spec()?.get("lock").strs().collect();
    let open: Vec<&str> = lock.iter().copied().filter(|key| !locked.contains(key)).collect();
    if !open.is_empty() {
        notes.push(format!("values can now choose the hooks' {}; to forbid that, see `lock`", words::listed(&open)));
    }
    notes.push(when_the_jobs_act(file.spec()?, hooks));
    for event in Event::BOTH {
        let key = event_key(event);
        let old: Vec<Value> = file.spec()?.get(key).items().map(Node::to_value).collect();
        // A run that was killed may have written a hook's steps, and not yet have removed the hook.
        let is_new = |hook: &&&Translation<'_>| !hook.steps_at(event).all(|step| old.contains(&step.to_value()));
        let steps: Vec<&StepDraft> = hooks.iter().filter(is_new).flat_map(|hook| hook.steps_at(event)).collect();
        if !steps.is_empty() && !old.is_empty() {
            notes.push(format!("the new steps of `{key}` come after those that it had"));
        }
        file.append(key, &steps)?;
    }
    let spec = file.spec()?;
    let deadlines = hooks.iter().filter_map(|hook| hook.pod.deadline);
    let needed = deadlines.chain(Event::BOTH.map(|event| seconds_for(spec.get(event_key(event))))).max().unwrap_or(0);
    if needed > DEFAULT_TIMEOUT.seconds && !file.spec()?.get("timeout").exists() {
        file.add("timeout", &json!(Duration { seconds: needed }.to_string()))?;
    }
    Ok((file.0.text, notes))
}

/// A config with its settings, and no steps.
fn new_config(files: &Files, given: Overrides<'_>, pod: &Map<String, Value>, lock: &BTreeSet<&str>) -> String {
    let mut spec = Map::new();
    // The pod follows those global values that the old one did.
    if crate::advice::global_key(files).is_some() {
        spec.insert("globals".to_owned(), json!(false));
    }
    if !pod.is_empty() {
        spec.insert("pod".to_owned(), json!(pod));
    }
    if !lock.is_empty() {
        spec.insert("lock".to_owned(), json!(lock));
    }
    let spec = if spec.is_empty() { String::new() } else { emit::block(&spec.into()) };
    propose::start(given) + &emit::indented(&spec, 2)
}

/// A hand-written hook acts at every uninstall, and the generated Jobs do not.
fn when_the_jobs_act(spec: Node<'_>, hooks: &[&Translation<'_>]) -> String {
    let may_be_helm = matches!(spec.get("appliedBy").text(), None | Some("helm"));
    let after_failed_install = match spec.get("onFailedInstall").text() {
        None if may_be_helm => ", and spare what is older than the install after a failed first install",
        Some("skip") => ", and run no step after a failed first install",
        _ => "",
    };
    let mut drafts = hooks.iter().flat_map(|hook| &hook.steps).map(|step| &step.draft);
    let spares = match drafts.any(|draft| draft.names().is_empty() && !draft.include_kept) {
        true => "; a selector spares objects marked to be kept, and those of other releases",
        false => "",
    };
    format!(
        "unlike the old hooks, the Jobs hold back in an uninstall that is not meant, such as Flux's remedy of a \
         failure{after_failed_install}{spares}"
    )
}

struct ConfigFile(Tree);

impl ConfigFile {
    fn spec(&self) -> Result<Node<'_>> {
        let spec = self.0.roots().next().map(|root| root.get("spec"));
        let spec = spec.filter(|spec| spec.is_mapping() || (spec.exists() && spec.is_null()));
        spec.ok_or_else(|| Error::in_file(&self.0.name, format!("{CONFIG_PATH} has no `spec` to add the steps to")))
    }

    fn apply(&mut self, edit: Edit) -> Result<()> {
        self.0 = Tree::parse(&self.0.name, edit::apply(&self.0.text, &[edit]))?;
        Ok(())
    }

    fn add(&mut self, key: &str, value: &Value) -> Result<()> {
        let spec = self.spec()?;
        let filled = spec.fill(&json!({key: value})).filter(|_| spec.is_null());
        self.apply(filled.unwrap_or_else(|| spec.insert_entry(key, value, None)))
    }

    fn append(&mut self, key: &str, steps: &[&StepDraft]) -> Result<()> {
        if steps.is_empty() {
            return Ok(());
        }
        if !self.spec()?.get(key).exists() {
            self.add(key, &Value::Null)?;
        }
        self.apply(self.spec()?.extend_sequence(key, &steps.iter().map(|step| step.to_value()).collect::<Vec<_>>()))?;
        let (list, text) = (self.spec()?.get(key), &self.0.text);
        let items: Vec<Node<'_>> = list.items().collect();
        let above = |(item, step): (&Node<'_>, &&StepDraft)| {
            let start = yaml::line_start(text, item.span().start);
            let indent = text[start..].len() - text[start..].trim_start().len();
            let lines = emit::indented(&step.comment_lines(), indent);
            Edit::insert(start, lines.replace('\n', yaml::newline_of(text)))
        };
        let comments: Vec<Edit> = items.iter().rev().zip(steps.iter().rev()).map(above).collect();
        self.0 = Tree::parse(&self.0.name, edit::apply(text, &comments))?;
        Ok(())
    }
}

fn seconds_for(steps: Node<'_>) -> u64 {
    let seconds = |(name, keys): (Node<'_>, Node<'_>)| {
        let is_quick =
            keys.get("wait").exists() || ["patch", "suspendHelmReleases", "removeFinalizers"].contains(&name.str());
        let own = keys.get("timeout").str().parse::<Duration>().ok().map(|timeout| timeout.seconds);
        own.unwrap_or(if is_quick { SECONDS_NOT_TO_WAIT } else { SECONDS_TO_WAIT })
    };
    steps.items().flat_map(Node::entries).map(seconds).sum()
}

/// Both generated Jobs share one `pod`. Lists and maps are merged; of two scalars, the first wins.
fn merged_pod(hooks: &[&Translation<'_>], notes: &mut Vec<String>) -> Map<String, Value> {
    let mut merged = Map::new();
    for (hook, (key, value)) in hooks.iter().flat_map(|hook| hook.pod.settings.iter().map(move |entry| (hook, entry))) {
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
