//! What `adopt` does to a chart's files.

use snapbox::{Assert, Data};

use super::{POD, adopted, assert_stays, assert_steps, chart, job, job_with, rights, snapshot};
use crate::support::{Folder, Run, assert_has, documents, name_of, replaced, repository, teardown, text};

const DELETE: &str = "kubectl delete cm a";

fn example() -> Folder {
    let folder = Folder::new();
    folder.copy(&repository("testdata/charts/adopt"), "shop");
    folder
}

/// The hook runs as the account `ops`, which has a Role.
fn hook_and_rights() -> (String, String) {
    (job_with(&format!("serviceAccountName: ops\n{POD}"), DELETE), rights("[]"))
}

fn hand_written(folder: &Folder, flags: &str) -> Vec<String> {
    let objects = documents(&folder.tool("helm4", &format!("template shop {flags}")).run().ok());
    let own =
        objects.iter().filter(|object| object["metadata"]["annotations"]["krm-teardown.dev/generated-by"].is_null());
    own.map(|object| format!("{} {}", text(&object["kind"]), name_of(object))).collect()
}

#[test]
fn a_binding_whose_subject_is_on_one_line_goes_with_the_hook() {
    let (hook, rights) = hook_and_rights();
    let rights = replaced(&rights, "- kind: ServiceAccount\n  name: ops", "- {kind: ServiceAccount, name: ops}");
    let folder = chart(&(hook + &rights), "");
    adopted(&folder);
    assert_eq!(hand_written(&folder, ""), [""; 0]);
}

#[test]
fn the_example_is_as_recorded_and_its_patch_does_the_same() {
    let (folder, patched) = (example(), example());
    let before = snapshot(&patched);
    let patch = patched.cli("adopt shop --diff").run().ok();
    assert_eq!(snapshot(&patched), before);
    patched.command("git", "apply").feed(patch).ok();
    let said = folder.cli("adopt shop").run().exits(0).stderr;
    assert_eq!(snapshot(&patched), snapshot(&folder));

    let shown = |path: &str| format!("\n==> {path} <==\n{}", folder.read(&format!("shop/{path}")));
    let all = said + &shown("teardown.yaml") + &shown("templates/_teardown.tpl");
    Assert::new()
        .action_env("SNAPSHOTS")
        .eq(all, Data::read_from(&repository("testdata/charts/adopt.txt"), None).raw());
    folder.cli("lint shop --fail-on warning").run().ok();
    assert_has(&folder.cli("adopt shop").run().exits(0).stderr, &["no hand-written delete hook"]);
    assert_eq!(snapshot(&patched), snapshot(&folder));
}

#[test]
fn a_chart_saved_on_windows_gives_the_same_config() {
    let (folder, windows) = (example(), example());
    windows.write(
        "shop/templates/cleanup.yaml",
        format!("\u{feff}{}", folder.read("shop/templates/cleanup.yaml").replace('\n', "\r\n")),
    );
    assert_eq!(adopted(&windows), adopted(&folder));
    assert_eq!(windows.read("shop/templates/_teardown.tpl"), folder.read("shop/templates/_teardown.tpl"));
}

#[test]
fn helpers_are_added_to_a_latin1_file_without_losing_its_text() {
    let (folder, path, start) = (example(), "shop/templates/_teardown.tpl", b"{{/* caf\xe9 */}}\n");
    adopted(folder.write(path, start));
    let bytes = std::fs::read(folder.path(path)).unwrap();
    assert!(bytes.starts_with(start) && bytes.len() > start.len());
}

#[test]
fn the_rest_of_a_template_stays_byte_for_byte() {
    let (hook, rights) = hook_and_rights();
    let start =
        "# Kept.\napiVersion: v1\nkind: Secret\nmetadata: {name: a}\nstringData: {key: {{ randAlphaNum 9 }} }\n";
    let end = "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ $name }}  # Kept too.\n";
    let variable = "{{- $name := \"b\" }}\n";
    let folder = chart(
        &format!("{start}---\n{variable}{{{{- if .Values.hook }}}}\n{hook}{rights}{{{{- end }}}}\n{end}"),
        "hook: false",
    );
    adopted(&folder);
    assert_eq!(folder.read("shop/templates/main.yaml"), format!("{start}{variable}{end}"));
}

#[test]
fn an_account_stays_if_anything_else_may_use_it() {
    let (hook, rights) = hook_and_rights();
    let pod = "---\napiVersion: v1\nkind: Pod\nmetadata:\n  name: agent\nspec:\n  serviceAccountName: ops\n";
    for user in [pod.to_owned(), format!("{{{{- if .Values.agent }}}}\n{pod}{{{{- end }}}}\n")] {
        let folder = chart(&format!("{hook}{rights}{user}"), "");
        adopted(&folder);
        assert_eq!(
            hand_written(&folder, "--set agent=true"),
            ["ServiceAccount ops", "Role ops", "RoleBinding ops", "Pod agent"]
        );
    }
}

#[test]
fn an_ordinary_account_stays_if_its_name_is_anywhere_else() {
    let (hook, rights) = hook_and_rights();
    let custom = "apiVersion: example.com/v1\nkind: Backup\nmetadata: {name: a}\nspec: {runAs: ops}\n";
    let by_default = "{{ define \"shop.account\" }}{{ .Values.account | default \"ops\" }}{{ end }}";
    for (path, user) in [
        ("templates/backup.yaml", custom),
        ("templates/_account.tpl", by_default),
        ("charts/db/templates/backup.yaml", custom),
    ] {
        let folder = chart(&format!("{hook}{rights}"), "");
        folder.chart("shop/charts/db", "").write(&format!("shop/{path}"), user);
        assert_has(&folder.cli("adopt shop").run().exits(0).stderr, &["left, since other templates may use them"]);
        assert_eq!(hand_written(&folder, "")[..3], ["ServiceAccount ops", "Role ops", "RoleBinding ops"]);
    }
    let folder = chart(&format!("{hook}{rights}"), "");
    adopted(&folder);
    assert_eq!(hand_written(&folder, ""), [""; 0]);
}

