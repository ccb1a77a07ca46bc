//! `cluster` runs a step against a second control plane, and never against the Job's own.

use std::net::TcpListener;

use serde_json::json;

use crate::{
    CONTROL_PLANE,
    harness::{Remote, Scenario, object, rule, service},
    support::{assert_has, documents, of_kind, testdata},
    with_both_helms,
};

const TOKEN: &str = "t0p-s3cret";

/// The example, for the Services of `namespace`.
fn config(namespace: &str) -> String {
    testdata("other-cluster/teardown.yaml").replace("namespace: default", &format!("namespace: {namespace}"))
}

/// Installs a release whose step would take a Service at home, if it fell back on that cluster.
fn install_with_bait(s: &Scenario, edit: impl Fn(String) -> String) {
    s.apply(&service("bait", "{}", "LoadBalancer"));
    s.chart_with_config(CONTROL_PLANE, &edit(config(&s.namespace))).install("demo");
}

fn kubeconfig_for(s: &Scenario, port: u16) -> String {
    s.plane.kubeconfig_through(port, TOKEN)
}

#[track_caller]
fn assert_fails_with(s: &Scenario, cause: &str) {
    let log = s.uninstall("demo", 1);
    assert_has(&log, &[cause]);
    assert!(!log.contains(TOKEN), "{log}");
    assert_eq!(s.find("services"), ["service/bait"]);
}

with_both_helms! {
    fn the_step_acts_there_with_no_rights_at_home(s) {
        let remote = Remote::shared();
        remote.admit(&s, &json!([rule("", "services", "list delete")]));
        remote.apply(&(service("public", "{}", "LoadBalancer") + &service("internal", "{}", "ClusterIP")));
        s.chart_with_config(CONTROL_PLANE, &config(&remote.namespace)).install("demo");
        let hooks = documents(&s.helm("get hooks demo").ok());
        assert!(!of_kind(&hooks, "Role")[0].to_string().contains("services") && of_kind(&hooks, "ClusterRole").is_empty());

        let log = s.uninstall("demo", 0);
        assert_eq!(remote.find("services"), ["service/internal"]);
        assert!(s.calls_of_steps().is_empty());
        // Every token of a service account starts like this.
        assert!(!log.contains("eyJ"), "{log}");
        remote.assert_nothing_was_refused();
    }
}

#[test]
fn steps_for_both_clusters_each_act_in_their_own() {
    let (s, remote) = (Scenario::new("helm4"), Remote::shared());
    remote.admit(&s, &json!([rule("", "configmaps", "list delete")]));
    let maps = ["here", "there"].map(|name| object("v1", "ConfigMap", name, "labels: {a: b}")).concat();
    s.apply(&maps);
    remote.apply(&maps);
    let cluster = "cluster: {secret: demo-kubeconfig, key: value}";
    let steps = format!(
        "postDelete:\n- delete: {{apiVersion: v1, kind: ConfigMap, names: [there], namespace: {}, {cluster}}}\n\
         - deleteHelmReleases: {{all: true, {cluster}}}\n\
         - delete: {{apiVersion: v1, kind: ConfigMap, names: [here]}}",
        remote.namespace
    );
    let hooks = s.chart(CONTROL_PLANE, &steps).install("demo").helm("get hooks demo").ok();
    s.uninstall("demo", 0);
    assert_eq!(s.find("configmaps -l a=b"), ["configmap/there"]);
    assert_eq!(remote.find("configmaps -l a=b"), ["configmap/here"]);
    s.assert_rights_were_exact(&hooks);
}

#[test]
fn an_optional_secret_may_be_missing_but_its_key_may_not() {
    let s = Scenario::new("helm3");
    install_with_bait(&s, |config| config.replace("key: value", "key: value, optional: true"));
    s.kubeconfig_secret("kubeconfig", &kubeconfig_for(&s, s.plane.port));
    assert_fails_with(&s, "Secret demo-kubeconfig has no key value; it has: kubeconfig");
    s.kubectl("delete secret demo-kubeconfig");
    assert_has(&s.uninstall("demo", 0), &["skipped: the optional Secret demo-kubeconfig does not exist"]);
    assert_eq!(s.find("services"), ["service/bait"]);
}

