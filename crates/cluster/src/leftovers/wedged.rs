//! Releases that a hook keeps from going, each with its applier's own way out.

use anyhow::Result;
use kube::types::APPLICATION;
use serde_json::json;

use super::{Finding, Survey};
use crate::{
    client::quoted,
    model::{LiveObject, ReleaseRecord},
    uninstall::UNFINISHED,
};

/// `None` unless the object is a terminating HelmRelease or Application that waits for a hook.
pub fn way_out(survey: &Survey<'_>, object: &LiveObject) -> Option<Finding> {
    if object.key.is(APPLICATION.0, APPLICATION.1) {
        let is_for_hooks = |name: &&str| name.contains("-delete-finalizer.argocd.argoproj.io");
        let finalizers: Vec<&str> = object.finalizers.iter().map(String::as_str).filter(is_for_hooks).collect();
        let reason = "it waits for its delete hooks. Mend what their Events name, or go on without them";
        return (!finalizers.is_empty())
            .then(|| Finding::new(&object.key, reason, survey.commands.remove_finalizers(object, &finalizers)));
    }
    let helm_release = survey.helm_releases.iter().find(|helm_release| helm_release.key == object.key)?;
    // A hook that crashes the controller leaves no word in the status.
    let record = helm_release.stored_release.as_ref().and_then(|release| survey.releases.latest.get(release));
    let has_begun = record.is_some_and(|record| record.status == "uninstalling");
    let cause = helm_release.failure.as_deref().or(has_begun.then_some("Helm has begun, and has not ended"))?;
    let is_unreachable = helm_release.stored_release.is_none() && !cause.contains("hook") && !cause.contains("job");
    let (advice, spec) = if helm_release.has_hooks_disabled || is_unreachable {
        ("Suspending it skips the uninstall, and leaves the release's objects", json!({"suspend": true}))
    } else {
        (
            "Without its hooks Flux can finish, and leaves what they would delete",
            json!({"uninstall": {"disableHooks": true}}),
        )
    };
    let reason = format!("Flux cannot uninstall it: {}. {advice}", cause.trim_end_matches('.'));
    Some(Finding::new(&object.key, reason, survey.commands.patch(object, &json!({"spec": spec}))))
}

/// The Helm releases whose uninstall has begun and has not ended, but for those that Flux is uninstalling.
pub fn helm_releases(survey: &Survey<'_>) -> Result<Vec<Finding>> {
    let (session, mut findings) = (&survey.cluster.session, Vec::new());
    for (release, labels) in &survey.releases.latest {
        let is_of_flux = survey.helm_releases.iter().any(|it| it.stored_release.as_ref() == Some(release));
        if is_of_flux || !survey.covers([release.namespace.as_str()]) {
            continue;
        }
        let (name, key) = (quoted(&release.name), &labels.record.key);
        if labels.status == "uninstalling" {
            let reason =
                format!("the uninstall of the release {name} has not ended. If a hook keeps failing, go on without it");
            findings.push(Finding::new(
                key,
                reason,
                format!("helm uninstall {name} --no-hooks {}", session.flags("--kube-context", &release.namespace)),
            ));
        } else if labels.status == "uninstalled"
            && ReleaseRecord::read(survey.cluster, key)?.is_some_and(|record| record.info.description == UNFINISHED)
        {
            let reason = format!(
                "the uninstall of the release {name} has not finished. Run it again, with its config if it had one"
            );
            let flags = session.flags("--context", &release.namespace);
            findings.push(Finding::new(key, reason, format!("krm-teardown uninstall {name} {flags}")));
        }
    }
    findings.sort_by(|a, b| a.entry.cmp(&b.entry));
    Ok(findings)
}
