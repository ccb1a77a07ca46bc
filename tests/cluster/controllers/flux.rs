//! Under Flux, only the deletion of the HelmRelease takes more than Helm would.

use serde_json::{Value, json};

use super::shop::{self, assert_data, assert_data_stays, assert_database_went_before_its_operator};
use crate::{
    harness::{Flux, HelmRelease, Scenario, eventually},
    support::{Run, assert_has},
};

/// Runs a test under each `postRenderStrategy`. With `nohooks`, the hooks lack the labels that name the HelmRelease.
macro_rules! with_both_strategies {
    ($(fn $name:ident($scenario:ident, $strategy:ident) $body:block)*) => {$(
        mod $name {
            use super::*;

            fn test($scenario: Scenario, $strategy: &str) $body

            #[test]
            fn combined() {
                test(Flux::shared().scenario(), "combined");
            }

            #[test]
            fn nohooks() {
                test(Flux::shared().scenario(), "nohooks");
            }
        }
    )*};
}

/// Publishes the chart with this config, and gives a HelmRelease's `spec` that also has the keys of `extra`.
fn publish(s: &Scenario, strategy: &str, config: &str, extra: Value) -> Value {
    let mut spec = Flux::publish(s.chart(&shop::template(), config), "shop");
    spec["postRenderStrategy"] = strategy.into();
    spec.as_object_mut().unwrap().extend(extra.as_object().unwrap().clone());
    spec
}

/// The HelmRelease `demo`, ready, with the data of its release.
fn install<'s>(s: &'s Scenario, strategy: &str, config: &str, extra: Value) -> HelmRelease<'s> {
    shop::add_data(s, "demo");
    let release = HelmRelease::create(s, "demo", &publish(s, strategy, config, extra));
    release.await_ready();
    release
}

/// A HelmRelease in flux-system, ready, with the data of its release, which Flux names `TARGET-NAME`.
fn install_from_flux_system<'s>(s: &'s Scenario, strategy: &str, values: Value) -> HelmRelease<'s> {
    let name = format!("shop-{}", s.namespace);
    shop::add_data(s, &format!("{}-{name}", s.namespace));
    let spec = publish(s, strategy, &shop::steps(), json!({"targetNamespace": s.namespace, "values": values}));
    let release = HelmRelease::create_in(s, "flux-system", &name, &spec);
    release.await_ready();
    release
}

/// Publishes the same chart as `store`, and gives the change to the HelmRelease that selects it.
fn rename_chart(s: &Scenario) -> Value {
    s.folder.copy(&s.folder.path("shop"), "store");
    s.folder.command("sed", "-i s/shop/store/ store/Chart.yaml").run().ok();
    json!({"chart": Flux::publish(s, "store")["chart"]})
}

/// After an uninstall that was not meant. Gives the messages of the Events.
#[track_caller]
fn assert_held_back(s: &Scenario) -> String {
    let log = s.take_log();
    assert_data_stays(s, &log);
    assert_database_went_before_its_operator(s);
    assert_has(&log, &["Teardown held back: "]);
    let warnings = s.warnings("TeardownSkipped");
    assert_has(&warnings, &["HelmRelease"]);
    warnings
}

#[track_caller]
fn assert_deletion_tears_down(s: &Scenario, release: &HelmRelease) {
    release.delete().await_gone();
    let log = s.take_log();
    assert_data(s, &[], &log);
    assert_eq!(log.matches("Teardown complete").count(), 2, "{log}");
    assert_database_went_before_its_operator(s);
    shop::assert_nothing_of_ours_stays(s, &log);
}

