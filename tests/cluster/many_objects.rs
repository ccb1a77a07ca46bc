//! Many objects, slow deletes, large neighbours and odd names.

use std::{collections::BTreeSet, time::Duration};

use serde_json::{Value, json};

use crate::{
    CONTROL_PLANE,
    harness::{Fault, Proxy, Scenario, data_volume, eventually, object},
    remains,
    support::{assert_has, documents, items, name_of, of_kind},
};

const KEEP: &str = "helm.sh/resource-policy=keep";

fn delete(set: &str, more: &str) -> String {
    format!("- delete: {{apiVersion: v1, kind: ConfigMap, selector: {{set: {set}}}, {more}}}\n")
}

fn slow_down_deletes(s: &Scenario, part_of_path: &'static str, milliseconds: u64) -> Proxy {
    s.inject(move |call| call.is("DELETE", part_of_path).then_some(Fault::Delay(Duration::from_millis(milliseconds))))
}

#[test]
fn each_step_keeps_its_own_time_and_the_log_says_what_is_left() {
    let s = Scenario::new("helm4");
    s.config_maps("slow", 250, 0);
    s.config_maps("quick", 3, 0);
    s.kubectl(&format!("annotate configmap slow-0249 {KEEP}"));
    slow_down_deletes(&s, "/slow-", 300);
    // All the slow deletes would take longer than the Job's deadline.
    let steps = delete("slow", "timeout: 5s, onTimeout: continue") + &delete("quick", "timeout: 10s");
    let log =
        s.chart(CONTROL_PLANE, &format!("timeout: 20s\npostDelete:\n{steps}")).install("demo").uninstall("demo", 0);
    assert_eq!(s.find("configmaps -l set=quick"), [""; 0]);
    let left = s.find("configmaps -l set=slow").len();
    assert!((200..250).contains(&left), "{left}");
    assert_has(&log, &["going on", "(249 in all)", "and more", "Teardown ended with work left undone"]);
    assert!(!log.contains("complete") && log.lines().count() < 25, "{log}");

    s.follow(&log, "To finish by hand: ");
    assert_eq!(s.find("configmaps -l set=slow"), ["configmap/slow-0249"]);
}

#[test]
fn an_object_that_changes_during_a_long_step_is_not_deleted() {
    let s = Scenario::new("helm3");
    s.config_maps("map", 40, 0);
    let proxy = slow_down_deletes(&s, "/configmaps/", 400);
    let log = s.chart(CONTROL_PLANE, &format!("postDelete:\n{}", delete("map", ""))).install("demo").uninstall_during(
        0,
        || {
            eventually("the deletes have begun", || proxy.faults() > 0);
            s.kubectl(&format!("annotate configmap map-0038 {KEEP}"));
            s.kubectl("label configmap map-0039 set=other --overwrite");
        },
    );
    assert_eq!(s.find("configmaps -l set"), ["configmap/map-0038", "configmap/map-0039"]);
    assert!(log.matches("left to delete").count() > 1 && log.contains("Teardown complete"), "{log}");
}

#[test]
fn a_disk_whose_claim_is_marked_or_that_is_relabelled_during_the_step_stays() {
    let s = Scenario::new("helm4");
    (10..44).for_each(|index| s.disk(&format!("disk-{index}"), "demo"));
    let proxy = slow_down_deletes(&s, "/datavolumes/", 400);
    let steps = "postDelete:\n- deleteDataVolumes: {selector: cluster.x-k8s.io/cluster-name=demo}";
    s.chart(CONTROL_PLANE, steps).install("demo").uninstall_during(0, || {
        eventually("the deletes have begun", || proxy.faults() > 0);
        s.kubectl(&format!("annotate pvc disk-42 {KEEP}"));
        s.kubectl("label datavolume disk-43 cluster.x-k8s.io/cluster-name=other --overwrite");
    });
    assert_eq!(s.find("datavolumes"), ["datavolume/disk-42", "datavolume/disk-43"]);
    assert_eq!(s.find("pvc").len(), 2);
}

