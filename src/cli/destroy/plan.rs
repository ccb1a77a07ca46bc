//! What `destroy` is about to do in this cluster.

use std::collections::{BTreeSet, HashSet};

use anyhow::{Error, Result, anyhow};

use super::{
    hooks,
    leftovers::Leftovers,
    objects::{Objects, is_holder},
    record::{Progress, Record},
};
use crate::{
    cli::{
        cluster::{Cluster, Key},
        inputs,
    },
    kube::helm::Event,
    lint::model::{Entry, Model},
    report,
    words::{count, listed},
};

pub struct Plan<'m, 't> {
    pub model: &'m Model<'m, 't>,
    pub command: &'m [String],
    pub objects: Objects<'m, 't>,
    pub leftovers: Leftovers,
    pub record: Option<Record>,
    /// Those whose hooks are to run.
    pub events: Vec<Event>,
    /// That of an unfinished run, which this one takes up.
    pub progress: Option<Progress>,
    /// Why hooks of the input are not run.
    reason: Option<String>,
    hook_namespaces: HashSet<&'t str>,
}

impl<'m, 't> Plan<'m, 't> {
    pub fn new(model: &'m Model<'m, 't>, cluster: &Cluster<'_>, command: &'m [String]) -> Result<Self> {
        let mut plan = Self {
            objects: Objects::find(&model.entries, cluster)?,
            leftovers: Leftovers::find(model, cluster)?,
            record: Record::of(model),
            events: Event::BOTH.into_iter().filter(|event| !hooks::in_order(model, *event).is_empty()).collect(),
            progress: None,
            reason: None,
            hook_namespaces: model.delete_hooks().filter_map(|(_, entry)| entry.namespace).collect(),
            model,
            command,
        };
        if command.is_empty() {
            plan.objects.spare_holders(cluster)?;
        }
        if let Some(namespace) = plan.lost_namespace(&plan.objects).cloned() {
            // That is how an earlier run ends, unless its command took the namespace from post-delete hooks.
            let is_finished = plan.objects.yet_to_go().all(Key::is_namespace)
                && (command.is_empty() || !plan.events.contains(&Event::PostDelete));
            if !is_finished {
                return Err(plan.cannot_run_without(&namespace));
            }
            plan.reason = Some(format!("{namespace} is gone or being deleted"));
            plan.events.clear();
        } else if let Some(progress) = plan.record.as_ref().and_then(|record| record.read(cluster, &plan.objects))
            && (progress.has_begun_to_delete(&plan.objects) || plan.has_lost_a_namespace(cluster))
        {
            plan.progress = Some(progress);
            plan.reason = Some("an earlier run has got past them, and has begun to delete".to_owned());
            plan.events.retain(|event| *event != Event::PreDelete);
        }
        Ok(plan)
    }

    /// A Namespace of the input that hooks are in, if it is gone or being deleted.
    pub fn lost_namespace<'o>(&self, objects: &'o Objects<'_, '_>) -> Option<&'o Key> {
        objects.all().find(|key| self.holds_hooks(key) && !objects.is_in_place(key))
    }

    pub fn cannot_run_without(&self, namespace: &Key) -> Error {
        let how = if self.command.is_empty() { "" } else { " without the command, which would delete it too soon" };
        anyhow!("the hooks cannot run, since {namespace} is gone or being deleted. Create it, and run this again{how}")
    }

    /// Whether the pre-delete hooks cannot be created again, since they have deleted a namespace that they act in.
    fn has_lost_a_namespace(&self, cluster: &Cluster<'_>) -> bool {
        let manifests: Vec<_> =
            hooks::in_order(self.model, Event::PreDelete).iter().map(|hook| hook.node.to_value()).collect();
        let complaint = cluster.check_creation(&manifests).err().map(|error| error.to_string()).unwrap_or_default();
        complaint.contains(": namespaces \"") || complaint.contains("because it is being terminated")
    }

    pub fn has_passed_command(&self) -> bool {
        self.progress.as_ref().is_some_and(|progress| progress.has_passed(self.command))
    }

    /// Such a Namespace can go only after the hooks have run.
    pub fn holds_hooks(&self, key: &Key) -> bool {
        key.is_namespace() && self.hook_namespaces.contains(key.name.as_str())
    }

    pub fn hooks(&self) -> impl Iterator<Item = &'m Entry<'t>> {
        self.events.iter().flat_map(|event| hooks::in_order(self.model, *event))
    }

    pub fn show(&self, cluster: &Cluster<'_>) {
        let terminal = &cluster.kubectl.terminal;
        terminal.say(format!("Cluster: {}", cluster.kubectl.title()));
        let of_event = |event: Event| match &self.reason {
            Some(reason) if !self.events.contains(&event) && !hooks::in_order(self.model, event).is_empty() => {
                vec![format!("{}: the hooks are not run: {reason}", event.name())]
            }
            _ => {
                let places: BTreeSet<&str> = hooks::in_order(self.model, event)
                    .iter()
                    .filter(|hook| hook.is_runner())
                    .filter_map(|hook| hook.namespace)
                    .collect();
                let mut lines = report::plan::hooks(self.model, event);
                lines[0].extend(
                    (!places.is_empty()).then(|| format!(", in namespace {}", listed(&Vec::from_iter(places)))),
                );
                lines
            }
        };
        let deletes = |key: &Key| {
            let with = if is_holder(key) { ", with all of its objects" } else { "" };
            format!("          deletes  {key}{with}")
        };
        let mut lines: Vec<String> =
            self.leftovers.all().map(|key| format!("removes {key}, which an earlier apply or run left")).collect();
        lines.extend(of_event(Event::PreDelete));
        let (last, first): (Vec<&Key>, Vec<&Key>) = self.objects.going().partition(|key| self.holds_hooks(key));
        if self.command.is_empty() {
            let gone = self.objects.all().count() - self.objects.live.len();
            let gone = if gone == 0 { String::new() } else { format!(" ({gone} more not in the cluster)") };
            lines.push(format!("then {} of the input{gone}", count(first.len(), "object")));
            lines.extend(first.into_iter().map(deletes));
            lines.extend(self.objects.spared().map(|(key, reason)| format!("          keeps    {key}: {reason}")));
        } else if self.has_passed_command() {
            lines.push("the command is not run: it has passed in that run".to_owned());
        } else {
            lines.push(format!("runs {}", inputs::shown_command(self.command)));
        }
        lines.extend(of_event(Event::PostDelete));
        if self.command.is_empty() && !last.is_empty() {
            lines.push("last".to_owned());
            lines.extend(last.iter().copied().map(deletes));
        }
        lines.iter().for_each(|line| terminal.say(line));
    }
}
