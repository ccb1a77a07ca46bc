//! Calls that fail, an API server that restarts, a pod that is evicted, and a delete that is refused.

use std::time::Duration;

use serde_json::json;

use crate::{
    CONTROL_PLANE,
    harness::{
        Call, Fault, Plane, Remote, Scenario, at_random, claim, claim_volume, data_volume, eventually, helm_release,
        object, on_each_first_try, pod, rule,
    },
    remains,
    support::{Run, assert_has, testdata},
    tenant_chart, tenant_config, with_both_helms,
};

const DATA: &str = "helmreleases,datavolumes,persistentvolumeclaims";
const DELETE_MAPS: &str = "postDelete:\n- delete: {apiVersion: v1, kind: ConfigMap, selector: {set: map}}";

/// The main example, with five disks of its own and one of a sibling's.
fn install_tenant(s: &Scenario) {
    (0..5).for_each(|index| s.disk(&format!("disk-{index}"), "demo"));
    s.disk("sibling", "demo-eu");
    s.chart_with_config(&tenant_chart(), &tenant_config()).install("demo");
}

#[track_caller]
fn assert_only_the_sibling_stays(s: &Scenario, log: &str) {
    assert_eq!(s.find(DATA), ["datavolume/sibling", "persistentvolumeclaim/sibling"], "{log}");
    let mut events = s.take_events();
    events.sort();
    assert_eq!(events, ["demo-cilium: suspended, release present", "demo-csi: suspended, release present"]);
    assert_eq!((log.matches("Teardown complete").count(), s.hook_objects().len()), (2, 0), "{log}");
}

with_both_helms! {
    fn one_call_in_five_fails(s) {
        install_tenant(&s);
        let proxy = s.inject(at_random(s.helm.bytes().map(u64::from).sum(), 5));
        assert_only_the_sibling_stays(&s, &s.uninstall("demo", 0));
        assert!(proxy.faults() > 3);
    }

    fn an_evicted_pod_is_replaced(s) {
        s.config_maps("map", 6, 0);
        // The first pod deletes two, and then waits for its end.
        let proxy = s.inject(nth_to(3..=3, |call| call.is("DELETE", "/configmaps/"), Fault::Hang));
        let log = s.chart(CONTROL_PLANE, DELETE_MAPS).install("demo").uninstall_during(0, || {
            eventually("the pod is at work", || proxy.faults() == 1);
            s.evict_running_pod();
        });
        assert_eq!((log.matches("== 1/1 delete").count(), log.matches("Teardown complete").count()), (2, 1), "{log}");
        assert_eq!((s.find("configmaps -l set=map").len(), s.hook_objects().len()), (0, 0));
    }
}

/// Gives `fault` to these of the calls that `is_such` picks, counted from 1.
fn nth_to(
    numbers: std::ops::RangeInclusive<usize>,
    is_such: fn(&Call) -> bool,
    fault: Fault,
) -> impl FnMut(&Call) -> Option<Fault> + Send {
    let mut count = 0;
    move |call| {
        count += usize::from(is_such(call));
        (is_such(call) && numbers.contains(&count)).then_some(fault)
    }
}

#[test]
fn every_call_of_the_main_example_fails_once() {
    let s = Scenario::new("helm4");
    install_tenant(&s);
    let proxy = s.inject(on_each_first_try());
    assert_only_the_sibling_stays(&s, &s.uninstall("demo", 0));
    for (method, path) in
        [("GET", "/apis?"), ("GET", "/apis/cdi.kubevirt.io"), ("PATCH", "demo-csi"), ("DELETE", "disk-4")]
    {
        assert!(proxy.calls().iter().any(|call| call.is(method, path) && call.fault.is_some()), "{method} {path}");
    }
}

#[test]
fn every_call_of_the_guards_and_the_other_steps_fails_once() {
    let s = Scenario::new("helm3");
    let mut stuck = data_volume("stuck", "demo");
    stuck["metadata"]["finalizers"] = json!(["example.com/stuck"]);
    s.data_volume(&stuck, &json!({}));
    let spec = "owner: {apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, name: gone}\nwhenUnsure: run\n\
                preDelete:\n- requireAbsent: {apiVersion: example.com/v1, kind: Mouse, resource: mice, all: true}\n\
                - deleteHelmReleases: {fromInput: true}\n\
                postDelete:\n- deleteHookLeftovers: {}\n\
                - deleteDataVolumes: {names: [stuck], timeout: 10s, onTimeout: removeFinalizers}";
    let hook = object("v1", "Secret", "{{ .Release.Name }}-setup", "annotations: {helm.sh/hook: pre-install}");
    s.chart(&(tenant_chart() + &hook), spec).install("demo").inject(on_each_first_try());
    let log = s.uninstall("demo", 0);
    assert_eq!((s.find(DATA).len(), s.find("secrets").len()), (0, 0), "{log}");
}

