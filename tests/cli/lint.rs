//! `lint`, `plan` and `explain` on manifests.

use std::{fs, os::unix::fs::PermissionsExt};

use serde_json::{Value, json};
use snapbox::{Assert, Data};

use crate::{
    examples, render, render_example,
    support::{
        CORRECT_SCRIPT, Folder, Ran, Run, assert_has, correct_hook, documents, files_in, items, replaced, repository,
        testdata, text, verdicts,
    },
};

fn lint(flags: &str, manifests: impl AsRef<[u8]>) -> Ran {
    Folder::new().cli(&format!("lint {flags}")).feed(manifests)
}

fn cases() -> Vec<String> {
    files_in("lint-cases")
}

#[test]
fn every_case_gives_what_its_first_line_says() {
    assert!(cases().len() > 50);
    for case in cases() {
        let expected = case.lines().next().unwrap().strip_prefix("# expect: ").unwrap();
        let ran = lint("--format json", &case);
        let found = verdicts(&ran.stdout);
        ran.exits(found.iter().any(|verdict| verdict.ends_with(":error")).into());
        // A rule without a severity may have any.
        let is_expected = |verdict: &String| verdict == expected || verdict.starts_with(&format!("{expected}:"));
        let is_allowed = |verdict: &String| {
            is_expected(verdict)
                || verdict.ends_with(":info")
                || (expected != "nothing" && verdict.ends_with(":warning"))
        };
        assert!(
            found.iter().all(is_allowed) && (expected == "nothing" || found.iter().any(is_expected)),
            "{found:?} for:\n{case}"
        );
    }
}

#[test]
fn generated_hooks_are_clean_until_a_right_is_taken_away() {
    let more = "preDelete:\n- deleteDataVolumes: {names: [a, b], onTimeout: removeFinalizers}\n- deleteHelmReleases: {all: true, onTimeout: continue}";
    let names: Vec<String> = (0..31).map(|index| format!("a{index}")).collect();
    let many =
        format!("preDelete:\n- deleteDataVolumes: {{names: {names:?}}}\n- deleteHelmReleases: {{selector: a=b}}");
    let others = [more, &many, "onFailedInstall: skip\npreDelete:\n- deleteDataVolumes: {all: true}"]
        .map(|spec| render(spec, "").ok());
    for output in examples().iter().map(|example| render_example(example)).chain(others) {
        for applier in ["helm", "argocd", "kubectl"] {
            assert_eq!(
                verdicts(&lint(&format!("--format json --release demo --applied-by {applier}"), &output).ok()),
                [""; 0]
            );
        }
        let objects = documents(&output);
        let is_for_a_job = |object: &Value| object["metadata"]["labels"]["krm-teardown.dev/hook"].is_string();
        for (index, role) in objects.iter().enumerate().filter(|(_, object)| is_for_a_job(object)) {
            for (position, rule) in items(&role["rules"]).iter().enumerate() {
                // A Job works without its Event, and without removing itself and its bindings.
                let is_own = |name: &Value| text(name).starts_with(text(&role["metadata"]["name"]));
                if rule["resources"][0] == "events" || is_own(&rule["resourceNames"][0]) {
                    continue;
                }
                for verb in 0..items(&rule["verbs"]).len() {
                    let mut weakened = objects.clone();
                    weakened[index]["rules"][position]["verbs"].as_array_mut().unwrap().remove(verb);
                    let found = verdicts(
                        &lint("--format json", weakened.iter().map(Value::to_string).collect::<String>()).stdout,
                    );
                    assert!(
                        found.contains(&"rbac-missing:error".to_owned()),
                        "{found:?} without verb {verb} of {rule}"
                    );
                }
            }
        }
    }
}

#[test]
fn json_has_the_fixed_keys_and_counts() {
    let silenced = replaced(
        &testdata("lint-cases/retired-image.yaml"),
        "weight: '10',",
        "weight: '10', ignore.krm-teardown.dev/image: mirrored,",
    );
    let all = [testdata("lint-cases/own-program.yaml"), silenced.replace("shop", "other")].join("---\n");
    let report: Value = serde_json::from_str(&lint("--format json", &all).ok()).unwrap();
    assert_eq!(report["hooks"], json!({"checked": 2, "notAnalysed": 1, "silenced": 1}));
    let [finding] = items(&report["findings"]) else { panic!("{report}") };
    let line = all.lines().position(|line| line.contains("/cleaner]")).unwrap() + 1;
    assert_eq!((&finding["file"], &finding["line"]), (&json!("<stdin>"), &json!(line)));
    assert_eq!(finding["object"], json!({"kind": "Job", "name": "cleanup"}));
    assert_has(&lint("", &all).ok(), &["2 hooks checked, 1 not analysed in full", "1 silenced"]);
    lint("--fail-on info", &all).exits(1);
}

