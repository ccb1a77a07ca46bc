//! An old hook that reaches further than a step does by default.

use serde_json::{Value, json};

use super::{POD, adopted, assert_stays, assert_steps, chart, differences, job, job_with, refusal, rights};
use crate::support::{Folder, Run, assert_has};

const STATEFUL_SET: &str = "---\napiVersion: apps/v1\nkind: StatefulSet\nmetadata: {name: db}\n\
                            spec: {selector: {matchLabels: {a: release-name}}, volumeClaimTemplates: [{metadata: {name: data}}]}\n";

fn with_role(script: &str, rules: &str, values: &str) -> Folder {
    chart(&(job_with(&format!("serviceAccountName: ops\n{POD}"), script) + &rights(rules)), values)
}

#[test]
fn a_hook_that_reaches_a_namesake_gets_include_foreign() {
    let folder = chart(&job("kubectl delete storageclass -l a={{ .Release.Name }}"), "");
    assert_has(&differences(&folder), &["`includeForeign` is set"]);
    assert_steps(
        &adopted(&folder),
        "- delete: {apiVersion: storage.k8s.io/v1, kind: StorageClass, selector: {a: $(release)}, includeForeign: true}",
    );
}

#[test]
fn a_delete_of_claims_that_the_chart_still_uses_moves_to_post_delete() {
    for flags in ["", "--wait=false"] {
        let folder =
            chart(&(job(&format!("kubectl delete pvc -l a={{{{ .Release.Name }}}} {flags}")) + STATEFUL_SET), "");
        assert_has(&differences(&folder), &["so that step is in postDelete"]);
        let spec = adopted(&folder);
        assert_eq!(spec["postDelete"][0]["delete"]["selector"], json!({"a": "$(release)"}));
        assert_eq!([&spec["preDelete"], &spec["postDelete"][0]["delete"]["includeInUse"]], [&Value::Null; 2]);
    }
}

#[test]
fn a_delete_of_claims_stays_at_pre_delete_if_the_hook_frees_them_first() {
    let folder = chart(&(job("kubectl delete sts db\nkubectl delete pvc -l a={{ .Release.Name }}") + STATEFUL_SET), "");
    assert_eq!(adopted(&folder)["preDelete"][1]["delete"]["kind"], "PersistentVolumeClaim");
}

#[test]
fn a_kept_object_that_a_helper_names_gets_include_kept() {
    let kept = "---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ include \"own\" . }}\n  \
                annotations: {helm.sh/resource-policy: keep}\n";
    let folder = chart(&(job("kubectl delete cm {{ include \"own\" . }}\nkubectl delete secret other") + kept), "");
    folder.write("shop/templates/_a.tpl", "{{ define \"own\" }}{{ .Release.Name | trunc 9 }}-own{{ end }}");
    assert_steps(
        &adopted(&folder),
        "- delete: {kind: ConfigMap, names: [$(include own)], includeKept: true}\n\
         - delete: {kind: Secret, names: [other]}",
    );
}

#[test]
fn a_delete_that_its_role_fences_in_stays() {
    let rule = "{apiGroups: [\"\"], resources: [persistentvolumeclaims], verbs: [delete], resourceNames: [a]}";
    let listing = "{apiGroups: [\"\"], resources: [persistentvolumeclaims], verbs: [get, list, watch]}";
    let folder = with_role("kubectl delete pvc --all", &format!("[{rule}, {listing}]"), "");
    assert_has(&refusal(&folder), &["its role lets it act only on these persistentvolumeclaims"]);
}

#[test]
fn a_name_from_a_value_stays_if_the_role_has_a_fixed_name() {
    let rule = |name: &str| {
        format!("[{{apiGroups: [\"\"], resources: [secrets], verbs: [get, delete], resourceNames: [\"{name}\"]}}]")
    };
    let script = "kubectl delete secret {{ .Values.name }} --wait=false";
    assert_has(&refusal(&with_role(script, &rule("a"), "name: a")), &["the value name could choose any"]);
    assert_has(&refusal(&with_role(script, &rule("{{ .Chart.Name }}"), "name: shop")), &["could choose any"]);
    adopted(&with_role(script, &rule("{{ .Values.name }}"), "name: a"));
    assert_has(&refusal(&with_role("kubectl delete secret a b", &rule("a"), "")), &["only on these secrets"]);
}

#[test]
fn a_delete_of_everything_that_never_worked_is_not_brought_to_life() {
    let without_account = chart(&job("kubectl delete pvc --all || true"), "");
    let without_rights = |target: &str| with_role(&format!("kubectl delete {target}"), "[]", "");
    for folder in [without_account, without_rights("pvc --all"), without_rights("pvc -l a"), without_rights("cm --all")]
    {
        let said = refusal(&folder);
        assert_has(&said, &["the hook does not work (rbac-missing)", "a step would start to delete"]);
        assert!(!said.contains("- delete"), "{said}");
    }
    adopted(&without_rights("pvc -l a={{ .Release.Name }}"));
}

