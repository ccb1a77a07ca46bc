//! Charts that do not render, and configs that do not load.

use serde_json::Value;

use super::{NEEDS_VALUE, findings, leaves_its_role, link, report, with_charts};
use crate::support::{Folder, Run, assert_has, correct_hook, teardown};

const HOOK: &str = "helm.sh/hook: pre-delete";

#[test]
fn a_chart_that_does_not_render_is_a_finding_in_every_format() {
    let folder = with_charts(&[]);
    folder.chart("shop", NEEDS_VALUE);
    let said = |format: &str| folder.cli(&format!("lint shop --format {format}")).run().exits(2).stdout;
    assert_has(&said("text"), &["error[not-rendered]", "set the licence", "--> shop/templates/main.yaml:2:1"]);
    assert_has(&said("github"), &["::error file=shop/templates/main.yaml,line=2,", "set the licence"]);
    assert_eq!(findings(&folder, "shop", 2), ["not-rendered:error shop/templates/main.yaml:2"]);
    let sarif: Value = serde_json::from_str(&said("sarif")).unwrap();
    assert_eq!(sarif["runs"][0]["results"][0]["ruleId"], "not-rendered");
}

#[test]
fn it_points_where_each_helm_does() {
    for (file, content, line) in [
        ("shop/charts/db/templates/main.yaml", "\n\n{{ nonsense }}", 3),
        ("shop/templates/a b.yaml", "\n{{ include \"deep\" . }}", 2),
        ("shop/templates/main.yaml", "a: 1\n b: [", 1),
        ("shop/charts/db/values.yaml", "a: 1\nb: c: d", 2),
        ("shop/Chart.yaml", "name: shop\nb: c: d", 2),
    ] {
        let folder = with_charts(&[]);
        folder.chart("shop", "").chart("shop/charts/db", "").write(file, content);
        folder.write("shop/templates/_deep.tpl", "{{ define \"deep\" }}{{ .Values.a.b }}{{ end }}");
        for helm in ["helm3", "helm4"] {
            let said = folder.cli("lint shop --format github").env("HELM_BIN", helm).run().exits(2).stdout;
            assert_has(&said, &[&format!("::error file={file},line={line},")]);
        }
    }
}

/// The severity that the chart `a` gets, which does not render. Another chart must be checked all the same.
fn severity_among_several(flags: &str, prepare: impl Fn(&Folder) -> &Folder) -> String {
    let folder = with_charts(&[]);
    prepare(folder.chart("a", NEEDS_VALUE).chart("z", &leaves_its_role()));
    let ran = folder.cli(&format!("lint a z --format json {flags}")).run();
    let found = &serde_json::from_str::<Value>(&ran.stdout).unwrap()["findings"];
    assert_eq!([&found[0]["rule"], &found[1]["rule"]], ["not-rendered", "leftover"]);
    assert_eq!(ran.code, if found[0]["severity"] == "error" { 2 } else { 0 });
    found[0]["severity"].as_str().unwrap().to_owned()
}

#[test]
fn among_several_only_a_chart_that_may_have_a_delete_hook_fails() {
    let (metadata, config) = ("apiVersion: v2\nname: a\nversion: 0.1.0\ndependencies: [{name: db}]", teardown("{}"));
    let reads = |call: &'static str| ("a/templates/b.yaml", call);
    let cases: [(&str, &[(&str, &str)]); 14] = [
        ("info", &[]),
        (
            "info",
            &[("a/templates/b.yaml", "helm.sh/hook: pre-install"), ("a/values.yaml", "# helm.sh/hook: pre-delete")],
        ),
        ("info", &[("a/README.md", HOOK), ("a/templates/NOTES.txt", HOOK), reads("{{ .Files.Get .Values.a }}")]),
        ("info", &[("a/ci/b.yaml", HOOK), reads("{{ .Files.Glob \"files/*\" }}")]),
        ("info", &[("a/Chart.yaml", "a: b: c")]),
        ("error", &[("a/Chart.yaml", "a: b: c"), ("a/templates/b.yaml", HOOK)]),
        ("error", &[("a/files/b.yaml", HOOK), reads("{{ .Files.Glob \"files/*\" }}")]),
        ("error", &[("a/.hooks/b", HOOK), reads("{{ $.Files.Get $path }}")]),
        ("error", &[("a/values.yaml", "annotations: {helm.sh/hook: Post-Delete}")]),
        ("error", &[("a/templates/b.yaml", "argocd.argoproj.io/hook: PreDelete")]),
        ("error", &[("a/templates/b.yaml", "helm.sh/{{ \"hook\" }}: pre-delete")]),
        ("error", &[("a/teardown.yaml", &config)]),
        ("error", &[("a/Chart.yaml", metadata)]),
        ("error", &[("a/charts/db.tgz", "broken")]),
    ];
    for (severity, files) in cases {
        let found = severity_among_several("", |folder| {
            files.iter().fold(folder, |folder, (name, text)| folder.write(name, text))
        });
        assert_eq!(found, severity, "{files:?}");
    }
}

