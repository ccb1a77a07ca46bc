use kube::helm::{ARGO_CD_HOOK, Event, WEIGHT};
use spec::config::teardown::AppliedBy;

use crate::{Finding, Rule, Severity, model::Model};

pub static RULE: Rule = Rule {
    name: "argocd-order",
    severity: Severity::Warning,
    summary: "Under Argo CD: reliance on weights, several events on one object, or a TTL of 0.",
    explanation: "\
        Argo CD creates all delete hooks of an event at once, whatever their weights, so Jobs that Helm would run in
        turn run side by side. It also does not create an object again for each of its events. Put steps that have
        an order into one Job, and give each event its own objects. A Job that its TTL deletes at once is run again.",
    faulty: "helm.sh/hook: pre-install,pre-delete",
    fixed: "helm.sh/hook: pre-delete",
};

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let is_under_argo_cd = model.settings.applied_by == Some(AppliedBy::Argocd);
    let mut findings = Vec::new();
    for run in model.runs.iter().filter(|run| is_under_argo_cd || run.job.annotation(ARGO_CD_HOOK).exists()) {
        let ttl = run.job.node.at("spec.ttlSecondsAfterFinished");
        if ttl.as_i64() == Some(0) {
            let message = format!("Argo CD creates {} again if it goes before the deletion ends", run.job.title());
            let finding = Finding::new(Severity::Warning, &run.job, message).at(ttl, "deletes it at once");
            findings.push(finding.help("remove this, and leave the Job to its delete policy"));
        }
    }
    if !is_under_argo_cd {
        return findings;
    }
    for event in Event::BOTH {
        let jobs = model
            .runs
            .iter()
            .filter(|run| run.event == event)
            .map(|run| &model.objects[run.job_position])
            .filter(|job| !job.is_argo_cd_hook());
        let Some(first) = jobs.clone().min_by_key(|job| job.weight()) else { continue };
        findings.extend(jobs.filter(|job| job.weight() > first.weight()).map(|job| {
            let message =
                format!("Argo CD ignores weights here, so {} does not wait for {}", job.title(), first.title());
            Finding::new(Severity::Warning, job, message)
                .at(job.annotation(WEIGHT), "ignored")
                .help("put both into one Job")
        }));
    }
    let shared =
        model.delete_hooks().filter(|(_, object)| object.hook.as_ref().is_some_and(|hook| hook.events.len() > 1));
    findings.extend(shared.map(|(_, object)| {
        let message = format!("{} has several events, and Argo CD does not create it again for each", object.title());
        Finding::new(Severity::Warning, object, message)
            .at(object.events(), "here")
            .help("give each event an object of its own")
    }));
    findings
}

#[cfg(test)]
mod tests {
    use spec::config::teardown::AppliedBy::Argocd;

    use crate::rules::case::*;

    #[test]
    fn only_under_argocd() {
        let second = hook()
            .text
            .rsplit("---\n")
            .next()
            .unwrap()
            .replace("  name: cleanup", "  name: later")
            .replace("\"10\"", "\"20\"");
        let short_lived = hook().with("backoffLimit", "ttlSecondsAfterFinished");
        for case in [hook().plus(&second), short_lived, hook().on("Role", "pre-delete", "pre-install,pre-delete")] {
            case.finds("").under(Some(Argocd)).finds("argocd-order:warning");
        }
    }
}
