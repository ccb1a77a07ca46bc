//! Releases that a hook keeps from going, each with its applier's own way out.

use std::collections::HashSet;

use kube::types::APPLICATION;
use serde_json::json;
use yaml::words::count;

use super::{Finding, Survey};
use crate::{
    client::quoted,
    installed::losses_without_hooks,
    key::Key,
    model::{HelmRelease, LiveObject, ReleaseName, ReleaseRecord},
    uninstall::{POST_DELETE_DUE, UNFINISHED},
};

/// `None` unless this terminating object is a HelmRelease or Application that waits for a hook.
pub fn way_out(survey: &Survey<'_>, object: &LiveObject) -> Option<Finding> {
    if object.key.is(APPLICATION.0, APPLICATION.1) {
        return of_application(survey, object);
    }
    of_helm_release(survey, object, survey.helm_releases.get(&object.key)?)
}

fn of_application(survey: &Survey<'_>, object: &LiveObject) -> Option<Finding> {
    let starting =
        |start: &str| Vec::from_iter(object.finalizers.iter().map(String::as_str).filter(|it| it.starts_with(start)));
    // Argo CD works through these in turn.
    let (event, finalizers) = match (starting("pre-delete-finalizer."), starting("resources-finalizer.")) {
        (own, _) if !own.is_empty() => ("pre-delete", own),
        (_, resources) if resources.is_empty() => ("post-delete", starting("post-delete-finalizer.")),
        _ => return None,
    };
    let reason = format!(
        "it waits for its {event} hooks, since {}. See what their Events say first: one may refuse in \
         order to protect data",
        object.deleted_at.as_ref()?
    );
    (!finalizers.is_empty())
        .then(|| Finding::new(&object.key, reason, survey.commands.remove_finalizers(object, &finalizers)))
}

fn of_helm_release(survey: &Survey<'_>, object: &LiveObject, helm_release: &HelmRelease) -> Option<Finding> {
    // A hook that crashes the controller leaves no word in the status.
    let record = helm_release.stored_release.as_ref().and_then(|release| survey.releases.latest.get(release));
    let has_begun = record.is_some_and(|record| record.status == "uninstalling");
    let cause = helm_release.failure.as_deref().or(has_begun.then_some("Helm has begun, and has not ended"))?;
    let since = object.deleted_at.as_deref().unwrap_or_default();
    let reason = format!("Flux has not uninstalled it since {since}: {}", cause.trim_end_matches('.'));
    let is_unreachable = helm_release.stored_release.is_none() && !cause.contains("hook") && !cause.contains("job");
    if helm_release.has_hooks_disabled || is_unreachable {
        let reason = format!("{reason}. Suspending it skips the uninstall, and leaves the release's objects");
        return Some(Finding::new(
            &object.key,
            reason,
            survey.commands.patch(object, &json!({"spec": {"suspend": true}})),
        ));
    }
    let command = survey.commands.patch(object, &json!({"spec": {"uninstall": {"disableHooks": true}}}));
    Some(skipping_hooks(survey, &object.key, record.map(|record| &record.release), &reason, command))
}

/// A hook may fail on purpose, to protect data. So `command` is withheld if Helm alone would lose something.
fn skipping_hooks(
    survey: &Survey<'_>,
    key: &Key,
    release: Option<&ReleaseName>,
    reason: &str,
    command: String,
) -> Finding {
    let objection = |release| match losses_without_hooks(survey.cluster, release) {
        Ok(losses) => Some(format!("would lose {}, such as {}", count(losses.len(), "object"), losses.first()?)),
        Err(error) => Some(format!("may lose objects: {error:#}")),
    };
    match release.and_then(objection).zip(release) {
        Some((objection, release)) => Finding::new(
            key,
            format!("{reason}. Skipping its hooks {objection}"),
            own_command(survey, "plan --installed", release),
        ),
        None => Finding::new(key, format!("{reason}. If a hook keeps failing, go on without the hooks"), command),
    }
}

fn own_command(survey: &Survey<'_>, words: &str, release: &ReleaseName) -> String {
    format!(
        "krm-teardown {words} {} {}",
        quoted(&release.name),
        survey.cluster.session.flags("--context", &release.namespace)
    )
}

/// The Helm releases whose uninstall has begun and has not ended, but for those that Flux is uninstalling.
pub fn helm_releases(survey: &Survey<'_>) -> Vec<Finding> {
    let of_flux: HashSet<&ReleaseName> =
        survey.helm_releases.values().filter_map(|it| it.stored_release.as_ref()).collect();
    let mut findings = Vec::new();
    for (release, labels) in &survey.releases.latest {
        if of_flux.contains(release) || !survey.covers([release.namespace.as_str()]) {
            continue;
        }
        let (key, reason) =
            (&labels.record.key, format!("the uninstall of the release {} has not ended", release.name));
        if labels.status == "uninstalling" {
            let flags = survey.cluster.session.flags("--kube-context", &release.namespace);
            let command = format!("helm uninstall {} --no-hooks {flags}", quoted(&release.name));
            findings.push(skipping_hooks(survey, key, Some(release), &reason, command));
        } else if labels.status == "uninstalled"
            && let Ok(Some(record)) = ReleaseRecord::read(survey.cluster, key)
        {
            let command = own_command(survey, "uninstall", release);
            match record.info.description.as_str() {
                UNFINISHED => findings.push(Finding::new(key, reason, command)),
                POST_DELETE_DUE => {
                    findings.push(Finding::new(key, format!("{reason}. Add its config with -c"), command))
                }
                _ => {}
            }
        }
    }
    findings.sort_by(|a, b| a.entry.cmp(&b.entry));
    findings
}
