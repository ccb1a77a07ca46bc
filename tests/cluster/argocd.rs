//! The generated hooks under the stand-in for Argo CD. `controllers` has the tests that also run on the real one.

use crate::{
    CONTROL_PLANE,
    harness::{Application, Scenario, helm_release, object},
    support::{Run, assert_has},
    tenant_chart, tenant_config,
};

const DISKS: &str = "postDelete:\n- deleteDataVolumes: {selector: cluster.x-k8s.io/cluster-name=$(release)}";

fn of_chart(s: &Scenario) -> Application<'_> {
    Application::new(s, "shop", || s.helm("template demo ./shop").ok())
}

fn with_disks() -> Scenario {
    let s = Scenario::new("helm4");
    s.disk("disk", "demo");
    s.disk("neighbours", "other");
    s
}

#[test]
fn a_sync_deletes_nothing_and_a_cascading_delete_tears_down() {
    let s = with_disks();
    let config = format!("{}  ownerNamespace: argocd\n", tenant_config());
    let application = of_chart(s.chart_with_config(&tenant_chart(), &config));
    application.sync();
    assert_eq!((s.find("hr,datavolumes").len(), s.find("jobs").len()), (4, 0));
    let log = application.delete(true).unwrap();
    assert_eq!(log.matches("Teardown complete").count(), 2, "{log}");
    assert_eq!(s.find("hr,datavolumes"), ["datavolume/neighbours"]);
    assert_eq!(s.hook_objects(), [""; 0]);
}

#[test]
fn orphaning_an_application_leaves_its_data() {
    let (chart, manifests) = (with_disks(), with_disks());
    let config = crate::support::teardown(&format!("appliedBy: argocd\n{DISKS}"));
    let applications = [
        of_chart(chart.chart(CONTROL_PLANE, DISKS)),
        Application::new(&manifests, "shop", || manifests.render("", &config)),
    ];
    for (application, s) in applications.iter().zip([&chart, &manifests]) {
        assert_has(&application.sync().delete(false).unwrap(), &["Teardown skipped: ConfigMap ", "-live still exists"]);
        assert_eq!(s.find("datavolumes").len(), 2);
    }
}

#[test]
fn the_hooks_are_those_of_the_revision_at_the_deletion() {
    let s = with_disks();
    let application = of_chart(s.chart(CONTROL_PLANE, "postDelete:\n- deleteDataVolumes: {names: [neighbours]}"));
    application.sync();
    s.chart(CONTROL_PLANE, DISKS);
    application.delete(true).unwrap();
    assert_eq!(s.find("datavolumes"), ["datavolume/neighbours"]);
}

#[test]
fn a_marker_that_is_being_deleted_stops_nothing() {
    let s = with_disks();
    s.chart(CONTROL_PLANE, DISKS).install("demo");
    let marker = &s.find("configmaps -l krm-teardown.dev/marker=live")[0];
    s.kubectl(&format!(r#"patch {marker} -p {{"metadata":{{"finalizers":["example.com/slow"]}}}}"#));
    assert_has(&s.uninstall("demo", 0), &["Teardown complete"]);
    assert_eq!(s.find("datavolumes"), ["datavolume/neighbours"]);
}

#[test]
fn no_step_deletes_the_marker() {
    let s = with_disks();
    let with = |target: &str| {
        // With `whenUnsure: run` the pre-delete Job acts, although the Application is orphaned.
        let spec =
            format!("whenUnsure: run\npreDelete:\n- delete: {{apiVersion: v1, kind: ConfigMap, {target}}}\n{DISKS}");
        s.render(&object("v1", "ConfigMap", "state", ""), &crate::support::teardown(&spec))
    };
    let marker = with("all: true").split_whitespace().find(|word| word.ends_with("-live")).unwrap().to_owned();
    for target in ["all: true, includeKept: true", &format!("names: [state, {marker}]")] {
        assert_has(&Application::new(&s, "shop", || with(target)).sync().delete(false).unwrap(), &["Teardown skipped"]);
        assert_eq!((s.find("configmap state").len(), s.find("datavolumes").len()), (0, 2));
    }
}

const FROM_INPUT: &str = "preDelete:\n- deleteHelmReleases: {fromInput: true}";

#[test]
fn from_input_in_a_chart_finds_the_applications_objects() {
    let s = Scenario::new("helm4");
    let other = Application::new(&s, "shop-eu", || helm_release("others", "x", "{}"));
    other.sync();
    s.apply(&helm_release("by-hand", "x", "{}"));
    let spec = format!("ownerNamespace: argocd\n{FROM_INPUT}");
    of_chart(s.chart(&tenant_chart(), &spec)).sync().delete(true).unwrap();
    assert_eq!(s.take_events(), ["demo-cilium: active, release present", "demo-csi: active, release present"]);
    assert_eq!(s.kubectl("get hr -o jsonpath={..metadata.name}{..deletionTimestamp}"), "by-hand others");
}

#[test]
fn from_input_in_a_chart_fails_for_definitions_which_argo_cd_does_not_annotate() {
    let s = Scenario::new("helm4");
    let group = format!("{}.example.com", s.namespace);
    let definition = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("widgets.{group}"), "")
        + &format!(
            "spec: {{group: {group}, scope: Namespaced, names: {{kind: Widget, plural: widgets}}, versions: \
             [{{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object}}}}}}]}}\n"
        );
    let step = "delete: {apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, fromInput: true}";
    let log = of_chart(s.chart(&definition, &format!("ownerNamespace: argocd\npreDelete:\n- {step}")))
        .sync()
        .delete(true)
        .unwrap_err();
    assert_has(&log, &["error: fromInput cannot find the objects of this chart"]);
    assert_eq!(s.find(&format!("crd widgets.{group}")).len(), 1);
}

#[test]
fn from_input_in_a_chart_fails_with_the_cause_where_nothing_marks_the_objects() {
    let s = Scenario::new("helm4").with_logs();
    s.chart(&tenant_chart(), FROM_INPUT);
    let inflation = format!(
        "helmGlobals: {{chartHome: .}}\nhelmCharts: [{{name: shop, releaseName: demo, namespace: {}}}]",
        s.namespace
    );
    s.folder.write("kustomization.yaml", inflation).write("shop/values.yaml", "");
    let built = s.folder.tool("kustomize", "build --enable-helm --helm-command helm3 .").run().ok();
    s.apply(&built);
    let ran = s.cli("destroy --yes -").feed(built).exits(1);
    assert_has(&ran.stdout, &["error: fromInput cannot find the objects of this chart: neither Helm nor Argo CD"]);
    assert_eq!(s.find("hr").len(), 2);
}
