//! For each rule of severity error: the faulty hook fails under real Helm, and the mended one works.

use std::fs;

use crate::{
    harness::{Plane, Scenario, eventually, helm_release},
    support::{CORRECT_SCRIPT, Run, correct_hook, replaced, repository, testdata, verdicts},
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
fn a_hook_with_only_a_generated_name() {
    let faulty = with("Job\nmetadata:\n  name: cleanup", "Job\nmetadata:\n  generateName: cleanup-");
    fails_until_mended("helm4", "invalid-name", &faulty, false);
}

#[test]
fn a_repeated_variable() {
    let faulty = with("        image:", "        env: [{name: A, value: a}, {name: A, value: b}]\n        image:");
    fails_until_mended("helm4", "invalid-object", &faulty, false);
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
    assert_eq!(verdicts(&report.stdout), ["cascade-delete:warning", "pod-security:error"]);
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

#[test]
fn invalid_object() {
    fails_until_mended("helm3", "invalid-object", &with("      restartPolicy: Never\n", ""), true);
    let above = "resources: {requests: {memory: 200Mi}, limits: {memory: 96Mi}}\n        command:";
    fails_until_mended("helm4", "invalid-object", &with("command:", above), false);
}

#[test]
fn each_listed_invalid_object_is_refused_by_the_api_server() {
    let s = Scenario::new("helm4");
    for line in fs::read_to_string(repository("crates/lint/src/rules/invalid_objects.tsv")).unwrap().lines().skip(1) {
        let line = line.replace("\\n", "\n");
        let [verdict, old, new] = line.split('\t').collect::<Vec<_>>()[..] else { panic!("{line}") };
        let ran = s.client("kubectl", "create --dry-run=server -f -").feed(with(old, new));
        assert_eq!(ran.code != 0, verdict == "bad", "{line}: {}", ran.stderr);
    }
}

#[test]
fn bad_call() {
    fails_until_mended("helm4", "bad-call", &with("--timeout=60s", "--timeout=60"), false);
}

#[test]
fn each_listed_bad_call_is_refused_by_kubectl() {
    let s = Scenario::new("helm4");
    s.kubectl("create configmap a");
    s.apply(
        "{\"apiVersion\": \"helm.toolkit.fluxcd.io/v2\", \"kind\": \"HelmRelease\", \"metadata\": {\"name\": \"a\"}}",
    );
    for line in fs::read_to_string(repository("crates/lint/src/rules/bad_calls.txt")).unwrap().lines().skip(1) {
        let (verdict, command) = line.split_once(' ').unwrap();
        let ran = s.shell(&format!("{command} --namespace {}", s.namespace)).run();
        assert_eq!(ran.code != 0, verdict == "bad", "{line}: {}", ran.stderr);
    }
}

#[test]
fn the_table_of_flags_is_kubectls() {
    let folder = crate::support::Folder::new();
    for line in fs::read_to_string(repository("crates/kube/src/kubectl/flags.tsv")).unwrap().lines().skip(1) {
        let (command, flags) = line.split_once('\t').unwrap();
        let help = folder
            .tool("kubectl", &if command == "*" { "options".to_owned() } else { format!("{command} --help") })
            .run()
            .both();
        let shown = help
            .lines()
            .filter(|line| line.starts_with("    -"))
            .filter_map(|line| line.split("--").nth(1)?.split('=').next());
        assert_eq!(shown.collect::<Vec<_>>().join(" "), flags, "{command}");
    }
}

/// A case of `testdata/lint-cases` draws its error, and fails its uninstall unless `mend` has changed it.
#[track_caller]
fn case_fails_until_mended(helm: &'static str, case: &str, mend: (&str, &str), after_install: fn(&Scenario)) {
    let faulty = testdata(&format!("lint-cases/{case}.yaml"));
    for (template, works) in
        [(faulty.replace("Seconds: 240", "Seconds: 15"), false), (replaced(&faulty, mend.0, mend.1), true)]
    {
        // A webhook matches in every namespace, so it gets a cluster of its own.
        let s = if case.starts_with("webhook") {
            Scenario::on(Plane::start(false, &[]), helm)
        } else {
            Scenario::new(helm)
        };
        s.folder.chart("shop", &template.replace("shop", &s.namespace));
        let report = s.folder.cli("lint shop --format json").run().stdout;
        let expected = faulty.lines().next().unwrap().strip_prefix("# expect: ").unwrap().to_owned();
        assert_eq!(verdicts(&report).contains(&expected), !works, "{report}");
        after_install(s.install("demo"));
        let ran = s.helm("uninstall demo --timeout 120s");
        assert_eq!(ran.code == 0, works, "{}\n{}", ran.both(), s.take_log());
    }
}

#[test]
fn deadlock() {
    // Only a pod that is on a node holds its claim.
    case_fails_until_mended("helm3", "claim-still-mounted", ("--timeout=60s", "--wait=false"), |s| {
        eventually("the workload has a pod", || !s.find("pods -l app=till").is_empty());
        let pod = s.find("pods -l app=till").remove(0).replace("pod/", "");
        let binding = serde_json::json!({"metadata": {"name": pod}, "target": {"kind": "Node", "name": "elsewhere"}});
        s.plane.api.create(&format!("/api/v1/namespaces/{}/pods/{pod}/binding", s.namespace), &binding).unwrap();
    });
}

#[test]
fn webhook_blocks_the_hook() {
    let narrowed = "resources: [pods]\n  objectSelector: {matchLabels: {stamp: 'yes'}}";
    case_fails_until_mended("helm4", "webhook-refuses-hook-pod", ("resources: [pods]", narrowed), |_| ());
}

#[test]
fn webhook_blocks_the_uninstall() {
    case_fails_until_mended(
        "helm3",
        "webhook-guards-own-delete",
        ("failurePolicy: Fail", "failurePolicy: Ignore"),
        |_| (),
    );
}

#[test]
fn unschedulable() {
    let limited = "resources: {limits: {cpu: 1, memory: 1Gi}}\n        command:";
    case_fails_until_mended("helm4", "quota-needs-limits", ("command:", limited), |s| {
        eventually("the quota counts", || !s.kubectl("get quota budget -o jsonpath={.status.used}").is_empty());
    });
}

#[test]
fn bash_in_an_image_without_it() {
    fails_until_mended("helm4", "no-shell", &with("/bin/sh", "/bin/bash"), false);
}

#[test]
fn helm_needs_exactly_the_rights_that_the_linter_asks_for() {
    for (image, verbs, works) in [
        ("1.33.4", "[list, get, delete]", true),
        ("1-helm4", "[list, get, delete]", true),
        ("1.33.4", "[list, delete]", false),
        ("1.33.4", "[list, get]", false),
    ] {
        let s = Scenario::new("helm4");
        s.folder.chart("inner", "");
        s.helm("install inner ./inner").ok();
        let hook = with(CORRECT_SCRIPT, "HOME=/ helm uninstall inner")
            .replace("clastix/kubectl:v1.36", &format!("alpine/k8s:{image}"));
        let hook = replaced(
            &hook,
            "[configmaps]\n  verbs: [get, list, watch, delete]",
            &format!("[secrets]\n  verbs: {verbs}"),
        );
        s.folder.chart("shop", &hook).cli("lint shop").run().exits((!works).into());
        s.install("demo").uninstall("demo", (!works).into());
    }
}

#[test]
fn only_helm_4_refuses_a_key_at_the_wrong_depth() {
    let misplaced = with("      restartPolicy", "      backoffLimit: 1\n      restartPolicy");
    assert_eq!(["helm3", "helm4"].map(|helm| uninstall_works(helm, &misplaced)), [true, false]);
}