#[test]
fn text_from_a_manifest_stays_text_in_every_format() {
    let folder = Folder::new();
    let hostile = replaced(
        &correct_hook(),
        "docker.io/clastix/kubectl:v1.36",
        r#""k8s.gcr.io/a\n::error::b\e[2J\u202e[c](d)%0A{0}""#,
    );
    folder.write("a,b é.yaml", hostile);
    let report = |format: &str| folder.cli(&format!("lint --format {format}")).arg("a,b é.yaml").run().ok();
    for format in ["text", "github", "json", "sarif"] {
        assert!(!report(format).contains('\u{1b}') && !report(format).contains("\n::error"), "{format}");
    }
    assert!(!report("text").contains('\u{202e}'));
    assert_has(
        &report("github"),
        &["::warning file=a%2Cb é.yaml,line=", "title=image::the image k8s.gcr.io/a%0A::error::b", "%250A"],
    );
    let sarif: Value = serde_json::from_str(&report("sarif")).unwrap();
    let (run, result) = (&sarif["runs"][0], &sarif["runs"][0]["results"][0]);
    assert_eq!(sarif["version"], "2.1.0");
    assert_eq!(run["tool"]["driver"]["rules"][result["ruleIndex"].as_u64().unwrap() as usize]["id"], "image");
    assert_eq!(result["locations"][0]["physicalLocation"]["artifactLocation"]["uri"], "a%2Cb%20%C3%A9.yaml");
    assert_has(result["message"]["text"].as_str().unwrap(), &[r"\[c\](d)", "{{0}}"]);
}

