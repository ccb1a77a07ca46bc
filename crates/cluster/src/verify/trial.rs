//! A run from its start to its report, with the clean-up that follows however it ends.

use std::collections::HashSet;

use anyhow::Result;
use chart::Install;

use super::{
    chart_under_test::ChartUnderTest,
    compare::{Difference, Verdict},
    history::History,
    namespace::TestNamespace,
    options::VerifyOptions,
    outlook::Outlook,
    release::TestRelease,
    removal::{NamespaceState, RemovalCommands},
    rendered_chart::RenderedChart,
    report::{Outcome, TrialReport},
    snapshotter::Snapshotter,
    stages::StageResults,
    steps::Proposer,
};
use crate::{
    client::{Helm, Session},
    events::RunEvent,
    key::Key,
    model::{Graph, Snapshot, Webhook},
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
    pub rendered: &'a RenderedChart,
    pub namespace: &'a TestNamespace<'a>,
    pub release: &'a TestRelease<'a>,
    pub snapshotter: &'a Snapshotter<'a>,
}

impl<'a> Trial<'a> {
    pub(super) fn session(&self) -> &'a Session<'a> {
        &self.release.helm.cluster.session
    }

    pub(super) fn seconds_to_wait(&self) -> u64 {
        self.options.timeout.map_or(DEFAULT_WAIT_SECONDS, |timeout| timeout.seconds)
    }

    pub(super) fn seconds_for_namespace(&self) -> u64 {
        self.seconds_to_wait().max(LEAST_NAMESPACE_SECONDS)
    }

    pub fn run(&self) -> Result<Report> {
        self.session().observer.notify(RunEvent::Connected { cluster: &self.session().title() });
        let mut history = match self.namespace.create().and_then(|()| self.snapshotter.at_rest()) {
            Ok(before) => History {
                ignored: self.snapshotter.ignored,
                namespace: self.release.helm.namespace,
                release: self.release.helm.release,
                definitions: self.definitions,
                rendered: self.rendered,
                before,
                stages: Vec::new(),
                others: HashSet::new(),
                outlook: Outlook::default(),
            },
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
        match self.go_through_stages(&mut history).and_then(|results| self.conclude(&history, &results)) {
            Ok(report) => Ok(report),
            Err(error) => {
                self.session().clean_up(|| self.release.discard());
                self.session().clean_up(|| self.name_what_remains(&history));
                Err(error)
            }
        }
    }

    /// Deletes the test namespace. `is_held` says that a stuck object holds the namespace, so that waiting for it to go
    /// is pointless.
    fn remove_namespace(&self, is_held: bool) -> RemovalCommands<'a> {
        let (cluster, key, mut namespace_state) =
            (self.release.helm.cluster, self.namespace.key(), NamespaceState::Refused);
        self.session().despite_interrupts(&format!("the namespace {} was not removed", key.name), || {
            cluster.delete(&[&key])?;
            namespace_state = NamespaceState::Terminating;
            let seconds = if is_held { 0 } else { self.seconds_for_namespace() };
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

    fn conclude(&self, history: &History<'_>, results: &StageResults) -> Result<Report> {
        let after = &self.snapshotter.after_uninstall(history, self.seconds_to_wait())?;
        let mut webhooks = Webhook::all(self.release.helm.cluster, &Graph::new(after))?;
        webhooks.retain(|webhook| webhook.may_refuse_a_hook(&after.discovery));
        let (session, &Helm { release: name, namespace, timeout, .. }) = (self.session(), &self.release.helm);
        let has_torn_down = results.has_uninstalled() && results.held_back.is_empty();
        let mut differences = history.differences(after);
        // Only a teardown that runs to its end removes its markers. These go with the test namespace.
        differences.retain(|it| has_torn_down || !it.object.is_marker() || it.object.key.namespace != namespace);
        let is_held = differences.iter().any(|it| {
            it.verdict != Verdict::Left && it.object.key.namespace == namespace && it.object.needs_operator()
        });
        let install = Install { release: name, namespace, set: &[] };
        // If the chart's own steps have not all run, only what has stopped them surely needs a new step.
        let errors: String = results.failures.iter().flat_map(|failure| failure.cause.lines()).collect();
        let has_stopped_them = |it: &Difference<'_>| {
            webhooks.iter().any(|webhook| webhook.configuration == it.object.key && errors.contains(webhook.name()))
        };
        let faults: Vec<&Difference<'_>> = (differences.iter())
            .filter(|it| {
                matches!(it.verdict, Verdict::Left | Verdict::Stuck) && (has_torn_down || has_stopped_them(it))
            })
            .collect();
        let proposer = Proposer { chart: self.chart, install, history, after, timeout, blocking_webhooks: &webhooks };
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
            results,
            allows_unready: self.options.allow_unready,
            unused_crds: if results.has_uninstalled() { history.unused_crds() } else { Vec::new() },
            crd_count: self.rendered.crds.len(),
            proposal: proposer.propose(&faults),
            differences: &differences,
            stateful_sets: history
                .latest()
                .objects
                .values()
                .map(|it| &it.key)
                .filter(|key| key.is("apps", "StatefulSet"))
                .collect(),
            unlisted: history.unlisted(after),
            removal: self.remove_namespace(is_held),
        };
        if !report.proposal.is_empty() {
            self.chart.warn_if_named_like(name, session.observer);
        }
        Ok(Report { has_findings: report.outcome() != Outcome::Passed, text: report.to_text(), json: report.to_json() })
    }
}
