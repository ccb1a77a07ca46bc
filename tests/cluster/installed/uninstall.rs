//! `uninstall` of a chart that has no hooks, and the plugin `helm teardown`.

use std::{
    io::{BufRead, BufReader},
    process::Stdio,
};

use super::{add_user, here, report, titles};
use crate::{
    harness::{Scenario, eventually, object, stateful_set},
    support::{Run, assert_has, command, repository, teardown},
    with_both_helms,
};

const STEPS: &str = "preDelete:\n- delete: {apiVersion: cassandra.datastax.com/v1beta1, kind: CassandraDatacenter, all: true}\n\
                     postDelete:\n- delete: {apiVersion: v1, kind: PersistentVolumeClaim, selector: app.kubernetes.io/instance=db}";

/// The ConfigMap stands for an operator, which clears its objects' finalizers only while `needs` exists.
fn install(s: Scenario, needs: &str, more: &str) -> Scenario {
    let s = s.with_logs();
    s.folder.chart("shop", &(object("v1", "ConfigMap", "operator", "") + &stateful_set("db") + more));
    s.folder.write("teardown.yaml", teardown(STEPS));
    s.install("demo");
    let rest = format!("annotations: {{test/needs: {needs}}}\n  finalizers: [finalizer.cassandra.datastax.com]");
    s.apply(&object("cassandra.datastax.com/v1beta1", "CassandraDatacenter", "demo", &rest));
    eventually("the claims exist", || s.find("pvc").len() == 2);
    s
}

#[track_caller]
fn assert_uninstalled(s: &Scenario) {
    let left = s.find("pvc,statefulsets,cassandradatacenters,configmaps,jobs,roles,rolebindings,secrets");
    assert_eq!(left, ["configmap/kube-root-ca.crt"]);
}

