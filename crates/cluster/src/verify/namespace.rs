//! The namespace that `verify` makes, and removes.

use anyhow::{Result, bail};
use kube::helm::RELEASE_NAME;
use serde_json::{Value, json};

use crate::{
    client::{Cluster, text},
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
    /// The release whose chart has this Namespace among its objects.
    pub rendered_by: Option<&'a str>,
}

/// `PREFIX-` and five random characters, which the API server picks. Nothing is created.
pub fn random_name(cluster: &Cluster<'_>, prefix: &str) -> Result<String> {
    let manifest = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"generateName": format!("{prefix}-")}});
    Ok(text(&cluster.create_in_dry_run(&manifest)?["metadata"]["name"]).to_owned())
}

impl<'a> TestNamespace<'a> {
    /// Fails if the name is taken.
    pub fn plan(cluster: &'a Cluster<'a>, name: String) -> Result<Self> {
        let namespace = Self { cluster, name, mark: random_name(cluster, "run")?, rendered_by: None };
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
        let mut metadata = json!({"name": self.name, "labels": {LABEL: self.mark}});
        // Helm needs the namespace for its record before it makes any object, and takes over only one that is marked so.
        if let Some(release) = self.rendered_by {
            metadata["labels"]["app.kubernetes.io/managed-by"] = json!("Helm");
            metadata["annotations"] = json!({RELEASE_NAME: release, "meta.helm.sh/release-namespace": self.name});
        }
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

    /// The uninstall of a chart that has this Namespace among its objects deletes it.
    pub fn create_again_if_deleted(&self, seconds: u64) -> Result<()> {
        self.cluster.expect_gone(&[&self.key()], seconds)?;
        if self.find()?.is_some() { Ok(()) } else { self.create() }
    }
}
