//! `namePattern`, `annotations`, `where` and `allNamespaces` take what they say, and nothing else.

use serde_json::json;

use crate::{
    CONTROL_PLANE,
    harness::{Scenario, claim, data_volume, object, on_each_first_try},
    support::{Run, assert_has, testdata},
    with_both_helms,
};

fn solver(name: &str, spec: &str) -> String {
    object("networking.k8s.io/v1", "Ingress", name, "labels: {acme.cert-manager.io/http01-solver: 'true'}")
        + &format!("spec: {spec}\n")
}

fn copy(name: &str, from: &str) -> String {
    object("v1", "Secret", name, &format!("annotations: {{example.com/copied-from: {from}}}"))
}

with_both_helms! {
    fn a_pattern_spares_a_release_whose_name_starts_alike(s) {
        let claims = ["data-a.b-0", "data-a.b-12", "data-a.b-eu-0", "data-axb-0", "old-data-a.b-0", "data-a.b-0-copy"];
        s.apply(&claims.map(|name| claim(name, "{}")).concat());
        s.apply(&solver("own", "{rules: [{host: a.b.example.com}]}"));
        s.apply(&solver("second-rule", "{rules: [{host: c.example.com}, {host: a.b.example.com}]}"));
        s.apply(&solver("no-rules", "{defaultBackend: {service: {name: a, port: {number: 80}}}}"));
        s.chart_with_config(CONTROL_PLANE, &testdata("name-pattern/teardown.yaml")).install("a.b");
        let hooks = s.helm("get hooks a.b").ok();
        assert_has(&s.uninstall("a.b", 0), &["Teardown complete"]);
        let left = ["data-a.b-0-copy", "data-a.b-eu-0", "data-axb-0", "old-data-a.b-0"];
        assert_eq!(s.find("pvc"), left.map(|name| format!("persistentvolumeclaim/{name}")));
        assert_eq!(s.find("ingresses"), ["ingress/no-rules", "ingress/second-rule"]);
        s.assert_rights_were_exact(&hooks);
    }

    fn copies_go_from_every_namespace_although_calls_fail(s) {
        let (others, from) = ([s.neighbour(), s.neighbour()], format!("{}/demo", s.namespace));
        for other in &others {
            other.apply(&(copy("copy", &from) + &copy("longer", &format!("{from}-eu")) + &object("v1", "Secret", "plain", "")));
        }
        others[1].kubectl("annotate secret copy helm.sh/resource-policy=keep");
        s.chart_with_config(CONTROL_PLANE, &testdata("all-namespaces/teardown.yaml")).install("demo");
        let hooks = s.helm("get hooks demo").ok();
        let proxy = s.inject(on_each_first_try());
        s.uninstall("demo", 0);
        assert!(proxy.faults() > 2);
        assert_eq!(others[0].find("secrets"), ["secret/longer", "secret/plain"]);
        assert_eq!(others[1].find("secrets"), ["secret/copy", "secret/longer", "secret/plain"]);
        assert_eq!(s.hook_objects(), [""; 0]);
        s.assert_rights_were_exact(&hooks);
    }
}

#[test]
fn where_compares_every_kind_of_scalar_as_a_whole() {
    let s = Scenario::new("helm4");
    let text = "it's \"$(id)\" {{x}} \\ <é>\n$$ $HOME";
    let mouse = |name: &str, spec| {
        let mouse = json!({"apiVersion": "example.com/v1", "kind": "Mouse", "metadata": {"name": name}, "spec": spec});
        s.plane.api.create(&format!("/apis/example.com/v1/namespaces/{}/mice", s.namespace), &mouse).unwrap();
    };
    let gone = [
        json!({"text": text}),
        json!({"size": 1_000_000}),
        json!({"on": false}),
        json!({"a.b": {"c": ""}}),
        json!({"small": 0.00001}),
        json!({"zero": 0}),
    ];
    let stays = [
        json!({"text": format!("{text}\n")}),
        json!({"size": 1_000_000.4}),
        json!({"on": true}),
        json!({"a.b": "c"}),
        json!({"a.b": 3}),
        json!({"a.b": null, "size": [1_000_000]}),
        json!({}),
        json!({"zero": 1e-10}),
    ];
    gone.into_iter().enumerate().for_each(|(index, spec)| mouse(&format!("gone-{index}"), spec));
    stays.into_iter().enumerate().for_each(|(index, spec)| mouse(&format!("stays-{index}"), spec));
    let tests = [
        json!({"spec.text": text.replace("$(", "$$(")}),
        json!({"spec.size": 1_000_000}),
        json!({"spec.on": false}),
        json!({r"spec.a\.b.c": ""}),
        json!({"spec.small": "0.00001"}),
        json!({"spec.zero": 0}),
    ];
    let step = |test| {
        format!("- delete: {{apiVersion: example.com/v1, kind: Mouse, resource: mice, all: true, where: {test}}}\n")
    };
    s.chart(CONTROL_PLANE, &format!("preDelete:\n{}", tests.map(step).concat())).install("demo").uninstall("demo", 0);
    assert_eq!(s.find("mice"), (0..8).map(|index| format!("mouse/stays-{index}")).collect::<Vec<_>>());
}

