//! What a script becomes, and the scripts that no step may stand for.

use super::{POD, adopted, assert_stays, assert_steps, chart, job, job_with, refusal};
use crate::support::{Run, assert_has, teardown};

#[track_caller]
fn becomes(script: &str, steps: &str) {
    assert_steps(&adopted(&chart(&job(script), "")), steps);
}

/// `line` is counted from the script's first.
#[track_caller]
fn stays(script: &str, line: usize, reason: &str) {
    assert_stays(&chart(&job(script), "mode: a"), 17 + line, reason);
}

#[test]
fn each_command_that_has_a_step() {
    becomes(
        "set -e; kubectl delete cm/a cm/b --wait=false; kubectl -n ops delete secret -l 'a in (b),!c' --timeout=2m\n\
         kubectl delete svc --field-selector spec.type=NodePort --wait=false\n\
         kubectl wait --for=delete svc --all --field-selector spec.type=NodePort --timeout=20s\n\
         kubectl wait --for=delete pod -l a=b\n\
         kubectl scale rc web --replicas=0\n\
         kubectl patch hr mesh --type=merge -p '{\"spec\": {\"suspend\": true}}'\n\
         kubectl patch cm c --type=json -p '[{\"op\": \"remove\", \"path\": \"/metadata/labels/a.b~1c\"}]'\n\
         kubectl annotate nodes -l a a- b=c --overwrite",
        "- delete: {kind: ConfigMap, names: [a, b], wait: false}\n\
         - delete: {kind: Secret, namespace: ops, selector: 'a in (b),!c', timeout: 2m}\n\
         - delete: {kind: Service, all: true, where: {spec.type: NodePort}, timeout: 20s}\n\
         - waitAbsent: {kind: Pod, selector: {a: b}, timeout: 30s}\n\
         - scale: {kind: ReplicationController, names: [web], replicas: 0}\n\
         - suspendHelmReleases: {names: [mesh]}\n\
         - patch: {kind: ConfigMap, names: [c], merge: {metadata: {labels: {a.b/c: null}}}}\n\
         - patch: {kind: Node, selector: a, merge: {metadata: {annotations: {a: null, b: c}}}}",
    );
}

#[test]
fn loops_over_a_list_take_its_target() {
    becomes(
        "kubectl get cm -l a=b -o name | xargs -r kubectl delete\n\
         kubectl get pods -o name | grep data- | while read -r it; do kubectl delete \"$it\"; done\n\
         for it in $(kubectl get nodes -o name | cut -d/ -f2 | grep -x 'disk-[0-9]*'); do kubectl delete node $it; done\n\
         kubectl get secrets -A -l c -o custom-columns=A:.metadata.namespace,B:.metadata.name --no-headers |\n\
         while read -r place it; do kubectl delete secret -n $place $it; done",
        "- delete: {kind: ConfigMap, selector: {a: b}}\n\
         - delete: {kind: Pod, namePattern: .*data-.*}\n\
         - delete: {kind: Node, namePattern: 'disk-[0-9]*'}\n\
         - delete: {kind: Secret, allNamespaces: true, selector: c}",
    );
}

#[test]
fn the_order_and_the_time_of_waits_are_kept() {
    becomes(
        "set -e; kubectl version --client; kubectl delete pvc a; kubectl delete pvc b\n\
         kubectl delete pod c --timeout=1m; kubectl wait --for=delete pod c --timeout=30s",
        "- delete: {kind: PersistentVolumeClaim, names: [a]}\n- delete: {kind: PersistentVolumeClaim, names: [b]}\n\
         - delete: {kind: Pod, names: [c], timeout: 1m30s}",
    );
}

#[test]
fn no_wait_keeps_a_later_patch_from_freeing_its_objects() {
    let (delete, wait) = ("kubectl delete cm -l a --wait=false", "kubectl wait --for=delete cm -l a --timeout=1m");
    let free = "for it in $(kubectl get cm -l a -o name); do kubectl patch $it -p '{\"metadata\": {\"finalizers\": null}}'; done";
    let poll = "for try in 1 2 3; do kubectl get cm -l a -o name | grep -q . || break; sleep 1; done";
    let steps = |keys: &str| {
        format!(
            "- delete: {{kind: ConfigMap, selector: a, {keys}}}\n\
             - patch: {{kind: ConfigMap, selector: a, merge: {{metadata: {{finalizers: null}}}}}}\n"
        )
    };
    becomes(&format!("set -e; {delete}; {free}"), &steps("wait: false"));
    becomes(
        &format!("{delete}; {free}; {poll}"),
        &(steps("wait: false") + "- waitAbsent: {kind: ConfigMap, selector: a}"),
    );
    for start in [format!("{delete}; {wait} || true"), "kubectl delete cm -l a --timeout=1m || true".to_owned()] {
        becomes(&format!("set -e; {start}; {free}"), &steps("timeout: 1m, onTimeout: continue"));
    }
    stays(&format!("{delete}\n{poll}\n{free}"), 2, "changes those that remain");
}

