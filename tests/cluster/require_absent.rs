//! `requireAbsent` refuses the uninstall before anything has changed.

use crate::{
    CONTROL_PLANE,
    harness::{Scenario, object},
    remains,
    support::{assert_has, testdata, text},
    with_both_helms,
};

with_both_helms! {
    fn the_uninstall_is_refused_by_name_until_they_are_gone(s) {
        let datacenter = |name, rest| object("cassandra.datastax.com/v1beta1", "CassandraDatacenter", name, rest);
        s.apply(&(datacenter("dc1", "") + &datacenter("kept", "annotations: {helm.sh/resource-policy: keep}")));
        s.apply(&object("v1", "Secret", "demo-superuser", ""));
        s.neighbour().apply(&datacenter("elsewhere", ""));
        s.chart_with_config(CONTROL_PLANE, &testdata("require-absent/teardown.yaml")).install("demo");
        let hooks = s.helm("get hooks demo").ok();

        let log = s.uninstall("demo", 1);
        assert_has(&log, &["nothing has been deleted", &remains(&s, "CassandraDatacenter", "dc1"), &remains(&s, "CassandraDatacenter", "kept")]);
        assert_eq!(s.find("configmap/demo secret/demo-superuser").len(), 2);
        assert_eq!(s.find("cassandradatacenters").len(), 2);
        assert!(s.calls_of_steps().iter().all(|call| !["delete", "patch"].contains(&text(&call["verb"]))));

        s.kubectl("delete cassandradatacenters --all");
        s.uninstall("demo", 0);
        assert_eq!(s.find("configmap/demo secret/demo-superuser"), [""; 0]);
        assert_eq!(s.hook_objects(), [""; 0]);
        s.assert_rights_were_exact(&hooks);
    }
}

#[test]
fn a_type_that_is_not_installed_is_absent_and_a_wrong_plural_is_not() {
    let s = Scenario::new("helm4");
    let steps = "preDelete:\n- requireAbsent: {apiVersion: example.com/v1, kind: Unicorn, all: true, optional: true}\n\
                 - requireAbsent: {apiVersion: example.com/v1, kind: Mouse, all: true}";
    let log = s.chart(CONTROL_PLANE, steps).install("demo").uninstall("demo", 1);
    assert_has(&log, &["unicorns.example.com is not installed", "Mouse is not served as mouses.example.com"]);
}