#[test]
fn all_parts_of_a_target_must_hold_and_the_commands_in_the_log_take_no_more() {
    let s = Scenario::new("helm4");
    let other = s.neighbour();
    let map = |name: &str, label: &str, note: &str| {
        let rest =
            format!("labels: {{set: {label}}}\n  annotations: {{note: {note}}}\n  finalizers: [example.com/hold]");
        object("v1", "ConfigMap", name, &rest)
    };
    let set = &s.namespace;
    let mut maps: String = (0..12).map(|index| map(&format!("map-{index}"), set, "a")).collect();
    maps += &[map("map-x", set, "a"), map("map-20", "other", "a"), map("map-21", set, "b")].concat();
    s.apply(&maps);
    other.apply(&maps);
    s.refuse("DELETE", "configmaps", "!request.userInfo.username.contains('serviceaccount')", "not by a hook");
    let step = format!(
        "preDelete:\n- delete: {{apiVersion: v1, kind: ConfigMap, allNamespaces: true, selector: {{set: {set}}}, \
         namePattern: 'map-\\d+', annotations: {{note: a}}, timeout: 5s}}"
    );
    let log = s.chart(CONTROL_PLANE, &step).install("demo").uninstall("demo", 1);
    s.follow(&log.replace(" delete ", " delete --wait=false "), "To finish by hand: ");
    for place in [&s, &other] {
        let alive = place.kubectl(
            "get configmaps -l set --no-headers -o custom-columns=A:metadata.name,B:metadata.deletionTimestamp",
        );
        let alive: Vec<&str> = alive.lines().filter_map(|line| line.strip_suffix("<none>")).map(str::trim).collect();
        assert_eq!(alive, ["map-20", "map-21", "map-x"], "{log}");
    }
}

#[test]
fn disks_of_one_name_are_told_apart_by_their_namespace() {
    let s = Scenario::new("helm4").with_logs();
    let (other, cluster) = (s.neighbour(), s.namespace.clone());
    s.disk("disk", &cluster);
    other.data_volume(&data_volume("disk", &cluster), &json!({"annotations": {"helm.sh/resource-policy": "keep"}}));
    let step = "postDelete:\n- deleteDataVolumes: {allNamespaces: true, selector: {cluster.x-k8s.io/cluster-name: $(namespace)}}";
    s.chart(CONTROL_PLANE, step).install("demo");
    let plan = s.cli(&format!("plan --live -n {} -", s.namespace)).feed(s.helm("get hooks demo").ok()).ok();
    assert_has(&plan, &[&format!("DataVolume {cluster}/disk"), "keeps"]);
    s.uninstall("demo", 0);
    assert_eq!(s.find("datavolumes,pvc"), [""; 0]);
    assert_eq!(other.find("datavolumes,pvc"), ["datavolume/disk", "persistentvolumeclaim/disk"]);
}

#[test]
fn the_owner_is_spared_but_not_its_namesakes() {
    let s = Scenario::new("helm4");
    let other = s.neighbour();
    let owner =
        object("v1", "Secret", "owner", &format!("labels: {{set: {}}}\n  finalizers: [example.com/hold]", s.namespace));
    s.apply(&owner);
    other.apply(&owner.replace("example.com/hold", ""));
    s.kubectl("delete secret owner --wait=false");
    let spec = "owner: {apiVersion: v1, kind: Secret, name: owner}\npreDelete:\n\
                - delete: {apiVersion: v1, kind: Secret, allNamespaces: true, selector: {set: $(namespace)}, timeout: 20s}";
    s.chart(CONTROL_PLANE, spec).install("demo").uninstall("demo", 0);
    assert_eq!((s.find("secrets").len(), other.find("secrets").len()), (1, 0));
}

#[test]
fn a_stuck_claim_holds_up_no_other_namespace_and_fails_a_second_run_too() {
    let s = Scenario::new("helm4");
    let (other, name) = (s.neighbour(), format!("{}-disk", s.namespace));
    s.data_volume(&data_volume(&name, "a"), &json!({"finalizers": ["example.com/hold"]}));
    other.disk(&name, "a");
    let step = "preDelete:\n- deleteDataVolumes: {allNamespaces: true, namePattern: $(namespace)-.+, timeout: 8s}";
    s.chart(CONTROL_PLANE, step).install("demo");
    for _ in 0..2 {
        assert_has(&s.uninstall("demo", 1), &[&crate::remains(&s, "PersistentVolumeClaim", &name)]);
        assert_eq!(other.find("datavolumes,pvc"), [""; 0]);
    }
}
