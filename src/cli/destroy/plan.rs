//! What `destroy` is about to do in this cluster, and whether it may.

use std::collections::HashSet;

use anyhow::{Result, bail};

use super::{hooks, leftovers::Leftovers, objects::Objects, record::Record};
use crate::{
    cli::{
        cluster::{Cluster, Key, Right},
        inputs,
    },
    kube::helm::Event,
    lint::model::{Entry, Model},
    report,
    words::count,
};

pub struct Plan<'m, 't> {
    pub model: &'m Model<'m, 't>,
    command: &'m [String],
    pub objects: Objects<'m, 't>,
    pub leftovers: Leftovers,
    pub record: Option<Record>,
    /// Those whose hooks are to run.
    pub events: Vec<Event>,
    /// Why hooks of the input are not.
    reason: Option<String>,
    hook_namespaces: HashSet<&'t str>,
}

impl<'m, 't> Plan<'m, 't> {
    pub fn new(model: &'m Model<'m, 't>, cluster: &Cluster<'_>, command: &'m [String]) -> Result<Self> {
        let mut plan = Self {
            objects: Objects::find(model.entries.iter(), cluster)?,
            leftovers: Leftovers::find(model, cluster)?,
            record: Record::of(model),
            events: Event::BOTH.into_iter().filter(|event| !hooks::in_order(model, *event).is_empty()).collect(),
            reason: None,
            hook_namespaces: model.delete_hooks().filter_map(|(_, entry)| entry.namespace).collect(),
            model,
            command,
        };
        let lost = plan.objects.all().find(|key| plan.holds_hooks(key) && !plan.objects.is_in_place(key)).cloned();
        if let Some(namespace) = lost {
            // That is how an earlier run ends, unless it was the command that took the namespace from post-delete hooks.
            let is_finished = !plan.objects.going().any(|key| plan.objects.is_in_place(key) && !key.is_namespace())
                && (command.is_empty() || !plan.events.contains(&Event::PostDelete));
            if !is_finished {
                bail!(
                    "the hooks cannot run, since {namespace} is gone or being deleted. Create it, and run this again"
                );
            }
            plan.reason = Some(format!("{namespace} is gone or being deleted"));
            plan.events.clear();
        } else if plan.record.as_ref().is_some_and(|record| record.is_of_unfinished_run(cluster, &plan.objects)) {
            plan.reason = Some("an earlier run has finished them, and had begun to delete".to_owned());
            plan.events.retain(|event| *event != Event::PreDelete);
        }
        Ok(plan)
    }

    /// Such a Namespace can go only after the hooks have run.
    pub fn holds_hooks(&self, key: &Key) -> bool {
        key.is_namespace() && self.hook_namespaces.contains(key.name.as_str())
    }

    fn hooks(&self) -> impl Iterator<Item = &'m Entry<'t>> {
        self.events.iter().flat_map(|event| hooks::in_order(self.model, *event))
    }

    pub fn show(&self, cluster: &Cluster<'_>) {
        let terminal = &cluster.kubectl.terminal;
        terminal.say(format!("Cluster: {}", cluster.kubectl.title()));
        let of_event = |event: Event| match &self.reason {
            Some(reason) if !self.events.contains(&event) && !hooks::in_order(self.model, event).is_empty() => {
                vec![format!("{}: the hooks are not run: {reason}", event.name())]
            }
            _ => report::plan::hooks(self.model, event),
        };
        let deletes = |key: &Key| {
            let with = if key.is_namespace() || key.kind == "CustomResourceDefinition" {
                ", with all of its objects"
            } else {
                ""
            };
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
        } else {
            lines.push(format!("runs {}", inputs::shown_command(self.command)));
        }
        lines.extend(of_event(Event::PostDelete));
        if self.command.is_empty() && !last.is_empty() {
            lines.push("last".to_owned());
            lines.extend(last.iter().copied().map(deletes));
        }
        lines.iter().for_each(|line| terminal.say(line));

        let post_delete = hooks::in_order(self.model, Event::PostDelete);
        let is_needed =
            |key: &&&Key| !self.command.is_empty() && post_delete.iter().any(|hook| hook.namespace == Some(&key.name));
        for namespace in last.iter().filter(is_needed) {
            terminal.warn(format!("if the command deletes {namespace}, the post-delete hooks in it cannot run"));
        }
    }

    pub fn check(&self, cluster: &Cluster<'_>) -> Result<()> {
        if let Some(program) = self.command.first().filter(|program| !cluster.kubectl.terminal.host.can_run(program)) {
            bail!("cannot run `{program}`; is it installed, and on the PATH?");
        }
        let hooks: Vec<Key> = self.hooks().map(|hook| Key::of(hook)).collect();
        let mut rights: Vec<Right> =
            self.hooks().filter(|hook| hook.is_runner()).flat_map(|hook| Right::to_follow(&Key::of(hook))).collect();
        for key in hooks.iter().chain(self.leftovers.all()).chain(self.objects.going()) {
            rights.extend(cluster.rights_to_remove(key)?);
        }
        cluster.check_rights(rights)?;
        cluster.check_creation(&self.hooks().map(|hook| hook.node.to_value()).collect::<Vec<_>>())
    }
}
