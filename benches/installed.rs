//! The commands that list a whole cluster, beside one `kubectl get` of all types.

// The benchmark uses a part of the harness.
#[allow(dead_code, unused_imports)]
#[path = "../tests/cluster/harness/mod.rs"]
mod harness;
#[path = "../tests/support/mod.rs"]
mod support;

use harness::{Plane, Scenario, object, stateful_set};
use serde_json::json;
use support::Run;

fn main() {
    let s = Scenario::on(Plane::start(true, &[]), "helm4");
    s.folder.chart("shop", &(stateful_set("db") + &object("v1", "ConfigMap", "own", "")));
    s.install("demo");
    println!("| cluster | command | time | memory |\n|---|---|---|---|");
    measure(&s, "empty");

    let others: Vec<Scenario> = (0..20).map(|_| s.neighbour()).collect();
    for other in &others {
        other.config_maps("small", 490, 20);
        other.config_maps("large", 10, 500_000);
        for index in 0..500 {
            let metadata =
                json!({"name": format!("mouse-{index}"), "labels": {"app": "mice", "number": index.to_string()}});
            let mouse = json!({"apiVersion": "example.com/v1", "kind": "Mouse", "metadata": metadata});
            s.plane.api.create(&format!("/apis/example.com/v1/namespaces/{}/mice", other.namespace), &mouse).unwrap();
        }
    }
    measure(&s, "20,000 objects, 100 MB");

    // Where `kubectl apply` keeps its copy of an object.
    let path = format!("/api/v1/namespaces/{}/configmaps", others[0].namespace);
    for index in 0..500 {
        let metadata = json!({"name": format!("applied-{index}"), "annotations": {"copy": "x".repeat(200_000)}});
        s.plane.api.create(&path, &json!({"metadata": metadata})).unwrap();
    }
    measure(&s, "and 100 MB of annotations");
}

fn measure(s: &Scenario, cluster: &str) {
    let types = s.plane.kubectl("api-resources --verbs=list,delete -o name").trim().replace('\n', ",");
    let commands = [
        ("kubectl get TYPES -A", 3),
        ("kubectl get TYPES -A -o name", 3),
        ("krm-teardown plan --installed demo -n NAMESPACE", 3),
        ("krm-teardown leftovers -A", 3),
        ("krm-teardown verify shop --context test", 1),
    ];
    for (command, runs) in commands {
        let line = command.replace("TYPES", &types).replace("NAMESPACE", &s.namespace);
        let run = |_| {
            let ran = s.shell(&format!("/usr/bin/time --quiet -o memory -f %M {line} >/dev/null")).run();
            assert!(ran.code < 2, "{}", ran.stderr);
            (ran.took, s.folder.read("memory").trim().parse::<u64>().unwrap() / 1000)
        };
        let mut results: Vec<_> = (0..runs).map(run).collect();
        results.sort();
        let (time, megabytes) = results[runs / 2];
        println!("| {cluster} | `{command}` | {:.2} s | {megabytes} MB |", time.as_secs_f64());
    }
}
