//! The key `owner` names the object to ask whether an uninstall is meant.

use crate::{
    CONTROL_PLANE,
    harness::{Scenario, claim, helm_release, object},
    support::{assert_has, testdata},
    with_both_helms,
};

const DATA: &str = "helmrelease/addon persistentvolumeclaim/data";

fn config() -> String {
    testdata("owner/teardown.yaml")
}

fn add_data(s: &Scenario) {
    s.apply(&(claim("data", "{app.kubernetes.io/instance: demo}") + &helm_release("addon", "demo", "{}")));
}

/// As Flux does, the finalizer holds it until the uninstall has ended. The example's selector matches it.
fn add_owner(s: &Scenario) {
    let rest = "labels: {example.com/cluster: demo}\n  finalizers: [example.com/uninstalling]";
    s.apply(&object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "demo", rest));
}

with_both_helms! {
    fn data_stays_until_the_owner_is_being_deleted(s) {
        add_data(&s);
        add_owner(&s);
        let log = s.chart_with_config(CONTROL_PLANE, &config()).install("demo").uninstall("demo", 0);
        assert_eq!(log.matches("Teardown held back").count(), 2, "{log}");
        assert_has(&log, &[&format!("the owner, HelmRelease demo in namespace {}, exists", s.namespace)]);
        assert_eq!(s.find(DATA).len(), 2);

        let hooks = s.install("demo").helm("get hooks demo").ok();
        s.kubectl("delete helmrelease demo --wait=false");
        assert_has(&s.uninstall("demo", 0), &["is being deleted"]);
        assert_eq!(s.find(DATA), [""; 0]);
        assert_eq!(s.hook_objects(), [""; 0]);
        s.assert_rights_were_exact(&hooks);
    }
}

#[test]
fn an_absent_helm_release_or_an_unknown_type_is_no_permission() {
    let s = Scenario::new("helm4");
    add_data(&s);
    for (group, cause) in [("helm.toolkit.fluxcd.io", "does not exist"), ("helm.example.com", "cannot be read")] {
        s.chart_with_config(CONTROL_PLANE, &config().replace("helm.toolkit.fluxcd.io", group));
        assert_has(&s.install("demo").uninstall("demo", 0), &[cause, "whenUnsure: run"]);
        assert_eq!(s.find(DATA).len(), 2);
    }
    s.helm("install demo ./shop --set teardown.whenUnsure=run").ok();
    s.uninstall("demo", 0);
    assert_eq!(s.find(DATA), [""; 0]);
}

#[test]
fn an_owner_of_another_kind_and_namespace_guards_until_it_is_gone() {
    let (s, other) = (Scenario::new("helm4"), Scenario::new("helm4"));
    add_data(&s);
    other.kubectl("create configmap tenant");
    let owner = format!("owner: {{apiVersion: v1, kind: ConfigMap, name: tenant, namespace: {}}}", other.namespace);
    s.chart(
        CONTROL_PLANE,
        &format!("{owner}\npostDelete:\n- delete: {{apiVersion: v1, kind: PersistentVolumeClaim, names: [data]}}"),
    );
    s.install("demo").uninstall("demo", 0);
    assert_eq!(s.find("pvc").len(), 1);

    other.kubectl("delete configmap tenant");
    let hooks = s.install("demo").helm("get hooks demo").ok();
    assert_has(&s.uninstall("demo", 0), &[&format!("in namespace {}, does not exist", other.namespace)]);
    assert_eq!((s.find("pvc"), s.hook_objects()), (vec![], vec![]));
    s.assert_rights_were_exact(&hooks);
}

/// A chart whose uninstall is never meant, since its owner stays.
fn install_not_meant(s: &Scenario, template: &str, steps: &str) -> String {
    s.kubectl("create configmap tenant");
    s.chart(template, &format!("owner: {{apiVersion: v1, kind: ConfigMap, name: tenant}}\npreDelete:\n{steps}"));
    s.install("demo").helm("get hooks demo").ok()
}

/// The objects that the Jobs have deleted, without the markers.
fn deleted_by_jobs(s: &Scenario) -> Vec<String> {
    let deletes = s.calls().into_iter().filter(|call| call["verb"] == "delete");
    let mut names: Vec<String> = deletes.map(|call| call["objectRef"]["name"].as_str().unwrap().to_owned()).collect();
    names.retain(|name| !name.contains("-teardown-"));
    names.sort();
    names.dedup();
    names
}

