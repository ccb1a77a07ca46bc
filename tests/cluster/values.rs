//! Steps that a chart's values turn on and aim, and the pods that its values describe.

use serde_json::{Value, json};

use crate::{
    CONTROL_PLANE,
    harness::{Scenario, claim, eventually, object},
    support::{Run, assert_has, documents, items, name_of, of_kind, repository, testdata, text},
    with_both_helms,
};

const DATA: &str = "pvc,secrets -l example.com/store";

/// Installs and uninstalls the example with these flags, and gives what is left.
fn left_after(s: &Scenario, flags: &str) -> Vec<String> {
    s.apply(&(claim("orders", "{example.com/store: orders}") + &claim("users", "{example.com/store: users}")));
    s.apply(&object("v1", "Secret", "demo-tls", "labels: {example.com/store: tls}"));
    s.folder.copy(&repository("testdata/charts/values"), "shop").cli("chart shop").run().ok();
    s.helm(&format!("install demo ./shop {flags}")).ok();
    let hooks = s.helm("get hooks demo").ok();
    s.uninstall("demo", 0);
    if !hooks.trim().is_empty() {
        s.assert_rights_were_exact(&hooks);
    }
    assert_eq!(s.hook_objects(), [""; 0]);
    s.find(DATA).iter().map(|path| path.rsplit('/').next().unwrap().to_owned()).collect()
}

with_both_helms! {
    fn data_goes_only_if_the_value_asks_for_that(s) {
        assert_eq!(left_after(&s, ""), ["orders", "users"]);
        let on = "--set persistence.deleteOnUninstall=true";
        assert_eq!(left_after(&s.neighbour(), &format!("{on},persistence.store=users")), ["orders"]);
        assert_eq!(left_after(&s.neighbour(), &format!("{on},tls.external=true")), ["users", "demo-tls"]);
        let off = "--set-string persistence.deleteOnUninstall=false,tls.external=true";
        assert_eq!(left_after(&s.neighbour(), off), ["orders", "users", "demo-tls"]);
    }
}

#[test]
fn a_name_from_a_value_overrides_no_protection() {
    let s = Scenario::new("helm4");
    let foreign = |name| object("v1", "Secret", name, "annotations: {meta.helm.sh/release-name: other}");
    s.apply(&(foreign("stated") + &foreign("given")));
    let names = "[stated, $(values.foreign), $(values.record)]";
    s.chart(CONTROL_PLANE, &format!("preDelete:\n- delete: {{apiVersion: v1, kind: Secret, names: {names}}}"));
    s.helm("install other ./shop --set teardown.enabled=false").ok();
    s.helm("install demo ./shop --set foreign=given,record=sh.helm.release.v1.other.v1").ok();
    assert_has(&s.uninstall("demo", 0), &["[foreign] keeping"]);
    assert_eq!(s.find("secrets"), ["secret/given", "secret/sh.helm.release.v1.other.v1"]);
}

#[test]
fn a_value_stays_text_wherever_any_text_is_valid() {
    let s = Scenario::new("helm4");
    let text =
        "'; kubectl delete configmap bait; ' \"$(id)\" `id` $(POD_NAMESPACE) $$\n.* a=b,c \\ }}{{ <b> é\u{2028}\"";
    for (name, note) in [("same", text), ("bait", "x"), ("start", &text[..20])] {
        let map = json!({"metadata": {"name": name, "labels": {"set": "a"}, "annotations": {"note": note}}, "data": {"note": note}});
        s.plane.api.create(&format!("/api/v1/namespaces/{}/configmaps", s.namespace), &map).unwrap();
    }
    let steps = "preDelete:\n\
        - delete: {apiVersion: v1, kind: ConfigMap, annotations: {note: $(values.note)}, where: {data.note: $(include shop.note)}}\n\
        - patch: {apiVersion: v1, kind: ConfigMap, names: [start], merge: {data: {note: <$(values.note)>}}}";
    s.folder.write("shop/templates/_note.tpl", "{{ define \"shop.note\" }}{{ .Values.note }}{{ end }}");
    s.folder.write("shop/values.yaml", json!({"note": text}).to_string().replace('\u{2028}', "\\u2028"));
    s.chart(CONTROL_PLANE, steps).install("demo").uninstall("demo", 0);
    assert_eq!(s.find("configmaps -l set=a"), ["configmap/bait", "configmap/start"]);
    assert_eq!(s.kubectl("get configmap start -o jsonpath={.data.note}"), format!("<{text}>"));
}

#[test]
fn a_helper_that_names_the_default_account_spares_it() {
    let s = Scenario::new("helm4");
    s.chart(CONTROL_PLANE, "preDelete:\n- delete: {apiVersion: v1, kind: ServiceAccount, names: [$(values.account)]}");
    s.helm("install demo ./shop --set account=default").ok();
    assert_has(&s.uninstall("demo", 0), &["no ServiceAccount to delete"]);
}

const ONE_STEP: &str = "preDelete:\n- delete: {apiVersion: v1, kind: ConfigMap, names: [made]}";

