//! The `Teardown` config.

use kube::{Duration, helm::Event};
use schemars::JsonSchema;
use serde::Deserialize;
use yaml::{Node, error::Result};

use super::{
    pod::{Pod, PodKey},
    step::Step,
    type_name::TypeName,
};

pub const DEFAULT_TIMEOUT: Duration = Duration { seconds: 240 };

pub struct Teardown<'t> {
    pub name: String,
    pub spec: Spec,
    /// The type of `spec.owner`.
    pub owner_type: Option<TypeName>,
    pub pre_delete: Vec<Step<'t>>,
    pub post_delete: Vec<Step<'t>>,
    /// Where `spec` is written.
    pub node: Node<'t>,
}

/// What an uninstall should do besides deleting the release's own objects.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
#[schemars(rename = "TeardownSpec")]
pub struct Spec {
    /// The release that the hooks belong to. Not needed by `chart`; flags override it.
    pub release: Release,
    /// Steps that run before Helm deletes the release's objects. The first that fails stops the uninstall.
    #[serde(rename = "preDelete")]
    _pre_delete: Option<Vec<Unread>>,
    /// Steps that run after Helm has deleted the release's objects.
    #[serde(rename = "postDelete")]
    _post_delete: Option<Vec<Unread>>,
    /// How long each Job may take. Default: `4m`.
    pub timeout: Option<Duration>,
    /// Settings of the Jobs' pods.
    pub pod: Pod,
    /// While this object exists and is not being deleted, the Jobs do nothing.
    pub owner: Option<Owner>,
    /// Whether the Jobs act when Helm cleans up after a first install that failed.
    pub on_failed_install: OnFailedInstall,
    /// What a Job does if a later transformer has renamed it. Default: `refuse` if it names objects, and else `run`.
    pub on_rename: Option<OnRename>,
    /// Has Helm print the Jobs' logs. Default `false`, since it crashes Flux's helm-controller.
    pub print_logs: bool,
    /// What applies the manifests.
    pub applied_by: Option<AppliedBy>,
    /// What happens to hand-written delete hooks in the input.
    pub existing_hooks: ExistingHooks,
    /// Has a chart's pods follow `global.imageRegistry`, `global.imagePullSecrets` and `global.teardown`.
    pub globals: Option<bool>,
    /// The keys of `pod` that a chart's values may not override. Setting one fails the render.
    pub lock: Vec<PodKey>,
}

/// A step. Its keys depend on its name, so [`Step::read`] reads it.
#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Step")]
struct Unread(#[schemars(with = "serde_json::Value")] serde::de::IgnoredAny);

/// A Helm release.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Release {
    /// The value of `$(release)`. It may hold `$(package)` and `$(inputNamespace)`, as may the other two.
    pub name: Option<String>,
    /// The value of `$(namespace)`, and where the Jobs run.
    pub namespace: Option<String>,
    /// The value of `$(fullname)`.
    pub fullname: Option<String>,
}

/// The object whose deletion means that the release is meant to go, usually its Flux HelmRelease.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Owner {
    /// Its API version.
    #[serde(rename = "apiVersion")]
    _api_version: String,
    /// Its kind.
    #[serde(rename = "kind")]
    _kind: String,
    /// Its name.
    pub name: String,
    /// Its namespace. Default: the release's.
    pub namespace: Option<String>,
    /// The kind's plural, where the usual rule gives another.
    #[serde(rename = "resource")]
    _resource: Option<String>,
    /// Whether the kind's objects are outside any namespace.
    #[serde(rename = "clusterScoped")]
    _cluster_scoped: Option<bool>,
}

/// What applies the manifests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum AppliedBy {
    /// Helm, or Flux's helm-controller.
    Helm,
    /// Argo CD.
    Argocd,
    /// Any plain applier, which takes a hook for an ordinary object.
    Kubectl,
}

/// Whether the Jobs act when Helm cleans up after a first install that failed.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum OnFailedInstall {
    /// They do, also on data that was there before the install.
    #[default]
    Run,
    /// They act only once an install or upgrade has succeeded. This needs Helm.
    Skip,
}

/// What a Job does if a later transformer has renamed it.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum OnRename {
    /// It deletes nothing, and fails.
    Refuse,
    /// It runs its steps, with the names and selectors from before the rename.
    Run,
}

/// What happens to hand-written delete hooks in the input.
#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum ExistingHooks {
    /// Applies the safe fixes, and reports the rest as warnings.
    #[default]
    Fix,
    /// Applies the unsafe fixes too.
    FixAll,
    /// Changes nothing, and fails on an error.
    Check,
    /// Removes them.
    Remove,
    /// Leaves them unread.
    Ignore,
}

impl<'t> Teardown<'t> {
    pub(super) fn read(root: Node<'t>, name: String) -> Result<Self> {
        let node = root.get("spec");
        let spec: Spec = yaml::deserialize(node)?;
        let owner_type = spec.owner.as_ref().map(|_| TypeName::read(node.get("owner"))).transpose()?;
        let steps = |key| node.get(key).items().map(Step::read).collect::<Result<Vec<_>>>();
        Ok(Self { name, spec, owner_type, pre_delete: steps("preDelete")?, post_delete: steps("postDelete")?, node })
    }

    /// Outside a chart, the `generated-by` annotation of this config's objects. A later run finds them by it.
    pub fn marker(&self) -> String {
        format!("Teardown/{}", self.name)
    }

    pub fn steps(&self, event: Event) -> &[Step<'t>] {
        match event {
            Event::PreDelete => &self.pre_delete,
            Event::PostDelete => &self.post_delete,
        }
    }

    pub fn all_steps(&self) -> impl Iterator<Item = &Step<'t>> {
        self.pre_delete.iter().chain(&self.post_delete)
    }
}
