//! Finding out, before anything changes, whether the cluster will allow what is to come.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use http::Method;
use kube_core::Status;
use lint::model::HookRun;
use serde_json::{Value, json};

use super::{
    api::Cluster,
    call::{Call, is_absent, refusal, unless},
    session::Patience,
};
use crate::key::Key;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Permission {
    verb: &'static str,
    group: String,
    /// With its subresource, as in `pods/log`.
    resource: String,
    namespace: String,
    /// Empty for every name.
    name: String,
}

impl Permission {
    /// The permissions needed to follow this Job or Pod, and to read its log.
    pub fn to_follow(runner: &Key) -> Vec<Self> {
        let permission = |verb, group: &str, resource: &str| {
            let (group, resource) = (group.to_owned(), resource.to_owned());
            Self { verb, group, resource, namespace: runner.namespace.clone(), name: String::new() }
        };
        vec![permission("get", "", "pods"), permission("list", "", "pods"), permission("get", "", "pods/log")]
    }

    fn review(&self) -> Value {
        let Self { verb, group, resource, namespace, name } = self;
        let (resource, subresource) = resource.split_once('/').unwrap_or((resource, ""));
        let attributes = json!({"verb": verb, "group": group, "resource": resource, "subresource": subresource, "namespace": namespace, "name": name});
        json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview", "spec": {"resourceAttributes": attributes}})
    }

    fn for_every_name(&self) -> Self {
        Self { name: String::new(), ..self.clone() }
    }

    fn in_words(&self) -> String {
        let unless_empty =
            |before: &str, word: &str| if word.is_empty() { String::new() } else { format!("{before}{word}") };
        let (group, place) = (unless_empty(".", &self.group), unless_empty(" in namespace ", &self.namespace));
        format!("{} {}{group}{}{place}", self.verb, self.resource, unless_empty(" ", &self.name))
    }
}

impl Cluster<'_> {
    /// The permissions needed to delete these objects, and to see them go.
    pub fn permissions_to_remove<'k>(&self, keys: impl IntoIterator<Item = &'k Key>) -> Result<Vec<Permission>> {
        self.permissions(&["get", "delete"], keys)
    }

    pub fn permissions_to_create(&self, keys: &[Key]) -> Result<Vec<Permission>> {
        Ok(self.permissions(&["create"], keys)?.iter().map(Permission::for_every_name).collect())
    }

    fn permissions<'k>(
        &self,
        verbs: &[&'static str],
        keys: impl IntoIterator<Item = &'k Key>,
    ) -> Result<Vec<Permission>> {
        let mut permissions = Vec::new();
        for key in keys {
            let Some(served) = self.served(&key.group, &key.kind)? else { continue };
            // RBAC treats a request for a Namespace object as a request within that namespace.
            let namespace = if key.is_namespace() { &key.name } else { &key.namespace };
            permissions.extend(verbs.iter().map(|&verb| Permission {
                verb,
                group: key.group.clone(),
                resource: served.plural.clone(),
                namespace: namespace.clone(),
                name: key.name.clone(),
            }));
        }
        Ok(permissions)
    }

    fn denied(&self, permissions: BTreeSet<Permission>) -> Result<BTreeSet<Permission>> {
        let verdicts = self.session.concurrently(permissions.into_iter().map(|permission| async {
            let path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews".to_owned();
            let review = Call::write(Method::POST, path, &permission.review());
            let answer: Value = serde_json::from_str(&self.session.send(&review, Patience::FULL).await?)?;
            Ok((answer["status"]["allowed"] != true).then_some(permission))
        }));
        verdicts.into_iter().filter_map(Result::transpose).collect()
    }

    pub fn check_permissions(&self, permissions: Vec<Permission>) -> Result<()> {
        // Most users hold a permission for every name or for none. Asking without names first saves most of the
        // reviews.
        let denied_for_some_name = self.denied(permissions.iter().map(Permission::for_every_name).collect())?;
        let denied = self.denied(
            permissions
                .into_iter()
                .filter(|permission| denied_for_some_name.contains(&permission.for_every_name()))
                .collect(),
        )?;
        if !denied.is_empty() {
            bail!(
                "a right is missing. You may not:\n{}",
                denied.iter().take(10).map(Permission::in_words).collect::<Vec<_>>().join("\n")
            );
        }
        Ok(())
    }

    /// Fails if the pod of this Job would be refused for good. A dry run of the Job itself does not show that.
    pub fn check_pod(&self, runner: &HookRun<'_>, has_own_account: bool) -> Result<()> {
        let mut spec = runner.pod.spec.to_value();
        // A ServiceAccount that is itself a hook does not exist yet. The API server would refuse the pod for that, and
        // skip its other checks.
        if let Some(spec) = spec.as_object_mut().filter(|_| has_own_account) {
            spec.retain(|key, _| !key.starts_with("serviceAccount"));
        }
        let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "probe-", "namespace": runner.namespace}, "spec": spec});
        // Only some refusals count: the user needs no permission to create pods, and earlier deletions may free a
        // quota.
        let call = self.creation(&pod)?.with("dryRun", "All");
        let answer = self.session.block_on(self.session.send(&call, Patience::BRIEF));
        let is_permanent = |cause: &&str| {
            cause.starts_with("violates PodSecurity")
                || (cause.starts_with("error looking up service account")
                    && runner.account().is_some()
                    && !has_own_account)
        };
        // An admission plugin gives its reason only in words.
        let message = answer.as_ref().err().and_then(refusal).map_or("", |status| &status.message);
        if let Some(cause) = message.split_once("is forbidden: ").map(|(_, cause)| cause).filter(is_permanent) {
            bail!("the pod of {} cannot start: {cause}", Key::of(&runner.job));
        }
        Ok(())
    }

    /// Creates these objects in a server-side dry run. That checks the permission to create them, the permissions that
    /// a Role would grant, and the cluster's admission rules.
    pub fn check_creation(&self, manifests: &[Value]) -> Result<()> {
        // A dry run stores nothing, so a RoleBinding does not find a Role of the same batch. The real run will.
        let needs_another = |status: &Status| {
            let missing = status.details.as_ref().filter(|_| is_absent(status));
            missing.is_some_and(|missing| manifests.iter().any(|manifest| manifest["metadata"]["name"] == missing.name))
        };
        for manifest in manifests {
            unless(self.create_in_dry_run(manifest), |status| status.is_already_exists() || needs_another(status))?;
        }
        Ok(())
    }
}
