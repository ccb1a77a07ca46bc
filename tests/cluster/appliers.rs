//! Appliers that take a hook for an ordinary object, and one that creates hooks in any order.

use std::{os::unix::fs::PermissionsExt, time::Duration};

use serde_json::Value;

use crate::{
    harness::{Scenario, eventually},
    support::{Run, assert_has, documents, of_kind, repository, testdata},
    tenant_chart, tenant_config,
};

fn manifests(s: &Scenario) -> String {
    testdata("tenant-cluster/manifests.yaml").replace("tenant-a", &s.namespace)
}

/// Gives their log.
fn assert_jobs_deleted_nothing(s: &Scenario) -> String {
    let log = s.await_pods(2);
    assert_eq!(log.matches("Teardown skipped: these hooks were applied as ordinary objects").count(), 2);
    assert_eq!(s.find("hr,datavolumes,pvc").len(), 4);
    assert_eq!(s.kubectl("get hr -o jsonpath={..suspend}{..deletionTimestamp}"), "");
    log
}

fn with_disk(helm: &'static str) -> Scenario {
    let s = Scenario::new(helm);
    s.disk("disk", "demo");
    s
}

#[test]
fn kubectl_apply_deletes_nothing_and_takes_a_changed_config() {
    let s = with_disk("helm4");
    s.apply(&s.render(&manifests(&s), &tenant_config()));
    assert_jobs_deleted_nothing(&s);
    s.apply(&s.render(&manifests(&s), &tenant_config().replace("2m", "1m")));
}

#[test]
fn helm_template_into_kubectl_apply_deletes_nothing() {
    let s = with_disk("helm3");
    s.apply(&s.chart_with_config(&tenant_chart(), &tenant_config()).helm("template demo ./shop").ok());
    assert_jobs_deleted_nothing(&s);
    assert_eq!((s.bindings(), s.find("jobs")), (vec![], vec![]));
}

#[test]
fn kpt_live_apply_deletes_nothing() {
    let s = with_disk("helm4");
    let config = tenant_config().replace("tenant-a", &s.namespace);
    s.folder.write("pkg/manifests.yaml", manifests(&s)).write("pkg/teardown.yaml", config);
    let kpt = |words: &str| s.plane.client("kpt", words).current_dir(s.folder.path("")).run().ok();
    kpt("pkg init pkg");
    kpt("fn eval pkg --exec krm-teardown --fn-config pkg/teardown.yaml");
    kpt(&format!("live init pkg --namespace {}", s.namespace));
    kpt("live apply pkg --install-resource-group --reconcile-timeout 60s");
    // kpt waits for ever for an object that goes while another is not ready yet.
    assert_has(&assert_jobs_deleted_nothing(&s), &["Set appliedBy: kubectl"]);
    assert_eq!((s.find("jobs").len(), s.bindings().len()), (2, 2));
    assert_eq!(s.kubectl("get jobs -o jsonpath={..ttlSecondsAfterFinished}"), "");
}

#[test]
fn a_helm3_post_renderer_deletes_nothing() {
    let s = with_disk("helm3");
    s.folder.chart("shop", &tenant_chart()).write("config.yaml", tenant_config());
    s.folder.write("post", format!("#!/bin/sh\nexec krm-teardown render -c config.yaml --namespace {}\n", s.namespace));
    std::fs::set_permissions(s.folder.path("post"), PermissionsExt::from_mode(0o755)).unwrap();
    s.helm("install demo ./shop --post-renderer ./post").ok();
    assert_jobs_deleted_nothing(&s);
    assert_eq!(s.bindings(), [""; 0]);
}

#[test]
fn the_job_waits_for_a_binding_that_arrives_late() {
    let s = with_disk("helm4");
    let config = crate::support::teardown("whenUnsure: run\npostDelete:\n- deleteDataVolumes: {all: true}");
    let objects = documents(&s.render("", &config));
    let apply = |kind: &str| {
        let is_post_delete = |object: &&&Value| object["metadata"]["annotations"]["helm.sh/hook"] == "post-delete";
        s.apply(&of_kind(&objects, kind).iter().find(is_post_delete).unwrap().to_string());
    };
    ["ServiceAccount", "Role", "Job"].into_iter().for_each(apply);
    eventually("the Job is refused", || s.calls().iter().any(|call| call["responseStatus"]["code"] == 403));
    std::thread::sleep(Duration::from_secs(4));
    apply("RoleBinding");
    s.await_jobs(1);
    assert_has(&s.take_log(), &["Teardown complete"]);
    assert_eq!(s.find("datavolumes,pvc"), [""; 0]);
}

#[test]
fn the_helm4_plugin_adds_real_hooks() {
    let s = with_disk("helm4");
    s.folder
        .chart("shop", &tenant_chart())
        .write("config.yaml", tenant_config())
        .copy(&repository("packaging/helm"), "plugin");
    let helm = |words: &str| s.client("helm4", words).env("HELM_DATA_HOME", s.folder.path("data")).run();
    helm("plugin install ./plugin").ok();
    let flags = format!(
        "--post-renderer krm-teardown --post-renderer-args=--config=config.yaml --post-renderer-args=--namespace={}",
        s.namespace
    );
    helm(&format!("install demo ./shop {flags} --post-renderer-args=--nonsense")).exits(1);
    helm(&format!("install demo ./shop {flags}")).ok();
    assert_eq!((s.find("jobs").len(), s.find("hr,datavolumes,pvc").len()), (0, 4));
    s.uninstall("demo", 0);
    assert_eq!((s.hook_objects().len(), s.find("hr,datavolumes,pvc").len()), (0, 0));
}
