//! Which guards a Job has.

use kube::helm::Event;
use yaml::{Node, error::Result};

use super::context::Context;
use crate::{
    config::{
        Condition, Expression, Teardown,
        teardown::{AppliedBy, OnFailedInstall, OnRename},
    },
    hooks::Marker,
    plan::{Check, Guard, Scope, Selection, Step},
};

/// What a Job's step list holds that a later transformer, such as kustomize's `namePrefix`, would not change.
#[derive(Default)]
pub struct RenameSensitivity {
    names_objects: bool,
    /// A step acts in the Job's cluster, but outside the Job's namespace.
    reaches_outside: bool,
    /// Such a step names objects, or holds `$(namespace)`.
    is_tied_to_namespace: bool,
}

impl RenameSensitivity {
    /// `keys` is where the step is written.
    pub fn add_step(&mut self, step: &Step, keys: Node<'_>) {
        match step.cluster {
            // The kubeconfig's Secret is a name too, and kustomize changes it only if the Secret is among its objects.
            Some(_) => self.names_objects = true,
            None => self.add(&step.selection, keys),
        }
    }

    fn add(&mut self, selection: &Selection, keys: Node<'_>) {
        let selects_by_name = selection.fields.as_ref().is_some_and(|fields| fields.sample().contains("metadata.name"));
        let names_objects = !selection.names.is_empty() || selection.name_pattern.is_some() || selects_by_name;
        self.names_objects |= names_objects;
        if selection.scope != Scope::Own {
            self.reaches_outside = true;
            self.is_tied_to_namespace = self.is_tied_to_namespace || names_objects || keys.mentions("$(namespace)");
        }
    }
}

pub fn check_config(config: &Teardown<'_>, context: &Context<'_>) -> Result<()> {
    if config.spec.on_failed_install != OnFailedInstall::Skip {
        return Ok(());
    }
    let node = config.node.get("onFailedInstall");
    if config.spec.applied_by.is_some_and(|applier| applier != AppliedBy::Helm) {
        return Err(node.error("`skip` needs Helm, and `appliedBy` names another applier; remove one of the two"));
    }
    if context.has_configured_account() {
        let [begun, installed] = [Marker::InstallBegun, Marker::Installed].map(|own| own.name(&context.name_prefix));
        let message =
            format!("the account in `pod` must be allowed to list and delete the ConfigMaps {begun} and {installed}");
        context.warn(node, message);
    }
    Ok(())
}

/// `has_post_delete` tells when there is a post-delete Job.
pub fn of_job(
    event: Event,
    mut sensitivity: RenameSensitivity,
    has_post_delete: &Condition,
    config: &Teardown<'_>,
    context: &Context<'_>,
) -> Vec<Guard> {
    let mut guards = Vec::new();
    let mut add = |check, when| {
        if when != Condition::NEVER {
            guards.push(Guard { check, when });
        }
    };
    if let Some(owner) = &context.owner {
        sensitivity.add(owner, config.node.get("owner"));
    }
    let refuses = |by_default| config.spec.on_rename.map_or(by_default, |choice| choice == OnRename::Refuse);
    if refuses(sensitivity.names_objects) {
        add(Check::NotRenamed, Condition::ALWAYS);
    }
    if sensitivity.reaches_outside && refuses(sensitivity.is_tied_to_namespace) {
        add(Check::NotMoved(context.namespace()), Condition::ALWAYS);
    }
    if event == Event::PostDelete && matches!(config.spec.applied_by, None | Some(AppliedBy::Argocd)) {
        // An existing account may not be allowed to read the live marker.
        add(Check::ReleaseRemoved, has_own_account(context));
    }
    if config.spec.on_failed_install == OnFailedInstall::Skip {
        let is_last = if event == Event::PostDelete { Condition::ALWAYS } else { !has_post_delete.clone() };
        add(Check::InstallSucceeded { removes_markers: false }, !is_last.clone());
        add(Check::InstallSucceeded { removes_markers: true }, is_last);
    }
    if let Some(owner) = &context.owner {
        add(Check::OwnerDeleted(Box::new(owner.clone())), Condition::ALWAYS);
    }
    guards
}

fn has_own_account(context: &Context<'_>) -> Condition {
    match (context.has_configured_account(), context.is_chart()) {
        (true, _) => Condition::NEVER,
        (false, true) => !Condition::On(Expression::Account),
        (false, false) => Condition::ALWAYS,
    }
}
