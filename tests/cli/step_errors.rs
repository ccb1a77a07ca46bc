//! What each step refuses in a config, and the hook names that `chart` cannot follow.

use crate::{
    render,
    support::{Folder, Ran, Run, assert_has, teardown},
};

const LEFTOVERS: &str = "postDelete:\n- deleteHookLeftovers: {}";

/// `spec` starts on line 7 of the file.
#[track_caller]
fn refused(spec: &str, line: usize, cause: &str) {
    let ran = render(spec, "").exits(2);
    assert_eq!(ran.stdout, "");
    assert_has(&ran.stderr, &[&format!("teardown.yaml:{line}: "), cause]);
}

#[track_caller]
fn step_refused(step: &str, cause: &str) {
    refused(&format!("preDelete:\n- {step}"), 8, cause);
}

/// `name` is a line of its metadata.
fn hook(name: &str) -> String {
    format!("apiVersion: batch/v1\nkind: Job\nmetadata:\n  {name}\n  annotations: {{helm.sh/hook: pre-upgrade}}\n")
}

fn chart(helm: &str, template: &str, spec: &str) -> Ran {
    let folder = Folder::new();
    folder.chart("shop", template).write("shop/teardown.yaml", teardown(spec));
    folder.cli("chart shop").env("HELM_BIN", helm).run()
}

#[test]
fn types() {
    for (keys, cause) in [
        ("kind: Pod", "`apiVersion` is required"),
        ("apiVersion: v1", "`kind` is required"),
        ("apiVersion: apps, kind: Deployment", "not an API version"),
        ("apiVersion: v1, kind: Deployment", "is in the API group \"apps\""),
        ("apiVersion: v1, kind: Secrets", "did you mean `Secret`"),
        ("apiVersion: example.com/v1, kind: mice", "is not a kind"),
        ("apiVersion: v1, kind: Pod, resource: secrets", "cannot be the plural of Pod"),
        ("apiVersion: v1, kind: Pod, clusterScoped: true", "Pod is namespaced"),
        ("apiVersion: v1, kind: Node, namespace: a", "takes no `namespace`"),
    ] {
        step_refused(&format!("delete: {{{keys}, names: [a]}}"), cause);
        step_refused(&format!("requireAbsent: {{{keys}, names: [a]}}"), cause);
        refused(&format!("owner: {{{keys}, name: a}}"), 7, cause.strip_suffix(" is required").unwrap_or(cause));
    }
    step_refused("delete: {apiVersion: v1, kind: Pod}", "has no target");
    refused("owner: {apiVersion: v1, kind: Pod, name: A}", 7, "not a valid name");
}

#[test]
fn require_absent_comes_first() {
    let check = "- requireAbsent: {apiVersion: v1, kind: Pod, all: true}";
    refused(&format!("postDelete:\n{check}"), 8, "only at the start of preDelete");
    refused(&format!("preDelete:\n- deleteDataVolumes: {{all: true}}\n{check}"), 9, "only at the start of preDelete");
    render(&format!("preDelete:\n{check}\n{check}"), "").ok();
}

#[test]
fn clusters() {
    for (cluster, cause) in [
        ("{}", "`secret`"),
        ("{secret: A}", "not a valid name"),
        ("{secret: a, key: ../token}", "not a valid"),
        ("{secret: a, optinal: true}", "did you mean `optional`"),
        ("", "`cluster` is empty"),
    ] {
        step_refused(&format!("deleteDataVolumes: {{all: true, cluster: {cluster} }}"), cause);
    }
}

