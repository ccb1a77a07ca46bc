//! What `verify` will not touch, and what it cannot see.

use serde_json::json;

use super::{alone, names, namespaces, report_of, verify};
use crate::{
    harness::{Scenario, object},
    support::{Run, assert_has, items, text},
};

#[test]
fn it_takes_neither_the_current_cluster_nor_a_namespace_that_exists() {
    let s = Scenario::new("helm4");
    s.folder.chart("shop", &object("v1", "ConfigMap", "own", ""));
    for flags in ["", "--context=", "--kubeconfig= --context=test"] {
        assert_has(&s.cli(&format!("verify shop {flags}")).run().exits(2).stderr, &["name a test cluster"]);
    }
    assert_has(&verify(&s, &format!("-n {}", s.namespace)).run().exits(2).stderr, &["exists. `verify` deletes"]);
    assert_eq!(s.plane.kubectl(&format!("get namespace {} -o jsonpath={{.status.phase}}", s.namespace)), "Active");
    assert_eq!([namespaces(&s), s.find("configmap/own")].concat(), [""; 0]);
}

#[test]
fn a_type_that_cannot_be_listed_is_reported_and_not_taken_for_empty() {
    let s = alone("helm4");
    let groups = s.plane.api.get("/apis").unwrap();
    let others =
        items(&groups["groups"]).iter().map(|group| text(&group["name"])).filter(|name| *name != "example.com");
    let rules = json!([
        {"apiGroups": others.chain([""]).collect::<Vec<_>>(), "resources": ["*"], "verbs": ["*"]},
        {"apiGroups": ["example.com"], "resources": ["tenants"], "verbs": ["list"]},
    ]);
    s.apply(&(object("rbac.authorization.k8s.io/v1", "ClusterRole", "user", "") + &format!("rules: {rules}")));
    s.kubectl("create serviceaccount user");
    s.kubectl(&format!("create clusterrolebinding user --clusterrole=user --serviceaccount={}:user", s.namespace));
    s.folder.write("limited", s.plane.kubeconfig_with(s.kubectl("create token user").trim()));
    s.folder.chart("shop", &object("v1", "ConfigMap", "own", ""));

    let report = report_of(&mut verify(&s, "--kubeconfig limited"), 1);
    assert_eq!((items(&report["unlisted"]).len(), text(&report["unlisted"][0]["type"])), (1, "mice.example.com"));
    assert_has(text(&report["unlisted"][0]["cause"]), &["forbidden"]);
    verify(&s, "--kubeconfig limited --ignore mice.*").run().ok();

    // A group that stops answering has not lost its objects.
    s.apply(&object("cdi.kubevirt.io/v1beta1", "DataVolume", "old", ""));
    let down =
        "metadata: {labels: null}\nspec: {service: {namespace: default, name: absent}, insecureSkipTLSVerify: true}";
    let exercise = "kubectl patch apiservice v1beta1.cdi.kubevirt.io --type=merge --patch-file down.yaml; sleep 3";
    s.folder.write("down.yaml", down);
    let report = report_of(verify(&s, "--timeout 10s").args(["--exercise", exercise]), 1);
    assert_eq!(names(&report, "collateral"), [""; 0]);
    assert_has(text(&report["unlisted"][0]["type"]), &[".cdi.kubevirt.io"]);
}
