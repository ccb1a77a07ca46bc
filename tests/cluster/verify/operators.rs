//! Charts with CRDs and a controller: what Helm destroys, whose an object is, and steps that fit any cluster.

use std::process::Command;

use serde_json::{Value, json};

use super::{KEEP, RBAC, alone, deployment, hook, names, remove_what_is_left, report_of, verify};
use crate::{
    harness::{Scenario, definition, eventually, object, pod_webhooks},
    support::{Run, assert_has, items, teardown, text},
};

fn kept(crd: String) -> String {
    crd.replace(".example.org}", &format!(".example.org, {KEEP}}}"))
}

fn goose(name: &str, rest: &str) -> String {
    object("example.org/v1", "Goose", name, rest)
}

/// `verify`, with the file `made.yaml` applied by `flag`. An `@` in the file stands for the release.
fn applying(s: &Scenario, flag: &str, flags: &str) -> Command {
    let mut command = verify(s, flags);
    command.args([flag, "sed s/@/$RELEASE/g made.yaml | kubectl apply -f -"]);
    command
}

/// Gives the chart the steps that the report proposes.
fn take_steps(s: &Scenario, report: &Value) {
    let steps = serde_yaml::to_string(&report["steps"]).unwrap();
    s.folder.write("shop/teardown.yaml", teardown(&steps)).cli("chart shop").run().ok();
}

#[test]
fn a_crd_or_namespace_that_helm_deletes_fails_the_run_until_it_is_kept_or_silenced() {
    let s = alone("helm4");
    let holders = definition("geese", "Goose") + &object("v1", "Namespace", "shop-data", "");
    s.folder.chart("shop", &(holders.clone() + &object("v1", "ConfigMap", "own", "namespace: shop-data")));
    let unused = report_of(&mut verify(&s, ""), 1);
    let kinds: Vec<&str> = items(&unused["cascadeDelete"]).iter().map(|it| text(&it["object"]["kind"])).collect();
    assert_eq!((kinds, &unused["collateral"]), (vec!["CustomResourceDefinition", "Namespace"], &json!([])));
    assert_eq!(unused["unusedCrds"], json!(["geese.example.org"]));

    s.folder.write(".krm-teardown.yaml", "rules: {cascade-delete: off}");
    assert_has(&verify(&s, "").run().ok(), &["Passed", "geese.example.org"]);
    // Silencing the rule does not hide a real loss.
    let made = goose("month-end", "namespace: default") + &object("v1", "Secret", "theirs", "namespace: shop-data");
    s.folder.write("made.yaml", made);
    for flag in ["--exercise", "--others"] {
        let mut lost = names(&report_of(&mut applying(&s, flag, ""), 1), "collateral");
        lost.sort();
        assert_eq!(lost, ["Goose month-end", "Secret theirs"], "{flag}");
    }

    s.folder.chart("shop", &(holders + &object("v1", "Secret", "kept", &format!("namespace: shop-data\n  {KEEP}"))));
    assert_eq!(names(&report_of(&mut verify(&s, ""), 1), "collateral"), ["Secret kept"]);

    s.folder.write(".krm-teardown.yaml", "{}");
    s.folder.chart("shop", &(kept(definition("geese", "Goose")) + &object("v1", "Namespace", "shop-data", KEEP)));
    let report = report_of(&mut applying(&s, "--others", ""), 0);
    assert_eq!((names(&report, "others").len(), &report["steps"], &report["unusedCrds"]), (2, &json!({}), &json!([])));
    assert_eq!(s.plane.find("geese"), ["goose/month-end"]);
}

#[test]
fn a_step_for_users_objects_holds_no_name_of_the_exercise_and_a_forced_pass_says_so() {
    let s = alone("helm3");
    s.plane.kubectl("create namespace team-a");
    let made = goose("worker", "namespace: team-a\n  finalizers: [example.com/nobody]");
    s.folder.chart("shop", &kept(definition("geese", "Goose"))).write("made.yaml", made);
    let first = report_of(&mut applying(&s, "--exercise", "--timeout 20s"), 1);
    let step = &first["steps"]["preDelete"][0]["delete"];
    assert_eq!((text(&step["kind"]), &step["all"], &step["allNamespaces"]), ("Goose", &json!(true), &json!(true)));
    assert!(!["team-a", "worker"].iter().any(|word| first["steps"].to_string().contains(word)), "{step}");
    remove_what_is_left(&s, &first);

    take_steps(&s, &first);
    let second = report_of(&mut applying(&s, "--exercise", ""), 0);
    assert_has(&second["removedFinalizers"].to_string(), &["worker"]);
    remove_what_is_left(&s, &second);
    s.plane.kubectl("delete namespace team-a");
    assert_eq!(report_of(&mut verify(&s, ""), 0)["removedFinalizers"], json!([]));
}

