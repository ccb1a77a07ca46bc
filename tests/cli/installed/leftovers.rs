//! What `leftovers` calls left.

use super::{DEFINITION, FakeCluster, Report, fake_cluster::stream, webhook};
use crate::support::{Run, assert_has};

fn of_release(name: &str, namespace: &str) -> String {
    format!("annotations: {{meta.helm.sh/release-name: {name}, meta.helm.sh/release-namespace: {namespace}}}")
}

#[test]
fn objects_whose_release_is_gone() {
    let cluster = FakeCluster::start();
    cluster.install(&["ConfigMap alive"], "").store("history", 1, "uninstalled", "", "").add(&[
        &format!("Secret kept {}", of_release("old", "shop")),
        &format!("Secret with-history {}", of_release("history", "shop")),
        &format!("{DEFINITION}, {}", of_release("old", "shop")),
        "Widget team/db",
        &format!("Secret team/namesake {}", of_release("demo", "team")),
        &format!("ReplicaSet copy owners: [alive], {}", of_release("old", "shop")),
        &format!("Secret adopted manager: argocd-controller, {}", of_release("old", "shop")),
    ]);
    let report = Report::of(&cluster, "leftovers", 1);
    assert_eq!(report.in_order("left"), ["kept", "with-history", "widgets.example.com"]);
    assert_has(
        report.field("left", "widgets.example.com", "reason"),
        &["takes 1 object along, such as Widget team/db"],
    );
    assert_eq!(
        report.field("left", "kept", "command"),
        "kubectl --context fake -n shop delete secrets/kept --ignore-not-found --wait=false"
    );
    assert_has(report.field("left", "widgets.example.com", "command"), &[" describe "]);
    assert_eq!(Report::of(&cluster, "leftovers -n team", 1).names("left"), ["namesake"]);
    assert_eq!(Report::of(&cluster, "leftovers -A", 1).names("left").len(), 4);
}

#[test]
fn nothing_is_left_that_a_live_workload_or_release_uses() {
    let (old, mounts) =
        (of_release("old", "shop"), |name| format!("spec: {{volumes: [{{secret: {{secretName: {name}}}}}]}}"));
    let cluster = FakeCluster::start();
    cluster.install(&[], "").add(&[
        &format!("Namespace shop {old}"),
        &format!("Secret shared {old}"),
        &format!("Pod live {}", mounts("shared")),
        &format!("Secret private {old}"),
        &format!("Pod kept {old}, {}", mounts("private")),
    ]);
    assert_eq!(Report::of(&cluster, "leftovers", 1).names("left"), ["kept", "private"]);
}

#[test]
fn a_release_whose_record_flux_keeps_elsewhere_is_not_gone() {
    let cluster = FakeCluster::start();
    let labels = "labels: {helm.toolkit.fluxcd.io/name: app, helm.toolkit.fluxcd.io/namespace: shop}";
    cluster.add(&[&format!("Secret team/own {labels}, {}", of_release("team-app", "team"))]);
    assert_eq!(Report::of(&cluster, "leftovers -A", 1).names("left"), ["own"]);
    cluster.store("team-app", 1, "deployed", "", "");
    assert_eq!(cluster.cli("leftovers -A").run().ok(), "0 left and 0 stuck in the cluster.\n");
}

#[test]
fn hook_objects_count_only_if_helm_made_them_for_a_release_that_is_gone() {
    let hook = |words: &str| format!("{words}, annotations: {{helm.sh/hook: pre-install}}");
    let cluster = FakeCluster::start();
    let stored = hook("Secret team/stored manager: helm, labels: {app.kubernetes.io/instance: demo-db}");
    let at_install = hook("Secret password manager: helm");
    cluster.store("demo", 1, "superseded", "", &stream(&[&at_install]));
    cluster.store("demo", 2, "deployed", "", &stream(&[&stored])).add(&[
        &stored,
        &at_install,
        "Secret unreadable labels: {owner: helm, name: broken, version: '1'}",
        &hook("Job demo-migrate-1 manager: helm"),
        &hook("Job demo-old-migrate manager: helm, labels: {app.kubernetes.io/instance: demo-old}"),
        &hook("Job team/namesake manager: helm, labels: {app.kubernetes.io/instance: demo}"),
        &hook("ClusterRole unlabelled manager: helm-controller"),
        &hook("Job templated manager: kubectl-client-side-apply"),
        &hook("Job synced manager: argocd-controller"),
    ]);
    assert_eq!(Report::of(&cluster, "leftovers -A", 1).names("left"), ["demo-old-migrate", "namesake", "unlabelled"]);
}

