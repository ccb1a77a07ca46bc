//! A chart that only adds hooks to its dependency.

use serde_json::Value;

use crate::support::{
    Folder, Run, assert_has, correct_hook, documents, name_of, of_kind, replaced, step_list_of, teardown, verdicts,
};

const HELPERS: &str = r#"
{{- define "shop.fullname" }}{{ .Values.fullnameOverride | default (print .Release.Name "-" .Chart.Name) }}{{ end }}
{{- define "shop.isPersistent" }}{{ .Values.isPersistent }}{{ end }}
"#;
const SETTINGS: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: {{ include \"shop.fullname\" . }} }\n";
const STATEFUL_SET: &str = "apiVersion: apps/v1\nkind: StatefulSet\nmetadata: {name: db}\nspec:\n  \
    selector: {matchLabels: {app: db, app.kubernetes.io/instance: {{ .Release.Name }} } }\n  \
    volumeClaimTemplates: [{metadata: {name: data}}]\n";
const DEPENDENCY: &str = "{name: shop, version: 0.1.0}";

fn deleting(name: &str) -> String {
    format!("postDelete:\n- delete: {{apiVersion: v1, kind: Secret, names: [{name}]}}")
}

/// The chart `shop` in the folder `wrapper`, with another chart `shop` in its `charts/`.
fn wrapper(dependencies: &str, spec: &str) -> Folder {
    let folder = Folder::new();
    folder
        .chart("wrapper/charts/shop", SETTINGS)
        .write("wrapper/charts/shop/templates/_helpers.tpl", HELPERS)
        .write("wrapper/charts/shop/values.yaml", "isPersistent: true\n")
        .write(
            "wrapper/Chart.yaml",
            format!("apiVersion: v2\nname: shop\nversion: 1.0.0\ndependencies: [{dependencies}]\n"),
        )
        .write("wrapper/teardown.yaml", teardown(spec));
    folder
}

fn remove_dependency(folder: &Folder) {
    std::fs::remove_dir_all(folder.path("wrapper/charts/shop")).unwrap();
}

fn rendered(folder: &Folder, helm: &str, flags: &str) -> Vec<Value> {
    documents(&folder.tool(helm, &format!("template demo wrapper {flags}")).run().ok())
}

/// Generates the hooks, and gives the step list that Helm renders.
#[track_caller]
fn step_list(folder: &Folder, flags: &str) -> String {
    folder.cli("chart wrapper").run().ok();
    let [old, new] =
        ["helm3", "helm4"].map(|helm| step_list_of(of_kind(&rendered(folder, helm, flags), "Job")[0]).to_owned());
    assert_eq!(old, new);
    new
}

#[test]
fn a_subcharts_helper_gives_what_the_subchart_renders() {
    let spec = deleting("a-$(fullname)-z, b-$(include shop.fullname)-z");
    for (dependency, flags, name) in [
        (DEPENDENCY, "--set shop.fullnameOverride=store,fullnameOverride=wrong", "store"),
        ("", "--set shop.fullnameOverride=store", "store"),
        ("{name: shop, version: 0.1.0, alias: my-shop}", "", "demo-my-shop"),
    ] {
        let folder = wrapper(dependency, &spec);
        assert_has(&step_list(&folder, flags), &[&format!("a-{name}-z"), &format!("b-{name}-z")]);
        assert!(rendered(&folder, "helm4", flags).iter().any(|object| name_of(object) == name));
    }
}

#[test]
fn the_subchart_may_be_packed_or_nested() {
    let folder = wrapper(DEPENDENCY, &deleting("a-$(fullname)-z"));
    folder.tool("helm4", "package wrapper/charts/shop --destination wrapper/charts").run().ok();
    remove_dependency(&folder);
    assert_has(&step_list(&folder, "--set shop.fullnameOverride=store"), &["a-store-z"]);

    let folder = wrapper(DEPENDENCY, &deleting("a-$(include db.fullname)-z"));
    folder.chart("wrapper/charts/shop/charts/db", "");
    assert_has(&step_list(&folder, ""), &["a-demo-db-z"]);
}

#[test]
fn a_condition_reads_the_subcharts_values() {
    let spec = replaced(&deleting("a"), "names", "when: $(include shop.isPersistent), names");
    let folder = wrapper(DEPENDENCY, &spec);
    assert_has(&step_list(&folder, ""), &["Secret"]);
    assert_eq!(of_kind(&rendered(&folder, "helm4", "--set shop.isPersistent=false"), "Job").len(), 0);
}

#[test]
fn the_charts_own_helper_and_a_librarys_get_the_charts_values() {
    let flags = "--set shop.fullnameOverride=inner,fullnameOverride=outer";
    let new = || wrapper(DEPENDENCY, &deleting("a-$(include shop.fullname)-z"));
    let (own, library, only_partials) = (new(), new(), new());
    own.write("wrapper/templates/_helpers.tpl", HELPERS);
    library.write("wrapper/charts/shop/Chart.yaml", library.read("wrapper/charts/shop/Chart.yaml") + "type: library\n");
    std::fs::remove_file(only_partials.path("wrapper/charts/shop/templates/main.yaml")).unwrap();
    for folder in [own, library, only_partials] {
        assert_has(&step_list(&folder, flags), &["a-outer-z"]);
    }
}

#[test]
fn a_helper_of_two_subcharts_is_refused_with_advice_that_works() {
    let twice = "{name: shop, version: 0.1.0, alias: eu}, {name: shop, version: 0.1.0, alias: us}";
    let folder = wrapper(twice, &deleting("$(fullname)"));
    let refusal = folder.cli("chart wrapper").run().exits(2).stderr;
    assert_has(&refusal, &["teardown.yaml:8", "subcharts eu and us"]);

    let advice = refusal.split('`').nth(1).unwrap();
    folder.write("wrapper/templates/_own.tpl", format!("{{{{ define \"own\" }}}}{{{{ {advice} }}}}{{{{ end }}}}"));
    folder.write("wrapper/teardown.yaml", teardown(&deleting("a-$(include own)-z")));
    assert_has(&step_list(&folder, ""), &["a-demo-eu-z"]);
}

#[test]
fn without_the_dependency_chart_refuses_and_lint_does_not_blame_the_config() {
    for variable in ["$(fullname)", "$(include shop.fullname)"] {
        let folder = wrapper(DEPENDENCY, &deleting(variable));
        folder.cli("chart wrapper").run().ok();
        remove_dependency(&folder);
        let refusal = folder.cli("chart wrapper").run().exits(2).stderr;
        assert_has(&refusal, &["teardown.yaml:8", variable, "helm dependency build"]);
        let report = folder.cli("lint wrapper").run().both();
        assert!(
            report.contains("dependenc") && !report.contains("bad-config") && !report.contains("stale-hook"),
            "{report}"
        );
    }
}

#[test]
fn a_wrapper_passes_chart_and_lint_with_steps_on_its_dependencys_objects() {
    let spec = "preDelete:\n- delete: {apiVersion: v1, kind: ConfigMap, fromInput: true}\npostDelete:\n\
                - delete: {apiVersion: v1, kind: PersistentVolumeClaim, selector: app.kubernetes.io/instance=$(release)}";
    let folder = wrapper(DEPENDENCY, spec);
    folder.write("wrapper/charts/shop/templates/db.yaml", STATEFUL_SET);
    let said = folder.cli("chart wrapper").run().exits(0).stderr;
    assert!(!said.contains("warning"), "{said}");
    assert_eq!(verdicts(&folder.cli("lint wrapper --format json").run().ok()), [""; 0]);
}

#[test]
fn a_dependency_whose_own_hooks_fail_the_check_of_claims_can_have_them_turned_off() {
    let spec = "postDelete:\n- delete: {apiVersion: v1, kind: PersistentVolumeClaim, selector: app.kubernetes.io/instance=$(release)}";
    let folder = wrapper(DEPENDENCY, spec);
    folder.write("wrapper/charts/shop/templates/db.yaml", STATEFUL_SET);
    folder.write("wrapper/charts/shop/teardown.yaml", teardown(spec)).cli("chart wrapper/charts/shop").run().ok();
    assert_has(&folder.tool("helm4", "template demo wrapper").run().exits(1).stderr, &["as the subchart shop"]);

    folder.write("wrapper/values.yaml", "shop: {teardown: {enabled: false}}\n");
    assert_has(&step_list(&folder, ""), &["PersistentVolumeClaim"]);
}

#[test]
fn adopt_keeps_the_dot_that_a_hook_gave_a_subcharts_helper() {
    let folder = wrapper(DEPENDENCY, "");
    std::fs::remove_file(folder.path("wrapper/teardown.yaml")).unwrap();
    let hook = replaced(&correct_hook(), "configmap state", "configmap a-{{ include \"shop.fullname\" . }}-z");
    folder.write("wrapper/templates/cleanup.yaml", hook).cli("adopt wrapper").run().ok();
    assert_has(&step_list(&folder, "--set shop.fullnameOverride=inner,fullnameOverride=outer"), &["a-outer-z"]);
}
