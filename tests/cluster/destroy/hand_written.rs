//! `destroy` runs hand-written hooks in Helm's order, with Helm's delete policies.

use serde_json::json;

use crate::{
    harness::{Scenario, object},
    support::{Run, assert_has},
};

/// `annotations` are the entries of a flow mapping.
pub fn job(name: &str, annotations: &str, script: &str) -> String {
    let container = json!({
        "name": "main", "image": "example.com/kubectl", "command": ["sh", "-c", script],
        "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
    });
    let context = json!({"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}});
    let spec = json!({"backoffLimit": 0, "template": {"spec": {"restartPolicy": "Never", "securityContext": context, "containers": [container]}}});
    object("batch/v1", "Job", name, &format!("annotations: {{{annotations}}}")) + &format!("spec: {spec}\n")
}

fn hooks(last_script: &str) -> String {
    let hook = |event: &str, weight: &str, policy: &str| {
        format!("helm.sh/hook: '{event}', helm.sh/hook-weight: '{weight}', helm.sh/hook-delete-policy: '{policy}'")
    };
    [
        job("a-tenth", &hook("pre-delete", "10", "hook-failed"), &format!("echo tenth; {last_script}")),
        job("c-ninth", &hook("pre-delete", "9", "hook-succeeded"), "echo ninth-c"),
        job("b-ninth", &hook("Pre-Delete", "9", "before-hook-creation"), "echo ninth-b"),
        job("after", "helm.sh/hook: post-delete", "echo after"),
        job("dropped", "helm.sh/hook: 'pre-delete,'", "echo dropped"),
        object("v1", "ConfigMap", "early", &format!("annotations: {{{}}}", hook("pre-delete", "-1", "hook-succeeded"))),
        object("v1", "ConfigMap", "ordinary", ""),
    ]
    .concat()
}

#[test]
fn the_order_and_what_is_left_are_as_under_helm() {
    for (last_script, code) in [("true", 0), ("false", 1)] {
        let (helm, ours) = (Scenario::new("helm4"), Scenario::new("helm4").with_logs());
        helm.folder.chart("shop", &hooks(last_script));
        let expected = helm.install("demo").uninstall("demo", code);
        ours.apply(&object("v1", "ConfigMap", "ordinary", ""));
        let ran = ours.cli(&format!("destroy --yes -n {}", ours.namespace)).feed(hooks(last_script)).exits(code);
        assert_has(&ran.stderr, &["Job \"dropped\" has the unknown event"]);
        let log: String =
            ran.stdout.lines().filter_map(|line| Some(format!("{}\n", line.strip_prefix("  | ")?))).collect();
        assert!(log.starts_with("ninth-b\nninth-c\ntenth\n"), "{log}");
        assert_eq!((log, ours.find("jobs,configmaps")), (expected, helm.find("jobs,configmaps")));
    }
}

#[test]
fn a_job_that_an_apply_left_runs_again_and_so_do_those_of_argo_cd() {
    let s = Scenario::new("helm4").with_logs();
    let applied =
        job("left", "helm.sh/hook: pre-delete, helm.sh/hook-delete-policy: hook-succeeded", "printf 'again\\033[2J'");
    s.apply(&applied);
    s.await_jobs(1);
    let argo = job(
        "NAME",
        "argocd.argoproj.io/hook: PostDelete, argocd.argoproj.io/hook-delete-policy: HookSucceeded",
        "echo argo",
    );
    let argo = argo
        .replace("name: NAME", "generateName: argo-")
        .replace("{\"backoffLimit\"", "{\"ttlSecondsAfterFinished\":0,\"backoffLimit\"");
    let argo = argo.replace("\"restartPolicy\"", "\"serviceAccountName\":\"later-by-name\",\"restartPolicy\"")
        + &object("v1", "ServiceAccount", "later-by-name", "annotations: {argocd.argoproj.io/hook: PostDelete}");
    let output = s.cli(&format!("destroy --yes --hooks-only -n {}", s.namespace)).feed(applied + &argo).ok();
    assert_has(&output, &["  | again\\u{1b}[2J\n", "  | argo\n"]);
    assert_eq!(s.find("jobs"), [""; 0]);
}

#[test]
fn a_job_that_outlasts_the_timeout_is_stopped() {
    let s = Scenario::new("helm4").with_logs();
    let input = job("slow", "helm.sh/hook: pre-delete", "echo begun; sleep 600");
    let ran = s.cli(&format!("destroy --yes --hooks-only --timeout 8s -n {}", s.namespace)).feed(input).exits(1);
    assert_has(&ran.both(), &["  | begun", "has not ended within 8s"]);
    assert_eq!(s.find("jobs"), [""; 0]);
}
