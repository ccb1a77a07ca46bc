//! The kubectl table against the real API server. For each row the linter derives a Role from nothing, and the audit
//! log must then show exactly those verbs.

use std::collections::BTreeSet;

use crate::{
    harness::{Scenario, eventually},
    support::{CORRECT_SCRIPT, Run, correct_hook, documents, items, of_kind, replaced, text},
};

/// The finalizer makes a delete wait, and no pod of the Deployment is admitted, so that its rollout never ends.
const OBJECTS: &str = "\
apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a, labels: {a: b}, finalizers: [example.com/hold]}\n---\n\
apiVersion: apps/v1\nkind: Deployment\nmetadata: {name: a, labels: {a: b}}\n\
spec: {selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: a, image: a}]}}}\n---\n\
apiVersion: v1\nkind: Pod\nmetadata: {name: a}\nspec:\n  \
securityContext: {runAsNonRoot: true, seccompProfile: {type: RuntimeDefault}}\n  \
containers: [{name: a, image: a, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]\n";

const MANIFEST: &str =
    r#"echo '{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}, "data": {"a": "b"}}' |"#;

#[track_caller]
fn check_rows(rows: &[&str]) {
    for row in rows {
        let s = Scenario::new("helm4");
        s.kubectl("create serviceaccount cleanup");
        eventually("a pod is admitted", || s.client("kubectl", "apply -f -").feed(OBJECTS).code == 0);
        let without_rules = replaced(
            &correct_hook(),
            "rules:\n- apiGroups: [\"\"]\n  resources: [configmaps]\n  verbs: [get, list, watch, delete]",
            "rules: []",
        );
        let script = row.replace("MANIFEST", MANIFEST).replace("NAMESPACE", &s.namespace);
        let hook =
            s.folder.cli("lint --fix --unsafe-fixes").feed(replaced(&without_rules, CORRECT_SCRIPT, &script)).ok();
        let objects = documents(&hook);
        let rules = items(&of_kind(&objects, "Role")[0]["rules"]).iter();
        let derived: BTreeSet<String> = rules
            .flat_map(|rule| {
                items(&rule["verbs"]).iter().map(|verb| format!("{} {}", text(verb), text(&rule["resources"][0])))
            })
            .collect();

        s.apply(&hook);
        s.await_jobs(1);
        let calls: Vec<_> = s.calls().into_iter().filter(|call| call["objectRef"]["resource"].is_string()).collect();
        let made = calls.iter().map(|call| {
            let resource = [&call["objectRef"]["resource"], &call["objectRef"]["subresource"]].map(text).join("/");
            format!("{} {}", text(&call["verb"]), resource.trim_end_matches('/'))
        });
        assert_eq!(made.collect::<BTreeSet<_>>(), derived, "{row}\n{}", s.take_log());
        assert!(calls.iter().all(|call| call["responseStatus"]["code"] != 403), "{row}");
    }
}

#[test]
fn delete() {
    check_rows(&[
        "kubectl delete cm a --wait=false",
        "kubectl delete cm -l a=b --wait=false",
        "kubectl delete cm --all --wait=false",
        "kubectl delete cm --field-selector metadata.name=a --wait=false",
        "kubectl get cm -l a=b -o json | kubectl delete --wait=false -f -",
        "kubectl delete cm a --timeout=3s",
        "kubectl delete cm -l a=b --timeout=3s",
    ]);
}

#[test]
fn read_and_wait() {
    check_rows(&[
        "kubectl get cm a",
        "kubectl get cm",
        "timeout 5 kubectl get cm --watch",
        "kubectl get --raw /api/v1/namespaces/NAMESPACE/configmaps/a",
        "kubectl wait --for=delete cm/a --timeout=3s",
        "kubectl wait --for=condition=Done cm/a --timeout=3s",
        "kubectl wait --for=condition=Done cm -l a=b --timeout=3s",
        "kubectl wait --for=delete cm -l a=b --timeout=3s",
        "kubectl rollout status deploy/a --timeout=3s",
        "kubectl logs a",
    ]);
}

/// Over WebSockets, `exec` first tries a `get`, and falls back on this when that is refused.
#[test]
fn change() {
    check_rows(&[
        r#"kubectl patch cm a -p '{"data": {"a": "b"}}'"#,
        r#"MANIFEST kubectl patch --type=merge -p '{"data": {"a": "b"}}' -f -"#,
        "kubectl annotate cm a c=d",
        "kubectl label cm -l a=b c=d",
        "kubectl scale deploy a --replicas=0",
        "kubectl scale deploy -l a=b --replicas=0",
        "kubectl rollout restart deploy/a",
        "KUBECTL_REMOTE_COMMAND_WEBSOCKETS=false kubectl exec a -- true",
    ]);
}

#[test]
fn write() {
    check_rows(&[
        "kubectl create configmap b",
        "MANIFEST kubectl apply --validate=false -f - && kubectl create configmap c",
        "MANIFEST kubectl apply --server-side --validate=false -f -",
        "MANIFEST kubectl replace --validate=false -f -",
        "MANIFEST kubectl replace --validate=false --raw /api/v1/namespaces/NAMESPACE/configmaps/a -f -",
    ]);
}