fn mouse(name: &str, rest: &str) -> String {
    object("example.com/v1", "Mouse", name, rest)
}

#[test]
fn an_uninstall_that_is_not_meant_takes_only_what_helm_would_and_what_blocks_the_next_install() {
    let s = Scenario::new("helm3");
    let kept = mouse("kept", "annotations: {helm.sh/resource-policy: keep}");
    let steps = "- delete: {apiVersion: example.com/v1, kind: Mouse, resource: mice, all: true, includeKept: true}\n\
                 - delete: {apiVersion: coordination.k8s.io/v1, kind: Lease, all: true}\n\
                 - delete: {apiVersion: v1, kind: Secret, all: true, cluster: {secret: absent}}";
    install_not_meant(&s, &(mouse("own", "") + &kept), steps);
    let owned_by = |owners: &[&str]| {
        let reference = |name: &&str| {
            let uid = s.kubectl(&format!("get mouse {name} -o jsonpath={{.metadata.uid}}"));
            format!("{{apiVersion: example.com/v1, kind: Mouse, name: {name}, uid: {uid}}}")
        };
        format!("ownerReferences: [{}]", owners.iter().map(reference).collect::<Vec<_>>().join(", "))
    };
    let copied =
        format!("annotations: {{meta.helm.sh/release-name: demo, meta.helm.sh/release-namespace: {}}}", s.namespace);
    s.apply(
        &(mouse("users", "") + &mouse("copied", &copied) + &object("coordination.k8s.io/v1", "Lease", "leader", "")),
    );
    s.apply(&(mouse("child", &owned_by(&["own"])) + &mouse("shared", &owned_by(&["own", "users"]))));
    s.apply(&mouse("a-grandchild", &owned_by(&["child"])));

    let log = s.uninstall("demo", 0);
    assert_has(&log, &["sparing, as the uninstall is not meant: Mouse", "not run, as the guard has held back"]);
    assert_eq!(deleted_by_jobs(&s), ["a-grandchild", "child", "leader", "own"]);
    assert_eq!(s.find("mice"), ["mouse/copied", "mouse/kept", "mouse/shared", "mouse/users"]);
}

#[test]
fn an_uninstall_that_is_not_meant_takes_the_content_of_the_releases_crds_and_namespaces() {
    let (s, other) = (Scenario::new("helm4"), Scenario::new("helm4"));
    let (group, own_namespace) = (format!("{}.example.com", s.namespace), format!("{}-own", s.namespace));
    let definition = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("widgets.{group}"), "")
        + &format!(
            "spec: {{group: {group}, scope: Namespaced, names: {{kind: Widget, plural: widgets}}, versions: \
             [{{name: v1, served: true, storage: true, schema: {{openAPIV3Schema: {{type: object}}}}}}]}}\n"
        );
    let of_test = format!("selector: test={}", s.namespace);
    let steps = format!(
        "- delete: {{apiVersion: {group}/v1, kind: Widget, all: true, allNamespaces: true}}\n\
         - delete: {{apiVersion: v1, kind: Secret, all: true, namespace: {own_namespace}}}\n\
         - delete: {{apiVersion: example.com/v1, kind: Mouse, resource: mice, {of_test}, allNamespaces: true}}"
    );
    install_not_meant(&s, &(definition + &object("v1", "Namespace", &own_namespace, "")), &steps);
    let labels = format!("labels: {{test: {}}}", s.namespace);
    other.apply(&(object(&format!("{group}/v1"), "Widget", "widget", "") + &mouse("elsewhere", &labels)));
    s.plane.kubectl(&format!("create secret generic secret -n {own_namespace}"));
    let path = format!("/apis/example.com/v1/namespaces/{own_namespace}/mice");
    s.plane.api.create(&path, &crate::support::documents(&mouse("inside", &labels))[0]).unwrap();

    s.uninstall("demo", 0);
    assert_eq!(deleted_by_jobs(&s), ["inside", "secret", "widget"]);
    s.assert_nothing_was_refused();
}

#[test]
fn require_absent_refuses_an_uninstall_that_is_not_meant() {
    let s = Scenario::new("helm4");
    s.apply(&mouse("users", ""));
    install_not_meant(
        &s,
        CONTROL_PLANE,
        "- requireAbsent: {apiVersion: example.com/v1, kind: Mouse, resource: mice, all: true}",
    );
    s.uninstall("demo", 1);
    assert_has(&s.warnings("TeardownFailed"), &["cannot be uninstalled while these exist", "/users", "run it again"]);
}