#[test]
fn a_claim_is_left_only_without_its_stateful_set_and_any_user() {
    let claim = |name: &str, release: &str| {
        format!("PersistentVolumeClaim {name} manager: kube-controller-manager, labels: {{release: {release}}}")
    };
    let cluster = FakeCluster::start();
    cluster.install(&[], "").add(&[
        &claim("data-old-0", "old"),
        &claim("data-demo-0", "demo"),
        &claim("data-templated-3", "templated"),
        "StatefulSet templated spec: {template: {spec: {}}, volumeClaimTemplates: [{metadata: {name: data}}]}",
        &claim("data-reused-0", "old"),
        "Pod reader spec: {volumes: [{persistentVolumeClaim: {claimName: data-reused-0}}]}",
        "PersistentVolumeClaim by-hand-0 manager: kubectl-create",
    ]);
    assert_eq!(Report::of(&cluster, "leftovers", 1).names("left"), ["data-old-0"]);
}

#[test]
fn webhooks_and_api_services_whose_service_is_gone() {
    let cluster = FakeCluster::start();
    cluster.add(&[
        &webhook("policy", "CREATE", "pods", ""),
        "APIService v1.example.org spec: {service: {namespace: shop, name: hook}}",
        "APIService v1.apps",
    ]);
    assert_eq!(Report::of(&cluster, "leftovers", 1).names("left"), ["policy", "v1.example.org"]);
    Report::of(&cluster, "leftovers -n team", 0);
    Report::of(cluster.add(&["Service hook"]), "leftovers -A", 0);
}

#[test]
fn nothing_is_called_gone_that_could_not_be_listed() {
    let cluster = FakeCluster::start();
    cluster.add(&[&webhook("policy", "CREATE", "pods", ""), "HelmChart shop-app"]);
    cluster.refuse("/api/v1/services", 403).refuse("/api/v1/namespaces/shop/services", 403);
    cluster.refuse("/apis/helm.toolkit.fluxcd.io/v2/helmreleases", 403);
    assert_has(&cluster.cli("leftovers").run().ok(), &["services", "0 left and 0 stuck", "leaves out 2 types"]);
}

#[test]
fn helm_charts_whose_helm_release_is_gone() {
    let cluster = FakeCluster::start();
    cluster.add(&[
        "HelmChart team/shop-gone",
        "HelmChart team/shop-app",
        "HelmRelease app spec: {chart: {spec: {sourceRef: {namespace: team}}}}",
        "HelmChart shop-referenced",
        "HelmRelease team/user spec: {chartRef: {kind: HelmChart, namespace: shop, name: shop-referenced}}",
        "HelmChart standalone",
    ]);
    assert_eq!(Report::of(&cluster, "leftovers", 1).names("left"), ["shop-gone"]);
}

#[test]
fn our_own_objects_and_a_binding_that_outlives_its_job() {
    let own = |words: &str, event: &str| format!("{words} labels: {{krm-teardown.dev/hook: {event}}}");
    let binding = |name: &str| {
        format!(
            "{}, subjects: [{{namespace: shop}}], roleRef: {{name: {name}}}",
            own(&format!("ClusterRoleBinding {name}"), "pre-delete")
        )
    };
    let cluster = FakeCluster::start();
    cluster.add(&[
        "ConfigMap applied-1a2b3c4d-live labels: {krm-teardown.dev/marker: live}",
        "ConfigMap applied-1a2b3c4d-record labels: {krm-teardown.dev/marker: record}",
        &own("ServiceAccount applied-1a2b3c4d-pre-delete-account", "pre-delete"),
        &binding("applied-1a2b3c4d-pre-delete"),
        "ConfigMap gone-5e6f7a8b-record labels: {krm-teardown.dev/marker: record}",
        &own("ConfigMap gone-5e6f7a8b-installed", "post-install"),
        &binding("gone-5e6f7a8b-pre-delete"),
        &own("Role krm-teardown-plan-00000000", "plan"),
    ]);
    let report = Report::of(&cluster, "leftovers", 1);
    let expected =
        ["applied-1a2b3c4d-pre-delete", "gone-5e6f7a8b-installed", "gone-5e6f7a8b-pre-delete", "gone-5e6f7a8b-record"];
    assert_eq!(report.names("left"), [&expected[..], &["krm-teardown-plan-00000000"]].concat());

    cluster.add(&[
        &own("Job post-delete", "post-delete"),
        "Pod at-work owners: [post-delete], labels: {job-name: post-delete}, status: {phase: Running}",
    ]);
    Report::of(&cluster, "leftovers", 0);
}
