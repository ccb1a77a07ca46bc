//! `plan --live` names what an uninstall would delete, and changes nothing.

use serde_json::{Value, json};

use crate::{
    CONTROL_PLANE,
    harness::{BLOCK, Remote, Scenario, claim_volume, data_volume, object, pod, rule},
    support::{Ran, Run, assert_has, correct_hook, repository, testdata, text},
    tenant_chart, tenant_config,
};

fn plan(s: &Scenario) -> Ran {
    s.cli(&format!("plan --live -n {} -", s.namespace)).feed(s.helm("get hooks demo").ok())
}

#[track_caller]
fn assert_only_read(s: &Scenario) {
    let calls = s.calls();
    let writes: Vec<&Value> = calls.iter().filter(|call| !["get", "list"].contains(&text(&call["verb"]))).collect();
    assert!(!calls.is_empty() && writes.is_empty(), "{writes:?}");
    s.assert_nothing_was_refused();
}

/// The objects on the lines with this verb, as `kubectl get -o name` would give them.
fn named(plan: &str, verb: &str) -> Vec<String> {
    let object = |line: &str| match line.split_whitespace().collect::<Vec<_>>()[..] {
        [own, kind, path] if own == verb => Some(format!("{}/{}", kind.to_lowercase(), path.rsplit('/').next()?)),
        _ => None,
    };
    plan.lines().filter_map(object).collect()
}

#[test]
fn what_it_names_is_what_the_uninstall_then_deletes() {
    let s = Scenario::new("helm4").with_logs();
    (0..12).for_each(|index| s.disk(&format!("disk-{index:02}"), "demo"));
    s.disk("neighbours", "other");
    s.data_volume(
        &data_volume("golden", "demo"),
        &json!({"annotations": {"argocd.argoproj.io/sync-options": "Delete=false"}}),
    );
    s.chart_with_config(&tenant_chart(), &tenant_config()).install("demo");
    let all = || s.find("hr,datavolumes,pvc");
    let (before, markers) = (all(), s.hook_objects());

    let output = plan(&s).ok();
    assert_eq!(
        (all(), s.hook_objects(), s.kubectl("get hr -o jsonpath={..suspend}")),
        (before.clone(), markers, String::new())
    );
    assert_only_read(&s);
    assert_eq!(named(&output, "changes"), ["helmrelease/demo-cilium", "helmrelease/demo-csi"]);
    assert_eq!(named(&output, "keeps"), ["datavolume/golden"]);
    assert!(!output.contains("skipped") && !s.take_log().contains("Teardown complete"), "{output}");

    s.uninstall("demo", 0);
    let after = all();
    assert_eq!(named(&output, "deletes"), before.into_iter().filter(|name| !after.contains(name)).collect::<Vec<_>>());
    assert_eq!(after.len(), 4);
}

#[test]
fn its_own_account_can_only_read() {
    let s = Scenario::new("helm4").with_logs();
    s.chart_with_config(&tenant_chart(), &tenant_config()).install("demo");
    let only_lists = "!has(object.rules) || object.rules.all(rule, rule.verbs == ['list'])";
    s.refuse("CREATE", "roles", only_lists, "this Role can write");
    let writer = "create role writer --verb=delete --resource=pods --dry-run=server";
    crate::harness::eventually("the policy holds", || s.client("kubectl", writer).run().code != 0);
    assert_has(&plan(&s).ok(), &["deletes  HelmRelease"]);
}

#[test]
fn an_existing_account_that_could_write_does_not_and_guards_are_only_reported() {
    let s = Scenario::new("helm3").with_logs();
    s.kubectl("create serviceaccount mighty");
    s.kubectl(&format!(
        "create rolebinding mighty --clusterrole=cluster-admin --serviceaccount={}:mighty",
        s.namespace
    ));
    s.disk("disk", "demo");
    let spec = "pod: {serviceAccountName: mighty}\nonFailedInstall: skip\nowner: {apiVersion: v1, kind: ConfigMap, name: demo}\npreDelete:\n\
                - requireAbsent: {apiVersion: cdi.kubevirt.io/v1beta1, kind: DataVolume, all: true}\n\
                - deleteHelmReleases: {fromInput: true, onTimeout: removeFinalizers}\n\
                - delete: {apiVersion: example.org/v1, kind: Unserved, all: true}\n\
                postDelete:\n- deleteDataVolumes: {names: [disk], onTimeout: continue}\n- deleteDataVolumes: {selector: no=such}";
    s.chart(&tenant_chart(), spec).install("demo");
    let installed = &s.find("configmaps -l krm-teardown.dev/hook=post-install")[0];
    s.kubectl(&format!(
        "create configmap {} --from-literal=reason=paused",
        installed["configmap/".len()..].replace("-installed", "-skip")
    ));
    let before = s.find("hr,datavolumes,configmaps");

    let output = plan(&s).ok();
    let skipped = ["would be skipped: paused", "would be skipped: the owner, ConfigMap demo"];
    assert_has(
        &output,
        &[&skipped[..], &["stops at DataVolume ", "unserveds.example.org is not installed", "finds nothing"]].concat(),
    );
    assert_eq!(
        named(&output, "deletes"),
        ["helmrelease/demo-cilium", "helmrelease/demo-csi", "datavolume/disk", "persistentvolumeclaim/disk"]
    );
    assert_eq!(s.find("hr,datavolumes,configmaps"), before);
    assert_only_read(&s);
}

