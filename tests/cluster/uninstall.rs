//! The main job: HelmReleases and DataVolumes go at uninstall, and nothing else does.

use serde_json::{Value, json};

use crate::{
    CONTROL_PLANE,
    harness::{Plane, Scenario, data_volume, helm_release},
    support::{Run, assert_has},
    tenant_chart, tenant_config, with_both_helms,
};

const DATA: &str = "helmreleases,datavolumes,persistentvolumeclaims";

fn keep() -> Value {
    json!({"helm.sh/resource-policy": "keep"})
}

with_both_helms! {
    fn only_an_uninstall_deletes(s) {
        s.disk("demo-disk", "demo");
        s.chart_with_config(&tenant_chart(), &tenant_config()).install("demo");
        let before = s.find(DATA);
        assert_eq!(before.len(), 4);
        for words in ["upgrade demo ./shop --set again=1", "rollback demo 1", "test demo"] {
            s.helm(words).ok();
            assert_eq!(s.find(DATA), before, "{words}");
            let left = s.hook_objects();
            assert!(left.iter().all(|name| name.starts_with("configmap/") && !name.ends_with("-skip")), "{words}: {left:?}");
        }
        assert_eq!(s.take_log(), "");

        let hooks = s.helm("get hooks demo").ok();
        s.uninstall("demo", 0);
        assert_eq!(s.find(DATA), [""; 0]);
        assert_eq!(s.take_events(), ["demo-cilium: suspended, release present", "demo-csi: suspended, release present"]);
        assert_eq!(s.hook_objects(), [""; 0]);
        s.assert_rights_were_exact(&hooks);
    }

    fn siblings_other_namespaces_and_kept_objects_survive(s) {
        let other = s.neighbour();
        other.disk("demo-disk", "demo");
        other.apply(&helm_release("demo-cilium", "demo", "{}"));
        s.chart_with_config(&tenant_chart(), &tenant_config()).install("demo").install("demo-eu");
        s.disk("demo-disk", "demo");
        s.disk("demo-eu-disk", "demo-eu");
        s.data_volume(&data_volume("kept-by-claim", "demo"), &json!({"annotations": {"helm.sh/resource-policy": "retain"}}));
        let mut kept = data_volume("kept", "demo");
        kept["metadata"]["annotations"] = keep();
        s.data_volume(&kept, &Value::Null);
        // Neither a line break nor a copy of the annotation inside another may pass for the real one.
        let mut tricky = data_volume("tricky", "demo");
        tricky["metadata"]["annotations"] = json!({"note": "\ndemo-eu-disk\t\t\t\t\n", "copy": keep().to_string()});
        s.data_volume(&tricky, &Value::Null);
        s.apply(&helm_release("kept", "demo", "{}"));
        s.kubectl("annotate helmrelease kept helm.sh/resource-policy=keep");

        let log = s.uninstall("demo", 0);
        let survivors = ["demo-eu-disk", "kept", "kept-by-claim"];
        assert_eq!(s.find("datavolumes"), survivors.map(|name| format!("datavolume/{name}")));
        assert_eq!(s.find("pvc"), survivors.map(|name| format!("persistentvolumeclaim/{name}")));
        assert_eq!(s.find("hr"), ["helmrelease/demo-eu-cilium", "helmrelease/demo-eu-csi", "helmrelease/kept"]);
        assert_eq!(other.find(DATA).len(), 3);
        assert_eq!(s.kubectl("get hr -o jsonpath={..suspend}") + &other.kubectl("get hr -o jsonpath={..suspend}"), "");
        assert_has(&log, &[
            &format!("keeping, as marked to be kept: DataVolume {}/kept ", s.namespace),
            &format!("keeping, as its claim is marked to be kept: DataVolume {}/kept-by-claim ", s.namespace),
        ]);
    }

    fn a_long_release_name_and_absent_names_pass(s) {
        let release = format!("{}.{}", "a".repeat(31), "b".repeat(21));
        s.disk("disk", &release);
        s.chart_with_config(CONTROL_PLANE, &tenant_config()).install(&release).uninstall(&release, 0);
        assert!(s.calls().iter().all(|call| call["responseStatus"]["code"] != 403));
        assert_eq!(s.find(DATA), [""; 0]);
    }
}

#[test]
fn without_the_hooks_the_add_ons_hang() {
    let s = Scenario::new("helm4");
    s.folder.chart("shop", &tenant_chart());
    s.install("demo").kubectl("delete configmap demo");
    s.uninstall("demo", 0);
    assert_eq!(s.find("hr").len(), 2);
}

#[test]
fn a_type_that_is_not_installed_passes() {
    let plane = Plane::start(false, &[]);
    // The group is served, and its other kind must not pass for this one.
    plane.define(["cdi.kubevirt.io", "v1beta1", "DataSource", "datasources", "Namespaced"]);
    for helm in ["helm3", "helm4"] {
        let s = Scenario::on(plane.clone(), helm);
        let log = s.chart_with_config(CONTROL_PLANE, &tenant_config()).install("demo").uninstall("demo", 0);
        assert_has(
            &log,
            &["helmreleases.helm.toolkit.fluxcd.io is not installed", "datavolumes.cdi.kubevirt.io is not installed"],
        );
    }
}

