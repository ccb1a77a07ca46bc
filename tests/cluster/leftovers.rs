//! `deleteHookLeftovers` removes what install and upgrade hooks made, and nothing else.

use crate::{
    harness::{Scenario, eventually, object},
    support::{Run, assert_has, testdata},
    with_both_helms,
};

const STAYS: [&str; 2] = ["secret/demo-encryption-key", "persistentvolumeclaim/demo-data"];

fn config() -> String {
    testdata("hook-leftovers/teardown.yaml")
}

fn template() -> String {
    let manifests = testdata("hook-leftovers/manifests.yaml");
    manifests.replace("demo", "{{ .Release.Name }}").replace("tenant-a", "{{ .Release.Namespace }}")
}

/// What the example's hooks made for `release`.
fn made(s: &Scenario, release: &str) -> Vec<String> {
    let mut found = s.find("serviceaccounts,configmaps,secrets,pvc");
    found.retain(|name| name.contains(&format!("/{release}-")) && !name.contains("-teardown-"));
    found.extend(s.plane.find(&format!("clusterroles {release}-setup-{}", s.namespace)));
    found
}

fn assert_uninstall_leaves_only_data(s: &Scenario) {
    s.install("demo").helm("upgrade demo ./shop").ok();
    assert_eq!(made(s, "demo").len(), 6);
    let hooks = s.helm("get hooks demo").ok();
    s.uninstall("demo", 0);
    assert_eq!(made(s, "demo"), STAYS);
    assert!(s.hook_objects().iter().all(|name| name.starts_with("configmap/other-")));
    s.assert_rights_were_exact(&hooks);
}

with_both_helms! {
    fn a_chart_leaves_only_data_and_its_other_releases(s) {
        s.chart_with_config(&template(), &config()).install("other");
        assert_uninstall_leaves_only_data(&s);
        assert_eq!(made(&s, "other").len(), 5);
    }
}

#[test]
fn rendered_manifests_leave_only_data() {
    let s = Scenario::new("helm4");
    let manifests = testdata("hook-leftovers/manifests.yaml").replace("tenant-a", &s.namespace);
    s.folder.chart("shop", &s.render(&manifests, &config()));
    assert_uninstall_leaves_only_data(&s);
}

#[test]
fn a_job_named_by_fullname_goes_with_its_pod() {
    let s = Scenario::new("helm3");
    s.kubectl(&format!("label namespace {} pod-security.kubernetes.io/enforce-", s.namespace));
    let job = object(
        "batch/v1",
        "Job",
        "{{ include \"shop.fullname\" . }}-migrate",
        "annotations: {helm.sh/hook: post-install}",
    ) + "spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a, command: ['true']}] } } }";
    s.chart_with_config(&job, &config()).install("demo").install("my-shop");
    assert_eq!(s.find("jobs"), ["job/demo-shop-migrate", "job/my-shop-migrate"]);
    s.uninstall("my-shop", 0);
    assert_eq!(s.find("jobs"), ["job/demo-shop-migrate"]);
    s.uninstall("demo", 0);
    eventually("the Jobs and their pods are gone", || s.find("jobs,pods").is_empty());
}

#[test]
fn what_is_no_hook_is_kept_or_holds_a_claim_stays() {
    let s = Scenario::new("helm4");
    let hook = |version, kind, name: &str| {
        object(version, kind, &format!("{{{{ .Release.Name }}}}-{name}"), "annotations: {helm.sh/hook: pre-install}")
    };
    let template = format!(
        "{{{{ if not .Values.ownPassword }}}}\n{}{{{{ end }}}}\n{}{}{}",
        hook("v1", "Secret", "password"),
        hook("v1", "Secret", "kept-later"),
        hook("v1", "Secret", "plain"),
        hook("cdi.kubevirt.io/v1beta1", "DataVolume", "disk"),
    );
    s.chart_with_config(&template, &config()).helm("install demo ./shop --set ownPassword=true").ok();
    s.client("kubectl", "create secret generic demo-password").run().ok();
    s.kubectl("annotate secret demo-kept-later helm.sh/resource-policy=keep");
    assert_has(&s.uninstall("demo", 0), &["keeping, as marked", "/demo-kept-later "]);
    assert_eq!(
        s.find("secrets,datavolumes"),
        ["secret/demo-kept-later", "secret/demo-password", "datavolume/demo-disk"]
    );
}