with_both_strategies! {
    fn deleting_the_helm_release_tears_down(s, strategy) {
        let release = install(&s, strategy, &shop::steps(), json!({}));
        // What the guard relies on. This holds the stand-in to the real controller.
        let origin = "helm.toolkit.fluxcd.io/name=demo";
        let managers = format!("get configmaps -l {origin} --show-managed-fields -o jsonpath={{..manager}}");
        let managers = s.kubectl(&managers);
        assert!(managers.split(' ').all(|manager| manager == "helm-controller"), "{managers}");
        let labelled_hooks = s.find(&format!("configmaps -l krm-teardown.dev/hook,{origin}"));
        assert_eq!(labelled_hooks.is_empty(), strategy == "nohooks");

        assert_deletion_tears_down(&s, &release);
        assert_eq!(s.warnings("TeardownSkipped") + &s.warnings("TeardownFailed"), "");
    }

    fn deleting_a_tenants_helm_release_tears_down(s, strategy) {
        s.kubectl("create serviceaccount tenant");
        s.kubectl("create role databases --verb=* --resource=cassandradatacenters");
        for (name, role) in [("admin", "--clusterrole=admin"), ("databases", "--role=databases")] {
            s.kubectl(&format!("create rolebinding {name} {role} --serviceaccount={}:tenant", s.namespace));
        }
        let release = install(&s, strategy, &shop::steps(), json!({"serviceAccountName": "tenant"}));
        assert_deletion_tears_down(&s, &release);
    }

    fn the_remedy_for_a_failed_install_leaves_the_data(s, strategy) {
        shop::add_data(&s, "demo");
        let extra =
            json!({"install": {"remediation": {"remediateLastFailure": true}}, "values": {"failsAt": "post-install"}});
        let release = HelmRelease::create(&s, "demo", &publish(&s, strategy, &shop::steps(), extra));
        release.await_stalled();
        assert_held_back(&s);

        release.change(json!({"values": {"failsAt": ""}})).await_ready();
        assert_deletion_tears_down(&s, &release);
    }

    fn the_remedy_for_an_install_that_made_no_object_leaves_the_data(s, strategy) {
        shop::add_data(&s, "demo");
        let extra =
            json!({"install": {"remediation": {"remediateLastFailure": true}}, "values": {"failsAt": "pre-install"}});
        HelmRelease::create(&s, "demo", &publish(&s, strategy, &shop::steps(), extra)).await_stalled();
        assert_data_stays(&s, &s.take_log());
        assert_eq!(s.find("secrets -l owner=helm"), [""; 0]);
    }

    fn the_remedy_for_a_failed_upgrade_leaves_the_data(s, strategy) {
        let remediation = json!({"strategy": "uninstall", "remediateLastFailure": true});
        let release = install(&s, strategy, &shop::steps(), json!({"upgrade": {"remediation": remediation}}));
        release.change(json!({"values": {"failsAt": "post-upgrade"}})).await_ready();
        assert_held_back(&s);
        assert_deletion_tears_down(&s, &release);
    }

    fn the_remedy_for_a_failed_takeover_leaves_the_data(s, strategy) {
        let upgrade = json!({"remediation": {"strategy": "uninstall", "remediateLastFailure": true}});
        let spec = publish(&s, strategy, &shop::steps(), json!({"upgrade": upgrade, "values": {"failsAt": "pre-upgrade"}}));
        shop::add_data(s.install("demo"), "demo");
        HelmRelease::create(&s, "demo", &spec).await_ready();
        assert_held_back(&s);
    }

    fn a_new_chart_name_leaves_the_data(s, strategy) {
        let release = install(&s, strategy, &shop::steps(), json!({}));
        release.change(rename_chart(&s)).await_ready();
        assert_held_back(&s);
    }

    fn a_new_release_name_leaves_the_data(s, strategy) {
        let release = install(&s, strategy, &shop::steps(), json!({}));
        release.change(json!({"releaseName": "renamed"})).await_ready();
        assert_held_back(&s);
    }

    fn helm_uninstall_by_hand_leaves_the_data(s, strategy) {
        install(&s, strategy, &shop::steps(), json!({}));
        s.helm("uninstall demo").ok();
        assert_held_back(&s);
    }

    fn require_absent_refuses_until_the_hooks_are_disabled(s, strategy) {
        shop::add_mouse(&s);
        let release = install(&s, strategy, &shop::steps_after(shop::REQUIRE_NO_MICE), json!({}));
        release.change(json!({"releaseName": "renamed"})).await_failed_uninstall();
        assert_eq!(s.find("configmap/demo-operator cassandradatacenter/db").len(), 2);
        assert_has(&s.take_log(), &["jerry", "spec.uninstall.disableHooks"]);
        assert_ne!(s.warnings("TeardownFailed"), "");

        // Without the hook, nothing deletes the database while its operator is there.
        s.kubectl("delete cassandradatacenter db");
        release.delete();
        shop::take_way_out(&s, &s.namespace, "HelmRelease", "demo");
        release.await_gone();
        assert_data_stays(&s, &s.take_log());
    }

    fn a_helm_release_in_flux_system_holds_back_and_names_owner_namespace(s, strategy) {
        install_from_flux_system(&s, strategy, json!({})).delete().await_gone();
        assert_has(&assert_held_back(&s), &["ownerNamespace"]);
        assert!(s.hook_objects().iter().all(|name| !name.contains("binding/")));
    }

    fn with_owner_namespace_only_the_deletion_tears_down(s, strategy) {
        let release = install_from_flux_system(&s, strategy, json!({"teardown": {"ownerNamespace": "flux-system"}}));
        release.change(rename_chart(&s)).await_ready();
        assert_held_back(&s);
        assert_deletion_tears_down(&s, &release);
    }

    fn print_logs_does_not_wedge_the_uninstall(s, strategy) {
        let release = install(&s, strategy, &format!("printLogs: true\n{}", shop::steps()), json!({}));
        assert_deletion_tears_down(&s, &release);
    }
}

