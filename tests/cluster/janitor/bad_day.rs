//! Calls that fail, releases that hang or were abandoned, and a janitor that is evicted.

use serde_json::Value;

use super::{DAY, Janitor, assert_logs, install, now, plain, releases};
use crate::{
    CONTROL_PLANE,
    harness::{Scenario, eventually, helm_release, on_each_first_try},
};

#[test]
fn every_call_of_a_sweep_fails_once() {
    for helm in ["helm3", "helm4"] {
        let s = Scenario::new(helm);
        for name in ["debug-1", "debug-flux", "kept"] {
            install(plain(&s), name, "");
        }
        s.apply(&helm_release("debug-flux", "kept", "{}"));
        let janitor = Janitor::of(&[&s], "");
        let proxy = janitor.home.inject(on_each_first_try());
        let log = janitor.sweep(Some(now() + DAY), true);
        assert_eq!((releases(&s), s.find("hr").len()), (vec!["debug-flux".to_owned(), "kept".to_owned()], 0), "{log}");
        assert_eq!(s.find("configmap debug-1"), [""; 0]);
        assert!(proxy.faults() > 10);
    }
}

/// Installs a release whose uninstall waits until the ConfigMap `gate` exists.
fn install_held(s: &Scenario, name: &str) {
    s.apply(&helm_release("held", "gate", "{}"));
    s.chart(CONTROL_PLANE, "preDelete:\n- deleteHelmReleases: {names: [held]}");
    install(s, name, "janitor/ttl=0s");
    std::fs::remove_file(s.folder.path("shop/templates/teardown.yaml")).unwrap();
}

#[test]
fn a_release_that_hangs_does_not_starve_those_after_it() {
    let (s, later) = (Scenario::new("helm3"), Scenario::new("helm3"));
    let [s, later] = if s.namespace < later.namespace { [s, later] } else { [later, s] };
    install_held(&s, "a-hangs");
    install(plain(&later), "z-plain", "janitor/ttl=0s");
    let mut janitor = Janitor::of(&[&s, &later], "");
    janitor.shortcuts =
        vec![("LAST_START_SECONDS=2400", "LAST_START_SECONDS=30"), ("UNINSTALL_SECONDS=900", "UNINSTALL_SECONDS=35")];
    let log = janitor.sweep(None, false);
    assert_logs(&log, "a-hangs", &["FAILED"]);
    assert_logs(&log, "z-plain", &["this one's time is up"]);
    let log = janitor.sweep(None, false);
    assert_logs(&log, "z-plain", &["uninstalled"]);
    assert_logs(&log, "a-hangs", &["FAILED"]);
    s.kubectl("create configmap gate");
}

#[test]
fn helm_gives_up_on_a_hung_hook_within_the_janitors_time_and_is_not_run_again() {
    for (helm, words) in [("helm3", "timed out waiting"), ("helm4", "status: InProgress")] {
        let s = Scenario::new(helm);
        install_held(&s, "demo");
        let mut janitor = Janitor::of(&[&s], "");
        janitor.shortcuts = vec![("UNINSTALL_SECONDS=900", "UNINSTALL_SECONDS=60"), ("* 14 / 15", "/ 10")];
        assert_logs(&janitor.sweep(None, false), "demo", &["FAILED", words]);
        let makes_job =
            |call: &&Value| call["objectRef"]["resource"] == "jobs" && call["responseStatus"]["code"] == 201;
        assert_eq!(janitor.home.calls().iter().filter(makes_job).count(), 1);
        s.kubectl("create configmap gate");
    }
}

#[test]
fn an_evicted_janitor_finishes_the_uninstall_that_it_began() {
    let s = Scenario::new("helm4");
    install_held(&s, "demo");
    let janitor = Janitor::of(&[&s], "");
    std::thread::scope(|scope| {
        let sweep = scope.spawn(|| janitor.sweep(None, true));
        eventually("the hook waits", || !s.kubectl("get hr held -o jsonpath={..deletionTimestamp}").is_empty());
        janitor.home.evict_running_pod();
        eventually("the pod has ended", || {
            janitor.home.plane.logs.lock().unwrap().iter().any(|(of, _)| *of == janitor.home.namespace)
        });
        s.kubectl("create configmap gate");
        assert_logs(&sweep.join().unwrap(), "demo", &["uninstalled"]);
    });
    assert_eq!(releases(&s), [""; 0]);
}

#[test]
fn a_release_that_has_sat_in_pending_install_expires() {
    let s = Scenario::new("helm3");
    s.folder.chart("shop", CONTROL_PLANE);
    for (name, ttl) in [("abandoned", "1h"), ("just-expired", "1410m")] {
        install(&s, name, &format!("janitor/ttl={ttl}"));
        s.kubectl(&format!("label secrets -l name={name} status=pending-install --overwrite"));
    }
    let log = Janitor::of(&[&s], "").sweep(Some(now() + DAY), true);
    assert_logs(&log, "just-expired", &["under way"]);
    assert_eq!(releases(&s), ["just-expired"]);
}
