//! Running the hooks of one event as Helm does.
//!
//! Mirrors <https://github.com/helm/helm/blob/v4.2.0/pkg/action/hooks.go>.

use std::collections::HashSet;

use anyhow::{Result, bail};
use kube::{
    Duration,
    helm::{BEFORE_CREATION, Event, HELM_TIMEOUT, Hook, ON_FAILURE, ON_SUCCESS},
};
use lint::{
    model::{HookRun, InputObject, Model},
    timeline,
};
use serde_json::{Value, json};
use spec::hooks::{Outcome, runtime::MEANT};

use crate::{
    client::{Cluster, FinishedRun, Permission, RunStatus, WaitLimits},
    events::RunEvent,
    key::Key,
};

/// How long to wait for terminating objects before the post-delete hooks run. The wait is short, since one of those
/// hooks may be what lets the objects go.
pub const SECONDS_BEFORE_POST_DELETE: u64 = 30;

/// The hooks of `event`, in Helm's order. Like Helm, this leaves out a hook whose annotation has an unknown event.
pub fn in_order<'m, 't>(model: &'m Model<'_, 't>, event: Event) -> Vec<&'m InputObject<'t>> {
    let is_run =
        |entry: &&InputObject<'t>| entry.runs_at(event) && entry.hook.as_ref().and_then(Hook::unknown_event).is_none();
    let mut hooks: Vec<&InputObject<'t>> = model.objects.iter().filter(is_run).collect();
    hooks.sort_by(|a, b| timeline::order(a, b));
    hooks
}

/// Finds, before anything is deleted, what would keep these hooks from running. `permissions` are the others that
/// the command needs.
pub fn check_access(
    model: &Model<'_, '_>,
    hooks: &[&InputObject<'_>],
    cluster: &Cluster<'_>,
    mut permissions: Vec<Permission>,
) -> Result<()> {
    let keys: Vec<Key> = hooks.iter().map(|hook| Key::of(hook)).collect();
    permissions.extend(cluster.permissions_to_remove(&keys)?);
    permissions.extend(runs_of(model, hooks).flat_map(|run| Permission::to_follow(&Key::of(&run.job))));
    cluster.check_permissions(permissions)?;
    cluster.check_creation(&hooks.iter().map(|hook| hook.node.to_value()).collect::<Vec<_>>())?;
    for run in runs_of(model, hooks) {
        let account = run.account().and_then(|need| need.found);
        cluster.check_pod(run, account.is_some_and(|(position, _)| model.objects[position].is_delete_hook()))?;
    }
    Ok(())
}

pub fn runs_of<'m, 't>(model: &'m Model<'_, 't>, hooks: &[&InputObject<'_>]) -> impl Iterator<Item = &'m HookRun<'t>> {
    let to_run: HashSet<_> = hooks.iter().map(|hook| hook.node.identity()).collect();
    model.runs.iter().filter(move |run| to_run.contains(&run.job.node.identity()))
}

pub struct HookRunner<'a, 't> {
    pub model: &'a Model<'a, 't>,
    pub cluster: &'a Cluster<'a>,
    pub timeout: Option<Duration>,
    /// A Job has succeeded although one of its steps did not do all its work.
    pub left_work_undone: bool,
}

impl HookRunner<'_, '_> {
    pub fn run(&mut self, event: Event) -> Result<()> {
        let (hooks, session) = (in_order(self.model, event), &self.cluster.session);
        for (position, hook) in hooks.iter().enumerate() {
            let log = self.run_one(hook, event).inspect_err(|_| {
                // Stopping a Job takes time, and can fail.
                session.clean_up(|| delete_generated_bindings(&hooks[..=position], self.cluster));
                session.clean_up(|| self.remove_failed(hook).and_then(|()| self.remove_succeeded(&hooks[..position])))
            })?;
            let clean_up = |_: &_| session.clean_up(|| self.remove_succeeded(&hooks[..=position]));
            self.left_work_undone |= !has_done_all(hook, &log).inspect_err(clean_up)?;
        }
        self.remove_succeeded(&hooks).inspect_err(|_| session.clean_up(|| self.remove_succeeded(&hooks)))
    }