/// The API server's objection to the Job, sent as Helm 4 sends it, or to the pod that the Job would make.
fn refusal(s: &Scenario, job: &Value) -> Option<String> {
    let mut pod = job["spec"]["template"].clone();
    pod["metadata"]["name"] = json!("pod");
    // The Job controller adds this label, and an affinity's matchLabelKeys can refer to it.
    pod["metadata"]["labels"]["job-name"] = json!("job");
    // The hook's own account does not exist before the uninstall.
    pod["spec"]["serviceAccountName"] = json!("default");
    [("/apis/batch/v1", "Job", job), ("/api/v1", "Pod", &pod)].into_iter().find_map(|(prefix, kind, object)| {
        let mut object = object.clone();
        object["apiVersion"] = json!(prefix.splitn(3, '/').last());
        object["kind"] = json!(kind);
        let url = format!(
            "http://127.0.0.1:{}{prefix}/namespaces/{}/{}s/{}?dryRun=All&fieldManager=helm",
            s.plane.api.port,
            s.namespace,
            kind.to_lowercase(),
            name_of(&object)
        );
        let request = ureq::patch(url).config().http_status_as_error(false).proxy(None).build();
        let mut response = request.content_type("application/apply-patch+yaml").send(object.to_string()).unwrap();
        let answer = response.body_mut().read_to_string().unwrap();
        (!response.status().is_success()).then_some(answer)
    })
}

/// The Job that these values would give if the chart did not check them.
fn unchecked_job(default_job: &Value, values: &Value) -> Value {
    let mut job = default_job.clone();
    let pod = &mut job["spec"]["template"];
    for (key, value) in values.as_object().unwrap() {
        let place = match key.as_str() {
            "labels" | "annotations" => &mut pod["metadata"][key],
            "image" | "imagePullPolicy" | "resources" => &mut pod["spec"]["containers"][0][key],
            "containerSecurityContext" => &mut pod["spec"]["containers"][0]["securityContext"],
            _ => &mut pod["spec"][key],
        };
        match (place, value) {
            (Value::Object(defaults), Value::Object(own)) if key != "resources" => defaults.extend(own.clone()),
            (place, _) => *place = value.clone(),
        }
    }
    job
}

#[test]
fn the_render_fails_exactly_if_the_server_would_refuse_the_pod() {
    let s = Scenario::new("helm4");
    s.chart(CONTROL_PLANE, ONE_STEP);
    // Pod Security is a cluster's own choice, which the chart cannot know.
    s.kubectl(&format!("label namespace {} --overwrite pod-security.kubernetes.io/enforce=privileged", s.namespace));
    let version = s.plane.api.get("/version").unwrap();
    let render = |values: &Value| {
        s.folder.write("values.json", json!({"teardown": values}).to_string());
        s.helm(&format!("template demo ./shop -f values.json --kube-version {}", text(&version["gitVersion"])))
    };
    let rendered_job = |values: &Value| of_kind(&documents(&render(values).ok()), "Job")[0].clone();
    let table = &documents(&testdata("values/pod-settings.yaml"))[0];
    let account = format!("/api/v1/namespaces/{}/serviceaccounts/default", s.namespace);
    eventually("the default account exists", || s.plane.api.get(&account).is_some());

    for values in items(&table["accepted"]) {
        assert_eq!(refusal(&s, &rendered_job(values)), None, "{values}");
    }

    let default_job = rendered_job(&json!({}));
    let assert_refused = |values: &Value, words: &Value| {
        assert!(refusal(&s, &unchecked_job(&default_job, values)).is_some(), "the server accepts {values}");
        assert_has(&render(values).exits(1).stderr, &[text(words)]);
    };
    let required = |kind: &str, terms: Value| json!({"affinity": {kind: {"requiredDuringSchedulingIgnoredDuringExecution": terms}}});
    for case in items(&table["refused"]) {
        assert_refused(&case[0], &case[1]);
    }
    for case in items(&table["refusedNodeTerms"]) {
        assert_refused(&required("nodeAffinity", json!({"nodeSelectorTerms": [case[0]]})), &case[1]);
    }
    for case in items(&table["refusedPodTerms"]) {
        assert_refused(&required("podAffinity", json!([case[0]])), &case[1]);
    }
    assert_refused(&json!({"annotations": {"a": "x".repeat(256 * 1024)}}), &json!("larger than 256 KiB"));
}

#[test]
fn helm_4_uninstalls_with_every_form_of_value_set() {
    let s = Scenario::new("helm4");
    s.apply(&object("v1", "ConfigMap", "made", "labels: {set: a}"));
    let term = json!({"matchExpressions": [{"key": "pool", "operator": "In", "values": ["infra"]}]});
    let preferred = json!({"preferredDuringSchedulingIgnoredDuringExecution": [{"weight": 1, "preference": term}]});
    let values = json!({
        "global": {"imageRegistry": "mirror.example.com", "imagePullSecrets": ["pull"]},
        "teardown": {
            "image": {"repository": "tools/kubectl", "tag": 7, "digest": format!("sha256:{}", "0".repeat(64))},
            "imagePullPolicy": "Always",
            "imagePullSecrets": ["pull", {"name": "pull"}],
            "podLabels": {"team": 12_000_000},
            "podAnnotations": {"example.com/audited": true},
            "affinity": {"nodeAffinity": preferred},
            "securityContext": {"fsGroup": 1_000_660_000},
            "containerSecurityContext": {"runAsGroup": 1_000_660_000, "capabilities": {"add": ["NET_BIND_SERVICE"]}},
            "resources": {"limits": {"cpu": 0.5, "memory": 536_870_912}},
        },
    });
    s.folder.write("values.json", values.to_string());
    s.chart(CONTROL_PLANE, &format!("globals: true\npod: {{imagePullSecrets: [pull]}}\n{ONE_STEP}"));
    s.helm("install demo ./shop -f values.json").ok();
    s.uninstall("demo", 0);
    assert_eq!(s.find("configmaps -l set=a"), [""; 0]);
}
