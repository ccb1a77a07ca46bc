//! `drainVolumes` empties another cluster, and leaves its volumes to their provisioner.

use serde_json::json;

use crate::{
    CONTROL_PLANE,
    harness::{BLOCK, Remote, Scenario, claim_volume, drain_rules, ephemeral_volume, eventually, pod, stateful_set},
    support::{assert_has, testdata},
};

const KEEP: &str = "helm.sh/resource-policy=keep";

/// The account may not delete a volume, and so a call that tried would show as refused.
fn install(helm: &'static str, remote: &Remote, timeout: &str) -> Scenario {
    let s = Scenario::new(helm);
    remote.admit(&s, &drain_rules().into());
    s.chart_with_config(CONTROL_PLANE, &testdata("drain-volumes/teardown.yaml").replace("2m", timeout)).install("demo");
    s
}

fn volumes(remote: &Remote) -> Vec<String> {
    remote.kubectl("get pv -o jsonpath={.items[*].metadata.name}").split_whitespace().map(str::to_owned).collect()
}

#[test]
fn claims_and_their_pods_go_and_nothing_comes_back() {
    let remote = Remote::whole();
    let elsewhere = remote.neighbour();
    let config = json!({"name": "config", "emptyDir": {}});
    remote.apply(&(stateful_set("db") + &pod("csi-driver", &[]) + &pod("web", std::slice::from_ref(&config))));
    remote.apply(&pod("scratch", &[config, ephemeral_volume("tmp")]));
    // A claim of this name is in the other namespace only.
    elsewhere.apply(&(pod("namesake", &[claim_volume("archive")]) + &crate::harness::claim("pending", "{}")));
    let mut dynamic = ["data-db-0", "data-db-1", "scratch-tmp"].map(|claim| remote.provision(claim, "Delete"));
    let retained = remote.bound_claim("archive", "Retain");
    eventually("the pods exist", || remote.find("pods").len() == 5);

    let s = install("helm4", &remote, "2m");
    let log = s.uninstall("demo", 0);
    assert_eq!(remote.plane.find("pvc --all-namespaces"), [""; 0]);
    assert_eq!(volumes(&remote), std::slice::from_ref(&retained));
    assert_has(&log, &[&format!("retained or not dynamic: PersistentVolume /{retained} ")]);
    let events = remote.plane.events.lock().unwrap().clone();
    dynamic.iter_mut().for_each(|volume| *volume += ": disk removed");
    assert!(dynamic.iter().all(|removed| events.iter().any(|(_, event)| event == removed)), "{events:?}");

    eventually("the StatefulSet has tried again", || {
        remote.kubectl("get events --field-selector reason=FailedCreate").contains("drain-volumes.krm-teardown.dev")
    });
    assert_eq!(remote.find("pods,pvc,statefulsets"), ["pod/csi-driver", "pod/web", "statefulset/db"]);
    assert_eq!(elsewhere.find("pods"), ["pod/namesake"]);
    assert!(!remote.takes_claims());
    assert!(s.calls_of_steps().is_empty());
    remote.assert_nothing_was_refused();
}

#[test]
fn kept_claims_and_kept_volumes_survive_with_their_pods() {
    let remote = Remote::whole();
    // The kept volume of an earlier claim says nothing about a new claim of the same name.
    let earlier = remote.bound_claim("reused", "Retain");
    remote.kubectl("delete pvc reused");
    remote.bound_claim("reused", "Delete");
    let (of_kept_claim, kept) = (remote.bound_claim("kept", "Delete"), remote.bound_claim("on-kept-volume", "Delete"));
    remote.apply(&(pod("user", &[claim_volume("kept")]) + &pod("scratch", &[ephemeral_volume("tmp")])));
    let ephemeral = remote.provision("scratch-tmp", "Delete");
    remote.kubectl(&format!("annotate pvc/kept pvc/scratch-tmp pv/{kept} pv/{earlier} {KEEP}"));

    let log = install("helm3", &remote, "2m").uninstall("demo", 0);
    assert_eq!(
        remote.find("pvc"),
        ["kept", "on-kept-volume", "scratch-tmp"].map(|n| format!("persistentvolumeclaim/{n}"))
    );
    assert_eq!(volumes(&remote), [of_kept_claim, kept, earlier, ephemeral]);
    assert_eq!(remote.find("pods"), ["pod/scratch", "pod/user"]);
    assert_eq!(remote.kubectl("get pods,pvc,pv -o jsonpath={..deletionTimestamp}"), "");
    assert_has(
        &log,
        &[
            "keeping, as it or its volume is marked to be kept",
            &format!("PersistentVolumeClaim {}/on-kept-volume", remote.namespace),
        ],
    );
}