#[test]
fn an_upgrade_by_hand_that_drops_the_labels_does_not_make_an_uninstall_meant() {
    let s = Scenario { helm: "helm3", ..Flux::shared().scenario() };
    install(&s, "combined", &shop::steps(), json!({})).change(json!({"suspend": true}));
    s.helm("upgrade demo ./shop").ok();
    assert_eq!(s.find("configmaps -l krm-teardown.dev/marker,helm.toolkit.fluxcd.io/name"), [""; 0]);
    assert_data_stays(&s, &s.uninstall("demo", 0));
}

#[test]
fn no_step_runs_in_a_rename_that_orphans_dependants() {
    let s = Flux::shared().scenario();
    let config = "preDelete:\n- delete: {apiVersion: v1, kind: ConfigMap, names: [$(release)-operator]}";
    let mut spec = Flux::publish(s.chart(shop::OPERATOR, config), "shop");
    spec["uninstall"] = json!({"deletionPropagation": "orphan"});
    let release = HelmRelease::create(&s, "demo", &spec);
    release.await_ready().change(json!({"releaseName": "renamed"})).await_ready();
    assert_has(&s.warnings("TeardownSkipped"), &["deletionPropagation: orphan"]);
    assert!(s.calls_of_steps().iter().all(|call| call["verb"] != "delete"));
}

#[test]
fn a_dry_run_says_that_the_job_will_not_see_its_helm_release() {
    let s = Flux::shared().scenario().with_logs();
    let places = json!({"releaseName": "demo", "targetNamespace": s.namespace, "storageNamespace": s.namespace});
    HelmRelease::create_in(&s, "flux-system", &s.namespace, &publish(&s, "combined", &shop::steps(), places))
        .await_ready();
    shop::add_data(&s, "demo");
    let plan = s.cli(&format!("plan --live -n {} -", s.namespace)).feed(s.helm("get hooks demo").ok());
    assert_has(&plan.ok(), &["would be skipped", "ownerNamespace: flux-system", "deletes  Secret"]);
}

#[test]
fn when_unsure_run_tears_down_without_reading_the_helm_release() {
    let s = Flux::shared().scenario();
    let release = install_from_flux_system(&s, "combined", json!({"teardown": {"whenUnsure": "run"}}));
    assert_deletion_tears_down(&s, &release);
}

/// This holds the stand-in to the real controller: the tenants' tests prove nothing if it acts as the administrator.
#[test]
fn a_tenant_installs_only_what_its_account_may() {
    let s = Flux::shared().scenario();
    s.kubectl("create serviceaccount tenant");
    s.kubectl(&format!("create rolebinding admin --clusterrole=admin --serviceaccount={}:tenant", s.namespace));
    let spec = publish(&s, "combined", &shop::steps(), json!({"serviceAccountName": "tenant"}));
    HelmRelease::create(&s, "demo", &spec);
    eventually("the install is refused", || {
        s.kubectl("get helmrelease demo -o jsonpath={..message}").contains(":tenant\" cannot get resource")
    });
}

#[test]
fn an_uninstall_that_cannot_make_a_role_leaves_no_right() {
    let s = Flux::shared().scenario();
    let steps = shop::steps_after("- delete: {apiVersion: v1, kind: Secret, names: [a], namespace: missing}\n");
    let release = HelmRelease::create(&s, "demo", &Flux::publish(s.chart(shop::OPERATOR, &steps), "shop"));
    release.await_ready().delete().await_failed_uninstall();
    release.change(json!({"uninstall": {"disableHooks": true}})).await_gone();
    assert_ne!(s.find("roles"), [""; 0], "Flux has cleaned up, so this proves nothing");
    shop::assert_no_right_stays(&s, &s.take_log());
}
