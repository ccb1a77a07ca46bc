//! The forecast, against what Helm then does.

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    thread,
};

use super::{add_user, here, report, titles};
use crate::{
    harness::{Fault, Plane, Scenario, claim, definition, eventually, object, service, stateful_set},
    support::{Run, assert_has, items, name_of, text},
};

/// Each as `Kind name`.
fn everything(s: &Scenario) -> BTreeSet<String> {
    let types = "crds,namespaces,secrets,configmaps,serviceaccounts,services,endpoints,endpointslices,statefulsets,\
                 controllerrevisions,pods,pvc,pv,mice";
    let listed: serde_json::Value = serde_json::from_str(&s.kubectl(&format!("get {types} -A -o json"))).unwrap();
    let geese = s.plane.api.list("/apis/example.org/v1/geese");
    items(&listed["items"]).iter().chain(&geese).map(|it| format!("{} {}", text(&it["kind"]), name_of(it))).collect()
}

#[test]
fn exactly_what_it_foresees_goes_and_it_writes_nothing() {
    let s = Scenario::on(Plane::start(true, &[]), "helm4");
    let kept = object("v1", "Secret", "kept", "annotations: {helm.sh/resource-policy: keep}");
    let chart = [definition("geese", "Goose"), object("v1", "Namespace", "jobs", ""), stateful_set("db"), kept];
    let mouse = object("example.com/v1", "Mouse", "own", "");
    s.folder.chart(
        "shop",
        &(chart.concat() + &mouse + &service("front", "{}", "ClusterIP").replace("type:", "selector: {a: b}, type:")),
    );
    s.install("demo");
    let (team, path) = (s.neighbour(), format!("/apis/example.com/v1/namespaces/{}/mice/own", s.namespace));
    eventually("the CRD is served", || {
        team.client("kubectl", "apply -f -").feed(object("example.org/v1", "Goose", "theirs", "")).code == 0
    });
    s.plane.kubectl("create configmap in-jobs -n jobs");
    let uid = &s.plane.api.get(&path).unwrap()["metadata"]["uid"];
    let owner = format!("ownerReferences: [{{apiVersion: example.com/v1, kind: Mouse, name: own, uid: {uid}}}]");
    s.apply(&claim("owned", "{}").replace("labels: {}", &owner));
    let volume = object("v1", "PersistentVolume", "disk", "annotations: {pv.kubernetes.io/provisioned-by: test}");
    s.apply(&format!(
        "{volume}spec: {{capacity: {{storage: 1Gi}}, accessModes: [ReadWriteOnce], csi: {{driver: test, volumeHandle: a}}, \
         persistentVolumeReclaimPolicy: Delete, claimRef: {{namespace: {}, name: owned}}}}\n",
        s.namespace
    ));
    s.kubectl("wait pvc/owned --for=jsonpath={.status.phase}=Bound");
    eventually("the pods exist", || s.find("pods").len() == 2);
    add_user(&s, "clusterrolebinding user --clusterrole=cluster-admin");

    let (before, forecast) = (everything(&s), report(&s, "plan --installed demo --kubeconfig user", 1));
    assert_eq!(titles(&forecast, "lost"), ["ConfigMap in-jobs", "Goose theirs"]);
    assert_eq!(
        titles(&forecast, "left"),
        ["PersistentVolumeClaim data-db-0", "PersistentVolumeClaim data-db-1", "Secret kept"]
    );
    let verbs: BTreeSet<String> = s.calls().iter().map(|call| text(&call["verb"]).to_owned()).collect();
    assert_eq!(Vec::from_iter(verbs), ["get", "list"]);

    assert_has(&here(&s, "uninstall demo --yes").run().exits(2).stderr, &["2 objects would be lost"]);
    assert_eq!(everything(&s), before);
    s.uninstall("demo", 0);
    // Every namespace has these.
    let mut foreseen = BTreeSet::from_iter([titles(&forecast, "deleted"), titles(&forecast, "lost")].concat());
    foreseen.retain(|title| !["ServiceAccount default", "ConfigMap kube-root-ca.crt"].contains(&title.as_str()));
    assert!(foreseen.contains("PersistentVolume disk"), "{foreseen:?}");
    eventually("all that was foreseen has gone", || everything(&s).is_disjoint(&foreseen));
    assert_eq!(&before - &everything(&s), foreseen);
}

#[test]
fn a_namespaces_admin_gets_a_plan_with_dry_runs_and_only_one_runs_at_a_time() {
    let s = Scenario::new("helm3").with_logs();
    s.chart(
        &stateful_set("db"),
        "postDelete:\n- delete: {apiVersion: v1, kind: PersistentVolumeClaim, selector: app.kubernetes.io/instance=db}",
    );
    s.install("demo");
    eventually("the claims exist", || s.find("pvc").len() == 2);
    add_user(&s, "rolebinding user --clusterrole=admin");
    let forecast = report(&s, "plan --installed demo --kubeconfig user", 0);
    assert!(titles(&forecast, "deleted").contains(&"PersistentVolumeClaim data-db-1".to_owned()), "{forecast:#}");
    assert_eq!(titles(&forecast, "left"), [""; 0]);

    // The first run's Job cannot end before the second has looked.
    let has_looked = Arc::new(AtomicBool::new(false));
    let flag = has_looked.clone();
    let proxy = s.inject(move |_| (!flag.load(Ordering::Relaxed)).then_some(Fault::Status(503)));
    let live = || here(&s, "plan --installed demo --live --kubeconfig user").run();
    thread::scope(|scope| {
        let first = scope.spawn(live);
        eventually("the dry run has begun", || proxy.faults() > 0);
        let second = live();
        has_looked.store(true, Ordering::Relaxed);
        assert_has(&second.exits(2).stderr, &["another `plan --live` is running"]);
        let dry_run = format!("deletes  PersistentVolumeClaim {}/data-db-0", s.namespace);
        assert_has(&first.join().unwrap().ok(), &["forbidden outside namespace", &dry_run]);
    });
    assert_eq!(s.find("pvc").len(), 2);
}