with_both_helms! {
    fn the_plugin_plans_uninstalls_and_finds_what_is_left(s) {
        let kept = object("v1", "Secret", "kept", "annotations: {helm.sh/resource-policy: keep}");
        let s = install(s, "operator", &kept);
        let helm = |words: &str| {
            let mut helm = s.folder.tool(s.helm, words);
            helm.env("HOME", s.folder.path("")).env("XDG_DATA_HOME", s.folder.path("data"));
            helm
        };
        helm("plugin install").arg(repository("packaging/helm-teardown")).run().ok();
        s.folder.write("two", s.plane.folder.read("kubeconfig").replace(r#""current-context":"test""#, r#""current-context":"none""#));
        let teardown = |words: &str| helm(&format!("teardown {words} --kubeconfig two --kube-context test -n {}", s.namespace)).run();
        assert_has(&teardown("plan demo").ok(), &["data-db-0 [data]: the StatefulSet db has made it"]);
        assert_has(&teardown("plan -c teardown.yaml --format json demo").ok(), &["by the post-delete hook"]);
        assert_has(&teardown("plan --help").ok(), &["--installed"]);
        assert_has(&teardown("plan").exits(2).stderr, &["name the release"]);
        assert_has(&teardown("plan demo -nother").exits(2).stderr, &["demo in namespace other"]);
        assert_has(&teardown("plan demo --kube-as-user other").exits(2).stderr, &["must come from a kubeconfig"]);
        assert_has(&teardown("uninstall demo -c teardown.yaml").exits(2).stderr, &["pass --yes"]);

        let output = teardown("uninstall demo -c teardown.yaml --yes").ok();
        assert_has(output.rsplit_once("Teardown complete").unwrap().1, &["/kept: the chart keeps it", "is uninstalled.\n"]);
        assert_eq!(s.take_events(), ["demo: active, release present"]);
        s.follow(&teardown("leftovers").exits(1).stdout, "      ");
        assert_uninstalled(&s);
        teardown("leftovers").ok();
    }
}

#[test]
fn a_second_run_finishes_after_ctrl_c_and_after_each_failure() {
    let s = install(Scenario::new("helm4"), "absent", &object("v1", "Secret", "guarded", ""));
    let uninstall = |flags: &str| here(&s, &format!("uninstall demo -c teardown.yaml --yes {flags}"));
    let mut child = uninstall("").stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines().map_while(Result::ok);
    assert!(lines.any(|line| line.starts_with("  | left to delete")));
    assert_has(&uninstall("").run().exits(2).stderr, &["another `uninstall` is running"]);
    command("sh").args(["-c", &format!("kill -INT {}", child.id())]).run().ok();
    assert_eq!((child.wait().unwrap().code(), s.hook_objects(), s.find("statefulsets").len()), (Some(130), vec![], 1));
    s.kubectl("patch cassandradatacenter demo --type=merge -p {\"metadata\":{\"finalizers\":null}}");

    // Helm fails halfway.
    s.refuse("DELETE", "secrets", "oldObject.metadata.name != 'guarded'", "guarded");
    eventually("the policy holds", || s.client("kubectl", "delete secret guarded --dry-run=server").run().code != 0);
    assert_has(&uninstall("").run().exits(1).stderr, &["helm uninstall has failed", "run `uninstall` again"]);
    s.plane.kubectl(&format!("delete validatingadmissionpolicybinding {}", s.namespace));
    eventually("the policy has gone", || s.client("kubectl", "delete secret guarded --dry-run=server").run().code == 0);

    // The post-delete Job fails, after Helm has done its part.
    s.kubectl("patch pvc data-db-0 --type=merge -p {\"metadata\":{\"finalizers\":[\"example.com/hold\"]}}");
    s.folder.write("impatient.yaml", teardown(&STEPS.replace("instance=db", "instance=db, timeout: 6s")));
    assert_has(&here(&s, "uninstall demo -c impatient.yaml --yes").run().exits(1).stderr, &["post-delete hook"]);
    let stuck = titles(&report(&s, "leftovers", 1), "stuck");
    assert_eq!(stuck, ["PersistentVolumeClaim data-db-0", "Secret sh.helm.release.v1.demo.v1"]);
    s.kubectl("patch pvc data-db-0 --type=merge -p {\"metadata\":{\"finalizers\":null}}");

    assert_has(&here(&s, "uninstall demo --yes").run().exits(2).stderr, &["Pass that config with -c"]);
    let output = uninstall("").run().ok();
    assert!(output.contains("Running the post-delete hook") && !output.contains("pre-delete"), "{output}");
    assert_uninstalled(&s);
    assert_has(&uninstall("").run().exits(2).stderr, &["has no Helm release demo"]);
}

#[test]
fn a_second_run_does_not_forget_a_stored_hook_that_failed() {
    let s = Scenario::new("helm3").with_logs();
    s.chart("", "postDelete:\n- waitAbsent: {apiVersion: v1, kind: ConfigMap, names: [kube-root-ca.crt], timeout: 2s}")
        .install("demo");
    assert_has(&here(&s, "uninstall demo --yes").run().exits(1).stderr, &["helm uninstall has failed"]);
    assert_has(&here(&s, "uninstall demo --yes").run().ok(), &["with work left undone: its post-delete hook"]);
}

#[test]
fn a_loss_that_arises_while_it_asks_stops_it() {
    let s = Scenario::new("helm4");
    s.folder.chart("shop", &object("v1", "Secret", "password", ""));
    s.install("demo");
    let mark = format!("kubectl annotate secret password helm.sh/resource-policy=keep -n {} >&2", s.namespace);
    let ask = format!("script -qefc 'krm-teardown uninstall demo -n {}' asked", s.namespace);
    let ran = s.shell(&format!("(until grep -qs 'y/N' asked; do sleep 0.1; done; {mark}; echo y) | {ask}")).run();
    assert_has(&ran.exits(2).stdout, &["0 lost", "1 object would be lost"]);
    assert_eq!(s.find("secrets").len(), 2);
}

#[test]
fn a_missing_right_changes_nothing_and_a_namespaces_admin_has_enough() {
    let s = Scenario::new("helm3");
    s.folder.chart("shop", &object("v1", "ConfigMap", "own", ""));
    s.install("demo");
    s.kubectl("create role reader --verb=get,list --resource=secrets,configmaps");
    add_user(&s, "rolebinding reader --role=reader");
    let uninstall = || here(&s, "uninstall demo --yes --kubeconfig user").run();
    assert_has(&uninstall().exits(2).stderr, &["nothing was deleted", "delete configmaps own in namespace"]);
    s.kubectl(&format!("create rolebinding admin --clusterrole=admin --serviceaccount={}:user", s.namespace));
    assert_has(&uninstall().ok(), &["is uninstalled."]);
    assert_eq!(s.find("secrets,configmaps"), ["configmap/kube-root-ca.crt"]);
}
