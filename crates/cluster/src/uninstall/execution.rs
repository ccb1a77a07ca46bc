//! Carrying out an uninstall that the user has confirmed.
//!
//! Helm is told to keep the release's history, which is removed last. So until the end a second run finds the record,
//! and its status says whether Helm has done its part.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use kube::helm::{Event, HELM_TIMEOUT};
use kube_core::Status;

use super::{POST_DELETE_DUE, UNFINISHED, UninstallOptions, preflight};
use crate::{
    client::{Cluster, Helm, HookWatcher, time_limit, unless},
    earlier_runs::EarlierRunObjects,
    events::RunEvent,
    hooks::{HookRunner, SECONDS_BEFORE_POST_DELETE},
    installed::{Deleter, Forecast, Release},
    key::Key,
    model::{LiveObject, RecordLabels},
    report::{Entry, section},
};

pub struct Execution<'a, 't> {
    pub release: &'a mut Release<'t>,
    pub cluster: &'a Cluster<'a>,
    pub options: &'a UninstallOptions<'a>,
}

impl Execution<'_, '_> {
    /// Gives the report of what is left.
    pub fn run(&mut self, mut forecast: Forecast, earlier: &EarlierRunObjects) -> Result<String> {
        let (cluster, seconds) = (self.cluster, self.options.subject.timeout.unwrap_or(HELM_TIMEOUT).seconds);
        let mut undone = Vec::new();
        earlier.remove(cluster, seconds)?;
        if self.release.added.has_run_at(Event::PreDelete) {
            undone.extend(self.run_hooks(Event::PreDelete)?);
            // What those steps have not deleted, they no longer excuse.
            self.release.added.events = vec![Event::PostDelete];
            forecast = preflight::look_again(self.release, cluster, self.options)?;
        }
        if !self.release.record.is_uninstalled() {
            self.run_helm(&forecast)?;
        } else if let Some(hook) = self.release.record.failed_post_delete_hook() {
            undone.push(format!("its post-delete hook {hook} has failed, and Helm does not run that again"));
        }
        let by_helm = watched(&forecast, |deleter| *deleter == Deleter::Helm);
        cluster.await_gone(&by_helm, SECONDS_BEFORE_POST_DELETE.min(seconds))?;
        if self.release.added.has_run_at(Event::PostDelete) {
            self.expect_uninstalled()?;
            undone.extend(self.run_hooks(Event::PostDelete)?);
        }

        let remaining = cluster.await_gone(&watched(&forecast, |deleter| *deleter != Deleter::End), 0)?;
        let (terminating, staying): (Vec<_>, Vec<_>) = remaining.iter().partition(|object| object.is_terminating());
        cluster.expect_gone(&Vec::from_iter(terminating.iter().map(|object| &object.key)), seconds)?;
        let mut left = self.still_there(&forecast.left)?;
        left.extend(staying.iter().map(|object| Entry::new(&object.key, "it was expected to go, and is still there")));
        self.remove_records(&forecast)?;

        let mut text = String::new();
        section(&mut text, "Left", left.iter().map(Entry::line));
        let but =
            if undone.is_empty() { String::new() } else { format!(", with work left undone: {}", undone.join("; ")) };
        Ok(format!("{text}The release {} is uninstalled{but}.", self.release.name))
    }

    /// Says so if a step has not done all its work.
    fn run_hooks(&self, event: Event) -> Result<Option<String>> {
        let (model, timeout) = (&self.release.added.model, self.options.subject.timeout);
        let mut hooks = HookRunner { model, cluster: self.cluster, timeout, left_work_undone: false };
        hooks.run(event)?;
        Ok(hooks.left_work_undone.then(|| format!("see the warnings of the {} Job", event.name())))
    }

    /// An object that the user may not read is taken to be there, as foreseen.
    fn still_there(&self, entries: &[Entry]) -> Result<Vec<Entry>> {
        let found = unless(self.cluster.find(entries.iter().map(|entry| &entry.key)), Status::is_forbidden)?;
        Ok(entries
            .iter()
            .filter(|entry| found.as_ref().is_none_or(|found| found.contains_key(&entry.key)))
            .cloned()
            .collect())
    }

    /// A second `helm uninstall` would do the same, but could meet a release that has been installed again.
    fn remove_records(&self, forecast: &Forecast) -> Result<()> {
        self.expect_uninstalled()?;
        let records = forecast.snapshot.objects.values().filter_map(RecordLabels::of);
        let own = records.filter(|labels| labels.release == *self.release.stored_as);
        self.cluster.delete_exactly(&Vec::from_iter(own.map(|labels| labels.record)))
    }

    fn run_helm(&self, forecast: &Forecast) -> Result<()> {
        let (release, cluster, options) = (&*self.release, self.cluster, self.options);
        let runs: Vec<_> = Event::BOTH.iter().flat_map(|event| release.stored.runs(*event)).collect();
        let deadline = runs.iter().filter_map(|run| run.deadline()).max();
        let helm = Helm {
            cluster,
            program: options.helm,
            release: &release.stored_as.name,
            namespace: &release.stored_as.namespace,
            timeout: time_limit(options.subject.timeout, deadline),
        };
        let runners: Vec<Key> = runs.iter().map(|run| release.key_of(&run.job)).collect();
        let mut watch = HookWatcher::new(cluster, &forecast.snapshot, Some(&runners));
        cluster.session.observer.notify(RunEvent::Uninstalling);
        let description = if release.added.has_run_at(Event::PostDelete) { POST_DELETE_DUE } else { UNFINISHED };
        let flags = ["--keep-history", &format!("--description={description}")];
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

/// What these deleters delete directly, and what goes along that can stick or has data.
fn watched(forecast: &Forecast, is_chosen: impl Fn(&Deleter) -> bool) -> Vec<&LiveObject> {
    let deletions = forecast.deletions.iter().filter(|deletion| is_chosen(&deletion.deleter));
    let matters = |object: &LiveObject| !object.finalizers.is_empty() || kube::holds_data(&object.key.kind);
    deletions.filter(|it| it.cause.is_none() || matters(forecast.object(it))).map(|it| forecast.object(it)).collect()
}
