//! What `plan --installed` foresees of Helm's own deletions.

use super::{
    DEFINITION, FakeCluster, KEEP,
    fake_cluster::{object, stream},
    plan, volume, webhook,
};
use crate::support::{Run, assert_has};

#[test]
fn the_tree_shows_each_edge_and_marks_data_and_losses() {
    let cluster = FakeCluster::start();
    cluster.install(&[DEFINITION, "Deployment web", "Service front", &format!("Secret key {KEEP}")], "").add(&[
        "ReplicaSet web-1 owners: [web]",
        "Pod web-1-a owners: [web-1]",
        "Endpoints front uid: front-endpoints",
        "Widget team/db",
        "PersistentVolumeClaim team/db-data owners: [db]",
        &volume("disk", "db-data", "Delete"),
        "ConfigMap unrelated",
    ]);
    let expected = format!(
        "Cluster: {} (context fake)
Release demo in namespace shop: shop-1.0.0, revision 1, deployed

Deleted by Helm
  CustomResourceDefinition widgets.example.com [data]
  └─ defines Widget team/db  LOST: the release does not list it
     └─ owns PersistentVolumeClaim team/db-data [data]  LOST: it goes with what is lost
        └─ claims PersistentVolume disk [data]  LOST: it goes with what is lost
  Deployment shop/web
  └─ owns ReplicaSet shop/web-1
     └─ owns Pod shop/web-1-a
  Service shop/front
  └─ has Endpoints shop/front

Deleted last, with the release's record
  Secret shop/sh.helm.release.v1.demo.v1

Left
  Secret shop/key: the chart keeps it, with helm.sh/resource-policy

10 objects would go, 3 with data. 3 lost, 1 left, 0 blocked.
",
        cluster.server
    );
    assert_eq!(cluster.cli("plan --installed demo").run().exits(1).stdout, expected);
    assert_has(plan(&cluster, 1).field("lost", "db", "reason"), &["defined by CustomResourceDefinition widgets."]);
}

#[test]
fn the_releases_own_objects_are_no_loss_wherever_they_are() {
    let cluster = FakeCluster::start();
    cluster.install(&[DEFINITION, "Namespace jobs", "Widget jobs/own", "Deployment jobs/web"], "").add(&[
        "Widget jobs/child owners: [own]",
        "ReplicaSet jobs/web-1 owners: [web]",
        "ServiceAccount jobs/default",
        "ConfigMap jobs/kube-root-ca.crt",
        "Secret jobs/going deletionTimestamp: '2026-01-01T00:00:00Z'",
    ]);
    assert_eq!(plan(&cluster, 0).names("deleted").len(), 9);
    cluster.add(&["Secret jobs/theirs"]);
    assert_eq!(plan(&cluster, 1).names("lost"), ["theirs"]);
}

#[test]
fn a_dependent_goes_with_the_last_of_its_owners_and_a_retained_volume_stays() {
    let cluster = FakeCluster::start();
    cluster.install(&["ConfigMap a", "ConfigMap b", "PersistentVolumeClaim data"], "").add(&[
        "ConfigMap other",
        "Secret of-both owners: [a, b]",
        "Secret shared owners: [a, other]",
        "Secret half-orphan owners: [a, gone]",
        "ClusterRole out-of-reach owners: [a]",
        "Secret ring-1 owners: [ring-2]",
        "Secret ring-2 owners: [ring-1]",
        &volume("retained", "data", "Retain"),
    ]);
    let report = plan(&cluster, 0);
    assert_eq!(report.names("deleted"), ["a", "b", "data", "half-orphan", "of-both"]);
    assert_eq!(report.names("left"), ["retained"]);
}

#[test]
fn marks_that_helm_does_not_see_make_a_loss() {
    let cluster = FakeCluster::start();
    let kept = format!("Widget kept-by-chart {KEEP}");
    cluster.install(
        &[DEFINITION, &kept, "ConfigMap marked", "ConfigMap taken", "ConfigMap tracked", "Deployment web"],
        "",
    );
    cluster.add(&[
        &format!("ConfigMap marked {KEEP}"),
        "ConfigMap taken annotations: {meta.helm.sh/release-name: other, meta.helm.sh/release-namespace: shop}",
        "ConfigMap tracked annotations: {argocd.argoproj.io/tracking-id: 'app:/ConfigMap:shop/tracked'}",
        &format!("Secret owned {KEEP}, owners: [web]"),
        "ReplicaSet copy owners: [web], annotations: {argocd.argoproj.io/tracking-id: 'app:apps/Deployment:shop/web'}",
    ]);
    let report = plan(&cluster, 1);
    assert_eq!(report.names("lost"), ["kept-by-chart", "marked", "owned", "taken", "tracked"]);
    assert_has(report.field("lost", "taken", "reason"), &["belongs to the release other"]);
    assert_eq!(report.names("left"), [""; 0]);
}

#[test]
fn helm_reads_the_marks_of_a_list_and_not_of_its_items() {
    let cluster = FakeCluster::start();
    let (item, plain) = (format!("Secret item {KEEP}"), "Secret in-kept-list");
    let list = |metadata: &str, item: &str| {
        format!("---\n{{apiVersion: v1, kind: List, metadata: {{{metadata}}}, items: [{}]}}\n", object(item))
    };
    cluster.store("demo", 1, "deployed", &(list("name: named", &item) + &list(KEEP, plain)), "").add(&[&item, plain]);
    let report = plan(&cluster, 1);
    assert_eq!(
        [report.names("lost"), report.names("left"), report.names("blocked")],
        [vec!["item"], vec!["in-kept-list"], vec![]]
    );
}

