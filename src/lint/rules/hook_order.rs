use super::Rule;
use crate::{
    kube::helm::WEIGHT,
    lint::{Finding, Fix, Safety, Severity, edits, model::Model, timeline::Presence},
};

pub static RULE: Rule = Rule {
    name: "hook-order",
    severity: Severity::Error,
    summary: "The Job is created before something that it needs.",
    explanation: "\
        Helm creates hooks by weight, then by name, and only then by kind, and it waits for each Job before it goes
        on. So an account, role, binding, ConfigMap or Secret that sorts after the Job is never created while the
        Job waits for it.

        The safe fix gives the late object a lower weight than the Job's.",
    faulty: "kind: ServiceAccount\nmetadata: {name: z-clean, annotations: {helm.sh/hook: pre-delete}}",
    mended: "kind: ServiceAccount\nmetadata: {name: z-clean, annotations: {helm.sh/hook: pre-delete, helm.sh/hook-weight: \"-1\"}}",
    check,
};

fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let mut findings = Vec::new();
    for runner in &model.runners {
        let job = &model.entries[runner.entry];
        for position in runner.lacking(model, Presence::Later) {
            let late = &model.entries[position];
            let reason =
                if late.weight() == job.weight() { "the same weight, and sorts after it" } else { "a higher weight" };
            let weight = job.weight().saturating_sub(1).to_string();
            let fix = Fix::new(
                Safety::Safe,
                format!("give {} the weight \"{weight}\"", late.title()),
                [edits::set_annotation(late, WEIGHT, &weight)],
            );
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
                    .help(format!("give the {} a lower weight", late.kind))
                    .fix(fix),
            );
        }
    }
    findings
}

#[cfg(test)]
mod tests {
    use crate::lint::{Safety::*, rules::case::*};

    #[test]
    fn weight_then_name_then_kind() {
        let equal = || hook().with("\"5\"", "\"0\"").with("\"10\"", "\"0\"");
        equal().finds("");
        let late = equal()
            .on("Job", "  name: cleanup", "  name: a")
            .finds("hook-order:error hook-order:error hook-order:error");
        late.fixes_to(Safe, "weight: \"-1\"").finds("");
        hook().on("Role", "\"5\"", "\"11\"").finds("hook-order:error").fixes_to(Safe, "\"9\"").finds("");
    }

    #[test]
    fn a_late_binding_that_the_job_does_not_need_is_fine() {
        script("echo done").on("RoleBinding", "\"5\"", "\"11\"").finds("");
        script("/cleaner").on("RoleBinding", "\"5\"", "\"11\"").finds("hook-order:error not-analysed:info");
    }
}
