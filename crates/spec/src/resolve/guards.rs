//! Which guards a Job has.

use kube::{helm::Event, types::APPLICATION};

use super::context::Context;
use crate::{
    config::{
        Teardown,
        teardown::{AppliedBy, OnRename},
    },
    plan::{Guard, GuardSettings, JobPlan, Meant, Scope},
};

pub fn of_job(job: &JobPlan, other_job: Option<Event>, config: &Teardown<'_>, context: &Context<'_>) -> Vec<Guard> {
    let refuses_renames = config.spec.on_rename != Some(OnRename::Run);
    let settings = GuardSettings {
        other_job,
        asks_flux: context.owner_scope.is_some(),
        asks_argocd: context.owner_scope.is_some(),
        owner_scope: context.owner_scope.clone().unwrap_or(Scope::Own),
        when_unsure: config.spec.when_unsure.unwrap_or_default(),
    };
    let local_steps = job.steps.iter().filter(|step| step.cluster.is_none());
    let mut selections = local_steps.map(|step| &step.selection).chain(&context.owner);
    let mut guards = Vec::new();
    if refuses_renames {
        guards.push(Guard::NotRenamed);
        if selections.any(|selection| selection.scope != Scope::Own) {
            guards.push(Guard::NotMoved(context.namespace()));
        }
    }
    guards.push(Guard::Meant(Box::new(Meant {
        on_failed_install: config.spec.on_failed_install,
        owner: context.owner.clone(),
        settings: (!context.is_chart()).then_some(settings),
    })));
    guards
}

pub fn warn_of_unseen_application(config: &Teardown<'_>, context: &Context<'_>) {
    let spec = &config.spec;
    let owner_is_application = context.owner.as_ref().is_some_and(|owner| owner.of.is(APPLICATION.0, APPLICATION.1));
    let has_chosen = spec.owner_namespace.is_some() || spec.when_unsure.is_some() || owner_is_application;
    if spec.applied_by == Some(AppliedBy::Argocd) && !config.pre_delete.is_empty() && !has_chosen {
        context.warn(
            config.node.get("appliedBy"),
            "Argo CD also runs `preDelete` when it orphans an Application, so the Jobs hold back unless they can read \
             it. Set `ownerNamespace` to the Application's namespace, or `whenUnsure: run` if that is in another cluster",
        );
    }
}
