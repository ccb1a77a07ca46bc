//! The reason `inUse`: claims that workloads use, CRDs that have objects, and Namespaces that hold a kept claim.

use serde_json::json;

use crate::{
    CONTROL_PLANE,
    harness::{Scenario, claim, claim_volume, ephemeral_volume, eventually, object, pod, stateful_set},
    support::{Run, assert_has, documents},
    with_both_helms,
};

const OWN: &str = "{app.kubernetes.io/instance: demo}";

fn delete_claims(keys: &str) -> String {
    format!("postDelete:\n- delete: {{apiVersion: v1, kind: PersistentVolumeClaim, selector: {OWN}, {keys}}}")
}

fn marked(s: &Scenario, kinds: &str) -> String {
    s.kubectl(&format!("get {kinds} -o jsonpath={{..deletionTimestamp}}"))
}

/// Gives their API group, which is this test's own.
fn define_cats_and_dogs(s: &Scenario) -> String {
    let group = format!("{}.example.com", s.namespace);
    s.plane.define([&group, "v1", "Cat", "cats", "Namespaced"]);
    s.plane.define([&group, "v1", "Dog", "dogs", "Namespaced"]);
    group
}

fn installed_with_stateful_set(s: &Scenario, keys: &str) {
    s.chart(&stateful_set("demo"), &delete_claims(keys)).install("demo");
    eventually("the StatefulSet has its pods", || s.find("pods,pvc").len() == 4);
}

/// Workloads without a pod, which use the claims `of-deployment`, `of-cron-job` and `data-idle-3`.
fn idle_workloads() -> String {
    let template = |claim: &str| {
        let spec = documents(&pod("any", &[claim_volume(claim)])).remove(0)["spec"].take();
        json!({"metadata": {"labels": {"app": claim}}, "spec": spec})
    };
    let deployment = json!({"replicas": 0, "selector": {"matchLabels": {"app": "of-deployment"}}, "template": template("of-deployment")});
    let mut job = template("of-cron-job");
    job["spec"]["restartPolicy"] = "Never".into();
    let cron_job = json!({"schedule": "0 0 1 1 *", "suspend": true, "jobTemplate": {"spec": {"template": job}}});
    format!(
        "{}spec: {deployment}\n{}spec: {cron_job}\n{}",
        object("apps/v1", "Deployment", "web", ""),
        object("batch/v1", "CronJob", "backup", ""),
        stateful_set("idle").replace("replicas: 2", "replicas: 0")
    )
}

with_both_helms! {
    fn an_orphaning_uninstall_leaves_the_claims_untouched(s) {
        installed_with_stateful_set(&s, "timeout: 5s");
        s.helm("uninstall demo --cascade orphan").exits(1);
        let used = format!("untouched, as in use: Pod {0}/demo-0 uses {0}/data-demo-0", s.namespace);
        let log = s.take_log();
        assert_has(&log, &["[inUse]", &used]);
        assert!(!log.contains("To finish by hand"), "{log}");
        assert_eq!((s.find("pvc").len(), marked(&s, "pvc")), (2, String::new()));
        assert_has(&s.warnings("TeardownFailed"), &["demo-0 uses"]);
    }
}

