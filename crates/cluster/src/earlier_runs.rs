//! The skip switches and generated Jobs that a plain apply, or an earlier run, has left in the cluster.

use std::collections::HashSet;

use anyhow::Result;
use lint::model::Model;
use serde_json::Value;
use spec::hooks::{HOOK_LABEL, runtime::SKIP_REASON};

use crate::{
    client::{Cluster, Query},
    key::Key,
};

pub struct EarlierRunObjects {
    jobs: Vec<Key>,
    switches: Vec<Key>,
}

/// The skip switch that a generated Job looks for.
pub fn switch_of(job: &Value) -> Option<Key> {
    let containers = job["spec"]["template"]["spec"]["containers"].as_array()?;
    let mut variables = containers.iter().filter_map(|container| container["env"].as_array()).flatten();
    let name =
        variables.find(|variable| variable["name"] == SKIP_REASON)?["valueFrom"]["configMapKeyRef"]["name"].as_str()?;
    Some(Key::new("", "ConfigMap", job["metadata"]["namespace"].as_str()?, name))
}

impl EarlierRunObjects {
    pub fn find(model: &Model<'_, '_>, cluster: &Cluster<'_>) -> Result<Self> {
        let generated = model.runs.iter().filter(|runner| runner.job.is_generated());
        let switches: HashSet<Key> = generated.filter_map(|runner| switch_of(&runner.job.node.to_value())).collect();
        let mut jobs = Vec::new();
        for namespace in switches.iter().map(|switch| &switch.namespace).collect::<HashSet<_>>() {
            // The Jobs of earlier versions of the config have other names, but the same skip switch.
            let found = cluster.list(("batch", "Job"), Query { labels: HOOK_LABEL, ..Query::whole_in(namespace) })?;
            let own = found.iter().filter(|job| switch_of(job).is_some_and(|switch| switches.contains(&switch)));
            jobs.extend(
                own.filter_map(|job| Some(Key::new("batch", "Job", namespace, job["metadata"]["name"].as_str()?))),
            );
        }
        // A skip switch that was made by hand means that someone wants no teardown to run.
        let found = cluster.find(&switches)?;
        if let Some((switch, _)) = found.iter().find(|(_, live)| !live.is_generated) {
            anyhow::bail!(
                "the skip switch {switch} was made by hand, and would stop the Jobs. To run the teardown, delete it"
            );
        }
        Ok(Self { jobs, switches: found.into_keys().collect() })
    }

    pub fn all(&self) -> impl Iterator<Item = &Key> {
        self.jobs.iter().chain(&self.switches)
    }

    /// The Jobs go first: a Job whose pod has not started yet would run its steps once the skip switch is gone.
    pub fn remove(&self, cluster: &Cluster<'_>, seconds: u64) -> Result<()> {
        self.jobs.iter().try_for_each(|job| cluster.stop(job, seconds))?;
        cluster.remove(&self.switches.iter().collect::<Vec<_>>(), seconds)
    }
}
