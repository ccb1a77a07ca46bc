//! One entry of `preDelete` or `postDelete`.

use kube::Duration;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::Deserialize;
use serde_json::{Map, Value};
use yaml::{Node, error::Result, words};

use super::{
    switches::Switches,
    target::{Objects, Target, TargetKeys},
    type_name::{TypeKeys, TypeName},
};

pub struct Step<'t> {
    pub name: &'static str,
    pub action: Action,
    pub common: Common,
    /// The mapping that holds the step's keys.
    pub node: Node<'t>,
}

/// What a step does, with the keys that only this kind of step takes.
pub enum Action {
    SuspendHelmReleases(Objects),
    DeleteHelmReleases(Objects),
    DeleteDataVolumes(Objects),
    Delete(TypeName, Objects),
    RequireAbsent(TypeName, Objects),
    WaitAbsent(TypeName, Objects),
    Patch(TypeName, Objects, Merge),
    Scale(TypeName, Objects, Replicas),
    RemoveFinalizers(TypeName, Objects, Finalizers),
    DeleteHookLeftovers,
    DeleteUnusedCrds,
    DrainVolumes,
    PurgeFlux(Flux),
}

/// The name, keys and reader of one kind of step.
pub(super) struct StepSyntax {
    pub name: &'static str,
    pub summary: &'static str,
    /// The schemas of the groups of keys that it takes, besides [`Common`].
    own_keys: &'static [fn(&mut SchemaGenerator) -> Schema],
    /// Takes the step's keys and its name.
    read: fn(Node<'_>, &str) -> Result<Action>,
}

pub(super) static STEP_SYNTAXES: [StepSyntax; 13] = [
    StepSyntax {
        name: "suspendHelmReleases",
        summary: "Suspends Flux HelmReleases, so that deleting them skips their uninstall.",
        own_keys: &[TargetKeys::json_schema],
        read: |node, name| Ok(Action::SuspendHelmReleases(Objects::read(node, name)?)),
    },
    StepSyntax {
        name: "deleteHelmReleases",
        summary: "Deletes Flux HelmReleases, and waits until they are gone.",
        own_keys: &[TargetKeys::json_schema],
        read: |node, name| Ok(Action::DeleteHelmReleases(Objects::read(node, name)?)),
    },
    StepSyntax {
        name: "deleteDataVolumes",
        summary: "Deletes CDI DataVolumes, and waits until their claims are gone too.",
        own_keys: &[TargetKeys::json_schema],
        read: |node, name| Ok(Action::DeleteDataVolumes(Objects::read(node, name)?)),
    },
    StepSyntax {
        name: "delete",
        summary: "Deletes objects of any kind, and waits until they are gone.",
        own_keys: &[TypeKeys::json_schema, TargetKeys::json_schema],
        read: |node, name| Ok(Action::Delete(TypeName::read(node)?, Objects::read(node, name)?)),
    },
    StepSyntax {
        name: "requireAbsent",
        summary: "Refuses the uninstall while such objects exist. Allowed only at the start of preDelete.",
        own_keys: &[TypeKeys::json_schema, TargetKeys::json_schema],
        read: |node, name| Ok(Action::RequireAbsent(TypeName::read(node)?, Objects::read(node, name)?)),
    },
    StepSyntax {
        name: "waitAbsent",
        summary: "Waits until such objects are gone, and deletes nothing.",
        own_keys: &[TypeKeys::json_schema, TargetKeys::json_schema],
        read: |node, name| Ok(Action::WaitAbsent(TypeName::read(node)?, Objects::read(node, name)?)),
    },
    StepSyntax {
        name: "patch",
        summary: "Applies a merge patch to objects.",
        own_keys: &[TypeKeys::json_schema, TargetKeys::json_schema, Merge::json_schema],
        read: |node, name| {
            Ok(Action::Patch(TypeName::read(node)?, Objects::read(node, name)?, yaml::deserialize_part(node)?))
        },
    },
    StepSyntax {
        name: "scale",
        summary: "Sets the replicas of workloads, and waits until their surplus pods are gone.",
        own_keys: &[TypeKeys::json_schema, TargetKeys::json_schema, Replicas::json_schema],
        read: |node, name| {
            Ok(Action::Scale(TypeName::read(node)?, Objects::read(node, name)?, yaml::deserialize_part(node)?))
        },
    },
    StepSyntax {
        name: "removeFinalizers",
        summary: "Removes the listed finalizers, without deleting. Skipped once an earlier step has failed or left something.",
        own_keys: &[TypeKeys::json_schema, TargetKeys::json_schema, Finalizers::json_schema],
        read: |node, name| {
            Ok(Action::RemoveFinalizers(
                TypeName::read(node)?,
                Objects::read(node, name)?,
                yaml::deserialize_part(node)?,
            ))
        },
    },
    StepSyntax {
        name: "deleteHookLeftovers",
        summary: "Deletes the objects that the input's install and upgrade hooks leave behind.",
        own_keys: &[],
        read: |_, _| Ok(Action::DeleteHookLeftovers),
    },
    StepSyntax {
        name: "deleteUnusedCRDs",
        summary: "Deletes those of the input's own CRDs that have no objects. Allowed only in postDelete.",
        own_keys: &[],
        read: |_, _| Ok(Action::DeleteUnusedCrds),
    },
    StepSyntax {
        name: "drainVolumes",
        summary: "Empties another cluster of claims, and waits until its provisioners have removed their volumes.",
        own_keys: &[],
        read: |_, _| Ok(Action::DrainVolumes),
    },
    StepSyntax {
        name: "purgeFlux",
        summary: "Removes Flux from another cluster as `flux uninstall` does, and waits until it is gone.",
        own_keys: &[Flux::json_schema],
        read: |node, _| Ok(Action::PurgeFlux(yaml::deserialize_part(node)?)),
    },
];

impl StepSyntax {
    /// Every key that the step takes, with its schema.
    pub fn properties(&self, generator: &mut SchemaGenerator) -> Map<String, Value> {
        let mut schemas: Vec<Schema> = self.own_keys.iter().map(|schema| schema(generator)).collect();
        schemas.push(Common::json_schema(generator));
        schemas.iter().filter_map(|schema| schema.get("properties")?.as_object()).flat_map(Map::clone).collect()
    }
}

/// The keys that every step takes.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Common {
    /// How long the step may take. Default: all of the Job's time that the later steps can spare.
    pub timeout: Option<Duration>,
    /// What happens when objects remain at the timeout. Default: `fail`.
    pub on_timeout: OnTimeout,
    /// Runs the step against the cluster in a kubeconfig Secret.
    pub cluster: Option<Cluster>,
    /// Also acts on objects that have a keep mark.
    pub include_kept: bool,
    /// Also deletes objects that are in use.
    pub include_in_use: bool,
    /// Also deletes objects that belong, or may belong, to another Helm release or Argo CD Application.
    pub include_foreign: bool,
    /// The cluster need not serve the step's type.
    pub optional: bool,
    /// In a chart: the step runs only if this is true or, for a list, if all are.
    pub when: Option<Switches>,
    /// In a chart: the step does not run if this is true or, for a list, if any is.
    pub unless: Option<Switches>,
    /// With `false` the step ends once its changes are accepted. It then ignores replacements and `dependsOn`.
    pub wait: Option<bool>,
    /// What happens after any failure, such as a refused call or an unreachable `cluster`. Default: `fail`.
    pub on_error: OnError,
}

