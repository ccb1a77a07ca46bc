//! Watching hooks while Helm runs them. Under the policy `hook-failed`, a Job and its log are gone once Helm has ended.

use std::collections::BTreeMap;

use anyhow::Result;
use spec::hooks::Outcome;

use super::{
    api::Cluster,
    jobs::{RunStatus, status_of},
    json::text,
    listing::Query,
    logs::LogReader,
};
use crate::{
    key::Key,
    model::{LiveObject, Snapshot},
};

/// What was last seen of a hook's Job or Pod.
#[derive(Clone)]
pub struct ObservedHook {
    pub runner: Key,
    /// The log of the hook's last pod that printed anything.
    pub log: Vec<String>,
    /// Why the hook's pod does not start.
    pub obstacle: Option<String>,
    has_succeeded: bool,
}

pub struct HookWatcher<'a> {
    cluster: &'a Cluster<'a>,
    /// The cluster before Helm began. Hooks in this snapshot belong to other runs.
    earlier: &'a Snapshot,
    /// The Jobs and Pods to look for. Without them, every new hook in the cluster counts.
    runners: Option<&'a [Key]>,
    /// In the order in which the hooks appeared.
    observed: Vec<ObservedHook>,
}

impl<'a> HookWatcher<'a> {
    pub fn new(cluster: &'a Cluster<'a>, earlier: &'a Snapshot, runners: Option<&'a [Key]>) -> Self {
        Self { cluster, earlier, runners, observed: Vec::new() }
    }

    /// Polls the hooks once. A failed poll costs at most some lines of a log, so errors are ignored.
    pub fn poll(&mut self) {
        for runner in self.new_runners().unwrap_or_default() {
            if !self.observed.iter().any(|known| known.runner == runner && known.has_succeeded) {
                let _ = self.inspect(runner);
            }
        }
    }

    fn new_runners(&self) -> Result<Vec<Key>> {
        let candidates = match self.runners {
            Some(runners) => self.cluster.find(runners)?.into_values().collect(),
            None => {
                let all = |of| self.cluster.list_metadata(of, Query::metadata_in(""));
                Vec::from_iter(all(("batch", "Job"))?.into_iter().chain(all(("", "Pod"))?))
            }
        };
        // A Job's pod may have the hook annotation too. Unlike a hook Pod, it has an owner.
        let is_new_hook = |object: &LiveObject| {
            !object.hook_events.is_empty()
                && object.owners.is_empty()
                && !self.earlier.objects.contains_key(&object.uid)
        };
        Ok(candidates.into_iter().filter(is_new_hook).map(|object| object.key).collect())
    }

    fn inspect(&mut self, runner: Key) -> Result<()> {
        let Some((object, pods)) = self.cluster.inspect(&runner)? else { return Ok(()) };
        let last_pod = &pods[pods.len().saturating_sub(1)..];
        let log = LogReader::default().read(&self.cluster.session, last_pod, true, &|_| ())?.lines;
        let has_succeeded =
            last_pod.iter().chain([&object]).any(|it| matches!(status_of(it), Some(RunStatus::Succeeded)));
        let is_silent = log.is_empty() && !has_succeeded;
        let obstacle = is_silent.then(|| self.cluster.obstacle(&runner, &object, pods.last())).flatten();
        match self.observed.iter_mut().find(|known| known.runner == runner) {
            Some(known) if is_silent => known.obstacle = obstacle.or(known.obstacle.take()),
            Some(known) => *known = ObservedHook { runner, log, obstacle, has_succeeded },
            None => self.observed.push(ObservedHook { runner, log, obstacle, has_succeeded }),
        }
        Ok(())
    }

    /// The hook at which Helm has stopped. Helm runs one hook at a time, until a hook fails.
    pub fn failed_hook(&mut self) -> Option<ObservedHook> {
        self.poll();
        self.observed.iter().rfind(|hook| !hook.has_succeeded).cloned()
    }

    /// The generated Jobs that passed although a guard kept them from their work, each with the reason. Helm may delete
    /// such a Job before its log is read, and an existing account may lack the right to leave an Event, so both count.
    pub fn held_back(&self, namespace: &str) -> Result<BTreeMap<Key, String>> {
        let mut jobs = BTreeMap::new();
        for hook in &self.observed {
            if let Some(line) = hook.log.iter().find(|line| matches!(Outcome::of(line), Some(Outcome::Skipped))) {
                jobs.insert(hook.runner.clone(), line.clone());
            }
        }
        let query = Query { fields: "reason=TeardownSkipped", ..Query::whole_in(namespace) };
        for event in self.cluster.list(("", "Event"), query)? {
            let job = Key::new("batch", "Job", namespace, text(&event["involvedObject"]["name"]));
            jobs.insert(job, text(&event["message"]).to_owned());
        }
        Ok(jobs)
    }
}
