//! `render --hooks-only`.

use crate::{
    render,
    support::{Folder, Ran, Run, assert_has, correct_hook, documents, of_kind, replaced, step_list_of, teardown},
};

const STEPS: &str = "preDelete:\n- delete: {apiVersion: v1, kind: ConfigMap, fromInput: true}";
const MANIFEST: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings}\n";

fn hooks_only(spec: &str, manifests: &str) -> Ran {
    let words = "render --hooks-only -c teardown.yaml --release demo --namespace tenant-a";
    Folder::new().write("teardown.yaml", teardown(spec)).cli(words).feed(manifests)
}

#[test]
fn it_prints_what_render_would_add() {
    let input = format!("{MANIFEST}---\n{}", correct_hook());
    let hooks = hooks_only(STEPS, &input).ok();
    assert_eq!(render(STEPS, &input).ok(), input + &hooks);
    assert_has(step_list_of(of_kind(&documents(&hooks), "Job")[0]), &["settings"]);
}

#[test]
fn json_and_earlier_output_in_the_input_change_nothing() {
    let hooks = hooks_only(STEPS, MANIFEST).ok();
    let of_other_steps = render("postDelete:\n- deleteDataVolumes: {all: true}", MANIFEST).ok();
    for input in [documents(MANIFEST)[0].to_string(), format!("{MANIFEST}{hooks}"), of_other_steps] {
        let ran = hooks_only(STEPS, &input).exits(0);
        assert_eq!((ran.stdout.as_str(), ran.stderr.as_str()), (hooks.as_str(), ""));
    }
}

#[test]
fn hand_written_hooks_are_checked_but_never_said_to_be_changed() {
    let faulty = format!("{MANIFEST}---\n{}", replaced(&correct_hook(), "configmap state", "secret state"));
    let hooks = hooks_only(STEPS, MANIFEST).ok();
    for mode in ["", "existingHooks: fix", "existingHooks: fixAll", "existingHooks: remove"] {
        let Ran { stdout, stderr, .. } = hooks_only(&format!("{STEPS}\n{mode}"), &faulty).exits(0);
        assert_eq!(stdout, hooks);
        assert_has(&stderr, &["warning[rbac-missing]"]);
        assert_eq!(stderr.contains("changes none"), !mode.is_empty(), "{stderr}");
        assert!(!stderr.contains("fixed") && !stderr.contains("removed"), "{stderr}");
    }
    let checked = hooks_only(&format!("existingHooks: check\n{STEPS}"), &faulty).exits(1);
    assert_eq!(checked.stdout, "");
    assert_has(&checked.stderr, &["error[rbac-missing]"]);
    assert_eq!(hooks_only(&format!("existingHooks: ignore\n{STEPS}"), &faulty).both(), hooks);
}

#[test]
fn an_empty_input_is_a_warning_or_an_error_if_a_step_needs_it() {
    let ran = hooks_only("postDelete:\n- deleteDataVolumes: {all: true}", "").exits(0);
    assert_has(&ran.stderr, &["warning", "the input holds no manifests"]);
    assert_eq!(of_kind(&documents(&ran.stdout), "Job").len(), 1);
    for spec in [STEPS, "postDelete:\n- deleteHookLeftovers: {}"] {
        assert_has(&hooks_only(spec, "").exits(2).stderr, &["teardown.yaml:8", "made from the input"]);
    }
}

#[test]
fn helms_output_for_another_release_is_refused() {
    let input = replaced(MANIFEST, "settings", "settings, labels: {app.kubernetes.io/instance: other}");
    assert_has(&hooks_only(STEPS, &format!("# Source: shop/a.yaml\n{input}")).exits(2).stderr, &["--release"]);
}

#[test]
fn it_needs_a_config_and_excludes_check() {
    for (words, named) in [("render --hooks-only", "--config"), ("render --hooks-only --check -c a.yaml", "--check")] {
        assert_has(&Folder::new().cli(words).run().exits(2).stderr, &[named]);
    }
}
