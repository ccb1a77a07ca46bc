//! Which files are read, and what each stands for.

use super::{findings, leaves_its_role, link, report, with_charts};
use crate::support::{CORRECT_SCRIPT, Folder, Run, assert_has, correct_hook, replaced, repository, teardown};

const OTHER_FILES: [(&str, &[u8]); 6] = [
    ("tsconfig.json", b"// a: b\n{\"a\": 1, /* b: c */}\n"),
    ("junk.json", b"\xff\x00\x01"),
    ("workflow.yml", b"on: push\njobs: {a: {if: ${{ a }}}}\n"),
    ("play.yaml", b"{% if a %}\n- name: {{ a }}\n"),
    ("lock.json", b"{\"scripts\": {\"postdelete\": \"hook\"}}"),
    ("run.sh", b"cat <<EOF\napiVersion: v1\nkind: Pod\nmetadata: a: b\nEOF\n"),
];
const TEMPLATED: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ name }}\n";

fn with_other_files() -> Folder {
    let folder = with_charts(&[]);
    OTHER_FILES
        .iter()
        .fold(&folder, |folder, (name, bytes)| folder.write(name, bytes))
        .write("z.yaml", leaves_its_role());
    folder
}

#[test]
fn files_that_are_not_manifests_are_passed_over() {
    let folder = with_other_files();
    assert_eq!(folder.cli("render .").run().ok(), correct_hook());
    folder
        .write("t.yaml", TEMPLATED)
        .write("kind.yaml", "kind: Cluster\napiVersion: kind.x-k8s.io/v1alpha4\nnodes: []\n");
    let all = OTHER_FILES.map(|(name, _)| name).join(" ") + " t.yaml kind.yaml z.yaml";
    for paths in [".", &all] {
        assert_eq!(findings(&folder, paths, 0), ["leftover:warning z.yaml:17"]);
    }
    assert_has(&folder.cli("lint t.yaml").env("PRE_COMMIT", "1").run().exits(0).stderr, &["t.yaml: skipped"]);
    assert_has(&folder.cli("plan .").run().ok(), &["pre-delete"]);
    assert_has(&folder.cli("render .").run().exits(2).stderr, &["t.yaml:4: "]);
}

#[test]
fn a_broken_file_that_may_hold_a_hook_fails_and_stops_no_other() {
    let hook = correct_hook();
    for broken in [hook.replace("  ", "\t"), format!("{{% if a %}}\n{hook}"), hook.replace("apiVersion", "apiversion")]
    {
        let folder = with_other_files();
        for paths in [".", "a.yaml z.yaml"] {
            let ran = folder.write("a.yaml", &broken).cli(&format!("lint {paths}")).run().exits(2);
            assert_has(&ran.stderr, &["error: a.yaml:"]);
            assert_has(&ran.stdout, &["warning[leftover]", "info[not-analysed]: this file was not checked"]);
        }
        assert_eq!(folder.cli("plan .").run().exits(2).stdout, "");
    }
}

#[test]
fn links_lead_to_nothing_twice() {
    let folder = with_charts(&[]);
    folder.chart("repo/shop", &leaves_its_role()).write("repo/a/b", "").write("outside.yaml", leaves_its_role());
    for (target, name) in
        [("..", "repo/a/up"), ("..", "repo/up"), ("../shop", "repo/a/shop"), ("..", "repo/shop/up"), ("x", "repo/x")]
    {
        link(&folder, target, name);
    }
    assert_eq!(findings(&folder, "repo", 0), ["leftover:warning repo/shop/templates/main.yaml:17"]);
}

#[test]
fn a_file_in_a_subchart_stands_for_its_parent() {
    let folder = with_charts(&["subchart-file"]);
    let child = "subchart-file/charts/child";
    folder.cli(&format!("lint {child}/templates/cm.yaml")).run().ok();
    folder.cli("lint cm.yaml").current_dir(folder.path(&format!("{child}/templates"))).run().ok();
    assert_eq!(findings(&folder, child, 2), [format!("not-rendered:error {child}/templates/cm.yaml:5")]);

    folder.chart("subchart-file/examples/demo", &leaves_its_role());
    for path in ["subchart-file/examples/demo/Chart.yaml", "."] {
        assert_eq!(findings(&folder, path, 0), ["leftover:warning subchart-file/examples/demo/templates/main.yaml:17"]);
    }
    folder.write(&format!("{child}/teardown.yaml"), teardown("postDelete: [deleteDataVolumes: {all: true}]"));
    folder.cli(&format!("chart {child}/teardown.yaml")).run().ok();
    assert_has(&folder.read(&format!("{child}/templates/teardown.yaml")), &["post-delete"]);
}