#[test]
fn slow_deletes_of_objects_that_linger_reach_them_all() {
    let s = Scenario::new("helm4");
    for index in 0..30 {
        let mut volume = data_volume(&format!("disk-{index}"), "demo");
        volume["metadata"]["finalizers"] = json!(["example.com/stuck"]);
        s.data_volume(&volume, &Value::Null);
    }
    let proxy = slow_down_deletes(&s, "/datavolumes/", 300);
    let path = format!("/apis/cdi.kubevirt.io/v1beta1/namespaces/{}/datavolumes", s.namespace);
    let is_being_deleted = |volume: &&Value| volume["metadata"]["deletionTimestamp"].is_string();
    let steps = "postDelete:\n- deleteDataVolumes: {all: true}";
    // None goes until the Job has reached the last, however long a busy machine takes over that.
    s.chart(CONTROL_PLANE, steps).install("demo").uninstall_during(0, || {
        eventually("all are being deleted", || s.plane.api.list(&path).iter().filter(is_being_deleted).count() == 30);
        for index in 0..30 {
            s.plane.api.patch(&format!("{path}/disk-{index}"), &json!({"metadata": {"finalizers": null}})).unwrap();
        }
    });
    assert_eq!(s.find("datavolumes"), [""; 0]);
    assert!(proxy.faults() < 40, "{} deletes", proxy.faults());
}

#[test]
fn what_a_selector_or_a_few_names_leave_out_is_never_fetched() {
    const LARGE: usize = 300_000;
    let s = Scenario::new("helm4");
    s.config_maps("neighbour", 8, LARGE);
    let few = s.config_maps("few", 2, 0);
    s.config_maps("labelled", 2, 0);
    let by_name = format!("- delete: {{apiVersion: v1, kind: ConfigMap, names: {few:?}}}\n");
    let proxy = s.inject(|_| None);
    s.chart(CONTROL_PLANE, &format!("postDelete:\n{by_name}{}", delete("labelled", "")))
        .install("demo")
        .uninstall("demo", 0);
    assert_eq!(s.find("configmaps -l set").len(), 8);
    let largest = proxy.calls().into_iter().max_by_key(|call| call.answer_bytes).unwrap();
    assert!(largest.answer_bytes < LARGE as u64, "{largest:?}");
}

#[test]
fn thousands_of_names_work_up_to_the_limit() {
    let s = Scenario::new("helm4");
    let mut names: Vec<String> = (0..3000).map(|index| format!("$(release)-one-of-many-{index:04}")).collect();
    names.extend(s.config_maps("map", 50, 0));
    s.config_maps("neighbour", 2, 0);
    s.chart(CONTROL_PLANE, &format!("postDelete:\n- delete: {{apiVersion: v1, kind: ConfigMap, names: {names:?}}}"));
    let too_long = s.helm(&format!("install {} ./shop", "r".repeat(30))).exits(1);
    assert_has(&too_long.stderr, &["a pod cannot start with more than 131071"]);
    s.install("demo").uninstall("demo", 0);
    assert_eq!(s.find("configmaps -l set"), ["configmap/neighbour-0000", "configmap/neighbour-0001"]);
}

#[test]
fn any_legal_name_stands_for_its_own_object_alone() {
    let s = Scenario::new("helm3");
    let path = format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{}/roles", s.namespace);
    let create = |name: &str, more: Value| {
        let mut metadata = json!({"name": name, "labels": {"set": "odd"}});
        metadata.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
        s.plane.api.create(&path, &json!({"metadata": metadata})).unwrap();
    };
    let left = || s.plane.api.list(&path).iter().map(|role| name_of(role).to_owned()).collect::<Vec<_>>();
    let odd = [
        "a b",
        "a\nb",
        "a\tb",
        "--all",
        "*",
        "é\u{85}",
        "$(b)",
        "a\\",
        "\"name\":\"a\",\"namespace\":\"",
        "a,b=c",
        " deleted=2",
    ];
    odd.iter().for_each(|name| create(name, Value::Null));
    ["a", "b"].iter().for_each(|name| create(name, json!({"labels": {"name": "a"}})));
    create("b a", json!({"annotations": {"helm.sh/resource-policy": "keep"}}));
    let refused = "b'; b\n$(b)";
    create(refused, Value::Null);
    s.inject(|call| call.is("DELETE", "/roles/b%27").then_some(Fault::Status(403)));

    let step = "- delete: {apiVersion: rbac.authorization.k8s.io/v1, kind: Role, selector: {set: odd}, timeout: 4s}";
    let log = s.chart(CONTROL_PLANE, &format!("postDelete:\n{step}")).install("demo").uninstall("demo", 1);
    assert_eq!(left(), ["a", "b", "b a", refused], "{log}");
    assert_has(&log, &[&remains(&s, "Role", r"b\x27;\x20b\n$(b)")]);
    s.follow(&log, "To finish by hand: ");
    assert_eq!(left(), ["a", "b", "b a"]);
}