#[test]
fn a_wait_that_a_delete_relies_on_still_stops_it() {
    let delete = "kubectl delete pvc a";
    for (wait, step) in [("wait --for=delete", "waitAbsent"), ("delete", "delete")] {
        let wait = format!("kubectl {wait} pod -l a --timeout=1m");
        for script in [format!("{wait} && {delete} || true"), format!("if {wait}; then {delete}; fi; echo done")] {
            let steps = "{kind: Pod, selector: a, timeout: 1m}\n- delete: {kind: PersistentVolumeClaim, names: [a]}";
            becomes(&script, &format!("- {step}: {steps}"));
        }
    }
}

#[test]
fn a_services_type_is_selected_with_where_if_that_says_the_same() {
    let script = "kubectl delete svc -l a=b --field-selector spec.type==NodePort,metadata.name!=c\n\
                  kubectl delete svc -l d=e --field-selector spec.type!=ClusterIP";
    assert_steps(
        &adopted(&chart(&job(script), "")),
        "- delete: {kind: Service, selector: {a: b}, fieldSelector: metadata.name!=c, where: {spec.type: NodePort}}\n\
         - delete: {kind: Service, selector: {d: e}, fieldSelector: spec.type!=ClusterIP}",
    );
}

#[test]
fn a_custom_type_is_the_same_in_the_singular() {
    let script = "for it in $(kubectl get widgets.example.com -n ops -o jsonpath={.items[*].metadata.name}); do\n\
                  kubectl delete widget.example.com -n ops $it; done";
    let keys = "apiVersion: example.com/v1, kind: Widget, resource: widgets, clusterScoped: false";
    becomes(script, &format!("- delete: {{{keys}, namespace: ops, all: true}}"));
}

#[test]
fn a_group_may_start_like_a_version() {
    let object = "---\napiVersion: v1.example.com/v1\nkind: Widget\nmetadata: {name: a}\n";
    let folder = chart(&(job("kubectl delete widgets.v1.example.com b -n {{ .Release.Namespace }}") + object), "");
    assert_eq!(adopted(&folder)["preDelete"][0]["delete"]["apiVersion"], "v1.example.com/v1");
    folder.cli("lint shop --fail-on warning").run().ok();
}

#[test]
fn checks_and_retries_that_every_step_makes_anyway() {
    becomes(
        "gone() { kubectl get cm \"$1\" >/dev/null || return 0; kubectl delete cm \"$1\"; }\ngone a\n\
         if kubectl get crd datavolumes.cdi.kubevirt.io; then kubectl delete dv b; fi\n\
         kubectl api-resources | grep -q helmreleases && kubectl delete hr c\n\
         for try in 1 2 3; do kubectl delete secret d && break; done\n\
         pods=$(kubectl get pods -l e -o name)\nif [ -n \"$pods\" ]; then kubectl delete $pods --wait=false; fi\n\
         while kubectl get pods -l e -o name | grep -q .; do sleep 1; done\nkubectl get events",
        "- delete: {kind: ConfigMap, names: [a]}\n- deleteDataVolumes: {names: [b]}\n- deleteHelmReleases: {names: [c]}\n\
         - delete: {kind: Secret, names: [d]}\n- delete: {kind: Pod, selector: e}",
    );
}

#[test]
fn a_delete_through_curl_is_a_delete() {
    let curl =
        "curl -f -X DELETE -H \"Authorization: Bearer $(cat /var/run/secrets/kubernetes.io/serviceaccount/token)\"";
    let path = "api/v1/namespaces/{{ .Release.Namespace }}/secrets/a";
    becomes(
        &format!("{curl} https://kubernetes.default.svc/{path}"),
        "- delete: {kind: Secret, names: [a], wait: false}",
    );
    let all = "https://kubernetes.default.svc/api/v1/namespaces/{{ .Release.Namespace }}/secrets";
    for flags in ["-G --data-urlencode", "--get -d", "--url-query"] {
        let step = "- delete: {kind: Secret, selector: {a: b}, wait: false}";
        becomes(&format!("{curl} {flags} labelSelector=a=b {all}"), step);
        stays(&format!("{curl} {flags} @file {all}"), 1, "");
    }
    for options in
        ["?dryRun=All", "?propagationPolicy=Orphan", " -G -d dryRun=All", " -d '{\"propagationPolicy\": \"Orphan\"}'"]
    {
        stays(&format!("{curl} {all}/a{options}"), 1, "");
    }
    stays("kubectl delete cm a\ncurl -f -X DELETE https://example.com/a", 2, "`curl`");
}

