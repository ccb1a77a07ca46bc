//! How a Job finds out under the Helm CLI whether an uninstall is meant, and with which permissions.

use std::os::unix::fs::PermissionsExt;

use crate::{
    CONTROL_PLANE,
    harness::{Scenario, claim, helm_release},
    support::{Run, assert_has, repository, teardown},
    with_both_helms,
};

const CLAIMS: &str =
    "- delete: {apiVersion: v1, kind: PersistentVolumeClaim, selector: app.kubernetes.io/instance=$(release)}";

/// What a step on claims needs, to see whether they are in use.
const LIST_WORKLOADS: &str = "--verb=list --resource=pods,statefulsets,deployments,cronjobs";

fn add_claim(s: &Scenario) {
    s.apply(&claim("data", "{app.kubernetes.io/instance: demo}"));
}

fn both_jobs() -> String {
    format!("preDelete:\n{CLAIMS}\npostDelete:\n{CLAIMS}")
}

/// Gives the account a Role with this rule.
fn grant(s: &Scenario, account: &str, role: &str, rule: &str) {
    s.kubectl(&format!("create role {role} {rule}"));
    s.kubectl(&format!("create rolebinding {role} --role={role} --serviceaccount={}:{account}", s.namespace));
}

with_both_helms! {
    fn an_installer_with_a_narrow_role_tears_down_in_a_cluster_that_has_flux(s) {
        add_claim(&s);
        let resources = "secrets,configmaps,serviceaccounts,roles,rolebindings,jobs,events,persistentvolumeclaims";
        s.kubectl(&format!("create role installer --verb=get,list,watch,create,update,patch,delete --resource={resources}"));
        s.kubectl(&format!("create role workloads {LIST_WORKLOADS}"));
        for role in ["installer", "workloads"] {
            s.kubectl(&format!("create rolebinding {role} --role={role} --user=installer"));
        }
        assert_eq!(s.client("kubectl", "auth can-i get helmreleases --as installer").run().code, 1);
        s.chart(CONTROL_PLANE, &both_jobs()).helm("install demo ./shop --kube-as-user installer").ok();
        s.helm("uninstall demo --kube-as-user installer").ok();
        assert_eq!((s.find("pvc"), s.hook_objects()), (vec![], vec![]));
        assert_eq!(s.warnings("TeardownSkipped"), "");
    }

    fn an_install_removes_a_skip_switch_that_was_left(s) {
        add_claim(&s);
        s.chart(CONTROL_PLANE, &both_jobs()).install("demo");
        let switch = s.find("configmaps -l krm-teardown.dev/marker=live")[0].replace("-live", "-skip").replace('/', " ");
        s.kubectl(&format!("create {switch} --from-literal=reason=stuck"));
        assert_has(&s.uninstall("demo", 0), &["Teardown skipped: stuck"]);
        assert_has(&s.warnings("TeardownSkipped"), &["the skip switch", "says: stuck"]);
        assert_eq!(s.find("pvc").len(), 1);
        s.install("demo").uninstall("demo", 0);
        assert_eq!((s.find("pvc"), s.hook_objects()), (vec![], vec![]));
    }

    fn a_release_of_the_last_version_upgrades_and_uninstalls(s) {
        s.disk("disk", "demo");
        s.apply(&helm_release("demo-cilium", "demo", "{}"));
        s.folder.copy(&repository("testdata/released/7e3b085/chart"), "shop");
        s.install("demo").folder.cli("chart shop").run().ok();
        s.helm("upgrade demo ./shop").ok();
        let log = s.uninstall("demo", 0);
        assert_eq!(log.matches("Teardown complete").count(), 2, "{log}");
        assert_eq!((s.find("hr,datavolumes"), s.hook_objects()), (vec![], vec![]));
    }
}

#[test]
fn a_namespaces_admin_can_grant_what_the_guard_needs() {
    let s = Scenario::new("helm4");
    add_claim(&s);
    s.kubectl("create rolebinding installer --clusterrole=admin --user=installer");
    s.chart(CONTROL_PLANE, &both_jobs()).helm("install demo ./shop --kube-as-user installer").ok();
    s.helm("uninstall demo --kube-as-user installer").ok();
    assert_eq!((s.find("pvc"), s.hook_objects()), (vec![], vec![]));
}

