//! For each rule of severity error: the faulty hook fails under real Helm, and the mended one works.

use crate::{
    harness::{Scenario, helm_release},
    support::{CORRECT_SCRIPT, Run, correct_hook, replaced, repository, verdicts},
};

/// The correct hook has no release in its names, so each uninstall gets a namespace of its own.
fn uninstall_works(helm: &'static str, template: &str) -> bool {
    let s = Scenario::new(helm);
    s.kubectl("create configmap state");
    s.folder.chart("shop", template);
    s.install("demo").helm("uninstall demo --timeout 120s").code == 0 && s.find("configmap state").is_empty()
}

/// The fault is mended by `lint --fix`, or else by hand.
#[track_caller]
fn fails_until_mended(helm: &'static str, rule: &str, faulty: &str, has_fix: bool) {
    let folder = crate::support::Folder::new();
    let found = verdicts(&folder.chart("shop", faulty).cli("lint shop --format json").run().exits(1).stdout);
    assert!(found.contains(&format!("{rule}:error")), "{found:?}");
    // A Job that cannot start ends only at its deadline.
    assert!(!uninstall_works(helm, &faulty.replace("Seconds: 240", "Seconds: 12")));
    folder.cli("lint shop --fix --unsafe-fixes").run().exits((!has_fix).into());
    assert!(uninstall_works(helm, &if has_fix { folder.read("shop/templates/main.yaml") } else { correct_hook() }));
}

fn with(old: &str, new: &str) -> String {
    replaced(&correct_hook(), old, new)
}

#[test]
fn hook_annotation() {
    fails_until_mended(
        "helm3",
        "hook-annotation",
        &with("pre-delete\n    helm.sh/hook-weight: \"10\"", "pre-delete,\n    helm.sh/hook-weight: \"10\""),
        true,
    );
    fails_until_mended("helm4", "hook-annotation", &with("\"10\"", "10"), true);
}

#[test]
fn hook_order() {
    fails_until_mended("helm4", "hook-order", &with("\"0\"", "\"20\""), true);
}

#[test]
fn missing_dependency() {
    let hook = correct_hook().replace("pre-delete", "post-delete");
    let ordinary_account = format!(
        "apiVersion: v1\nkind: ServiceAccount\nmetadata:\n  name: cleanup\n{}",
        &hook[hook.find("---").unwrap()..]
    );
    fails_until_mended("helm3", "missing-dependency", &ordinary_account, true);
}

#[test]
fn invalid_name() {
    fails_until_mended(
        "helm4",
        "invalid-name",
        &with("Job\nmetadata:\n  name: cleanup", &format!("Job\nmetadata:\n  name: {}", "x".repeat(64))),
        false,
    );
    let left_by_install = with(
        "pre-delete\n    helm.sh/hook-weight: \"0\"\n    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded",
        "pre-install,pre-delete\n    helm.sh/hook-delete-policy: hook-failed",
    );
    fails_until_mended("helm3", "invalid-name", &left_by_install, true);
}

#[test]
fn rbac_missing() {
    fails_until_mended("helm3", "rbac-missing", &with(", delete]", "]"), true);
}

#[test]
fn split_command() {
    fails_until_mended(
        "helm4",
        "split-command",
        &with(CORRECT_SCRIPT, &CORRECT_SCRIPT.replace(' ', "\n          ")),
        true,
    );
}

#[test]
fn a_delete_by_selector_needs_rights_only_on_the_names_that_it_finds() {
    let rule = "watch]\n- {apiGroups: [''], resources: [configmaps], verbs: [delete], resourceNames: [state]}";
    let hook = with("watch, delete]", rule)
        .replace("configmap state", "configmap --field-selector metadata.name!=kube-root-ca.crt");
    crate::support::Folder::new().cli("lint").feed(&hook).ok();
    assert!(uninstall_works("helm4", &hook));
}

#[test]
fn no_shell() {
    fails_until_mended("helm3", "no-shell", &with("docker.io/clastix/kubectl", "registry.k8s.io/kubectl"), false);
}

#[test]
fn request_timeout() {
    fails_until_mended("helm4", "request-timeout", &with("--timeout=60s", "--request-timeout=5s"), true);
}

#[test]
fn pod_security() {
    let s = Scenario::new("helm3");
    let weak = with("runAsNonRoot: true, ", "");
    let namespace = s.kubectl(&format!("get namespace {} -o yaml", s.namespace));
    let report = s
        .folder
        .cli(&format!("lint --format json --namespace {}", s.namespace))
        .feed(format!("{namespace}---\n{weak}"))
        .exits(1);
    assert_eq!(verdicts(&report.stdout), ["pod-security:error"]);
    assert!(!uninstall_works("helm3", &weak.replace("Seconds: 240", "Seconds: 8")));
}

#[test]
fn runs_on_apply() {
    let s = Scenario::new("helm3");
    assert_eq!(
        verdicts(&s.folder.cli("lint --format json --applied-by kubectl").feed(correct_hook()).stdout),
        ["runs-on-apply:error"]
    );
    s.kubectl("create configmap state");
    s.apply(&correct_hook());
    s.await_jobs(1);
    assert_eq!(s.find("configmap state"), [""; 0]);
}

#[test]
fn the_hand_written_example_works_once_it_is_mended() {
    let s = Scenario::new("helm4");
    s.apply(&(helm_release("demo-dns", "demo", "{}") + &helm_release("demo-mesh", "demo", "{}")));
    s.folder.copy(&repository("testdata/hand-written"), "shop");
    s.install("demo").uninstall("demo", 1);
    s.helm("uninstall demo --no-hooks").ok();
    s.folder.cli("lint shop --fix --unsafe-fixes").run().ok();
    s.install("demo").uninstall("demo", 0);
    assert_eq!(s.kubectl("get hr -o jsonpath={..suspend}"), "true true");
    assert_eq!(s.find("jobs,roles,rolebindings,serviceaccounts"), ["serviceaccount/default"]);
}