#[test]
fn a_hook_may_also_come_from_an_archive_a_link_or_given_values() {
    for (template, severity) in [(correct_hook(), "error"), (String::new(), "info")] {
        let packed = severity_among_several("", |folder| {
            folder.chart("db", &template).tool("helm4", "package db -d a/charts").run().ok();
            folder
        });
        let linked = severity_among_several("", |folder| {
            link(folder.chart("db", &template).write("a/charts/.keep", ""), "../../db", "a/charts/db");
            folder
        });
        assert_eq!([packed, linked], [severity; 2]);
    }
    assert_eq!(severity_among_several("-f b.yaml", |folder| folder.write("b.yaml", HOOK)), "error");
    assert_eq!(severity_among_several(r"--set a.helm\.sh/hook=pre-delet", |folder| folder), "error");
}

#[test]
fn a_missing_helm_is_said_once() {
    let folder = with_charts(&[]);
    for command in ["lint .", "plan ."] {
        let ran = folder.chart("a", "").chart("b", "").cli(command).env("HELM_BIN", "no-such-helm").run().exits(2);
        assert_eq!((ran.stderr.matches("is Helm installed?").count(), ran.stdout.as_str()), (1, ""));
    }
}

#[test]
fn plan_goes_on_after_a_chart_that_does_not_render() {
    let folder = with_charts(&[]);
    folder.chart("a", NEEDS_VALUE).chart("z", &correct_hook());
    assert_has(&folder.cli("plan .").run().ok(), &["a does not render, but", "z, as release"]);
    let ran = folder.write("a/values.yaml", HOOK).cli("plan .").run().exits(2);
    assert_has(&ran.both(), &["set the licence", "z, as release"]);
}

#[test]
fn a_config_that_does_not_load_is_a_finding_wherever_it_is() {
    let good = teardown("preDelete:\n- delete: {apiVersion: v1, kind: Secret, names: [a]}");
    for (old, new, line) in [
        ("preDelete", "predelete", 7),
        ("[a]}", "[a]}: b: c", 8),
        ("kind: Teardown", "kind: TearDown", 2),
        ("kind: Teardown\n", "", 1),
        ("v1alpha1", "v1", 1),
        ("krm-teardown.dev", "krm-teardown.io", 1),
        ("Secret", "Secrets", 8),
        ("[a]", "[$(relase)]", 8),
        ("  preDelete", "  release: {name: A_b}\n  preDelete", 7),
    ] {
        let (folder, bad) = (with_charts(&[]), good.replace(old, new));
        let files = ["loose/teardown.yaml", "shop/charts/db/teardown.yaml", "shop/teardown.yaml"];
        folder.chart("shop", "").chart("shop/charts/db", "").write("shop/.helmignore", "/teardown.yaml\n");
        files.iter().fold(&folder, |folder, file| folder.write(file, &bad)).write("loose/a.yaml", correct_hook());
        let expected = files.map(|file| format!("bad-config:error {file}:{line}"));
        assert_eq!(findings(&folder, ".", 2), expected, "{new}");
        assert_eq!(report(&folder, "loose", 2)["hooks"]["checked"], 1);
        assert_eq!(findings(&folder, files[0], 2), expected[..1]);
        assert_has(&folder.cli("lint").feed(&bad).exits(2).stdout, &["error[bad-config]", &format!("<stdin>:{line}:")]);
    }
}

