//! What `plan --installed` foresees of stored hooks, and of a config's.

use super::{DEFINITION, FakeCluster, KEEP, Report, fake_cluster::stream, plan, webhook};
use crate::support::{Run, assert_has, teardown};

const ANNOTATIONS: &str = "helm.sh/hook: pre-delete, helm.sh/hook-delete-policy: 'before-hook-creation,hook-succeeded'";

/// A hook that runs as the existing account `admin`.
fn hand_written(script: &str) -> String {
    stream(&[&format!(
        "Job cleanup annotations: {{{ANNOTATIONS}}}, spec: {{template: {{spec: {{serviceAccountName: admin, \
         restartPolicy: Never, containers: [{{name: main, image: 'example.com/kubectl:1', command: [sh, -c, {script:?}]}}]}}}}}}"
    )])
}

fn with_hook(script: &str) -> FakeCluster {
    let cluster = FakeCluster::start();
    cluster.install(&["ConfigMap own"], &hand_written(script)).add(&[
        "ServiceAccount admin",
        "Widget near labels: {app: demo}",
        "Widget unlabelled",
        "Widget team/far labels: {app: demo}",
        DEFINITION,
    ]);
    cluster
}

#[test]
fn what_a_hand_written_hook_selects_is_deleted() {
    let cases: [(&str, &[&str]); 6] = [
        ("kubectl delete widgets -l app=demo", &["near", "own"]),
        ("kubectl delete widget.example.com -l app -A", &["far", "near", "own"]),
        ("kubectl -n team delete widget far", &["far", "own"]),
        ("kubectl get widgets -o name | grep unlab | xargs kubectl delete", &["own", "unlabelled"]),
        ("for w in $(kubectl get widgets -l app=demo -o name); do kubectl delete $w; done", &["near", "own"]),
        ("kubectl delete gadgets --all || true", &["own"]),
    ];
    for (script, deleted) in cases {
        let report = plan(&with_hook(script), 0);
        assert_eq!((report.names("deleted"), report.names("unread")), (deleted.to_vec(), vec![]), "{script}");
    }
}

#[test]
fn a_hand_written_hook_loses_what_is_kept_what_it_sweeps_up_elsewhere_and_what_its_crd_takes() {
    let cluster = with_hook("kubectl delete widgets --all");
    cluster.add(&[&format!("Widget precious {KEEP}")]);
    assert_eq!(plan(&cluster, 1).names("lost"), ["precious"]);
    assert_eq!(plan(&with_hook("kubectl delete widgets --all -A"), 1).names("lost"), ["far"]);
    let report = plan(&with_hook("kubectl delete crd widgets.example.com"), 1);
    assert_eq!(report.names("lost"), ["far", "near", "unlabelled"]);
}

#[test]
fn a_hook_that_cannot_be_read_is_named() {
    for script in [
        "/manager uninstall",
        "kubectl get widgets -o name | grep -v near | cut -d / -f 2 | xargs kubectl delete widget",
        "kubectl delete widget \"$(date)\"",
        "kubectl get widgets -o json | jq -r x | xargs kubectl delete widget",
    ] {
        let cluster = with_hook(script);
        let report = plan(&cluster, 0);
        assert_eq!((report.names("unread"), report.names("deleted")), (vec!["cleanup"], vec!["own"]), "{script}");
        assert_has(&cluster.cli("plan --installed demo").run().ok(), &["That leaves out 1 hook"]);
    }
}

#[test]
fn a_hook_that_deletes_unknown_crds_may_hide_a_loss() {
    assert_eq!(plan(&with_hook("kubectl delete crd \"$(date)\""), 1).names("unseen"), ["cleanup"]);
}

#[test]
fn a_hook_that_cannot_run_blocks() {
    assert_has(
        plan(&with_hook("kubectl delete gadgets --all"), 1).field("blocked", "cleanup", "reason"),
        &["no type gadgets"],
    );
    let script = "kubectl delete widget near --ignore-not-found";
    let cases = [
        ("Namespace shop labels: {pod-security.kubernetes.io/enforce: restricted}", "[pod-security]"),
        ("Namespace shop deletionTimestamp: '2026-01-01T00:00:00Z'", "Namespace shop is gone or being deleted"),
        (&webhook("policy", "CREATE", "pods", ""), "its Service shop/hook is gone"),
    ];
    for (object, cause) in cases {
        assert_has(plan(with_hook(script).add(&[object]), 1).field("blocked", "cleanup", "reason"), &[cause]);
    }
    let cluster = FakeCluster::start();
    cluster.install(&[], &hand_written(script));
    assert_has(plan(&cluster, 1).field("blocked", "cleanup", "reason"), &["ServiceAccount shop/admin does not exist"]);
    assert_has(plan(&with_hook("kubectl delete --nonsense"), 1).field("blocked", "cleanup", "reason"), &["[bad-call]"]);
}

