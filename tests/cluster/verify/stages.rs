//! What a run tries, under which names, and when it proves too little.

use serde_json::json;

use super::{KEEP, alone, deployment, hook, names, namespaces, report_of, verify};
use crate::{
    harness::{Plane, Scenario, claim, object},
    support::{Run, assert_has, text},
};

#[test]
fn a_workload_that_was_never_ready_makes_the_run_inconclusive() {
    let s = Scenario::on(Plane::start(false, &[]), "helm4");
    s.folder.chart("shop", &deployment("web"));
    let report = report_of(&mut verify(&s, ""), 1);
    assert_eq!((text(&report["verdict"]), &report["notReady"]), ("inconclusive", &json!(["Deployment web"])));
    assert_has(&verify(&s, "--allow-unready").run().ok(), &["Passed", "But 1 workload never became ready"]);
    s.plane.run_workloads();
    assert_eq!(report_of(&mut verify(&s, ""), 0)["notReady"], json!([]));
}

#[test]
fn the_configs_release_name_does_not_select_a_live_releases_objects() {
    let s = alone("helm4");
    s.apply(&claim("data", "{app.kubernetes.io/instance: shop}"));
    let step = "delete: {apiVersion: v1, kind: PersistentVolumeClaim, allNamespaces: true, includeForeign: true, \
                selector: app.kubernetes.io/instance=$(release)}";
    s.chart("", &format!("release: {{name: shop, namespace: shop}}\npostDelete:\n- {step}"));
    assert_ne!(report_of(&mut verify(&s, ""), 0)["release"], "shop");
    assert_eq!(s.find("pvc"), ["persistentvolumeclaim/data"]);
    assert_eq!(names(&report_of(&mut verify(&s, "--release shop"), 1), "collateral"), ["PersistentVolumeClaim data"]);
}

fn a_chart_may_render_its_own_namespace(helm: &'static str) {
    let s = alone(helm);
    let own = object("v1", "Namespace", "{{ .Release.Namespace }}", KEEP);
    s.chart(&(own.clone() + &deployment("web")), "preDelete:\n- delete: {apiVersion: v1, kind: Secret, names: [a]}");
    report_of(&mut verify(&s, ""), 0);

    s.folder.chart("shop", &own.replace(KEEP, ""));
    let report = report_of(&mut verify(&s, ""), 1);
    assert_eq!((text(&report["cascadeDelete"][0]["object"]["kind"]), &report["collateral"]), ("Namespace", &json!([])));
    assert_eq!(namespaces(&s), [""; 0]);
}

fn a_hook_that_needs_the_releases_account_fails_after_a_failed_install(helm: &'static str) {
    let s = alone(helm);
    let chart = |account_annotations: &str| {
        object("v1", "ServiceAccount", "own", &format!("annotations: {{{account_annotations}}}"))
            + &hook("setup", "pre-install", "helm.sh/hook-delete-policy: hook-succeeded", "", "true")
            + &hook("sweep", "pre-delete", "helm.sh/hook-delete-policy: hook-succeeded", "", "true")
            + "      serviceAccountName: own\n"
    };
    s.folder.chart("shop", &chart(""));
    let report = report_of(&mut verify(&s, "--timeout 15s"), 1);
    let failure = &report["failures"][0];
    assert_eq!((text(&failure["stage"]), &report["failures"][1]), ("uninstallAfterFailedInstall", &json!(null)));
    assert_has(text(&failure["obstacle"]), &["\"own\" not found"]);
    assert_eq!((&report["uninstalled"], &report["left"]), (&json!(true), &json!([])));

    s.folder.chart("shop", &chart("helm.sh/hook: pre-delete, helm.sh/hook-delete-policy: hook-succeeded"));
    report_of(&mut verify(&s, ""), 0);
}

#[test]
fn own_namespace_under_helm3() {
    a_chart_may_render_its_own_namespace("helm3");
}

#[test]
fn own_namespace_under_helm4() {
    a_chart_may_render_its_own_namespace("helm4");
}

#[test]
fn failed_install_under_helm3() {
    a_hook_that_needs_the_releases_account_fails_after_a_failed_install("helm3");
}

#[test]
fn failed_install_under_helm4() {
    a_hook_that_needs_the_releases_account_fails_after_a_failed_install("helm4");
}
