//! The `chart` command, and the template that it writes.

use serde_json::{Value, json};

use crate::{
    example_config,
    support::{Folder, Run, assert_has, documents, items, name_of, of_kind, step_list_of, teardown},
};

fn chart_with(config: &str) -> Folder {
    let folder = Folder::new();
    folder.chart("shop", "").write("shop/teardown.yaml", config).cli("chart shop").run().ok();
    folder
}

fn pod(folder: &Folder, flags: &str) -> Value {
    let objects = documents(&folder.tool("helm4", &format!("template demo shop {flags}")).run().ok());
    of_kind(&objects, "Job")[0]["spec"]["template"].clone()
}

#[test]
fn check_shows_a_diff_and_writes_nothing() {
    let folder = chart_with(&example_config());
    let template = folder.read("shop/templates/teardown.yaml");
    assert_eq!(folder.cli("chart shop --check").run().ok(), "");
    folder.write("shop/templates/teardown.yaml", template.replace('\n', "\r\n")).cli("chart shop --check").run().ok();
    folder
        .write("shop/templates/teardown.yaml", &template)
        .write("shop/teardown.yaml", example_config().replace("-csi", "-dns"));
    assert_has(
        &folder.cli("chart shop --check").run().exits(1).stdout,
        &["+++ b/shop/templates/teardown.yaml", "}}-dns"],
    );
    assert_eq!(folder.read("shop/templates/teardown.yaml"), template);
}

#[test]
fn a_hand_written_template_is_never_overwritten() {
    let folder = chart_with(&example_config());
    folder
        .write("shop/templates/teardown.yaml", "# mine\n")
        .chart("other", "")
        .write("other/teardown.yaml", example_config());
    assert_has(&folder.cli("chart shop other").run().exits(2).stderr, &["was not generated", "wrote other/"]);
    assert_eq!(folder.read("shop/templates/teardown.yaml"), "# mine\n");
}

#[test]
fn the_templates_pass_helm_lint() {
    let folder = chart_with(&example_config());
    for helm in ["helm3", "helm4"] {
        folder.tool(helm, "lint --strict shop").run().ok();
    }
}

#[test]
fn values_override_the_pod_and_switch_the_hooks_off() {
    let folder = chart_with(&(example_config() + "  pod: {labels: {team: a, tier: b}, priorityClassName: low}\n"));
    let values = json!({"teardown": {
        "image": "mirror.example.com/kubectl:1", "labels": {"tier": true}, "imagePullSecrets": ["one", {"name": "two"}],
        "tolerations": [{"operator": "Exists"}], "securityContext": {"runAsUser": 1_000_650_000}, "nodeSelector": {"pool": "infra"},
    }});
    let pod = pod(folder.write("values.json", values.to_string()), "-f values.json");
    let (labels, spec) = (&pod["metadata"]["labels"], &pod["spec"]);
    assert_eq!((&labels["team"], &labels["tier"]), (&json!("a"), &json!("true")));
    assert_eq!(spec["containers"][0]["image"], "mirror.example.com/kubectl:1");
    assert_eq!(spec["imagePullSecrets"], json!([{"name": "one"}, {"name": "two"}]));
    assert_eq!((items(&spec["tolerations"]).len(), &spec["priorityClassName"]), (3, &json!("low")));
    assert_eq!(spec["nodeSelector"], json!({"kubernetes.io/os": "linux", "pool": "infra"}));
    assert_eq!(
        spec["securityContext"],
        json!({"runAsNonRoot": true, "runAsUser": 1_000_650_000, "seccompProfile": {"type": "RuntimeDefault"}})
    );

    let template = |flags: &str| folder.tool("helm3", &format!("template demo shop {flags}")).run();
    assert!(documents(&template("--set teardown.enabled=false").ok()).is_empty());
    assert_eq!(documents(&template("--set teardown.serviceAccountName=ops").ok()).len(), 7);
    assert_has(&template("--set teardown.imag=x").exits(1).stderr, &["teardown.imag is not a known value"]);
}

#[test]
fn openshift_gets_no_fixed_user() {
    let folder = chart_with(&example_config());
    assert_eq!(pod(&folder, "")["spec"]["securityContext"]["runAsUser"], 1000);
    assert_eq!(
        pod(&folder, "--api-versions security.openshift.io/v1")["spec"]["securityContext"]["runAsUser"],
        Value::Null
    );
}

#[test]
fn fullname_is_the_charts_helper_and_a_bad_value_fails_the_install() {
    let folder = chart_with(&teardown("preDelete:\n- deleteDataVolumes: {selector: {a: $(fullname)-disks}}"));
    let objects = documents(&folder.tool("helm4", "template demo shop").run().ok());
    assert!(step_list_of(of_kind(&objects, "Job")[0]).contains("'a=demo-shop-disks'"));
    let too_long = folder.tool("helm4", &format!("template {} shop", "r".repeat(53))).run().exits(1);
    assert_has(&too_long.stderr, &["$(fullname)-disks gives", "too long"]);

    folder.write("shop/templates/_helpers.tpl", "{{ define \"shop.fullname\" }}a'; reboot; '{{ end }}");
    assert_has(&folder.tool("helm3", "template demo shop").run().exits(1).stderr, &["not valid"]);
    folder.write("shop/templates/_helpers.tpl", "");
    assert_has(&folder.cli("chart shop").run().exits(2).stderr, &["teardown.yaml:8", "defines no `<name>.fullname`"]);
}

