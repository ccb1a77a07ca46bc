//! The input that `destroy` refuses without asking a cluster.

use anyhow::{Result, bail};
use kube::{
    Object,
    helm::{HOOK, Hook},
};
use lint::{Settings, Severity};
use spec::config::Overrides;

use crate::{
    client,
    events::{Observer, RunEvent},
};

/// Fails if rendering the config has brought back a Job that an overlay had renamed. The renamed Job refuses to run.
/// The regenerated Job would run, and select the objects of the environment before the overlay.
pub fn refuse_regenerated_jobs(given: &[Object<'_>], rendered: &[Object<'_>]) -> Result<()> {
    let jobs: Vec<_> = rendered.iter().filter(|object| object.is("batch", "Job") && object.is_generated()).collect();
    for finding in lint::generated::stale(given, Settings::default()) {
        if finding.severity == Severity::Error && jobs.iter().any(|job| finding.object.name.contains(job.name)) {
            bail!(
                "nothing was deleted: {}. The config makes the same Job again, which may aim at another environment; \
                 give the overlay a config of its own",
                finding.message
            );
        }
    }
    Ok(())
}

pub fn check(objects: &[Object<'_>], given: Overrides<'_>, observer: &dyn Observer) -> Result<()> {
    if !objects.iter().filter_map(Hook::of_any_applier).any(|hook| hook.runs_at_uninstall()) {
        bail!(
            "the input has no delete hook, so there is no teardown to run. To add those of a config, pass it with -c; \
             `kustomize build` leaves out hooks that were generated under `appliedBy: kubectl`"
        );
    }
    for object in objects {
        if let Some(event) = Hook::of(object).as_ref().and_then(Hook::unknown_event) {
            let message =
                format!("{} has the unknown event {event:?}, so it is left out, as under Helm", object.title());
            observer.warn(&object.annotation(HOOK).error(message).to_string());
        }
    }
    if let Some((given, own)) =
        given.namespace.zip(client::generated_namespace(objects)).filter(|(given, own)| given != own)
    {
        bail!("--namespace is {given}, but the input's hooks were generated for {own}, and would delete there");
    }
    let settings = Settings { release: given.release, namespace: given.namespace, ..Settings::default() };
    let stale = lint::generated::stale(objects, settings);
    stale.iter().for_each(|finding| observer.notify(RunEvent::StaleHook(finding)));
    if stale.iter().any(|finding| finding.severity == Severity::Error) {
        bail!("nothing was deleted, since a Job would refuse to run");
    }
    if given.namespace.is_none()
        && let Some(own) = lint::generated::wrong_namespace(objects, settings)
    {
        bail!(
            "nothing was deleted: the hooks would delete in namespace {own}, where the input has no other object. \
             If that is meant, pass `--namespace {own}`"
        );
    }
    Ok(())
}
