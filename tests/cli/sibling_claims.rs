//! A subchart's step on claims, which must not reach those of the release's other charts.

use crate::support::{Folder, Ran, Run, assert_has, teardown};

const INSTANCE: &str = "app.kubernetes.io/instance: $(release)";
const CAUSE: &str = "would also delete the claims of the release's other charts";
const USUAL_LABELS: &str = "app.kubernetes.io/name: '{{ .Chart.Name }}', app.kubernetes.io/component: server,";

/// The chart `shop`, which has the chart `db` under the alias `orders`.
fn umbrella(labels: &str, target: &str) -> Folder {
    let set = format!(
        "apiVersion: apps/v1\nkind: StatefulSet\nmetadata: {{name: '{{{{ include \"db.fullname\" . }}}}'}}\nspec:\n  \
         selector:\n    matchLabels: {{{labels} app.kubernetes.io/instance: '{{{{ .Release.Name }}}}'}}\n  \
         {{{{- if .Values.persistence }}}}\n  \
         volumeClaimTemplates: [{{metadata: {{name: disk, labels: {{app.kubernetes.io/managed-by: Helm}}}}}}]\n  {{{{- end }}}}\n"
    );
    let step = format!(
        "postDelete:\n- delete: {{apiVersion: v1, kind: PersistentVolumeClaim, when: $(values.purge), {target}}}"
    );
    let folder = Folder::new();
    folder.chart("shop", "").chart("shop/charts/db", &set).write("shop/charts/db/teardown.yaml", teardown(&step));
    folder.write("shop/charts/db/values.yaml", "purge: true\npersistence: true\n");
    folder.write("shop/charts/db/templates/_name.tpl", "{{ define \"db.name\" }}{{ .Chart.Name }}{{ end }}");
    let dependency = "dependencies: [{name: db, version: 0.1.0, alias: orders}]\n";
    folder.write("shop/Chart.yaml", folder.read("shop/Chart.yaml") + dependency).cli("chart shop/charts/db").run().ok();
    folder
}

fn template(folder: &Folder, words: &str) -> Ran {
    folder.tool("helm4", &format!("template {words}")).run()
}

#[test]
fn a_weak_selector_fails_only_in_a_subchart_and_while_the_step_is_on() {
    let folder = umbrella(USUAL_LABELS, &format!("selector: {{{INSTANCE}}}"));
    let advice = "Add the label app.kubernetes.io/name, which is \"orders\"";
    for helm in ["helm3", "helm4"] {
        let refusal = folder.tool(helm, "template demo shop").run().exits(1).stderr;
        assert_has(&refusal, &["subchart orders, spec.postDelete[0].delete", CAUSE, advice, "includeForeign"]);
    }
    for words in ["orders shop", "demo shop --set orders.persistence=false"] {
        assert_has(&template(&folder, words).exits(1).stderr, &[advice]);
    }
    for words in
        ["demo shop/charts/db", "demo shop --set orders.purge=false", "demo shop --set orders.teardown.enabled=false"]
    {
        template(&folder, words).ok();
    }
}

#[test]
fn a_target_passes_if_it_tells_the_chart_from_its_siblings() {
    for (target, passes) in [
        (format!("selector: {{{INSTANCE}, app.kubernetes.io/name: $(include db.name)}}"), true),
        (format!("selector: {{{INSTANCE}, made-by-an-operator: $(release)}}"), true),
        (format!("selector: {{{INSTANCE}}}, includeForeign: true"), true),
        (format!("selector: {{{INSTANCE}}}, namePattern: 'disk-$(fullname)-[0-9]+'"), true),
        ("names: [disk-$(fullname)-0]".to_owned(), true),
        (format!("selector: {{{INSTANCE}, app.kubernetes.io/component: server}}"), false),
        (format!("selector: {{{INSTANCE}, app.kubernetes.io/managed-by: Helm}}"), false),
        ("selector: 'app.kubernetes.io/instance=$(release),app.kubernetes.io/name'".to_owned(), false),
        ("namePattern: 'disk-$(release)-.+'".to_owned(), false),
        ("namePattern: 'disk-$(release)-orders-.+'".to_owned(), false),
        ("all: true".to_owned(), false),
    ] {
        let ran = template(&umbrella(USUAL_LABELS, &target), "demo shop");
        assert_eq!((ran.code == 0, ran.stderr.contains(CAUSE)), (passes, !passes), "{target}: {}", ran.stderr);
    }
}

#[test]
fn labels_that_every_sibling_has_are_no_advice() {
    let refusal = template(&umbrella("", &format!("selector: {{{INSTANCE}}}")), "demo shop").exits(1).stderr;
    assert_has(&refusal, &[CAUSE, "a namePattern like"]);
    template(&umbrella("app: store,", &format!("selector: {{{INSTANCE}, app: store}}")), "demo shop").ok();
}

#[test]
fn a_chart_whose_operator_makes_the_claims_is_checked_too() {
    for target in [format!("selector: {{{INSTANCE}}}"), "annotations: {meta.helm.sh/release-name: $(release)}".into()] {
        let folder = umbrella(USUAL_LABELS, &target);
        let database = "apiVersion: example.com/v1\nkind: Database\nmetadata: {name: db}\nspec: {storage: 1Gi}\n";
        folder.chart("shop/charts/db", database).cli("chart shop/charts/db").run().ok();
        assert_has(&template(&folder, "demo shop").exits(1).stderr, &[CAUSE]);
    }
}