#[test]
fn a_claim_stays_while_any_workload_uses_it_and_the_others_go() {
    let s = Scenario::new("helm4");
    let used = ["data-idle-3", "of-cron-job", "of-deployment", "of-pod", "scratch-tmp"];
    let unused = ["data-idle-other-0", "data-idle", "free"];
    s.apply(&used[..4].iter().chain(&unused).map(|name| claim(name, OWN)).collect::<String>());
    s.apply(
        &(idle_workloads() + &pod("reader", &[claim_volume("of-pod")]) + &pod("scratch", &[ephemeral_volume("tmp")])),
    );
    eventually("the ephemeral claim is there", || s.find("pvc").len() == 8);
    s.kubectl("label pvc scratch-tmp app.kubernetes.io/instance=demo");
    s.neighbour().apply(&pod("namesake", &[claim_volume("free")]));

    s.chart("", &delete_claims("timeout: 8s")).install("demo");
    let hooks = s.helm("get hooks demo").ok();
    assert_has(&s.uninstall("demo", 1), &["StatefulSet", "Deployment", "CronJob", "reader uses", "includeInUse"]);
    assert_eq!(s.find("pvc"), used.map(|name| format!("persistentvolumeclaim/{name}")));
    assert_eq!(marked(&s, "pvc"), "");
    s.assert_rights_were_exact(&hooks);

    // Neither going on nor force reaches a claim that is in use.
    for (keys, code) in [("onTimeout: continue", 0), ("onTimeout: removeFinalizers", 1), ("wait: false", 1)] {
        let log = s.chart("", &delete_claims(&format!("timeout: 2s, {keys}"))).install("demo").uninstall("demo", code);
        assert!(!log.contains("Teardown complete"), "{log}");
        assert_eq!((s.find("pvc").len(), marked(&s, "pvc")), (5, String::new()), "{keys}");
    }

    s.kubectl("delete pods reader scratch");
    s.chart("", &delete_claims("includeInUse: true")).install("demo").uninstall("demo", 0);
    assert_eq!(s.find("pvc"), [""; 0]);
}

#[test]
fn the_step_waits_until_the_user_has_gone() {
    let s = Scenario::new("helm4");
    s.apply(&(claim("data", OWN) + &pod("reader", &[claim_volume("data")])));
    s.chart("", &delete_claims("")).install("demo");
    let log = s.uninstall_during(0, || {
        let looks = || s.calls().iter().filter(|call| call["objectRef"]["resource"] == "pods").count();
        eventually("the Job has looked twice", || looks() >= 2);
        assert_eq!(marked(&s, "pvc"), "");
        s.kubectl("delete pod reader");
    });
    assert_has(&log, &["[inUse]", "Teardown complete"]);
    assert_eq!(s.find("pvc"), [""; 0]);
}

#[test]
fn a_data_volume_stays_while_its_claim_is_used_but_not_by_its_importer() {
    let s = Scenario::new("helm4");
    s.disk("booted", "demo");
    s.disk("importing", "demo");
    let uid = s.kubectl("get pvc importing -o jsonpath={.metadata.uid}");
    let owner =
        format!("ownerReferences: [{{apiVersion: v1, kind: PersistentVolumeClaim, name: importing, uid: {uid}}}]");
    let importer = pod("importer", &[claim_volume("importing")])
        .replace("name: importer\n", &format!("name: importer\n  {owner}\n"));
    s.apply(&(importer + &pod("launcher", &[claim_volume("booted")])));
    s.chart("", "postDelete:\n- deleteDataVolumes: {all: true, timeout: 5s}").install("demo").uninstall("demo", 1);
    assert_eq!(s.find("datavolumes"), ["datavolume/booted"]);
    assert_eq!(marked(&s, "datavolume/booted pvc/booted"), "");
}

#[test]
fn a_live_plan_tells_the_workloads_that_go_from_those_that_stay() {
    let s = Scenario::new("helm4").with_logs();
    installed_with_stateful_set(&s, "");
    s.apply(&pod("reader", &[claim_volume("data-demo-1")]));
    let plan = s.cli(&format!("plan --live -n {} -", s.namespace)).feed(s.helm("get hooks demo").ok()).ok();
    let line = |verb: &str, name: &str| format!("{verb:<9}PersistentVolumeClaim {}/{name}", s.namespace);
    assert_has(&plan, &[&line("deletes", "data-demo-0\n"), &line("keeps", "data-demo-1 (inUse")]);
}

