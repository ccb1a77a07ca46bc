//! What the commands refuse, before they change anything.

use super::{DEFINITION, FakeCluster, fake_cluster::stream};
use crate::support::{Run, assert_has, teardown};

#[track_caller]
fn assert_refused(cluster: &FakeCluster, words: &str, causes: &[&str]) {
    assert_has(&cluster.cli(words).run().exits(2).stderr, causes);
    let writes: Vec<String> = cluster.calls().into_iter().filter(|call| !call.starts_with("GET ")).collect();
    assert!(writes.iter().all(|call| call.ends_with("accessreviews")), "{writes:?}");
}

#[test]
fn an_unknown_release() {
    let cluster = FakeCluster::start();
    cluster.install(&["ConfigMap a"], "");
    for command in ["plan --installed", "uninstall --yes"] {
        assert_refused(
            &cluster,
            &format!("{command} demi"),
            &["no Helm release demi in namespace shop", "mean \"demo\""],
        );
        assert_refused(&cluster, &format!("{command} demo -n team"), &["there is one in namespace shop"]);
        assert_refused(&cluster, &format!("{command} a,owner"), &["RELEASE", "\"a,owner\" is not"]);
    }
}

#[test]
fn records_that_cannot_be_read() {
    let cluster = FakeCluster::start();
    cluster.add(&["Secret broken labels: {owner: helm, name: demo, version: '1'}, data: {release: c2VjcmV0}"]);
    assert_refused(&cluster, "plan --installed demo", &["Secret shop/broken is not a record"]);
    assert_has(&cluster.cli("leftovers").env("HELM_DRIVER", "sql").run().exits(2).stderr, &["HELM_DRIVER"]);
    cluster.refuse("/api/v1/namespaces/shop/secrets", 403).refuse("/api/v1/secrets", 403);
    for command in ["plan --installed demo", "uninstall demo --yes", "leftovers"] {
        assert_refused(&cluster, command, &["Helm's records", "refused with 403"]);
    }
}

#[test]
fn a_cluster_that_refuses_the_credentials_and_a_broken_kubeconfig() {
    let cluster = FakeCluster::start();
    assert_refused(cluster.refuse("/api", 401), "leftovers", &[&cluster.server, "refuses the credentials"]);
    cluster.folder.write("kubeconfig", "users:\n- name: a\n  user: {token: hunter2}}\n");
    let said = cluster.cli("leftovers").run().exits(2).stderr;
    assert!(said.contains("kubeconfig: ") && said.contains("line 3") && !said.contains("hunter2"), "{said}");
}

#[test]
fn a_loss_or_what_may_hide_one() {
    let cluster = FakeCluster::start();
    cluster.install(&[DEFINITION], "").add(&["Widget team/db"]);
    assert_refused(&cluster, "uninstall demo --yes", &["nothing was deleted", "Widget team/db", "--allow-loss"]);
    cluster.refuse("/apis/example.com/v1/widgets", 403);
    assert_refused(&cluster, "uninstall demo --yes", &["no telling what would be lost", "--allow-loss"]);
    // This server denies every review.
    assert_refused(
        &cluster,
        "uninstall demo --yes --allow-loss",
        &["a right is missing", "delete customresourcedefinitions"],
    );
}

#[test]
fn a_release_of_flux() {
    let labelled = FakeCluster::start();
    labelled.install(
        &["ConfigMap a labels: {helm.toolkit.fluxcd.io/name: app, helm.toolkit.fluxcd.io/namespace: flux}"],
        "",
    );
    assert_refused(&labelled, "uninstall demo --yes --allow-loss", &["Flux manages", "Delete HelmRelease flux/app"]);
    assert_has(&labelled.cli("plan --installed demo").run().ok(), &["Flux manages it"]);

    let upgraded_by_hand = FakeCluster::start();
    upgraded_by_hand
        .install(&["ConfigMap a"], "")
        .add(&["HelmRelease team/demo", "HelmRelease demo spec: {kubeConfig: {}}"]);
    assert_refused(&upgraded_by_hand, "uninstall demo --yes", &["a right is missing"]);
    upgraded_by_hand.add(&["HelmRelease team/app spec: {releaseName: demo, storageNamespace: shop}"]);
    assert_refused(&upgraded_by_hand, "uninstall demo --yes", &["Delete HelmRelease team/app"]);
}

#[test]
fn a_config_that_cannot_work() {
    let cluster = FakeCluster::start();
    cluster.install(&["Namespace shop"], "");
    cluster.folder.write("typo.yaml", teardown("postDelete:\n- delet: {}"));
    assert_refused(&cluster, "uninstall demo --yes -c typo.yaml", &["typo.yaml:", "delet"]);
    cluster.folder.write("late.yaml", teardown("postDelete:\n- delete: {apiVersion: v1, kind: Secret, names: [a]}"));
    assert_refused(&cluster, "uninstall demo --yes -c late.yaml", &["the config's hooks cannot run", "its namespace"]);
}

#[test]
fn pre_delete_steps_after_which_helm_is_bound_to_fail() {
    let cluster = FakeCluster::start();
    cluster.store("demo", 1, "deployed", &stream(&["Gadget old"]), "");
    cluster.folder.write("early.yaml", teardown("preDelete:\n- delete: {apiVersion: v1, kind: Secret, names: [a]}"));
    assert_refused(&cluster, "uninstall demo --yes -c early.yaml", &["Helm would fail after", "Gadget shop/old"]);
}

#[test]
fn flags_that_mean_nothing_for_an_installed_release() {
    let cluster = FakeCluster::start();
    for flags in ["chart", "--release b", "--set a=b", "--timeout 1m", "--live --format json"] {
        cluster.cli(&format!("plan --installed demo {flags}")).run().exits(2);
    }
    assert_eq!(cluster.calls(), [""; 0]);
}
