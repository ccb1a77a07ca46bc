//! A `preDelete` Job that waits for child HelmReleases holds one of the four workers that those children need.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use serde_json::{Value, json};

use super::shop::OPERATOR;
use crate::{
    harness::{Flux, HelmRelease, Scenario},
    support::{Run, assert_has, teardown},
};

const GAVE_WORKER_BACK: &str = "giving Flux's worker back";
const FORCED: &str = "finalizers were removed by force";
const CHILDREN: &str = "selector: example.com/parent=$(release)";

/// Publishes a chart without a teardown, and gives the `spec` of a HelmRelease of it.
fn publish_leaf(s: &Scenario) -> Value {
    s.folder.chart("leaf", OPERATOR);
    Flux::publish(s, "leaf")
}

/// The same for a chart that holds the HelmRelease `RELEASE-child`, and has these `preDelete` steps.
fn publish_parent(s: &Scenario, chart: &str, child_spec: &Value, steps: &str) -> Value {
    let mut child = HelmRelease::manifest("{{ .Release.Name }}-child", child_spec);
    child["metadata"]["labels"] = json!({"example.com/parent": "{{ .Release.Name }}"});
    s.folder.chart(chart, &format!("{OPERATOR}---\n{}", serde_yaml::to_string(&child).unwrap()));
    s.folder.write(&format!("{chart}/teardown.yaml"), teardown(&format!("preDelete:\n{steps}")));
    s.folder.cli(&format!("chart {chart}")).run().ok();
    let mut spec = Flux::publish(s, chart);
    // An install that waited for its child would hold a worker too.
    spec["install"] = json!({"disableWait": true});
    spec
}

/// The HelmReleases `demo` and `demo-child`, both ready.
fn install_family<'s>(s: &'s Scenario, child_values: Value, steps: &str) -> [HelmRelease<'s>; 2] {
    let mut child_spec = publish_leaf(s);
    child_spec["values"] = child_values;
    let parent = HelmRelease::create(s, "demo", &publish_parent(s, "parent", &child_spec, steps));
    let child = HelmRelease::named(s, "demo-child");
    parent.await_ready();
    child.await_ready();
    [parent, child]
}

/// A HelmRelease whose finalizer was forced would leave both its objects and Helm's record.
#[track_caller]
fn assert_all_were_uninstalled(s: &Scenario, log: &str) {
    let mut left = s.find("helmreleases,configmaps,secrets");
    left.retain(|name| name != "configmap/kube-root-ca.crt");
    assert_eq!(left, [""; 0], "log:\n{log}");
    assert!(!log.contains(FORCED), "{log}");
}

#[test]
fn five_parents_end_on_four_workers_and_force_no_healthy_child() {
    // Other tests would take workers.
    let flux = Flux::start();
    let (s, neighbour) = (flux.scenario(), flux.scenario());
    // On a loaded machine even a healthy child can take longer than the default timeout.
    let step = format!("- deleteHelmReleases: {{{CHILDREN}, onTimeout: removeFinalizers}}\ntimeout: 15m");
    // Only the deletion is under test, and on a loaded machine one of these sixteen installs can fail.
    let with_retries = |mut spec: Value| {
        spec["install"]["remediation"] = json!({"retries": 2});
        spec
    };
    let child_spec = with_retries(publish_parent(&s, "child", &with_retries(publish_leaf(&s)), &step));
    let parent_spec = with_retries(publish_parent(&s, "parent", &child_spec, &step));
    let unrelated_spec = with_retries(publish_leaf(&neighbour));
    let names = ["a", "b", "c", "d", "e"];
    let parents = names.map(|name| HelmRelease::create(&s, name, &parent_spec));
    for name in names {
        for suffix in ["", "-child", "-child-child"] {
            HelmRelease::named(&s, &format!("{name}{suffix}")).await_ready();
        }
    }

    let deleted = Instant::now();
    for parent in &parents {
        parent.delete();
    }
    parents[0].await_that("and the others hold every worker", || s.find("jobs").len() >= 4);
    let created = Instant::now();
    HelmRelease::create(&neighbour, "unrelated", &unrelated_spec).await_ready();
    let delay = created.elapsed();
    for parent in &parents {
        parent.await_gone();
    }
    let (total, log) = (deleted.elapsed(), s.take_log());
    let returned = log.matches(GAVE_WORKER_BACK).count();
    println!(
        "five parents went in {total:.0?}, and an unrelated HelmRelease took {delay:.0?}; \
         {returned} Jobs gave their worker back"
    );
    assert_all_were_uninstalled(&s, &log);
    assert!(returned > 0, "{log}");
}