#[test]
fn every_call_to_another_cluster_fails_once() {
    let (s, remote) = (Scenario::new("helm4"), Remote::shared());
    remote.config_maps("map", 3, 0);
    let proxy = crate::harness::Proxy::start(&remote.plane, on_each_first_try());
    remote.admit_through(proxy.port, &s, &json!([rule("", "configmaps", "list delete")]));
    let keys = format!("}}, namespace: {}, cluster: {{secret: demo-kubeconfig, key: value}}}}", remote.namespace);
    s.chart(CONTROL_PLANE, &DELETE_MAPS.replace("}}", &keys)).install("demo").uninstall("demo", 0);
    assert_eq!(remote.find("configmaps -l set=map"), [""; 0]);
    assert!(proxy.faults() >= 5);
}

#[test]
fn a_call_that_hangs_and_a_type_that_is_missing_for_a_moment_are_outlasted() {
    let s = Scenario::new("helm4");
    s.disk("disk", "demo");
    let mut rules = [
        nth_to(1..=2, |call| call.path == "/apis/cdi.kubevirt.io", Fault::Status(404)),
        nth_to(1..=1, |call| call.is("GET", "/datavolumes"), Fault::Hang),
        nth_to(1..=1, |call| call.is("DELETE", "/datavolumes/"), Fault::Hang),
    ];
    let proxy = s.inject(move |call| rules.iter_mut().find_map(|rule| rule(call)));
    s.chart(CONTROL_PLANE, "postDelete:\n- deleteDataVolumes: {names: [disk]}").install("demo").uninstall("demo", 0);
    assert_eq!((proxy.faults(), s.find(DATA).len()), (4, 0));
}

#[test]
fn a_restart_of_the_api_server_is_outlasted() {
    let s = Scenario::on(Plane::start(true, &[]), "helm3");
    s.apply(&helm_release("addon", "gate", "{}"));
    s.disk("disk", "demo");
    let steps = "postDelete:\n- deleteHelmReleases: {names: [addon]}\n- deleteDataVolumes: {names: [disk]}";
    let log = s.chart(CONTROL_PLANE, steps).install("demo").uninstall_during(0, || {
        eventually("the Job waits", || !s.kubectl("get hr addon -o jsonpath={..deletionTimestamp}").is_empty());
        s.plane.restart_api_server(4);
        s.kubectl("create configmap gate");
    });
    assert_has(&log, &["will try again after", "refused", "Teardown complete"]);
    assert_eq!(s.find(DATA), [""; 0]);
}

#[test]
fn a_guard_that_gets_no_answer_deletes_nothing() {
    let owner = testdata("owner/teardown.yaml").replace("  owner:", "  timeout: 4s\n  owner:");
    let absent = crate::support::teardown(
        "timeout: 4s\npreDelete:\n- requireAbsent: {apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, all: true}\n\
         - delete: {apiVersion: v1, kind: PersistentVolumeClaim, names: [data]}",
    );
    for config in [owner, absent] {
        let s = Scenario::new("helm4");
        s.apply(&claim("data", "{app.kubernetes.io/instance: demo}"));
        let proxy = s.inject(|call| call.is("GET", "/helmreleases").then_some(Fault::Status(500)));
        assert_has(
            &s.chart_with_config(CONTROL_PLANE, &config).install("demo").uninstall("demo", 1),
            &["an injected fault"],
        );
        assert!(proxy.faults() > 1 && s.calls_of_steps().iter().all(|call| call["verb"] != "delete"));
        assert_eq!(s.find("pvc"), ["persistentvolumeclaim/data"]);
    }
}

#[test]
fn a_fault_that_lasts_is_no_timeout_to_go_on_after() {
    let s = Scenario::new("helm4");
    s.config_maps("map", 1, 0);
    s.inject(|call| call.is("DELETE", "/configmaps/").then_some(Fault::Status(500)));
    let spec = DELETE_MAPS.replace("}}", "}, timeout: 3s, onTimeout: continue}");
    let log = s.chart(CONTROL_PLANE, &spec).install("demo").uninstall("demo", 1);
    assert_has(&log, &["an injected fault", &remains(&s, "ConfigMap", "map-0000")]);
}

