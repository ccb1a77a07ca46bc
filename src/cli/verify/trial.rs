//! The stages of a run, and the clean-up that follows however it ends.

use anyhow::Result;

use super::{
    Stage,
    chart::Chart,
    compare::{History, Verdict},
    namespace::Namespace,
    noise::Ignored,
    release::{Failure, Release},
    removal::Removal,
    report::Report,
    snapshot::Snapshot,
    steps::Proposal,
};
use crate::{
    chart::Install,
    cli::{
        self,
        args::{self, TextOrJson},
        cluster::{INTERRUPTED, Interrupted, Kubectl},
    },
    words,
    yaml::emit,
};

/// Longer than a pod's usual grace after the 30 s in which the garbage collector finds a new type.
const USUAL_PATIENCE_SECONDS: u64 = 90;
/// A controller may act on the uninstall without any sign beforehand. So the cluster must stay as it is for this long,
/// and for longer before anything is blamed on the chart.
const QUIET_SECONDS: u64 = 2;
const QUIET_SECONDS_WITH_FAULTS: u64 = 8;
/// Kubernetes begins to empty a namespace only after five seconds, whatever `--timeout` says.
const LEAST_NAMESPACE_SECONDS: u64 = 20;

pub struct Trial<'a> {
    pub arguments: &'a args::Verify,
    pub chart: &'a Chart<'a>,
    pub namespace: &'a Namespace<'a>,
    pub release: &'a Release<'a>,
    pub ignored: &'a Ignored<'a>,
}

impl<'a> Trial<'a> {
    fn kubectl(&self) -> &'a Kubectl<'a> {
        &self.release.cluster.kubectl
    }

    fn patience(&self) -> u64 {
        self.arguments.timeout.map_or(USUAL_PATIENCE_SECONDS, |timeout| timeout.seconds)
    }

    fn snapshot(&self) -> Result<Snapshot> {
        Snapshot::take(self.kubectl(), self.ignored)
    }

