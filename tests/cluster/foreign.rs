//! A step leaves what belongs to another release, and what has taken the place of an object that it listed.

use serde_json::json;

use crate::{
    harness::{Scenario, claim, object},
    support::{Run, assert_has},
};

/// The name of each starts with whose it is.
fn secrets(namespace: &str) -> String {
    let of_release = |name: &str, namespace: &str| json!({"meta.helm.sh/release-name": name, "meta.helm.sh/release-namespace": namespace});
    let secrets = [
        ("foreign-application", json!({"argocd.argoproj.io/tracking-id": "other:/Secret:a/b"})),
        ("foreign-namesake", of_release("demo", "elsewhere")),
        ("foreign-release", of_release("demo-2", namespace)),
        ("nobodys", json!({})),
        ("own", of_release("demo", namespace)),
    ];
    let secret =
        |(name, annotations)| object("v1", "Secret", name, &format!("labels: {{a: b}}\n  annotations: {annotations}"));
    secrets.map(secret).concat()
}

#[test]
fn another_releases_objects_stay_unless_they_are_named_or_included() {
    let s = Scenario::new("helm4").with_logs();
    s.apply(&secrets(&s.namespace));
    let install = |keys: &str| {
        s.chart("", &format!("postDelete:\n- delete: {{apiVersion: v1, kind: Secret, {keys}}}")).install("demo")
    };
    let hooks = install("selector: a=b").helm("get hooks demo").ok();
    let plan = s.cli(&format!("plan --live -n {} -", s.namespace)).feed(hooks).ok();
    assert_has(&plan, &["/foreign-namesake (foreign)\n", &format!("deletes  Secret {}/own\n", s.namespace)]);
    assert_has(&s.uninstall("demo", 0), &["[foreign] keeping"]);
    assert_eq!(s.find("secrets"), ["secret/foreign-application", "secret/foreign-namesake", "secret/foreign-release"]);

    install("names: [foreign-release]").uninstall("demo", 0);
    assert_eq!(s.find("secrets").len(), 2);
    install("selector: a=b, includeForeign: true").uninstall("demo", 0);
    assert_eq!(s.find("secrets"), [""; 0]);
}

#[test]
fn a_step_that_deletes_nothing_sees_them() {
    let s = Scenario::new("helm4");
    s.apply(&secrets(&s.namespace));
    let step =
        "postDelete:\n- patch: {apiVersion: v1, kind: Secret, selector: a=b, merge: {metadata: {labels: {a: c}}}}";
    s.chart("", step).install("demo").uninstall("demo", 0);
    assert_eq!(s.find("secrets -l a=c").len(), 5);
}

/// The proxy replaces an object as the delete for it arrives.
fn assert_replacement_stays(kind: &str, count: usize, make: fn(&str, &str) -> String) {
    let s = Scenario::new("helm4");
    s.apply(&(0..count).map(|index| make(&format!("data-{index}"), "{a: b}")).collect::<String>());
    s.chart("", &format!("postDelete:\n- delete: {{apiVersion: v1, kind: {kind}, selector: a=b}}")).install("demo");
    let mut delete = s.client("kubectl", &format!("delete {kind} data-0"));
    let mut create = Some(s.client("kubectl", "create -f -"));
    s.inject(move |call| {
        if let Some(mut create) = create.take_if(|_| call.is("DELETE", "/data-0")) {
            delete.run().ok();
            create.feed(make("data-0", "{a: other}")).ok();
        }
        None
    });
    assert_has(&s.uninstall("demo", 0), &["Teardown complete"]);
    assert_eq!(s.calls().iter().filter(|call| call["responseStatus"]["code"] == 409).count(), 1);
    assert_eq!(s.find(kind), [format!("{}/data-0", kind.to_lowercase())]);
    assert_eq!(s.kubectl(&format!("get {kind} -o jsonpath={{..deletionTimestamp}}")), "");
}

#[test]
fn a_claim_that_replaces_a_listed_one_stays() {
    assert_replacement_stays("PersistentVolumeClaim", 25, claim);
}

#[test]
fn so_does_any_object_among_a_few() {
    assert_replacement_stays("Secret", 2, |name, labels| object("v1", "Secret", name, &format!("labels: {labels}")));
}