#[test]
fn an_existing_account_that_cannot_answer_the_guard_is_unsure() {
    let s = Scenario::new("helm4");
    s.kubectl("create serviceaccount deleter");
    grant(&s, "deleter", "claims", "--verb=list,delete --resource=persistentvolumeclaims");
    grant(&s, "deleter", "workloads", LIST_WORKLOADS);
    grant(&s, "deleter", "events", "--verb=create --resource=events");
    s.chart(CONTROL_PLANE, &format!("pod: {{serviceAccountName: deleter}}\n{}", both_jobs()));
    let remains_after = |flags: &str| {
        add_claim(&s);
        s.helm(&format!("install demo ./shop {flags}")).ok();
        s.uninstall("demo", 0);
        s.find("pvc").len()
    };
    assert_eq!(remains_after(""), 1);
    assert_has(&s.warnings("TeardownSkipped"), &["the account deleter cannot tell", "whenUnsure: run"]);
    assert_eq!(remains_after("--set teardown.whenUnsure=run"), 0);

    grant(&s, "deleter", "reads", "--verb=list --resource=jobs,configmaps");
    assert_eq!(remains_after(""), 1);
    grant(&s, "deleter", "writes", "--verb=patch,delete --resource=configmaps");
    assert_eq!((remains_after(""), s.hook_objects()), (0, vec![]));
}

#[test]
fn a_job_that_was_generated_for_another_release_refuses() {
    let s = Scenario::new("helm4");
    add_claim(&s);
    s.folder.chart("shop", CONTROL_PLANE).write("config.yaml", teardown(&format!("postDelete:\n{CLAIMS}")));
    s.folder.copy(&repository("packaging/helm"), "plugin");
    let helm = |words: &str| s.client("helm4", words).env("HELM_DATA_HOME", s.folder.path("data")).run();
    helm("plugin install ./plugin").ok();
    let arguments = ["--config=config.yaml", "--release=demo", &format!("--namespace={}", s.namespace)];
    let flags: String = arguments.iter().map(|argument| format!(" --post-renderer-args={argument}")).collect();
    helm(&format!("install demo-eu ./shop --post-renderer krm-teardown{flags}")).ok();
    assert_has(&s.uninstall("demo-eu", 1), &["generated for the release demo and belongs to demo-eu"]);
    assert_eq!(s.find("pvc").len(), 1);
}

#[test]
fn what_a_helm3_post_renderer_left_does_not_stop_the_next_release() {
    let s = Scenario::new("helm3");
    add_claim(&s);
    let spec = format!("postDelete:\n{CLAIMS}");
    s.folder.chart("shop", CONTROL_PLANE).write("config.yaml", teardown(&spec));
    let script =
        format!("#!/bin/sh\nexec krm-teardown render -c config.yaml --release demo --namespace {}\n", s.namespace);
    std::fs::set_permissions(s.folder.write("post", script).path("post"), PermissionsExt::from_mode(0o755)).unwrap();
    s.helm("install demo ./shop --post-renderer ./post").ok();
    s.await_jobs(1);
    s.uninstall("demo", 0);
    assert!(s.hook_objects().iter().any(|name| name.ends_with("-skip")));
    s.rendered_chart("", &spec).install("demo").uninstall("demo", 0);
    assert_eq!((s.find("pvc"), s.hook_objects()), (vec![], vec![]));
}

#[test]
fn hooks_that_are_applied_without_their_skip_switch_do_nothing() {
    let s = Scenario::new("helm4");
    add_claim(&s);
    let objects = crate::support::documents(&s.render("", &teardown(&both_jobs())));
    s.apply(&objects[1..].iter().map(ToString::to_string).collect::<String>());
    s.await_jobs(2);
    assert_eq!(s.take_log().matches("Teardown skipped: no marker shows that Helm or Argo CD").count(), 2);
    assert_eq!(s.find("pvc").len(), 1);
}
