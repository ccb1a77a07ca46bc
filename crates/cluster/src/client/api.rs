//! Finding, creating and deleting objects.

use std::{cell::RefCell, collections::HashMap, rc::Rc};

use anyhow::{Context, Result, bail};
use http::Method;
use kube::types::group_of;
use kube_core::Status;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    call::{Call, is_absent, unless},
    discovery::{Discovery, ServedType},
    json::text,
    kubeconfig::ConnectOptions,
    listing::Query,
    session::{Patience, Session},
};
use crate::{events::Observer, key::Key, model::LiveObject};

pub struct Cluster<'a> {
    pub session: Session<'a>,
    discovery: RefCell<Rc<Discovery>>,
}

impl<'a> Cluster<'a> {
    pub fn connect(options: ConnectOptions<'a>, observer: &'a dyn Observer) -> Result<Self> {
        let cluster = Self { session: Session::connect(options, observer)?, discovery: RefCell::default() };
        cluster.rediscover()?;
        Ok(cluster)
    }

    pub fn discovery(&self) -> Rc<Discovery> {
        self.discovery.borrow().clone()
    }

    pub fn rediscover(&self) -> Result<()> {
        self.discovery.replace(Rc::new(Discovery::ask(&self.session)?));
        Ok(())
    }

    /// `None` if the cluster does not have the type, and so has no such object.
    pub fn served(&self, group: &str, kind: &str) -> Result<Option<Rc<ServedType>>> {
        let is_in_doubt =
            |now: &Discovery| now.find(group, kind).is_none() && now.unavailable_groups.contains_key(group);
        if is_in_doubt(&self.discovery()) {
            self.rediscover()?;
        }
        let now = self.discovery();
        if is_in_doubt(&now) {
            bail!("cannot tell whether the cluster has any {kind}:\n{}", now.unavailable_groups[group]);
        }
        Ok(now.find(group, kind).cloned())
    }

