//! `.krm-teardown.yaml`, and how a chart is rendered.

use serde_json::{Value, json};

use super::{NEEDS_VALUE, findings, leaves_its_role, report, with_charts};
use crate::support::{Folder, Run, assert_has, correct_hook, replaced, teardown, text};

const SETTINGS: &str = ".krm-teardown.yaml";

/// What `expression` gives in the chart `apps/shop`.
fn seen(folder: &Folder, expression: &str, flags: &str) -> Value {
    folder.chart("apps/shop", &format!("{{{{ fail (print \"<<\" (toJson {expression})) }}}}"));
    let report = report(folder, &format!("apps/shop {flags}"), 2);
    serde_json::from_str(text(&report["findings"][0]["message"]).split_once("<<").unwrap().1).unwrap()
}

#[test]
fn set_reaches_helm_as_it_is_written() {
    let folder = with_charts(&[]);
    let set = r#"{a.b: "x,y=z", 'a.c\.d': "007", notes: {example.com/a: 1.30}, list: [1, "2", {k: no}], half: 0.5}"#;
    folder.write(SETTINGS, format!("charts: {{apps/shop: {{set: {set}}}}}"));
    let values = json!({"a": {"b": "x,y=z", "c.d": "007"}, "notes": {"example.com/a": "1.30"}, "list": [1, "2", {"k": false}], "half": 0.5});
    assert_eq!(seen(&folder, ".Values", ""), values);
    folder.write(SETTINGS, "charts: {apps/shop: {set: {a: {b.c: 1000000}}}}");
    assert_eq!(seen(&folder, "(print .Values.a)", ""), "map[b.c:1000000]");
}

#[test]
fn every_match_applies_in_order_and_flags_win() {
    let folder = with_charts(&[]);
    let settings = "charts:\n  '**': {values: ['ci/a,1.yaml'], set: {b: 2, c: 2, d: 2, e: 2}, release: first, namespace: ops, apiVersions: [a/v1]}\n  \
                    apps: {set: {a: 9}}\n  ./apps/*/: {values: [ci/c.yaml], release: second, kubeVersion: 1.30}\n";
    folder
        .write(SETTINGS, settings)
        .write("ci/a,1.yaml", "{a: 1, b: 1}")
        .write("ci/c.yaml", "c: 3")
        .write("d.yaml", "d: 4");
    let all = r#"(list .Values .Release.Name .Release.Namespace .Capabilities.KubeVersion.Minor (.Capabilities.APIVersions.Has "a/v1"))"#;
    assert_eq!(seen(&folder, all, ""), json!([{"a": 1, "b": 2, "c": 3, "d": 2, "e": 2}, "second", "ops", "30", true]));
    assert_eq!(
        seen(&folder, all, "-f d.yaml --set e=5 --release third -n dev --kube-version 1.31"),
        json!([{"a": 1, "b": 2, "c": 3, "d": 4, "e": 5}, "third", "dev", "31", true])
    );
}

#[test]
fn the_search_for_settings_goes_up_to_the_repositorys_root() {
    let folder = Folder::new();
    folder.chart("repo/apps/shop", NEEDS_VALUE).write("repo/ci.yaml", "licence: '# a'").write("repo/.git", "");
    folder.write(SETTINGS, "charts: {'**': {values: [repo/ci.yaml]}}").cli("lint repo/apps/shop").run().exits(2);
    folder.write("repo/.krm-teardown.yaml", "charts: {apps/shop: {values: [ci.yaml]}}");
    for (place, path) in
        [("", "repo"), ("repo/apps/shop", "."), ("repo/apps/shop/templates", "main.yaml"), ("repo/apps", "../apps")]
    {
        folder.cli(&format!("lint {path}")).current_dir(folder.path(place)).run().ok();
    }
}

#[test]
fn what_is_excluded_is_neither_reported_nor_mended() {
    let (folder, faulty) = (with_charts(&[]), leaves_its_role());
    folder
        .write(SETTINGS, "exclude: [vendor/**, '*.json', shop/charts/]")
        .write("a.json", "helm.sh/hook: pre-delete: [");
    folder.chart("vendor/a", &faulty).write("vendor/b.yaml", &faulty).write("vendor/.krm-teardown.yaml", "");
    folder.chart("shop", "").chart("shop/charts/db", &faulty);
    for paths in [".", "vendor/a/Chart.yaml vendor/b.yaml a.json .krm-teardown.yaml", "shop --fix"] {
        assert_eq!(findings(&folder, paths, 0), [""; 0], "{paths}");
    }
    assert_eq!(folder.read("shop/charts/db/templates/main.yaml"), faulty);
}

