//! Every wait ends, and every failure shows.

use serde_json::json;

use crate::{
    CONTROL_PLANE,
    harness::{Scenario, data_volume, helm_release},
    remains,
    support::{Run, assert_has},
    with_both_helms,
};

const STUCK_RELEASE: &str = "preDelete:\n- deleteHelmReleases: {names: [addon], timeout: 3s}";

/// No operator will ever clear this HelmRelease's finalizer.
fn add_stuck_release(s: &Scenario) {
    s.apply(&helm_release("addon", "no-such-cluster", "{}"));
}

fn assert_only_the_failed_job_is_left(s: &Scenario) {
    let mut left = s.hook_objects();
    left.retain(|name| !name.starts_with("configmap/"));
    assert!(matches!(&left[..], [job] if job.starts_with("job/")), "{left:?}");
}

with_both_helms! {
    fn a_stuck_finalizer_fails_and_a_retry_works(s) {
        add_stuck_release(&s);
        let log = s.chart(CONTROL_PLANE, STUCK_RELEASE).install("demo").uninstall("demo", 1);
        assert_has(&log, &["error: the time is up", &remains(&s, "HelmRelease", "addon"), r#"finalizers=["finalizers.fluxcd.io"]"#]);
        assert_only_the_failed_job_is_left(&s);
        assert_eq!(s.find("configmap demo"), ["configmap/demo"]);

        s.follow(&log, "If nothing will clear the finalizers: ");
        s.uninstall("demo", 0);
        assert_eq!(s.hook_objects(), [""; 0]);
    }

    fn the_skip_switch_is_a_way_out(s) {
        add_stuck_release(&s);
        s.disk("disk", "demo");
        let steps = format!("{STUCK_RELEASE}\npostDelete:\n- deleteDataVolumes: {{names: [disk]}}");
        let log = s.chart(CONTROL_PLANE, &steps).install("demo").uninstall("demo", 1);
        assert_has(&log, &["The next install removes that ConfigMap"]);
        s.follow(&log, "skip the teardown with: ");
        assert_eq!(s.uninstall("demo", 0), "Teardown skipped: skipped by hand\n".repeat(2));
        assert_eq!(s.find("datavolumes"), ["datavolume/disk"]);
    }

    fn a_forbidden_call_fails_the_job(s) {
        s.disk("disk", "demo");
        s.kubectl("create serviceaccount reader");
        s.kubectl("create role reader --verb=list --resource=datavolumes,persistentvolumeclaims,jobs,configmaps");
        s.kubectl(&format!("create rolebinding reader --role=reader --serviceaccount={}:reader", s.namespace));
        s.chart(CONTROL_PLANE, "postDelete:\n- deleteDataVolumes: {names: [disk], includeInUse: true}");
        s.helm("install demo ./shop --set teardown.serviceAccountName=reader").ok();
        let log = s.uninstall("demo", 1);
        assert_has(&log, &["Forbidden", "cannot delete resource \"datavolumes\"", "Helm does not run it again"]);
        s.follow(&log, "To finish by hand: ");
        assert_eq!(s.find("datavolumes"), [""; 0]);
    }
}

#[test]
fn a_refused_patch_fails_the_job_and_stops_post_delete() {
    let s = Scenario::new("helm4");
    s.apply(&helm_release("addon", "demo", "{}"));
    s.disk("disk", "demo");
    let policy = format!(
        "apiVersion: admissionregistration.k8s.io/v1\nkind: ValidatingWebhookConfiguration\nmetadata: {{name: {0}}}\n\
         webhooks:\n- {{name: down.example.com, sideEffects: None, admissionReviewVersions: [v1], \
         clientConfig: {{service: {{namespace: {0}, name: absent}}}}, \
         namespaceSelector: {{matchLabels: {{kubernetes.io/metadata.name: {0}}}}}, \
         rules: [{{apiGroups: ['*'], apiVersions: ['*'], operations: [UPDATE], resources: [helmreleases]}}]}}",
        s.namespace
    );
    s.apply(&policy);
    let steps =
        "postDelete:\n- suspendHelmReleases: {names: [addon], timeout: 5s}\n- deleteDataVolumes: {names: [disk]}";
    let log = s.chart(CONTROL_PLANE, steps).install("demo").uninstall("demo", 1);
    assert_has(&log, &["failed calling webhook", "helmreleases.helm.toolkit.fluxcd.io addon"]);
    assert_eq!(s.find("datavolumes"), ["datavolume/disk"]);
}

#[test]
fn a_failed_discovery_is_not_a_missing_type() {
    // A broken API slows the garbage collector and namespaces of the whole cluster down.
    let s = Scenario::on(crate::harness::Plane::start(false, &[]), "helm3");
    s.chart(CONTROL_PLANE, "preDelete:\n- deleteDataVolumes: {names: [disk], timeout: 3s}").install("demo");
    s.apply(
        "apiVersion: apiregistration.k8s.io/v1\nkind: APIService\nmetadata: {name: v1beta1.cdi.kubevirt.io}\n\
         spec: {group: cdi.kubevirt.io, version: v1beta1, groupPriorityMinimum: 1, versionPriority: 1, \
         service: {namespace: default, name: absent}}",
    );
    assert_has(&s.uninstall("demo", 1), &["ServiceUnavailable"]);
}

#[test]
fn post_delete_tries_every_step_and_then_fails() {
    let s = Scenario::new("helm3");
    add_stuck_release(&s);
    s.disk("disk", "demo");
    let steps = STUCK_RELEASE.replace("preDelete", "postDelete") + "\n- deleteDataVolumes: {names: [disk]}";
    assert_has(
        &s.chart(CONTROL_PLANE, &steps).install("demo").uninstall("demo", 1),
        &[&remains(&s, "HelmRelease", "addon")],
    );
    assert_eq!(s.find("datavolumes,pvc"), [""; 0]);
    assert_only_the_failed_job_is_left(&s);
    assert_eq!(s.hook_objects().len(), 1);
    assert_has(&s.warnings("TeardownFailed"), &["post-delete: the time is up", "/addon", "by hand"]);
}

#[test]
fn a_retry_still_waits_for_the_claim_of_a_deleted_data_volume() {
    let s = Scenario::new("helm4");
    s.data_volume(&data_volume("disk", "demo"), &json!({"finalizers": ["example.com/in-use"]}));
    let steps = "preDelete:\n- deleteDataVolumes: {selector: cluster.x-k8s.io/cluster-name=demo, timeout: 5s}";
    s.chart(CONTROL_PLANE, steps).install("demo");
    for _ in 0..2 {
        assert_has(&s.uninstall("demo", 1), &[&remains(&s, "PersistentVolumeClaim", "disk"), "example.com/in-use"]);
    }
}

#[test]
fn on_timeout_continues_or_removes_finalizers() {
    let s = Scenario::new("helm4");
    add_stuck_release(&s);
    s.apply(&helm_release("tolerated", "no-such-cluster", "{}"));
    let mut volume = data_volume("disk", "demo");
    volume["metadata"]["finalizers"] = json!(["example.com/stuck"]);
    s.data_volume(&volume, &json!({"finalizers": ["example.com/stuck"]}));
    let steps = "preDelete:\n- deleteHelmReleases: {names: [tolerated], timeout: 2s, onTimeout: continue}\n\
                 - deleteHelmReleases: {names: [addon], timeout: 2s, onTimeout: removeFinalizers}\n\
                 - deleteDataVolumes: {selector: cluster.x-k8s.io/cluster-name, timeout: 2s, onTimeout: removeFinalizers}";
    let hooks = s.chart(CONTROL_PLANE, steps).install("demo").helm("get hooks demo").ok();
    assert_has(&s.uninstall("demo", 0), &["going on", &remains(&s, "HelmRelease", "tolerated"), "removing finalizers"]);
    assert_has(&s.warnings("TeardownFailed"), &["work left undone", "removed finalizers by force", "/addon"]);
    assert_eq!(s.find("hr,datavolumes,pvc"), ["helmrelease/tolerated"]);
    s.assert_rights_were_exact(&hooks);
}

#[test]
fn a_refusal_is_not_taken_for_success_by_its_words() {
    let s = Scenario::new("helm3");
    s.apply(&helm_release("addon", "demo", "{}"));
    s.refuse("UPDATE", "helmreleases", "false", "may not be patched (NotFound)");
    crate::harness::eventually("the policy holds", || {
        s.client("kubectl", "label hr addon a=b --dry-run=server").run().code != 0
    });
    s.chart(CONTROL_PLANE, "preDelete:\n- suspendHelmReleases: {names: [addon], timeout: 3s}").install("demo");
    assert_has(&s.uninstall("demo", 1), &["may not be patched"]);
}

#[test]
fn finalizers_stay_on_claims_that_are_kept_or_not_selected() {
    let s = Scenario::new("helm4");
    let held = json!({"finalizers": ["example.com/backup"]});
    s.data_volume(&data_volume("excluded", "one"), &held);
    s.data_volume(&data_volume("kept", "two"), &held);
    s.kubectl("annotate datavolume kept helm.sh/resource-policy=keep");
    s.kubectl("delete pvc --all --wait=false");
    let step = |rest: &str| {
        format!(
            "- deleteDataVolumes: {{timeout: 2s, onTimeout: removeFinalizers, selector: cluster.x-k8s.io/cluster-name={rest}}}\n"
        )
    };
    let steps = format!("preDelete:\n{}{}", step("one, fieldSelector: metadata.name!=excluded"), step("two"));
    s.chart(CONTROL_PLANE, &steps).install("demo").uninstall("demo", 0);
    assert_eq!(s.find("datavolumes,pvc").len(), 4);
}
