//! What a run has shown, as text and as JSON.

use std::collections::{BTreeMap, HashSet};

use chart::{CONFIG_PATH, Install, propose};
use serde_json::{Value, json};
use spec::config::Overrides;
use yaml::words::{count, listed, one_line};

use super::{
    chart_under_test::ChartUnderTest,
    compare::{Difference, Verdict},
    release::StageFailure,
    removal::RemovalCommands,
    stage::Stage,
    steps::Proposal,
};
use crate::{
    client::HelmFailure,
    key::Key,
    report::{section, unlisted_as_json},
};

/// Each verdict's key in JSON, and its heading.
const SECTIONS: [(Verdict, &str, &str); 6] = [
    (Verdict::Stuck, "stuck", "Stuck: deleted, but held by finalizers"),
    (Verdict::Left, "left", "Left: new since the install, and not deleted"),
    (Verdict::Collateral, "collateral", "Collateral: there before the install, and deleted"),
    (Verdict::Kept, "kept", "Kept on purpose, by a keep mark"),
    (Verdict::Definition, "crds", "From the chart's crds/, which Helm never deletes"),
    (Verdict::Collecting, "collecting", "Still being removed by Kubernetes"),
];

pub struct TrialReport<'a> {
    pub chart: &'a ChartUnderTest<'a>,
    pub install: Install<'a>,
    pub uninstalled: bool,
    pub failures: &'a [StageFailure],
    pub held_back: &'a BTreeMap<Key, String>,
    pub differences: &'a [Difference<'a>],
    pub not_ready: &'a [String],
    /// The StatefulSets that existed when the uninstall began.
    pub stateful_sets: HashSet<&'a Key>,
    pub unlisted: BTreeMap<String, String>,
    pub proposal: Proposal,
    pub removal: RemovalCommands<'a>,
}

fn lines_of(failure: &StageFailure) -> Vec<String> {
    let mut lines = failure.cause.lines();
    if failure.stage != Stage::Exercise {
        lines.push("Any other finding is of the cluster after `helm uninstall --no-hooks`.".to_owned());
    }
    lines
}

impl<'a> TrialReport<'a> {
    pub fn has_passed(&self) -> bool {
        self.failures.is_empty()
            && self.held_back.is_empty()
            && self.unlisted.is_empty()
            && !self.differences.iter().any(|it| it.verdict.is_fault())
    }

