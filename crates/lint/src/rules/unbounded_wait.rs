use kube::{kubectl::verbs::Action, types::Origin};
use script::call::Call;
use yaml::Node;

use crate::{
    Finding, Fix, Rule, Safety, Severity, fixes,
    model::{HookRun, Model},
};

pub static RULE: Rule = Rule {
    name: "unbounded-wait",
    severity: Severity::Warning,
    summary: "A wait with no timeout, in a Job with no deadline.",
    explanation: "\
        `kubectl delete` waits for a week by default, and `rollout status` for ever. With one stuck finalizer Helm
        gives up after five minutes without saying why, and the Job runs on. A delete of a kind that has no
        finalizers, such as a ConfigMap, is not reported.

        The unsafe fix gives the Job a deadline. It is not made where the hook may tear down storage, which can
        rightly take as long as `helm uninstall --timeout` allows.",
    faulty: "kubectl delete helmreleases -l app=shop",
    fixed: "kubectl delete helmreleases -l app=shop --timeout=2m",
};

/// In seconds. Less than Helm's default timeout of five minutes.
const DEADLINE: u64 = 240;

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let mut findings = Vec::new();
    for run in model.runs.iter().filter(|run| run.is_awaited() && run.deadline().is_none()) {
        let calls = run.trace.calls.iter().enumerate().filter(|(position, call)| {
            call.waits() && !call.is_bounded && run.can_wait(*position) && may_linger(model, run, call)
        });
        // One deadline fixes all the waits, so only the first is reported.
        if let Some(at) = calls.map(|(_, call)| &call.at).chain(&run.trace.endless_loops).next() {
            let message = format!("this wait has no end, and the {} has no deadline", run.job.kind);
            let finding = Finding::new(Severity::Warning, &run.job, message).at(at.clone(), "waits here");
            let fix = fixes::if_only_at_uninstall(model, run, add_deadline(run));
            findings.push(finding.help("give it a --timeout, or set activeDeadlineSeconds").fix(fix));
        }
    }
    findings
}

/// Whether anything is likely to hold the objects that the call waits for.
fn may_linger<'t>(model: &Model<'_, 't>, run: &HookRun<'t>, call: &Call<'t>) -> bool {
    let of = &call.request.of;
    let named = call.known_name().into_iter().flat_map(|name| model.find(&of.kind, name, &run.namespace));
    !call.deletes()
        || may_be_storage(call)
        // A load balancer's controller sets a finalizer, and a pod waits for its node.
        || matches!(of.kind.as_str(), "Service" | "Ingress" | "Pod")
        || call.arguments().value("cascade") == Some("foreground")
        || named.chain(model.selected_by(run, call)).any(|own| own.node.at("metadata.finalizers").exists())
}

/// A custom resource may stand for a database or a disk.
fn may_be_storage(call: &Call<'_>) -> bool {
    let of = &call.request.of;
    kube::holds_data(&of.kind) || of.origin != Origin::BuiltIn
}

fn add_deadline<'t>(run: &HookRun<'t>) -> Option<Fix<'t>> {
    let (spec, calls) = (run.job.node.get("spec"), &run.trace.calls);
    let takes_its_time = |call: &Call<'t>| {
        let runs_other_work = matches!(
            call.request.action,
            Action::Exec | Action::Uninstall { .. } | Action::Wait { for_deletion: false }
        );
        may_be_storage(call) || runs_other_work
    };
    let is_storage =
        |volume: Node<'t>| ["persistentVolumeClaim", "hostPath"].iter().any(|key| volume.get(key).exists());
    if calls.iter().any(takes_its_time)
        || run.pod.spec.get("volumes").items().any(is_storage)
        || run.trace.beyond_calls().next().is_some()
    {
        return None;
    }
    let seconds = DEADLINE + calls.iter().filter_map(|call| call.timeout).map(|own| own.seconds).sum::<u64>();
    let change = (spec.is_mapping() && !spec.get("activeDeadlineSeconds").exists())
        .then(|| (spec, spec.insert_first_entry("activeDeadlineSeconds", &seconds.into())));
    let fix = Fix::new(Safety::Unsafe, format!("set activeDeadlineSeconds to {seconds}"), [change])?;
    Some(Fix { judged_script: calls.first().map(|call| call.at.clone()), ..fix })
}

#[cfg(test)]
mod tests {
    use crate::{Safety::*, rules::case::*};

    fn without_deadline(text: &str) -> Case {
        let case = bash_script(&text.replace(" cm", " svc")).with("[configmaps]", "[configmaps, services]");
        case.with("  activeDeadlineSeconds: 240\n", "")
    }

    #[test]
    fn only_what_can_be_held() {
        let delete = || without_deadline("kubectl delete configmap a --ignore-not-found");
        delete().finds("").with("-found", "-found --cascade=foreground").finds("unbounded-wait:warning");
        delete()
            .plus("{apiVersion: v1, kind: ConfigMap, metadata: {name: a, finalizers: [a.io/b]}}")
            .finds("unbounded-wait:warning");
    }

    #[test]
    fn a_deadline_cuts_nothing_short() {
        let claims = without_deadline("kubectl delete pvc -l a=b").with("services", "persistentvolumeclaims");
        claims.finds("unbounded-wait:warning").has_no_fix();
        without_deadline("kubectl wait --for=condition=Ready svc -l a=b --timeout=-1s").has_no_fix();
        let volumes = "      volumes: [{name: data, hostPath: {path: /data}}]\n      containers:";
        without_deadline("kubectl delete svc -l a=b\nrm -r /data").with("      containers:", volumes).has_no_fix();
        without_deadline("set -e\nkubectl delete svc -l a=b --timeout=10m\nkubectl delete svc -l a=c")
            .fixes_to(Unsafe, "activeDeadlineSeconds: 840");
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
