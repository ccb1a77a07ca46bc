//! The steps. Each is one file that yields its script lines and its rights together.

mod delete;
mod delete_data_volumes;
mod delete_helm_releases;
mod delete_hook_leftovers;
mod drain_volumes;
mod purge_flux;
mod require_absent;
mod suspend_helm_releases;

pub use delete::STEP as DELETE;
pub use delete_data_volumes::STEP as DELETE_DATA_VOLUMES;
pub use delete_hook_leftovers::STEP as DELETE_HOOK_LEFTOVERS;
pub use require_absent::STEP as REQUIRE_ABSENT;
pub use suspend_helm_releases::STEP as SUSPEND_HELM_RELEASES;

use super::{Context, context::TypeKeys, rights::Rights};
use crate::{
    config::step::{OnTimeout, Step},
    error::Result,
    kube::types::Type,
};

pub static ALL: [&StepKind; 8] = [
    &suspend_helm_releases::STEP,
    &delete_helm_releases::STEP,
    &delete_data_volumes::STEP,
    &delete::STEP,
    &require_absent::STEP,
    &delete_hook_leftovers::STEP,
    &drain_volumes::STEP,
    &purge_flux::STEP,
];

pub struct StepKind {
    pub name: &'static str,
    pub summary: &'static str,
    /// Its keys besides those that every step takes.
    own_keys: &'static [&'static [&'static str]],
    /// Later steps rely on it, so its failure stops `postDelete` too.
    pub is_prerequisite: bool,
    pub plan: fn(&Step<'_>, &Context<'_>) -> Result<Vec<Part>>,
}

const TYPE_KEYS: &[&str] = &["apiVersion", "kind", "resource", "clusterScoped"];
const TARGET_KEYS: &[&str] = &["names", "selector", "all", "fromInput", "namespace", "fieldSelector"];

impl StepKind {
    pub fn keys(&self) -> Vec<&'static str> {
        [&self.own_keys.concat()[..], &["timeout", "onTimeout", "cluster"]].concat()
    }
}

/// Lines that run in a subshell of their own, and the rights that they need in the Job's cluster.
#[derive(Default)]
pub struct Part {
    pub lines: Vec<String>,
    pub rights: Rights,
}

const NOTHING_INSTALLED: &str = "nothing_installed";

fn helm_releases(context: &Context<'_>) -> Type {
    context.types.of("helm.toolkit.fluxcd.io", "HelmRelease")
}

/// The type that a step's `apiVersion` and `kind` name.
fn named_type(step: &Step<'_>, context: &Context<'_>) -> Result<Type> {
    let options = &step.options;
    let keys = TypeKeys {
        api_version: options.api_version.as_deref(),
        kind: options.kind.as_deref(),
        resource: options.resource.as_deref(),
        cluster_scoped: options.cluster_scoped,
    };
    context.resolve_type(step.node, &keys)
}

/// What follows a wait whose time is up. `force` is the function that removes finalizers.
fn after_timeout(step: &Step<'_>, force: &str) -> String {
    match step.options.on_timeout {
        OnTimeout::Fail => "give_up".to_owned(),
        OnTimeout::Continue => "carry_on".to_owned(),
        OnTimeout::RemoveFinalizers => format!("{force} || give_up"),
    }
}

fn warn_of_unused_on_timeout(step: &Step<'_>, context: &Context<'_>) {
    if step.options.on_timeout != OnTimeout::Fail {
        let message = format!("{} waits for nothing, so `onTimeout` has no effect", step.kind.name);
        context.warn(step.node.get("onTimeout"), message);
    }
}

/// The one part of a step that empties a whole cluster.
fn whole_cluster_part(step: &Step<'_>, lines: &[String]) -> Result<Vec<Part>> {
    let name = step.kind.name;
    if step.options.cluster.is_none() {
        return Err(step.node.error(format!("{name} needs `cluster`: it never runs against the Job's own")));
    }
    if step.options.on_timeout == OnTimeout::RemoveFinalizers {
        let message = format!("{name} takes `fail` or `continue`: forcing what remains could leak disks");
        return Err(step.node.get("onTimeout").error(message));
    }
    Ok(vec![Part { lines: [&["refuse_own_cluster".to_owned()], lines].concat(), ..Part::default() }])
}
