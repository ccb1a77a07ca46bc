//! `onError: continue` and `wait: false`.

use std::net::TcpListener;

use crate::{
    CONTROL_PLANE,
    harness::{Scenario, eventually, service, stateful_set},
    support::{assert_has, replaced, testdata},
    with_both_helms,
};

/// Installs the example, with a kubeconfig that leads to a port on which nothing listens.
fn install(s: &Scenario, config: &str) {
    let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port();
    s.kubeconfig_secret("value", &s.plane.kubeconfig_through(port, "token"));
    s.apply(&service("public", "{app.kubernetes.io/instance: demo}\n  finalizers: [example.com/slow]", "ClusterIP"));
    s.chart_with_config(CONTROL_PLANE, &config.replace("10s", "3s")).install("demo");
}

fn is_being_deleted(s: &Scenario) -> bool {
    !s.kubectl("get service public -o jsonpath={.metadata.deletionTimestamp}").is_empty()
}

with_both_helms! {
    fn neither_a_dead_cluster_nor_a_slow_finalizer_holds_the_uninstall(s) {
        install(&s, &testdata("best-effort/teardown.yaml"));
        let hooks = s.helm("get hooks demo").ok();
        let log = s.uninstall("demo", 0);
        assert_has(&log, &["is unreachable", "going on, as onError says", "not waiting for: Service", "work left undone"]);
        assert!(is_being_deleted(&s) && !log.contains("Teardown complete"), "{log}");
        s.assert_rights_were_exact(&hooks);
    }
}

#[test]
fn without_on_error_a_dead_cluster_stops_the_uninstall_and_the_log_names_that_key() {
    let s = Scenario::new("helm4");
    install(&s, &replaced(&testdata("best-effort/teardown.yaml"), "onError", "onTimeout"));
    assert_has(&s.uninstall("demo", 1), &["is unreachable", "onError: continue"]);
    assert!(!is_being_deleted(&s));
}

#[test]
fn without_waiting_a_replacement_is_not_chased() {
    let s = Scenario::new("helm4");
    s.apply(&stateful_set("db"));
    eventually("the pods exist", || s.find("pods").len() == 2);
    s.apply(&service("held", "{a: b}\n  finalizers: [example.com/slow]", "ClusterIP"));
    let steps = "preDelete:\n- delete: {apiVersion: v1, kind: Pod, selector: {app.kubernetes.io/instance: db}, wait: false}\n\
                 - delete: {apiVersion: v1, kind: Service, names: [held], wait: false}";
    let log = s.chart(CONTROL_PLANE, steps).install("demo").uninstall("demo", 0);
    assert_has(&log, &["Teardown done, without waiting"]);
    assert_eq!(s.calls_of_steps().iter().filter(|call| call["verb"] == "delete").count(), 3);
}
