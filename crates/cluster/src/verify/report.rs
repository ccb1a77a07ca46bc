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
    stages::StageResults,
    steps::Proposal,
};
use crate::{
    client::HelmFailure,
    key::Key,
    report::{Entry, section, unlisted_as_json},
};

/// How many of the unused CRDs the text names. An operator may have dozens.
const CRDS_SHOWN: usize = 6;

/// Each verdict's key in JSON, and its heading.
const SECTIONS: [(Verdict, &str, &str); 7] = [
    (Verdict::Stuck, "stuck", "Stuck: deleted, but held by finalizers"),
    (Verdict::Left, "left", "Left: new since the install, and not deleted"),
    (Verdict::Collateral, "collateral", "Collateral: not the release's, and deleted"),
    (Verdict::Kept, "kept", "Kept on purpose, by a keep mark"),
    (Verdict::Others, "others", "Made by --others, and still there"),
    (Verdict::Definition, "crds", "From the chart's crds/, which Helm never deletes"),
    (Verdict::Collecting, "collecting", "Still being removed by Kubernetes"),
];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Outcome {
    Passed,
    Failed,
    /// Nothing was found, but a workload never ran, so there may have been nothing to find.
    Inconclusive,
}

pub struct TrialReport<'a> {
    pub chart: &'a ChartUnderTest<'a>,
    pub install: Install<'a>,
    pub results: &'a StageResults,
    pub differences: &'a [Difference<'a>],
    pub allows_unready: bool,
    /// The chart's CRDs of which no object was made, and how many it has in all.
    pub unused_crds: Vec<&'a Key>,
    pub crd_count: usize,
    /// The StatefulSets that existed when the uninstall began.
    pub stateful_sets: HashSet<&'a Key>,
    pub unlisted: BTreeMap<String, String>,
    pub proposal: Proposal,
    pub removal: RemovalCommands<'a>,
}

fn lines_of(failure: &StageFailure) -> Vec<String> {
    let mut lines = failure.cause.lines();
    match failure.stage {
        Stage::Others | Stage::Exercise => {}
        Stage::Install | Stage::Uninstall => {
            lines.push("Any other finding is of the cluster after `helm uninstall --no-hooks`.".to_owned());
        }
        Stage::AfterFailedInstall => lines.push(
            "Helm runs the delete hooks even if the install has made none of the release's objects. Let them bring \
             their own account and namespace, and pass when an object or a type is absent. For a step whose \
             `namespace` the chart makes, write `allNamespaces` with `fieldSelector: metadata.namespace=NAME`."
                .to_owned(),
        ),
    }
    lines
}

