//! A bad config exits 2 with its line and cause, and gives no manifests.

use crate::{
    example_config, example_manifests, render, resource_list,
    support::{Folder, Run, assert_has, documents, items},
};

/// `spec` starts on line 7 of the file.
#[track_caller]
fn refused(spec: &str, line: usize, cause: &str) {
    let ran = render(spec, example_manifests()).exits(2);
    assert_eq!(ran.stdout, "");
    assert_has(&ran.stderr, &[&format!("teardown.yaml:{line}: "), cause]);
}

#[track_caller]
fn step_refused(step: &str, cause: &str) {
    refused(&format!("preDelete:\n- {step}"), 8, cause);
}

#[test]
fn targets() {
    for (options, cause) in [
        ("", "has no target"),
        ("{}", "has no target"),
        ("{all: false}", "has no target"),
        ("{fieldSelector: a=b}", "has no target"),
        ("{names: [a], all: true}", "more than one target"),
        ("{names: []}", "list of names is empty"),
        ("{names: }", "`names` is empty"),
        ("{names: [a, ~]}", "a value is missing"),
        ("{names: a}", "expected a sequence"),
        ("{selector: {}}", "selector is empty"),
        ("{selector: ' '}", "selector is empty"),
        ("{selector: {a: }}", "a value is missing"),
        ("{selector: 'a!=b,!c,d notin (e)'}", "no positive term"),
        ("{selector: 'a=b,'}", "not a valid key"),
        ("{selector: 'a in ()'}", "not a valid key"),
        ("{selector: {a: b}, selector: {c: d}}", "written twice"),
        ("{all: true, namespace: }", "`namespace` is empty"),
        ("{all: true, fieldSelector: ''}", "not a field selector"),
        ("{fromInput: true}", "fromInput matches nothing"),
    ] {
        step_refused(&format!("deleteDataVolumes: {options}"), cause);
    }
}

#[test]
fn names_and_labels() {
    for (options, cause) in [
        ("{names: [Upper]}", "not a valid name"),
        ("{names: ['a; reboot']}", "not a valid name"),
        ("{names: [--all]}", "not a valid name"),
        ("{names: ['']}", "not a valid name"),
        ("{selector: {'a b': c}}", "not a valid key"),
        ("{selector: {a: 'b,c=d'}}", "not a valid label value"),
        (&format!("{{selector: {{a: $(release){}}}}}", "x".repeat(60)), "the limit is 63"),
        ("{all: true, namespace: a.b}", "not a valid namespace"),
        ("{all: true, fieldSelector: \"a=b'c\"}", "not a field selector"),
    ] {
        step_refused(&format!("deleteHelmReleases: {options}"), cause);
    }
    refused(r#"pod: {annotations: {a: "\x7f"}}"#, 7, "U+007F");
    refused("release: {name: Demo}", 7, "not a valid name");
    refused("pod:\n  labels:\n    a: not valid", 9, "not a valid label value");
    refused("pod:\n  resources: {limits: {memory: 1GB}}", 8, "not a quantity");
    refused("pod:\n  tolerations:\n  - {key: a, effect: NoSchedul}", 9, "did you mean `NoSchedule`");
}

#[test]
fn unknown_words_get_the_nearest_known_one() {
    refused("predelete: []", 7, "did you mean `preDelete`");
    refused("appliedBy: argo", 7, "did you mean `argocd`");
    refused("pod:\n  securityContext:\n    runAsUsr: 1", 9, "did you mean `runAsUser`");
    refused("preDelete:\n- deleteDataVolumes:\n    names:\n    - a\n    - $(relase)", 11, "did you mean `release`");
    refused("preDelete:\n- deleteDataVolumes:\n  names: [a]", 9, "indent the step's keys");
    step_refused(
        "delete: {apiVersion: cdi.kubevirt.io/v1beta1, kind: DataVolumes, all: true}",
        "did you mean `DataVolume`",
    );
    step_refused("deleteDataVolume: {all: true}", "did you mean `deleteDataVolumes`");
    step_refused("deleteDataVolumes: {selecter: a=b}", "did you mean `selector`");
    step_refused("deleteDataVolumes: {all: true, kind: Pod}", "unknown key `kind`");
    step_refused("deleteDataVolumes: {names: [$(fullname)]}", "set `release.fullname`");
    step_refused("deleteDataVolumes: {names: [$(release]}", "never closed");
}

#[test]
fn timeouts() {
    for bad in ["0s", "-5m", "5", "1.5m", "99999999999w"] {
        refused(&format!("timeout: {bad}"), 7, "not a length of time");
    }
    step_refused("deleteDataVolumes: {all: true, timeout: 5m}", "more than the Job's 4m");
    let long = render("timeout: 10m\npreDelete:\n- deleteDataVolumes: {all: true}", "").exits(0);
    assert_has(&long.stderr, &["warning: teardown.yaml:7", "helm uninstall --timeout 11m"]);
}

#[test]
fn the_release_is_never_guessed() {
    let folder = Folder::new();
    folder.write("c.yaml", example_config().replace("name: demo, ", ""));
    assert_has(
        &folder.cli("render -c c.yaml").feed(example_manifests()).exits(2).stderr,
        &["c.yaml:7", "never guessed"],
    );
    assert_has(&folder.cli("render -c c.yaml --release Bad").run().exits(2).stderr, &["--release", "not a valid name"]);
}

#[test]
fn the_function_reports_in_results_stderr_and_exit_code() {
    let input = resource_list(&example_manifests(), &example_config().replace("timeout", "timeuot"));
    let ran = Folder::new().cli("").feed(&input).exits(2);
    assert_has(&ran.stderr, &["did you mean `timeout`", "spec.preDelete[1].deleteHelmReleases"]);
    assert!(ran.stdout.starts_with(&input));
    let output = &documents(&ran.stdout)[0];
    assert_eq!((items(&output["items"]).len(), &output["results"][0]["severity"]), (3, &"error".into()));

    assert_has(&Folder::new().cli("").feed(example_manifests()).exits(2).stderr, &["use `krm-teardown render`"]);
}
