//! `deleteUnusedCRDs` removes the chart's own CRDs that have no objects, and no other.

use serde_json::Value;

use crate::{
    harness::{Application, Scenario, definition, object},
    support::{Run, assert_has, items, testdata, text},
    with_both_helms,
};

/// CRDs are cluster-scoped, so each test has a group of its own.
fn group(s: &Scenario) -> String {
    format!("{}.example.com", s.namespace)
}

fn manifests(s: &Scenario) -> String {
    testdata("unused-crds/manifests.yaml").replace("shop.example.com", &group(s))
}

fn config() -> String {
    testdata("unused-crds/teardown.yaml")
}

/// The plurals of the CRDs of the test's group.
fn plurals(s: &Scenario) -> Vec<String> {
    let (names, end) = (s.plane.kubectl("get crd -o jsonpath={.items[*].metadata.name}"), format!(".{}", group(s)));
    names.split_whitespace().filter_map(|name| name.strip_suffix(&end)).map(str::to_owned).collect()
}

fn make(s: &Scenario, group: &str, kind: &str, rest: &str) {
    s.kubectl(&format!("wait --for condition=established crd/{}s.{group}", kind.to_lowercase()));
    s.apply(&object(&format!("{group}/v1"), kind, "theirs", rest));
}

with_both_helms! {
    fn a_crd_with_an_object_in_any_namespace_stays_and_the_plan_says_the_same(s) {
        let group = group(&s);
        s.folder.write("shop/crds/geese.yaml", definition("geese", "Goose").replace("example.org", &group));
        s.folder.write("shop/charts/db/Chart.yaml", "{apiVersion: v2, name: db, version: 0.1.0}");
        s.folder.write("shop/charts/db/crds/pools.yaml", definition("pools", "Pool").replace("example.org", &group));
        s.chart_with_config(&manifests(&s), &config()).install("demo");
        let team = s.neighbour();
        make(&team, &group, "Order", "");

        let plan = s.cli(&format!("plan --installed demo -n {} --format json", s.namespace)).run();
        let plan: Value = serde_json::from_str(&plan.stdout).unwrap();
        let deleted = items(&plan["deleted"]).iter().filter_map(|it| text(&it["name"]).strip_suffix(&format!(".{group}")));
        let mut deleted: Vec<&str> = deleted.collect();
        deleted.sort_unstable();
        assert_eq!(deleted, ["depots", "geese", "refunds"], "{plan:#}");

        let hooks = s.helm("get hooks demo").ok();
        assert_has(&s.uninstall("demo", 0), &[&format!("orders.{group}"), "Teardown complete"]);
        assert_eq!(plurals(&s), ["orders", "pools"]);
        assert_eq!(team.find(&format!("orders.{group}")), ["order/theirs"]);
        s.assert_rights_were_exact(&hooks);
        assert_eq!(s.hook_objects(), [""; 0]);

        // The CRD that stayed is still the release's, so it goes once its last object has.
        team.kubectl(&format!("delete orders.{group} --all"));
        s.install("demo").uninstall("demo", 0);
        assert_eq!(plurals(&s), ["pools"]);
    }
}

#[test]
fn one_that_another_release_installed_or_another_tool_keeps_stays() {
    let s = Scenario::new("helm4");
    let template = format!("{{{{ if not .Values.withoutCrds }}}}\n{}{{{{ end }}}}\n", manifests(&s));
    s.chart_with_config(&template, &config()).install("demo");
    s.helm("install second ./shop --set withoutCrds=true").ok();
    s.uninstall("second", 0);
    assert_eq!(plurals(&s), ["depots", "orders", "refunds"]);

    s.kubectl(&format!("annotate crd refunds.{} argocd.argoproj.io/sync-options=Delete=false", group(&s)));
    make(&s, &group(&s), "Depot", "");
    s.uninstall("demo", 0);
    assert_eq!(plurals(&s), ["depots", "refunds"]);
}

#[test]
fn an_object_that_waits_for_its_finalizer_still_uses_its_crd() {
    let s = Scenario::new("helm3");
    s.folder.chart("shop", &s.render(&manifests(&s), &config()));
    make(s.install("demo"), &group(&s), "Refund", "finalizers: [example.com/nobody]");
    s.kubectl(&format!("delete refunds.{} theirs --wait=false", group(&s)));
    s.uninstall("demo", 0);
    assert_eq!(plurals(&s), ["refunds"]);
    assert_eq!(s.kubectl(&format!("get crd refunds.{} -o jsonpath={{..deletionTimestamp}}", group(&s))), "");
}

#[test]
fn under_argo_cd_a_templated_crd_stays() {
    let s = Scenario::new("helm4");
    s.chart_with_config(&manifests(&s), &config());
    let log = Application::new(&s, "shop", || s.helm("template demo ./shop").ok()).sync().delete(true).unwrap();
    assert_has(&log, &["warning: the templated CRDs stay"]);
    assert_eq!(plurals(&s), ["depots", "orders", "refunds"]);
}
