//! What the new pod keeps of the old one, under values that `adopt` never saw.

use serde_json::{Value, json};

use super::{POD, adopted, chart, differences, job, job_with, refusal, rights};
use crate::support::{Folder, Run, assert_has, documents, of_kind, replaced};

const DELETE: &str = "kubectl delete cm a";
const IMAGE: &str = "example.com/kubectl:1";

fn pod(folder: &Folder, values: &str) -> Value {
    let rendered = folder.write("given.yaml", values).tool("helm4", "template demo shop -f given.yaml").run().ok();
    of_kind(&documents(&rendered), "Job")[0]["spec"]["template"]["spec"].clone()
}

fn image(folder: &Folder, values: &str) -> Value {
    pod(folder, values)["containers"][0]["image"].clone()
}

#[test]
fn fixed_settings_go_into_the_config() {
    let start = "tolerations: [{key: gpu, operator: Exists}]\nhostNetwork: true\nschedulerName: own\n";
    let folder = chart(&job_with(&(start.to_owned() + POD), DELETE), "");
    assert_has(&differences(&folder), &["no longer has its schedulerName"]);
    let expected = json!({"image": IMAGE, "tolerations": [{"key": "gpu", "operator": "Exists"}], "hostNetwork": true});
    assert_eq!(adopted(&folder)["pod"], expected);
}

#[test]
fn settings_that_followed_values_still_do() {
    let start = "{{- with .Values.secrets }}\nimagePullSecrets: {{ toJson . }}\n{{- end }}\n\
                 {{- if .Values.urgent }}\npriorityClassName: urgent\n{{- end }}\n\
                 {{- with .Values.nodes }}\nnodeSelector:\n  {{- toYaml . | nindent 8 }}\n{{- end }}\n";
    let old = start.to_owned() + &replaced(POD, IMAGE, "\"{{ .Values.registry }}/kubectl:1\"");
    let folder = chart(&job_with(&old, DELETE), "registry: example.com");
    adopted(&folder);
    let values = "{registry: mirror.example, secrets: [{name: pull}], urgent: true, nodes: {zone: a}}";
    let new = pod(&folder, values);
    assert_eq!(image(&folder, values), "mirror.example/kubectl:1");
    assert_eq!(new["imagePullSecrets"], json!([{"name": "pull"}]));
    assert_eq!([&new["priorityClassName"], &new["nodeSelector"]["zone"]], ["urgent", "a"]);
    assert_eq!(pod(&folder, "")["priorityClassName"], Value::Null);
}

#[test]
fn the_accounts_pull_secrets_go_to_the_pod() {
    let secrets = "  name: ops\n{{- with .Values.secrets }}\nimagePullSecrets: {{ toJson . }}\n{{- end }}\n";
    let account = rights("[]").replacen("  name: ops\n", secrets, 1);
    let folder = chart(&(job_with(&format!("serviceAccountName: ops\n{POD}"), DELETE) + &account), "");
    adopted(&folder);
    assert_eq!(pod(&folder, "secrets: [{name: pull}]")["imagePullSecrets"], json!([{"name": "pull"}]));
}

#[test]
fn an_image_that_cannot_serve_is_replaced_and_its_mirror_is_kept() {
    for old in ["registry.k8s.io/kubectl:v1.34.0", "bitnami/kubectl:1.28", "example.com/kubectl"] {
        assert!(adopted(&chart(&job_with(&replaced(POD, IMAGE, old), DELETE), ""))["pod"].is_null());
    }
    let old = replaced(POD, IMAGE, "\"{{ .Values.registry }}/kubectl:v1.34.0\"");
    let folder = chart(&job_with(&old, DELETE), "registry: registry.k8s.io");
    adopted(&folder);
    assert_eq!(image(&folder, ""), "docker.io/clastix/kubectl:v1.36.3");
    for mirror in ["mirror.example", "mirror.example:5000/copies/public"] {
        assert_eq!(image(&folder, &format!("registry: {mirror}")), format!("{mirror}/clastix/kubectl:v1.36.3"));
    }
}

#[test]
fn values_cannot_choose_an_image_or_an_account_that_was_fixed() {
    let folder = chart(&job(DELETE), "");
    assert_eq!(adopted(&folder)["lock"], json!(["image", "serviceAccountName"]));
    let ran = folder.tool("helm4", "template demo shop --set teardown.image=example.com/other:1").run().exits(1);
    assert_has(&ran.stderr, &["image"]);

    let free = "serviceAccountName: {{ .Values.account }}\n".to_owned() + &replaced(POD, IMAGE, "{{ .Values.image }}");
    assert!(
        adopted(&chart(&job_with(&free, DELETE), &format!("{{account: ops, image: '{IMAGE}'}}")))["lock"].is_null()
    );
}

#[test]
fn a_tag_that_the_template_sets_is_followed() {
    let start = "{{- if not .Values.job.tag }}{{ $_ := set .Values.job \"tag\" \"2\" }}{{ end }}\n";
    let old = replaced(POD, "kubectl:1", "kubectl:{{ .Values.job.tag }}");
    let folder = chart(&(start.to_owned() + &job_with(&old, DELETE)), "job: {tag: ''}");
    adopted(&folder);
    assert_eq!(
        [image(&folder, ""), image(&folder, "job: {tag: v3}")],
        ["example.com/kubectl:2", "example.com/kubectl:v3"]
    );
}

#[test]
fn a_mirror_keeps_its_path_whatever_follows_the_repository() {
    let old = replaced(POD, IMAGE, "{{ .Values.image }}");
    let folder = chart(&job_with(&old, DELETE), "image: rancher/kubectl:v1");
    adopted(&folder);
    for end in [":v1", "@sha256:abc", ""] {
        let values = format!("image: mirror.example/hub/rancher/kubectl{end}");
        assert_eq!(image(&folder, &values), "mirror.example/hub/clastix/kubectl:v1.36.3");
    }
}

#[test]
fn a_route_to_the_api_server_is_not_lost_in_silence() {
    let with = |lines: &str| chart(&job_with(&format!("{POD}{lines}"), DELETE), "");
    assert_has(&refusal(&with("  env:\n  - {name: KUBERNETES_SERVICE_HOST, value: a}\n")), &["an address of its own"]);
    differences(&with("  env:\n  - {name: A, value: a} # not KUBERNETES_SERVICE_HOST\n"));
    let said = differences(&with("  env: [{name: HTTPS_PROXY, value: a}]\n  envFrom: [{configMapRef: {name: a}}]\n"));
    assert_has(&said, &["no longer has its envFrom and proxy"]);
}
