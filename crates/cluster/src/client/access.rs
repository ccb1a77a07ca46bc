//! Finding out, before anything changes, whether the cluster will allow what is to come.

use std::collections::BTreeSet;

use anyhow::{Result, bail};
use lint::model::HookRun;
use serde_json::{Value, json};

use super::api::Cluster;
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
        let jobs = (runner.kind == "Job").then(|| permission("list", "batch", "jobs"));
        [permission("get", "", "pods"), permission("list", "", "pods"), permission("get", "", "pods/log")]
            .into_iter()
            .chain(jobs)
            .collect()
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
        let mut permissions = Vec::new();
        for key in keys {
            let Some(served) = self.served(&key.group, &key.kind)? else { continue };
            // RBAC treats a request for a Namespace object as a request within that namespace.
            let namespace = if key.is_namespace() { &key.name } else { &key.namespace };
            permissions.extend(["get", "delete"].map(|verb| Permission {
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
        if permissions.is_empty() {
            return Ok(permissions);
        }
        let reviews: String = permissions.iter().map(|permission| format!("{}\n", permission.review())).collect();
        let words = ["create", "--validate=false", "--filename=-", "--output=jsonpath={.status.allowed}{\"\\n\"}"];
        let verdicts = self.kubectl.call(&words, &reviews)?;
        let mut verdicts = verdicts.lines();
        Ok(permissions.into_iter().filter(|_| verdicts.next() != Some("true")).collect())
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
        let answer = self
            .kubectl
            .attempt(&["create", "--dry-run=server", "--validate=false", "--filename=-"], &pod.to_string())?;
        let is_permanent = |cause: &&str| {
            cause.starts_with("violates PodSecurity")
                || (cause.starts_with("error looking up service account")
                    && runner.account().is_some()
                    && !has_own_account)
        };
        if let Some(cause) =
            answer.stderr.lines().filter_map(|line| Some(line.split_once("is forbidden: ")?.1)).find(is_permanent)
        {
            bail!("the pod of {} cannot start: {cause}", Key::of(&runner.job));
        }
        Ok(())
    }

    /// Creates these objects in a server-side dry run. That checks the permission to create them, the permissions that
    /// a Role would grant, and the cluster's admission rules.
    pub fn check_creation(&self, manifests: &[Value]) -> Result<()> {
        // A dry run stores nothing, so a RoleBinding does not find a Role of the same batch. The real run will.
        let needs_another = |line: &str| {
            let is_named = |name: &str| line.contains(&format!("\"{name}\" not found"));
            manifests.iter().filter_map(|manifest| manifest["metadata"]["name"].as_str()).any(is_named)
        };
        let words = ["create", "--dry-run=server", "--validate=false", "--filename=-"];
        let input: String = manifests.iter().map(|manifest| format!("{manifest}\n")).collect();
        if !manifests.is_empty() {
            self.kubectl.call_despite(
                |line| line.contains("(AlreadyExists)") || needs_another(line),
                &words,
                &input,
            )?;
        }
        Ok(())
    }
}
