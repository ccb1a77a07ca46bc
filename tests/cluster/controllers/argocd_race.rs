//! Argo CD sometimes goes on without waiting for a hook's Job.

use super::{
    argocd::{MOST_DELETIONS, OWNER_NAMESPACE, shop_with, with_owner_namespace},
    shop::{self, assert_data, assert_data_stays},
};
use crate::{
    harness::{ArgoCd, eventually},
    support::assert_has,
};

#[test]
fn jobs_that_are_passed_over_still_end_their_work() {
    let argo = ArgoCd::with_slow_cache();
    let (mut pre_delete_races, mut post_delete_races) = (0, 0);
    for deletions in 1..=MOST_DELETIONS {
        let s = with_owner_namespace(argo);
        let application = argo.application_of_chart(&s);
        let log = application.sync().delete(true).unwrap();
        assert_data(&s, &[], &log);
        assert_eq!(log.matches("Teardown complete").count(), 2, "{log}");
        pre_delete_races += usize::from(application.has_passed_over("pre-delete"));
        post_delete_races += usize::from(application.has_passed_over("post-delete"));
        if pre_delete_races > 0 && post_delete_races > 0 {
            println!(
                "{deletions} deletions passed over {pre_delete_races} pre-delete and {post_delete_races} post-delete Jobs"
            );
            return;
        }
    }
    panic!("too few races: {pre_delete_races} at pre-delete and {post_delete_races} at post-delete");
}

#[test]
fn a_job_that_is_passed_over_leaves_no_right_and_makes_way_for_the_next() {
    let argo = ArgoCd::with_slow_cache();
    for deletions in 1..=MOST_DELETIONS {
        let s = with_owner_namespace(argo);
        let application = argo.application_of_chart(&s);
        shop::assert_no_right_stays(&s, &application.sync().delete(true).unwrap());
        if !application.has_passed_over("post-delete") {
            continue;
        }
        println!("deletion {deletions} passed over the post-delete Job");
        for job in s.find("jobs") {
            assert_eq!(s.kubectl(&format!("get {job} -o jsonpath={{.spec.ttlSecondsAfterFinished}}")), "120");
            // The test does not wait so long.
            s.kubectl(&format!(r#"patch {job} -p {{"spec":{{"ttlSecondsAfterFinished":0}}}}"#));
        }
        eventually("the Jobs have gone", || s.find("jobs").is_empty());
        shop::add_data(&s, "demo");
        let log = application.sync().delete(true).unwrap();
        assert_data(&s, &[], &log);
        return shop::assert_no_right_stays(&s, &log);
    }
    panic!("no post-delete Job was passed over");
}

#[test]
fn an_orphaning_that_passes_over_a_job_runs_no_step() {
    let argo = ArgoCd::with_slow_cache();
    for deletions in 1..=MOST_DELETIONS {
        let s = with_owner_namespace(argo);
        let application = argo.application_of_chart(&s);
        // The race needs a second pass over the Application soon after the first.
        application.sync().begin_deletion(false).run_until("is gone", || {
            application.refresh();
            application.has_ended()
        });
        let log = s.take_log();
        assert_data_stays(&s, &log);
        shop::assert_no_right_stays(&s, &log);
        if application.has_passed_over("pre-delete") {
            println!("orphaning {deletions} passed over the pre-delete Job");
            return;
        }
    }
    panic!("no pre-delete Job was passed over");
}

/// Argo CD makes a failed Job again and again, until the race passes one over.
fn pass_over_a_refusal(failures_before_race: usize) {
    let argo = ArgoCd::with_slow_cache();
    let s = shop_with(argo, shop::OPERATOR, &format!("{OWNER_NAMESPACE}{}", shop::steps_after(shop::REQUIRE_NO_MICE)));
    shop::add_mouse(&s);
    let application = argo.application_of_chart(&s);
    application.sync().delay_race(failures_before_race).begin_deletion(true);
    application.run_until("is gone", || application.has_ended());
    let log = s.take_log();
    assert!(application.has_passed_over("pre-delete"), "{log}");
    assert_data_stays(&s, &log);
    assert_has(&log, &["jerry", "Teardown skipped: "]);
    assert_ne!(s.warnings("TeardownFailed"), "");
    shop::assert_no_right_stays(&s, &log);
}

#[test]
fn post_delete_does_not_follow_a_refusal_that_was_passed_over_at_once() {
    pass_over_a_refusal(0);
}

#[test]
fn post_delete_does_not_follow_a_refusal_that_was_passed_over_on_a_retry() {
    pass_over_a_refusal(1);
}
