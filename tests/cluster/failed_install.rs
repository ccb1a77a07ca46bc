//! Under `onFailedInstall: skip`, Helm's clean-up of a failed install spares the data that was there before.

use crate::{
    CONTROL_PLANE,
    harness::{Scenario, helm_release},
    support::assert_has,
    with_both_helms,
};

const PRE_DELETE: &str = "preDelete:\n- deleteHelmReleases: {all: true}";
const POST_DELETE: &str = "postDelete:\n- deleteDataVolumes: {all: true}";
const SKIPPED: &str = "Teardown skipped: Helm has not finished an install or upgrade";

/// With the value `fails`, it has a hook of that event which the API server refuses.
fn chart(s: &Scenario, spec: &str) {
    let refused = "{{- with .Values.fails }}\n---\napiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: Not_Valid\n  \
                   annotations: {helm.sh/hook: {{ . }}, helm.sh/hook-weight: '2000000'}\n{{- end }}\n";
    s.chart(&format!("{CONTROL_PLANE}{refused}"), spec);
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
    fn only_an_uninstall_after_a_success_deletes_and_neither_leaves_anything(s) {
        chart(&s, &format!("onFailedInstall: skip\n{PRE_DELETE}\n{POST_DELETE}"));
        for event in ["pre-install", "post-install"] {
            assert_eq!(fail_install(&s, event).matches(SKIPPED).count(), 2);
            assert_eq!((s.find("hr,datavolumes").len(), s.hook_objects()), (2, vec![]));
        }
        let hooks = s.install("demo").helm("get hooks demo").ok();
        s.helm("upgrade demo ./shop --set fails=post-upgrade").exits(1);
        assert!(s.uninstall("demo", 0).ends_with("Teardown complete\n"));
        assert_eq!((s.find("hr,datavolumes"), s.hook_objects()), (vec![], vec![]));
        s.assert_rights_were_exact(&hooks);
    }

    fn the_marker_of_an_earlier_release_does_not_count(s) {
        chart(&s, &format!("onFailedInstall: skip\n{PRE_DELETE}"));
        s.install("demo").helm("uninstall demo --no-hooks").ok();
        // A creation time has whole seconds.
        std::thread::sleep(std::time::Duration::from_secs(1));
        assert_has(&fail_install(&s, "post-install"), &[SKIPPED]);
        assert_eq!((s.find("hr").len(), s.hook_objects()), (1, vec![]));
    }
}

#[test]
fn by_default_the_jobs_run_and_an_upgrade_that_adds_the_guard_arms_them() {
    let s = Scenario::new("helm4");
    chart(&s, POST_DELETE);
    assert_has(&fail_install(&s, "post-install"), &["Teardown complete"]);
    s.disk("second", "demo");
    s.install("demo")
        .chart(CONTROL_PLANE, &format!("onFailedInstall: skip\n{POST_DELETE}"))
        .helm("upgrade demo ./shop")
        .ok();
    s.uninstall("demo", 0);
    assert_eq!((s.find("datavolumes"), s.hook_objects()), (vec![], vec![]));
}

#[test]
fn a_failed_pre_delete_job_leaves_the_markers_for_the_next_try() {
    let s = Scenario::new("helm3");
    chart(
        &s,
        "onFailedInstall: skip\npreDelete:\n- requireAbsent: {apiVersion: cdi.kubevirt.io/v1beta1, kind: DataVolume, all: true}\n- deleteHelmReleases: {all: true}",
    );
    s.install("demo").uninstall("demo", 1);
    s.kubectl("delete datavolume disk");
    s.uninstall("demo", 0);
    assert_eq!((s.find("hr"), s.hook_objects()), (vec![], vec![]));
}
