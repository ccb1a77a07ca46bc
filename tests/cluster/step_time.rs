//! How the Job's time is divided among its steps.

use std::{thread::sleep, time::Duration};

use crate::{
    CONTROL_PLANE,
    harness::{Scenario, eventually, helm_release, object},
    support::assert_has,
};

const SLOW: &str = "- delete: {apiVersion: v1, kind: ConfigMap, names: [slow]}\n";

fn add_slow_object(s: &Scenario) {
    s.apply(&object("v1", "ConfigMap", "slow", "finalizers: [example.com/hold]"));
}

#[test]
fn a_slow_first_step_of_ten_gets_far_more_than_a_tenth() {
    let s = Scenario::new("helm4");
    add_slow_object(&s);
    s.apply(&object("v1", "Secret", "last", ""));
    let later = "- delete: {apiVersion: v1, kind: Secret, names: [last]}\n".repeat(9);
    s.chart(CONTROL_PLANE, &format!("timeout: 90s\npreDelete:\n{SLOW}{later}")).install("demo");
    let log = s.uninstall_during(0, || {
        eventually("the Job waits", || !s.kubectl("get cm slow -o jsonpath={..deletionTimestamp}").is_empty());
        sleep(Duration::from_secs(15));
        s.kubectl(r#"patch cm slow --type=merge -p {"metadata":{"finalizers":null}}"#);
    });
    assert_has(&log, &["== 10/10 delete Secrets", "Teardown complete"]);
    assert_eq!(s.find("configmap/slow secret/last"), [""; 0]);
}

#[test]
fn a_step_that_never_ends_leaves_time_for_the_next() {
    let s = Scenario::new("helm3");
    add_slow_object(&s);
    s.apply(&object("v1", "Secret", "last", ""));
    let steps = format!("timeout: 16s\npostDelete:\n{SLOW}- delete: {{apiVersion: v1, kind: Secret, names: [last]}}");
    let log = s.chart(CONTROL_PLANE, &steps).install("demo").uninstall("demo", 1);
    assert_eq!(s.find("configmap/slow secret/last"), ["configmap/slow"], "{log}");
}

#[test]
fn a_helm_release_that_was_held_back_gets_time_before_it_loses_its_finalizer() {
    let s = Scenario::new("helm4");
    let releases = helm_release("top", "gone", "{dependsOn: [{name: base}]}") + &helm_release("base", "gate", "{}");
    let step = "preDelete:\n- deleteHelmReleases: {fromInput: true, timeout: 2s, onTimeout: removeFinalizers}";
    s.chart(&releases, step).install("demo").uninstall_during(0, || {
        eventually("its turn has come", || !s.kubectl("get hr base -o jsonpath={..deletionTimestamp}").is_empty());
        sleep(Duration::from_secs(4));
        s.kubectl("create configmap gate");
    });
    assert_eq!(s.take_events(), ["base: active, release present"]);
}