impl Common {
    pub fn waits(&self) -> bool {
        self.wait != Some(false)
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Merge {
    /// A JSON merge patch. A `null` removes a key, and a list replaces the whole list.
    pub merge: Map<String, Value>,
}

#[derive(Deserialize, JsonSchema)]
pub struct Replicas {
    /// How many pods each workload keeps.
    pub replicas: u16,
}

#[derive(Deserialize, JsonSchema)]
pub struct Finalizers {
    /// The finalizers to remove. `["*"]` stands for all but those with which Kubernetes protects a volume in use.
    pub finalizers: Vec<String>,
}

pub const ALL_FINALIZERS: &str = "*";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum OnError {
    /// The Job fails.
    #[default]
    Fail,
    /// The failure is logged, and the next step runs.
    Continue,
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub struct Flux {
    /// The namespace that Flux runs in. Default: `flux-system`.
    pub namespace: Option<String>,
    /// Leaves that namespace in place.
    pub keep_namespace: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum OnTimeout {
    /// The step fails.
    #[default]
    Fail,
    /// What remains is logged, and the step passes, unless a call still ends in an error.
    Continue,
    /// The finalizers of what remains are removed, which skips their clean-up and takes up to ten more seconds. Those
    /// with which Kubernetes protects a volume in use stay.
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
            // `- deleteHookLeftovers` has no keys, so a node that does not exist stands for them.
            [] if item.text().is_some() => (item, item.get("options")),
            [_, (second, _), ..] => {
                return Err(second.error(format!(
                    "`{}` stands beside the step's name; indent the step's keys, and give each step its own `-`",
                    second.str()
                )));
            }
            _ => return Err(item.error("expected one step, such as `- deleteDataVolumes: {selector: ...}`")),
        };
        let Some(form) = STEP_SYNTAXES.iter().find(|form| form.name == name.str()) else {
            return Err(name.error(words::unknown(
                "step",
                name.str(),
                &STEP_SYNTAXES.each_ref().map(|form| form.name),
            )));
        };
        let properties = form.properties(&mut SchemaGenerator::default());
        yaml::check_keys(node, &properties.keys().map(String::as_str).collect::<Vec<_>>())?;
        // An empty value is what a failed substitution leaves, and ignoring it would widen the step.
        if let Some((key, _)) = node.entries().into_iter().find(|(_, value)| value.is_null()) {
            return Err(key.error(format!("`{}` is empty", key.str())));
        }
        let common = yaml::deserialize_part(node)?;
        Ok(Self { name: form.name, action: (form.read)(node, form.name)?, common, node })
    }

    /// The kind of object that the step acts on and how it selects them, if it has a target.
    pub fn objects(&self) -> Option<(&str, &Objects)> {
        match &self.action {
            Action::SuspendHelmReleases(objects) | Action::DeleteHelmReleases(objects) => {
                Some(("HelmRelease", objects))
            }
            Action::DeleteDataVolumes(objects) => Some(("DataVolume", objects)),
            _ => self.typed_objects().map(|(of, objects)| (of.gvk.kind.as_str(), objects)),
        }
    }

    pub fn is_from_input(&self) -> bool {
        self.objects().is_some_and(|(_, objects)| matches!(objects.target, Target::FromInput))
    }

    /// The type that the step's `apiVersion` and `kind` name, if it takes those.
    pub fn type_name(&self) -> Option<&TypeName> {
        self.typed_objects().map(|(of, _)| of)
    }

    fn typed_objects(&self) -> Option<(&TypeName, &Objects)> {
        match &self.action {
            Action::Delete(of, objects) | Action::RequireAbsent(of, objects) | Action::WaitAbsent(of, objects) => {
                Some((of, objects))
            }
            Action::Patch(of, objects, _)
            | Action::Scale(of, objects, _)
            | Action::RemoveFinalizers(of, objects, _) => Some((of, objects)),
            Action::SuspendHelmReleases(_) | Action::DeleteHelmReleases(_) | Action::DeleteDataVolumes(_) => None,
            Action::DeleteHookLeftovers | Action::DeleteUnusedCrds | Action::DrainVolumes | Action::PurgeFlux(_) => {
                None
            }
        }
    }
}
