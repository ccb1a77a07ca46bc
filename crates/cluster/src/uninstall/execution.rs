//! Carrying out an uninstall that the user has confirmed.
//!
//! Helm is told to keep the release's history, which is removed last. So until the end a second run finds the record,
//! and its status says whether Helm has done its part.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use kube::helm::{Event, HELM_TIMEOUT};

use super::{UNFINISHED, UninstallOptions, preflight};
use crate::{
    client::{Cluster, Helm, HookWatcher},
    earlier_runs::EarlierRunObjects,
    events::RunEvent,
    hooks::{HookRunner, SECONDS_BEFORE_POST_DELETE},
    installed::{Forecast, Release, Remover},
    key::Key,
    model::{LiveObject, RecordLabels},
    report::{Entry, section},
};

pub struct Execution<'a> {
    pub release: &'a Release<'a>,
    pub cluster: &'a Cluster<'a>,
    pub options: &'a UninstallOptions<'a>,
}

impl Execution<'_> {
    /// Gives the report of what is left.
    pub fn run(&self, mut forecast: Forecast, earlier: &EarlierRunObjects) -> Result<String> {
        let Self { release, cluster, options } = *self;
        let timeout = options.subject.timeout;
        let seconds = timeout.unwrap_or(HELM_TIMEOUT).seconds;
        let mut hooks = HookRunner { model: &release.added.model, cluster, timeout, left_work_undone: false };
        let has_hooks = |event| release.added.runs(event).next().is_some();
        earlier.stop_jobs(cluster, seconds)?;
        if has_hooks(Event::PreDelete) {
            hooks.run(Event::PreDelete)?;
            forecast = preflight::look_again(release, cluster, options)?;
        }
        if !release.record.is_uninstalled() {
            self.run_helm(&forecast)?;
        }
        cluster.await_gone(
            &watched(&forecast, |remover| *remover == Remover::Helm),
            SECONDS_BEFORE_POST_DELETE.min(seconds),
        )?;
        if has_hooks(Event::PostDelete) {
            self.expect_uninstalled()?;
            hooks.run(Event::PostDelete)?;
        }

        let remaining = cluster.await_gone(&watched(&forecast, |remover| *remover != Remover::End), 0)?;
        let (terminating, staying): (Vec<_>, Vec<_>) = remaining.iter().partition(|object| object.is_terminating());
        cluster.expect_gone(&Vec::from_iter(terminating.iter().map(|object| &object.key)), seconds)?;
        self.expect_uninstalled()?;
        let records = forecast.snapshot.objects.values().filter_map(RecordLabels::of);
        cluster.delete_exactly(&Vec::from_iter(
            records.filter(|it| it.release == *release.stored_as).map(|it| it.record),
        ))?;

        let mut text = String::new();
        let found = cluster.find(forecast.left.iter().map(|entry| &entry.key)).unwrap_or_default();
        let left = forecast.left.iter().filter(|entry| found.contains_key(&entry.key)).cloned();
        let staying = staying.iter().map(|object| Entry::new(&object.key, "it was expected to go, and is still there"));
        section(&mut text, "Left", left.chain(staying).map(|entry| entry.line()));
        let undone =
            if hooks.left_work_undone { ", with work left undone; see the warnings in the Jobs' logs" } else { "" };
        Ok(format!("{text}The release {} is uninstalled{undone}.", release.name))
    }

    fn run_helm(&self, forecast: &Forecast) -> Result<()> {
        let Self { release, cluster, options } = *self;
        let runs: Vec<_> = Event::BOTH.iter().flat_map(|event| release.stored.runs(*event)).collect();
        let deadline = runs.iter().filter_map(|run| run.deadline()).max().unwrap_or(0).unsigned_abs();
        let helm = Helm {
            cluster,
            program: options.helm,
            release: &release.stored_as.name,
            namespace: &release.stored_as.namespace,
            timeout: options.subject.timeout.unwrap_or(kube::Duration { seconds: HELM_TIMEOUT.seconds.max(deadline) }),
        };
        let runners: Vec<Key> = runs.iter().map(|run| release.key_of(&run.job)).collect();
        let mut watch = HookWatcher::new(cluster, &forecast.snapshot, Some(&runners));
        cluster.session.observer.notify(RunEvent::Uninstalling);
        let flags = ["--keep-history", &format!("--description={UNFINISHED}")];
        if let Some(failure) = helm.run_with_hooks("uninstall", &flags, &[], &mut watch)? {
            bail!("helm uninstall has failed:\n{}", failure.lines().join("\n"));
        }
        let namespaces: BTreeSet<&str> =
            runs.iter().filter(|it| it.job.is_generated()).map(|it| it.namespace.as_str()).collect();
        let held_back = namespaces.into_iter().flat_map(|namespace| watch.held_back(namespace).unwrap_or_default());
        for (job, reason) in held_back.filter(|(job, _)| runners.contains(job)) {
            cluster.session.observer.warn(&format!("{job} has held back: {reason}"));
        }
        Ok(())
    }

    /// The record is absent if the release has deleted its own namespace.
    fn expect_uninstalled(&self) -> Result<()> {
        match preflight::expect_same_revision(self.release, self.cluster)? {
            Some(record) if !record.is_uninstalled() => {
                bail!("Helm's record says that the release is {}", record.info.status)
            }
            _ => Ok(()),
        }
    }
}

/// What these removers delete directly, and what goes along that can stick or has data.
fn watched(forecast: &Forecast, is_chosen: impl Fn(&Remover) -> bool) -> Vec<&LiveObject> {
    let deletions = forecast.deletions.iter().filter(|deletion| is_chosen(&deletion.remover));
    let matters = |object: &LiveObject| !object.finalizers.is_empty() || kube::holds_data(&object.key.kind);
    deletions.filter(|it| it.cause.is_none() || matters(forecast.object(it))).map(|it| forecast.object(it)).collect()
}
