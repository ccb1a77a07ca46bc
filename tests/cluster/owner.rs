//! While the `owner` lives, an uninstall is Flux's remediation, and the data stays.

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
        let skipped = format!("Teardown skipped: the owner, HelmRelease demo in namespace {}, exists", s.namespace);
        assert_eq!(log.matches(&skipped).count(), 2, "{log}");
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
fn an_owner_in_another_namespace_guards_until_it_is_gone() {
    let (s, flux) = (Scenario::new("helm4"), Scenario::new("helm4"));
    add_data(&s);
    flux.apply(&object("helm.toolkit.fluxcd.io/v2", "HelmRelease", "demo", ""));
    let config = config().replace("  owner:\n", &format!("  owner:\n    namespace: {}\n", flux.namespace));
    s.chart_with_config(CONTROL_PLANE, &config).install("demo").uninstall("demo", 0);
    assert_eq!(s.find(DATA).len(), 2);

    flux.kubectl("delete helmrelease demo");
    let hooks = s.install("demo").helm("get hooks demo").ok();
    assert_has(&s.uninstall("demo", 0), &[&format!("in namespace {}, does not exist", flux.namespace)]);
    assert_eq!(s.find(DATA), [""; 0]);
    assert_eq!(s.hook_objects(), [""; 0]);
    s.assert_rights_were_exact(&hooks);
}

#[test]
fn an_owner_whose_type_is_not_served_fails_and_deletes_nothing() {
    let s = Scenario::new("helm3");
    add_data(&s);
    s.chart_with_config(CONTROL_PLANE, &config().replace("helm.toolkit.fluxcd.io", "helm.example.com"));
    assert_has(&s.install("demo").uninstall("demo", 1), &["the cluster does not serve that type"]);
    assert_eq!(s.find(DATA).len(), 2);
}

#[test]
fn an_owner_that_cannot_be_read_is_not_taken_for_gone() {
    let s = Scenario::new("helm4");
    add_data(&s);
    s.kubectl("create serviceaccount deleter");
    s.kubectl("create role deleter --verb=list,delete --resource=persistentvolumeclaims");
    s.kubectl(&format!("create rolebinding deleter --role=deleter --serviceaccount={}:deleter", s.namespace));
    let spec = "pod: {serviceAccountName: deleter}\n\
                owner: {apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, name: demo}\n\
                postDelete:\n- delete: {apiVersion: v1, kind: PersistentVolumeClaim, names: [data]}";
    assert_has(&s.chart(CONTROL_PLANE, spec).install("demo").uninstall("demo", 1), &["Forbidden"]);
    assert_eq!(s.find(DATA).len(), 2);
}
