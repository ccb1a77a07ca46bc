//! Whether the release's workloads have run. One that has not has made nothing, so a clean uninstall proves little.

use anyhow::Result;
use kube_core::Status;
use serde_json::Value;

use crate::{
    client::{Cluster, Query, items, unless},
    key::Key,
    model::Snapshot,
};

/// How long to wait in a cluster that has no node to run a pod on.
const SECONDS_WITHOUT_NODES: u64 = 5;

/// The workloads that have not yet been seen with a ready pod.
pub struct UnreadyWorkloads<'a> {
    cluster: &'a Cluster<'a>,
    pub keys: Vec<Key>,
}

impl<'a> UnreadyWorkloads<'a> {
    /// Those that `installed` has, and `before` has not.
    pub fn new(cluster: &'a Cluster<'a>, before: &Snapshot, installed: &Snapshot) -> Self {
        let new = installed.objects.values().filter(|object| !before.objects.contains_key(&object.uid));
        let is_workload =
            |key: &Key| ["Deployment", "StatefulSet", "DaemonSet"].iter().any(|kind| key.is("apps", kind));
        let mut keys: Vec<Key> = new.map(|object| object.key.clone()).filter(is_workload).collect();
        keys.sort();
        Self { cluster, keys }
    }

    pub fn look_again(&mut self) -> Result<()> {
        for key in std::mem::take(&mut self.keys) {
            if self.cluster.get(&key)?.is_some_and(|workload| lacks_ready_pod(&workload)) {
                self.keys.push(key);
            }
        }
        Ok(())
    }

    /// Whether a workload has become ready during the wait.
    pub fn wait(&mut self, seconds: u64) -> Result<bool> {
        let session = &self.cluster.session;
        self.look_again()?;
        let (started, count) = (session.now(), self.keys.len());
        let seconds = if count == 0 || self.may_have_ready_node()? { seconds } else { SECONDS_WITHOUT_NODES };
        while let Some(first) = self.keys.first().filter(|_| session.now() < started + seconds) {
            session.observer.waiting(session.now() - started, &format!("waiting for {first} to become ready"));
            session.pause()?;
            self.look_again()?;
        }
        Ok(self.keys.len() < count)
    }

    fn may_have_ready_node(&self) -> Result<bool> {
        let is_ready = |node: Value| {
            items(&node["status"]["conditions"]).any(|it| it["type"] == "Ready" && it["status"] == "True").then_some(())
        };
        let ready = unless(self.cluster.list_as(("", "Node"), Query::whole_in(""), is_ready), Status::is_forbidden)?;
        Ok(ready.is_none_or(|nodes| !nodes.is_empty()))
    }
}

fn lacks_ready_pod(workload: &Value) -> bool {
    let status = &workload["status"];
    let is_some = |count: &Value| count.as_u64().is_some_and(|count| count > 0);
    workload["spec"]["replicas"] != 0 && !is_some(&status["readyReplicas"]) && !is_some(&status["numberReady"])
}