#[test]
fn a_claim_that_a_staying_pod_uses_is_lost() {
    let mounts = "spec: {volumes: [{persistentVolumeClaim: {claimName: data}}]}";
    let cluster = FakeCluster::start();
    cluster.install(&["PersistentVolumeClaim data", &format!("Pod own {mounts}")], "");
    plan(&cluster, 0);
    assert_has(
        plan(cluster.add(&[&format!("Pod theirs {mounts}")]), 1).field("lost", "data", "reason"),
        &["Pod shop/theirs uses it"],
    );
}

#[test]
fn a_dead_webhook_blocks_helm_unless_it_goes_too() {
    let guard = webhook("guard", "DELETE", "configmaps", "");
    let cluster = FakeCluster::start();
    cluster.install(&["ConfigMap a"], "").add(&[&guard]);
    assert_has(plan(&cluster, 1).field("blocked", "a", "reason"), &["guard.example.com"]);
    plan(cluster.install(&["ConfigMap a", &guard], ""), 0);
}

#[test]
fn claims_and_hook_objects_are_left() {
    let cluster = FakeCluster::start();
    let hooks = stream(&[
        "Secret setup annotations: {helm.sh/hook: pre-install}",
        "Secret cleaned annotations: {helm.sh/hook: pre-install, helm.sh/hook-delete-policy: hook-succeeded}",
        "ConfigMap later annotations: {helm.sh/hook: post-delete}",
    ]);
    cluster.install(&["StatefulSet db spec: {volumeClaimTemplates: [{metadata: {name: data}}]}"], &hooks).add(&[
        "Secret setup annotations: {helm.sh/hook: pre-install}",
        "PersistentVolumeClaim data-db-0",
        "PersistentVolumeClaim data-db-1 owners: [db]",
        "PersistentVolumeClaim data-db-other-0",
        "PersistentVolumeClaim team/data-db-2",
        "PersistentVolumeClaim cache labels: {app.kubernetes.io/instance: demo}",
    ]);
    assert_eq!(plan(&cluster, 0).names("left"), ["cache", "data-db-0", "later", "setup"]);
}

#[test]
fn a_finalizer_blocks_only_if_its_operator_goes_too() {
    let widget = "Widget own finalizers: [example.com/backup]";
    let role = "Role operator rules: [{apiGroups: [example.com], resources: [widgets], verbs: [update]}]";
    let cases: [(&[&str], i32); 4] = [
        (&[widget, DEFINITION, "Deployment operator"], 1),
        (&[widget, role, "Deployment operator"], 1),
        (&[widget, DEFINITION], 0),
        (&[widget, "Deployment web"], 0),
    ];
    for (manifest, code) in cases {
        let cluster = FakeCluster::start();
        assert_eq!(plan(cluster.install(manifest, ""), code).names("blocked").len(), code as usize);
    }
}

#[test]
fn a_kind_that_is_no_longer_served_blocks_helm() {
    let cluster = FakeCluster::start();
    cluster.store("demo", 1, "deployed", &stream(&["Gadget old"]), "");
    assert_has(plan(&cluster, 1).field("blocked", "old", "reason"), &["no longer serves"]);
}

#[test]
fn the_newest_revision_counts_whatever_its_status() {
    let cluster = FakeCluster::start();
    cluster.install(&["ConfigMap ninth"], "").add(&["ConfigMap tenth"]);
    cluster.store("demo", 9, "deployed", &stream(&["ConfigMap ninth"]), "");
    cluster.store("demo", 10, "failed", &stream(&["ConfigMap tenth"]), "");
    let report = plan(&cluster, 0);
    assert_eq!([report.names("deleted"), report.names("left")], [["tenth"], ["ninth"]]);
}

#[test]
fn many_objects_are_read_in_pages_and_share_a_line() {
    let cluster = FakeCluster::start();
    cluster.install(&[DEFINITION], "");
    for index in 0..120 {
        cluster.add(&[&format!("Widget team/w-{index}")]);
    }
    assert_eq!(plan(&cluster, 1).names("lost").len(), 120);
    assert!(cluster.calls().iter().any(|call| call.contains("/widgets?") && call.contains("continue=")));
    let ran = cluster.cli("plan --installed demo --verbose").run().exits(1);
    assert_has(&ran.stdout, &["└─ … 110 more of the kind Widget, 110 LOST\n"]);
    assert_has(&ran.stderr, &["GET /apis/example.com/v1/widgets?limit="]);
}

#[test]
fn a_type_that_cannot_be_listed_is_never_taken_for_empty() {
    for (path, status) in [("/apis/example.com/v1/widgets", 403), ("/apis/example.com/v1", 503)] {
        for (manifest, code) in [(DEFINITION, 1), ("Namespace jobs", i32::from(status == 503)), ("ConfigMap a", 0)] {
            let cluster = FakeCluster::start();
            cluster.install(&[manifest], "").refuse(path, status);
            let report = plan(&cluster, code);
            assert_eq!((report.0["unlisted"][1].is_null(), report.names("unseen").len()), (true, code as usize));
            assert_has(report.0["unlisted"][0]["type"].as_str().unwrap(), &[".example.com"]);
            assert_has(&cluster.cli("plan --installed demo").run().stdout, &["That leaves out 1 type"]);
        }
    }
}

#[test]
fn a_name_from_the_cluster_stays_text() {
    let cluster = FakeCluster::start();
    cluster.install(&["Namespace jobs"], "").add(&["Role jobs/a\n::error::b\u{1b}[2J uid: odd"]);
    let printed = cluster.cli("plan --installed demo").run().exits(1).stdout;
    assert!(printed.contains("::error::b") && !printed.contains("\n::") && !printed.contains('\u{1b}'), "{printed}");
}
