//! The namespace that `verify` makes, and removes.

use anyhow::{Result, bail};
use serde_json::{Value, json};

use crate::{
    client::{Cluster, Query, text},
    key::Key,
};

/// This label has a random value, which tells this run's namespace from any other namespace of the same name.
const LABEL: &str = "krm-teardown.dev/verify";
/// How long to wait for Kubernetes to create the default ServiceAccount of a new namespace.
const ACCOUNT_SECONDS: u64 = 10;

pub struct TestNamespace<'a> {
    cluster: &'a Cluster<'a>,
    pub name: String,
    mark: String,
}

/// `PREFIX-` and five random characters, which the API server picks. Nothing is created.
pub fn random_name(cluster: &Cluster<'_>, prefix: &str) -> Result<String> {
    let manifest = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"generateName": format!("{prefix}-")}});
    Ok(text(&cluster.create_in_dry_run(&manifest)?["metadata"]["name"]).to_owned())
}

impl<'a> TestNamespace<'a> {
    /// Fails if the name is taken.
    pub fn plan(cluster: &'a Cluster<'a>, name: String) -> Result<Self> {
        let namespace = Self { cluster, name, mark: random_name(cluster, "run")? };
        if namespace.find()?.is_some() {
            return namespace.refuse();
        }
        Ok(namespace)
    }

    fn refuse<T>(&self) -> Result<T> {
        bail!(
            "the namespace {} exists. `verify` deletes the one that it uses, so name a new one, or leave out --namespace",
            self.name
        )
    }

    pub fn key(&self) -> Key {
        Key::namespace(&self.name)
    }

    fn find(&self) -> Result<Option<Value>> {
        self.cluster.get(&self.key())
    }

    /// Whether the namespace exists, and was created by this run.
    pub fn is_ours(&self) -> Result<bool> {
        Ok(self.find()?.is_some_and(|found| found["metadata"]["labels"][LABEL] == *self.mark))
    }

    pub fn create(&self) -> Result<()> {
        let metadata = json!({"name": self.name, "labels": {LABEL: self.mark}});
        self.cluster.create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))?;
        if !self.is_ours()? {
            return self.refuse();
        }
        let (session, account) = (&self.cluster.session, Key::new("", "ServiceAccount", &self.name, "default"));
        let started = session.now();
        while self.cluster.find([&account]).is_ok_and(|found| found.is_empty())
            && session.now() < started + ACCOUNT_SECONDS
        {
            session.pause()?;
        }
        Ok(())
    }

    /// The namespace's workloads that should have pods, but have no ready pod.
    pub fn unready_workloads(&self) -> Result<Vec<String>> {
        let is_idle = |workload: &Value| {
            let (status, wanted) = (&workload["status"], &workload["spec"]["replicas"]);
            let is_some = |count: &Value| count.as_u64().is_some_and(|count| count > 0);
            (is_some(wanted) || is_some(&status["desiredNumberScheduled"]))
                && !(is_some(&status["readyReplicas"]) || is_some(&status["numberReady"]))
        };
        let mut titles = Vec::new();
        for kind in ["Deployment", "StatefulSet", "DaemonSet"] {
            let title =
                |workload: Value| is_idle(&workload).then(|| format!("{kind} {}", text(&workload["metadata"]["name"])));
            titles.extend(self.cluster.list_as(("apps", kind), Query::whole_in(&self.name), title)?);
        }
        Ok(titles)
    }
}
