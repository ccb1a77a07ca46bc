//! What `leftovers` calls stuck, and the ways out that it gives.

use super::{DEFINITION, FakeCluster, Report, fake_cluster::stream, webhook};
use crate::support::assert_has;

const DELETED: &str = "deletionTimestamp: '2026-01-01T00:00:00Z'";

fn terminating_namespace() -> FakeCluster {
    let cluster = FakeCluster::start();
    cluster.add(&[
        &format!("Namespace shop {DELETED}"),
        &format!("Widget db {DELETED}, finalizers: [example.com/backup, orphan]"),
    ]);
    cluster
}

#[test]
fn the_causes_of_a_terminating_namespace_come_in_order() {
    let cluster = terminating_namespace();
    cluster.add(&[
        &webhook("guard", "UPDATE", "widgets", ""),
        "APIService v1.example.org spec: {service: {namespace: team, name: api}}, \
         status: {conditions: [{type: Available, status: 'False', message: no endpoints}]}",
        "Service team/api",
        &format!("Service balancer {DELETED}, finalizers: [service.kubernetes.io/load-balancer-cleanup]"),
    ]);
    let report = Report::of(&cluster, "leftovers", 1);
    assert_eq!(report.in_order("stuck"), ["guard", "v1.example.org", "balancer", "db", "shop"]);
    assert_eq!(
        report.field("stuck", "db", "command"),
        "kubectl --context fake delete validatingwebhookconfiguration/guard --ignore-not-found && \
         kubectl --context fake -n shop patch widgets.example.com/db --type=json -p '\
         [{\"op\":\"test\",\"path\":\"/metadata/finalizers/0\",\"value\":\"example.com/backup\"},\
         {\"op\":\"remove\",\"path\":\"/metadata/finalizers/0\"}]'"
    );
    assert_has(report.field("stuck", "balancer", "command"), &[" describe "]);
}

#[test]
fn a_webhook_that_would_not_refuse_the_patch_is_no_cause() {
    let harmless = [
        webhook("a", "CREATE", "widgets", ""),
        webhook("b", "UPDATE", "pods", ""),
        webhook("c", "UPDATE", "widgets", "failurePolicy: Ignore"),
        webhook("d", "UPDATE", "widgets", "objectSelector: {matchLabels: {a: b}}"),
        webhook("e", "UPDATE", "widgets", "namespaceSelector: {matchLabels: {a: b}}"),
    ];
    let cluster = terminating_namespace();
    let report = Report::of(cluster.add(&harmless.each_ref().map(String::as_str)), "leftovers", 1);
    assert_eq!((report.in_order("stuck"), report.names("left").len()), (vec!["db", "shop"], 5));
    assert!(!report.field("stuck", "db", "command").contains("webhook"));
}

#[test]
fn a_dead_conversion_webhook_is_a_cause() {
    let cluster = terminating_namespace();
    cluster.add(&["CustomResourceDefinition widgets.example.com \
         spec: {conversion: {webhook: {clientConfig: {service: {namespace: shop, name: gone}}}}}"]);
    let report = Report::of(cluster.refuse("/apis/example.com/v1/widgets", 500), "leftovers", 1);
    assert_has(report.field("stuck", "widgets.example.com", "command"), &["\"strategy\":\"None\""]);
}

#[test]
fn a_wedged_release_gets_its_own_appliers_way_out() {
    let failed = "finalizers: [finalizers.fluxcd.io], \
                  status: {conditions: [{type: Ready, reason: UninstallFailed, message: job failed}]}";
    let cluster = FakeCluster::start();
    cluster.store("crashed", 1, "uninstalling", "", "").store("plain", 1, "uninstalling", "", "").add(&[
        &format!("HelmRelease hooked {DELETED}, {failed}"),
        &format!("HelmRelease without-hooks {DELETED}, {failed}, spec: {{uninstall: {{disableHooks: true}}}}"),
        &format!("HelmRelease crashed {DELETED}, finalizers: [finalizers.fluxcd.io]"),
        &format!("HelmRelease remedied {failed}"),
        &format!(
            "Application app {DELETED}, finalizers: [resources-finalizer.argocd.argoproj.io, \
             pre-delete-finalizer.argocd.argoproj.io, pre-delete-finalizer.argocd.argoproj.io/cleanup]"
        ),
    ]);
    let report = Report::of(&cluster, "leftovers", 1);
    let ways_out = [
        ("app", r#"{"op":"remove","path":"/metadata/finalizers/1"}]"#),
        ("crashed", r#""disableHooks":true"#),
        ("hooked", r#""disableHooks":true"#),
        ("sh.helm.release.v1.plain.v1", "helm uninstall plain --no-hooks --kube-context fake -n shop"),
        ("without-hooks", r#""suspend":true"#),
    ];
    assert_eq!(report.names("stuck"), ways_out.map(|(name, _)| name));
    for (name, words) in ways_out {
        assert_has(report.field("stuck", name, "command"), &[words]);
    }
}

#[test]
fn no_command_skips_a_hook_that_stands_between_helm_and_a_loss() {
    let cluster = FakeCluster::start();
    cluster.store("demo", 1, "uninstalling", &stream(&[DEFINITION]), "").add(&[DEFINITION, "Widget team/db"]);
    let (report, record) = (Report::of(&cluster, "leftovers", 1), "sh.helm.release.v1.demo.v1");
    assert_has(report.field("stuck", record, "reason"), &["would lose 1 object, such as Widget team/db"]);
    assert_eq!(report.field("stuck", record, "command"), "krm-teardown plan --installed demo --context fake -n shop");
}
