//! The steps. Each is one file that yields its script lines and its rights together. Its own shell functions lie
//! beside it.

mod delete;
mod delete_data_volumes;
mod delete_helm_releases;
mod delete_hook_leftovers;
mod drain_volumes;
mod patch;
mod purge_flux;
mod remove_finalizers;
mod require_absent;
mod scale;
mod suspend_helm_releases;
mod wait_absent;

use kube::types::Type;
use spec::config::{
    Text,
    step::{Action, OnTimeout, Step},
};
use yaml::error::Result;

use super::{Context, rights::Rights, selection::Selection};

pub fn plan(step: &Step<'_>, context: &Context<'_>) -> Result<Plan> {
    check_waiting(step, context)?;
    match &step.action {
        Action::SuspendHelmReleases(objects) => suspend_helm_releases::plan(step, objects, context),
        Action::DeleteHelmReleases(objects) => delete_helm_releases::plan(step, objects, context),
        Action::DeleteDataVolumes(objects) => delete_data_volumes::plan(step, objects, context),
        Action::Delete(of, objects) => delete::plan(step, of, objects, context),
        Action::RequireAbsent(of, objects) => require_absent::plan(step, of, objects, context),
        Action::WaitAbsent(of, objects) => wait_absent::plan(step, of, objects, context),
        Action::Patch(of, objects, merge) => patch::plan(step, of, objects, merge, context),
        Action::Scale(of, objects, replicas) => scale::plan(step, of, objects, replicas, context),
        Action::RemoveFinalizers(of, objects, listed) => remove_finalizers::plan(step, of, objects, listed, context),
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

/// Whether `wait` and `onTimeout` mean something for this step.
fn check_waiting(step: &Step<'_>, context: &Context<'_>) -> Result<()> {
    let (name, common) = (step.name, &step.common);
    let (on_timeout, wait) = (step.node.get("onTimeout"), step.node.get("wait"));
    let forces = common.on_timeout == OnTimeout::RemoveFinalizers;
    match step.action {
        Action::SuspendHelmReleases(_) | Action::RequireAbsent(..) if common.on_timeout != OnTimeout::Fail => {
            context.warn(on_timeout, format!("{name} waits for nothing, so `onTimeout` has no effect"));
        }
        Action::WaitAbsent(..) | Action::Patch(..) | Action::Scale(..) | Action::RemoveFinalizers(..) if forces => {
            return Err(on_timeout.error(format!("{name} deletes nothing, so it takes `fail` or `continue`")));
        }
        _ => {}
    }
    match step.action {
        Action::SuspendHelmReleases(_)
        | Action::RequireAbsent(..)
        | Action::Patch(..)
        | Action::RemoveFinalizers(..)
            if common.wait.is_some() =>
        {
            context.warn(wait, format!("{name} waits for nothing, so `wait` has no effect"));
            Ok(())
        }
        _ if common.waits() => Ok(()),
        Action::WaitAbsent(..) | Action::DrainVolumes | Action::PurgeFlux(_) => {
            Err(wait.error(format!("{name} cannot do its work without waiting; `timeout` and `onTimeout` limit that")))
        }
        _ if forces => {
            Err(wait.error("`onTimeout: removeFinalizers` acts when a wait ends, and this step does not wait"))
        }
        _ => Ok(()),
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
