//! The stages of a run, and the clean-up that follows however the run ends.

use std::collections::BTreeMap;

use anyhow::Result;
use chart::Install;

use super::{
    chart_under_test::ChartUnderTest,
    compare::{History, Verdict},
    namespace::TestNamespace,
    options::VerifyOptions,
    release::{StageFailure, TestRelease},
    removal::{NamespaceState, RemovalCommands},
    report::TrialReport,
    snapshotter::Snapshotter,
    stage::Stage,
    steps::Proposal,
};
use crate::{
    client::{Helm, Session},
    events::RunEvent,
    key::Key,
    model::Snapshot,
    report::Report,
};

/// How long objects get to go. The garbage collector may take 30 s to notice a new type, and a pod 30 s more to stop.
const DEFAULT_WAIT_SECONDS: u64 = 90;
/// Kubernetes begins to empty a namespace only after five seconds, whatever `--timeout` says.
const LEAST_NAMESPACE_SECONDS: u64 = 20;

pub struct Trial<'a> {
    pub options: &'a VerifyOptions<'a>,
    pub chart: &'a ChartUnderTest<'a>,
    /// The objects of the chart's `crds` folders.
    pub definitions: &'a [Key],
    pub namespace: &'a TestNamespace<'a>,
    pub release: &'a TestRelease<'a>,
    pub snapshotter: &'a Snapshotter<'a>,
}

/// What is known of a run before the cluster is compared.
#[derive(Default)]
struct StageResults {
    failures: Vec<StageFailure>,
    /// The workloads that had no ready pod when the uninstall began.
    not_ready: Vec<String>,
    /// The generated Jobs that a guard kept from their work, each with the reason.
    held_back: BTreeMap<Key, String>,
}

impl StageResults {
    fn has_uninstalled(&self) -> bool {
        self.failures.iter().all(|failure| failure.stage == Stage::Exercise)
    }
}

impl<'a> Trial<'a> {
    fn session(&self) -> &'a Session<'a> {
        &self.release.helm.cluster.session
    }

    fn seconds_to_wait(&self) -> u64 {
        self.options.timeout.map_or(DEFAULT_WAIT_SECONDS, |timeout| timeout.seconds)
    }

    pub fn run(&self) -> Result<Report> {
        self.session().observer.notify(RunEvent::Connected { cluster: &self.session().title() });
        let mut history = match self.namespace.create().and_then(|()| self.snapshotter.at_rest()) {
            Ok(before) => {
                let (ignored, namespace, definitions) =
                    (self.snapshotter.ignored, self.release.helm.namespace, self.definitions);
                History { ignored, namespace, definitions, before, stages: Vec::new() }
            }
            Err(error) => {
                self.session().clean_up(|| {
                    if self.namespace.is_ours()? {
                        self.remove_namespace(false);
                    }
                    Ok(())
                });
                return Err(error);
            }
        };
        let results = self.go_through_stages(&mut history);
        match results
            .and_then(|results| Ok((results, self.snapshotter.after_uninstall(&history, self.seconds_to_wait())?)))
        {
            Ok((results, after)) => Ok(self.conclude(&history, &results, &after)),
            Err(error) => {
                self.session().clean_up(|| self.release.discard());
                self.session().clean_up(|| self.name_what_remains(&history));
                Err(error)
            }
        }
    }

    fn go_through_stages(&self, history: &mut History<'_>) -> Result<StageResults> {
        let (observer, Helm { release: name, namespace, .. }) = (self.session().observer, &self.release.helm);
        let mut results = StageResults::default();
        observer.notify(RunEvent::Installing { chart: self.chart.shown, release: name, namespace });
        results.failures.extend(self.release.install(self.chart, self.options.wait, &history.before)?);
        history.stages.push((Stage::Install, self.snapshotter.at_rest()?));
        if results.failures.is_empty() {
            if let Some(command) = self.options.exercise {
                observer.notify(RunEvent::Exercising);
                results.failures.extend(self.release.exercise(command)?);
                history.stages.push((Stage::Exercise, self.snapshotter.at_rest()?));
            }
            // If the user may not list workloads, the report says so already.
            results.not_ready = self.namespace.unready_workloads().unwrap_or_default();
            observer.notify(RunEvent::Uninstalling);
            let (failure, held_back) = self.release.uninstall(history.latest())?;
            results.failures.extend(failure);
            results.held_back = held_back;
        }
        if !results.has_uninstalled() {
            self.session().clean_up(|| self.release.discard());
        }
        Ok(results)
    }

