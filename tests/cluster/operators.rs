//! `delete`, for what operators and controllers made.

use crate::{
    CONTROL_PLANE,
    harness::{Scenario, eventually, object, pod, service, stateful_set},
    support::{Run, assert_has, documents, name_of, of_kind, testdata, text},
    with_both_helms,
};

/// The operator clears its finalizer only while the ConfigMap of `release` exists.
fn datacenter(name: &str, release: &str) -> String {
    let rest = format!(
        "labels: {{app.kubernetes.io/instance: {release}}}\n  annotations: {{test/needs: {release}}}\n  \
         finalizers: [finalizer.cassandra.datastax.com]"
    );
    object("cassandra.datastax.com/v1beta1", "CassandraDatacenter", name, &rest)
}

with_both_helms! {
    fn datacenters_go_while_their_operator_is_there(s) {
        s.chart_with_config(CONTROL_PLANE, &testdata("operator-resources/teardown.yaml")).install("demo");
        s.apply(&(datacenter("dc1", "demo") + &datacenter("dc2", "demo") + &datacenter("foreign", "demo-eu")));
        let hooks = s.helm("get hooks demo").ok();
        assert!(!hooks.contains("kind: ClusterRole"));
        s.uninstall("demo", 0);
        assert_eq!(s.find("cassandradatacenters"), ["cassandradatacenter/foreign"]);
        assert_eq!(s.take_events(), ["dc1: active, release present", "dc2: active, release present"]);
        assert_eq!(s.hook_objects(), [""; 0]);
        s.assert_rights_were_exact(&hooks);
    }
}

#[test]
fn without_the_step_a_datacenter_is_stranded() {
    let s = Scenario::new("helm4");
    s.folder.chart("shop", CONTROL_PLANE);
    s.install("demo").apply(&datacenter("dc1", "demo"));
    s.uninstall("demo", 0);
    let deleted = s.client("kubectl", "delete cassandradatacenter dc1 --timeout=3s").run().exits(1);
    assert_has(&deleted.stderr, &["timed out"]);
    assert_eq!(s.find("cassandradatacenters"), ["cassandradatacenter/dc1"]);
}

#[test]
fn a_stateful_sets_claims_and_only_load_balancers_go() {
    let s = Scenario::new("helm3");
    s.chart_with_config(&stateful_set("{{ .Release.Name }}"), &testdata("claims-and-load-balancers/teardown.yaml"));
    s.install("demo").install("other");
    let labels = "{app.kubernetes.io/instance: demo}";
    s.apply(&(service("public", labels, "LoadBalancer") + &service("internal", labels, "ClusterIP")));
    s.apply(&service("foreign", "{}", "LoadBalancer"));
    eventually("the pods exist", || s.find("pods").len() == 4);
    let hooks = s.helm("get hooks demo").ok();
    s.uninstall("demo", 0);
    assert_eq!(s.find("pvc"), ["persistentvolumeclaim/data-other-0", "persistentvolumeclaim/data-other-1"]);
    assert_eq!(s.find("services"), ["service/foreign", "service/internal"]);
    s.assert_rights_were_exact(&hooks);
}

#[test]
fn another_namespace_takes_a_role_there_and_no_cluster_role() {
    let (s, other) = (Scenario::new("helm4"), Scenario::new("helm4"));
    for place in [&s, &other] {
        place.apply(&(object("v1", "Secret", "demo-token", "") + &object("v1", "Secret", "unnamed", "")));
    }
    let step = format!("{{apiVersion: v1, kind: Secret, names: [$(release)-token], namespace: {}}}", other.namespace);
    s.chart(CONTROL_PLANE, &format!("postDelete:\n- delete: {step}")).install("demo");
    let hooks = s.helm("get hooks demo").ok();
    assert!(!hooks.contains("kind: ClusterRole"));
    s.uninstall("demo", 0);
    assert_eq!(other.find("secrets"), ["secret/unnamed"]);
    assert_eq!(s.find("secrets"), ["secret/demo-token", "secret/unnamed"]);
    assert_eq!(s.hook_objects(), [""; 0]);
    s.assert_rights_were_exact(&hooks);
}

