use kube::helm::{ARGO_CD_HOOK, Event};
use spec::config::teardown::AppliedBy;

use crate::{
    Finding, Rule, Severity, container,
    model::{HookRun, Model},
};

pub static RULE: Rule = Rule {
    name: "runs-on-apply",
    severity: Severity::Error,
    summary: "A delete hook that would run at an install or a sync.",
    explanation: "\
        kubectl, `kpt live apply`, Flux's kustomize-controller and a Helm 3 post-renderer run a hook at once, as an
        ordinary Job. It is an error when `appliedBy` is `kubectl`, or if Argo CD's annotation makes it a hook of
        every sync. It is a warning when `render` or the KRM function runs without `appliedBy`.

        A Job passes if its script does nothing while a ConfigMap of the input exists that only such a tool leaves,
        as generated hooks do.",
    faulty: "spec: {}",
    fixed: "spec: {appliedBy: helm}  # or: {existingHooks: remove}",
};

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    model.runs.iter().filter_map(|run| at_sync(model, run)).chain(under_plain_applier(model)).collect()
}

fn at_sync<'t>(model: &Model<'_, 't>, run: &HookRun<'t>) -> Option<Finding<'t>> {
    let (job, written) = (&model.objects[run.job_position], run.job.annotation(ARGO_CD_HOOK));
    let mut phases = written.text()?.split(',').map(str::trim);
    let phase = phases.find(|phase| matches!(*phase, "PreSync" | "Sync" | "PostSync" | "SyncFail"))?;
    // A hook with other events too is meant to run then.
    (job.is_only_for_uninstall() && !job.is_argo_cd_hook()).then(|| {
        let message = format!("Argo CD runs the delete hook {} at every {phase}, while the release lives", job.title());
        let own = if run.event == Event::PreDelete { "PreDelete" } else { "PostDelete" };
        Finding::new(Severity::Error, job, message).at(written, "here").help(format!("write `{own}`, or remove it"))
    })
}

fn under_plain_applier<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let (severity, outcome, help) = match model.settings.applied_by {
        Some(AppliedBy::Kubectl) => {
            (Severity::Error, "will run", "remove it (`existingHooks: remove`), or generate it from a Teardown config")
        }
        None => (
            Severity::Warning,
            "would run",
            "set `appliedBy` to helm or argocd if one of them applies this, or else remove the hook",
        ),
        Some(_) => return Vec::new(),
    };
    let finding = |run: &HookRun<'t>| {
        let message = format!("under a plain applier the delete hook {} {outcome} at install", run.job.title());
        Finding::new(severity, &run.job, message)
            .at(model.objects[run.job_position].events(), "only Helm and Argo CD heed this")
            .help(help)
    };
    model.runs.iter().filter(|run| !is_guarded(model, run)).map(finding).collect()
}

fn is_guarded<'t>(model: &Model<'_, 't>, run: &HookRun<'t>) -> bool {
    let variables = run.pod.containers().flat_map(|container| container.get("env").items());
    let mut optional = variables
        .map(|variable| variable.at("valueFrom.configMapKeyRef"))
        .filter(|source| source.get("optional").as_bool() == Some(true));
    optional.any(|source| model.find("ConfigMap", source.get("name").str(), &run.namespace).next().is_some()) && {
        if run.plan.is_some() {
            return true;
        }
        let trace = container::follow(model, &run.job, &run.pod, &run.namespace, true);
        trace.calls.is_empty() && trace.beyond_calls().next().is_none()
    }
}

#[cfg(test)]
mod tests {
    use spec::config::teardown::AppliedBy::*;

    use crate::rules::case::*;

    #[test]
    fn by_applier() {
        hook()
            .under(Some(Kubectl))
            .finds("runs-on-apply:error")
            .under(None)
            .finds("runs-on-apply:warning")
            .under(Some(Argocd))
            .finds("");
    }

    #[test]
    fn a_guard_must_really_stop_the_script() {
        let env = "env: [{name: SKIP, valueFrom: {configMapKeyRef: {name: skip, key: why, optional: true}}}]\n        command:";
        let guarded = |guard: &str| {
            let case = script(&format!("{guard}\nkubectl delete cm a --ignore-not-found")).with("command:", env);
            case.plus("{apiVersion: v1, kind: ConfigMap, metadata: {name: skip}, data: {why: applied}}")
                .under(Some(Kubectl))
        };
        guarded("[ -z \"$SKIP\" ] || exit 0").finds("");
        guarded("[ -z \"$SKIP\" ] || echo skipping").finds("runs-on-apply:error");
    }
}