    fn with(&self, verdict: Verdict) -> impl Iterator<Item = &Difference<'a>> {
        self.differences.iter().filter(move |it| it.verdict == verdict)
    }

    fn maker(&self, &Difference { object, .. }: &Difference<'_>) -> Option<String> {
        let stateful_set = || {
            let (stem, _) = object.key.name.rsplit_once('-').filter(|_| object.key.is_claim())?;
            // The claim's name is TEMPLATE-SET-NUMBER, where TEMPLATE and SET may hold dashes.
            let mut names = stem.match_indices('-').map(|(dash, _)| &stem[dash + 1..]);
            let set = names.find(|name| {
                self.stateful_sets.contains(&Key::new("apps", "StatefulSet", &object.key.namespace, name))
            })?;
            Some(format!("StatefulSet {set}"))
        };
        let hook = (!object.hook_events.is_empty()).then(|| format!("Helm, as a {} hook", listed(&object.hook_events)));
        let owner = || object.owners.first().map(|owner| format!("{} {}", owner.kind, owner.name));
        hook.or_else(owner).or_else(stateful_set).or_else(|| object.managers.first().cloned())
    }

    fn line(&self, difference: &Difference<'_>) -> String {
        let Difference { verdict, object, stage, goes_with, .. } = difference;
        let mut facts = Vec::new();
        if object.is_terminating() && !object.finalizers.is_empty() {
            facts.push(format!("held by {}", listed(&object.finalizers)));
        }
        match verdict {
            Verdict::Collateral => facts.push(format!("deleted during the {}", stage.name())),
            Verdict::Left | Verdict::Stuck => {
                let by = self.maker(difference).map_or(String::new(), |maker| format!(" by {maker}"));
                facts.push(format!("made during the {}{by}", stage.name()));
                if let Some(parent) = goes_with
                    && !object.is_terminating()
                {
                    facts.push(format!("goes with {}", parent.key));
                }
            }
            Verdict::Kept | Verdict::Definition | Verdict::Collecting => {}
        }
        if facts.is_empty() { object.key.to_string() } else { format!("{}: {}", object.key, facts.join("; ")) }
    }

    fn summary(&self) -> String {
        if self.has_passed() {
            return "Passed: the uninstall succeeded, and nothing is stuck, left or lost.".to_owned();
        }
        let mut parts: Vec<String> = self.failures.iter().map(|it| format!("the {} failed", it.stage.name())).collect();
        if !self.held_back.is_empty() {
            parts.push(format!("{} held back", count(self.held_back.len(), "Job")));
        }
        for (verdict, key, _) in SECTIONS.into_iter().filter(|(verdict, ..)| verdict.is_fault()) {
            let number = self.with(verdict).count();
            if number > 0 {
                parts.push(format!("{number} {key}"));
            }
        }
        if !self.unlisted.is_empty() {
            parts.push(format!("{} not checked", count(self.unlisted.len(), "type")));
        }
        format!("Failed: {}.", parts.join(", "))
    }

    pub fn to_text(&self) -> String {
        let mut text = String::new();
        for failure in self.failures {
            section(&mut text, &format!("The {} failed", failure.stage.name()), lines_of(failure));
        }
        let held_back = self.held_back.iter().map(|(job, reason)| format!("{job}: {reason}"));
        section(&mut text, "Held back by a guard, so its steps were not put to the test", held_back);
        for (verdict, _, heading) in SECTIONS {
            section(&mut text, heading, self.with(verdict).map(|difference| self.line(difference)));
        }
        let unlisted = self.unlisted.iter().map(|(name, cause)| format!("{name}: {cause}"));
        section(&mut text, "Not checked, since they could not be listed; --ignore TYPE accepts that", unlisted);
        section(
            &mut text,
            "Not ready before the uninstall, so what they would make was not seen; see --wait",
            self.not_ready.to_vec(),
        );
        if !self.proposal.is_empty() {
            let (verb, start) = match self.chart.has_config() {
                true => ("Add these steps to", "spec:\n".to_owned()),
                false => ("Save this as", propose::start(Overrides::default())),
            };
            let folder =
                if self.chart.is_archive { "DIR` on its source".to_owned() } else { format!("{}`", self.chart.shown) };
            let advice = format!("{verb} the chart's {CONFIG_PATH}, and run `krm-teardown chart {folder}:");
            text += &format!("{}\n\n{start}{}\n", one_line(&advice), self.proposal.to_yaml());
        }
        section(
            &mut text,
            "No step is proposed for",
            self.proposal.advice.iter().map(|(key, reason)| format!("{key}: {reason}")),
        );
        section(&mut text, "To remove what this run has left in the cluster", self.removal.commands(self.differences));
        text + &self.summary() + "\n"
    }

    fn entry(&self, difference: &Difference<'_>) -> Value {
        let Difference { verdict, object, stage, goes_with, .. } = difference;
        let mut entry = object.key.to_json();
        entry["stage"] = json!(stage.name());
        entry["finalizers"] = json!(object.finalizers);
        entry["madeBy"] = json!(self.maker(difference).filter(|_| *verdict != Verdict::Collateral));
        entry["goesWith"] = json!(goes_with.map(|parent| parent.key.to_json()));
        entry["command"] = json!(self.removal.command(difference));
        entry
    }

    pub fn to_json(&self) -> Value {
        let failure = |StageFailure { stage, cause: HelmFailure { message, hook } }: &StageFailure| {
            let log = hook.as_ref().map(|hook| hook.log.join("\n"));
            let (key, obstacle) = (hook.as_ref().map(|it| it.runner.to_json()), hook.as_ref().map(|it| &it.obstacle));
            json!({"stage": stage.name(), "message": message, "hook": key, "log": log, "obstacle": obstacle})
        };
        let mut report = json!({
            "passed": self.has_passed(),
            "uninstalled": self.uninstalled,
            "release": self.install.release,
            "namespace": self.install.namespace,
            "failures": self.failures.iter().map(failure).collect::<Value>(),
        });
        report["heldBack"] =
            self.held_back.iter().map(|(job, reason)| json!({"hook": job.to_json(), "reason": reason})).collect();
        for (verdict, key, _) in SECTIONS {
            report[key] = self.with(verdict).map(|difference| self.entry(difference)).collect();
        }
        report["unlisted"] = unlisted_as_json(&self.unlisted);
        report["steps"] = self.proposal.to_json();
        report["cautions"] = self.proposal.cautions_to_json();
        report["advice"] = self
            .proposal
            .advice
            .iter()
            .map(|(key, reason)| json!({"object": key.to_json(), "reason": reason}))
            .collect();
        report["commands"] = json!(self.removal.commands(self.differences));
        report["notReady"] = json!(self.not_ready);
        report
    }
}