#[test]
fn a_config_from_outside_the_chart_may_refuse_for_others_objects_but_not_delete_them() {
    let s = alone("helm4");
    let geese = "{apiVersion: example.org/v1, kind: Goose, all: true, allNamespaces: true}";
    let config =
        |step: &str| teardown(&format!("preDelete:\n- {step}: {geese}\npostDelete:\n- deleteUnusedCRDs: {{}}"));
    s.folder
        .chart("shop", &kept(definition("geese", "Goose")))
        .write("made.yaml", goose("theirs", "namespace: default"));
    s.folder.write("refuse.yaml", config("requireAbsent")).write("delete.yaml", config("delete"));

    let refused = report_of(&mut applying(&s, "--others", "-c refuse.yaml"), 0);
    assert_eq!(names(&refused, "refusedFor"), ["Goose theirs"]);
    assert_eq!(s.plane.find("crd geese.example.org"), [""; 0]);
    assert_eq!(names(&report_of(&mut applying(&s, "--others", "-c delete.yaml"), 1), "collateral"), ["Goose theirs"]);
    // What is the chart's to remove is no reason to refuse.
    let wedged = report_of(&mut applying(&s, "--exercise", "-c refuse.yaml"), 1);
    assert_eq!((text(&wedged["failures"][0]["stage"]), &wedged["refusedFor"]), ("uninstall", &json!([])));
    assert!(!s.folder.path("shop/templates/teardown.yaml").exists());
}

#[test]
fn a_lease_in_the_releases_namespace_is_left() {
    let s = alone("helm3");
    let lease = |name, namespace| object("coordination.k8s.io/v1", "Lease", name, &format!("namespace: {namespace}"));
    let made = lease("signer-leader", "first") + &lease("another-controllers", "kube-system");
    s.folder.chart("shop", &deployment("signer")).write("made.yaml", made);
    let first = report_of(&mut applying(&s, "--exercise", "--release demo -n first"), 1);
    assert_eq!(names(&first, "left"), ["Lease signer-leader"]);
    s.folder.write("made.yaml", lease("signer-leader", "second"));
    take_steps(&s, &first);
    report_of(&mut applying(&s, "--exercise", "-n second"), 0);
    s.chart(
        "",
        "postDelete:\n- delete: {apiVersion: coordination.k8s.io/v1, kind: Lease, \
                 namespace: kube-system, names: [another-controllers]}",
    );
    assert_eq!(names(&report_of(&mut verify(&s, ""), 1), "collateral"), ["Lease another-controllers"]);
}

#[test]
fn a_webhook_that_would_refuse_the_hooks_pod_is_deleted_before_the_uninstall() {
    let s = alone("helm4");
    let webhooks = pod_webhooks(&s.plane, "/apis/apps/v1/namespaces/inject/deployments/injector".to_owned());
    let configuration = object("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration", "\"@-injector\"", "");
    s.folder
        .chart("shop", &deployment("injector"))
        .write("made.yaml", format!("{configuration}webhooks: {webhooks}\n"));
    let run = |code| {
        // Only a hook that cannot start waits out the timeout.
        let timeout = if code == 0 { "5m" } else { "40s" };
        let report = report_of(&mut applying(&s, "--exercise", &format!("-n inject --timeout {timeout}")), code);
        remove_what_is_left(&s, &report);
        eventually("the namespace has gone", || s.plane.find("namespace inject").is_empty());
        report
    };
    let first = run(1);
    let steps = &first["steps"]["preDelete"];
    assert_eq!(
        (&steps[0]["delete"]["names"], &first["steps"]["postDelete"]),
        (&json!(["$(release)-injector"]), &Value::Null)
    );

    take_steps(&s, &json!({"steps": {"postDelete": steps}}));
    let too_late = run(1);
    assert_has(&too_late["failures"].to_string(), &["inject.example.com"]);
    assert_eq!(too_late["steps"], first["steps"]);

    take_steps(&s, &first);
    run(0);
}

#[test]
fn the_steps_of_init_remove_what_the_controller_makes_and_only_its_own() {
    let s = alone("helm3");
    let rules = "rules:\n\
        - {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations], verbs: [create]}\n\
        - {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}\n\
        - {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [shop-leader], verbs: [get, update]}\n";
    let binding = "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: operator}\n\
                   subjects: [{kind: ServiceAccount, name: default, namespace: '{{ .Release.Namespace }}'}]\n";
    let templates = [
        kept(definition("geese", "Goose")),
        deployment("operator"),
        object("v1", "Service", "{{ .Release.Name }}-hook", "")
            + "spec: {selector: {app: web}, ports: [{port: 443}]}\n",
        object(RBAC, "ClusterRole", "operator", "") + rules,
        object(RBAC, "ClusterRoleBinding", "operator", "") + binding,
    ];
    let webhook = |name: &str, namespace: &str| {
        let service = json!({"name": "demo-hook", "namespace": namespace});
        let webhook = json!({
            "name": "check.example.org", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "clientConfig": {"service": service},
        });
        object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", name, "")
            + &format!("webhooks: [{webhook}]\n")
    };
    s.apply(&webhook("namesakes", "elsewhere"));
    let made = webhook("any-name", "run") + &object("coordination.k8s.io/v1", "Lease", "shop-leader", "namespace: run");
    s.folder.chart("shop", &templates.concat()).write("made.yaml", made).cli("init shop").run().ok();
    s.folder.cli("chart shop").run().ok();
    report_of(&mut applying(&s, "--exercise", "--release demo -n run"), 0);
    assert_eq!(s.plane.find("validatingwebhookconfigurations"), ["validatingwebhookconfiguration/namesakes"]);
    assert_eq!(s.plane.find("crd geese.example.org"), [""; 0]);
}

