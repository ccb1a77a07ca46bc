//! Watching hooks while Helm runs them. Under the policy `hook-failed`, a Job and its log are gone once Helm has ended.

use anyhow::Result;

use crate::cli::cluster::{Cluster, Ending, Key, Logs, ending_of};

/// What was last seen of a hook's Job or Pod.
#[derive(Clone)]
pub struct Sighting {
    pub runner: Key,
    /// The lines of its last pod that printed any.
    pub log: Vec<String>,
    /// Why its pod does not start.
    pub obstacle: Option<String>,
    has_succeeded: bool,
}

pub struct Watch<'a> {
    cluster: &'a Cluster<'a>,
    runners: Vec<Key>,
    /// In the order in which they appeared.
    sightings: Vec<Sighting>,
}

impl<'a> Watch<'a> {
    pub fn new(cluster: &'a Cluster<'a>, runners: Vec<Key>) -> Self {
        Self { cluster, runners, sightings: Vec::new() }
    }

    /// A look that fails costs at most some lines of a log.
    pub fn look(&mut self) {
        for runner in self.runners.clone() {
            let _ = self.look_at(runner);
        }
    }

    fn look_at(&mut self, runner: Key) -> Result<()> {
        let Some((object, pods)) = self.cluster.look_at(&runner)? else { return Ok(()) };
        let log = Logs::default().read(&self.cluster.kubectl, &pods[pods.len().saturating_sub(1)..], true, &|_| ())?;
        let has_succeeded =
            pods.last().into_iter().chain([&object]).any(|it| matches!(ending_of(it), Some(Ending::Succeeded)));
        let is_silent = log.lines.is_empty() && !has_succeeded;
        let obstacle = is_silent.then(|| self.cluster.obstacle(&runner, &object, pods.last())).flatten();
        match self.sightings.iter_mut().find(|earlier| earlier.runner == runner) {
            Some(earlier) if is_silent => earlier.obstacle = obstacle.or(earlier.obstacle.take()),
            Some(earlier) => *earlier = Sighting { runner, log: log.lines, obstacle, has_succeeded },
            None => self.sightings.push(Sighting { runner, log: log.lines, obstacle, has_succeeded }),
        }
        Ok(())
    }

    /// Helm runs one hook at a time, and stops at the first that fails.
    pub fn culprit(mut self) -> Option<Sighting> {
        self.look();
        self.sightings.into_iter().rfind(|sighting| !sighting.has_succeeded)
    }
}