/// The same steps as stored hooks, and as `-c`.
fn plans_of(manifest: &[&str], others: &[&str], spec: &str, code: i32) -> [Report; 2] {
    let (stored, added) = (FakeCluster::start(), FakeCluster::start());
    added.folder.write("teardown.yaml", teardown(spec));
    let hooks = added.cli("render --hooks-only -c teardown.yaml --release demo -n shop").feed(stream(manifest)).ok();
    stored.install(manifest, &hooks).add(others);
    added.install(manifest, "").add(others);
    [plan(&stored, code), Report::of(&added, "plan --installed demo -c teardown.yaml", code)]
}

#[test]
fn a_step_selects_and_spares_as_its_job_would() {
    let others = [
        "Widget a-1 labels: {app: demo}, annotations: {tier: gold}, spec: {size: [1]}",
        "Widget a-2 labels: {app: demo}, annotations: {tier: gold}, spec: {size: [2]}",
        "Widget a-3 labels: {app: demo}, spec: {size: [1]}",
        "Widget b-1 labels: {app: demo}, annotations: {tier: gold}, spec: {size: [1]}",
        "Widget a-4 labels: {app: demo}, annotations: {tier: gold, helm.sh/resource-policy: keep}, spec: {size: [1]}",
        "Widget a-5 labels: {app: demo}, annotations: {tier: gold, meta.helm.sh/release-name: b}, spec: {size: [1]}",
    ];
    let step = "postDelete:\n- delete: {apiVersion: example.com/v1, kind: Widget, selector: app=$(release), \
                namePattern: 'a-[0-9]', annotations: {tier: gold}, where: {'spec.size[0]': 1}";
    for report in plans_of(&["ConfigMap own"], &others, &format!("{step}}}"), 0) {
        assert_eq!(report.names("deleted"), ["a-1", "own"]);
    }
    for report in
        plans_of(&["ConfigMap own"], &others, &format!("{step}, includeKept: true, includeForeign: true}}"), 0)
    {
        assert_eq!(report.names("deleted"), ["a-1", "a-4", "a-5", "own"]);
    }
}

#[test]
fn a_claim_is_in_use_only_if_its_user_stays() {
    let manifest = ["StatefulSet db spec: {template: {spec: {}}, volumeClaimTemplates: [{metadata: {name: data}}]}"];
    let others = [
        "PersistentVolumeClaim data-db-0 labels: {app: demo}",
        "PersistentVolumeClaim data-db-1 labels: {app: demo}",
        "Pod backup spec: {volumes: [{persistentVolumeClaim: {claimName: data-db-1}}]}",
    ];
    let spec = "postDelete:\n- delete: {apiVersion: v1, kind: PersistentVolumeClaim, selector: app=$(release)}";
    for report in plans_of(&manifest, &others, spec, 1) {
        assert_eq!((report.names("deleted"), report.names("left")), (vec!["data-db-0", "db"], vec!["data-db-1"]));
        assert_has(&report.0["blocked"].to_string(), &["Pod shop/backup uses"]);
    }
}

#[test]
fn a_pre_delete_step_takes_objects_from_a_crd_and_from_the_operators_exit() {
    let (manifest, others) = ([DEFINITION, "Deployment operator"], ["Widget db finalizers: [example.com/backup]"]);
    for report in
        plans_of(&manifest, &others, "preDelete:\n- delete: {apiVersion: example.com/v1, kind: Widget, all: true}", 0)
    {
        assert_has(report.field("deleted", "db", "reason"), &["by the pre-delete hook"]);
    }
    for report in plans_of(
        &manifest,
        &others,
        "preDelete:\n- requireAbsent: {apiVersion: example.com/v1, kind: Widget, all: true}",
        1,
    ) {
        assert_has(&report.0["blocked"].to_string(), &["fails while Widget shop/db exists"]);
    }
}
