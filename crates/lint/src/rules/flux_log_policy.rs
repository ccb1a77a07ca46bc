use kube::{
    helm,
    helm::{LOG_POLICY, ON_FAILURE, ON_SUCCESS},
};
use spec::config::teardown::AppliedBy;

use crate::{
    Finding, Rule, Severity,
    model::{HookRun, Model},
};

pub static RULE: Rule = Rule {
    name: "flux-log-policy",
    severity: Severity::Warning,
    summary: "The annotation that crashes Flux's helm-controller.",
    explanation: "\
        With `helm.sh/hook-output-log-policy`, Helm prints the Job's log through a function that helm-controller
        never sets, in its versions 1.4.0 to 1.6.3 at least. It crashes after the Job, and tries the uninstall again
        for ever. If Flux never installs this chart, silence the rule.",
    faulty: "helm.sh/hook-output-log-policy: hook-failed",
    fixed: "",
};

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let finding = |run: &HookRun<'t>| {
        let policy = run.job.annotation(LOG_POLICY);
        helm::words(policy.str()).iter().find(|word| [ON_SUCCESS, ON_FAILURE].contains(&word.as_str()))?;
        let message = format!("under Flux the uninstall never ends: the log policy of {} crashes it", run.job.title());
        let help = match run.job.is_generated() {
            true => "generate the hooks without `printLogs`, unless only the Helm CLI installs them",
            false => "remove the annotation, unless only the Helm CLI installs this",
        };
        Some(Finding::new(Severity::Warning, &run.job, message).at(policy, "here").help(help))
    };
    let may_be_flux = matches!(model.settings.applied_by, None | Some(AppliedBy::Helm));
    model.runs.iter().filter(|_| may_be_flux).filter_map(finding).collect()
}

#[cfg(test)]
mod tests {
    use spec::config::teardown::AppliedBy::Argocd;

    use crate::rules::case::*;

    #[test]
    fn only_on_what_has_a_log() {
        let with =
            |kind| hook().on(kind, "  annotations:", "  annotations:\n    helm.sh/hook-output-log-policy: hook-failed");
        with("Job").finds("flux-log-policy:warning").under(Some(Argocd)).finds("");
        with("Role").finds("");
    }
}