#[test]
fn one_refused_delete_leaves_one_object() {
    let s = Scenario::new("helm3");
    s.config_maps("map", 30, 0);
    s.refuse("DELETE", "configmaps", "oldObject.metadata.name != 'map-0002'", "it is precious");
    eventually("the policy holds", || s.client("kubectl", "delete cm map-0002 --dry-run=server").run().code != 0);
    // Helm would give up before this step's time is up, so the refusal has to end it.
    let log = s.chart(CONTROL_PLANE, DELETE_MAPS).install("demo").uninstall("demo", 1);
    assert_eq!(s.find("configmaps -l set=map"), ["configmap/map-0002"]);
    assert_has(&log, &["error: the API server refuses", "it is precious", &remains(&s, "ConfigMap", "map-0002")]);
    assert_eq!((log.matches("remains: ").count(), log.matches("complete").count()), (1, 0), "{log}");
}

#[test]
fn a_delete_that_takes_longer_than_a_round_gets_its_time() {
    let s = Scenario::new("helm4");
    s.config_maps("map", 1, 0);
    s.inject(|call| call.is("DELETE", "/configmaps/").then_some(Fault::Delay(Duration::from_secs(7))));
    s.chart(CONTROL_PLANE, DELETE_MAPS).install("demo").uninstall("demo", 0);
    assert_eq!(s.find("configmaps -l set=map"), [""; 0]);
}

#[test]
fn removing_finalizers_leaves_a_volume_that_is_in_use_protected() {
    let s = Scenario::new("helm4");
    for name in ["in-use", "idle"] {
        s.data_volume(&data_volume(name, "demo"), &json!({"finalizers": ["example.com/backup"]}));
    }
    s.apply(&pod("user", &[claim_volume("in-use")]));
    let steps = "postDelete:\n- deleteDataVolumes: {all: true, timeout: 3s, onTimeout: removeFinalizers}\n\
                 - delete: {apiVersion: v1, kind: PersistentVolumeClaim, all: true, timeout: 1s, onTimeout: removeFinalizers}";
    let steps = steps.replace("all: true", "all: true, includeInUse: true");
    let log = s.chart(CONTROL_PLANE, &steps).install("demo").uninstall("demo", 1);
    assert_eq!(s.find("datavolumes,pvc"), ["persistentvolumeclaim/in-use"], "{log}");
    assert_eq!(s.kubectl("get pvc in-use -o jsonpath={.metadata.finalizers[*]}"), "kubernetes.io/pvc-protection");
    assert_has(&log, &[&remains(&s, "PersistentVolumeClaim", "in-use")]);
    assert!(!log.contains("If nothing will clear"), "{log}");
}

#[test]
fn what_was_listed_before_an_outage_is_listed_again() {
    let s = Scenario::new("helm4");
    s.disk("disk", "demo");
    let proxy = s.inject(nth_to(1..=8, |call| call.is("GET", "/persistentvolumeclaims"), Fault::Status(500)));
    let steps = "postDelete:\n- deleteDataVolumes: {selector: cluster.x-k8s.io/cluster-name=demo}";
    s.chart(CONTROL_PLANE, steps).install("demo").uninstall_during(0, || {
        eventually("the DataVolume has been listed", || proxy.faults() > 0);
        s.kubectl("annotate datavolume disk helm.sh/resource-policy=keep");
    });
    assert_eq!(s.find(DATA), ["datavolume/disk", "persistentvolumeclaim/disk"]);
}

#[test]
fn a_claim_is_awaited_although_the_answer_to_the_delete_was_lost() {
    let s = Scenario::new("helm3");
    s.data_volume(&data_volume("disk", "demo"), &json!({"labels": {}, "finalizers": ["example.com/stuck"]}));
    s.inject(|call| call.is("DELETE", "/datavolumes/").then_some(Fault::LostAnswer));
    let steps = "postDelete:\n- deleteDataVolumes: {selector: cluster.x-k8s.io/cluster-name=demo, timeout: 5s}";
    let log = s.chart(CONTROL_PLANE, steps).install("demo").uninstall("demo", 1);
    assert_has(&log, &[&remains(&s, "PersistentVolumeClaim", "disk"), "describe KIND NAME"]);
}

/// Two namespaces, in the order in which a step takes them.
fn two_namespaces() -> [Scenario; 2] {
    let mut both = [Scenario::new("helm4"), Scenario::new("helm4")];
    both.sort_by(|a, b| a.namespace.cmp(&b.namespace));
    both
}

#[test]
fn a_refusal_in_one_namespace_does_not_spare_the_next() {
    let [s, next] = two_namespaces();
    let map = |s: &Scenario, name| object("v1", "ConfigMap", name, &format!("namespace: {}", s.namespace));
    let steps = "preDelete:\n- delete: {apiVersion: v1, kind: ConfigMap, fromInput: true, timeout: 4s}\n\
                 - delete: {apiVersion: v1, kind: Secret, names: [later]}";
    s.inject(|call| call.is("DELETE", "/refused").then_some(Fault::Status(403)));
    s.apply(&object("v1", "Secret", "later", ""));
    s.rendered_chart(&(map(&s, "refused") + &map(&next, "other")), steps).install("demo").uninstall("demo", 1);
    assert_eq!((s.find("configmap/refused secret/later").len(), next.find("configmap/other").len()), (2, 0));
}

