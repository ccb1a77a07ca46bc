//! The steps that delete nothing: `patch`, `scale`, `waitAbsent` and `removeFinalizers`.

use serde_json::{Value, json};

use crate::{
    CONTROL_PLANE,
    harness::{Scenario, eventually, object, on_each_first_try, pod, stateful_set},
    remains,
    support::{Run, assert_has, replaced, testdata, text},
    with_both_helms,
};

const HOLD: &str = r#"{"metadata":{"finalizers":["example.com/hold"]}}"#;
const FREE: &str = r#"{"metadata":{"finalizers":null}}"#;

fn get(s: &Scenario, words: &str) -> Value {
    serde_json::from_str(&s.kubectl(&format!("get {words} -o json"))).unwrap()
}

/// With two pods, whose labels are those of every other such Deployment.
fn deployment(name: &str) -> String {
    let set =
        stateful_set("shared").replace("StatefulSet", "Deployment").replace("name: shared", &format!("name: {name}"));
    set.lines()
        .filter(|line| !line.contains("podManagement") && !line.contains("volumeClaim"))
        .map(|line| format!("{line}\n"))
        .collect()
}

fn datacenter(name: &str, finalizers: &str) -> String {
    object("cassandra.datastax.com/v1beta1", "CassandraDatacenter", name, &format!("finalizers: [{finalizers}]"))
}

/// Its operator's pod outlasts the release until it is freed.
fn install_operator(s: &Scenario, config: &str) {
    s.apply(&datacenter("both", "example.com/first, finalizer.cassandra.datastax.com, example.com/last"));
    s.apply(&(datacenter("own", "finalizer.cassandra.datastax.com") + &datacenter("other", "example.com/first")));
    let operator = pod("operator", &[]).replacen("\n  \n", "\n  labels: {app.kubernetes.io/instance: demo}\n", 1);
    s.chart_with_config(&operator, config).install("demo");
    s.kubectl(&format!("patch pod operator --type=merge -p {HOLD}"));
}

fn finalizers(s: &Scenario) -> [Value; 3] {
    ["both", "own", "other"]
        .map(|name| get(s, &format!("cassandradatacenter {name}"))["metadata"]["finalizers"].clone())
}