#[test]
fn a_failure_names_what_remains_and_lifts_the_block() {
    let remote = Remote::whole();
    let volume = remote.bound_claim("data", "Delete");
    remote.kubectl(&format!("label pv {volume} test/provisioner-down=yes"));
    remote.bound_claim("held", "Delete");
    // Deleting the second would take its kept ephemeral claim along.
    remote.apply(&pod("kept", &[claim_volume("held")]));
    remote.apply(&pod("both", &[claim_volume("held"), ephemeral_volume("tmp")]));
    remote.provision("both-tmp", "Retain");
    remote.kubectl(&format!("annotate pod/kept pvc/both-tmp {KEEP}"));

    let s = install("helm4", &remote, "8s");
    let log = s.uninstall("demo", 1);
    let claim = crate::remains(&remote, "PersistentVolumeClaim", "held");
    assert_has(&log, &["the time is up", &format!("remains: PersistentVolume /{volume} "), &claim]);
    assert_eq!(remote.find("pods"), ["pod/both", "pod/kept"]);
    assert_eq!(remote.kubectl("get pv -o jsonpath={..deletionTimestamp}"), "");
    assert_eq!(remote.find(BLOCK), [""; 0]);

    remote.kubectl(&format!("label pv {volume} test/provisioner-down-"));
    remote.kubectl("delete pods kept both");
    eventually("the provisioner has caught up", || volumes(&remote).len() == 1);
    s.uninstall("demo", 0);
    assert_eq!(remote.find(BLOCK).len(), 1);
}

#[test]
fn a_later_step_that_fails_lifts_the_block_too() {
    let (remote, s) = (Remote::whole(), Scenario::new("helm4"));
    remote.admit(&s, &drain_rules().into());
    let steps = "preDelete:\n- drainVolumes: {cluster: {secret: demo-kubeconfig, key: value}}\n\
                 - waitAbsent: {apiVersion: v1, kind: ConfigMap, names: [demo], timeout: 2s}";
    let log = s.chart(CONTROL_PLANE, steps).install("demo").uninstall("demo", 1);
    assert_has(&log, &["no PersistentVolumeClaim to delete\n== 2/2", "the time is up"]);
    assert_eq!(remote.find(BLOCK), [""; 0]);
}

#[test]
fn going_on_after_the_timeout_keeps_the_block() {
    let remote = Remote::whole();
    let volume = remote.bound_claim("data", "Delete");
    remote.kubectl(&format!("label pv {volume} test/provisioner-down=yes"));
    let log = install("helm3", &remote, "6s\n        onTimeout: continue").uninstall("demo", 0);
    assert_has(&log, &["going on", &format!("remains: PersistentVolume /{volume} ")]);
    assert_eq!(remote.find(BLOCK).len(), 1);
}

#[test]
fn a_missing_right_shows_and_lifts_the_block() {
    for (verbs, cause) in
        [(["list", "delete"], "cannot create resource"), (["list", "create"], "cannot delete resource")]
    {
        let (remote, s) = (Remote::whole(), Scenario::new("helm4"));
        remote.bound_claim("data", "Delete");
        let mut rules = drain_rules();
        rules[1]["verbs"] = json!(verbs);
        remote.admit(&s, &rules.into());
        s.chart_with_config(CONTROL_PLANE, &testdata("drain-volumes/teardown.yaml").replace("2m", "6s"));
        assert_has(&s.install("demo").uninstall("demo", 1), &[cause]);
        assert_eq!(remote.find("pvc"), ["persistentvolumeclaim/data"]);
        assert_eq!(remote.find(BLOCK), [""; 0]);
    }
}

#[test]
fn the_block_is_seen_although_the_provider_exempts_kube_system() {
    let remote = Remote::whole();
    remote.bound_claim("data", "Delete");
    // As on AKS, another field manager adds this selector to the webhook, and the Job's own apply leaves it there.
    let exemption = json!({"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": ["kube-system"]}]});
    let webhook = json!({
        "name": "drain-volumes.krm-teardown.dev", "namespaceSelector": exemption, "sideEffects": "None",
        "admissionReviewVersions": ["v1"], "clientConfig": {"service": {"namespace": "a", "name": "a"}},
    });
    let configuration = json!({"metadata": {"name": "krm-teardown-drain-volumes"}, "webhooks": [webhook]});
    remote
        .plane
        .api
        .create("/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations", &configuration)
        .unwrap();
    install("helm4", &remote, "30s").uninstall("demo", 0);
    assert_has(&remote.kubectl(&format!("get {BLOCK} -o yaml")), &["kube-system"]);
    assert_eq!(remote.find("pvc"), [""; 0]);
}
