use kube::helm::WEIGHT;

use crate::{Finding, Rule, Severity, fixes, model::Model, timeline::Presence};

pub static RULE: Rule = Rule {
    name: "hook-order",
    severity: Severity::Error,
    summary: "The Job is created before something that it needs.",
    explanation: "\
        Helm creates hooks by weight, then by name, and only then by kind, and waits for each Job. So an account,
        role or volume that sorts after the Job never arrives. The unsafe fix lowers that object's weight or, if
        that would reorder an install, raises the Job's.

        It is a warning for a hook that is a DaemonSet or another workload. Helm waits only for Jobs and Pods, so
        such a hook races the uninstall.",
    faulty: "kind: ServiceAccount\nmetadata: {name: z-clean, annotations: {helm.sh/hook: pre-delete}}",
    fixed: "kind: ServiceAccount\nmetadata: {name: z-clean, annotations: {helm.sh/hook: pre-delete, helm.sh/hook-weight: \"-1\"}}",
};

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let mut findings = Vec::new();
    for run in &model.runs {
        let job = &model.objects[run.job_position];
        if !run.is_awaited() && model.next_job(run).is_none() {
            let message = format!("Helm does not wait for {}, so its pods may never get to work", job.title());
            let help = "do its work in a Job, or add a Job with a higher weight that waits for it";
            findings.push(Finding::new(Severity::Warning, job, message).at(job.node.get("kind"), "here").help(help));
        }
        for position in run.lacking(model, Presence::Later) {
            let late = &model.objects[position];
            let reason =
                if late.weight() == job.weight() { "the same weight, and sorts after it" } else { "a higher weight" };
            let fix = fixes::create_before_job(model, run, late);
            let message =
                format!("uninstall will fail: {} is created before {}, which it needs", job.title(), late.title());
            let shown =
                Some(late.annotation(WEIGHT)).filter(|weight| weight.exists()).unwrap_or(late.node.at("metadata.name"));
            let finding = Finding::new(Severity::Error, job, message).related(shown, format!("has {reason}"));
            let primary = finding.primary.place.clone();
            findings.push(
                finding
                    .at(primary, format!("has the weight {}", job.weight()))
                    .also_on(late)
                    .help(match late.is_only_for_uninstall() {
                        true => format!("give the {} a lower weight", late.kind),
                        false => format!(
                            "give the {} a higher weight; that of the {} counts at its other events too",
                            job.kind, late.kind
                        ),
                    })
                    .caused_by(job, "")
                    .fix(fix),
            );
        }
    }
    findings
}

#[cfg(test)]
mod tests {
    use crate::{Safety::*, rules::case::*};

    #[test]
    fn weight_then_name_then_kind() {
        let equal = || hook().with("\"5\"", "\"0\"").with("\"10\"", "\"0\"");
        equal().finds("");
        let late = equal().on("Job", "  name: cleanup", "  name: a").finds("hook-order:error").says("(and 2 more)");
        late.fixes_to(Unsafe, "weight: \"-1\"").finds("");
        hook().on("Role", "\"5\"", "\"11\"").finds("hook-order:error").fixes_to(Unsafe, "\"9\"").finds("");
    }

    #[test]
    fn a_weight_that_counts_at_the_install_stays() {
        let late = || hook().on("Role", "\"5\"", "\"20\"").on("Role", "pre-delete", "pre-install,pre-delete");
        assert!(late().fixes_to(Unsafe, "weight: \"21\"").finds("").text.contains("weight: \"20\""));
        let next = hook()
            .text
            .rsplit("---\n")
            .next()
            .unwrap()
            .replace("  name: cleanup", "  name: next")
            .replace("\"10\"", "\"21\"");
        late().plus(&next).fixes_to(Unsafe, "weight: \"21\"").finds("");
        late().on("Job", "pre-delete", "pre-install,pre-delete").finds("hook-order:error").has_no_fix();
    }

    #[test]
    fn no_safe_fix_wakes_a_hook_since_other_values_may_make_it_delete() {
        for text in ["kubectl get cm", "rm -r /data", "kubectl delete pvc --all"] {
            script(text).on("ServiceAccount", "\"0\"", "\"11\"").fixes_to(Unsafe, "\"9\"");
        }
    }

    #[test]
    fn helm_waits_for_no_other_workload() {
        let daemon = || {
            hook()
                .with("batch/v1\nkind: Job", "apps/v1\nkind: DaemonSet")
                .with("Never", "Always")
                .with("  backoffLimit: 0\n  activeDeadlineSeconds: 240\n", "")
        };
        daemon().finds("hook-order:warning").on("Role", "\"5\"", "\"11\"").finds("hook-order:warning");
        daemon().with(", delete]", "]").finds("hook-order:warning rbac-missing:error").says("cannot work");
        let waiting = hook().text.rsplit("---\n").next().unwrap().replace("\"10\"", "\"20\"");
        daemon().plus(&waiting).finds("");
    }

    #[test]
    fn a_late_binding_that_the_job_does_not_need_is_fine() {
        script("echo done").on("RoleBinding", "\"5\"", "\"11\"").finds("");
        script("/cleaner").on("RoleBinding", "\"5\"", "\"11\"").finds("hook-order:error not-analysed:info");
    }
}
