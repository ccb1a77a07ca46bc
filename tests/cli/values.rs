//! A chart's values and helpers in the config, the value `teardown`, `globals` and `lock`.

use serde_json::{Value, json};

use crate::{
    render,
    support::{Folder, Ran, Run, assert_has, documents, items, of_kind, step_list_of, teardown, text},
};

const MAPS: &str = "apiVersion: v1, kind: ConfigMap";

fn chart(spec: &str) -> Folder {
    let folder = Folder::new();
    folder.chart("shop", "{{ define \"shop.said\" }} {{ .Values.said }}\n{{ end }}");
    folder.write("shop/teardown.yaml", teardown(spec)).cli("chart shop").run().ok();
    folder
}

/// The same under Helm 3 and 4.
fn template(folder: &Folder, values: &Value) -> Ran {
    folder.write("values.json", values.to_string());
    let [old, new] = ["helm3", "helm4"].map(|helm| folder.tool(helm, "template demo shop -f values.json").run());
    assert_eq!((old.code, documents(&old.stdout)), (new.code, documents(&new.stdout)), "{}", old.stderr);
    new
}

fn pod(folder: &Folder, values: &Value) -> Value {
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
fn only_the_config_puts_the_pod_in_the_nodes_network() {
    let step = format!("preDelete:\n- delete: {{{MAPS}, names: [a]}}");
    let config = format!("pod: {{hostNetwork: true}}\n{step}");
    let network = |pod: &Value| json!([pod["spec"]["hostNetwork"], pod["spec"]["dnsPolicy"]]);
    let rendered = documents(&render(&config, "").ok());
    for pod in [&pod(&chart(&config), &json!({})), &of_kind(&rendered, "Job")[0]["spec"]["template"]] {
        assert_eq!(network(pod), json!([true, "ClusterFirstWithHostNet"]));
    }
    let folder = chart(&step);
    assert_eq!(network(&pod(&folder, &json!({}))), json!([null, null]));
    assert_has(&template(&folder, &json!({"teardown": {"hostNetwork": true}})).exits(1).stderr, &["not a known value"]);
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
fn globals_set_defaults_for_the_pod() {
    let step = format!("preDelete:\n- delete: {{{MAPS}, names: [a]}}");
    let folder = chart(&format!("globals: true\npod: {{imagePullSecrets: [own]}}\n{step}"));
    let shared = json!({"labels": {"a": "shared", "b": "shared"}, "priorityClassName": "high"});
    let global = json!({"imageRegistry": "mirror.example.com:5000/", "imagePullSecrets": ["one", {"name": "own"}], "teardown": shared});
    let made = pod(&folder, &json!({"global": global, "teardown": {"labels": {"b": "own"}}}));
    assert_eq!(made["spec"]["containers"][0]["image"], "mirror.example.com:5000/clastix/kubectl:v1.36.3");
    assert_eq!(made["spec"]["imagePullSecrets"], json!([{"name": "own"}, {"name": "one"}]));
    let labels = &made["metadata"]["labels"];
    assert_eq!([&labels["a"], &labels["b"], &made["spec"]["priorityClassName"]], ["shared", "own", "high"]);
    let own = pod(&folder, &json!({"global": global, "teardown": {"image": "example.com/own:1"}}));
    assert_eq!(own["spec"]["containers"][0]["image"], "example.com/own:1");

    let off = json!({"teardown": {"enabled": false}});
    assert_eq!(template(&folder, &json!({"global": off})).ok().trim(), "");
    pod(&folder, &json!({"global": off, "teardown": {"enabled": true}}));
    assert_eq!(pod(&chart(&step), &json!({"global": global})), pod(&chart(&step), &json!({})));
}

#[test]
fn a_locked_key_cannot_be_set_in_any_way() {
    let folder = chart(&format!(
        "globals: true\nlock: [image, serviceAccountName]\npreDelete:\n- delete: {{{MAPS}, names: [a]}}"
    ));
    for values in [
        json!({"teardown": {"image": "a"}}),
        json!({"teardown": {"serviceAccountName": "admin"}}),
        json!({"global": {"teardown": {"image": "a"}}}),
        json!({"global": {"imageRegistry": "example.com"}}),
    ] {
        assert_has(&template(&folder, &values).exits(1).stderr, &["cannot be set", "locks"]);
    }
    assert_eq!(pod(&folder, &json!({"teardown": {"priorityClassName": "high"}}))["spec"]["priorityClassName"], "high");
    assert_has(&render("lock: [imag]", "").exits(2).stderr, &["teardown.yaml:7: ", "image"]);
}

/// A chart with one step, and these other keys in its config.
fn chart_with(keys: &str) -> Folder {
    chart(&format!("{keys}\npreDelete:\n- delete: {{{MAPS}, names: [a]}}"))
}

#[test]
fn an_image_can_be_given_in_parts() {
    let [old, new] = ["a", "b"].map(|digit| format!("sha256:{}", digit.repeat(64)));
    let folder = chart_with(&format!("globals: true\npod: {{image: 'own.io:5000/tools/kubectl:v1@{old}'}}"));
    let mirror = json!({"imageRegistry": "mirror.io/hub"});
    for (global, image, expected) in [
        (&json!({}), json!({"tag": 20_270_102}), "own.io:5000/tools/kubectl:20270102".to_owned()),
        (&json!({}), json!({"tag": "v1", "repository": "k"}), format!("own.io:5000/k:v1@{old}")),
        (&json!({}), json!({"digest": new}), format!("own.io:5000/tools/kubectl:v1@{new}")),
        (&json!({}), json!({"tag": format!("v2@{new}")}), format!("own.io:5000/tools/kubectl:v2@{new}")),
        (&mirror, json!({"repository": "k", "tag": 1.34}), "mirror.io/hub/k:1.34".to_owned()),
        (&mirror, json!({"repository": "other.io/k", "tag": "2"}), "other.io/k:2".to_owned()),
        (&mirror, json!({"registry": "a.io/", "repository": "b.io/k", "tag": "2"}), "a.io/b.io/k:2".to_owned()),
        (&json!({"teardown": {"image": "kubectl"}}), json!({"tag": "2"}), "kubectl:2".to_owned()),
    ] {
        let made = pod(&folder, &json!({"global": global, "teardown": {"image": image}}));
        assert_eq!(made["spec"]["containers"][0]["image"], expected);
    }
    for (image, words) in [
        (json!({"tag": 1.30}), "teardown.image.tag must be in quotes"),
        (json!({"repository": "kubectl:1"}), "without a tag"),
        (json!({"digest": "abc"}), "teardown.image.digest"),
        (json!({"name": "kubectl"}), "teardown.image.name is not a known value"),
        (json!(["kubectl"]), "teardown.image must be a string or a map"),
    ] {
        assert_has(&template(&folder, &json!({"teardown": {"image": image}})).exits(1).stderr, &[words]);
    }
}

#[test]
fn each_layer_overrides_the_one_before() {
    let folder = chart_with("globals: true\npod: {labels: {a: config, b: config}, tolerations: [{key: config}]}");
    let shared = json!({
        "podLabels": {"b": "shared", "c": "shared"},
        "imagePullPolicy": "Never",
        "resources": {"limits": {"cpu": "2"}},
        "containerSecurityContext": {"runAsGroup": 1_000_660_000},
    });
    let own = json!({
        "labels": {"a": null, "c": 12_000_000},
        "podAnnotations": {"note": true},
        "image": {"pullPolicy": "Always"},
        "imagePullSecrets": ["one", {"name": "one"}],
        "resources": {"requests": {"cpu": "3"}},
        "tolerations": [{"key": "own"}],
        "containerSecurityContext": {"capabilities": {"add": ["CHOWN"]}, "readOnlyRootFilesystem": null},
        "global": {"ignored": true},
    });
    let made = pod(&folder, &json!({"global": {"teardown": shared, "imagePullSecrets": ["one"]}, "teardown": own}));
    let (labels, container) = (&made["metadata"]["labels"], &made["spec"]["containers"][0]);
    assert_eq!(json!([labels["a"], labels["b"], labels["c"]]), json!([null, "shared", "12000000"]));
    assert_eq!(made["metadata"]["annotations"]["note"], "true");
    assert_eq!(made["spec"]["imagePullSecrets"], json!([{"name": "one"}]));
    assert_eq!(made["spec"]["nodeSelector"], json!({"kubernetes.io/os": "linux"}));
    let tolerated: Vec<&str> = items(&made["spec"]["tolerations"]).iter().map(|item| text(&item["key"])).collect();
    assert_eq!(tolerated, ["CriticalAddonsOnly", "node-role.kubernetes.io/control-plane", "own"]);
    assert_eq!(container["imagePullPolicy"], "Always");
    assert_eq!(container["resources"], json!({"requests": {"cpu": "3"}}));
    let capabilities = json!({"add": ["CHOWN"], "drop": ["ALL"]});
    assert_eq!(
        container["securityContext"],
        json!({"allowPrivilegeEscalation": false, "capabilities": capabilities, "runAsGroup": 1_000_660_000})
    );
}

#[test]
fn empty_values_change_nothing_and_break_no_lock() {
    let folder = chart_with("globals: true\nlock: [image, labels, resources, securityContext, nodeSelector]");
    let empty = json!({
        "enabled": null, "printLogs": "", "imagePullPolicy": "", "imagePullSecrets": [], "priorityClassName": null,
        "image": {"registry": "", "repository": "", "tag": "", "digest": null, "pullPolicy": ""},
        "labels": {}, "podLabels": null, "annotations": {}, "podAnnotations": {}, "serviceAccountName": "",
        "nodeSelector": {}, "tolerations": [], "affinity": {"nodeAffinity": {}},
        "resources": {"limits": {}, "requests": {"cpu": ""}},
        "securityContext": {"seccompProfile": {"type": ""}}, "containerSecurityContext": {"capabilities": {"drop": []}},
    });
    let global = json!({"imageRegistry": "", "imagePullSecrets": [], "teardown": empty});
    assert_eq!(pod(&folder, &json!({"global": global, "teardown": empty})), pod(&folder, &json!({})));
}

#[test]
fn a_lock_covers_every_spelling() {
    let folder = chart_with("lock: [image, labels, annotations, securityContext, nodeSelector]");
    for (key, value, lock) in [
        ("image", json!({"tag": "1"}), "image"),
        ("imagePullPolicy", json!("Never"), "image"),
        ("podLabels", json!({"sidecar.istio.io/inject": null}), "labels"),
        ("podAnnotations", json!({"a": "b"}), "annotations"),
        ("containerSecurityContext", json!({"readOnlyRootFilesystem": false}), "securityContext"),
        ("affinity", json!({"podAffinity": null}), "nodeSelector"),
    ] {
        let message = format!("teardown.{key} cannot be set: teardown.yaml locks the hooks' {lock}");
        assert_has(&template(&folder, &json!({"teardown": {key: value}})).exits(1).stderr, &[&message]);
    }
}

#[test]
fn settings_from_different_layers_must_fit_together() {
    let folder = chart_with("globals: true\npod: {hostNetwork: true}");
    let error = |values: Value| template(&folder, &values).exits(1).stderr;
    let root = json!({"teardown": {"securityContext": {"runAsUser": 0}}});
    assert_has(&error(json!({"global": root})), &["global.teardown.securityContext.runAsUser is 0"]);
    let container = |context: Value| json!({"global": root, "teardown": {"containerSecurityContext": context}});
    assert_has(&error(container(json!({"runAsUser": 0}))), &["teardown.containerSecurityContext.runAsUser is 0"]);
    pod(&folder, &container(json!({"runAsUser": 1})));
    pod(&folder, &container(json!({"runAsNonRoot": false, "privileged": true, "allowPrivilegeEscalation": true})));
    let sysctls = json!({"sysctls": [{"name": "net.ipv4.tcp_syncookies", "value": "1"}]});
    assert_has(&error(json!({"teardown": {"securityContext": sysctls}})), &["the node's network"]);
}

#[test]
fn with_the_hooks_off_no_other_value_is_checked() {
    let values = json!({"global": {"teardown": 1}, "teardown": {"enabled": false, "printLogs": 1, "imag": "a"}});
    assert_eq!(template(&chart_with("globals: true"), &values).ok().trim(), "");
}

#[test]
fn a_subchart_reads_its_own_values_and_leaves_them_unchanged() {
    let folder = chart_with("globals: true");
    // Helm renders a subchart's templates before its parent's.
    folder.chart("umbrella", "kind: Values\nown: {{ toJson .Values.shop.teardown }}");
    folder.write("umbrella/charts/.keep", "").copy(&folder.path("shop"), "umbrella/charts/shop");
    let own = json!({"labels": {"a": 1}, "image": {"tag": ""}});
    let values = json!({"shop": {"teardown": own}, "global": {"teardown": {"labels": {"b": 2}}}});
    folder.write("values.json", values.to_string());
    for helm in ["helm3", "helm4"] {
        let objects = documents(&folder.tool(helm, "template demo umbrella -f values.json").run().ok());
        let labels = &of_kind(&objects, "Job")[0]["spec"]["template"]["metadata"]["labels"];
        assert_eq!([&labels["a"], &labels["b"]], ["1", "2"]);
        assert_eq!(of_kind(&objects, "Values")[0]["own"], own);
    }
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

    // A rule without names would allow every name.
    for values in [json!({"queues": []}), json!({})] {
        assert_eq!(documents(&template(&folder, &values).ok()), [Value::Null; 0]);
    }
    let too_many: Vec<usize> = (0..31).collect();
    for queues in [json!([""]), json!(["a b"]), json!(["a' --all '"]), json!([{"a": 1}]), json!("a"), json!(too_many)] {
        assert_has(&template(&folder, &json!({"queues": queues})).exits(1).stderr, &["queues"]);
    }
}

#[test]
fn pod_from_takes_only_placement_and_image_from_a_helper() {
    let folder = chart(&format!("pod: {{from: [$(include shop.said)]}}\npreDelete:\n- delete: {{{MAPS}, names: [a]}}"));
    let said =
        "{priorityClassName: high, imagePullSecrets: [{name: pull}], hostNetwork: true, serviceAccountName: root}";
    let spec = pod(&folder, &json!({"said": said}))["spec"].clone();
    assert_eq!([&spec["priorityClassName"], &spec["imagePullSecrets"][0]["name"]], ["high", "pull"]);
    assert!(spec["hostNetwork"] != true && spec["serviceAccountName"] != "root", "{spec}");
    let overridden = pod(&folder, &json!({"said": said, "teardown": {"priorityClassName": "low"}}));
    assert_eq!(overridden["spec"]["priorityClassName"], "low");
    assert_eq!(pod(&folder, &json!({"said": ""}))["spec"]["priorityClassName"], Value::Null);
    assert_has(&template(&folder, &json!({"said": "a: ["})).exits(1).stderr, &["shop.said"]);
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
