//! The steps. Each is one file that yields its script lines and its rights together. Its own shell functions lie
//! beside it.

mod delete;
mod delete_data_volumes;
mod delete_helm_releases;
mod delete_hook_leftovers;
mod drain_volumes;
mod purge_flux;
mod require_absent;
mod suspend_helm_releases;

use super::{Context, rights::Rights, selection::Selection};
use crate::{
    config::{
        Text,
        step::{Action, OnTimeout, Step},
    },
    error::Result,
    kube::types::Type,
};

pub fn plan(step: &Step<'_>, context: &Context<'_>) -> Result<Plan> {
    match &step.action {
        Action::SuspendHelmReleases(objects) => suspend_helm_releases::plan(step, objects, context),
        Action::DeleteHelmReleases(objects) => delete_helm_releases::plan(step, objects, context),
        Action::DeleteDataVolumes(objects) => delete_data_volumes::plan(step, objects, context),
        Action::Delete(of, objects) => delete::plan(step, of, objects, context),
        Action::RequireAbsent(of, objects) => require_absent::plan(step, of, objects, context),
        Action::DeleteHookLeftovers => delete_hook_leftovers::plan(step, context),
        Action::DrainVolumes => drain_volumes::plan(step),
        Action::PurgeFlux(flux) => purge_flux::plan(step, flux, context),
    }
}

pub struct Plan {
    pub parts: Vec<Part>,
    /// Later steps rely on this one, so its failure stops `postDelete` too.
    pub is_prerequisite: bool,
}

impl FromIterator<Part> for Plan {
    fn from_iter<I: IntoIterator<Item = Part>>(parts: I) -> Self {
        Self { parts: parts.into_iter().collect(), is_prerequisite: false }
    }
}

impl Plan {
    fn prerequisite(self) -> Self {
        Self { is_prerequisite: true, ..self }
    }
}

/// Lines that run in a subshell of their own, and the rights that they need in the Job's cluster.
#[derive(Default)]
pub struct Part {
    pub lines: Vec<Text>,
    pub rights: Rights,
    /// The files of the shell functions that only this kind of step has.
    pub shell: Vec<&'static str>,
    /// A part relies on those of a lower rank in its step, and on no others.
    pub rank: usize,
    /// It finds its objects by name. A later transformer would rename those, but not the names in the script.
    pub names_objects: bool,
    /// It acts in the Job's cluster, but not in the Job's own namespace.
    pub reaches_outside: bool,
}

impl Part {
    pub fn then(mut self, line: impl Into<Text>) -> Self {
        self.lines.push(line.into());
        self
    }

    /// Ends with `command`, which is one of the functions in `shell`.
    fn calling(mut self, command: impl Into<Text>, shell: &'static str) -> Self {
        self.shell.push(shell);
        self.then(command)
    }

    /// Names the shell function that is called when the time is up, if the step does not then simply fail.
    fn heeding_on_timeout(self, step: &Step<'_>) -> Self {
        match step.common.on_timeout {
            OnTimeout::Fail => self,
            OnTimeout::Continue => self.then("on_timeout=go_on"),
            OnTimeout::RemoveFinalizers => self.then("on_timeout=remove_finalizers"),
        }
    }
}

/// The lines that select these objects. The step passes if the cluster does not have their type.
fn selecting(selection: &Selection, context: &Context<'_>) -> Part {
    selection.part(context, "pass_if_not_installed".into())
}

fn helm_releases(context: &Context<'_>) -> Type {
    context.types.of("helm.toolkit.fluxcd.io", "HelmRelease")
}

fn warn_of_unused_on_timeout(step: &Step<'_>, context: &Context<'_>) {
    if step.common.on_timeout != OnTimeout::Fail {
        let message = format!("{} waits for nothing, so `onTimeout` has no effect", step.name);
        context.warn(step.node.get("onTimeout"), message);
    }
}

/// The first lines of a step that empties a whole cluster.
fn in_whole_cluster(step: &Step<'_>) -> Result<Part> {
    let name = step.name;
    if step.common.cluster.is_none() {
        return Err(step.node.error(format!("{name} needs `cluster`: it never runs against the Job's own")));
    }
    if step.common.on_timeout == OnTimeout::RemoveFinalizers {
        let message = format!("{name} takes `fail` or `continue`: forcing what remains could leak disks");
        return Err(step.node.get("onTimeout").error(message));
    }
    let part = Part::default().then("refuse_own_cluster");
    Ok(if step.common.include_kept { part } else { part.then(super::selection::SPARE_KEPT) })
}