#[test]
fn what_is_named_after_a_fixture_or_lies_in_its_namespace_gets_advice_and_no_step() {
    let s = alone("helm4");
    s.plane.kubectl("create namespace team-a");
    let secret = |name, namespace| object("v1", "Secret", name, &format!("namespace: {namespace}"));
    let made = [
        goose("worker", "namespace: run"),
        secret("worker-tls", "run"),
        secret("signing-key", "run"),
        goose("other", "namespace: team-a"),
        secret("\"@-team-a-reader\"", "run"),
        secret("token", "team-a"),
        secret("sample", "default"),
    ];
    s.folder.chart("shop", &kept(definition("geese", "Goose"))).write("made.yaml", made.concat());
    let report = report_of(&mut applying(&s, "--exercise", "--release demo -n run"), 1);
    let step = json!({"delete": {"apiVersion": "v1", "kind": "Secret", "names": ["signing-key"]}});
    assert_eq!(report["steps"]["postDelete"], json!([step]));
    let advised: Vec<&str> = items(&report["advice"]).iter().map(|it| text(&it["object"]["name"])).collect();
    assert_eq!(advised, ["demo-team-a-reader", "worker-tls", "sample", "token"]);
}

#[test]
fn no_step_takes_all_of_a_kind_in_a_kept_namespace() {
    let s = alone("helm4");
    s.folder.chart("shop", &object("v1", "Namespace", "archive", KEEP));
    s.folder.write("made.yaml", object("example.com/v1", "Mouse", "mine", "namespace: archive"));
    let report = report_of(&mut applying(&s, "--exercise", ""), 1);
    assert_eq!(report["steps"], json!({}));
    assert_has(text(&report["advice"][0]["reason"]), &["--others"]);
}

#[test]
fn what_goes_with_a_crd_that_a_hooks_own_program_deletes_is_collateral() {
    let s = alone("helm4");
    let as_hook = "annotations: {helm.sh/hook: post-delete, helm.sh/hook-delete-policy: hook-succeeded}";
    let binding = "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}\n\
                   subjects: [{kind: ServiceAccount, name: default, namespace: '{{ .Release.Namespace }}'}]\n";
    // Spelt backwards, the command is as opaque as a compiled program.
    let command: String = "kubectl delete crd geese.example.org --ignore-not-found".chars().rev().collect();
    let program = hook(
        "sweep",
        "post-delete",
        "helm.sh/hook-delete-policy: hook-succeeded",
        "",
        &format!("echo '{command}' | rev | sh"),
    );
    let templates =
        [kept(definition("geese", "Goose")), object(RBAC, "ClusterRoleBinding", "sweep", as_hook) + binding, program];
    s.folder.chart("shop", &templates.concat()).write("made.yaml", goose("month-end", "namespace: default"));
    let report = report_of(&mut applying(&s, "--exercise", ""), 1);
    assert_eq!(
        (names(&report, "collateral"), &report["cascadeDelete"]),
        (vec!["Goose month-end".to_owned()], &json!([]))
    );
}

#[test]
fn a_step_of_init_passes_while_the_charts_own_namespace_is_absent() {
    let s = alone("helm4");
    let there = "namespace: widgets";
    let templates = [
        object("v1", "Namespace", "widgets", KEEP),
        deployment("operator").replacen("\n  \n", &format!("\n  {there}\n"), 1),
        object(RBAC, "Role", "leader", there),
        "rules: [{apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [lock], verbs: [create, update]}]\n".to_owned(),
        object(RBAC, "RoleBinding", "leader", there),
        "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: leader}\n\
         subjects: [{kind: ServiceAccount, name: default, namespace: widgets}]\n".to_owned(),
    ];
    let lease = |name, rest| object("coordination.k8s.io/v1", "Lease", name, rest);
    s.apply(&lease("lock", ""));
    s.folder.chart("shop", &templates.concat()).write("made.yaml", lease("lock", there) + &lease("unnamed", there));
    s.folder.cli("init shop").run().ok();
    s.folder.cli("chart shop").run().ok();
    let report = report_of(&mut applying(&s, "--exercise", ""), 1);
    assert_eq!((&report["failures"], &report["collateral"]), (&json!([]), &json!([])));
    assert_eq!(names(&report, "left"), ["Lease unnamed"]);
}

#[test]
fn a_hook_with_a_random_name_gets_advice_and_no_step() {
    let s = alone("helm4");
    let name = "{{ .Release.Name }}-{{ randAlphaNum 5 | lower }}";
    s.folder.chart("shop", &object("v1", "ServiceAccount", name, "annotations: {helm.sh/hook: pre-install}"));
    let report = report_of(&mut verify(&s, ""), 1);
    assert_eq!(report["steps"], json!({}));
    assert_has(text(&report["advice"][0]["reason"]), &["hook-succeeded"]);
}
