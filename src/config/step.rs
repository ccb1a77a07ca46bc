//! One entry of `preDelete` or `postDelete`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Duration, selector::Selector};
use crate::{
    error::Result,
    generate::steps::{self, StepKind},
    words,
    yaml::{self, Node},
};

pub struct Step<'t> {
    pub kind: &'static StepKind,
    pub options: Options,
    /// Where the options are written.
    pub node: Node<'t>,
}

/// The keys of all steps. Each step's `StepKind::keys` says which of them it takes.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Options {
    /// The objects' API version, such as `v1` or `cert-manager.io/v1`.
    pub api_version: Option<String>,
    /// The objects' kind.
    pub kind: Option<String>,
    /// The kind's plural, where the usual rule gives another.
    pub resource: Option<String>,
    /// Whether the kind's objects are outside any namespace.
    pub cluster_scoped: Option<bool>,
    /// Target: the objects with these names, even if they are annotated `keep`.
    pub names: Option<Vec<String>>,
    /// Target: the objects with these labels.
    pub selector: Option<Selector>,
    /// Target: every object of the kind in the namespace.
    pub all: bool,
    /// Target: the input's objects of the kind. In a chart, those that Helm marked as the release's.
    pub from_input: bool,
    /// The namespace to act in. Default: the release's, and `flux-system` for `purgeFlux`.
    pub namespace: Option<String>,
    /// Narrows the target by fields, as in `spec.type=LoadBalancer`.
    pub field_selector: Option<String>,
    /// How long the step may take. Default: an equal share of what is left of the Job's.
    pub timeout: Option<Duration>,
    /// What happens when objects remain at the timeout.
    pub on_timeout: OnTimeout,
    /// Runs the step against the cluster in a kubeconfig Secret.
    pub cluster: Option<Cluster>,
    /// Leaves Flux's namespace in place.
    pub keep_namespace: bool,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum OnTimeout {
    /// The step fails.
    #[default]
    Fail,
    /// What remains is logged, and the step passes.
    Continue,
    /// The finalizers of what remains are removed, which skips the clean-up that they stand for.
    RemoveFinalizers,
}

/// A kubeconfig Secret in the release's namespace.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Cluster {
    /// The Secret's name.
    pub secret: String,
    /// The key that holds the kubeconfig. Default: `kubeconfig`. Cluster API's is `value`.
    pub key: Option<String>,
    /// Skips the step if the Secret does not exist.
    #[serde(default)]
    pub optional: bool,
}

impl<'t> Step<'t> {
    pub fn read(item: Node<'t>) -> Result<Self> {
        let (name, node) = match item.entries()[..] {
            [(name, options)] if item.written_entries().count() == 1 => (name, options),
            // `- deleteHookLeftovers` has no options: they are a missing node.
            [] if item.text().is_some() => (item, item.get("options")),
            [_, (second, _), ..] => {
                return Err(second.error(format!(
                    "`{}` stands beside the step's name; indent the step's keys, and give each step its own `-`",
                    second.str()
                )));
            }
            _ => return Err(item.error("expected one step, such as `- deleteDataVolumes: {selector: ...}`")),
        };
        let Some(kind) = steps::ALL.into_iter().find(|kind| kind.name == name.str()) else {
            return Err(name.error(words::unknown("step", name.str(), &steps::ALL.map(|kind| kind.name))));
        };
        yaml::check_keys(node, &kind.keys())?;
        // An empty value is what a failed substitution leaves, and ignoring it would widen the step.
        if let Some((key, _)) = node.entries().into_iter().find(|(_, value)| value.is_null()) {
            return Err(key.error(format!("`{}` is empty", key.str())));
        }
        Ok(Self { kind, options: yaml::deserialize(node)?, node })
    }
}
