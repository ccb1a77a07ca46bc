//! Keeping two runs of a command from working on the same hooks at once.
//!
//! The lock is a ConfigMap, since the commands need rights on those anyway. Its holder changes it every few seconds. So
//! no clocks are compared, and the lock of a killed run is taken over.

use std::time::{Duration, SystemTime};

use anyhow::{Result, bail};
use http::Method;
use kube_core::Status;
use serde_json::{Value, json};
use spec::hooks::{HOOK_LABEL, short_hash};
use tokio::task::JoinHandle;

use super::{
    api::Cluster,
    call::{Call, is_absent, unless},
    json::text,
    session::Patience,
};
use crate::key::Key;

pub const LOCK_PREFIX: &str = "krm-teardown-lock-";
const RENEWAL_INTERVAL: Duration = Duration::from_secs(1);
/// A lock that has not changed for this long was left by a run that is no more.
const ABANDONED_SECONDS: u64 = 8;

pub struct Lock<'a> {
    cluster: &'a Cluster<'a>,
    key: Key,
    command: &'static str,
    /// The ConfigMap that a killed run has left.
    abandoned: Option<Value>,
    /// This run's ConfigMap, and the task that renews it.
    held: Option<(Value, JoinHandle<()>)>,
}

fn timestamp() -> String {
    SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_nanos().to_string()
}

/// Whether a run is renewing this lock. It takes some seconds to see that none is.
pub fn is_renewed(cluster: &Cluster<'_>, key: &Key, seen: &Value) -> Result<bool> {
    let started = cluster.session.now();
    while cluster.session.now() < started + ABANDONED_SECONDS {
        cluster.session.observer.waiting(cluster.session.now() - started, "looking whether another run is at work");
        cluster.session.pause()?;
        match cluster.get(key)? {
            Some(now) if now["data"] != seen["data"] => return Ok(true),
            Some(_) => {}
            None => break,
        }
    }
    Ok(false)
}

impl<'a> Lock<'a> {
    /// Fails if another run of `command` is at work on `subject`. This only reads.
    pub fn check(cluster: &'a Cluster<'a>, command: &'static str, namespace: &str, subject: &str) -> Result<Self> {
        let name = format!("{LOCK_PREFIX}{}", short_hash(&format!("{command} {subject}")));
        let key = Key::new("", "ConfigMap", namespace, &name);
        let mut lock = Self { cluster, key, command, abandoned: None, held: None };
        lock.abandoned = unless(cluster.get(&lock.key), Status::is_forbidden)?.flatten();
        match &lock.abandoned {
            Some(seen) if is_renewed(cluster, &lock.key, seen)? => lock.refuse(),
            _ => Ok(lock),
        }
    }

    fn refuse<T>(&self) -> Result<T> {
        bail!(
            "another `{}` is running on the same objects, and holds {}. Wait until it has ended",
            self.command,
            self.key
        )
    }

    /// Holds the lock until this is dropped. Where no ConfigMap can be made, the run goes on without a lock.
    pub fn take(&mut self) -> Result<()> {
        let holder = format!("{}-{}", std::process::id(), timestamp());
        let reason = format!("`krm-teardown {}` renews this while it runs, and then removes it", self.command);
        let metadata = json!({"name": self.key.name, "namespace": self.key.namespace, "labels": {HOOK_LABEL: "lock"}});
        let data = json!({"reason": reason, "holder": holder});
        let manifest = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data});
        let make = || {
            self.abandoned.iter().try_for_each(|abandoned| self.delete(abandoned))?;
            unless(self.send(&self.cluster.creation(&manifest)?), Status::is_already_exists)?;
            self.cluster.get(&self.key)
        };
        let Some(made) = unless(make(), |_| true)? else { return Ok(()) };
        let Some(own) = made.filter(|made| made["data"]["holder"] == holder) else { return self.refuse() };
        let (path, uid) = (self.path(), own["metadata"]["uid"].clone());
        let renewal = move || {
            let patch = json!({"metadata": {"uid": uid}, "data": {"renewed": timestamp()}});
            Call::write(Method::PATCH, path.clone(), &patch)
        };
        self.held = Some((own, self.cluster.session.repeat(RENEWAL_INTERVAL, renewal)));
        Ok(())
    }

    /// A dead webhook may refuse the call for good, and the command is more urgent than its lock.
    fn send(&self, call: &Call) -> Result<String> {
        self.cluster.session.block_on(self.cluster.session.send(call, Patience::Seconds(ABANDONED_SECONDS)))
    }

    fn path(&self) -> String {
        format!("/api/v1/namespaces/{}/configmaps/{}", self.key.namespace, self.key.name)
    }

    fn delete(&self, config_map: &Value) -> Result<()> {
        let options = json!({"preconditions": {"uid": text(&config_map["metadata"]["uid"])}});
        let answer = self.send(&Call::write(Method::DELETE, self.path(), &options));
        unless(answer, |status| is_absent(status) || status.is_conflict() || status.is_forbidden()).map(drop)
    }
}

impl Drop for Lock<'_> {
    fn drop(&mut self) {
        if let Some((own, renewal)) = self.held.take() {
            renewal.abort();
            self.cluster.session.clean_up(|| self.delete(&own));
        }
    }
}
