//! No value of a Secret reaches a report.

use crate::{
    render, resource_list,
    support::{CORRECT_SCRIPT, Folder, Ran, Run, assert_has, correct_hook, replaced, teardown, verdicts},
};

const SCRIPT: &str = "set -e; kubectl delete secret hush-a; kubectl hush-b; hush-program; kubectl delete hushes --all";
/// `kubectl delete secret hush-a`
const ENCODED: &str = "a3ViZWN0bCBkZWxldGUgc2VjcmV0IGh1c2gtYQ==";

/// A hook that runs `command`, with a Secret that has `content` mounted at `/s`.
fn hook(command: &str, content: &str) -> String {
    let mounts = "        volumeMounts: [{name: s, mountPath: /s}]\n        \
                  env: [{name: NAME, valueFrom: {secretKeyRef: {name: script, key: run}}}]\n      \
                  volumes: [{name: s, secret: {secretName: script}}]\n";
    format!(
        "{}{mounts}---\napiVersion: v1\nkind: Secret\n{content}\nmetadata:\n  name: script\n",
        replaced(&correct_hook(), CORRECT_SCRIPT, command)
    )
}

fn hooks() -> Vec<String> {
    vec![
        hook("sh /s/run", &format!("stringData:\n  run: |\n    {}", SCRIPT.replace("; ", "\n    PASSWORD=hush\n    "))),
        hook("sh /s/run", &format!("stringData: {{run: '{SCRIPT}', password: hush}}")),
        hook("sh /s/run", &format!("data:\n  run: {ENCODED}")),
        hook("set -e; . /s/run; kubectl delete secret x-$WORD", "stringData: {run: WORD=hush}"),
        hook("kubectl delete secret x-$(cat /s/run) $NAME", "stringData: {run: hush}"),
    ]
}

#[track_caller]
fn quiet(ran: Ran) -> Ran {
    assert!(!ran.both().contains("hush") && !ran.both().contains(&ENCODED[..12]), "{}", ran.both());
    ran
}

#[test]
fn a_script_in_a_secret_is_checked_but_never_quoted() {
    for hook in hooks() {
        let folder = Folder::new();
        folder.write("a.yaml", &hook);
        let report = quiet(folder.cli("lint a.yaml --format json").run()).exits(1).stdout;
        assert!(verdicts(&report).contains(&"rbac-missing:error".to_owned()), "{report}");
        assert_has(&quiet(folder.cli("lint a.yaml").run()).stdout, &["the details would quote the Secret"]);
        for words in ["lint --format sarif", "lint --format github", "lint --fix --unsafe-fixes --diff", "plan"] {
            quiet(folder.cli(&format!("{words} a.yaml")).run());
        }
        quiet(folder.cli("plan --format json a.yaml").run());
        quiet(folder.cli("lint --fix --unsafe-fixes a.yaml").run());
        assert_eq!(folder.read("a.yaml").matches("hush").count(), hook.matches("hush").count());

        let config = teardown("release: {name: a, namespace: b}\nexistingHooks: check");
        let output = folder.cli("").feed(resource_list(&hook, &config));
        let results = output.stdout.split_once("\nresults:").unwrap().1.to_owned() + &output.stderr;
        assert!(results.contains("rbac-missing") && !results.contains("hush"), "{results}");
    }
}

#[test]
fn a_finding_that_owes_nothing_to_the_secret_keeps_its_words_and_its_fix() {
    let hook = hooks()[0].replace(",hook-succeeded", "");
    assert_has(&quiet(Folder::new().cli("lint").feed(hook)).stdout, &["hook-succeeded", "(--fix does)"]);
}

#[test]
fn a_diff_shows_less_context_beside_a_secret() {
    let near = "---\napiVersion: v1\nkind: Secret\nstringData:\n  a: hush\nmetadata:\n  annotations:\n    \
                helm.sh/hook-delete-policy: before-hook-creation\n    helm.sh/hook: pre-delete\n  name: a\n";
    let diff =
        |text: &str| quiet(Folder::new().write("a.yaml", correct_hook() + text).cli("lint --fix --diff a.yaml").run());
    let ran = diff(near);
    assert!(ran.stdout.contains("hook-succeeded") && !ran.stdout.contains("**"), "{}", ran.stdout);
    let ran = diff(
        "---\n{apiVersion: v1, kind: Secret, stringData: {a: hush}, metadata: {name: a, annotations: \
         {helm.sh/hook: pre-delete, helm.sh/hook-delete-policy: before-hook-creation}}}\n",
    );
    assert_has(&ran.both(), &["hook-succeeded", "**", "git cannot apply"]);
}

#[test]
fn a_step_on_secrets_is_not_quoted_from_its_step_list_or_its_config() {
    let step = "preDelete:\n- patch: {apiVersion: v1, kind: Secret, all: true, where: {data.a: hush}, merge: {stringData: {a: hush}}}";
    let without_rights = render(step, "").ok().replace("- patch\n", "- get\n").replace(", patch]", "]");
    assert_has(&quiet(Folder::new().cli("lint").feed(without_rights)).stdout, &["rbac-missing"]);
    let faulty = teardown(&step.replace("all: true", "al: true"));
    assert_has(&quiet(Folder::new().write("a.yaml", faulty).cli("lint a.yaml").run()).stdout, &["bad-config"]);
}

#[cfg(feature = "tool-tests")]
#[test]
fn a_charts_secret_is_not_quoted_by_lint_or_adopt() {
    for hook in hooks() {
        let folder = Folder::new();
        folder.chart("shop", &hook);
        assert_has(&quiet(folder.cli("lint shop").run()).exits(1).stdout, &["rbac-missing"]);
        quiet(folder.cli("plan shop").run());
        assert_has(&quiet(folder.cli("adopt shop --diff").run()).exits(1).stderr, &["stays: "]);
    }
    let folder = Folder::new();
    assert_has(&folder.chart("shop", &hooks()[0]).cli("adopt shop").run().stderr, &["script is in a Secret"]);
}

#[cfg(feature = "tool-tests")]
#[test]
fn a_value_that_a_patch_cannot_hold_is_not_quoted() {
    let step = "patch: {apiVersion: v1, kind: Secret, names: [a], merge: {stringData: {a: $(values.a)}}}";
    let folder = Folder::new();
    folder.chart("shop", "").write("shop/teardown.yaml", teardown(&format!("preDelete:\n- {step}")));
    folder.write("shop/values.yaml", format!("a: {}\n", "hush".repeat(5000))).cli("chart shop").run().ok();
    assert_has(&quiet(folder.tool("helm4", "template shop").run()).exits(1).stderr, &["$(values.a)", "too long"]);
}

#[cfg(feature = "tool-tests")]
#[test]
fn a_secret_that_does_not_parse_is_not_quoted() {
    for value in ["*hush", "{ {hush: a}: b}", "!!int hush", "'hush", "hush {{ nope }}", "a\nhush: [", "hush: hush"] {
        let secret = format!("apiVersion: v1\nkind: Secret\nmetadata: {{name: a}}\nstringData:\n  a: {value}\n");
        let folder = Folder::new();
        folder.chart("shop", &format!("{}---\n{secret}", correct_hook())).write("a.yaml", secret);
        quiet(folder.cli("lint shop").run()).exits(2);
        quiet(folder.cli("lint a.yaml").run());
    }
}
