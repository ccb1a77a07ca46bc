//! A step's fields are those of its `apiVersion`, which need not be the server's preferred one.

use crate::{
    CONTROL_PLANE,
    harness::{Scenario, object},
    support::assert_has,
};

/// `autoscaling/v2`, which the server prefers, has no such field.
const OLD: &str = "apiVersion: autoscaling/v1, kind: HorizontalPodAutoscaler, all: true, \
                   where: {spec.targetCPUUtilizationPercentage: PERCENT}";

fn step(name: &str, percent: u8, more: &str) -> String {
    format!("- {name}: {{{}{more}}}\n", OLD.replace("PERCENT", &percent.to_string()))
}

#[test]
fn an_older_versions_fields_select_and_are_patched() {
    let s = Scenario::new("helm4");
    for percent in [10, 20, 30] {
        let spec = format!(
            "{{maxReplicas: 2, targetCPUUtilizationPercentage: {percent}, scaleTargetRef: {{apiVersion: apps/v1, kind: Deployment, name: a}}}}"
        );
        s.apply(&format!(
            "{}spec: {spec}\n",
            object("autoscaling/v1", "HorizontalPodAutoscaler", &format!("at-{percent}"), "")
        ));
    }
    let steps = [
        step("requireAbsent", 10, ""),
        step("delete", 20, ""),
        step("patch", 30, ", merge: {spec: {targetCPUUtilizationPercentage: 35}}"),
    ];
    s.chart(CONTROL_PLANE, &format!("preDelete:\n{}", steps.concat())).install("demo");
    assert_has(&s.uninstall("demo", 1), &[&crate::remains(&s, "HorizontalPodAutoscaler", "at-10")]);
    s.kubectl("delete hpa at-10");
    s.uninstall("demo", 0);
    let left = "get horizontalpodautoscalers.v1.autoscaling -o jsonpath={..targetCPUUtilizationPercentage}";
    assert_eq!(s.kubectl(left), "35");
}

#[test]
fn a_version_that_is_no_longer_served_matters_only_to_a_step_that_names_its_fields() {
    let s = Scenario::new("helm3");
    s.apply(&object("example.com/v1", "Mouse", "a", "labels: {a: b}"));
    let old = "apiVersion: example.com/v1alpha1, kind: Mouse, resource: mice, selector: a=b";
    let steps = format!(
        "postDelete:\n- delete: {{{old}, where: {{spec.a: b}}}}\n- delete: {{{old}, where: {{metadata.name: a}}}}"
    );
    let log = s.chart(CONTROL_PLANE, &steps).install("demo").uninstall("demo", 1);
    assert_eq!(log.matches("error: mice.example.com is served as v1 and not as v1alpha1").count(), 1, "{log}");
    assert_eq!(s.find("mice"), [""; 0]);
}
