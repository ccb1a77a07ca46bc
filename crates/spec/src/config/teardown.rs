//! The `Teardown` config.

use kube::{
    Duration, Object,
    helm::Event,
    keep::{self, Remover},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use yaml::{Node, error::Result};

use super::{pod::Pod, step::Step, type_name::TypeName};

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
    /// The release that the hooks belong to. It is never guessed. Flags override it, and a chart gets it from Helm.
    pub release: Release,
    /// Steps that run before Helm deletes the release's objects. The first that fails stops the uninstall.
    #[serde(rename = "preDelete")]
    _pre_delete: Option<Vec<Unread>>,
    /// Steps that run afterwards. Helm never runs them again, so only a failed `suspendHelmReleases`, `waitAbsent` or
    /// `purgeFlux` stops the later steps.
    #[serde(rename = "postDelete")]
    _post_delete: Option<Vec<Unread>>,
    /// How long each Job's steps may take. Default: `4m`. The Job's deadline is 45 s later.
    pub timeout: Option<Duration>,
    /// Settings of the Jobs' pods.
    pub pod: Pod,
    /// Where the release's HelmRelease or Application is. Only a chart has a default, the release's namespace. `false`
    /// asks for no permission to read either.
    pub owner_namespace: Option<OwnerNamespace>,
    /// What the Jobs do if they cannot tell whether an uninstall is meant. Default: `skip`.
    pub when_unsure: Option<WhenUnsure>,
    /// The object whose deletion makes an uninstall meant, in place of the HelmRelease or Application.
    pub owner: Option<Owner>,
    /// What the Jobs do if the first install never succeeded. By default they spare what is older than that install.
    pub on_failed_install: Option<OnFailedInstall>,
    /// What a Job does if a later transformer has renamed or moved it. Default: `refuse`.
    pub on_rename: Option<OnRename>,
    /// Has Helm print the Jobs' logs. That crashes Flux, so a chart leaves it out under Flux. Outside a chart it is
    /// left out if `ownerNamespace` is set, or `owner` is a HelmRelease.
    pub print_logs: bool,
    /// What applies the manifests.
    pub applied_by: Option<AppliedBy>,
    /// What `render` and the KRM function do with hand-written delete hooks. Default: `fix`. `chart` takes only `check`
    /// and `ignore`.
    pub existing_hooks: ExistingHooks,
    /// Has a chart's pods follow `global.imageRegistry`, `global.imagePullSecrets` and `global.teardown`.
    pub globals: Option<bool>,
    /// The settings that a chart's values may not override. Setting one fails the render.
    pub lock: Vec<LockKey>,
}

/// A key of `pod`, or of the guard.
#[derive(Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum LockKey {
    Image,
    ImagePullSecrets,
    NodeSelector,
    Tolerations,
    PriorityClassName,
    Resources,
    Labels,
    Annotations,
    SecurityContext,
    ServiceAccountName,
    OwnerNamespace,
    WhenUnsure,
}

/// The name of a namespace, or `false`.
#[derive(Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected the name of a namespace, or false")]
pub enum OwnerNamespace {
    Switch(#[schemars(extend("const" = false))] bool),
    Name(String),
}

/// What the Jobs do if they cannot tell whether an uninstall is meant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum WhenUnsure {
    /// They hold back, and leave an Event that says why.
    #[default]
    Skip,
    /// They take it for meant.
    Run,
}

/// A step. Its keys depend on its name, so [`Step::read`] reads it.
#[derive(Deserialize, JsonSchema)]
#[schemars(rename = "Step")]
struct Unread(#[schemars(with = "serde_json::Value")] serde::de::IgnoredAny);

/// A Helm release.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Release {
    /// The value of `$(release)`.
    pub name: Option<String>,
    /// The value of `$(namespace)`, and where the Jobs run.
    pub namespace: Option<String>,
    /// The value of `$(fullname)`.
    pub fullname: Option<String>,
}

/// The object whose deletion means that the release is meant to go.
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
    /// A tool that takes a hook for an ordinary object, such as kubectl or kpt.
    Kubectl,
}

/// Whether the applier leaves this ordinary object in place. Under kubectl or an unknown applier `destroy` does the
/// deleting, and heeds every keep mark.
pub fn is_kept_under(object: &Object<'_>, applier: Option<AppliedBy>) -> bool {
    match applier {
        None | Some(AppliedBy::Kubectl) => keep::is_kept(object),
        Some(AppliedBy::Helm) => keep::is_kept_by(object, Remover::Helm),
        Some(AppliedBy::Argocd) => keep::is_kept_by(object, Remover::ArgoCd),
    }
}

/// What the Jobs do if the first install never succeeded.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum OnFailedInstall {
    /// They spare nothing, not even data that was there before the install.
    Run,
    /// They run no step but `requireAbsent`, and so leave that install's webhooks behind.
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
    /// Changes nothing, and fails on a lint error, also in a generated hook.
    Check,
    /// Removes their delete events, and the objects that have no other.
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
