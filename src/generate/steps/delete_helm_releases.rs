use std::collections::HashMap;

use super::{Part, StepKind, TARGET_KEYS, delete};
use crate::{
    config::step::{OnTimeout, Step},
    error::Result,
    generate::{
        Context,
        selection::{self, Selection, Target},
    },
    kube::Object,
};

pub static STEP: StepKind = StepKind {
    name: "deleteHelmReleases",
    summary: "Deletes Flux HelmReleases, and waits until they are gone.",
    own_keys: &[TARGET_KEYS],
    is_prerequisite: false,
    plan,
};

fn plan(step: &Step<'_>, context: &Context<'_>) -> Result<Vec<Part>> {
    let selections = selection::resolve(step, &super::helm_releases(context), context, dependents_first)?;
    let part = |selection: &Selection| {
        let delete = match (&selection.target, step.options.on_timeout) {
            // In a chart the order is known only at run time. Going on must not leave those that were held back.
            (Target::Release, OnTimeout::Continue) => "delete_dependents_first || delete_and_wait",
            (Target::Release, _) => "delete_dependents_first",
            _ => "delete_and_wait",
        };
        delete::part_with(step, selection, context, delete, "force_and_wait")
    };
    Ok(selections.iter().map(part).collect())
}

/// Ranks each HelmRelease after all that depend on it. A cycle, and what it depends on, comes last.
fn dependents_first(releases: &[&Object<'_>], default_namespace: &str) -> Vec<usize> {
    let namespace = |index: usize| releases[index].namespace.unwrap_or(default_namespace);
    let positions: HashMap<(&str, &str), usize> =
        (0..releases.len()).map(|index| ((namespace(index), releases[index].name), index)).collect();
    let dependencies = |index: usize| -> Vec<usize> {
        let listed = releases[index].node.at("spec.dependsOn").items();
        let keys =
            listed.map(|other| (other.get("namespace").text().unwrap_or(namespace(index)), other.get("name").str()));
        keys.filter_map(|key| positions.get(&key).copied()).collect()
    };
    let mut ranks = vec![0; releases.len()];
    let mut waiting: Vec<usize> = (0..releases.len()).collect();
    loop {
        let needed: Vec<usize> = waiting.iter().flat_map(|index| dependencies(*index)).collect();
        let before = waiting.len();
        waiting.retain(|index| needed.contains(index));
        if waiting.len() == before {
            return ranks;
        }
        waiting.iter().for_each(|index| ranks[*index] += 1);
    }
}