with_both_helms! {
    fn a_patch_removes_an_agents_marks_although_calls_fail(s) {
        let node = |name: &str, release: &str| {
            let labels = format!("{{example.com/agent: {}.{release}, zone: a}}", s.namespace);
            let rest = format!("labels: {labels}\n  annotations: {{example.com/agent-version: '1', note: b}}");
            s.apply(&object("v1", "Node", &format!("{}-{name}", s.namespace), &rest));
        };
        node("own", "demo");
        node("foreign", "demo-eu");
        s.chart_with_config(CONTROL_PLANE, &testdata("patch/teardown.yaml")).install("demo");
        let hooks = s.helm("get hooks demo").ok();
        s.inject(on_each_first_try());
        assert_has(&s.uninstall("demo", 0), &["Teardown complete"]);
        let [own, foreign] = ["own", "foreign"].map(|name| get(&s, &format!("node {}-{name}", s.namespace))["metadata"].clone());
        assert_eq!((&own["labels"], &own["annotations"]["note"]), (&json!({"zone": "a"}), &json!("b")));
        assert!(own["annotations"]["example.com/agent-version"].is_null());
        assert_eq!(foreign["annotations"]["example.com/agent-version"], "1");
        s.assert_rights_were_exact(&hooks);
    }

    fn scale_waits_for_its_own_terminating_pods_before_the_next_step(s) {
        let webhook = format!("validatingwebhookconfiguration {}-demo", s.namespace);
        s.apply(&object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", &format!("{}-demo", s.namespace), ""));
        s.apply(&deployment("neighbour"));
        s.chart_with_config(&deployment("demo-controller"), &testdata("scale/teardown.yaml")).install("demo");
        let hooks = s.helm("get hooks demo").ok();
        let own = || s.find("pods -l app.kubernetes.io/instance").into_iter().filter(|pod| pod.contains("demo-")).collect::<Vec<_>>();
        eventually("the pods exist", || own().len() == 2);
        let held = own().remove(0);
        s.kubectl(&format!("patch {held} --type=merge -p {HOLD}"));
        let log = s.uninstall_during(0, || {
            let looks = || s.calls_of_steps().iter().filter(|call| call["objectRef"]["resource"] == "pods").count();
            eventually("it has looked several times", || looks() > 2);
            assert_eq!((own(), s.find(&webhook).len()), (vec![held.clone()], 1));
            s.kubectl(&format!("patch {held} --type=merge -p {FREE}"));
        });
        assert_has(&log, &["Teardown complete"]);
        assert_eq!((s.find(&webhook).len(), &get(&s, "deployment neighbour")["spec"]["replicas"]), (0, &json!(2)));
        s.assert_rights_were_exact(&hooks);
    }

    fn only_the_listed_finalizers_go_and_only_after_the_operator(s) {
        install_operator(&s, &testdata("remove-finalizers/teardown.yaml"));
        let (hooks, before) = (s.helm("get hooks demo").ok(), finalizers(&s));
        s.inject(on_each_first_try());
        let log = s.uninstall_during(0, || {
            let looks = || s.calls_of_steps().iter().filter(|call| call["objectRef"]["resource"] == "pods").count();
            eventually("it has looked several times", || looks() > 2);
            assert_eq!(finalizers(&s), before);
            s.kubectl(&format!("patch pod operator --type=merge -p {FREE}"));
        });
        assert_has(&log, &["Teardown complete"]);
        assert_eq!(finalizers(&s), [json!(["example.com/first", "example.com/last"]), Value::Null, json!(["example.com/first"])]);
        assert!(s.calls_of_steps().iter().all(|call| text(&call["verb"]) != "delete"));
        s.assert_rights_were_exact(&hooks);
    }
}

#[test]
fn finalizers_stay_once_an_earlier_step_has_failed_or_left_something() {
    let cases = [("delete", "", 1), ("waitAbsent", "onTimeout: continue", 0), ("waitAbsent", "onError: continue", 0)];
    for (step, key, code) in cases {
        let s = Scenario::new("helm4");
        let config = replaced(&testdata("remove-finalizers/teardown.yaml"), "2m", &format!("2s\n        {key}"));
        install_operator(&s, &replaced(&config, "waitAbsent", step));
        let before = finalizers(&s);
        let log = s.uninstall("demo", code);
        assert_has(&log, &[&remains(&s, "Pod", "operator"), "skipped: an earlier step"]);
        assert!(!log.contains("Teardown complete"), "{log}");
        assert!(!log.split("removeFinalizers").last().unwrap().contains("To finish by hand"), "{log}");
        assert_eq!(finalizers(&s), before);
    }
}

#[test]
fn a_star_stands_for_every_finalizer_of_the_objects_that_a_list_names() {
    let s = Scenario::new("helm4");
    s.config_maps("map", 3, 0);
    for name in ["map-0000", "map-0001", "map-0002"] {
        s.kubectl(&format!("patch configmap {name} --type=merge -p {}", HOLD.replace("hold\"", "hold\",\"a.b/c\"")));
    }
    let target = "apiVersion: v1, kind: ConfigMap, names: [map-$(each values.maps)]";
    s.chart("", &format!("preDelete:\n- removeFinalizers: {{{target}, finalizers: ['*']}}\n- delete: {{{target}}}"));
    s.folder.write("shop/values.yaml", "maps: ['0000', '0002', missing]");
    s.install("demo").uninstall("demo", 0);
    assert_eq!(s.find("configmaps -l set=map"), ["configmap/map-0001"]);
    assert_eq!(get(&s, "configmap map-0001")["metadata"]["finalizers"], json!(["example.com/hold", "a.b/c"]));
}

#[test]
fn no_step_runs_after_a_wait_that_has_failed() {
    let s = Scenario::new("helm4");
    s.config_maps("map", 1, 0);
    let config = replaced(&testdata("remove-finalizers/teardown.yaml"), "2m", "2s");
    install_operator(&s, &(config + "    - delete: {apiVersion: v1, kind: ConfigMap, names: [map-0000]}\n"));
    let before = finalizers(&s);
    assert_has(&s.uninstall("demo", 1), &[&remains(&s, "Pod", "operator")]);
    assert_eq!((finalizers(&s), s.find("configmaps -l set=map").len()), (before, 1));
}

#[test]
fn a_patch_is_text_is_applied_once_and_spares_what_is_kept() {
    let s = Scenario::new("helm4").with_logs();
    let note = "it's \"$HOME\" {{x}} \\ & /\n$$";
    s.config_maps("map", 3, 0);
    s.kubectl("annotate configmap map-0002 helm.sh/resource-policy=keep");
    let merge = json!({"data": {"a": null, "note": note}});
    s.chart(
        CONTROL_PLANE,
        &format!("preDelete:\n- patch: {{apiVersion: v1, kind: ConfigMap, selector: {{set: map}}, merge: {merge}}}"),
    );
    let hooks = s.install("demo").helm("get hooks demo").ok();
    let plan = s.cli(&format!("plan --live -n {} -", s.namespace)).feed(hooks).ok();
    assert_eq!(plan.lines().filter(|line| line.contains("changes") && line.contains("/map-")).count(), 2, "{plan}");
    s.uninstall("demo", 0);
    let data = ["map-0000", "map-0001", "map-0002"].map(|name| get(&s, &format!("configmap {name}"))["data"].clone());
    assert_eq!(data, [json!({"note": note}), json!({"note": note}), json!({"a": ""})]);
    assert_eq!(s.calls_of_steps().iter().filter(|call| call["verb"] == "patch").count(), 2);
}

#[test]
fn scale_keeps_as_many_pods_as_it_is_told_in_every_namespace() {
    let s = Scenario::new("helm4");
    let other = s.neighbour();
    other.apply(&stateful_set(&s.namespace));
    eventually("the pods exist", || other.find("pods").len() == 2);
    let step = "preDelete:\n- scale: {apiVersion: apps/v1, kind: StatefulSet, names: [$(namespace)], allNamespaces: true, replicas: 1}";
    let hooks = s.chart(CONTROL_PLANE, step).install("demo").helm("get hooks demo").ok();
    assert_has(&s.uninstall("demo", 0), &["Teardown complete"]);
    assert_eq!(other.find("pods"), [format!("pod/{}-0", s.namespace)]);
    s.assert_rights_were_exact(&hooks);
}

#[test]
fn a_refused_patch_does_not_show_the_secret() {
    let s = Scenario::new("helm4");
    s.kubectl("create secret generic db --from-literal=password=hunter2");
    s.refuse("UPDATE", "secrets", "object.metadata.name != 'db'", "a webhook may quote hunter2");
    for merge in ["{data: {a: not-base64}}", "{stringData: {a: swordfish}}"] {
        let step =
            format!("postDelete:\n- patch: {{apiVersion: v1, kind: Secret, names: [db], merge: {merge}, timeout: 3s}}");
        let plan = s.chart(CONTROL_PLANE, &step).cli("plan shop").run().ok();
        let shown = plan + &s.install("demo").uninstall("demo", 1) + &s.warnings("TeardownFailed");
        assert_has(&shown, &["withheld, since", "To finish by hand"]);
        assert!(
            !["aHVudGVyMg", "hunter2", "not-base64", "swordfish"].iter().any(|value| shown.contains(value)),
            "{shown}"
        );
    }
}
