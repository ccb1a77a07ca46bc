//! Runs that fail or are cut short.

use std::process::Stdio;

use serde_json::json;

use super::{alone, hook, names, namespaces, report_of, verify};
use crate::{
    CONTROL_PLANE,
    harness::{eventually, object},
    support::{Run, assert_has, command, text},
};

fn cluster_role(name: &str, rest: &str) -> String {
    object("rbac.authorization.k8s.io/v1", "ClusterRole", name, rest)
}

fn a_failed_hook_is_shown_with_its_log_even_if_helm_deletes_it(helm: &'static str) {
    let s = alone(helm);
    for (event, policy) in [("pre-delete", "hook-failed"), ("post-delete", "before-hook-creation")] {
        s.plane.serve_logs(event);
        let first = hook("first", "pre-delete", "helm.sh/hook-delete-policy: hook-succeeded", "", "echo fine");
        let annotations = format!("helm.sh/hook-weight: '1', helm.sh/hook-delete-policy: {policy}");
        let failing = hook("second", event, &annotations, "", "echo no route to the vault; sleep 3; exit 1");
        s.folder.chart("shop", &(cluster_role("own", "") + &first + &failing));
        let report = report_of(&mut verify(&s, &format!("-n {event}")), 1);
        let failure = &report["failures"][0];
        assert_eq!((&report["uninstalled"], text(&failure["stage"])), (&json!(false), "uninstall"));
        assert_eq!((text(&failure["hook"]["name"]), text(&failure["log"])), ("second", "no route to the vault"));
        assert_eq!(names(&report, "left"), [""; 0]);
        assert_eq!([s.plane.find("clusterrole/own"), namespaces(&s)].concat(), [""; 0]);
    }
}

#[test]
fn a_failed_hook_under_helm3() {
    a_failed_hook_is_shown_with_its_log_even_if_helm_deletes_it("helm3");
}

#[test]
fn a_failed_hook_under_helm4() {
    a_failed_hook_is_shown_with_its_log_even_if_helm_deletes_it("helm4");
}

#[test]
fn every_wait_ends_and_a_failed_install_is_cleaned_up() {
    let s = alone("helm4");
    let without_account = hook("never", "pre-delete", "", "", "true") + "      serviceAccountName: absent\n";
    s.folder.chart("shop", &(cluster_role("own", "") + &without_account));
    // The pipe stays open, and so this test waits, unless the shell's child is ended too.
    let report = verify(&s, "--timeout 5s").args(["--exercise", "sleep 1000 | cat"]).run().exits(1).stdout;
    assert_has(&report, &["had not ended after 5s", "/never did not start: ", "\"absent\" not found"]);
    assert_has(&report, &["Failed: the exercise failed, the uninstall failed."]);

    s.plane.serve_logs("second");
    s.folder.chart(
        "shop",
        &(cluster_role("own", "")
            + &hook(
                "setup",
                "post-install",
                "helm.sh/hook-delete-policy: hook-failed",
                "",
                "echo ::error::no; sleep 3; exit 1",
            )),
    );
    let report = verify(&s, "-n second --exercise=date").run().exits(1);
    assert_has(&report.stdout, &["The install failed", "The log of Job second/setup:\n  | ::error::no\n"]);
    assert!(!report.stderr.contains("exercise"));

    s.folder.chart("shop", "{{ fail \"set a password\" }}");
    assert_has(&verify(&s, "").run().exits(2).stderr, &["shop: helm cannot install this chart", "set a password"]);
    assert_eq!([s.plane.find("clusterrole/own"), namespaces(&s)].concat(), [""; 0]);
}

