//! Taking snapshots of the cluster until it has come to rest.

use std::collections::BTreeSet;

use anyhow::Result;

use super::{history::History, noise::IgnoreList};
use crate::{client::Cluster, model::Snapshot};

/// A controller may answer a change without any sign beforehand. So the cluster counts as at rest only once it has
/// stayed the same for this long: briefly between the stages, and for longer before the verdict.
const QUIET_SECONDS_BETWEEN_STAGES: u64 = 1;
const QUIET_SECONDS_AT_THE_END: u64 = 5;
/// Between the stages, a cluster that never comes to rest is waited for no longer than this.
const MOST_SECONDS_BETWEEN_STAGES: u64 = 10;

pub struct Snapshotter<'a> {
    pub cluster: &'a Cluster<'a>,
    pub ignored: &'a IgnoreList<'a>,
}

impl Snapshotter<'_> {
    pub fn snapshot(&self) -> Result<Snapshot> {
        self.cluster.rediscover()?;
        Snapshot::take(self.cluster, &|type_name| self.ignored.has_type(type_name), &[])
    }

    /// The cluster once objects have stopped coming and going.
    pub fn at_rest(&self) -> Result<Snapshot> {
        let uids = |now: &Snapshot| (now.objects.keys().cloned().collect::<BTreeSet<_>>(), None);
        self.until_quiet(QUIET_SECONDS_BETWEEN_STAGES, MOST_SECONDS_BETWEEN_STAGES, uids)
    }

    /// A snapshot from when no object is about to go any more, or from after `seconds`.
    pub fn after_uninstall(&self, history: &History<'_>, seconds: u64) -> Result<Snapshot> {
        self.until_quiet(QUIET_SECONDS_AT_THE_END, seconds, |now| {
            let differences = history.differences(now);
            let awaited = differences.iter().find(|it| it.may_still_go).map(|it| format!("{} to go", it.object.key));
            (differences.iter().map(|it| (it.verdict, it.object.uid.clone())).collect::<Vec<_>>(), awaited)
        })
    }

    /// `judge` gives the state that must stay the same for `quiet` seconds, and what is still awaited.
    fn until_quiet<S: PartialEq>(
        &self,
        quiet: u64,
        most: u64,
        judge: impl Fn(&Snapshot) -> (S, Option<String>),
    ) -> Result<Snapshot> {
        let session = &self.cluster.session;
        let started = session.now();
        let (mut changed, mut last) = (started, None);
        loop {
            let (looked, now) = (session.now(), self.snapshot()?);
            let (state, awaited) = judge(&now);
            if last.as_ref() != Some(&state) {
                (changed, last) = (looked, Some(state));
            }
            if looked >= started + most || (awaited.is_none() && looked >= changed + quiet) {
                return Ok(now);
            }
            let awaited = awaited.as_deref().unwrap_or("the cluster to come to rest");
            session.observer.waiting(looked - started, &format!("waiting for {awaited}"));
            session.pause().and_then(|()| session.pause())?;
        }
    }
}