#[test]
fn finalizers_that_go_only_after_a_timeout_or_once_the_owner_has_gone() {
    let free = "--type=merge -p '{\"metadata\": {\"finalizers\": null}}'";
    let script = format!(
        "set -e\nif ! kubectl delete hr -l a=b --timeout=1m; then\n\
         for it in $(kubectl get hr -l a=b -o name); do kubectl patch $it {free}; done\nfi\n\
         kubectl delete cm owner --timeout=1m || true\n\
         if [ -z \"$(kubectl get cm owner -o name --ignore-not-found)\" ]; then kubectl patch secret a {free}; fi"
    );
    becomes(
        &script,
        "- deleteHelmReleases: {selector: {a: b}, timeout: 1m, onTimeout: removeFinalizers}\n\
         - delete: {kind: ConfigMap, names: [owner], timeout: 1m, onTimeout: continue}\n\
         - removeFinalizers: {kind: Secret, names: [a], finalizers: ['*']}",
    );
}

#[test]
fn a_hook_that_stays_shows_the_steps_that_were_understood_and_what_to_try() {
    let said = refusal(&chart(&job("kubectl delete cm a\nbackup --now"), ""));
    assert_has(&said, &["understood", "- delete: {apiVersion: v1, kind: ConfigMap, names: [a]}", "  next: "]);
    assert_has(&refusal(&chart(&job("backup --now"), "")), &["next: keep it", "krm-teardown verify shop"]);
}

#[test]
fn a_call_under_any_other_condition_stays() {
    let delete = "kubectl delete pvc data";
    for script in [
        format!("kubectl get cm flag && {delete}"),
        format!("kubectl get cm flag || exit 0\nkubectl delete cm flag\n{delete}"),
        format!("if ! kubectl get pvc data; then {delete}; fi"),
        format!("kubectl delete cm a || {delete}"),
        format!("[ -f /tmp/flag ] && {delete}"),
        format!("if [ '{{{{ .Values.mode }}}}' = b ]; then {delete}; fi; kubectl delete cm a"),
        format!("case $MODE in purge) {delete} ;; esac"),
        format!("check() {{ [ \"$KEEP\" ] && exit 0; return 0; }}\ncheck\n{delete}"),
        format!("for it in $(kubectl get cm -l a -o name); do kubectl delete $it; {delete}; done"),
        format!("if [ \"$(kubectl get pvc data -o jsonpath={{.status.phase}})\" = Lost ]; then {delete}; fi"),
        format!("trap '{delete}' ERR"),
        format!("if kubectl delete cm flag; then {delete}; fi"),
        format!("kubectl delete cm flag && {delete}; echo done"),
        format!("set -e; kubectl get cm flag; {delete}"),
        format!("set -e; [ -f /tmp/flag ]; {delete}"),
        format!("set -e; kubectl get pvc data -o yaml | grep -q purge; {delete}"),
        format!("set -e; false; {delete}"),
        format!(": \"${{PURGE:?}}\"; {delete}"),
        format!("[ -n \"$(kubectl get pvc data -o jsonpath={{.metadata.labels.purge}})\" ] && {delete}"),
        format!("kubectl get pvc data | grep -q Lost && {delete}"),
        format!("kubectl get crd | grep -q volume && {delete}"),
        "kubectl api-versions | grep -q policy/v1beta1 && kubectl delete pdb a".to_owned(),
    ] {
        stays(&script, 1, "a step has no such condition");
    }
    stays("kubectl get pvc -o name | while read it; do kubectl delete $it; break; done", 1, "picks among");
    stays("kubectl get pvc -o name | { read first; xargs kubectl delete; }", 1, "no such condition");
    stays(&format!("until kubectl get cm flag; do sleep 1; done; {delete}"), 1, "acts on what this call finds");
    stays("set -- $(kubectl get pvc -o name); kubectl delete $1", 1, "picks among");
    stays(&format!("{delete}\nwhile kubectl get pods -l a | grep -q .; do sleep 1; done"), 2, "waitAbsent");
}