#[test]
fn rules_get_their_levels() {
    let folder = with_charts(&[]);
    folder.chart("shop", &leaves_its_role()).write("a.yaml", leaves_its_role()).chart("z", NEEDS_VALUE);
    folder.write(SETTINGS, "rules: {leftover: error, not-rendered: off}");
    assert_eq!(findings(&folder, ".", 1), ["leftover:error a.yaml:17", "leftover:error shop/templates/main.yaml:17"]);
    folder.write(SETTINGS, "rules: {leftover: off, not-rendered: warning}");
    assert_eq!(findings(&folder, ". --fix", 0), ["not-rendered:warning z/templates/main.yaml:2"]);
    assert_eq!(folder.read("a.yaml"), leaves_its_role());
}

#[test]
fn bad_settings_are_refused_with_their_line() {
    let folder = with_charts(&[]);
    folder.chart("shop", "");
    for (settings, cause) in [
        ("exlude: []", "did you mean `exclude`?"),
        ("exclude: vendor", "expected a list"),
        ("exclude: ['a/[']", "not a valid pattern"),
        ("exclude: ['!a']", "not a valid pattern"),
        ("rules: {left-over: off}", "did you mean `leftover`?"),
        ("rules: {leftover: warn}", "did you mean `warning`?"),
        ("charts: {shop: {kubeversion: 1.30}}", "did you mean `kubeVersion`?"),
        ("charts: {shop: {kubeVersion: new}}", "not a version"),
        ("charts: {shop: {release: A_b}}", "\"A_b\" is not"),
        ("charts: {shop: {values: [absent.yaml]}}", "no values file \"absent.yaml\""),
        ("charts: {shop: {set: [a=b]}}", "expected a mapping"),
        ("charts: {shop: {set: {'a[0]': b}}}", "write a list whole"),
        ("charts: {shop: {release: a}, shop: {release: b}}", "written twice"),
    ] {
        let ran = folder.write(SETTINGS, format!("# a\n{settings}\n")).cli("lint .").run().exits(2);
        assert_has(&ran.stderr, &["error: .krm-teardown.yaml:2: ", cause]);
    }
}

#[test]
fn every_chart_command_takes_api_versions_from_a_flag_or_the_settings() {
    let folder = with_charts(&["needs-api-version"]);
    folder.write("needs-api-version/teardown.yaml", teardown("postDelete: [deleteHookLeftovers]"));
    for command in ["chart", "lint", "plan", "init", "adopt"] {
        let run = |flags: &str| folder.cli(&format!("{command} needs-api-version {flags}")).run();
        folder.write(SETTINGS, "");
        assert_has(&run("").exits(2).stderr, &["install the toy operator first"]);
        run("-a a/v1 --api-versions b/v1,toys.example.com/v1 --kube-version 1.33").ok();
        folder.write(SETTINGS, "charts: {needs-*: {apiVersions: [toys.example.com/v1]}}");
        run("").ok();
    }
}

#[test]
fn a_charts_config_gives_the_release_unless_the_settings_do() {
    let folder = with_charts(&["pinned-release"]);
    folder.cli("lint pinned-release").run().ok();
    assert_has(&folder.cli("plan pinned-release").run().ok(), &["as release pinned in namespace ops"]);
    folder.write(SETTINGS, "charts: {pinned-release: {namespace: dev}}");
    assert_has(&folder.cli("plan pinned-release").run().ok(), &["as release pinned in namespace dev"]);
    assert_has(&folder.cli("lint pinned-release --release other").run().exits(2).stdout, &["name must be pinned"]);
}