#[test]
fn a_slow_child_outlasts_a_job_that_gives_its_worker_back() {
    let s = Flux::shared().scenario();
    let step = format!("- deleteHelmReleases: {{{CHILDREN}, onTimeout: removeFinalizers}}");
    let [parent, child] = install_family(&s, json!({}), &step);
    // Flux waits until the child's objects are gone.
    let set_finalizers = |list: &str| {
        s.kubectl(&format!(
            r#"patch configmap demo-child-operator --type merge -p {{"metadata":{{"finalizers":{list}}}}}"#
        ))
    };
    set_finalizers(r#"["example.com/slow"]"#);
    let mut log = String::new();
    parent.delete().await_that("has run a Job", || {
        log += &s.take_log();
        !log.is_empty()
    });
    assert_has(&log, &[GAVE_WORKER_BACK]);
    sleep(Duration::from_secs(5));
    assert!(child.exists(), "{log}");

    set_finalizers("null");
    parent.await_gone();
    log += &s.take_log();
    assert_all_were_uninstalled(&s, &log);
    assert_has(&log, &["Teardown complete"]);
}

#[test]
fn a_stuck_child_is_forced_only_after_the_whole_timeout() {
    const TIMEOUT: Duration = Duration::from_secs(50);
    let s = Flux::shared().scenario();
    let step = format!("- deleteHelmReleases: {{{CHILDREN}, timeout: {TIMEOUT:?}, onTimeout: removeFinalizers}}");
    let [parent, child] = install_family(&s, json!({"failsAt": "pre-delete"}), &step);
    let deleted = Instant::now();
    parent.delete();
    child.await_gone();
    let waited = deleted.elapsed();
    parent.await_gone();
    let log = s.take_log();
    assert!(waited >= TIMEOUT, "forced after {waited:?}:\n{log}");
    assert_has(&log, &[GAVE_WORKER_BACK, FORCED]);
    assert!(!log.contains("Teardown complete"), "{log}");
}

#[test]
fn the_log_gives_a_stuck_childs_condition_and_suspending_frees_it() {
    let s = Flux::shared().scenario();
    let step = format!("- deleteHelmReleases: {{{CHILDREN}, timeout: 15s}}");
    let [parent, child] = install_family(&s, json!({"failsAt": "pre-delete"}), &step);
    child.delete().await_failed_uninstall();
    parent.delete().await_failed_uninstall();
    assert_has(&s.take_log(), &["demo-child", "Helm uninstall failed", "suspend"]);

    child.change(json!({"suspend": true})).await_gone();
    parent.await_gone();
    assert_has(&s.take_log(), &["Teardown complete"]);
}

#[test]
fn the_log_names_the_helm_chart_that_a_suspended_child_leaves() {
    let s = Flux::shared().scenario();
    let steps = format!("- suspendHelmReleases: {{{CHILDREN}}}\n- deleteHelmReleases: {{{CHILDREN}}}");
    let [parent, _] = install_family(&s, json!({}), &steps);
    parent.delete().await_gone();
    let helm_chart = format!("{}-demo-child", s.namespace);
    assert_eq!(s.find("helmcharts"), [format!("helmchart/{helm_chart}")]);
    assert_eq!(s.find("configmap demo-child-operator").len(), 1);
    assert_has(&s.take_log(), &["HelmChart", &helm_chart]);
}
