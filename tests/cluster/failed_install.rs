//! After a first install that never succeeded, what was there before stays, and what the install made goes.

use crate::{
    CONTROL_PLANE,
    harness::{Scenario, data_volume, eventually, helm_release},
    support::{Run, assert_has},
    with_both_helms,
};

const PRE_DELETE: &str = "preDelete:\n- deleteHelmReleases: {all: true}";
const POST_DELETE: &str = "postDelete:\n- deleteDataVolumes: {all: true}";
const HELD_BACK: &str = "Teardown held back: the first install never succeeded";
const DATA: &str = "hr,datavolumes";
const OLD_DATA: [&str; 2] = ["helmrelease/addon", "datavolume/disk"];

/// Its install makes the DataVolume `new`, which Helm leaves. With the value `fails`, it has a hook of that event which
/// the API server refuses.
fn chart(s: &Scenario, spec: &str) {
    let mut made = data_volume("new", "demo");
    made["metadata"]["annotations"]["helm.sh/hook"] = "pre-install".into();
    let refused = "{{- with .Values.fails }}\n---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: Not_Valid\n  \
                   annotations: {helm.sh/hook: {{ . }}, helm.sh/hook-weight: '2000000'}\n{{- end }}\n";
    s.chart(&format!("{CONTROL_PLANE}---\n{made:#}\n{refused}"), spec);
}

fn add_old_data(s: &Scenario) {
    s.disk("disk", "demo");
    s.apply(&helm_release("addon", "demo", "{suspend: true}"));
}

#[track_caller]
fn fail_install(s: &Scenario, event: &str) -> String {
    let flag = if s.helm == "helm3" { "--atomic" } else { "--rollback-on-failure" };
    s.helm(&format!("install demo ./shop {flag} --set fails={event}")).exits(1);
    s.take_log()
}

with_both_helms! {
    fn only_an_uninstall_after_a_success_takes_old_data_and_neither_leaves_anything(s) {
        chart(&s, &format!("{PRE_DELETE}\n{POST_DELETE}"));
        add_old_data(&s);
        for event in ["pre-install", "post-install"] {
            let log = fail_install(&s, event);
            assert_eq!(log.matches(HELD_BACK).count(), 2, "{log}");
            assert_has(&log, &["sparing, as older than the failed install: DataVolume"]);
            assert_eq!(s.find(DATA), OLD_DATA);
            assert_eq!(s.hook_objects(), [""; 0]);
        }
        assert_has(&s.warnings("TeardownSkipped"), &["post-delete: the first install never succeeded"]);
        let hooks = s.install("demo").helm("get hooks demo").ok();
        s.helm("upgrade demo ./shop --set fails=post-upgrade").exits(1);
        assert!(s.uninstall("demo", 0).ends_with("Teardown complete\n"));
        assert_eq!((s.find(DATA), s.hook_objects()), (vec![], vec![]));
        s.assert_rights_were_exact(&hooks);
    }

    fn a_later_uninstall_spares_as_much_whatever_an_earlier_release_left(s) {
        chart(&s, &format!("{PRE_DELETE}\n{POST_DELETE}"));
        s.install("demo").helm("uninstall demo --no-hooks").ok();
        add_old_data(&s);
        s.helm("install demo ./shop --set fails=post-install").exits(1);
        s.disk("by-an-operator", "demo");
        assert_has(&s.uninstall("demo", 0), &[HELD_BACK]);
        assert_eq!(s.find(DATA), OLD_DATA);
    }
}

#[test]
fn an_install_that_cannot_make_its_marker_is_not_taken_for_the_earlier_success() {
    let s = Scenario::new("helm4");
    chart(&s, &format!("{PRE_DELETE}\n{POST_DELETE}"));
    s.install("demo").helm("uninstall demo --no-hooks").ok();
    add_old_data(&s);
    s.refuse("CREATE", "configmaps", "false", "none may be made");
    eventually("the policy holds", || s.client("kubectl", "create configmap a --dry-run=server").run().code != 0);
    assert_eq!(fail_install(&s, "test").matches(HELD_BACK).count(), 2);
    assert_eq!(s.find("helmrelease/addon datavolume/disk"), OLD_DATA);
}

#[test]
fn an_upgrade_that_succeeds_ends_the_sparing() {
    let s = Scenario::new("helm4");
    chart(&s, POST_DELETE);
    s.disk("disk", "demo");
    s.helm("install demo ./shop --set fails=post-install").exits(1);
    s.helm("upgrade demo ./shop --reset-values").ok();
    assert_has(&s.uninstall("demo", 0), &["Teardown complete"]);
    assert_eq!((s.find(DATA), s.hook_objects()), (vec![], vec![]));
}

#[test]
fn the_key_can_spare_all_or_nothing() {
    let s = Scenario::new("helm3");
    s.disk("disk", "demo");
    chart(&s, &format!("onFailedInstall: skip\n{POST_DELETE}"));
    assert_has(&fail_install(&s, "post-install"), &["Teardown skipped: the first install never succeeded"]);
    assert_eq!((s.find(DATA).len(), s.hook_objects()), (2, vec![]));
    chart(&s, &format!("onFailedInstall: run\n{POST_DELETE}"));
    assert_has(&fail_install(&s, "pre-install"), &["Teardown complete"]);
    assert_eq!((s.find(DATA), s.hook_objects()), (vec![], vec![]));
}

#[test]
fn a_pre_delete_job_that_runs_again_still_spares_old_data() {
    let s = Scenario::new("helm3");
    add_old_data(&s);
    chart(&s, PRE_DELETE);
    s.helm("install demo ./shop --set fails=post-install").exits(1);
    s.refuse("DELETE", "configmaps", "oldObject.metadata.name != 'demo'", "not yet");
    eventually("the policy holds", || s.client("kubectl", "delete configmap demo --dry-run=server").run().code != 0);
    for _ in 0..2 {
        assert_has(&s.uninstall("demo", 1), &[HELD_BACK]);
        assert_eq!(s.find("hr"), ["helmrelease/addon"]);
    }
}