    /// Gives the log of a Job or Pod that has succeeded.
    fn run_one(&self, hook: &InputObject<'_>, event: Event) -> Result<Vec<String>> {
        let (key, observer) = (Key::of(hook), self.cluster.session.observer);
        // An object that a plain apply or an earlier run left may be out of date, and an existing Job would not run
        // again.
        if hook.has_policy(BEFORE_CREATION) || hook.has_policy(ON_SUCCESS) || hook.is_job_or_pod() {
            self.remove(hook)?;
        }
        self.cluster.create(&manifest_of(hook))?;
        if !hook.is_job_or_pod() {
            return Ok(Vec::new());
        }
        observer.notify(RunEvent::HookStarted { event, hook: &key });
        let limits = WaitLimits { timeout: self.timeout, seconds_blocked: None };
        let FinishedRun { status, log } =
            self.cluster.follow(hook, limits, &|line| observer.notify(RunEvent::HookLogLine(line)))?;
        match status {
            RunStatus::Failed(cause) => bail!("the {} hook {key} did not succeed: {cause}", event.name()),
            RunStatus::DidNotStart(cause) => bail!("the {} hook {key} did not start: {cause}", event.name()),
            RunStatus::Succeeded => Ok(log),
        }
    }

    /// Unlike Helm, this also stops a Job that is still running after its timeout. No Job may go on deleting once the
    /// user is told that the teardown has stopped.
    fn remove_failed(&self, hook: &InputObject<'_>) -> Result<()> {
        let must_go =
            hook.has_policy(ON_FAILURE) || (hook.is_job_or_pod() && self.cluster.is_running(&Key::of(hook))?);
        if must_go { self.remove(hook) } else { Ok(()) }
    }

    fn remove_succeeded(&self, hooks: &[&InputObject<'_>]) -> Result<()> {
        hooks.iter().rev().filter(|hook| hook.has_policy(ON_SUCCESS)).try_for_each(|hook| self.remove(hook))
    }

    fn remove(&self, hook: &InputObject<'_>) -> Result<()> {
        let (key, seconds) = (Key::of(hook), self.timeout.unwrap_or(HELM_TIMEOUT).seconds);
        match hook.kind {
            // Deleting a CRD would delete every object of its kind.
            "CustomResourceDefinition" => Ok(()),
            _ if hook.is_job_or_pod() => self.cluster.stop(&key, seconds),
            _ => self.cluster.remove(&[&key], seconds),
        }
    }
}

pub fn delete_generated_bindings(hooks: &[&InputObject<'_>], cluster: &Cluster<'_>) -> Result<()> {
    let keys: Vec<Key> = hooks.iter().filter(|hook| hook.is_generated()).map(|hook| Key::of(hook)).collect();
    cluster.delete(&keys.iter().filter(|key| key.is_binding()).collect::<Vec<_>>())
}

/// A generated Job is told that the uninstall is meant, since no marker in the cluster shows that.
fn manifest_of(hook: &InputObject<'_>) -> Value {
    let mut manifest = hook.node.to_value();
    let containers = manifest.pointer_mut("/spec/template/spec/containers").and_then(Value::as_array_mut);
    for container in containers.filter(|_| hook.is_generated()).into_iter().flatten() {
        if let Some(variables) = container.get_mut("env").and_then(Value::as_array_mut) {
            variables.push(json!({"name": MEANT, "value": "yes"}));
        }
    }
    manifest
}

/// Whether the hook did all its work. A generated Job also succeeds when a guard stops it, so only the log can tell.
fn has_done_all(hook: &InputObject<'_>, log: &[String]) -> Result<bool> {
    if !hook.is_job_or_pod() || !hook.is_generated() {
        return Ok(true);
    }
    let key = Key::of(hook);
    match log.iter().find_map(|line| Some((Outcome::of(line)?, line))) {
        Some((Outcome::Complete, _)) => Ok(true),
        Some((Outcome::Unfinished, _)) => Ok(false),
        Some((Outcome::Skipped, line)) => bail!("a guard stopped {key}, so its steps have not run:\n{line}"),
        None => bail!("{key} has ended, but without its log there is no telling whether a guard stopped it"),
    }
}