#[test]
fn cluster_scoped_kinds_go_under_a_cluster_role_of_each_releases_own() {
    let (s, twin) = (Scenario::new("helm4"), Scenario::new("helm3"));
    let steps = "preDelete:\n\
                 - delete: {apiVersion: example.com/v1, kind: Tenant, clusterScoped: true, selector: {of: $(namespace)}}\n\
                 - delete: {apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, names: ['made:$(namespace)']}";
    let made = |s: &Scenario| s.plane.find(&format!("tenants,clusterroles -l of={}", s.namespace));
    for s in [&s, &twin] {
        let (name, labels) = (&s.namespace, format!("labels: {{of: {}}}", s.namespace));
        s.apply(&object("example.com/v1", "Tenant", name, &labels));
        s.apply(&object("rbac.authorization.k8s.io/v1", "ClusterRole", &format!("made:{name}"), &labels));
        s.chart(CONTROL_PLANE, steps).install("demo");
    }
    s.install("demo-eu");
    let hooks =
        [(&s, "demo"), (&s, "demo-eu"), (&twin, "demo")].map(|(s, name)| s.helm(&format!("get hooks {name}")).ok());
    let [a, b, c] = hooks.each_ref().map(|hooks| name_of(of_kind(&documents(hooks), "ClusterRole")[0]).to_owned());
    assert!(a != b && a != c && b != c);

    s.uninstall("demo", 0);
    assert_eq!((made(&s).len(), made(&twin).len()), (0, 2));
    assert_eq!(s.plane.find(&format!("clusterroles {a}")), [""; 0]);
    assert!(s.hook_objects().iter().all(|name| name.starts_with("configmap/demo-eu-")));
    s.assert_rights_were_exact(&hooks[0]);
}

#[test]
fn a_selector_for_namespaces_spares_the_jobs_own() {
    let (s, other) = (Scenario::new("helm4"), Scenario::new("helm4"));
    let (own, names) = (&s.namespace, format!("{} {}", s.namespace, other.namespace));
    s.kubectl(&format!("label namespaces {names} of={own}"));
    s.chart(CONTROL_PLANE, "preDelete:\n- delete: {apiVersion: v1, kind: Namespace, selector: {of: $(namespace)}}");
    let hooks = s.install("demo").helm("get hooks demo").ok();
    s.uninstall("demo", 0);
    assert_eq!(s.plane.find(&format!("namespaces {names}")), [format!("namespace/{own}")]);
    s.assert_rights_were_exact(&hooks);
}

#[test]
fn a_wrong_guess_of_plural_or_scope_fails() {
    let s = Scenario::new("helm4");
    s.apply(&(object("example.com/v1", "Mouse", "guessed", "") + &object("example.com/v1", "Mouse", "told", "")));
    let steps = "postDelete:\n- delete: {apiVersion: example.com/v1, kind: Mouse, names: [guessed]}\n\
                 - delete: {apiVersion: example.com/v1, kind: Tenant, names: [guessed]}\n\
                 - delete: {apiVersion: example.com/v1, kind: Mouse, resource: mice, names: [told]}";
    let log = s.chart(CONTROL_PLANE, steps).install("demo").uninstall("demo", 1);
    assert_has(
        &log,
        &[
            "Mouse is not served as mouses.example.com",
            "\"name\":\"mice\"",
            "Tenant is not served as tenants.example.com",
        ],
    );
    assert!(!log.contains("not installed"), "{log}");
    assert_eq!(s.find("mice"), ["mouse/guessed"]);
}

#[test]
fn all_spares_the_hooks_own_objects_and_helms_records() {
    let s = Scenario::new("helm3");
    let kinds = [("v1", "ConfigMap"), ("v1", "Secret"), ("v1", "ServiceAccount"), ("batch/v1", "Job"), ("v1", "Pod")];
    let rbac = ["Role", "RoleBinding"].map(|kind| ("rbac.authorization.k8s.io/v1", kind));
    let step =
        |(version, kind): &(&str, &str)| format!("- delete: {{apiVersion: {version}, kind: {kind}, all: true}}\n");
    let steps: String = kinds.iter().chain(&rbac).map(step).collect();
    s.chart(CONTROL_PLANE, &format!("preDelete:\n{steps}")).install("demo");
    s.folder.chart("plain", "");
    s.client("helm3", "install in-config-map ./plain").env("HELM_DRIVER", "configmap").run().ok();
    for kind in ["ConfigMap", "Secret", "ServiceAccount"] {
        s.apply(&object("v1", kind, "stray", ""));
    }
    s.apply(&pod("stray", &[]));
    s.kubectl("create role stray --verb=get --resource=pods");
    s.kubectl("create rolebinding stray --role=stray --user=nobody");
    s.apply(
        &(object("batch/v1", "Job", "stray", "")
            + "spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: a, image: a}]}}}"),
    );
    let hooks = s.helm("get hooks demo").ok();

    s.helm("uninstall demo --keep-history --timeout 150s").ok();
    let log = s.take_log();
    let calls = s.calls_of_steps();
    let deleted = calls.iter().filter(|call| call["verb"] == "delete").map(|call| text(&call["objectRef"]["name"]));
    assert_eq!(deleted.collect::<Vec<_>>(), [&["demo"][..], &["stray"; 7]].concat(), "{log}");
    assert_eq!(
        s.find("configmaps,secrets,serviceaccounts,jobs,roles,rolebindings"),
        [
            "configmap/kube-root-ca.crt",
            "configmap/sh.helm.release.v1.in-config-map.v1",
            "secret/sh.helm.release.v1.demo.v1",
            "serviceaccount/default"
        ]
    );
    s.assert_rights_were_exact(&hooks);
}