#[test]
fn names_grant_nothing_else() {
    let s = Scenario::new("helm4");
    let names: Vec<String> = (0..11).map(|index| format!("disk-{index}")).collect();
    for name in &names {
        s.data_volume(&data_volume(name, "demo"), &json!({"annotations": keep()}));
    }
    s.disk("unnamed", "demo");
    s.rendered_chart(
        "",
        &format!("preDelete:\n- deleteDataVolumes: {{names: {names:?}, includeKept: true, includeInUse: true}}"),
    )
    .install("demo");
    let hooks = s.helm("get hooks demo").ok();
    // But for the guard's rules on Jobs and Events.
    assert_eq!(hooks.matches("verbs:").count() - 2, hooks.matches("resourceNames:").count());
    s.uninstall("demo", 0);
    assert_eq!(s.find(DATA), ["datavolume/unnamed", "persistentvolumeclaim/unnamed"]);
    s.assert_rights_were_exact(&hooks);
}

#[test]
fn all_takes_every_object_of_its_namespace_and_fields_narrow_it() {
    let (s, other) = (Scenario::new("helm3"), Scenario::new("helm3"));
    for (name, cluster) in [("a", "one"), ("b", "two"), ("c", "three")] {
        s.disk(name, cluster);
        other.disk(name, cluster);
    }
    let steps = format!(
        "postDelete:\n- deleteDataVolumes: {{all: true, namespace: {}}}\n\
         - deleteDataVolumes: {{names: [a, b], fieldSelector: metadata.name!=b}}\n\
         - deleteDataVolumes: {{selector: 'cluster.x-k8s.io/cluster-name in (three, four)'}}",
        other.namespace
    );
    let hooks = s.chart(CONTROL_PLANE, &steps).install("demo").helm("get hooks demo").ok();
    s.uninstall("demo", 0);
    assert_eq!(s.find(DATA), ["datavolume/b", "persistentvolumeclaim/b"]);
    assert_eq!(other.find(DATA), [""; 0]);
    assert_eq!(s.hook_objects(), [""; 0]);
    s.assert_rights_were_exact(&hooks);
}

#[test]
fn from_input_deletes_dependents_first() {
    let releases = helm_release("a-base", "demo", "{}")
        + &helm_release("b-middle", "demo", "{dependsOn: [{name: a-base}]}")
        + &helm_release("c-top", "demo", "{dependsOn: [{name: b-middle}, {name: a-base}]}");
    let manifests = CONTROL_PLANE.replace("{{ .Release.Name }}", "demo") + &releases;
    for write_chart in [Scenario::chart, Scenario::rendered_chart] {
        let s = Scenario::new("helm4");
        s.apply(&helm_release("foreign", "demo", "{}"));
        s.kubectl("label hr foreign app.kubernetes.io/managed-by=Helm");
        s.kubectl(&format!(
            "annotate hr foreign meta.helm.sh/release-name=demo-eu meta.helm.sh/release-namespace={}",
            s.namespace
        ));
        write_chart(&s, &manifests, "preDelete:\n- deleteHelmReleases: {fromInput: true}").install("demo");
        let hooks = s.helm("get hooks demo").ok();
        s.uninstall("demo", 0);
        assert_eq!(
            s.take_events(),
            ["c-top", "b-middle", "a-base"].map(|name| format!("{name}: active, release present"))
        );
        assert_eq!(s.find("hr"), ["helmrelease/foreign"]);
        s.assert_rights_were_exact(&hooks);
    }
}

#[test]
fn many_names_take_only_those_named() {
    let s = Scenario::new("helm3");
    let names: Vec<String> = (0..35).map(|index| format!("addon-{index}")).collect();
    s.apply(&(3..37).map(|index| helm_release(&format!("addon-{index}"), "gone", "{}")).collect::<String>());
    let steps =
        format!("preDelete:\n- suspendHelmReleases: {{names: {names:?}}}\n- deleteHelmReleases: {{names: {names:?}}}");
    let hooks = s.chart(CONTROL_PLANE, &steps).install("demo").helm("get hooks demo").ok();
    s.uninstall("demo", 0);
    assert_eq!(s.find("hr"), ["helmrelease/addon-35", "helmrelease/addon-36"]);
    assert_eq!(s.kubectl("get hr -o jsonpath={..suspend}"), "");
    s.assert_rights_were_exact(&hooks);
}

#[test]
fn an_upgrade_replaces_the_hooks_that_a_released_version_generated() {
    let s = Scenario::new("helm3");
    s.disk("disk", "demo");
    s.folder.copy(&crate::support::repository("testdata/released/a0d7ff3/chart"), "shop");
    s.folder.write("shop/templates/main.yaml", tenant_chart());
    let old = s.install("demo").helm("get hooks demo").ok();
    s.folder.cli("chart shop").run().ok();
    s.helm("upgrade demo ./shop").ok();
    let new = s.helm("get hooks demo").ok();
    assert!(old.contains("hook-output-log-policy") && !new.contains("hook-output-log-policy"));
    s.uninstall("demo", 0);
    assert_eq!((s.find(DATA).len(), s.hook_objects().len()), (0, 0));
}

#[test]
fn going_on_deletes_the_dependencies_that_were_held_back() {
    let s = Scenario::new("helm3");
    let releases = helm_release("base", "demo", "{}") + &helm_release("stuck", "gone", "{dependsOn: [{name: base}]}");
    let steps = "preDelete:\n- deleteHelmReleases: {fromInput: true, timeout: 3s, onTimeout: continue}";
    let log = s.chart(&format!("{CONTROL_PLANE}{releases}"), steps).install("demo").uninstall("demo", 0);
    assert_has(&log, &[&crate::remains(&s, "HelmRelease", "stuck"), "work left undone"]);
    assert!(s.calls().iter().any(|call| call["verb"] == "delete" && call["objectRef"]["name"] == "base"));
}