    /// Deletes the test namespace. `is_held` says that a stuck object holds the namespace, so that waiting for it to go
    /// is pointless.
    fn remove_namespace(&self, is_held: bool) -> RemovalCommands<'a> {
        let (cluster, key, mut namespace_state) =
            (self.release.helm.cluster, self.namespace.key(), NamespaceState::Refused);
        self.session().despite_interrupts(&format!("the namespace {} was not removed", key.name), || {
            cluster.delete(&[&key])?;
            namespace_state = NamespaceState::Terminating;
            let seconds = if is_held { 0 } else { self.seconds_to_wait().max(LEAST_NAMESPACE_SECONDS) };
            if cluster.await_terminating(&[&key], seconds)?.is_empty() {
                namespace_state = NamespaceState::Gone;
            } else {
                self.session()
                    .observer
                    .warn(&format!("the namespace {} is deleted, and goes once it is empty", key.name));
            }
            Ok(())
        });
        RemovalCommands { session: self.session(), namespace: self.release.helm.namespace, namespace_state }
    }

    /// After a run that was cut short nothing is judged, but the user still has to know what to remove.
    fn name_what_remains(&self, history: &History<'_>) -> Result<()> {
        let removal = self.remove_namespace(false);
        for command in removal.commands(&history.differences(&self.snapshotter.snapshot()?)) {
            self.session().observer.warn(&format!("this run has left something. To remove it: {command}"));
        }
        Ok(())
    }

    fn conclude(&self, history: &History<'_>, results: &StageResults, after: &Snapshot) -> Report {
        let (session, &Helm { release: name, namespace, timeout, .. }) = (self.session(), &self.release.helm);
        let has_torn_down = results.has_uninstalled() && results.held_back.is_empty();
        let mut differences = history.differences(after);
        // Only a teardown that runs to its end removes its markers. These go with the test namespace.
        differences.retain(|it| has_torn_down || !it.object.is_marker() || it.object.key.namespace != namespace);
        let is_held = (differences.iter()).any(|it| {
            it.verdict == Verdict::Stuck && it.object.key.namespace == namespace && it.object.needs_operator()
        });
        let removal = self.remove_namespace(is_held);
        let install = Install { release: name, namespace, set: &[] };
        // If the chart's own steps have not all run, the remaining objects may need no new step.
        let faults = if has_torn_down { &differences[..] } else { &[] };
        let snapshots = [&history.before, history.latest(), after];
        let types: Vec<String> = snapshots.into_iter().flat_map(Snapshot::type_names).collect();
        for pattern in history.ignored.unmatched_patterns(&types) {
            session.observer.warn(&format!(
                "--ignore {pattern} matches no type; write a plural with its group, as in deployments.apps"
            ));
        }
        let report = TrialReport {
            chart: self.chart,
            install,
            uninstalled: results.has_uninstalled(),
            failures: &results.failures,
            held_back: &results.held_back,
            not_ready: &results.not_ready,
            proposal: Proposal::new(faults, history, after, self.chart, install, timeout),
            differences: &differences,
            stateful_sets: history
                .latest()
                .objects
                .values()
                .map(|it| &it.key)
                .filter(|key| key.is("apps", "StatefulSet"))
                .collect(),
            unlisted: history.unlisted(after),
            removal,
        };
        if !report.proposal.is_empty() {
            self.chart.warn_if_named_like(name, session.observer);
        }
        Report { has_findings: !report.has_passed(), text: report.to_text(), json: report.to_json() }
    }
}