#[test]
fn a_good_config_or_another_file_of_its_name_is_no_finding() {
    let folder = with_charts(&[]);
    folder.write("a/teardown.yaml", teardown("preDelete:\n- deleteDataVolumes: {fromInput: true}"));
    folder.write("b/teardown.yaml", teardown("preDelete:\n- deleteDataVolumes: {names: [$(values.a)]}"));
    folder.write("c/teardown.yaml", correct_hook()).write("d/teardown.yaml", "on: push\njobs: {}");
    assert_eq!(findings(&folder, ".", 0), [""; 0]);
    assert_eq!(findings(folder.write("e/teardown.yaml", ""), "e", 2), ["bad-config:error e/teardown.yaml:1"]);
}

#[test]
fn a_link_to_nothing_may_have_been_a_hook() {
    for name in ["a/templates/hook.yaml", "a/charts/db"] {
        let folder = with_charts(&[]);
        link(folder.chart("a", "").chart("z", "").write("a/charts/.keep", ""), "nowhere", name);
        // An editor's lock is such a link too.
        link(&folder, "nowhere", "z/templates/.#main.yaml");
        assert_eq!(findings(&folder, ".", 2), [format!("not-rendered:error {name}:1")]);
    }
}

#[test]
fn a_hook_that_the_values_leave_off_is_named() {
    let folder = with_charts(&[]);
    let template = format!("{{{{- if .Values.hooks }}}}\n{}{{{{- end }}}}\n", correct_hook());
    let line = template.lines().position(|line| line.contains(HOOK)).unwrap() + 1;
    folder.chart("a", &template).chart("a/charts/db", &template).write("a/values.yaml", "db: {hooks: true}");
    assert_eq!(findings(&folder, "a", 0), [format!("not-analysed:info a/templates/main.yaml:{line}")]);
    assert_eq!(findings(&folder, "a --set hooks=true", 0), [""; 0]);
}

#[test]
fn a_charts_template_must_be_what_its_config_gives() {
    let folder = with_charts(&[]);
    let config =
        |name: &str| teardown(&format!("preDelete:\n- delete: {{apiVersion: v1, kind: Secret, names: [{name}]}}"));
    let stale = ["stale-hook:warning a/teardown.yaml:1"];
    assert_eq!(findings(folder.chart("a", "").write("a/teardown.yaml", config("one")), "a", 0), stale);
    folder.cli("chart a").run().ok();
    assert_eq!(findings(&folder, "a", 0), [""; 0]);
    assert_eq!(
        findings(folder.write("a/teardown.yaml", config("two")), "a", 1),
        ["stale-hook:error a/teardown.yaml:1"]
    );
    std::fs::remove_file(folder.path("a/teardown.yaml")).unwrap();
    assert_eq!(findings(&folder, "a", 0), ["stale-hook:warning a/templates/teardown.yaml:1"]);
}

#[test]
fn a_report_for_a_program_names_what_was_not_checked_even_if_that_is_all() {
    let folder = with_charts(&[]);
    folder.chart("a", "").write("b.yaml", format!("{HOOK}: a: b"));
    assert_eq!(findings(&folder, "b.yaml", 2), ["not-analysed:info b.yaml:1"]);
    let ran = folder.cli("lint a --format sarif").env("HELM_BIN", "no-such-helm").run().exits(2);
    assert_has(&ran.stdout, &["not-analysed", "helm cannot be run"]);
}

#[test]
fn a_commit_to_one_chart_without_hooks_passes_as_the_whole_repository_does() {
    let folder = with_charts(&[]);
    folder.chart("a", NEEDS_VALUE).cli("lint a/templates/main.yaml").env("PRE_COMMIT", "1").run().ok();
}