impl<'a> TrialReport<'a> {
    pub fn outcome(&self) -> Outcome {
        if !self.faults().is_empty() {
            Outcome::Failed
        } else if !self.results.not_ready.is_empty() && !self.allows_unready {
            Outcome::Inconclusive
        } else {
            Outcome::Passed
        }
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
            Verdict::Collateral => {
                let holder = goes_with.map_or(String::new(), |holder| format!(", as was its {}", holder.key));
                facts.push(format!("deleted during the {}{holder}", stage.name()));
            }
            Verdict::Left | Verdict::Stuck => {
                let by = self.maker(difference).map_or(String::new(), |maker| format!(" by {maker}"));
                facts.push(format!("made during the {}{by}", stage.name()));
                if let Some(parent) = goes_with
                    && !object.is_terminating()
                {
                    facts.push(format!("goes with {}", parent.key));
                }
            }
            Verdict::Kept | Verdict::Others | Verdict::Definition | Verdict::Collecting => {}
        }
        if facts.is_empty() { object.key.to_string() } else { format!("{}: {}", object.key, facts.join("; ")) }
    }

    /// What fails the run, each in a few words.
    fn faults(&self) -> Vec<String> {
        let StageResults { failures, held_back, cascades, .. } = self.results;
        let mut parts: Vec<String> = failures.iter().map(|it| format!("the {} failed", it.stage.name())).collect();
        if !held_back.is_empty() {
            parts.push(format!("{} held back", count(held_back.len(), "Job")));
        }
        if !cascades.is_empty() {
            parts.push(count(cascades.len(), "cascade-delete finding"));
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
        parts
    }

    fn summary(&self) -> String {
        let unready = format!("{} never became ready", count(self.results.not_ready.len(), "workload"));
        let mut summary = match self.outcome() {
            Outcome::Failed => return format!("Failed: {}.", self.faults().join(", ")),
            Outcome::Inconclusive => {
                format!("Inconclusive: nothing was found, but {unready}; --allow-unready accepts that.")
            }
            Outcome::Passed => "Passed: the uninstall succeeded, and nothing is stuck, left or lost.".to_owned(),
        };
        if self.allows_unready && !self.results.not_ready.is_empty() {
            summary += &format!(" But {unready}.");
        }
        if self.crd_count > 0 && self.unused_crds.len() == self.crd_count {
            summary += " No object of the chart's CRDs was ever made.";
        }
        if !self.results.removed_finalizers.is_empty() {
            summary += " The uninstall relied on removing finalizers.";
        }
        summary
    }

    pub fn to_text(&self) -> String {
        let mut text = String::new();
        let results = self.results;
        for failure in &results.failures {
            section(&mut text, &format!("The {} failed", failure.stage.name()), lines_of(failure));
        }
        let held_back = results.held_back.iter().map(|(job, reason)| format!("{job}: {reason}"));
        section(&mut text, "Held back by a guard, so its steps were not put to the test", held_back);
        let cascades = results.cascades.iter().map(|cascade| cascade.reason.clone());
        section(&mut text, "cascade-delete: other people's objects would go with the release", cascades);
        for (verdict, _, heading) in SECTIONS {
            section(&mut text, heading, self.with(verdict).map(|difference| self.line(difference)));
        }
        let unlisted = self.unlisted.iter().map(|(name, cause)| format!("{name}: {cause}"));
        section(&mut text, "Not checked, since they could not be listed; --ignore TYPE accepts that", unlisted);
        self.add_caveats(&mut text);
        text += &self.proposed_steps();
        let advice = self.proposal.advice.iter().map(|Entry { key, reason }| format!("{key}: {reason}"));
        section(&mut text, "No step is proposed for", advice);
        section(&mut text, "To remove what this run has left in the cluster", self.removal.commands(self.differences));
        text + &self.summary() + "\n"
    }

    fn add_caveats(&self, text: &mut String) {
        let StageResults { refused_for, removed_finalizers, not_ready, .. } = self.results;
        let heading = "Rightly refused while these objects of --others existed, and tried again without them";
        section(text, heading, refused_for.iter().map(Key::to_string));
        section(
            text,
            "Finalizers removed by a hook, so their operator's clean-up was skipped",
            removed_finalizers.clone(),
        );
        section(text, "Never ready, so what they would make was not seen", not_ready.iter().map(Key::to_string));
        let (unused, all) = (&self.unused_crds, self.crd_count);
        let heading = format!(
            "{} of the chart's {all} CRDs never had an object; --others and --exercise can make some",
            unused.len()
        );
        let more = (unused.len() > CRDS_SHOWN).then(|| format!("and {} more", unused.len() - CRDS_SHOWN));
        section(text, &heading, unused.iter().take(CRDS_SHOWN).map(|crd| crd.name.clone()).chain(more));
    }

    fn proposed_steps(&self) -> String {
        if self.proposal.is_empty() {
            return String::new();
        }
        let ChartUnderTest { shown, is_archive, given_config, .. } = self.chart;
        let folder = if *is_archive { "DIR` on its source".to_owned() } else { format!("{shown}`") };
        let then = format!("the chart's {CONFIG_PATH}, and run `krm-teardown chart {folder}");
        let (advice, start) = match given_config {
            Some(file) => (format!("Add these steps to {file}"), "spec:\n".to_owned()),
            None if self.chart.has_config() => (format!("Add these steps to {then}"), "spec:\n".to_owned()),
            None => (format!("Save this as {then}"), propose::start(Overrides::default())),
        };
        format!("{}:\n\n{start}{}\n", one_line(&advice), self.proposal.to_yaml())
    }

    fn entry(&self, difference: &Difference<'_>) -> Value {
        let Difference { verdict, object, stage, goes_with, .. } = difference;
        let mut entry = object.key.to_json();
        entry["stage"] = json!(stage.key());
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
            json!({"stage": stage.key(), "message": message, "hook": key, "log": log, "obstacle": obstacle})
        };
        let results = self.results;
        let mut report = json!({
            "passed": self.outcome() == Outcome::Passed,
            "verdict": match self.outcome() {
                Outcome::Passed => "passed",
                Outcome::Failed => "failed",
                Outcome::Inconclusive => "inconclusive",
            },
            "uninstalled": results.has_uninstalled(),
            "release": self.install.release,
            "namespace": self.install.namespace,
            "failures": results.failures.iter().map(failure).collect::<Value>(),
        });
        report["heldBack"] =
            results.held_back.iter().map(|(job, reason)| json!({"hook": job.to_json(), "reason": reason})).collect();
        for (verdict, key, _) in SECTIONS {
            report[key] = self.with(verdict).map(|difference| self.entry(difference)).collect();
        }
        report["unlisted"] = unlisted_as_json(&self.unlisted);
        report["steps"] = self.proposal.to_json();
        report["cautions"] = self.proposal.cautions_to_json();
        let advice = |Entry { key, reason }: &Entry| json!({"object": key.to_json(), "reason": reason});
        report["advice"] = self.proposal.advice.iter().map(advice).collect();
        report["cascadeDelete"] = results.cascades.iter().map(advice).collect();
        report["commands"] = json!(self.removal.commands(self.differences));
        report["notReady"] = results.not_ready.iter().map(|key| format!("{} {}", key.kind, key.name)).collect();
        report["refusedFor"] = results.refused_for.iter().map(Key::to_json).collect();
        report["removedFinalizers"] = json!(results.removed_finalizers);
        report["unusedCrds"] = self.unused_crds.iter().map(|crd| crd.name.as_str()).collect();
        report
    }
}
