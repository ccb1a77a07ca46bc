//! The stages of a run, and the clean-up that follows however it ends.

use anyhow::Result;
use chart::Install;
use yaml::emit;

use super::{
    Stage,
    chart::Chart,
    compare::{History, Verdict},
    namespace::Namespace,
    observer::Observer,
    release::{Failure, Release},
    removal::{NamespaceEnding, Removal},
    report::Report,
    snapshot::Snapshot,
    steps::Proposal,
};
use crate::{
    cli,
    cli::{
        args,
        args::TextOrJson,
        cluster::{INTERRUPTED, Interrupted, Kubectl},
    },
};

/// How long objects get to go. The garbage collector may take 30 s to notice a new type, and a pod 30 s more to stop.
const USUAL_PATIENCE_SECONDS: u64 = 90;
/// Kubernetes begins to empty a namespace only after five seconds, whatever `--timeout` says.
const LEAST_NAMESPACE_SECONDS: u64 = 20;

pub struct Trial<'a> {
    pub arguments: &'a args::Verify,
    pub chart: &'a Chart<'a>,
    pub namespace: &'a Namespace<'a>,
    pub release: &'a Release<'a>,
    pub observer: &'a Observer<'a>,
}

/// What is known of a run before the cluster is compared.
#[derive(Default)]
struct Course {
    failures: Vec<Failure>,
    /// The workloads that had no ready pod when the uninstall began.
    not_ready: Vec<String>,
}

impl Course {
    fn has_uninstalled(&self) -> bool {
        self.failures.iter().all(|failure| failure.stage == Stage::Exercise)
    }
}

impl<'a> Trial<'a> {
    fn kubectl(&self) -> &'a Kubectl<'a> {
        &self.release.cluster.kubectl
    }

    fn patience(&self) -> u64 {
        self.arguments.timeout.map_or(USUAL_PATIENCE_SECONDS, |timeout| timeout.seconds)
    }

    pub fn run(&self) -> Result<u8> {
        self.kubectl().terminal.note(format!("Cluster: {}", self.kubectl().title()));
        let mut history = match self.namespace.create().and_then(|()| self.observer.at_rest()) {
            Ok(before) => {
                let (ignored, namespace, definitions) =
                    (self.observer.ignored, self.release.namespace, &self.chart.definitions);
                History { ignored, namespace, definitions, before, stages: Vec::new() }
            }
            Err(error) => {
                self.kubectl().clean_up(|| {
                    self.namespace.is_ours()?.then(|| self.remove_namespace(false));
                    Ok(())
                });
                return self.give_up(error);
            }
        };
        let course = self.go_through_stages(&mut history);
        match course.and_then(|course| Ok((course, self.observer.after_uninstall(&history, self.patience())?))) {
            Ok((course, after)) => self.conclude(&history, &course, &after),
            Err(error) => {
                self.kubectl().clean_up(|| self.release.discard());
                self.kubectl().clean_up(|| self.name_what_remains(&history));
                self.give_up(error)
            }
        }
    }

    fn give_up(&self, error: anyhow::Error) -> Result<u8> {
        self.kubectl().terminal.clear();
        if !error.is::<Interrupted>() {
            return Err(error);
        }
        cli::report(self.kubectl().terminal.host, &error);
        Ok(INTERRUPTED)
    }

    fn go_through_stages(&self, history: &mut History<'_>) -> Result<Course> {
        let (terminal, Release { name, namespace, .. }) = (&self.kubectl().terminal, self.release);
        let mut course = Course::default();
        terminal
            .note(format!("Installing {} as the release {name} in the new namespace {namespace}", self.chart.shown));
        course.failures.extend(self.release.install(self.chart, self.arguments.wait, &history.before)?);
        history.stages.push((Stage::Install, self.observer.at_rest()?));
        if course.failures.is_empty() {
            if let Some(command) = &self.arguments.exercise {
                terminal.note("Running the exercise");
                course.failures.extend(self.release.exercise(command)?);
                history.stages.push((Stage::Exercise, self.observer.at_rest()?));
            }
            // If the user may not list workloads, the report says so already.
            course.not_ready = self.namespace.idle_workloads().unwrap_or_default();
            terminal.note("Uninstalling");
            course.failures.extend(self.release.uninstall(history.latest())?);
        }
        if !course.has_uninstalled() {
            self.kubectl().clean_up(|| self.release.discard());
        }
        Ok(course)
    }

    /// There is no point in waiting for it to go if it `is_held` by an object that is stuck.
    fn remove_namespace(&self, is_held: bool) -> Removal<'a> {
        let (cluster, key, mut ending) = (self.release.cluster, self.namespace.key(), NamespaceEnding::Refused);
        self.kubectl().despite_interrupts(&format!("the namespace {} was not removed", key.name), || {
            cluster.delete(&[&key])?;
            ending = NamespaceEnding::Terminating;
            let seconds = if is_held { 0 } else { self.patience().max(LEAST_NAMESPACE_SECONDS) };
            if cluster.await_gone(&[&key], seconds)?.is_empty() {
                ending = NamespaceEnding::Gone;
            } else {
                self.kubectl()
                    .terminal
                    .warn(format!("the namespace {} is deleted, and goes once it is empty", key.name));
            }
            Ok(())
        });
        Removal { kubectl: self.kubectl(), namespace: self.release.namespace, ending }
    }

    /// After a run that was cut short nothing is judged, but the user still has to know what to remove.
    fn name_what_remains(&self, history: &History<'_>) -> Result<()> {
        let removal = self.remove_namespace(false);
        for command in removal.commands(&history.differences(&self.observer.snapshot()?)) {
            self.kubectl().terminal.warn(format!("this run has left something. To remove it: {command}"));
        }
        Ok(())
    }

    fn conclude(&self, history: &History<'_>, course: &Course, after: &Snapshot) -> Result<u8> {
        let (kubectl, &Release { name, namespace, timeout, .. }) = (self.kubectl(), self.release);
        let differences = history.differences(after);
        let is_held = (differences.iter())
            .any(|it| it.verdict == Verdict::Stuck && it.seen.key.namespace == namespace && it.seen.needs_operator());
        let removal = self.remove_namespace(is_held);
        let install = Install { release: name, namespace, set: &[] };
        // After a failed uninstall the chart's own steps have not all run, so what remains may need no new one.
        let faults = if course.has_uninstalled() { &differences[..] } else { &[] };
        let snapshots = [&history.before, history.latest(), after];
        let types: Vec<String> = snapshots.into_iter().flat_map(Snapshot::type_names).collect();
        for pattern in history.ignored.idle_patterns(&types) {
            kubectl.terminal.warn(format!(
                "--ignore {pattern} matches no type; write a plural with its group, as in deployments.apps"
            ));
        }
        let report = Report {
            chart: self.chart,
            install,
            uninstalled: course.has_uninstalled(),
            failures: &course.failures,
            not_ready: &course.not_ready,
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
        kubectl.terminal.clear();
        if !report.proposal.is_empty() {
            self.chart.warn_if_named_like(name, &kubectl.terminal);
        }
        let text = match self.arguments.format {
            TextOrJson::Text => report.to_text(),
            TextOrJson::Json => emit::json(&report.to_json()) + "\n",
        };
        cli::print(kubectl.terminal.host, &text)?;
        Ok(u8::from(!report.has_passed()))
    }
}
