//! A chart's values and helpers in the config.

use serde_json::{Value, json};

use crate::{
    render,
    support::{Folder, Ran, Run, assert_has, documents, items, of_kind, step_list_of, teardown, text},
};

pub const MAPS: &str = "apiVersion: v1, kind: ConfigMap";

pub fn chart(spec: &str) -> Folder {
    let folder = Folder::new();
    folder.chart("shop", "{{ define \"shop.said\" }} {{ .Values.said }}\n{{ end }}");
    folder.write("shop/teardown.yaml", teardown(spec)).cli("chart shop").run().ok();
    folder
}

/// The same under Helm 3 and 4.
pub fn template(folder: &Folder, values: &Value) -> Ran {
    folder.write("values.json", values.to_string());
    let [old, new] = ["helm3", "helm4"].map(|helm| folder.tool(helm, "template demo shop -f values.json").run());
    assert_eq!((old.code, documents(&old.stdout)), (new.code, documents(&new.stdout)), "{}", old.stderr);
    new
}

pub fn pod(folder: &Folder, values: &Value) -> Value {
    of_kind(&documents(&template(folder, values).ok()), "Job")[0]["spec"]["template"].clone()
}

#[test]
fn a_value_that_could_widen_a_target_fails_the_render() {
    let targets = [
        "selector: {app: $(values.a.b)}",
        "selector: 'app in (x$(values.a.b))'",
        "selector: $(values.a.b)",
        "names: [x$(values.a.b)]",
        "namePattern: 'x$(values.a.b).*'",
        "all: true, namespace: $(values.a.b)",
        "all: true, fieldSelector: metadata.name=$(values.a.b)",
    ];
    let steps = targets
        .iter()
        .enumerate()
        .map(|(index, target)| format!("- delete: {{when: $(values.on{index}), {MAPS}, {target}}}\n"));
    let folder = chart(&format!("preDelete:\n{}", steps.collect::<String>()));
    let bad = json!(["a'b", "a\"b", "$(id)", "a\nb", "a\n", "a,b", "a=b", "a b", ".*", "a|b", "a)", "", null, {"c": "d"}, ["a"]]);
    for index in 0..targets.len() {
        let with = |a: Value| {
            folder.write("values.json", json!({format!("on{index}"): true, "a": a}).to_string());
            folder.tool("helm4", "template demo shop -f values.json").run()
        };
        with(json!({"b": "good-1"})).ok();
        for a in items(&bad).iter().map(|b| json!({"b": b})).chain([json!({}), json!("b"), Value::Null]) {
            assert_has(&with(a).exits(1).stderr, &["teardown.yaml: ", "$(values.a.b)", "not valid"]);
        }
    }
    assert_eq!(documents(&template(&folder, &json!({"a": {"b": "a,b"}})).ok()), [Value::Null; 0]);
}

#[test]
fn numbers_keep_their_digits_and_dots_are_literal_in_a_pattern() {
    let folder = chart(&format!("preDelete:\n- delete: {{{MAPS}, namePattern: '$(values.id)-$(include shop.said)+'}}"));
    let job = json!({"spec": {"template": pod(&folder, &json!({"id": 12_000_000, "said": "a.b"}))}});
    assert_has(step_list_of(&job), &["--name-pattern '12000000-(a[.]b)+'"]);
}

#[test]
fn what_counts_as_true() {
    for switch in ["$(values.said)", "$(include shop.said)"] {
        let folder = chart(&format!("postDelete:\n- delete: {{when: {switch}, {MAPS}, names: [a]}}"));
        let is_on = |said| !documents(&template(&folder, &json!({"said": said})).ok()).is_empty();
        assert!([json!(true), json!("true")].into_iter().all(is_on));
        assert!(![json!(false), json!("false"), json!("False\n"), json!(""), json!(null)].into_iter().any(is_on));
        assert_has(&template(&folder, &json!({"said": "no"})).exits(1).stderr, &["write true or false"]);
    }
    let folder = chart(&format!("postDelete:\n- delete: {{when: $(values.a.b), {MAPS}, names: [a]}}"));
    for b in [json!("text"), json!(2), json!(["a"])] {
        assert_has(&template(&folder, &json!({"a": {"b": b}})).ok(), &["kind: Job"]);
    }
    for a in [json!({"b": 0}), json!({"b": []}), json!({"b": {}}), json!({"b": null}), json!({}), json!("b")] {
        assert_eq!(template(&folder, &json!({"a": a})).ok().trim(), "");
    }
}