#[test]
fn a_missing_or_broken_kubeconfig_never_falls_back_on_home() {
    let s = Scenario::new("helm4");
    // This step gives the pod a token, with the right to delete the bait.
    let at_home = "    - delete: {apiVersion: v1, kind: Service, selector: {no: match}}\n";
    install_with_bait(&s, |config| config + at_home);
    assert_fails_with(&s, "Secret demo-kubeconfig does not exist");
    let no_context =
        kubeconfig_for(&s, s.plane.port).replace("\"current-context\":\"test\"", "\"current-context\":\"\"");
    for broken in ["", &format!("users: {TOKEN}\n\t- ["), &no_context] {
        s.kubeconfig_secret("value", broken);
        assert_fails_with(&s, "is not a kubeconfig with a current context");
    }
    assert!(s.calls_of_steps().iter().all(|call| call["objectRef"]["resource"] != "services"));
}

#[test]
fn an_unreachable_cluster_fails_with_that_cause() {
    let s = Scenario::new("helm4");
    install_with_bait(&s, |config| config.replace("2m", "5s"));
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let kubeconfig = kubeconfig_for(&s, listener.local_addr().unwrap().port());
    s.kubeconfig_secret("value", &kubeconfig);
    assert_fails_with(&s, "gave no answer within 5s\nerror: the cluster in Secret demo-kubeconfig is unreachable");

    drop(listener);
    assert_fails_with(&s, "the cluster in Secret demo-kubeconfig is unreachable");

    s.kubeconfig_secret("value", &Remote::shared().plane.kubeconfig_with(TOKEN));
    assert_fails_with(&s, "refuses its credentials");
}

#[test]
fn a_credential_that_kubectl_cannot_use_stays_out_of_the_log() {
    let s = Scenario::new("helm3");
    install_with_bait(&s, |config| config.replace("2m", "2s"));
    let remote = Remote::shared();
    let kubeconfig = remote.plane.kubeconfig_with("unused");
    for broken in [
        kubeconfig.replace("unused", &format!("{TOKEN}\\nrest")),
        kubeconfig.replace("https://", &format!("https://user:{TOKEN} @")),
        kubeconfig.replace("\"server\"", &format!("\"proxy-url\":\"ftp://user:{TOKEN}@127.0.0.1\",\"server\"")),
        // The key itself, where its path belongs.
        kubeconfig
            .replace("\"token\":\"unused\"", &format!("\"client-certificate\":\"{TOKEN}\",\"client-key\":\"{TOKEN}\"")),
    ] {
        s.kubeconfig_secret("value", &broken);
        assert_fails_with(&s, "Secret demo-kubeconfig");
    }
}

#[test]
fn the_steps_that_empty_a_cluster_refuse_the_jobs_own() {
    let s = Scenario::new("helm4");
    // Should the guard fail, this account can do no harm to the other tests.
    s.kubectl("create serviceaccount reader");
    s.kubectl("create role reader --verb=get,list --resource=pods");
    s.kubectl(&format!("create rolebinding reader --role=reader --serviceaccount={}:reader", s.namespace));
    s.kubeconfig_secret("kubeconfig", &s.plane.kubeconfig_with(s.kubectl("create token reader").trim()));
    let steps = "postDelete:\n- drainVolumes: {cluster: {secret: demo-kubeconfig}}\n\
                 - purgeFlux: {cluster: {secret: demo-kubeconfig}}";
    let log = s.chart(CONTROL_PLANE, steps).install("demo").uninstall("demo", 1);
    assert_eq!(log.matches("leads to the cluster that this Job runs in").count(), 2, "{log}");
    s.assert_nothing_was_refused();
}

#[test]
fn deleting_all_secrets_spares_those_that_the_jobs_need() {
    let (remote, s) = (Remote::shared(), Scenario::new("helm4"));
    remote.admit(&s, &vec![rule("", "configmaps", "list")].into());
    s.kubectl("create secret generic pull");
    s.kubectl("create secret generic other");
    let steps = "pod: {imagePullSecrets: [pull]}\n\
                 preDelete:\n- delete: {apiVersion: v1, kind: Secret, all: true}\n\
                 postDelete:\n- delete: {apiVersion: v1, kind: Secret, all: true}\n\
                 - waitAbsent: {apiVersion: v1, kind: ConfigMap, names: [a], cluster: {secret: demo-kubeconfig, key: value}}";
    s.chart(CONTROL_PLANE, steps).install("demo").uninstall("demo", 0);
    assert_eq!(s.find("secrets"), ["secret/demo-kubeconfig", "secret/pull"]);
}
