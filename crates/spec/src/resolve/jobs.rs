//! Puts the steps and guards of each event together.

use kube::{
    Duration,
    helm::{self, Event},
};
use yaml::error::Result;

use super::{
    account,
    claims_in_use::{self, Deletion},
    context::{Context, Input},
    guards, spares, steps,
};
use crate::{
    config::{
        Teardown,
        step::{Action, OnError, Step},
        teardown::DEFAULT_TIMEOUT,
    },
    plan::{JobPlan, Plan, step_list},
};

/// The warnings are left in `context`.
pub fn resolve(config: &Teardown<'_>, context: &Context<'_>) -> Result<Plan> {
    let mut jobs = Vec::new();
    for event in Event::BOTH {
        jobs.push(job_without_guards(event, config, context)?);
    }
    if let Input::Manifests(input) = context.input {
        claims_in_use::check(config, &context.deletions.borrow(), input, &context.namespace().to_string())?;
    }
    jobs.retain(|job| !job.steps.is_empty());
    if let [first, later] = &mut jobs[..] {
        spares::add_later_kubeconfigs(first, later);
    }
    let Some(last) = jobs.last() else { return Ok(Plan { jobs }) };
    warn_of_long_timeout(last, config, context);
    account::check_outlasts_release(last.event, config, context)?;
    guards::warn_of_unseen_application(config, context);
    let events: Vec<Event> = jobs.iter().map(|job| job.event).collect();
    for job in &mut jobs {
        let other_job = events.iter().copied().find(|event| *event != job.event);
        job.guards = guards::of_job(job, other_job, config, context);
        check_length(job, config.steps(job.event))?;
    }
    Ok(Plan { jobs })
}

fn job_without_guards(event: Event, config: &Teardown<'_>, context: &Context<'_>) -> Result<JobPlan> {
    let (written, timeout) = (config.steps(event), config.spec.timeout.unwrap_or(DEFAULT_TIMEOUT));
    check_order(event, written)?;
    written.iter().try_for_each(check_cannot_be_passed_over)?;
    check_timeouts(written, timeout)?;
    let mut steps = Vec::new();
    for (position, step) in written.iter().enumerate() {
        let parts = steps::resolve(step, context)?;
        if event == Event::PreDelete {
            context.deletions.borrow_mut().extend(parts.iter().filter_map(|part| Deletion::of(position, part)));
        }
        context.conditions.borrow_mut().extend(parts.first().map(|part| (step.node.identity(), part.when.clone())));
        steps.extend(parts);
    }
    Ok(JobPlan {
        event,
        timeout,
        name_prefix: context.name_prefix.clone(),
        release: context.release(),
        guards: Vec::new(),
        steps,
    })
}

fn warn_of_long_timeout(job: &JobPlan, config: &Teardown<'_>, context: &Context<'_>) {
    if job.timeout > DEFAULT_TIMEOUT {
        let needed = Duration { seconds: job.deadline().seconds.next_multiple_of(60) };
        // Helm's --timeout knows no days.
        let needed = if needed.seconds < 86_400 { needed.to_string() } else { format!("{}s", needed.seconds) };
        let message = format!(
            "Helm waits {} for a hook, start-up included; use `helm uninstall --timeout {needed}`",
            helm::HELM_TIMEOUT
        );
        context.warn(config.node.get("timeout"), message);
    }
}

/// The error is shown at the step that is longest in the config.
fn check_length(job: &JobPlan, written: &[Step<'_>]) -> Result<()> {
    let (bytes, limit) = (step_list::text(job).sample().len(), step_list::MAX_BYTES);
    let longest = written.iter().max_by_key(|step| (step.is_from_input(), step.node.span().len()));
    match longest.filter(|_| bytes > limit) {
        None => Ok(()),
        Some(step) => Err(step.node.error(format!(
            "the step list of the {} Job would have {bytes} bytes, and a pod cannot start with more than {limit}; \
             choose these objects with a `selector`, or divide their names among several configs",
            job.event.name()
        ))),
    }
}

fn check_timeouts(steps: &[Step<'_>], budget: Duration) -> Result<()> {
    let own = Duration { seconds: steps.iter().filter_map(|step| Some(step.common.timeout?.seconds)).sum() };
    let has_sharers = steps.iter().any(|step| step.common.timeout.is_none());
    let Some(last) = steps.iter().rfind(|step| step.common.timeout.is_some()) else { return Ok(()) };
    if own < budget || (own == budget && !has_sharers) {
        return Ok(());
    }
    let fault = if own > budget { "more than" } else { "which leaves the other steps nothing of" };
    let message = format!("the steps' timeouts add up to {own}, {fault} the Job's {budget}; raise `spec.timeout`");
    Err(last.node.get("timeout").error(message))
}

fn check_cannot_be_passed_over(step: &Step<'_>) -> Result<()> {
    if matches!(step.action, Action::RequireAbsent(..)) && step.common.on_error == OnError::Continue {
        return Err(step.node.get("onError").error(
            "requireAbsent would then let the uninstall through whenever it cannot look; remove `onError`. \
             If the cluster need not serve the type, write `optional: true`",
        ));
    }
    Ok(())
}

fn check_order(event: Event, steps: &[Step<'_>]) -> Result<()> {
    let on_crds = steps.iter().find(|step| matches!(step.action, Action::DeleteUnusedCrds));
    if let Some(early) = on_crds.filter(|_| event == Event::PreDelete) {
        return Err(early.node.error("deleteUnusedCRDs is allowed only in postDelete, when nothing needs the CRDs"));
    }
    let is_check = |step: &&Step<'_>| matches!(step.action, Action::RequireAbsent(..));
    match steps.iter().skip_while(|step| event == Event::PreDelete && is_check(step)).find(is_check) {
        Some(late) => {
            Err(late.node.error("requireAbsent is allowed only at the start of preDelete, before anything has changed"))
        }
        None => Ok(()),
    }
}
