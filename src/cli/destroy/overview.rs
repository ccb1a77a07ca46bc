//! The plan, as the user reads it before saying yes.

use std::collections::BTreeSet;

use kube::helm::Event;
use lint::report;
use yaml::words::{count, listed};

use super::{hooks, objects::is_holder, plan::Plan};
use crate::cli::{
    cluster::{Cluster, Key},
    inputs,
};

pub fn show(plan: &Plan<'_, '_>, cluster: &Cluster<'_>) {
    let terminal = &cluster.kubectl.terminal;
    terminal.say(format!("Cluster: {}", cluster.kubectl.title()));
    let of_event = |event: Event| match &plan.reason {
        Some(reason) if !plan.events.contains(&event) && !hooks::in_order(plan.model, event).is_empty() => {
            vec![format!("{}: the hooks are not run: {reason}", event.name())]
        }
        _ => {
            let places: BTreeSet<&str> = hooks::in_order(plan.model, event)
                .iter()
                .filter(|hook| hook.is_job_or_pod())
                .filter_map(|hook| hook.namespace)
                .collect();
            let mut lines = report::plan::hooks(plan.model, event);
            lines[0]
                .extend((!places.is_empty()).then(|| format!(", in namespace {}", listed(&Vec::from_iter(places)))));
            lines
        }
    };
    let deletes = |key: &Key| {
        let with = if is_holder(key) { ", with all of its objects" } else { "" };
        format!("          deletes  {key}{with}")
    };
    let mut lines: Vec<String> =
        plan.leftovers.all().map(|key| format!("removes {key}, which an earlier apply or run left")).collect();
    lines.extend(of_event(Event::PreDelete));
    let (last, first): (Vec<&Key>, Vec<&Key>) = plan.objects.going().partition(|key| plan.deletes_last(key));
    if plan.command.is_empty() {
        let gone = plan.objects.all().count() - plan.objects.live.len();
        let gone = if gone == 0 { String::new() } else { format!(" ({gone} more not in the cluster)") };
        lines.push(format!("then {} of the input{gone}", count(first.len(), "object")));
        lines.extend(first.into_iter().map(deletes));
        lines.extend(plan.objects.spared().map(|(key, reason)| format!("          keeps    {key}: {reason}")));
    } else if plan.has_passed_command() {
        lines.push("the command is not run: it has passed in that run".to_owned());
    } else {
        lines.push(format!("runs {}", inputs::shown_command(plan.command)));
    }
    lines.extend(of_event(Event::PostDelete));
    if !last.is_empty() {
        lines.push("last".to_owned());
        lines.extend(last.iter().copied().map(deletes));
    }
    lines.iter().for_each(|line| terminal.say(line));
}