#[test]
fn steps_without_a_target() {
    for step in ["drainVolumes", "purgeFlux"] {
        step_refused(step, "needs `cluster`");
        step_refused(&format!("{step}: {{cluster: {{secret: a}}, all: true}}"), "unknown key `all`");
        step_refused(
            &format!("{step}: {{cluster: {{secret: a}}, onTimeout: removeFinalizers}}"),
            "`fail` or `continue`",
        );
    }
    step_refused("drainVolumes: {cluster: {secret: a}, namespace: a}", "unknown key `namespace`");
    step_refused("purgeFlux: {cluster: {secret: a}, namespace: a.b}", "not a valid namespace");
    step_refused("deleteHookLeftovers: {names: [a]}", "unknown key `names`");
}

#[test]
fn render_warns_of_leftovers_that_it_cannot_delete() {
    assert_has(&render(LEFTOVERS, "").exits(0).stderr, &["this step does nothing"]);
    let manifests = format!("{}---\n{}", hook("name: setup"), hook("generateName: migrate-"));
    assert_has(&render(LEFTOVERS, manifests).exits(0).stderr, &["warning", "\"migrate-\"", "`delete` step"]);
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs helm")]
fn chart_refuses_a_hook_name_that_it_cannot_follow() {
    for name in [
        "name: migrate",
        "name: {{ .Release.Name }}-{{ randAlpha 8 | lower }}",
        "name: {{ printf \"%s-migrate-database\" .Release.Name | trunc 63 }}",
        "name: {{ .Release.Name }}-{{ .Release.Revision }}",
        "generateName: {{ .Release.Name }}-",
    ] {
        for helm in ["helm3", "helm4"] {
            let ran = chart(helm, &hook(name), LEFTOVERS);
            assert_eq!(ran.code, 2, "{helm}: {name}");
            assert_has(
                &ran.stderr,
                &["teardown.yaml:8: ", "follows neither $(release) nor $(fullname)", "`delete` step"],
            );
        }
        let by_labels =
            format!("{LEFTOVERS}\n- delete: {{apiVersion: batch/v1, kind: Job, selector: {{a: $(release)}}}}");
        chart("helm4", &hook(name), &by_labels).ok();
    }
    let by_name = format!("{LEFTOVERS}\n- delete: {{apiVersion: batch/v1, kind: Job, names: [migrate]}}");
    chart("helm4", &hook("name: migrate"), &by_name).ok();
}

#[test]
fn a_name_pattern_must_be_portable_and_hold_some_text() {
    let with = |pattern: &str| format!("delete: {{apiVersion: v1, kind: Secret, namePattern: '{pattern}'}}");
    for pattern in [".*", "[a-z]+", "a|.*", "(data)?.*", r"\w+-\d+", ".*-.*", ""] {
        step_refused(&with(pattern), "without any literal text");
    }
    for (pattern, cause) in [
        ("a(", "unclosed group"),
        ("(?i)a", "not supported"),
        (r"a\b", "not supported"),
        ("a[$(release)]", "cannot stand inside"),
        ("a b", "asks for ' '"),
        ("a{300}", "255 at most"),
        ("a(b|)", "is empty"),
        ("a$b", "nothing can follow"),
    ] {
        step_refused(&with(pattern), cause);
    }
    let output = render(&format!("preDelete:\n- {}", with(r"^(?:a\.b|$(release))[-\d_]{2,}?.$")), "").ok();
    assert_has(&output, &["--name-pattern '^(a[.]b|demo)[0-9_-]{2,}.$'"]);
}

#[test]
fn targets_that_contradict_themselves_or_take_too_much() {
    for (keys, cause) in [
        ("names: [a], namePattern: a", "more than one target"),
        ("where: {a: b}", "has no target"),
        ("annotations: {}", "`annotations` is empty"),
        ("annotations: {a: }", "has no value"),
        ("all: true, where: {'spec.rules[*].host': a}", "not a path"),
        ("all: true, where: {metadata.labels.example.com/a: b}", "write each dot"),
        ("all: true, allNamespaces: true", "every Secret of the cluster"),
        ("names: [a], allNamespaces: true, namespace: b", "excludes `namespace`"),
        ("fromInput: true, allNamespaces: true", "excludes `fromInput`"),
        ("names: [a], when: true", "a variable such as"),
        ("names: [a], when: $(release)", "not one variable"),
        ("names: [$(values.)]", "not like $(values.a.b)"),
        ("names: [a], wait: false, onTimeout: removeFinalizers", "does not wait"),
    ] {
        step_refused(&format!("delete: {{apiVersion: v1, kind: Secret, {keys}}}"), cause);
    }
    step_refused("delete: {apiVersion: v1, kind: Node, names: [a], allNamespaces: true}", "cluster-scoped");
}

#[test]
fn steps_that_change_objects_refuse_what_would_fail_or_do_harm() {
    let claims = "apiVersion: v1, kind: PersistentVolumeClaim, names: [a]";
    for (step, keys, cause) in [
        ("patch", "", "`merge`"),
        ("patch", ", merge: {}", "`merge` is empty"),
        ("patch", ", merge: {metadata: {name: b}}", "cannot change `name`"),
        ("patch", ", merge: {metadata: {labels: {a: 1}}}", "text in quotes"),
        ("patch", ", merge: {metadata: {finalizers: null}}", "protects a volume"),
        ("patch", ", merge: {metadata: {$(release): null}}", "cannot hold a variable"),
        ("patch", ", merge: {metadata: {labels: [a]}}", "must be a map"),
        ("scale", ", replicas: 0", "has no replicas"),
        ("removeFinalizers", ", finalizers: []", "is empty"),
        ("removeFinalizers", ", finalizers: [a.b/c, kubernetes.io/pvc-protection]", "protects a volume"),
        ("waitAbsent", ", wait: false", "without waiting"),
        ("waitAbsent", ", onTimeout: removeFinalizers", "deletes nothing"),
    ] {
        step_refused(&format!("{step}: {{{claims}{keys}}}"), cause);
    }
}

#[test]
fn changes_that_the_api_server_would_not_make() {
    let role = "apiVersion: rbac.authorization.k8s.io/v1, kind: Role, names: [a]";
    step_refused(&format!("patch: {{{role}, merge: {{rules: []}}}}"), "holds all the rights");
    step_refused(
        "removeFinalizers: {apiVersion: v1, kind: Namespace, names: [a], finalizers: [kubernetes]}",
        "only Kubernetes",
    );
}

#[test]
fn plan_says_what_a_step_is_narrowed_to() {
    let step = "delete: {apiVersion: v1, kind: Secret, namePattern: $(release)-.+, where: {type: Opaque}}";
    let plan = Folder::new().cli("plan").feed(render(&format!("preDelete:\n- {step}"), "").ok()).ok();
    assert_has(&plan, &["only those with a name like demo-.+ and type=Opaque"]);
}

#[test]
fn a_field_selector_on_a_built_in_kind_is_checked() {
    let with = |kind: &str, fields: &str| {
        let step =
            format!("- delete:\n    apiVersion: v1\n    kind: {kind}\n    selector: a=b\n    fieldSelector: {fields}");
        render(&format!("preDelete:\n{step}"), "")
    };
    assert_eq!(with("Pod", "status.phase=Failed,metadata.name!=a").exits(0).stderr, "");
    assert_has(
        &with("Pod", "status.phase=Failed,spec.type!=a").exits(2).stderr,
        &["teardown.yaml:12: ", "cannot select a Pod by spec.type", "`where`"],
    );
    assert_has(
        &with("Service", "spec.type=LoadBalancer").exits(0).stderr,
        &["warning: teardown.yaml:12: before Kubernetes 1.31", "`where`"],
    );
}

#[test]
fn require_absent_cannot_be_passed_over() {
    let step = "preDelete:\n- requireAbsent: {apiVersion: v1, kind: Pod, all: true, onError: continue}";
    assert_has(&render(step, "").exits(2).stderr, &["teardown.yaml:8: ", "remove `onError`"]);
}
