use crate::{Finding, Fix, Rule, Safety, Severity, fixes, model::Model};

pub static RULE: Rule = Rule {
    name: "unbounded-wait",
    severity: Severity::Warning,
    summary: "A wait with no timeout, in a Job with no deadline.",
    explanation: "\
        `kubectl delete` waits for a week by default, and `rollout status` for ever. With one stuck finalizer Helm
        gives up after five minutes without saying why, and the Job runs on.

        The unsafe fix gives the Job a deadline.",
    faulty: "kubectl delete helmreleases -l app=shop",
    fixed: "kubectl delete helmreleases -l app=shop --timeout=2m",
};

/// In seconds. Less than Helm's default timeout of five minutes.
const DEADLINE: u32 = 240;

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let mut findings = Vec::new();
    for run in model.runs.iter().filter(|run| run.deadline().is_none()) {
        let calls = run
            .trace
            .calls
            .iter()
            .enumerate()
            .filter(|(position, call)| call.waits() && !call.is_bounded && run.can_wait(*position));
        // One deadline fixes all the waits, so only the first is reported.
        if let Some(at) = calls.map(|(_, call)| &call.at).chain(&run.trace.endless_loops).next() {
            let spec = run.job.node.get("spec");
            let change = (spec.is_mapping() && !spec.get("activeDeadlineSeconds").exists())
                .then(|| (spec, spec.insert_first_entry("activeDeadlineSeconds", &DEADLINE.into())));
            let finding = Finding::new(
                Severity::Warning,
                &run.job,
                format!("this wait has no end, and the {} has no deadline", run.job.kind),
            );
            let finding =
                finding.at(at.clone(), "waits here").help("give it a --timeout, or set activeDeadlineSeconds");
            let fix = Fix::new(Safety::Unsafe, format!("set activeDeadlineSeconds to {DEADLINE}"), [change]);
            findings.push(finding.fix(fixes::if_only_at_uninstall(model, run, fix)));
        }
    }
    findings
}

#[cfg(test)]
mod tests {
    use crate::{Safety::*, rules::case::*};

    fn without_deadline(text: &str) -> Case {
        script(text).with("  activeDeadlineSeconds: 240\n", "")
    }

    #[test]
    fn waits() {
        for text in [
            "kubectl delete cm -l a=b",
            "kubectl delete cm -l a=b --timeout=0s",
            "while kubectl get cm a; do sleep 1; done",
            "while kubectl get cm app-lease-gt; do sleep 1; done",
            "until ! kubectl get cm a; do :; done",
            "while [ \"$(kubectl get cm -l a=b | wc -l)\" -gt 0 ]; do sleep 1; done",
            "while kubectl get cm a; do n=$((n + 1)); echo \"$(date) try $n\"; sleep 1; done",
            "pause() { sleep 1; }; while n=$(kubectl get cm -o name | wc -l); ((n > 0)); do pause; done",
            "while kubectl get cm a; do n=0; n=$((n + 1)); [ $n -lt 9 ] || exit 1; sleep 1; done",
            "while kubectl get cm a; do SECONDS=0; sleep 1; [ $SECONDS -lt 9 ] || exit 1; done",
            "n=0; while kubectl get cm a || [ $n -lt 9 ]; do n=$((n + 1)); sleep 1; done",
            "n=0; until ! kubectl get cm a && [ $n -gt 9 ]; do n=$((n + 1)); sleep 1; done",
        ] {
            without_deadline(text)
                .finds("unbounded-wait:warning")
                .fixes_to(Unsafe, "spec:\n  activeDeadlineSeconds: 240\n")
                .finds("");
        }
        for text in [
            "timeout 60 kubectl delete cm -l a=b",
            "kubectl delete cm -l a=b --wait=false",
            "kubectl wait --for=delete cm/a",
            "n=0; while kubectl get cm a && [ $n -lt 9 ]; do n=$((n + 1)); sleep 1; done",
            "n=0; while kubectl get cm a; do n=$(expr $n + 1); [ $n != 9 ] || exit 1; sleep 1; done",
            "while kubectl get cm a; do if [ \"$(date +%s)\" -gt \"$END\" ]; then exit 1; fi; sleep 1; done",
            "n=0; until ! kubectl get cm a || [ $n -gt 9 ]; do n=$((n + 1)); sleep 1; done",
            "n=0; while [ $n -lt 9 ] || exit 1; do kubectl get cm a || break; n=$((n + 1)); sleep 1; done",
            "while kubectl get cm a; do t=0; t=$(date +%s); [ $t -lt \"$END\" ] || exit 1; sleep 1; done",
            "late() { [ $SECONDS -gt 60 ]; }; while kubectl get cm a; do late && break; sleep 1; done",
            "for ((n = 0; n < 9; n++)); do kubectl get cm a || exit 0; sleep 1; done; exit 1",
        ] {
            without_deadline(text).finds("");
        }
    }
}
