//! CRDs and Namespaces that take other objects along, in `plan`, `lint --fix` and `chart`.

use crate::{
    render,
    support::{Folder, Ran, Run, assert_has, documents, teardown, testdata},
};

const MARK: &str = "  annotations: {helm.sh/resource-policy: keep}\n";
const UNUSED: &str = "postDelete:\n- deleteUnusedCRDs: {}";

fn unmarked() -> String {
    testdata("unused-crds/manifests.yaml").replace(MARK, "")
}

fn generate(folder: &Folder, spec: &str) -> Ran {
    folder.write("shop/teardown.yaml", teardown(spec)).cli("chart shop").run()
}

#[test]
fn plan_names_what_helm_takes_along_and_counts_only_the_releases_objects() {
    let object = |kind: &str| format!("---\napiVersion: v1\nkind: {kind}\nmetadata: {{name: data}}\n");
    let folder = Folder::new();
    let objects = ["Namespace", "PersistentVolumeClaim", "Service"].map(object).concat();
    folder.chart("shop", &(unmarked() + &objects)).write("shop/crds/a.yaml", unmarked().replace("shop.", "static."));
    generate(&folder, "postDelete:\n- delete: {apiVersion: v1, kind: Secret, names: [a]}").ok();
    let plan = folder.cli("plan shop").run().ok();
    assert_has(
        &plan,
        &[
            "Helm deletes the release's 6 objects\n",
            "deletes Namespace \"data\", and all that is in it\n",
            "deletes PersistentVolumeClaim \"data\", which holds data\n",
            "\"orders.shop.example.com\", and every Order in the cluster\n",
        ],
    );
    let kept = |name, namespace| {
        format!("---\napiVersion: v1\nkind: Secret\nmetadata:\n  name: {name}\n  namespace: {namespace}\n{MARK}")
    };
    folder.chart("inside", &(objects + &kept("a", "data") + &kept("b", "default")));
    assert_has(
        &folder.cli("plan inside").run().ok(),
        &["loses Secret \"a\", in spite of its keep mark", "keeps Secret \"b\""],
    );
    assert!(!plan.contains("static.example.com") && !plan.contains("Service \"data\""), "{plan}");
}

#[test]
fn the_step_needs_the_mark_which_only_the_unsafe_fix_adds() {
    let folder = Folder::new();
    folder.chart("shop", &unmarked()).cli("lint shop --fix").run().ok();
    assert_has(&generate(&folder, UNUSED).exits(2).stderr, &["teardown.yaml:8: Helm would delete the CRD ", "2 more"]);
    std::fs::remove_file(folder.path("shop/teardown.yaml")).unwrap();
    folder.cli("lint shop --fix --unsafe-fixes").run().ok();
    generate(&folder, UNUSED).ok();
    assert_has(&folder.cli("lint shop").run().ok(), &["0 errors, 0 warnings"]);
}

#[test]
fn the_mark_is_added_only_where_it_holds_under_any_values() {
    let printed = "{{- toYaml .Values.notes | nindent 4 }}";
    let if_any = |lines: &str| format!("{{{{- if .Values.notes }}}}\n{lines}\n{{{{- end }}}}");
    for (rest_of_metadata, is_fixed) in [
        (format!("  labels:\n    {printed}"), true),
        (format!("  annotations:\n{}", if_any(printed)), true),
        (format!("  annotations:\n    own: a\n{}", if_any(printed)), true),
        (format!("  annotations:\n    {printed}"), false),
        (format!("  annotations: {printed}"), false),
        (if_any(&format!("  annotations:\n{printed}")), false),
        (if_any("  {{- dict \"annotations\" .Values.notes | toYaml | nindent 2 }}"), false),
    ] {
        let template = format!("apiVersion: v1\nkind: Namespace\nmetadata:\n  name: data\n{rest_of_metadata}\n");
        for defaults in ["notes: {}", "notes: {a: b}"] {
            let folder = Folder::new();
            folder.chart("shop", &template).write("shop/values.yaml", defaults);
            let report = folder.cli("lint shop --fix --unsafe-fixes").run().ok();
            assert_eq!(!report.contains("warning[cascade-delete]"), is_fixed, "{defaults}\n{template}{report}");
            for values in ["notes: {}", "notes: {c: d}"] {
                let rendered = folder.write("shop/values.yaml", values).tool("helm", "template shop").run().ok();
                let mark = &documents(&rendered)[0]["metadata"]["annotations"]["helm.sh/resource-policy"];
                assert_eq!(mark == "keep", is_fixed, "{defaults}\n{template}{rendered}");
            }
        }
    }
}

#[test]
fn the_step_is_refused_where_it_cannot_be_right() {
    let crds = testdata("unused-crds/manifests.yaml");
    for (spec, cause) in [
        (UNUSED.replace("post", "pre"), "postDelete"),
        (UNUSED.replace("{}", "{includeInUse: true}"), "takes no `includeInUse`"),
        (UNUSED.replace("{}", "{cluster: {secret: a}}"), "takes no `cluster`"),
        (UNUSED.replace("{}", "{names: [a]}"), "names"),
    ] {
        assert_has(&render(&spec, &crds).exits(2).stderr, &["teardown.yaml:8: ", cause]);
    }
    assert_has(&generate(Folder::new().chart("shop", ""), UNUSED).exits(2).stderr, &["teardown.yaml:8: ", "no CRD"]);
}

#[test]
fn chart_warns_of_a_fixed_namespace_that_it_does_not_make() {
    let made = format!("apiVersion: v1\nkind: Namespace\nmetadata:\n  name: made\n{MARK}");
    for (namespace, is_doubtful) in [("team-a", true), ("made", false), ("kube-system", false), ("$(release)-a", false)]
    {
        let step =
            format!("preDelete:\n- delete: {{apiVersion: v1, kind: Secret, namespace: {namespace}, names: [a]}}");
        let ran = generate(Folder::new().chart("shop", &made), &step).exits(0);
        assert_eq!(ran.stderr.contains("teardown.yaml:8: the chart does not make the namespace"), is_doubtful);
    }
}