#[test]
fn a_charts_config_says_what_applies_it() {
    let folder = with_charts(&[]);
    folder.chart("shop", &replaced(&correct_hook(), "pre-delete", "post-delete"));
    let (by_helm, by_kubectl) = (report(&folder, "shop", 0), folder.cli("lint shop --applied-by kubectl").run().stdout);
    assert_has(&by_kubectl, &["runs-on-apply"]);
    folder.write("shop/teardown.yaml", teardown("appliedBy: kubectl"));
    assert_eq!(folder.cli("lint shop").run().stdout, by_kubectl);
    assert_eq!(report(&folder, "shop --applied-by helm", 0), by_helm);
}

#[test]
fn the_settings_and_their_values_stand_for_the_charts() {
    let folder = with_charts(&[]);
    folder.chart("a", &leaves_its_role()).write("ci/b.yaml", "b: c");
    folder.write(".krm-teardown.yaml", "charts: {a: {values: [ci/b.yaml]}}");
    for path in [".krm-teardown.yaml", "ci/b.yaml"] {
        assert_eq!(findings(&folder, path, 0), ["leftover:warning a/templates/main.yaml:17"]);
    }
}

#[test]
fn settings_that_would_do_nothing_are_pointed_out() {
    let folder = with_charts(&[]);
    folder.chart("packages/etcd", "").write(".krm-teardown.yml", "");
    assert_has(&folder.cli("lint .").run().exits(2).stderr, &[".krm-teardown.yml: rename it"]);
    folder.write(".krm-teardown.yaml", "charts:\n  packages/*: {}\n  etcd: {}");
    let said = folder.cli("lint .").run().exits(0).stderr;
    assert!(
        said.starts_with("warning: .krm-teardown.yaml:3: \"etcd\" matches no chart") && said.lines().count() == 1,
        "{said}"
    );
    assert_eq!(folder.cli("lint packages").run().exits(0).stderr, "");
    folder.write(".krm-teardown.yaml", "exclude:\n- **/testdata");
    assert_has(&folder.cli("lint .").run().exits(2).stderr, &[".krm-teardown.yaml:2: ", "quotes"]);
}

#[test]
fn chart_takes_a_repository_whose_settings_give_every_chart_its_pod() {
    let folder = with_charts(&[]);
    let config = teardown("preDelete:\n- delete: {apiVersion: v1, kind: ConfigMap, names: [a]}");
    folder.chart("apps/a", "").chart("apps/b", "").chart("apps/without", "");
    folder
        .write("apps/a/teardown.yaml", &config)
        .write("apps/b/teardown.yaml", config + "  pod: {image: example.com/own:1}\n");
    folder.cli("chart . --check").run().exits(1);
    folder.cli("chart .").run().ok();
    folder.cli("lint .").run().ok();

    folder.write(SETTINGS, "pod: {image: example.com/shared:1}\nlock: [image]");
    assert_has(&folder.cli("chart . --check").run().exits(1).both(), &["apps/a/templates/", "apps/b/templates/"]);
    assert_has(&folder.cli("lint .").run().exits(1).stdout, &["error[stale-hook]"]);
    folder.cli("chart .").run().ok();
    for (chart, image) in [("a", "example.com/shared:1"), ("b", "example.com/own:1")] {
        assert_has(&folder.tool("helm4", &format!("template apps/{chart}")).run().ok(), &[image]);
        folder.tool("helm4", &format!("template apps/{chart} --set teardown.image=other:1")).run().exits(1);
    }
    assert!(!folder.path("apps/without/templates/teardown.yaml").exists());
}

#[test]
fn chart_refuses_an_archive() {
    let folder = with_charts(&[]);
    folder.chart("shop", "").command("tar", "czf shop.tgz shop").run().ok();
    assert_has(&folder.cli("chart shop.tgz").run().exits(2).stderr, &["shop.tgz"]);
}

#[test]
fn a_named_pipe_is_not_waited_for() {
    let folder = with_charts(&[]);
    folder.write("hook.yaml", leaves_its_role()).chart("shop", "");
    folder.command("mkfifo", "pipe.yaml").run().ok();
    assert_eq!(findings(&folder, ".", 0), ["leftover:warning hook.yaml:17"]);
    folder.command("mkfifo", "shop/templates/pipe.yaml").run().ok();
    assert_has(&folder.cli("lint shop").run().exits(2).both(), &["pipe.yaml"]);
}