#[test]
fn objects_whose_turn_comes_late_get_time_before_they_lose_their_finalizers() {
    let [s, next] = two_namespaces();
    let release = |s: &Scenario, cluster| {
        helm_release("addon", cluster, "{}").replace("  labels:", &format!("  namespace: {}\n  labels:", s.namespace))
    };
    let steps = "preDelete:\n- deleteHelmReleases: {fromInput: true, timeout: 2s, onTimeout: removeFinalizers}";
    s.rendered_chart(&(release(&s, "gone") + &release(&next, "slow")), steps).install("demo").uninstall_during(
        0,
        || {
            eventually("its turn has come", || {
                !next.kubectl("get hr addon -o jsonpath={..deletionTimestamp}").is_empty()
            });
            std::thread::sleep(Duration::from_secs(3));
            next.kubectl("create configmap slow");
        },
    );
    assert_eq!((s.take_events(), next.take_events()), (vec![], vec!["addon: active, release present".to_owned()]));
}

#[test]
fn a_delete_that_always_hangs_does_not_hold_up_the_others() {
    let s = Scenario::new("helm4");
    s.config_maps("map", 10, 0);
    s.inject(|call| call.is("DELETE", "/map-0001").then_some(Fault::Hang));
    let spec = DELETE_MAPS.replace("}}", "}, timeout: 30s}");
    assert_has(&s.chart(CONTROL_PLANE, &spec).install("demo").uninstall("demo", 1), &["kubectl delete gave no answer"]);
    assert_eq!(s.find("configmaps -l set=map"), ["configmap/map-0001"]);
}

#[test]
fn other_faults_do_not_add_up_to_a_missing_type() {
    let s = Scenario::new("helm3");
    s.disk("disk", "demo");
    let mut faults = [403, 403, 404, 500, 404, 503, 404].into_iter();
    s.inject(move |call| (call.path == "/apis/cdi.kubevirt.io").then(|| faults.next().map(Fault::Status))?);
    s.chart(CONTROL_PLANE, "postDelete:\n- deleteDataVolumes: {all: true}").install("demo").uninstall("demo", 0);
    assert_eq!(s.find(DATA), [""; 0]);
}

#[test]
fn a_type_that_goes_during_the_step_passes() {
    let s = Scenario::new("helm4");
    s.plane.define(["passing.example.com", "v1", "Widget", "widgets", "Namespaced"]);
    let plane = s.plane.clone();
    s.inject(move |call| {
        let definition = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/widgets.passing.example.com";
        if call.is("GET", "/widgets") && plane.api.delete(definition).is_some() {
            eventually("the type is gone", || plane.api.get("/apis/passing.example.com/v1/widgets").is_none());
        }
        None
    });
    let steps = "postDelete:\n- delete: {apiVersion: passing.example.com/v1, kind: Widget, all: true}";
    let log = s.chart(CONTROL_PLANE, steps).install("demo").uninstall("demo", 0);
    assert_has(&log, &["widgets.passing.example.com is not installed"]);
}

#[test]
fn a_built_in_type_is_never_taken_for_not_installed() {
    let s = Scenario::new("helm4");
    s.apply(&crate::harness::stateful_set("db"));
    let proxy = s.inject(nth_to(1..=5, |call| call.path == "/apis/apps", Fault::Status(404)));
    let step = "preDelete:\n- requireAbsent: {apiVersion: apps/v1, kind: StatefulSet, all: true}";
    assert_has(
        &s.chart(CONTROL_PLANE, step).install("demo").uninstall("demo", 1),
        &[&remains(&s, "StatefulSet", "db")],
    );
    assert_eq!(proxy.faults(), 5);
}

#[test]
fn no_command_is_offered_for_a_data_volume_whose_claim_could_not_be_read() {
    let s = Scenario::new("helm4");
    s.disk("disk", "demo");
    let proxy = s.inject(|call| call.is("GET", "/persistentvolumeclaims").then_some(Fault::Status(500)));
    let step = "postDelete:\n- deleteDataVolumes: {all: true, timeout: 1s}";
    let log = s.chart(CONTROL_PLANE, step).install("demo").uninstall("demo", 1);
    assert!(proxy.faults() > 0 && !log.contains("To finish by hand"), "{log}");
    assert_eq!(s.find(DATA).len(), 2);
}