#[test]
fn a_charts_own_objects_are_found_among_large_ones_of_other_releases_a_page_at_a_time() {
    let s = Scenario::new("helm3");
    s.config_maps("neighbour", 30, 500_000);
    s.kubectl("label configmaps -l set=neighbour app.kubernetes.io/managed-by=Helm");
    let own = ["a", "neighbour-0020-own", "z"].map(|name| object("v1", "ConfigMap", name, "")).concat();
    let mut later_pages = 0;
    let proxy = s.inject(move |call| {
        later_pages += usize::from(call.is("GET", "continue="));
        (call.is("GET", "continue=") && later_pages == 2).then_some(Fault::Status(500))
    });
    s.chart(&own, "preDelete:\n- delete: {apiVersion: v1, kind: ConfigMap, fromInput: true}")
        .install("demo")
        .uninstall("demo", 0);
    let calls = proxy.calls();
    let deleted = calls.iter().filter(|call| call.method == "DELETE").filter_map(|call| call.path.rsplit('/').next());
    let deleted = deleted.filter(|name| !name.contains("-teardown-"));
    assert_eq!((deleted.collect::<Vec<_>>(), proxy.faults()), (vec!["a", "neighbour-0020-own", "z"], 1));
}

#[test]
fn many_secrets_go_by_name_without_the_right_to_read_the_others() {
    let s = Scenario::new("helm4");
    let names: Vec<String> = (0..35).map(|index| format!("token-{index}")).collect();
    s.apply(&["token-0", "token-34", "token-35"].map(|name| object("v1", "Secret", name, "")).concat());
    let steps = format!("preDelete:\n- delete: {{apiVersion: v1, kind: Secret, names: {names:?}}}");
    let hooks = s.chart(CONTROL_PLANE, &steps).install("demo").helm("get hooks demo").ok();
    let objects = documents(&hooks);
    let on_secrets =
        items(&of_kind(&objects, "Role")[0]["rules"]).iter().filter(|rule| rule["resources"][0] == "secrets");
    assert_eq!(on_secrets.map(|rule| items(&rule["resourceNames"]).len()).collect::<Vec<_>>(), [35]);
    s.uninstall("demo", 0);
    assert_eq!(s.find("secrets"), ["secret/token-35"]);
}

#[test]
fn objects_that_are_divided_among_processes_all_get_their_call_and_one_refusal_shows() {
    let s = Scenario::new("helm4");
    s.config_maps("map", 600, 0);
    let proxy = s.inject(|call| call.is("DELETE", "/map-0301").then_some(Fault::Status(403)));
    let patch = "- patch: {apiVersion: v1, kind: ConfigMap, selector: {set: map}, merge: {data: {a: b}}}\n";
    let log = s
        .chart(CONTROL_PLANE, &format!("preDelete:\n{patch}{}", delete("map", "")))
        .install("demo")
        .uninstall("demo", 1);
    assert_has(&log, &["an injected fault", &remains(&s, "ConfigMap", "map-0301")]);
    assert_eq!(s.find("configmaps -l set=map"), ["configmap/map-0301"]);
    let patched: BTreeSet<String> =
        proxy.calls().into_iter().filter(|call| call.is("PATCH", "/map-")).map(|call| call.path).collect();
    assert_eq!(patched.len(), 600);
}