    /// The metadata of each of these objects that exists.
    pub fn find<'k>(&self, keys: impl IntoIterator<Item = &'k Key>) -> Result<HashMap<Key, LiveObject>> {
        let mut wanted = Vec::new();
        for key in keys {
            wanted.extend(self.served(&key.group, &key.kind)?.map(|served| (served, key)));
        }
        let found = self.session.concurrently(wanted.iter().map(|(served, key)| async {
            let call = Call::get(served.path(&key.namespace, &key.name)).metadata_only();
            let Some(answer) = unless(self.session.send(&call, Patience::FULL).await, is_absent)? else {
                return Ok(None);
            };
            let object = LiveObject::new(served, serde_json::from_str(&answer)?);
            Ok(Some((object.key.clone(), object)))
        }));
        found.into_iter().filter_map(Result::transpose).collect()
    }

    /// The whole object, if it exists.
    pub fn get(&self, key: &Key) -> Result<Option<Value>> {
        let Some(served) = self.served(&key.group, &key.kind)? else { return Ok(None) };
        let answer = unless(self.session.call(&Call::get(served.path(&key.namespace, &key.name))), is_absent)?;
        answer.map(|text| serde_json::from_str(&text).with_context(|| format!("cannot read {key}"))).transpose()
    }

    pub fn list(&self, of: (&str, &str), query: Query<'_>) -> Result<Vec<Value>> {
        self.list_as(of, query, Some)
    }

    pub fn list_metadata(&self, of: (&str, &str), query: Query<'_>) -> Result<Vec<LiveObject>> {
        let Some(served) = self.served(of.0, of.1)? else { return Ok(Vec::new()) };
        self.list_of(&served, query, |listed| Some(LiveObject::new(&served, listed)))
    }

    /// What `keep` makes of each object of a group and kind.
    pub fn list_as<T: DeserializeOwned, K>(
        &self,
        (group, kind): (&str, &str),
        query: Query<'_>,
        keep: impl Fn(T) -> Option<K>,
    ) -> Result<Vec<K>> {
        let Some(served) = self.served(group, kind)? else { return Ok(Vec::new()) };
        self.list_of(&served, query, keep)
    }

    pub fn list_of<T: DeserializeOwned, K>(
        &self,
        of: &ServedType,
        query: Query<'_>,
        keep: impl Fn(T) -> Option<K>,
    ) -> Result<Vec<K>> {
        self.session.block_on(self.session.list(of, query, Patience::FULL, keep))
    }

    /// The call that creates an object.
    pub(super) fn creation(&self, manifest: &Value) -> Result<Call> {
        let (api_version, kind) = (text(&manifest["apiVersion"]), text(&manifest["kind"]));
        let served = self.served(group_of(api_version), kind)?;
        let served = served.with_context(|| format!("the cluster does not serve the kind {kind} of {api_version}"))?;
        let path = served.in_version(api_version).collection(text(&manifest["metadata"]["namespace"]));
        Ok(Call::write(Method::POST, path, manifest))
    }

    /// An object that already exists counts as created: the answer to an earlier try may have been lost.
    pub fn create(&self, manifest: &Value) -> Result<()> {
        unless(self.session.call(&self.creation(manifest)?), Status::is_already_exists).map(drop)
    }

    /// Gives the object as it would be created, and stores nothing.
    pub fn create_in_dry_run(&self, manifest: &Value) -> Result<Value> {
        Ok(serde_json::from_str(&self.session.call(&self.creation(manifest)?.with("dryRun", "All"))?)?)
    }

    /// Deletes whichever objects have these names now, without waiting for them to go.
    pub fn delete(&self, keys: &[&Key]) -> Result<()> {
        let found = self.find(keys.iter().copied())?;
        self.delete_exactly(&keys.iter().filter_map(|key| found.get(key)).collect::<Vec<_>>())
    }

    /// Deletes these objects, but none that has replaced one of them. The kinds go in the given order. Like kubectl,
    /// this tries every object before it fails.
    pub fn delete_exactly(&self, objects: &[&LiveObject]) -> Result<()> {
        let mut results = Vec::new();
        for of_one_kind in objects.chunk_by(|a, b| a.key.is(&b.key.group, &b.key.kind)) {
            results.extend(self.session.concurrently(of_one_kind.iter().map(|object| async {
                let options = json!({"propagationPolicy": "Background", "preconditions": {"uid": object.real_uid()}});
                let call = Call::write(Method::DELETE, object.path(), &options).metadata_only();
                let answer = self.session.send(&call, Patience::FULL).await;
                let answer = unless(answer, |status| is_absent(status) || status.is_conflict());
                answer.map(drop).with_context(|| format!("cannot delete {}", object.key))
            })));
        }
        results.into_iter().collect()
    }

    /// Waits for objects to go, and gives those that are still there after `seconds`, as they are then.
    pub fn await_gone(&self, objects: &[&LiveObject], seconds: u64) -> Result<Vec<LiveObject>> {
        let (started, mut left) = (self.session.now(), objects.to_vec());
        loop {
            let mut found = self.find(left.iter().map(|object| &object.key))?;
            // A controller may have created another object under the same name.
            left.retain(|object| found.get(&object.key).is_some_and(|now| now.uid == object.uid));
            let waited = self.session.now() - started;
            let Some(first) = left.first().filter(|_| waited < seconds) else {
                return Ok(left.iter().filter_map(|object| found.remove(&object.key)).collect());
            };
            self.session.observer.waiting(waited, &format!("{} left to go, such as {}", left.len(), first.key));
            self.session.pause()?;
        }
    }

    /// The same for those of the named objects that are being deleted.
    pub fn await_terminating(&self, keys: &[&Key], seconds: u64) -> Result<Vec<LiveObject>> {
        let found = self.find(keys.iter().copied())?;
        let terminating = keys.iter().filter_map(|key| found.get(key)).filter(|object| object.is_terminating());
        self.await_gone(&terminating.collect::<Vec<_>>(), seconds)
    }

    /// Deletes the objects, and fails unless they go within `seconds`.
    pub fn remove(&self, keys: &[&Key], seconds: u64) -> Result<()> {
        self.delete(keys)?;
        self.expect_gone(keys, seconds)
    }

    pub fn expect_gone(&self, keys: &[&Key], seconds: u64) -> Result<()> {
        let left = self.await_terminating(keys, seconds)?;
        if !left.is_empty() {
            bail!(
                "after {seconds}s, {} still being deleted:\n{}",
                if left.len() == 1 { "this is".to_owned() } else { format!("{} objects are", left.len()) },
                left.iter().take(10).map(LiveObject::with_finalizers).collect::<Vec<_>>().join("\n")
            );
        }
        Ok(())
    }
}
