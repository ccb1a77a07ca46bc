//! Pipelines that stay right: overlays, kpt's selectors, and configs that share a name, change it or go.

use std::fs;

use serde_json::Value;

use crate::{
    example_config, example_manifests, render,
    support::{
        Folder, Ran, Run, assert_has, documents, name_of, of_kind, replaced, repository, step_list_of, teardown,
        verdicts,
    },
};

fn copy_of(name: &str) -> Folder {
    let folder = Folder::new();
    folder.copy(&repository(&format!("testdata/overlays/{name}")), "it");
    folder
}

fn edit(folder: &Folder, path: &str, old: &str, new: &str) {
    folder.write(path, replaced(&folder.read(path), old, new));
}

fn build(folder: &Folder, overlay: &str) -> Ran {
    folder.tool("kustomize", &format!("build --enable-alpha-plugins --enable-exec it/{overlay}")).run()
}

/// What it says.
fn kpt_render(folder: &Folder) -> String {
    folder.tool("kpt", "fn render it --allow-exec --truncate-output=false").run().exits(0).stderr
}

fn without_selectors() -> Folder {
    let folder = copy_of("kpt-selectors");
    folder.write("it/Kptfile", folder.read("it/Kptfile").split("      selectors").next().unwrap());
    folder
}

fn lint(folder: &Folder) -> Vec<String> {
    verdicts(&folder.cli("lint it --format json --applied-by argocd").run().stdout)
}

#[test]
fn lint_sees_a_later_rename_and_destroy_refuses_it() {
    let folder = copy_of("name-prefix");
    let built = build(&folder, "staging").ok();
    assert_eq!(verdicts(&folder.cli("lint --format json").feed(&built).exits(1).stdout), ["stale-hook:error"; 2]);
    assert_has(
        &folder.cli("destroy --yes").feed(&built).exits(2).stderr,
        &["error[stale-hook]", "nothing was deleted"],
    );
    assert_eq!(verdicts(&folder.cli("lint --format json").feed(build(&folder, "base").ok()).ok()), [""; 0]);
}

#[test]
fn destroy_does_not_revive_a_renamed_job_with_the_config_of_the_base() {
    let folder = copy_of("name-prefix");
    let destroy = || folder.cli("destroy --yes -c it/base/teardown.yaml -").feed(build(&folder, "staging").ok());
    // `fromInput` takes the overlay's names, so it gets as far as looking for a cluster.
    assert_has(&destroy().exits(2).stderr, &["finds no cluster"]);
    edit(
        &folder,
        "it/base/teardown.yaml",
        "deleteDataVolumes: {fromInput: true}",
        "deleteDataVolumes: {names: [disk]}",
    );
    assert_has(&destroy().exits(2).stderr, &["nothing was deleted", "give the overlay a config of its own"]);
}

#[test]
fn destroy_refuses_a_stale_namespace_unless_it_is_named() {
    let folder = copy_of("overlay-namespace");
    let built = build(&folder, "staging").ok();
    for config in ["", "-c it/staging/teardown.yaml"] {
        let said = |flag: &str| folder.cli(&format!("destroy --yes {config} {flag} -")).feed(&built).exits(2).stderr;
        assert_has(&said(""), &["nothing was deleted: the hooks would delete in namespace shop,"]);
        assert_has(&said("-n shop"), &["finds no cluster"]);
    }
}

#[test]
fn a_stale_namespace_draws_a_warning_and_the_input_namespace_mends_it() {
    let folder = copy_of("overlay-namespace");
    let causes = ["warning[stale-hook]", "will run in namespace shop,", "are in shop-staging", "$(inputNamespace)"];
    assert_has(&build(&folder, "staging").exits(0).stderr, &causes);
    edit(&folder, "it/staging/teardown.yaml", "namespace: shop", "namespace: $(inputNamespace)");
    let ran = build(&folder, "staging").exits(0);
    let namespace = |object: &Value| if name_of(object).ends_with("-owner") { "argocd" } else { "shop-staging" };
    assert!(documents(&ran.stdout).iter().all(|object| object["metadata"]["namespace"] == namespace(object)));
    assert_eq!(ran.stderr, "");
}