#[test]
fn a_broad_delete_is_still_called_one() {
    for target in ["lease --all", "lease -l app=redis"] {
        assert_has(
            &differences(&chart(&job(&format!("kubectl delete {target}")), "")),
            &["warning: ", "(broad-delete)"],
        );
    }
}

#[test]
fn only_the_differences_of_this_hook_are_printed() {
    let rules = "[{apiGroups: [\"\"], resources: [configmaps], verbs: [get, list, watch, delete]}]";
    let plain = differences(&with_role("kubectl delete cm a --ignore-not-found --timeout=9s", rules, ""));
    let printed: Vec<&str> = plain.lines().filter(|line| line.contains("differs: ")).collect();
    assert_eq!(printed, ["  differs: the image now runs as user 1000, on a read-only file system"]);
    let of_crd = differences(&chart(&job("kubectl delete crd a.example.com"), ""));
    assert_has(&of_crd, &["a CRD that still has objects now stays", "a wait that had no limit"]);
}

#[test]
fn a_namespace_on_an_object_does_not_show_that_a_cluster_kind_has_one() {
    let with_object = |kind: &str| {
        let object = format!("---\napiVersion: example.com/v1\nkind: {kind}\nmetadata: {{name: a, namespace: b}}\n");
        chart(&(job(&format!("kubectl delete {kind} a")) + &object), "")
    };
    assert_stays(&with_object("ClusterLedger"), 18, "tells whether");
    assert_eq!(adopted(&with_object("Ledger"))["preDelete"][0]["delete"]["clusterScoped"], false);
}

#[test]
fn a_role_that_values_can_narrow_keeps_its_hook() {
    let rule = "- apiGroups: [\"\"]\n  resources: [secrets]\n  verbs: [get, list, watch, delete]\n";
    let other = rule.replace("secrets", "pods");
    let (script, values) = ("kubectl delete secret -l a={{ .Release.Name }} || true", "{purge: true, only: []}");
    let switched = format!("\n{{{{- if .Values.purge }}}}\n{rule}{{{{- end }}}}\n{other}");
    let fenced =
        format!("\n{rule}  {{{{- with .Values.only }}}}\n  resourceNames: {{{{ toJson . }}}}\n  {{{{- end }}}}");
    assert_has(&refusal(&with_role(script, &switched, values)), &["the value `purge` decides what this role lets"]);
    assert_has(&refusal(&with_role(script, &fenced, values)), &["the value `only` decides"]);

    adopted(&with_role(&format!("{{{{- if .Values.purge }}}}\n{script}\n{{{{- end }}}}"), &switched, values));
    adopted(&with_role("kubectl delete pod a", &switched, values));
    let any_group = format!("\n{}", rule.replace("\"\"", "{{ quote .Values.group }}"));
    adopted(&with_role(script, &any_group, "group: ''"));
}

const ON_CLAIMS: &str =
    "[{apiGroups: [\"\"], resources: [persistentvolumeclaims], verbs: [get, list, watch, delete, patch]}]";

#[test]
fn a_hook_stays_if_a_value_takes_its_call_beyond_its_role() {
    let script = "kubectl delete pvc --all -n {{ .Values.where }}";
    assert_has(&refusal(&with_role(script, ON_CLAIMS, "where: default")), &["the value `where` decides"]);

    let cluster_wide = rights(ON_CLAIMS)
        .replace("kind: Role\n", "kind: ClusterRole\n")
        .replace("kind: RoleBinding", "kind: {{ if .Values.wide }}Cluster{{ end }}RoleBinding")
        .replace("- kind: ServiceAccount\n", "- kind: ServiceAccount\n  namespace: {{ .Release.Namespace }}\n");
    let hook = job_with(&format!("serviceAccountName: ops\n{POD}"), "kubectl delete pvc -A -l a=b");
    assert_has(&refusal(&chart(&(hook + &cluster_wide), "wide: true")), &["the value `wide` decides"]);
}

#[test]
fn a_value_that_turned_the_rbac_off_is_named() {
    let hook = job_with(&format!("serviceAccountName: ops\n{POD}"), "kubectl delete pvc a");
    let template = format!("{hook}{{{{- if .Values.rbac }}}}\n{}{{{{- end }}}}", rights(ON_CLAIMS));
    let said = differences(&chart(&template, "rbac: true"));
    assert_has(&said, &["no longer turn the Job's RBAC off; see the value `teardown`: rbac\n"]);
    assert!(!said.contains("no longer affect"), "{said}");
}

fn gated(condition: &str, text: &str) -> String {
    format!("{{{{- if {condition} }}}}\n{text}\n{{{{- end }}}}\n")
}

fn as_ops(script: &str) -> String {
    job_with(&format!("serviceAccountName: ops\n{POD}"), script)
}

const TRY_DELETE: &str = "kubectl delete pvc a || true";

