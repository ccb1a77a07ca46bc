//! Under Argo CD, only a synced Application that is deleted with its resources runs the teardown.

use super::shop::{self, CLAIM, SECRET, assert_data, assert_data_stays};
use crate::{
    harness::{Application, ArgoCd, Scenario, Tracking, object},
    support::{assert_has, teardown},
};

pub const OWNER_NAMESPACE: &str = "ownerNamespace: argocd\n";

/// Whether the real Argo CD waits for a Job is chance, so a test that needs one outcome repeats the deletion.
pub const MOST_DELETIONS: usize = 40;

/// A scenario with the chart and the data of the release `demo`.
pub fn shop_with(argo: &ArgoCd, template: &str, config: &str) -> Scenario {
    let s = argo.scenario();
    shop::add_data(s.chart(template, config), "demo");
    s
}

/// The chart has no database: an Argo CD that does not wait deletes it beside its operator, and it stays for ever.
pub fn with_owner_namespace(argo: &ArgoCd) -> Scenario {
    shop_with(argo, shop::OPERATOR, &format!("{OWNER_NAMESPACE}{}", shop::steps()))
}

fn with_only_post_delete(argo: &ArgoCd) -> Scenario {
    shop_with(argo, shop::OPERATOR, shop::POST_DELETE)
}

#[track_caller]
fn assert_no_step_acted(s: &Scenario, log: &str) {
    assert_data_stays(s, log);
    assert_eq!(s.take_events(), [""; 0], "the database was deleted:\n{log}");
    assert_has(log, &["Teardown skipped: "]);
    assert_ne!(s.warnings("TeardownSkipped"), "");
    shop::assert_no_right_stays(s, log);
}

/// Even with its default settings, the real Argo CD sometimes goes on without waiting for a Job, and leaves its hooks.
#[track_caller]
fn assert_torn_down(s: &Scenario, application: &Application, left: &[&str], log: &str) {
    assert_data(s, left, log);
    shop::assert_no_right_stays(s, log);
    if !application.has_passed_over("pre-delete") && !application.has_passed_over("post-delete") {
        shop::assert_nothing_of_ours_stays(s, log);
    }
}

#[test]
fn orphaning_runs_no_step() {
    let argo = ArgoCd::shared();
    let with_only_steps = shop_with(argo, &shop::template(), &shop::steps());
    for s in [with_only_steps, with_owner_namespace(argo), with_only_post_delete(argo)] {
        let log = argo.application_of_chart(&s).sync().delete(false).unwrap();
        assert_no_step_acted(&s, &log);
        assert_eq!(s.find("configmap demo-operator").len(), 1);
    }
}

#[test]
fn deleting_an_application_that_was_never_synced_runs_no_step() {
    let argo = ArgoCd::shared();
    let with_only_steps = shop_with(argo, &shop::template(), &shop::steps());
    for s in [with_only_steps, with_owner_namespace(argo), with_only_post_delete(argo)] {
        assert_no_step_acted(&s, &argo.application_of_chart(&s).delete(true).unwrap());
    }
}

#[test]
fn a_skipped_teardown_does_not_make_the_next_application_look_synced() {
    let argo = ArgoCd::shared();
    let s = with_only_post_delete(argo);
    let application = argo.application_of_chart(&s);
    application.sync();
    let switch = s.find("configmaps -l krm-teardown.dev/marker=live")[0].replace("-live", "-skip").replace('/', " ");
    s.kubectl(&format!("create {switch} --from-literal=reason=keep"));
    assert_no_step_acted(&s, &application.delete(true).unwrap());
    s.kubectl(&format!("delete {switch}"));
    // If Argo CD has not waited for the Job, it has left it.
    s.kubectl("delete jobs --all");
    let log = argo.application_of_chart(&s).delete(true).unwrap();
    assert_no_step_acted(&s, &log);
    assert_has(&log, &["was never synced"]);
}

#[test]
fn pre_delete_waits_until_a_deletion_is_confirmed() {
    let argo = ArgoCd::shared();
    let precious =
        object("v1", "ConfigMap", "precious", "annotations: {argocd.argoproj.io/sync-options: Delete=confirm}");
    let s = shop_with(argo, &precious, &format!("{OWNER_NAMESPACE}{}", shop::steps()));
    let application = argo.application_of_chart(&s);
    let looks = || s.calls().iter().filter(|call| call["objectRef"]["resource"] == "applications").count();
    application.sync().begin_deletion(true).run_until("has been read three times", || looks() >= 3);
    assert_data(&s, &[CLAIM, SECRET], "");
    application.confirm_deletion().run_until("is gone", || application.has_ended());
    assert_data(&s, &[], &s.take_log());
}