#[test]
fn names_that_are_picked_or_changed_in_another_way_stay() {
    for filter in
        ["head -1", "grep -v keep", "grep a | grep b", "sed s/a/b/", "awk 'NR > 1'", "grep -i a", "grep -E 'a|b'"]
    {
        let folder =
            chart(&job(&format!("kubectl get pvc -o name | cut -d/ -f2 | {filter} | xargs kubectl delete pvc")), "");
        assert_stays(&folder, 18, "picks among the listed objects");
    }
    let each = |list: &str, name: &str| format!("for it in $(kubectl get {list}); do kubectl delete pvc {name}; done");
    stays(&each("pvc --no-headers | grep Lost | awk '{print $1}'", "$it"), 1, "picks among");
    stays(&each("pvc -o jsonpath={.items[*].metadata.name}", "${it%-0}"), 1, "picks among");
    stays(&each("pvc -o jsonpath={.items[0].metadata.name}", "$it"), 1, "cannot be followed");
    stays(&each("pvc -o jsonpath={.items[*].spec.volumeName}", "$it"), 1, "cannot be followed");
    stays(&each("pods -o jsonpath={.items[*].metadata.name}", "$it"), 1, "made from what an earlier call printed");
    stays(&each("pvc -o jsonpath={.items[*].metadata.name}", "old-$it"), 1, "made from what an earlier call printed");
    stays(&each("pvc -n ops -o jsonpath={.items[*].metadata.name}", "$it"), 1, "another namespace");
    stays("kubectl delete pvc $(cat /tmp/names)", 1, "known only when the script runs");
}

#[test]
fn whatever_else_a_script_does_keeps_all_of_it() {
    for (command, reason) in [
        ("backup --now", "`backup`"),
        ("kubectl delete deploy a --cascade=orphan", "dependents"),
        ("kubectl delete cm a --dry-run=server", "`--dry-run`"),
        ("kubectl rollout restart deploy a", "`kubectl rollout`"),
        ("kubectl create cm a", "`kubectl create`"),
        ("kubectl wait --for=condition=Ready pod a", "waits for a condition"),
        ("kubectl label cm a b=c", "--overwrite"),
        ("kubectl patch cm a -p '{\"metadata\": {\"finalizers\": [\"a\"]}}'", "no merge patch"),
        ("kubectl --kubeconfig /etc/far delete cm a", "credentials of its own"),
        ("kubectl delete cm -l a=b {{ .Values.mode }}", "has both a name and a selector"),
        ("kubectl delete cm -l a=b {{ .Values.more }}", "has a selector, and also"),
        ("kubectl delete widget a", "which API group"),
        ("kubectl delete widgets.example.com a", "is namespaced"),
    ] {
        stays(&format!("kubectl delete cm first\n{command}"), 2, reason);
    }
    assert_stays(&chart(&job("kubectl delete secrets --all -A"), ""), 2, "every Secret of the cluster");
    let pod = format!("volumes: [{{name: data, persistentVolumeClaim: {{claimName: data}}}}]\n{POD}");
    assert_stays(&chart(&job_with(&pod, "rm -r /data/*; kubectl delete cm a"), ""), 10, "files of this volume");
}

#[test]
fn what_differs_is_printed_and_nothing_that_does_not() {
    let said = |script: &str| chart(&job(script), "").cli("adopt shop").run().exits(0).stderr;
    let loose = said(
        "kubectl delete pvc -l a={{ .Release.Name }} --cascade=foreground --force || true\nsleep 5\nkubectl delete cm a",
    );
    let notes = ["includeInUse", "went unnoticed", "no longer an error", "dependents", "not forced", "`sleep`"];
    assert_has(&loose, &notes);
    let strict = said("kubectl delete pod a --ignore-not-found --timeout=10s");
    assert!(!notes.iter().any(|note| strict.contains(note)), "{strict}");
}

#[test]
fn the_defaults_guard_the_steps_and_one_note_says_how() {
    const FAILED_INSTALL: &str = "after a failed first install";
    let hook = || chart(&job("kubectl delete pvc -l a={{ .Release.Name }}"), "");
    let folder = hook();
    assert_has(&folder.cli("adopt shop").run().exits(0).stderr, &["hold back", FAILED_INSTALL]);
    let config = folder.read("shop/teardown.yaml");
    assert!(!["onRename", "onFailedInstall", "owner"].iter().any(|key| config.contains(key)), "{config}");

    for setting in ["onFailedInstall: run", "appliedBy: argocd"] {
        let said = hook().write("shop/teardown.yaml", teardown(setting)).cli("adopt shop").run().exits(0).stderr;
        assert!(said.contains("hold back") && !said.contains(FAILED_INSTALL), "{said}");
    }
}