#[test]
fn a_variable_of_the_release_without_one_value_is_an_error() {
    let folder = Folder::new();
    let with = |release: &str, flags: &str, manifests: &str| {
        folder
            .write("c.yaml", teardown(&format!("release: {release}\npreDelete:\n- deleteDataVolumes: {{all: true}}")));
        folder.cli(&format!("render -c c.yaml {flags}")).feed(manifests)
    };
    let (follows, manifests) = ("{name: a, namespace: $(inputNamespace)}", example_manifests());
    assert_has(&with(follows, "", "").exits(2).stderr, &["c.yaml:7: $(inputNamespace) has no value: no object"]);
    let two = manifests.replacen("tenant-a", "tenant-b", 1);
    assert_has(&with(follows, "", &two).exits(2).stderr, &["several namespaces, among them tenant-a and tenant-b"]);
    assert_has(&with(follows, "-n given", &two).ok(), &["namespace: given"]);
    assert_has(&with("{name: $(package), namespace: a}", "", "").exits(2).stderr, &["package-context.yaml"]);
    assert_has(&with("{name: $(pakage), namespace: a}", "", "").exits(2).stderr, &["did you mean `package`"]);
    assert_has(
        &render("preDelete:\n- deleteDataVolumes: {names: [$(package)]}", "").exits(2).stderr,
        &["only in `release`"],
    );
    // Earlier output does not hold the hooks back when the objects move.
    let moved = with(follows, "", &manifests).ok().replacen("tenant-a", "moved", 3);
    assert!(!with(follows, "", &moved).ok().contains("tenant-a"));
}

#[test]
fn each_clone_of_a_package_gets_hooks_of_its_own() {
    let folder = without_selectors();
    let context = |name: &str| {
        format!(
            "{{apiVersion: v1, kind: ConfigMap, metadata: {{name: kptfile.kpt.dev, annotations: {{config.kubernetes.io/local-config: 'true'}}}}, data: {{name: {name}}}}}"
        )
    };
    edit(&folder, "it/teardown.yaml", "{name: shop,", "{name: $(package)-db,");
    folder
        .write("it/a/Kptfile", "{apiVersion: kpt.dev/v1, kind: Kptfile, metadata: {name: a}}")
        .write("it/a/package-context.yaml", context("inner"));
    assert_has(
        &kpt_render(folder.write("it/package-context.yaml", context("example"))),
        &["placeholder", "--for-deployment"],
    );
    assert_has(
        &kpt_render(folder.write("it/package-context.yaml", context("clone"))),
        &["replacing earlier output", "shop/example-db-"],
    );
    assert!(!kpt_render(&folder).contains("warning"));
    let output = folder.read("it/teardown-generated.yaml");
    assert!(output.contains("name: clone-db-teardown-") && !output.contains("example-db"));
    assert_eq!(lint(&folder), [""; 0]);
}

#[test]
fn from_input_leaves_out_what_any_applier_keeps() {
    let folder = without_selectors();
    kpt_render(&folder);
    assert_has(
        step_list_of(of_kind(&documents(&folder.read("it/teardown-generated.yaml")), "Job")[1]),
        &["--names 'disk'"],
    );
    edit(&folder, "it/app.yaml", "name: disk,", "name: disk, annotations: {helm.sh/resource-policy: keep},");
    assert_has(&kpt_render(&folder), &["[warning]", "every DataVolume of the input is marked to be kept"]);
    assert_eq!(of_kind(&documents(&folder.read("it/teardown-generated.yaml")), "Job").len(), 1);
}

#[test]
fn under_selectors_the_warning_has_a_mend_that_also_removes_the_copies() {
    let folder = copy_of("kpt-selectors");
    let jobs = || of_kind(&documents(&folder.read("it/teardown-generated.yaml")), "Job").len();
    kpt_render(&folder);
    let said = kpt_render(&folder);
    assert_eq!(jobs(), 4);
    let mend = said.split_once("Add the selector `").unwrap().1.split('`').next().unwrap();
    folder.write(
        "it/Kptfile",
        folder.read("it/Kptfile").replace("      selectors:\n", &format!("      selectors:\n        {mend}\n")),
    );
    assert!(!kpt_render(&folder).contains("warning"));
    assert_eq!(jobs(), 2);
}