#[test]
fn leftovers_frees_an_application_that_a_hook_has_wedged() {
    let argo = ArgoCd::shared();
    let s = shop_with(argo, shop::OPERATOR, &format!("{OWNER_NAMESPACE}preDelete:\n{}", shop::REQUIRE_NO_MICE));
    shop::add_mouse(&s);
    let application = argo.application_of_chart(&s);
    application.sync().begin_deletion(true).run_until("has been refused", || !s.warnings("TeardownFailed").is_empty());
    shop::take_way_out(&s, "argocd", "Application", &application.name);
    application.run_until("is gone", || application.has_ended());
    assert_eq!(s.find("configmap/demo-operator"), [""; 0]);
}

#[test]
fn helm_uninstall_of_a_release_that_argo_cd_took_over_runs_no_step() {
    let argo = ArgoCd::shared();
    for helm in ["helm3", "helm4"] {
        let s = Scenario { helm, ..shop_with(argo, shop::OPERATOR, &shop::steps()) };
        argo.application_of_chart(s.install("demo")).sync();
        assert_no_step_acted(&s, &s.uninstall("demo", 0));
    }
}

#[test]
fn a_cascade_runs_a_config_with_only_post_delete() {
    let argo = ArgoCd::shared();
    let s = with_only_post_delete(argo);
    let application = argo.application_of_chart(&s);
    application.sync();
    assert_eq!(s.find("configmaps,jobs -l krm-teardown.dev/hook"), [""; 0], "a sync makes no hook");
    let log = application.delete(true).unwrap();
    assert_torn_down(&s, &application, &[SECRET], &log);
}

#[test]
fn a_cascade_with_owner_namespace_runs_both_jobs() {
    let argo = ArgoCd::shared();
    let s = with_owner_namespace(argo);
    let application = argo.application_of_chart(&s);
    let log = application.sync().delete(true).unwrap();
    assert_torn_down(&s, &application, &[], &log);
    assert_eq!(log.matches("Teardown complete").count(), 2, "{log}");
}

#[test]
fn a_cascade_runs_hooks_that_were_rendered_into_plain_manifests() {
    let argo = ArgoCd::shared();
    let s = argo.scenario();
    shop::add_data(&s, "demo");
    let config = teardown(&format!("appliedBy: argocd\n{OWNER_NAMESPACE}{}", shop::steps()));
    let application = argo.application_of_manifests(&s, s.render(&object("v1", "ConfigMap", "app", ""), &config));
    let log = application.sync().delete(true).unwrap();
    assert_torn_down(&s, &application, &[], &log);
}

#[test]
fn a_cascade_with_pre_delete_and_no_setting_runs_no_step_and_names_the_setting() {
    let argo = ArgoCd::shared();
    for _ in 0..MOST_DELETIONS {
        let s = shop_with(argo, shop::OPERATOR, &shop::steps());
        let application = argo.application_of_chart(&s);
        let log = application.sync().delete(true).unwrap();
        // A Job that is passed over may find the release gone, which is evidence enough to act.
        if !application.has_passed_over("pre-delete") {
            assert_no_step_acted(&s, &log);
            assert_has(&s.warnings("TeardownSkipped"), &["ownerNamespace"]);
            return;
        }
    }
    panic!("Argo CD never waited for the pre-delete Job");
}

#[test]
fn tracking_by_label_tells_an_orphaning_from_a_cascade() {
    let argo = ArgoCd::with_tracking(Tracking::Label);
    let s = with_owner_namespace(&argo);
    assert_no_step_acted(&s, &argo.application_of_chart(&s).sync().delete(false).unwrap());

    let s = with_owner_namespace(&argo);
    let application = argo.application_of_chart(&s);
    let log = application.sync().delete(true).unwrap();
    assert_torn_down(&s, &application, &[], &log);
}

/// What the guard relies on. This holds the stand-in to the real programs.
#[test]
fn the_field_managers_of_a_sync_and_of_a_hook_name_argo_cd() {
    let argo = ArgoCd::shared();
    let s = with_only_post_delete(argo);
    let managers = |objects: &str| s.kubectl(&format!("get {objects} --show-managed-fields -o jsonpath={{..manager}}"));
    let application = argo.application_of_chart(&s);
    application.sync();
    assert_eq!(managers("configmap demo-operator"), "argocd-controller");
    application
        .begin_deletion(false)
        .run_until("has made a Job", || managers("jobs").contains("argocd-application-controller"));
    application.run_until("is gone", || application.has_ended());
    assert_data(&s, &[CLAIM, SECRET], &s.take_log());
}