#[test]
fn a_hook_stays_if_a_value_lets_it_delete_only_through_its_role() {
    for (condition, on, off, blamed) in [
        (".Values.purge", "purge: true", "purge: false", "purge"),
        (".Values.rbac.purge", "rbac: {purge: true}", "rbac: {purge: false}", "rbac.purge"),
        (".Values.accounting", "accounting: true", "accounting: false", "accounting"),
        ("eq .Values.policy \"Delete\"", "policy: Delete", "policy: Retain", "policy"),
        ("include \"purge\" .", "purge: true", "purge: false", "purge"),
        ("and .Values.a .Values.b", "{a: true, b: true}", "{a: false, b: false}", "a"),
        ("or .Values.a .Values.b", "{a: true, b: true}", "{a: false, b: false}", "a"),
        ("and .Values.rbac (gt (int .Values.z) 1)", "{rbac: true, z: 2}", "{rbac: false, z: 0}", "z"),
    ] {
        for values in [on, off] {
            let folder = chart(&(as_ops(TRY_DELETE) + &gated(condition, &rights(ON_CLAIMS))), values);
            folder.write("shop/templates/_a.tpl", "{{ define \"purge\" }}{{ if .Values.purge }}y{{ end }}{{ end }}");
            assert_has(&refusal(&folder), &[&format!("the value `{blamed}` decides")]);
        }
    }
}

#[test]
fn a_value_can_gate_a_role_from_its_binding_or_a_helper() {
    let in_subjects = rights(ON_CLAIMS)
        .replace("- kind: ServiceAccount\n", "- kind: {{ if .Values.purge }}ServiceAccount{{ else }}User{{ end }}\n");
    for roles in [in_subjects, rights("{{ include \"rules\" . }}")] {
        let folder = chart(&(as_ops(TRY_DELETE) + &roles), "purge: true");
        let rules = gated(".Values.purge", &format!("{ON_CLAIMS}{{{{ else }}}}[]")).replace('\n', "");
        folder.write("shop/templates/_a.tpl", format!("{{{{ define \"rules\" }}}}{rules}{{{{ end }}}}"));
        assert_has(&refusal(&folder), &["the value `purge` decides"]);
    }
}

#[test]
fn a_value_that_gates_a_role_must_gate_each_of_its_calls() {
    let roles = gated("eq .Values.policy \"Delete\"", &rights(ON_CLAIMS));
    adopted(&chart(&(as_ops(&gated("ne .Values.policy \"Retain\"", TRY_DELETE)) + &roles), "policy: Delete"));

    let script = gated(".Values.purge", "kubectl delete pvc b || true") + TRY_DELETE;
    let folder = chart(&(as_ops(&script) + &gated(".Values.purge", &rights(ON_CLAIMS))), "purge: true");
    assert_has(&refusal(&folder), &["the value `purge` decides"]);
}

#[test]
fn a_value_that_gates_both_a_hook_and_its_role_is_heeded() {
    let template = gated("and .Values.a .Values.b", &as_ops(TRY_DELETE)) + &gated(".Values.a", &rights(ON_CLAIMS));
    for values in ["{a: true, b: true}", "{a: true, b: false}"] {
        adopted(&chart(&template, values));
    }
}

#[test]
fn a_hook_stays_if_too_many_values_shape_its_role() {
    let rules: String = (0..65).map(|number| gated(&format!(".Values.v{number}"), "- {}")).collect();
    assert_has(&refusal(&with_role(TRY_DELETE, &format!("\n{rules}- {{}}"), "")), &["more than 64 values"]);
}

#[test]
fn a_delete_whose_output_could_not_be_written_is_not_brought_to_life() {
    let pod = format!("serviceAccountName: ops\n{POD}  securityContext: {{readOnlyRootFilesystem: true}}\n");
    for script in [
        "kubectl delete pvc --all >/tmp/log || true",
        "if kubectl get pvc; then kubectl delete pvc --all >/tmp/log; fi",
    ] {
        assert_has(&refusal(&chart(&(job_with(&pod, script) + &rights(ON_CLAIMS)), "")), &["read-only"]);
    }
}

#[test]
fn a_patch_that_removes_a_keep_mark_gets_include_kept() {
    let folder = chart(&job("kubectl annotate pvc -l a=b helm.sh/resource-policy-"), "");
    assert_eq!(adopted(&folder)["preDelete"][0]["patch"]["includeKept"], true);
}

#[test]
fn the_account_of_a_hook_that_is_off_and_stays_stays_too() {
    let with_account = format!("serviceAccountName: ops\n{POD}");
    let as_hooks = rights(ON_CLAIMS)
        .replace("metadata:\n", "metadata:\n  annotations: {helm.sh/hook: pre-delete, helm.sh/hook-weight: '-5'}\n");
    let folder = chart(&(job_with(&with_account, "kubectl delete pvc a") + &as_hooks), "");
    let backup = job_with(&with_account, "/backup").replace("name: cleanup", "name: backup");
    folder.write("shop/templates/backup.yaml", format!("{{{{- if .Values.backup }}}}\n{backup}{{{{- end }}}}"));
    assert_has(&folder.cli("adopt shop").run().exits(1).stderr, &["1 hook adopted, 1 left"]);
    assert_has(
        &folder.read("shop/templates/main.yaml"),
        &["kind: ServiceAccount", "kind: Role\n", "kind: RoleBinding"],
    );
}