#[test]
fn ctrl_c_at_any_stage_removes_the_release_and_the_namespace_and_names_the_rest() {
    let s = alone("helm3");
    for event in ["post-install", "exercise", "pre-delete"] {
        let slow = if event == "exercise" { String::new() } else { hook("slow", event, "", "", "sleep 1000") };
        let leftover = cluster_role(event, "annotations: {helm.sh/hook: pre-install}");
        s.folder.chart("shop", &(cluster_role("own", "") + &leftover + &slow));
        let exercise = if event == "exercise" { "touch begun; sleep 1000" } else { "true" };
        let mut run = verify(&s, &format!("-n {event}"));
        let child = run.args(["--exercise", exercise]).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        eventually("the stage has begun", || match event {
            "exercise" => s.folder.path("begun").exists(),
            _ => !s.plane.find(&format!("jobs -n {event}")).is_empty(),
        });
        command("sh").args(["-c", &format!("kill -INT {}", child.id())]).run().ok();
        let output = child.wait_with_output().unwrap();
        let messages = String::from_utf8_lossy(&output.stderr);
        assert_eq!(output.status.code(), Some(130), "{messages}");
        assert_eq!([s.plane.find("clusterrole/own"), namespaces(&s)].concat(), [""; 0]);
        assert_eq!(s.plane.find(&format!("clusterrole/{event}")).len(), 1);
        s.follow(&messages, "To remove it: ");
        assert_eq!(s.plane.find(&format!("clusterrole/{event}")), [""; 0]);
    }
}

#[test]
fn a_hangup_cleans_up_too_and_leaves_no_kubeconfig_unless_it_is_ignored() {
    let s = alone("helm4");
    s.folder.chart("shop", &cluster_role("own", ""));
    for (action, seconds, code) in [("default", 1000, 130), ("ignore", 3, 0)] {
        let exercise = format!("echo $KUBECONFIG >tmp && mv tmp began-{code}; sleep {seconds}");
        let verify = format!("krm-teardown verify shop --context test --exercise '{exercise}'");
        // The tests themselves may run under nohup.
        let mut run = s.shell(&format!("exec env --{action}-signal=HUP {verify}"));
        let mut child = run.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap();
        eventually("the exercise has begun", || s.folder.path(&format!("began-{code}")).exists());
        let kubeconfig = std::path::PathBuf::from(s.folder.read(&format!("began-{code}")).trim());
        assert!(kubeconfig.exists());
        command("sh").args(["-c", &format!("kill -HUP {0}; sleep 0.2; kill -HUP {0}", child.id())]).run().ok();
        assert_eq!((child.wait().unwrap().code(), kubeconfig.exists()), (Some(code), false));
        assert_eq!([s.plane.find("clusterrole/own"), namespaces(&s)].concat(), [""; 0]);
    }
}

#[test]
fn an_exercise_that_hangs_is_stopped_and_the_uninstall_still_runs() {
    let s = alone("helm4");
    s.plane.serve_logs("node");
    s.folder.chart("shop", &hook("last", "post-delete", "", "", "echo gave up; exit 1"));
    let exercise = "kubectl create configmap \"$RELEASE\" -n \"$NAMESPACE\"; exec sleep 1000";
    let mut run = s.folder.cli("verify shop -n node --timeout 15s --kubeconfig");
    run.arg(s.plane.folder.path("kubeconfig")).env("HOME", s.folder.path("")).args(["--exercise", exercise]);
    let report = report_of(&mut run, 1);
    assert_has(text(&report["failures"][0]["message"]), &["had not ended after 15s"]);
    assert_eq!(report["failures"][1]["log"], "gave up");
    assert_eq!(names(&report, "left"), ["ConfigMap R"]);
    assert_eq!(namespaces(&s), [""; 0]);
}

#[test]
fn a_run_in_which_a_job_held_back_has_not_passed() {
    let s = alone("helm4");
    let steps = "preDelete:\n- deleteDataVolumes: {all: true}";
    s.chart(CONTROL_PLANE, &format!("owner: {{apiVersion: v1, kind: ConfigMap, name: kube-root-ca.crt}}\n{steps}"));
    let report = report_of(&mut verify(&s, ""), 1);
    assert_has(text(&report["heldBack"][0]["reason"]), &["exists and is not being deleted"]);
    assert_eq!((&report["uninstalled"], &report["heldBack"][1]), (&json!(true), &json!(null)));
    assert_eq!([names(&report, "left"), names(&report, "kept")].concat(), [""; 0]);
}

#[test]
fn the_markers_are_no_finding_after_a_failed_uninstall() {
    let s = alone("helm4");
    s.chart(CONTROL_PLANE, "preDelete:\n- requireAbsent: {apiVersion: v1, kind: ConfigMap, names: [kube-root-ca.crt]}");
    let report = report_of(&mut verify(&s, ""), 1);
    assert_eq!(report["failures"][0]["stage"], "uninstall");
    let found = [names(&report, "left"), names(&report, "kept")].concat();
    assert!(!found.iter().any(|name| name.starts_with("ConfigMap")), "{found:?}");
}
