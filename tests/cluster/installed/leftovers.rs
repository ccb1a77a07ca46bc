//! `leftovers`, and that its commands really end what it names.

use super::{here, report, titles};
use crate::{
    harness::{Plane, Scenario, definition, eventually, object, service, stateful_set},
    support::{Run, items, teardown, text},
};

fn run_commands(s: &Scenario, entries: &serde_json::Value) {
    for command in items(entries).iter().filter_map(|entry| entry["command"].as_str()) {
        s.shell(command).run().ok();
    }
}

#[test]
fn what_an_uninstall_without_hooks_leaves_but_nothing_of_a_templated_chart() {
    let s = Scenario::new("helm3");
    let hook = object("v1", "ConfigMap", "{{ .Release.Name }}-setup", "annotations: {helm.sh/hook: pre-install}");
    let steps = "postDelete:\n- delete: {apiVersion: v1, kind: Secret, names: [absent]}";
    s.chart_with_config(&(stateful_set("{{ .Release.Name }}") + &hook), &teardown(steps))
        .install("demo")
        .install("other");
    s.apply(&s.helm("template applied ./shop").ok());
    eventually("the claims exist", || s.find("pvc").len() == 6);
    s.await_pods(1);
    eventually("the applied Job has gone", || s.find("jobs").is_empty());
    here(&s, "leftovers").run().ok();

    s.helm("uninstall demo --no-hooks").ok();
    eventually("its pods have gone", || s.find("pods -l app.kubernetes.io/instance=demo").is_empty());
    let found = report(&s, "leftovers", 1);
    let mut endings: Vec<&str> =
        items(&found["left"]).iter().map(|it| text(&it["name"]).rsplit('-').next().unwrap()).collect();
    endings.sort_unstable();
    assert_eq!(endings, ["0", "1", "begun", "installed", "record", "setup"], "{found:#}");
    assert!(titles(&found, "left").iter().all(|title| title.contains("demo")), "{found:#}");
    run_commands(&s, &found["left"]);
    eventually("nothing is left", || here(&s, "leftovers").run().code == 0);
    assert_eq!(s.find("pvc").len(), 4);
}

#[test]
fn its_commands_free_a_terminating_namespace_at_the_first_try() {
    let s = Scenario::on(Plane::start(false, &[]), "helm4");
    s.apply(&(definition("geese", "Goose") + &service("hook", "{}", "ClusterIP")));
    let goose = object("example.org/v1", "Goose", "first", "finalizers: [example.org/migrate]");
    eventually("the CRD is served", || s.client("kubectl", "apply -f -").feed(&goose).code == 0);
    let (reference, common) =
        (format!("{{namespace: {}, name: hook}}", s.namespace), "sideEffects: None, admissionReviewVersions: [v1]");
    s.apply(&format!(
        "{}webhooks:\n\
         - {{name: dead.example.org, {common}, clientConfig: {{service: {reference}}}, timeoutSeconds: 1, \
            rules: [{{apiGroups: [example.org], apiVersions: [v1], operations: [UPDATE], resources: [geese]}}]}}\n\
         - {{name: other.example.org, {common}, clientConfig: {{url: 'https://127.0.0.1:1'}}}}\n\
         {}spec: {{group: example.net, version: v1, groupPriorityMinimum: 1, versionPriority: 1, service: {reference}}}\n",
        object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "guard", ""),
        object("apiregistration.k8s.io/v1", "APIService", "v1.example.net", ""),
    ));
    s.plane.kubectl(&format!("delete namespace {} --wait=false", s.namespace));
    eventually("Kubernetes has emptied the namespace as far as it can", || s.find("services,configmaps").is_empty());
    let patch = r#"patch goose first --type=merge -p {"metadata":{"finalizers":null}}"#;
    assert!(s.client("kubectl", patch).run().exits(1).stderr.contains("dead.example.org"));

    let found = report(&s, "leftovers", 1);
    let namespace = format!("Namespace {}", s.namespace);
    assert_eq!(
        titles(&found, "stuck"),
        ["ValidatingWebhookConfiguration guard", "APIService v1.example.net", "Goose first", &namespace]
    );
    run_commands(&s, &found["stuck"]);
    eventually("the namespace has gone", || s.plane.find(&format!("namespace {}", s.namespace)).is_empty());
    assert_eq!(
        s.plane.kubectl("get validatingwebhookconfiguration guard -o jsonpath={.webhooks[*].name}"),
        "other.example.org"
    );
}