#[test]
fn a_crd_stays_while_it_has_objects() {
    let s = Scenario::new("helm4");
    let group = define_cats_and_dogs(&s);
    let other = s.neighbour();
    other.apply(&object(&format!("{group}/v1"), "Cat", "tom", "annotations: {helm.sh/resource-policy: keep}"));
    let steps = |keys: &str| {
        format!(
            "postDelete:\n- waitAbsent: {{apiVersion: {group}/v1, kind: Cat, all: true, allNamespaces: true}}\n\
             - delete: {{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, \
             names: [cats.{group}, dogs.{group}], {keys}}}"
        )
    };
    let definitions = || s.find(&format!("crd cats.{group} dogs.{group}"));
    s.chart(CONTROL_PLANE, &steps("includeKept: true")).install("demo");
    let hooks = s.helm("get hooks demo").ok();
    assert_has(&s.uninstall("demo", 0), &["[inUse] keeping", &format!("has objects: Cat {}/tom", other.namespace)]);
    assert_eq!(definitions(), [format!("customresourcedefinition/cats.{group}")]);
    assert_eq!(other.find(&format!("cats.{group}")), ["cat/tom"]);
    s.assert_rights_were_exact(&hooks);

    s.chart(CONTROL_PLANE, &steps("includeInUse: true")).install("demo").uninstall("demo", 0);
    assert_eq!(definitions(), [""; 0]);
}

#[test]
fn a_crd_goes_once_its_terminating_objects_have() {
    let s = Scenario::new("helm4");
    let group = format!("{}.example.com", s.namespace);
    s.plane.define([&group, "v1", "Cat", "cats", "Namespaced"]);
    let cat = object(&format!("{group}/v1"), "Cat", "tom", "finalizers: [example.com/slow]");
    let step = format!(
        "postDelete:\n- delete: {{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, names: [cats.{group}]}}"
    );
    s.chart(&cat, &step).install("demo").uninstall_during(0, || {
        eventually("the Job has looked", || s.calls().iter().any(|call| call["objectRef"]["resource"] == "cats"));
        s.kubectl(&format!(r#"patch cats.{group} tom --type=merge -p {{"metadata":{{"finalizers":null}}}}"#));
    });
    assert_eq!(s.find(&format!("crd cats.{group}")), [""; 0]);
}

#[test]
fn a_selector_deletes_only_crds_whose_objects_the_job_may_list() {
    let s = Scenario::new("helm4");
    let group = define_cats_and_dogs(&s);
    s.kubectl(&format!("label crd cats.{group} dogs.{group} of={group}"));
    let cats = s.kubectl(&format!("get crd cats.{group} -o yaml"));
    s.folder.write("shop/crds/cats.yaml", cats.replace("resourceVersion:", "#").replace("uid:", "#"));
    let step = format!(
        "postDelete:\n- delete: {{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, selector: of={group}}}"
    );
    s.chart(CONTROL_PLANE, &step).helm("install demo ./shop --skip-crds").ok();
    assert_has(&s.uninstall("demo", 0), &[&format!("cannot list the objects of dogs.{group}"), "work left undone"]);
    assert_eq!(s.find(&format!("crd -l of={group}")), [format!("customresourcedefinition/dogs.{group}")]);
    s.assert_nothing_was_refused();
}

#[test]
fn a_namespace_stays_while_it_holds_a_kept_claim() {
    let s = Scenario::new("helm4");
    let (holding, plain) = (s.neighbour(), s.neighbour());
    holding.apply(&claim("data", "{}"));
    plain.apply(&claim("data", "{}"));
    holding.kubectl("annotate pvc data kapp.k14s.io/delete-strategy=orphan");
    let names = format!("{}, {}", holding.namespace, plain.namespace);
    let step = |keys| format!("postDelete:\n- delete: {{apiVersion: v1, kind: Namespace, names: [{names}], {keys}}}");
    let namespaces = || s.find(&format!("namespaces {}", names.replace(',', "")));
    s.chart("", &step("")).install("demo");
    let hooks = s.helm("get hooks demo").ok();
    assert_has(&s.uninstall("demo", 0), &["[inUse] keeping", "holds kept claims"]);
    assert_eq!(namespaces(), [format!("namespace/{}", holding.namespace)]);
    assert_eq!(marked(&holding, "pvc"), "");
    s.assert_rights_were_exact(&hooks);

    s.chart("", &step("includeInUse: true")).install("demo").uninstall("demo", 0);
    assert_eq!(namespaces(), [""; 0]);
}