#[test]
fn a_charts_files_are_those_that_helm_loads() {
    let folder = with_charts(&[]);
    let reads_script = replaced(&correct_hook(), CORRECT_SCRIPT, "{{ .Files.Get \".scripts/a.sh\" }}");
    folder
        .chart("shop", &reads_script)
        .write("shop/.scripts/a.sh", "kubectl delete secret a --ignore-not-found --timeout=9s");
    // Helm would refuse each of these.
    folder.write("shop/templates/.a.yaml", "{{").write("shop/.git/pack", vec![0; 6 << 20]);
    folder.write("shop/node_modules/charts/a.tgz", "broken").write("shop/.helmignore", "node_modules/\n");
    assert_has(&folder.cli("lint shop").run().exits(1).stdout, &["rbac-missing", "Secret"]);

    // A `.helmignore` does not reach into an archive.
    folder.chart("top", "").write("top/.helmignore", "*.sh\n").write("shop/.helmignore", "node_modules/\n.git/\n");
    folder.tool("helm4", "package shop -d top/charts").run().ok();
    assert_has(&folder.cli("lint top").run().exits(1).stdout, &["rbac-missing", "Secret"]);
}

#[test]
fn charts_are_reported_in_order_and_a_shared_template_is_mended_once() {
    let folder = with_charts(&[]);
    folder.write("common/hook.txt", leaves_its_role());
    let names = ["a", "b", "c", "d", "e"];
    for name in names {
        link(folder.chart(name, ""), "../../common/hook.txt", &format!("{name}/templates/hook.yaml"));
    }
    assert_eq!(findings(&folder, ".", 0), names.map(|name| format!("leftover:warning {name}/templates/hook.yaml:17")));
    assert_eq!(folder.cli("lint .").run().stderr, "");
    assert_eq!(report(&folder, ". --fix", 0)["fixed"].as_array().unwrap().len(), 1);
    assert_eq!(folder.read("common/hook.txt"), correct_hook());
}

#[test]
fn pre_commit_runs_the_installed_binary_when_a_charts_script_changes() {
    let folder = Folder::new();
    let git =
        |words: &str| folder.command("git", &format!("-c user.name=a -c user.email=a@example.com {words}")).run().ok();
    folder.write("hooks/a", "").copy(&repository(".pre-commit-hooks.yaml"), "hooks");
    ["init hooks", "-C hooks add .", "-C hooks commit -m a", "init project"].map(git).concat();
    let config = format!(
        "repos: [{{repo: {}, rev: {}, hooks: [{{id: krm-teardown-chart-system}}, {{id: krm-teardown-lint-system}}]}}]",
        folder.path("hooks").display(),
        git("-C hooks rev-parse HEAD").trim()
    );
    folder.write("project/.pre-commit-config.yaml", config).write("project/tsconfig.json", OTHER_FILES[0].1);
    folder.chart("project/shop", &replaced(&correct_hook(), CORRECT_SCRIPT, "{{ .Files.Get \"a.sh\" }}"));
    folder.write("project/shop/teardown.yaml", teardown("postDelete: [deleteDataVolumes: {all: true}]"));
    let run = |script: &str, which: &str| {
        folder.write("project/shop/a.sh", script);
        git("-C project add .");
        let mut pre_commit = folder.tool("pre-commit", &format!("run {which}"));
        pre_commit.current_dir(folder.path("project")).env("PRE_COMMIT_HOME", folder.path("cache")).run()
    };
    run(CORRECT_SCRIPT, "--all-files").ok();
    assert_has(&folder.read("project/shop/templates/teardown.yaml"), &["post-delete"]);
    assert_has(&run("kubectl delete secret a", "--files shop/a.sh").exits(1).stdout, &["error[rbac-missing]"]);
}

#[test]
fn what_helm_does_not_load_is_checked_for_itself() {
    let folder = with_charts(&[]);
    folder
        .chart("top", "")
        .write("top/.helmignore", "deploy/\ncharts/\n")
        .write("top/deploy/a.yaml", leaves_its_role());
    for path in ["top/deploy", "top/deploy/a.yaml"] {
        assert_eq!(findings(&folder, path, 0), ["leftover:warning top/deploy/a.yaml:17"]);
    }
    folder.chart("top/charts/db", &leaves_its_role());
    assert_eq!(findings(&folder, ".", 0), ["leftover:warning top/charts/db/templates/main.yaml:17"]);
}

#[test]
fn a_patch_or_another_file_that_names_a_hook_is_said_to_be_unchecked() {
    let folder = with_charts(&[]);
    let patch = "apiVersion: batch/v1\nkind: Job\nmetadata: {name: cleanup, annotations: {helm.sh/hook: pre-delete}}\n";
    folder.write("base/a.yaml", correct_hook()).write("prod/more/patch.yaml", patch);
    folder.write("prod/kustomization.yaml", "resources: [../base]\npatches: [{path: ./more/patch.yaml}]");
    folder.write("typo.yaml", patch.replace("apiVersion", "apiversion").replace("kind", "Kind"));
    folder.write("skaffold.yaml", "apiVersion: skaffold/v4\nkind: Config\n");
    assert_eq!(
        findings(&folder, ".", 0),
        ["not-analysed:info prod/more/patch.yaml:1", "not-analysed:info typo.yaml:1"]
    );
}

#[test]
fn a_file_with_too_many_copies_of_a_hook_is_refused() {
    let lint = |copies: usize| Folder::new().cli("lint").feed(vec![correct_hook(); copies].join("\n---\n"));
    assert_has(&lint(100).exits(0).both(), &["100 hooks checked"]);
    assert_has(&lint(101).exits(2).both(), &["more than 100 times"]);
}
