//! Steps that a chart's values turn on, and aim.

use serde_json::json;

use crate::{
    CONTROL_PLANE,
    harness::{Scenario, claim, object},
    support::{Run, assert_has, repository},
    with_both_helms,
};

const DATA: &str = "pvc,secrets -l example.com/store";

/// Installs and uninstalls the example with these flags, and gives what is left.
fn left_after(s: &Scenario, flags: &str) -> Vec<String> {
    s.apply(&(claim("orders", "{example.com/store: orders}") + &claim("users", "{example.com/store: users}")));
    s.apply(&object("v1", "Secret", "demo-tls", "labels: {example.com/store: tls}"));
    s.folder.copy(&repository("testdata/charts/values"), "shop").cli("chart shop").run().ok();
    s.helm(&format!("install demo ./shop {flags}")).ok();
    let hooks = s.helm("get hooks demo").ok();
    s.uninstall("demo", 0);
    if !hooks.trim().is_empty() {
        s.assert_rights_were_exact(&hooks);
    }
    assert_eq!(s.hook_objects(), [""; 0]);
    s.find(DATA).iter().map(|path| path.rsplit('/').next().unwrap().to_owned()).collect()
}

with_both_helms! {
    fn data_goes_only_if_the_value_asks_for_that(s) {
        assert_eq!(left_after(&s, ""), ["orders", "users"]);
        let on = "--set persistence.deleteOnUninstall=true";
        assert_eq!(left_after(&s.neighbour(), &format!("{on},persistence.store=users")), ["orders"]);
        assert_eq!(left_after(&s.neighbour(), &format!("{on},tls.external=true")), ["users", "demo-tls"]);
        let off = "--set-string persistence.deleteOnUninstall=false,tls.external=true";
        assert_eq!(left_after(&s.neighbour(), off), ["orders", "users", "demo-tls"]);
    }
}

#[test]
fn a_name_from_a_value_overrides_no_protection() {
    let s = Scenario::new("helm4");
    let kept = |name| object("v1", "Secret", name, "annotations: {helm.sh/resource-policy: keep}");
    s.apply(&(kept("stated") + &kept("given")));
    let names = "[stated, $(values.kept), $(values.record)]";
    s.chart(CONTROL_PLANE, &format!("preDelete:\n- delete: {{apiVersion: v1, kind: Secret, names: {names}}}"));
    s.helm("install other ./shop --set teardown.enabled=false").ok();
    s.helm("install demo ./shop --set kept=given,record=sh.helm.release.v1.other.v1").ok();
    assert_has(&s.uninstall("demo", 0), &["keeping, as marked to be kept"]);
    assert_eq!(s.find("secrets"), ["secret/given", "secret/sh.helm.release.v1.other.v1"]);
}

#[test]
fn a_value_stays_text_wherever_any_text_is_valid() {
    let s = Scenario::new("helm4");
    let text =
        "'; kubectl delete configmap bait; ' \"$(id)\" `id` $(POD_NAMESPACE) $$\n.* a=b,c \\ }}{{ <b> é\u{2028}\"";
    for (name, note) in [("same", text), ("bait", "x"), ("start", &text[..20])] {
        let map = json!({"metadata": {"name": name, "labels": {"set": "a"}, "annotations": {"note": note}}, "data": {"note": note}});
        s.plane.api.create(&format!("/api/v1/namespaces/{}/configmaps", s.namespace), &map).unwrap();
    }
    let steps = "preDelete:\n\
        - delete: {apiVersion: v1, kind: ConfigMap, annotations: {note: $(values.note)}, where: {data.note: $(include shop.note)}}\n\
        - patch: {apiVersion: v1, kind: ConfigMap, names: [start], merge: {data: {note: <$(values.note)>}}}";
    s.folder.write("shop/templates/_note.tpl", "{{ define \"shop.note\" }}{{ .Values.note }}{{ end }}");
    s.folder.write("shop/values.yaml", json!({"note": text}).to_string().replace('\u{2028}', "\\u2028"));
    s.chart(CONTROL_PLANE, steps).install("demo").uninstall("demo", 0);
    assert_eq!(s.find("configmaps -l set=a"), ["configmap/bait", "configmap/start"]);
    assert_eq!(s.kubectl("get configmap start -o jsonpath={.data.note}"), format!("<{text}>"));
}

#[test]
fn a_helper_that_names_the_default_account_spares_it() {
    let s = Scenario::new("helm4");
    s.chart(CONTROL_PLANE, "preDelete:\n- delete: {apiVersion: v1, kind: ServiceAccount, names: [$(values.account)]}");
    s.helm("install demo ./shop --set account=default").ok();
    assert_has(&s.uninstall("demo", 0), &["no ServiceAccount to delete"]);
}
