//! What shapes a chart's pods: the config's `pod`, the value `teardown`, `globals` and `lock`.

use serde_json::{Value, json};

use crate::{
    render,
    support::{Folder, Run, assert_has, documents, items, of_kind, text},
    values::{MAPS, chart, pod, template},
};

/// A chart with one step, and these other keys in its config.
fn chart_with(keys: &str) -> Folder {
    chart(&format!("{keys}\npreDelete:\n- delete: {{{MAPS}, names: [a]}}"))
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