#[test]
fn one_subchart_under_two_aliases_gets_distinct_names() {
    let folder = Folder::new();
    folder.chart("top", "").chart("top/charts/shop", "").write("top/charts/shop/teardown.yaml", example_config());
    let dependencies =
        "dependencies: [{name: shop, version: 0.1.0, alias: a}, {name: shop, version: 0.1.0, alias: b}]\n";
    folder
        .write("top/Chart.yaml", folder.read("top/Chart.yaml") + dependencies)
        .cli("chart top/charts/shop")
        .run()
        .ok();
    let objects = documents(&folder.tool("helm4", "template demo top").run().ok());
    let names: std::collections::BTreeSet<&str> = of_kind(&objects, "Job").into_iter().map(name_of).collect();
    assert_eq!(names.len(), 4);
}

#[test]
fn what_would_silently_do_nothing_is_said() {
    let folder = chart_with(&teardown("preDelete:\n- suspendHelmReleases: {fromInput: true}"));
    assert_has(&folder.cli("chart shop").run().exits(0).stderr, &["the chart has no HelmRelease"]);
    folder.chart(
        "shop",
        "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: a, namespace: flux}}",
    );
    assert_has(&folder.cli("chart shop").run().exits(0).stderr, &["HelmRelease \"a\" is in another namespace"]);
    for value in ["teardown=false", "teardown.enabled=no"] {
        assert_has(
            &folder.tool("helm4", &format!("template a shop --set {value}")).run().exits(1).stderr,
            &["must be"],
        );
    }
    folder.write("shop/.helmignore", "/teardown.yaml\n").cli("chart shop").run().ok();
    assert_has(
        &folder.write("shop/.helmignore", "teardown.yaml\n").cli("chart shop").run().exits(2).stderr,
        &[".helmignore hides"],
    );
}

#[test]
fn a_chart_that_insists_on_its_namespace_is_rendered_there() {
    let folder = Folder::new();
    folder.chart("shop", "{{ if not (hasPrefix \"tenant-\" .Release.Namespace) }}{{ fail \"not a tenant\" }}{{ end }}");
    folder.write("shop/teardown.yaml", teardown("postDelete: [deleteHookLeftovers]"));
    assert_has(&folder.cli("chart shop").run().exits(2).stderr, &["not a tenant"]);
    folder.cli("chart shop --namespace tenant-a").run().ok();
}

#[test]
fn a_pipeline_after_the_chart_leaves_the_charts_hooks() {
    let folder = chart_with(&example_config());
    let from_chart = folder.tool("helm4", "template demo shop --namespace tenant-a").run().ok();
    let once = folder.cli("render -c shop/teardown.yaml").feed(from_chart).ok();
    assert_eq!(of_kind(&documents(&once), "Job").len(), 4);
    let for_other = |input: &str| folder.cli("render -c shop/teardown.yaml --release other").feed(input);
    assert_has(&for_other(&once).exits(2).stderr, &["is named for another"]);
    assert_has(&for_other(&once.replace("# Source: ", "# ")).exits(0).stderr, &["replacing earlier output"]);
}

#[test]
fn helm_is_asked_to_print_logs_only_under_print_logs() {
    let asking = |output: String| output.matches("helm.sh/hook-output-log-policy: ").count();
    for (config, by_default) in [(example_config(), 0), (example_config() + "  printLogs: true\n", 2)] {
        let folder = chart_with(&config);
        assert_eq!(asking(folder.cli("render -c shop/teardown.yaml").run().ok()), by_default);
        for helm in ["helm3", "helm4"] {
            let template = |flags: &str| folder.tool(helm, &format!("template demo shop {flags}")).run();
            assert_eq!(asking(template("").ok()), by_default);
            assert_eq!(asking(template("--set teardown.printLogs=true").ok()), 2);
            assert_eq!(asking(template("--set-string teardown.printLogs=false").ok()), 0);
            assert_has(&template("--set teardown.printLogs=no").exits(1).stderr, &["printLogs must be true or false"]);
        }
    }
}

#[test]
fn a_template_whose_steps_look_at_run_time_lints_clean() {
    let steps = "preDelete:\n- deleteHelmReleases: {fromInput: true, onTimeout: continue}\n\
                 - deleteDataVolumes: {fromInput: true, onTimeout: removeFinalizers}";
    let report = chart_with(&teardown(steps)).cli("lint shop").run().ok();
    assert_has(&report, &["0 not analysed in full: 0 errors, 0 warnings, 0 info"]);
}

#[test]
fn a_chart_that_does_not_render_gets_its_template_and_helms_whole_reason() {
    let folder = chart_with(&example_config());
    folder.write("shop/templates/broken.yaml", "{{ include \"library.labels\" . }}");
    let said = folder.cli("chart shop").run().exits(0).stderr;
    assert_has(&said, &["were not linted", "no template \"library.labels\""]);
    assert!(folder.path("shop/templates/teardown.yaml").exists());
}