#[test]
fn another_cluster_is_only_read_although_its_kubeconfig_could_write() {
    let (remote, s) = (Remote::whole(), Scenario::new("helm4").with_logs());
    remote.admit(&s, &json!([rule("*", "*", "*")]));
    let (volume, retained) = (remote.bound_claim("data", "Delete"), remote.bound_claim("archive", "Retain"));
    remote.apply(&(pod("user", &[claim_volume("data")]) + &pod("bystander", &[])));
    remote.apply(&object("v1", "ServiceAccount", "controller", "labels: {app.kubernetes.io/part-of: flux}"));
    let config =
        testdata("purge-flux/teardown.yaml").replace("timeout: 2m", &format!("namespace: {}", remote.namespace));
    s.chart_with_config(CONTROL_PLANE, &config).install("demo");

    let output = plan(&s).ok();
    let namespace = format!("namespace/{}", remote.namespace);
    let going = [
        "serviceaccount/controller",
        &namespace,
        "persistentvolumeclaim/archive",
        "persistentvolumeclaim/data",
        "pod/user",
    ];
    assert!(
        going.iter().all(|name| named(&output, "deletes").iter().any(|own| own == name))
            && !output.contains("bystander"),
        "{output}"
    );
    assert_eq!(named(&output, "awaits"), [format!("persistentvolume/{volume}")]);
    assert_has(&output, &[&format!("keeps    PersistentVolume {retained}")]);
    assert_eq!((remote.find("pvc,pods").len(), remote.find(BLOCK)), (4, vec![]));
    assert_only_read(&s);
    assert_only_read(&remote);
}

#[test]
fn a_pod_that_cannot_start_is_exit_1() {
    let s = Scenario::new("helm4").with_logs();
    s.chart(CONTROL_PLANE, "appliedBy: helm\npostDelete:\n- deleteDataVolumes: {all: true}").install("demo");
    s.kubectl("create quota full --hard=pods=0");
    let markers = s.hook_objects();
    assert_has(&plan(&s).exits(1).stderr, &["the Job cannot start", "quota"]);
    assert_eq!(s.hook_objects(), markers);
}

#[test]
fn hand_written_old_and_edited_hooks_are_left_out() {
    let s = Scenario::new("helm4").with_logs();
    let live = |hooks: &str| s.cli(&format!("plan --live -n {}", s.namespace)).feed(hooks);
    s.folder.copy(&repository("testdata/released/a0d7ff3/chart"), "old");
    let fresh = s.render("", &tenant_config());
    let edited = fresh.replace("          job p", "          kubectl delete pvc --all\n          job p");
    for hooks in [s.helm("template demo ./old").ok(), edited] {
        assert_eq!(live(&hooks).exits(2).stdout.matches("left out: its script has no dry-run mode").count(), 2);
    }
    assert_has(&live(&correct_hook()).exits(2).stdout, &["left out: it is hand-written"]);
    assert_eq!((s.take_log(), s.find("events")), (String::new(), vec![]));

    s.apply(&object("v1", "ConfigMap", "state", ""));
    assert_has(
        &live(&(correct_hook() + &fresh)).ok(),
        &["/cleanup\n  left out: it is hand-written", "1/1 deleteDataVolumes"],
    );
    assert_eq!(s.find("configmap state").len(), 1);
}

#[test]
fn hooks_that_the_previous_release_stored_are_planned_and_then_upgraded() {
    let s = Scenario::new("helm4").with_logs();
    s.disk("disk", "demo");
    s.folder.copy(&repository("testdata/released/7e3b085/chart"), "shop");
    s.install("demo");
    assert_eq!(named(&plan(&s).ok(), "deletes"), ["datavolume/disk", "persistentvolumeclaim/disk"]);
    s.cli("chart shop").run().ok();
    s.helm("upgrade demo ./shop").ok();
    s.take_log();
    assert_has(&s.uninstall("demo", 0), &["== 1/1 deleteDataVolumes", "Teardown complete"]);
    assert_eq!((s.find("datavolumes,pvc"), s.hook_objects()), (vec![], vec![]));
}