#[test]
fn a_step_that_is_off_takes_no_rights_no_time_and_no_secret() {
    let folder = chart(&format!(
        "preDelete:\n- delete: {{{MAPS}, names: [a]}}\n\
         - delete: {{when: [$(values.a), $(values.b)], apiVersion: v1, kind: Secret, names: [b], timeout: 30s}}\n\
         - delete: {{when: $(values.a), unless: $(values.c), apiVersion: v1, kind: PersistentVolume, names: [c]}}\n\
         - delete: {{when: $(values.c), {MAPS}, names: [d], cluster: {{secret: $(values.secret)}}}}\n\
         postDelete:\n- delete: {{when: $(values.b), {MAPS}, names: [e]}}"
    ));
    let summary = |values: Value| {
        let rendered = template(&folder, &values).ok();
        let report = folder.cli("lint --fail-on warning").feed(&rendered);
        assert_eq!(report.code, 0, "{}", report.both());
        let objects = documents(&rendered);
        let jobs = of_kind(&objects, "Job");
        let rules = objects.iter().flat_map(|object| items(&object["rules"]));
        let resources: Vec<&str> = rules
            .map(|rule| text(&rule["resources"][0]))
            .filter(|name| !["configmaps", "events", "jobs"].contains(name) && !name.ends_with("rolebindings"))
            .collect();
        let list = step_list_of(jobs[0]);
        let (steps, timed) = (list.matches("\nstep '").count(), list.matches("--timeout 30\n").count());
        let volumes = items(&jobs[0]["spec"]["template"]["spec"]["volumes"]).len();
        format!(
            "{} objects, {} jobs, {resources:?}, {steps} steps, {timed} timed, {volumes} volumes",
            objects.len(),
            jobs.len()
        )
    };
    assert_eq!(summary(json!({})), "9 objects, 1 jobs, [], 1 steps, 0 timed, 1 volumes");
    assert_eq!(
        summary(json!({"a": true})),
        r#"11 objects, 1 jobs, ["persistentvolumes"], 2 steps, 0 timed, 1 volumes"#
    );
    let all = json!({"a": true, "b": true, "c": true, "secret": "far"});
    assert_eq!(summary(all), r#"13 objects, 2 jobs, ["secrets"], 3 steps, 1 timed, 2 volumes"#);
}

#[test]
fn a_helper_is_not_run_for_a_step_that_is_off() {
    let folder = Folder::new();
    folder.chart(
        "shop",
        "{{ define \"shop.name\" }}{{ .Values.db.name }}{{ end }}{{ define \"shop.on\" }}{{ .Values.db.on }}{{ end }}",
    );
    let step = format!(
        "preDelete:\n- delete: {{when: [$(include shop.on), $(values.db)], {MAPS}, names: [$(include shop.name)]}}"
    );
    folder.write("shop/teardown.yaml", teardown(&step)).cli("chart shop").run().ok();
    assert_eq!(template(&folder, &json!({})).ok().trim(), "");
    assert_has(&template(&folder, &json!({"db": {"name": "orders", "on": true}})).ok(), &["--names 'orders'"]);
    assert_has(&template(&folder, &json!({"db": {"on": true}})).exits(1).stderr, &["$(include shop.name) gives \"\""]);
    assert_has(&template(&folder, &json!({"db": {"on": {}}})).exits(1).stderr, &["write true or false"]);
}

#[test]
fn outside_a_chart_they_are_errors() {
    for keys in ["names: [$(values.a)]", "names: [$(include a.b)]", "all: true, when: $(values.a)"] {
        let ran = render(&format!("preDelete:\n- delete: {{{MAPS}, {keys}}}"), "").exits(2);
        assert_has(&ran.stderr, &["teardown.yaml:8: ", "only in a chart"]);
    }
    let ran =
        render(&format!("globals: true\nlock: [image]\npreDelete:\n- delete: {{{MAPS}, names: [a]}}"), "").exits(0);
    assert_has(&ran.stderr, &["`globals` is about a chart's values", "`lock` is about"]);
}

#[test]
fn chart_warns_where_the_config_and_the_chart_do_not_fit() {
    let step = format!("preDelete:\n- delete: {{when: $(values.a.b), {MAPS}, names: [a]}}");
    let warnings = |spec: &str, path: &str, content: &str| {
        let folder = Folder::new();
        folder.chart("shop", "").write("shop/values.yaml", "a: {b: true}").write(&format!("shop/{path}"), content);
        folder.write("shop/teardown.yaml", teardown(spec)).cli("chart shop").run().exits(0).stderr
    };
    let strict = |more: &str| {
        format!(r#"{{"type": "object", "additionalProperties": false, "properties": {{"a": {{}}{more}}}}}"#)
    };
    let remedy = r#""teardown": {"type": "object"}"#;
    assert_has(&warnings(&step, "values.schema.json", &strict("")), &["values.schema.json forbids", remedy]);
    assert!(!warnings(&step, "values.schema.json", &strict(&format!(", {remedy}"))).contains("warning"));
    assert_has(&warnings(&step, "values.yaml", "a: {c: 1}"), &["teardown.yaml:8: $(values.a.b) is not in values.yaml"]);
    assert_has(&warnings(&step.replace("[a]", "[$(include none)]"), "note", ""), &["does not define"]);
    let global = "a: {b: true}\nglobal: {imageRegistry: ''}";
    assert_has(&warnings(&step, "values.yaml", global), &["global.imageRegistry", "`globals`"]);
    assert!(!warnings(&format!("globals: false\n{step}"), "values.yaml", global).contains("warning"));
    assert_has(
        &warnings(&format!("existingHooks: remove\n{step}"), "note", ""),
        &["teardown.yaml:7: ", "no effect", "adopt"],
    );
    assert_has(&warnings(&format!("release: {{fullname: a}}\n{step}"), "note", ""), &["no effect"]);
}

#[test]
fn under_existing_hooks_check_a_broken_hook_fails_chart() {
    let folder = Folder::new();
    folder.copy(&crate::support::repository("testdata/hand-written"), "shop");
    folder.write(
        "shop/teardown.yaml",
        teardown(&format!("existingHooks: check\npreDelete:\n- delete: {{{MAPS}, names: [a]}}")),
    );
    assert_has(&folder.cli("chart shop").run().exits(1).stderr, &["error[rbac-missing]"]);
}

#[test]
fn each_gives_a_name_for_each_item_of_a_list() {
    let folder = chart(&format!("preDelete:\n- delete: {{{MAPS}, names: [$(release)-$(each values.queues)]}}"));
    let objects = documents(&template(&folder, &json!({"queues": ["in", 7]})).ok());
    assert_has(step_list_of(of_kind(&objects, "Job")[0]), &["--names 'demo-in demo-7'"]);
    let rules = of_kind(&objects, "Role").into_iter().flat_map(|role| items(&role["rules"]));
    let deletes: Vec<&Value> = rules.filter(|rule| items(&rule["verbs"]).contains(&json!("delete"))).collect();
    assert!(deletes.iter().any(|rule| rule["resourceNames"] == json!(["demo-in", "demo-7"])), "{deletes:?}");
    assert!(deletes.iter().all(|rule| !items(&rule["resourceNames"]).is_empty()), "{deletes:?}");

    let objects = documents(&template(&folder, &json!({"queues": [12_000_000, "12000000"]})).ok());
    assert_has(step_list_of(of_kind(&objects, "Job")[0]), &["--names 'demo-12000000'"]);

    // A rule without names would allow every name.
    for values in [json!({"queues": []}), json!({})] {
        assert_eq!(documents(&template(&folder, &values).ok()), [Value::Null; 0]);
    }
    let too_many: Vec<usize> = (0..31).collect();
    for queues in items(&json!([[""], [null], ["a b"], ["a' --all '"], [{"a": 1}], "a", too_many])) {
        assert_has(&template(&folder, &json!({"queues": queues})).exits(1).stderr, &["queues"]);
    }
}

#[test]
fn a_value_beside_each_cannot_add_a_name() {
    let folder = chart(&format!("preDelete:\n- delete: {{{MAPS}, names: [$(values.a)-$(each values.b).$(values.a)]}}"));
    let objects = documents(&template(&folder, &json!({"a": "x", "b": ["in", "out"]})).ok());
    assert_has(step_list_of(of_kind(&objects, "Job")[0]), &["--names 'x-in.x x-out.x'"]);
    for a in ["prod db", ""] {
        template(&folder, &json!({"a": a, "b": ["in"]})).exits(1);
    }
}
