//! A misspelt type or path never passes for "nothing to do".

use serde_json::json;

use crate::{
    CONTROL_PLANE,
    harness::{Scenario, eventually, object},
    support::{Run, assert_has},
};

const DELETE_CANARY: &str = "- delete: {apiVersion: v1, kind: Secret, names: [canary]}";

/// Serves the kind `Cat`, which no chart has the CRD of, and gives a step's keys for all of them.
fn define_cats(s: &Scenario) -> String {
    let (group, text) = (format!("{}.example.com", s.namespace), json!({"type": "string"}));
    let closed = json!({"type": "object", "properties": {"name": text}});
    let spec = json!({"type": "object", "properties": {
        "colour": text,
        "toys": {"type": "array", "items": closed},
        "friends": {"type": "object", "additionalProperties": closed},
        "notes": {"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": {"owner": closed}},
    }});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec, "status": closed}}});
    let version =
        json!({"name": "v1", "served": true, "storage": true, "schema": schema, "subresources": {"status": {}}});
    let names = json!({"kind": "Cat", "plural": "cats"});
    let spec = json!({"group": group, "names": names, "scope": "Namespaced", "versions": [version]});
    let crd = object("apiextensions.k8s.io/v1", "CustomResourceDefinition", &format!("cats.{group}"), "");
    s.apply(&format!("{crd}spec: {spec}\n"));
    eventually("the schema is served", || s.plane.api.get(&format!("/openapi/v3/apis/{group}/v1")).is_some());
    s.apply(&object("v1", "Secret", "canary", ""));
    format!("apiVersion: {group}/v1, kind: Cat, all: true")
}

#[test]
fn a_path_that_the_type_lacks_fails_the_job_before_its_first_step() {
    let s = Scenario::new("helm4").with_logs();
    let cats = define_cats(&s);
    let wrong = [
        "spec.color",
        "spec.colour.shade",
        "spec.friends.tom.age",
        "spec.notes.owner.age",
        "spec.toys",
        "spec.toys.0.size",
        "spec.toys.name",
    ];
    let paths = wrong.map(|path| format!("{path}: a")).join(", ");
    let steps = [
        (
            format!("delete: {{{cats}, where: {{{paths}}}, onError: continue}}"),
            wrong.join(" ").replace("toys ", "toys (with a single value) "),
        ),
        (
            format!("patch: {{{cats}, merge: {{spec: {{color: null, toys: [{{size: 1}}]}}}}}}"),
            "spec.color spec.toys.0.size".into(),
        ),
        (format!("patch: {{{cats}, merge: {{status: {{name: a}}}}}}"), "ignores a patch of the status".into()),
        (
            "delete: {apiVersion: v1, kind: Service, all: true, where: {spec.unheardOf: a}}".into(),
            "spec.unheardOf".into(),
        ),
    ];
    for (step, cause) in steps {
        s.chart(CONTROL_PLANE, &format!("postDelete:\n{DELETE_CANARY}\n- {step}")).install("demo");
        let plan = s.cli(&format!("plan --live -n {} -", s.namespace)).feed(s.helm("get hooks demo").ok());
        assert_has(&plan.exits(1).both(), &[&cause]);
        s.take_log();
        assert_has(&s.uninstall("demo", 1), &[&cause]);
        assert_has(&s.warnings("TeardownFailed"), &[&cause]);
        assert_eq!(s.find("secrets"), ["secret/canary"]);
    }
}

#[test]
fn paths_into_maps_lists_and_open_objects_pass() {
    let s = Scenario::new("helm4");
    let cats = define_cats(&s);
    let steps = format!(
        "postDelete:\n{DELETE_CANARY}\n\
         - delete: {{{cats}, where: {{'spec.toys[1].name': a, spec.friends.tom.name: a, spec.notes.any.thing: a, \
           status.name: a, 'metadata.ownerReferences[0].kind': a}}}}\n\
         - patch: {{{cats}, merge: {{spec: {{friends: {{'a b': {{name: a}}, $(release): null}}, notes: {{a: [1]}}}}}}}}\n\
         - patch: {{apiVersion: apps/v1, kind: Deployment, all: true, merge: {{spec: {{template: {{spec: \
           {{nodeSelector: {{a.io/b: c}}, containers: [{{name: a, resources: {{limits: {{cpu: 1}}}}}}]}}}}}}}}}}"
    );
    assert_has(&s.chart(CONTROL_PLANE, &steps).install("demo").uninstall("demo", 0), &["Teardown complete"]);
    assert_eq!(s.find("secrets"), [""; 0]);
}

#[test]
fn a_type_that_is_not_served_must_be_known_or_optional() {
    let s = Scenario::new("helm4");
    let uninstall = |step: &str, keys: &str, code| {
        let unicorns = format!("{{apiVersion: example.com/v1, kind: Unicorn, all: true, {keys}}}");
        s.chart(CONTROL_PLANE, &format!("preDelete:\n- {step}: {unicorns}")).install("demo").uninstall("demo", code)
    };
    assert_has(&uninstall("requireAbsent", "optional: true", 0), &["is not installed", "Teardown complete"]);
    assert_has(&uninstall("delete", "", 0), &["or is misspelt", "work left undone"]);
    assert_has(&s.warnings("TeardownFailed"), &["unicorns.example.com"]);
    assert_has(&uninstall("requireAbsent", "", 1), &["or is misspelt", "optional: true"]);
    assert_eq!(s.find("configmap/demo").len(), 1);
}
