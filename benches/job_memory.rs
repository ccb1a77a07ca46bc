//! The most memory that a Job's processes hold together, on the test control plane.

// The benchmark uses a part of the harness.
#[allow(dead_code, unused_imports)]
#[path = "../tests/cluster/harness/mod.rs"]
mod harness;
#[path = "../tests/support/mod.rs"]
mod support;

use std::time::Instant;

use harness::{Scenario, eventually};
use serde_json::json;
use support::testdata;

const LARGE: usize = 500_000;

fn main() {
    println!("| work | memory | time |\n|---|---|---|");
    let s = Scenario::new("helm4");
    s.config_maps("large", 300, LARGE);
    for count in [10, 40] {
        let names = s.config_maps("named", count, 0);
        delete(&s, &format!("{count} ConfigMaps by name, beside 300 of 500 kB"), &format!("names: {names:?}"), "named");
    }
    s.config_maps("labelled", 40, 0);
    delete(&s, "40 ConfigMaps by label, beside 300 of 500 kB", "selector: {set: labelled}", "labelled");
    s.kubectl("label configmaps -l set=large app.kubernetes.io/managed-by=Helm");
    let own = harness::object("v1", "ConfigMap", "own", "");
    s.chart(&own, "preDelete:\n- delete: {apiVersion: v1, kind: ConfigMap, fromInput: true}").install("demo");
    let started = start_measuring(&s);
    s.uninstall("demo", 0);
    print_peak(&s, "delete a chart's one ConfigMap with `fromInput`, beside 300 of 500 kB of other releases", started);
    s.config_maps("one", 1, 0);
    delete(&s, "one ConfigMap by `namePattern`, beside 300 of 500 kB", "namePattern: one-.*", "one");
    s.kubectl("delete configmaps -l set=large --wait=false");
    for count in [2000, 20_000] {
        s.config_maps("small", count, 0);
        delete(&s, &format!("{count} empty ConfigMaps"), "selector: {set: small}", "small");
    }
    for count in [200, 2000] {
        s.config_maps("chosen", count, LARGE);
        delete(&s, &format!("{count} ConfigMaps of 500 kB"), "selector: {set: chosen}", "chosen");
    }
    sweep();
}

fn start_measuring(s: &Scenario) -> Instant {
    s.plane.peak_memory.lock().unwrap().insert(s.namespace.clone(), 0);
    Instant::now()
}

fn print_peak(s: &Scenario, title: &str, started: Instant) {
    let kilobytes = s.plane.peak_memory.lock().unwrap().remove(&s.namespace).unwrap();
    assert!(kilobytes > 0, "no pod was measured for: {title}");
    println!("| {title} | {} MB | {:.0} s |", kilobytes * 1024 / 1_000_000, started.elapsed().as_secs_f64());
}

/// `set` is the label of the ConfigMaps that `target` must take.
fn delete(s: &Scenario, title: &str, target: &str, set: &str) {
    let spec = format!("postDelete:\n- delete: {{apiVersion: v1, kind: ConfigMap, {target}}}");
    s.chart("", &spec).install("demo");
    let started = start_measuring(s);
    s.helm("uninstall demo").ok();
    print_peak(s, &format!("delete {title}"), started);
    assert_eq!(s.find(&format!("configmaps -l set={set}")), [""; 0]);
}

fn sweep() {
    let s = Scenario::new("helm4");
    for index in 0..300 {
        let labels = json!({"owner": "helm", "name": format!("shop-{index}"), "status": "deployed", "version": "1"});
        let metadata = json!({"name": format!("sh.helm.release.v1.shop-{index}.v1"), "labels": labels});
        let secret = json!({"metadata": metadata, "stringData": {"release": "x".repeat(LARGE)}});
        s.plane.api.create(&format!("/api/v1/namespaces/{}/secrets", s.namespace), &secret).unwrap();
    }
    let objects = s.render("", &testdata("janitor/teardown.yaml").replace("[dev]", &format!("[{}]", s.namespace)));
    s.apply(&objects);
    let started = start_measuring(&s);
    s.kubectl("create job run --from=cronjob/janitor");
    let mut log = String::new();
    eventually("the sweep has ended", || {
        log += &s.take_log();
        !log.is_empty()
    });
    assert_eq!(log.matches("kept: nothing marks it").count(), 300, "{log}");
    print_peak(&s, "a janitor's sweep over 300 releases of 500 kB", started);
}