#[test]
fn files_together_are_one_release_and_other_yaml_is_passed_over() {
    let folder = Folder::new();
    for (index, document) in correct_hook().split("---\n").enumerate() {
        folder.write(&format!("all/{index}.yaml"), document);
    }
    folder.write("all/values.yaml", "replicas: 1\n");
    assert_has(&folder.cli("lint all --fail-on info").run().ok(), &["1 hook checked"]);
    assert_has(&folder.cli("lint all/values.yaml").run().exits(0).stderr, &["skipped"]);
    assert_has(&folder.cli("lint absent.yaml").run().exits(2).stderr, &["absent.yaml: cannot read it"]);
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs git")]
fn diff_writes_nothing_and_is_what_fix_does() {
    let (folder, faulty) = (Folder::new(), testdata("lint-cases/account-left-behind.yaml"));
    let patch = folder.write("a.yaml", &faulty).cli("lint --diff a.yaml").run().exits(1).stdout;
    assert_eq!(folder.read("a.yaml"), faulty);
    folder.command("git", "apply").feed(patch).ok();
    assert_eq!(folder.read("a.yaml"), faulty.replace("hook-failed'", "hook-failed,hook-succeeded'"));
    assert_eq!(lint("--fix", &faulty).ok(), folder.read("a.yaml"));
    lint("--unsafe-fixes", &faulty).exits(2);
}

#[test]
fn a_fix_keeps_the_files_encoding_line_ends_mode_and_links() {
    let windows = |text: &str| -> Vec<u8> {
        format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n")).encode_utf16().flat_map(u16::to_le_bytes).collect()
    };
    let faulty = replaced(&correct_hook(), "    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded\n", "");
    let folder = Folder::new();
    fs::set_permissions(folder.write("a.yaml", windows(&faulty)).path("a.yaml"), PermissionsExt::from_mode(0o640))
        .unwrap();
    std::os::unix::fs::symlink("a.yaml", folder.path("link.yaml")).unwrap();
    folder.cli("lint --fix link.yaml").run().ok();
    assert_eq!(fs::read(folder.path("a.yaml")).unwrap(), windows(&lint("--fix", &faulty).ok()));
    assert_eq!(fs::metadata(folder.path("a.yaml")).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn a_fix_does_not_edit_through_a_shared_anchor() {
    let shared = "apiVersion: v1\nkind: List\nitems:\n\
                  - {apiVersion: v1, kind: ConfigMap, metadata: {name: a, annotations: &hook {helm.sh/hook: pre-delete}}}\n\
                  - {apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: a, annotations: *hook}}\n";
    let ran = lint("--fix --unsafe-fixes --format json", shared).exits(0);
    assert_eq!((ran.stdout.as_str(), verdicts(&ran.stderr).len()), (shared, 2));
}

#[test]
fn plan_shows_the_order_the_work_the_rights_and_the_time() {
    let expected = "pre-delete\n     0  ServiceAccount cleanup\n     5  Role cleanup\n     5  RoleBinding cleanup\n    \
                    10  Job cleanup  (at most 4m)\n          deletes  configmaps state\n          rights   get,list,watch,delete configmaps\n\
                    Helm deletes the release's 0 objects\npost-delete: no hooks\n";
    let plan = |manifests: &str| Folder::new().cli("plan").feed(manifests).ok();
    assert!(plan(&correct_hook()).starts_with(expected), "{}", plan(&correct_hook()));
    let retried = replaced(&correct_hook(), "backoffLimit: 0\n  activeDeadlineSeconds: 240", "backoffLimit: 2");
    assert_has(&plan(&retried), &["(at most 3m)"]);
    assert_has(
        &plan(&replaced(&retried, CORRECT_SCRIPT, "kubectl delete secrets --all")),
        &["no time limit", "secrets: all", "LACKS    list,delete"],
    );
    assert_has(
        &plan(&testdata("tenant-cluster/teardown.yaml")),
        &["suspends helmreleases demo-cilium and demo-csi", "deletes  datavolumes with"],
    );
}

#[test]
fn the_rules_page_is_what_explain_prints() {
    let explain = |rule: &str| Folder::new().cli(&format!("explain {rule}")).run();
    Assert::new()
        .action_env("SNAPSHOTS")
        .eq(explain("").ok(), Data::read_from(&repository("docs/reference/rules.md"), None).raw());
    assert!(explain("").ok().contains(&explain("leftover").ok()));
    assert_has(&explain("rbac-mising").exits(2).stderr, &["did you mean `rbac-missing`"]);
}

#[test]
fn a_generated_hook_that_cannot_run_is_reported_by_render() {
    for case in files_in("cannot-run") {
        let expected = case.lines().next().unwrap().strip_prefix("# expect: ").unwrap();
        let (rule, (config, manifests)) =
            (expected.split(':').next().unwrap(), case.split_once("---\n").unwrap_or((&case, "")));
        let run = |config: &str| Folder::new().write("c.yaml", config).cli("render -c c.yaml").feed(manifests);
        let ran = run(config).exits(0);
        assert_has(&ran.stderr, &[&format!("warning[{rule}]: c.yaml:")]);
        assert!(verdicts(&lint("--format json", &ran.stdout).stdout).contains(&expected.to_owned()), "{case}");
        run(&format!("{config}  existingHooks: check\n")).exits(expected.ends_with(":error").into());
    }
}

#[test]
fn a_generated_wait_is_a_deadlock_only_if_it_must_end() {
    let manifests =
        testdata("cannot-run/claim-still-mounted.yaml").split_once("---\n").unwrap().1.replace(", namespace: shop", "");
    let claims =
        |more: &str| format!("- delete: {{apiVersion: v1, kind: PersistentVolumeClaim, includeInUse: true, {more}}}");
    let scale = "- scale: {apiVersion: apps/v1, kind: Deployment, names: [till], replicas: 0}";
    for (steps, expected) in [
        (claims("all: true"), "deadlock:error"),
        (claims("fromInput: true, onTimeout: removeFinalizers"), "deadlock:error"),
        (claims("all: true, onTimeout: continue"), "deadlock:warning"),
        (claims("all: true, onError: continue"), "deadlock:warning"),
        (claims("all: true, wait: false"), ""),
        (claims("namePattern: scratch-.*"), ""),
        (format!("{scale}\n{}", claims("all: true")), ""),
        ("- waitAbsent: {apiVersion: apps/v1, kind: Deployment, names: [till]}".to_owned(), "deadlock:error"),
        ("- delete: {apiVersion: apps/v1, kind: Deployment, names: [till]}".to_owned(), ""),
    ] {
        let output = render(&format!("preDelete:\n{steps}"), &manifests).ok();
        assert_eq!(verdicts(&lint("--format json -n tenant-a", output).stdout).concat(), expected, "{steps}");
    }
}

#[test]
fn a_script_of_many_steps_is_followed_to_its_end() {
    let step = |index| format!("- deleteDataVolumes: {{names: [a{index}]}}\n");
    let output = render(&format!("preDelete:\n{}", (0..30).map(step).collect::<String>()), "").ok();
    assert_has(&lint("", output).ok(), &["1 hook checked, 0 not analysed"]);
}

#[test]
fn a_generated_post_delete_hook_cannot_use_what_the_release_deletes() {
    let object = |kind: &str| format!("{{apiVersion: v1, kind: {kind}, metadata: {{name: own}}}}");
    let step = |more: &str| format!("postDelete:\n- deleteDataVolumes: {{names: [a], {more}}}");
    for (spec, kind) in [(step("cluster: {secret: own}"), "Secret"), (step("namespace: own"), "Namespace")] {
        assert_has(&render(&spec, object(kind)).exits(0).stderr, &["warning[missing-dependency]"]);
        assert_eq!(render(&spec, "").exits(0).stderr, "");
    }
}