#[test]
fn a_hook_that_must_run_after_one_that_stays_stays_too() {
    let weighted = |name: &str, weight: i32, script| {
        job(script)
            .replace("cleanup", name)
            .replace("pre-delete", &format!("pre-delete\n    helm.sh/hook-weight: \"{weight}\""))
    };
    let both =
        |backup| chart(&format!("{}---\n{}", weighted("purge", 30, DELETE), weighted("backup", backup, "backup")), "");
    assert_stays(&both(20), 2, "it runs after Job \"backup\", which stays");
    assert_has(&both(5).cli("adopt shop").run().exits(1).stderr, &["1 hook adopted, 1 left"]);
}

#[test]
fn a_hook_with_other_events_keeps_those() {
    let (hook, rights) = hook_and_rights();
    let folder = chart(&(hook.replace("pre-delete", "\"pre-upgrade, pre-delete\"") + &rights), "");
    adopted(&folder);
    assert_eq!(folder.read("shop/templates/main.yaml"), hook.replace("pre-delete", "\"pre-upgrade\"") + &rights);
}

#[test]
fn one_hook_goes_and_another_stays_until_it_is_mended() {
    let other = |script| job(script).replace("name: cleanup", "name: second");
    let folder = chart(&job(DELETE), "");
    folder.write("shop/templates/other.yaml", other("backup"));
    assert_has(&folder.cli("adopt shop").run().exits(1).stderr, &["other.yaml:18: ", "1 hook adopted, 1 left"]);
    assert_eq!(hand_written(&folder, ""), ["Job second"]);
    folder.write("shop/templates/other.yaml", other("kubectl delete cm b"));
    assert_steps(&adopted(&folder), "- delete: {kind: ConfigMap, names: [a]}\n- delete: {kind: ConfigMap, names: [b]}");
}

#[test]
fn an_existing_config_keeps_its_text() {
    let config = teardown("# Why.\npostDelete:\n  - delete: {apiVersion: v1, kind: Secret, names: [own]}");
    let folder = chart(&job(DELETE), "");
    folder.write("shop/teardown.yaml", &config);
    assert_steps(&adopted(&folder), "- delete: {kind: ConfigMap, names: [a]}");
    assert!(folder.read("shop/teardown.yaml").starts_with(&config));
}

#[test]
fn a_failure_leaves_the_chart_whole() {
    let folder = example();
    std::fs::create_dir(folder.path("shop/templates/teardown.yaml")).unwrap();
    let before = snapshot(&folder);
    assert_has(&folder.cli("adopt shop").run().exits(2).stderr, &["no file was changed"]);
    assert_eq!(snapshot(&folder), before);

    let folder = chart("", "");
    folder
        .write("outside.yaml", job(DELETE))
        .command("ln", "-s ../../outside.yaml shop/templates/hook.yaml")
        .run()
        .ok();
    assert_has(&folder.cli("adopt shop").run().exits(2).stderr, &["outside the chart"]);
}

#[test]
fn a_subcharts_hook_stays_and_a_checksum_keeps_its_file() {
    let folder = chart("", "");
    folder.chart("shop/charts/db", &job(DELETE));
    assert_has(&folder.cli("adopt shop").run().exits(1).stderr, &["shop/charts/db/templates/main.yaml:2: a subchart"]);

    let folder = chart(&job(DELETE), "");
    let sum = "{{ include (print $.Template.BasePath \"/main.yaml\") . | sha256sum }}";
    folder.write(
        "shop/templates/sum.yaml",
        format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: sum}}\ndata:\n  a: a{sum}\n"),
    );
    assert_has(&folder.cli("adopt shop").run().exits(1).stderr, &["includes this file by its path"]);
}

#[test]
fn init_points_to_adopt_even_if_the_hook_is_off() {
    for template in [job(DELETE), format!("{{{{ if .Values.hook }}}}\n{}{{{{ end }}}}", job(DELETE))] {
        let said = chart(&template, "").cli("init shop").run().exits(0).stderr;
        assert_has(&said, &["shop/templates/main.yaml", "`krm-teardown adopt shop`", "no other need"]);
    }
}

#[test]
fn comments_go_above_their_steps() {
    let script =
        "# The operator made it.\nkubectl delete cm a\n# A new install would reuse it.\nkubectl delete secret b";
    let folder = chart(&format!("{{{{/* Helm does not know these. */}}}}\n{}", job(script)), "");
    adopted(&folder);
    assert_has(
        &folder.read("shop/teardown.yaml"),
        &[
            "  # Helm does not know these.\n  # The operator made it.\n  - delete: {apiVersion: v1, kind: ConfigMap",
            "  # A new install would reuse it.\n  - delete: {apiVersion: v1, kind: Secret",
        ],
    );
}

#[test]
fn a_unit_test_of_the_removed_template_is_named() {
    let suite = |template: &str| format!("suite: a\ntemplates:\n- {template}\ntests:\n- asserts: []\n");
    let folder = chart(&job(DELETE), "");
    folder.write("shop/tests/a_test.yaml", suite("templates/main.yaml")).write("shop/.helmignore", "tests/");
    folder.write("shop/tests/b_test.yaml", suite("domain.yaml"));
    let said = folder.cli("adopt shop").run().exits(0).stderr;
    assert_has(&said, &["shop/tests/a_test.yaml:3: this helm-unittest suite names main.yaml, which is removed"]);
    assert!(!said.contains("b_test"), "{said}");
}