    pub fn run(&self) -> Result<u8> {
        self.kubectl().terminal.note(format!("Cluster: {}", self.kubectl().title()));
        let mut history = match self.namespace.create().and_then(|()| self.snapshot()) {
            Ok(before) => {
                let (ignored, namespace, definitions) = (self.ignored, self.release.namespace, &self.chart.definitions);
                History { ignored, namespace, definitions, before, stages: Vec::new() }
            }
            Err(error) => {
                self.kubectl().clean_up(|| {
                    if self.namespace.is_ours()? { self.remove_namespace(false).map(drop) } else { Ok(()) }
                });
                return self.give_up(error);
            }
        };
        match self.go_through_stages(&mut history).and_then(|failures| Ok((failures, self.settle(&history)?))) {
            Ok((failures, after)) => self.conclude(&history, &failures, &after),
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

    fn go_through_stages(&self, history: &mut History<'_>) -> Result<Vec<Failure>> {
        let (terminal, Release { cluster, name, namespace, .. }) = (&self.kubectl().terminal, self.release);
        terminal
            .note(format!("Installing {} as the release {name} in the new namespace {namespace}", self.chart.shown));
        let mut failures = Vec::from_iter(self.release.install(self.chart, self.arguments.wait)?);
        history.stages.push((Stage::Install, self.snapshot()?));
        if failures.is_empty() {
            if let Some(command) = &self.arguments.exercise {
                terminal.note("Running the exercise");
                failures.extend(self.release.exercise(command)?);
                history.stages.push((Stage::Exercise, self.snapshot()?));
            }
            // The user need not have the right to list them, and that is reported already.
            let idle = self.namespace.idle_workloads().unwrap_or_default();
            if !idle.is_empty() {
                let idle = words::listed(&idle);
                terminal.warn(format!("no pod of {idle} is ready, so what it would make is not seen; see --wait"));
            }
            terminal.note("Uninstalling");
            failures.extend(self.release.uninstall()?);
        }
        if failures.iter().any(|failure| failure.stage != Stage::Exercise) {
            // A hook that Helm has given up on may still be deleting.
            for hook in failures.iter().filter_map(|failure| failure.hook.as_ref()) {
                self.kubectl().clean_up(|| cluster.stop(&hook.runner, self.patience()));
            }
            self.kubectl().clean_up(|| self.release.discard());
        }
        Ok(failures)
    }

    /// The cluster once nothing in it is on its way out any more, or once the time is up.
    fn settle(&self, history: &History<'_>) -> Result<Snapshot> {
        let kubectl = self.kubectl();
        let (started, mut changed, mut last) = (kubectl.now(), kubectl.now(), Vec::new());
        loop {
            let (looked, now) = (kubectl.now(), self.snapshot()?);
            let differences = history.differences(&now);
            let state: Vec<(Verdict, String)> =
                differences.iter().map(|it| (it.verdict, it.seen.uid.clone())).collect();
            if state != last {
                (changed, last) = (looked, state);
            }
            let has_faults = differences.iter().any(|it| it.verdict.is_fault());
            let quiet = if has_faults { QUIET_SECONDS_WITH_FAULTS } else { QUIET_SECONDS };
            let moving = differences.iter().find(|it| it.is_moving);
            if looked >= started + self.patience() || (moving.is_none() && looked >= changed + quiet) {
                return Ok(now);
            }
            let awaited = moving.map_or("the cluster to settle".to_owned(), |it| format!("{} to go", it.seen.key));
            kubectl.terminal.progress(looked - started, &format!("waiting for {awaited}"));
            kubectl.pause()?;
        }
    }

    /// Tells whether it has gone. There is no point in waiting if it `is_held` by an object that is stuck.
    fn remove_namespace(&self, is_held: bool) -> Result<bool> {
        let (cluster, key) = (self.release.cluster, self.namespace.key());
        cluster.delete(&[&key])?;
        let seconds = if is_held { 0 } else { self.patience().max(LEAST_NAMESPACE_SECONDS) };
        let is_gone = cluster.await_gone(&[&key], seconds)?.is_empty();
        if !is_gone {
            self.kubectl().terminal.warn(format!("the namespace {} is deleted, and goes once it is empty", key.name));
        }
        Ok(is_gone)
    }

    /// After a run that was cut short nothing is judged, but the user still has to know what to remove.
    fn name_what_remains(&self, history: &History<'_>) -> Result<()> {
        let is_namespace_gone = self.remove_namespace(false)?;
        let removal = Removal { kubectl: self.kubectl(), namespace: self.release.namespace, is_namespace_gone };
        for difference in history.differences(&self.snapshot()?) {
            if let Some(command) = removal.command(&difference) {
                self.kubectl().terminal.warn(format!("{} remains. To remove it: {command}", difference.seen.key));
            }
        }
        Ok(())
    }

    fn conclude(&self, history: &History<'_>, failures: &[Failure], after: &Snapshot) -> Result<u8> {
        let (kubectl, &Release { name, namespace, timeout, .. }) = (self.kubectl(), self.release);
        let differences = history.differences(after);
        let is_held = (differences.iter())
            .any(|it| it.verdict == Verdict::Stuck && it.seen.key.namespace == namespace && it.seen.needs_controller());
        let mut is_namespace_gone = false;
        kubectl.despite_interrupts(&format!("the namespace {namespace} was not removed"), || {
            self.remove_namespace(is_held).map(|is_gone| is_namespace_gone = is_gone)
        });
        let install = Install { release: name, namespace, set: &[] };
        // What failed hooks have not done says nothing of the steps that the chart lacks.
        let uninstalled = failures.iter().all(|failure| failure.stage == Stage::Exercise);
        let faults = if uninstalled { &differences[..] } else { &[] };
        let report = Report {
            chart: self.chart,
            install,
            uninstalled,
            failures,
            proposal: Proposal::new(faults, history, after, install, timeout, &|| {
                self.chart.can_name_leftovers(install)
            }),
            differences: &differences,
            history,
            unlisted: history.unlisted(after),
            removal: Removal { kubectl, namespace, is_namespace_gone },
        };
        kubectl.terminal.clear();
        let text = match self.arguments.format {
            TextOrJson::Text => report.to_text(),
            TextOrJson::Json => emit::json(&report.to_json()) + "\n",
        };
        cli::print(kubectl.terminal.host, &text)?;
        Ok(u8::from(!report.has_passed()))
    }
}