#[test]
fn a_config_does_not_take_the_hooks_of_several_others_of_its_name() {
    let folder = copy_of("same-config-name");
    assert_has(
        &build(&folder, "root").exits(1).stderr,
        &["for 2 releases (tenant-a/a-teardown-", "another `metadata.name`"],
    );
    edit(&folder, "it/root/kustomization.yaml", ", ../b", "");
    let ran = build(&folder, "root").exits(0);
    assert_has(&ran.stderr, &["warning", "which was for another release"]);
    assert_eq!(of_kind(&documents(&ran.stdout), "Job").len(), 1);
    edit(&folder, "it/root/kustomization.yaml", "../a", "../a, ../b");
    edit(&folder, "it/root/teardown.yaml", "name: teardown", "name: platform");
    assert_eq!(of_kind(&documents(&build(&folder, "root").ok()), "Job").len(), 5);
}

#[test]
fn the_jobs_of_a_renamed_or_deleted_config_are_not_left_in_silence() {
    let folder = without_selectors();
    kpt_render(&folder);
    edit(&folder, "it/teardown.yaml", "HelmReleases: {fromInput: true}", "HelmReleases: {all: true}");
    assert_eq!(lint(&folder), ["stale-hook:warning"]);
    assert_has(&folder.cli("plan it").run().exits(0).stderr, &["warning[stale-hook]", "out of date"]);
    edit(&folder, "it/teardown.yaml", "name: teardown", "name: renamed");
    let lost = "came from the config \"teardown\", which is not in the input";
    assert_has(&kpt_render(&folder), &["[warning]", "teardown-generated.yaml:", lost]);
    fs::remove_file(folder.path("it/teardown.yaml")).unwrap();
    assert_eq!(lint(&folder), ["stale-hook:warning"; 2]);

    let rendered = folder.write("c.yaml", example_config()).cli("render -c c.yaml").feed(example_manifests()).ok();
    folder.write("c.yaml", example_config().replace("name: teardown", "name: renamed"));
    assert_has(&folder.cli("render -c c.yaml").feed(rendered).stderr, &[lost]);

    folder.chart("shop", "").write("shop/teardown.yaml", example_config()).cli("chart shop").run().ok();
    fs::remove_file(folder.path("shop/teardown.yaml")).unwrap();
    for (words, code) in [("chart shop", 2), ("chart shop/Chart.yaml", 0)] {
        assert_has(&folder.cli(words).run().exits(code).stderr, &["the hooks in templates/teardown.yaml still run"]);
    }
}

#[test]
fn a_folder_is_read_as_kpt_reads_it() {
    let folder = without_selectors();
    let app = |name: &str, namespace: &str| {
        folder.read("it/app.yaml").replace("name: ", &format!("name: {name}-")).replace("shop", namespace)
    };
    let config = folder.read("it/teardown.yaml").replace("namespace: shop", "namespace: $(inputNamespace)");
    folder
        .write("it/.krmignore", "# not applied\nexamples/\n**.draft.yaml\n")
        .write("it/app.draft.yaml", app("example-draft", "elsewhere"))
        .write("it/examples/a.yaml", app("example", "elsewhere"));
    folder.write("it/sub/Kptfile", folder.read("it/Kptfile")).write("it/sub/app.yaml", app("sub", "shop"));
    folder.write("it/sub/teardown.yaml", config.replace("name: shop", "name: sub")).write("it/teardown.yaml", config);
    kpt_render(&folder);
    assert_eq!(lint(&folder), [""; 0]);
    assert_eq!(folder.cli("render --check -c it/teardown.yaml it").run().ok(), "");
    let plan = folder.cli("plan it").run().exits(0);
    assert_eq!(
        (plan.stdout.matches("  Job ").count(), plan.stdout.contains("example"), plan.stderr.as_str()),
        (4, false, "")
    );

    edit(&folder, "it/sub/teardown.yaml", "name: sub", "name: other");
    assert_eq!(lint(&folder), ["stale-hook:warning"]);
    assert_has(&folder.cli("destroy it --yes").run().stderr, &["warning[stale-hook]: it/sub/teardown-generated.yaml:"]);
}
