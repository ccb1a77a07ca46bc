//! What is a finding and what is not, and the steps that are proposed.

use serde_json::{Value, json};

use super::{
    KEEP, RBAC, alone, definition, deployment, hook, names, namespaces, remove_what_is_left, report_of, verify,
};
use crate::{
    harness::{claim, eventually, helm_release, object, service, stateful_set},
    support::{Run, assert_has, items, text},
};

#[test]
fn a_clean_chart_passes_in_a_busy_cluster_and_what_is_kept_is_listed_apart() {
    let s = alone("helm4");
    s.plane.client("kubectl", "apply -f -").feed(deployment("other")).ok();
    eventually("it has a pod", || s.plane.find("pods").len() == 1);
    let templates = [
        deployment("web"),
        service("web", "{}", "ClusterIP"),
        object("v1", "Secret", "password", KEEP),
        object("v1", "Namespace", "archive", KEEP),
        object("example.org/v1", "Goose", "first", ""),
        hook("migrate", "post-install", "", "ttlSecondsAfterFinished: 3600", "true"),
    ];
    s.folder.chart("shop", &templates.concat()).write("shop/crds/geese.yaml", definition("geese", "Goose"));
    s.folder.write("lease.yaml", object("coordination.k8s.io/v1", "Lease", "leader", ""));
    let exercise = "kubectl delete pods --all -n default && kubectl create -f lease.yaml \
                    && kubectl create configmap cache-1 && helm status \"$RELEASE\" -n \"$NAMESPACE\"";
    let mut command = verify(&s, "--ignore configmaps/cache-*");
    // Helm would prefer this to the kubeconfig's token.
    let report = report_of(command.env("HELM_KUBETOKEN", "not-a-token").args(["--exercise", exercise]), 0);

    for key in ["left", "stuck", "collateral", "unlisted", "failures"] {
        assert_eq!(report[key], json!([]), "{key}");
    }
    assert_eq!((&report["uninstalled"], &report["steps"]), (&json!(true), &json!({})));
    assert_eq!(names(&report, "kept"), ["Namespace archive", "Secret password"]);
    assert_eq!(names(&report, "crds"), ["CustomResourceDefinition geese.example.org"]);
    assert!(names(&report, "collecting").contains(&"Job migrate".to_owned()));
    assert_eq!(namespaces(&s), [""; 0]);
    assert_eq!(s.plane.find("namespace/archive crd/geese.example.org").len(), 2);
    remove_what_is_left(&s, &report);
    eventually("they have gone", || s.plane.find("namespace/archive crd/geese.example.org").is_empty());
}

#[test]
fn the_proposed_steps_make_it_pass_and_the_commands_remove_what_was_left() {
    let s = alone("helm3");
    let templates = [
        object("v1", "ConfigMap", "{{ .Release.Name }}", ""),
        stateful_set("{{ .Release.Name }}"),
        object(RBAC, "ClusterRole", "{{ .Release.Name }}-setup", "annotations: {helm.sh/hook: pre-install}"),
        object("example.com/v1", "Mouse", "{{ .Release.Name }}-held", "finalizers: [example.com/nobody]"),
    ];
    // What controllers would make. Flux can uninstall the add-on only while the release's ConfigMap exists.
    let made = [
        helm_release("@-addon", "@", "{}"),
        object("example.com/v1", "Tenant", "@-tenant", ""),
        object("v1", "Namespace", "@-jobs", ""),
        object("v1", "Secret", "@-copy", "namespace: default"),
        object("example.com/v1", "Mouse", "worker", "namespace: \"@-jobs\"\n  finalizers: [example.com/nobody]"),
        claim("scratch-@-0", "{}"),
    ];
    s.folder.chart("shop", &templates.concat()).write("made.yaml", made.concat()).write(
        "exercise.sh",
        "set -e\nkubectl config set-context --current --namespace \"$NAMESPACE\"\n\
         sed \"s/@/$RELEASE/g\" made.yaml | kubectl create -f -\n\
         kubectl create configmap inner -n \"$RELEASE-jobs\"\n\
         echo '{\"apiVersion\":\"v1\",\"kind\":\"ConfigMap\",\"metadata\":{\"generateName\":\"run-\"}}' | kubectl create -f -\n",
    );
    let run = |flags: &str| {
        let mut command = verify(&s, flags);
        command.args(["--exercise", "sh exercise.sh"]);
        command
    };
    let first = run("--timeout 20s --release a --namespace first").run().exits(1).stdout;
    assert_has(
        &first,
        &[
            "Mouse first/a-held: held by example.com/nobody; made during the install by helm",
            "PersistentVolumeClaim first/data-a-1: made during the install by StatefulSet a",
            "ClusterRole a-setup: made during the install by Helm, as a pre-install hook",
            "HelmRelease first/a-addon: made during the exercise by kubectl-create",
            "ConfigMap a-jobs/inner: made during the exercise; goes with Namespace a-jobs",
            "Failed: 1 stuck, 11 left.",
        ],
    );
    let outside = "clusterrole/a-setup tenant/a-tenant namespace/a-jobs secret/a-copy namespace/first";
    assert_eq!(s.plane.find(outside).len(), 5);
    for command in first.lines().filter(|line| line.starts_with("  kubectl ")) {
        s.shell(command).run().ok();
    }
    eventually("all has gone", || s.plane.find(outside).is_empty());

    // Under other names, which the steps have never seen.
    let config = first.split("\n\n").find(|part| part.starts_with("apiVersion:")).unwrap();
    s.folder.write("shop/teardown.yaml", config).cli("chart shop").run().ok();
    s.plane.kubectl("create secret generic a-copy");
    let second = run("").run().exits(0);
    assert_has(&second.stdout, &["Passed"]);
    assert_eq!(s.plane.find("secrets"), ["secret/a-copy"]);
    // A release that was never used has no second namespace.
    verify(&s, "").run().ok();
}

#[test]
fn what_a_hook_takes_from_others_is_collateral_and_an_orphan_out_of_reach_is_left() {
    let s = alone("helm4");
    s.apply(&["theirs", "theirs-too"].map(|name| object("v1", "ConfigMap", name, "labels: {app: shop}")).concat());
    let step = format!(
        "postDelete:\n- delete: {{apiVersion: v1, kind: ConfigMap, namespace: {}, selector: app=shop}}",
        s.namespace
    );
    s.chart(&object("v1", "ConfigMap", "own", ""), &step);
    // Nothing cluster-scoped is ever collected for an owner that has a namespace.
    let owner = "ownerReferences: [{apiVersion: v1, kind: ConfigMap, name: own, uid: UID}]";
    s.folder.write("role.yaml", object(RBAC, "ClusterRole", "\"it's odd\"", owner));
    let exercise =
        "sed s/UID/$(kubectl get cm own -n $NAMESPACE -o jsonpath={.metadata.uid})/ role.yaml | kubectl create -f -";
    s.folder.write("shop/teardown.yaml", s.folder.read("shop/teardown.yaml").replace("app=shop", "app=other"));

    let ran =
        verify(&s, "--timeout 20s --format json --ignore deployment").args(["--exercise", exercise]).run().exits(1);
    assert_has(
        &ran.stderr,
        &["templates/teardown.yaml is not what this config generates", "--ignore deployment matches no type"],
    );
    let report: Value = serde_json::from_str(&ran.stdout).unwrap();
    assert_eq!(names(&report, "collateral"), ["ConfigMap theirs", "ConfigMap theirs-too"]);
    assert_eq!(
        (text(&report["collateral"][0]["namespace"]), &report["collateral"][0]["stage"]),
        (&*s.namespace, &json!("uninstall"))
    );
    assert_eq!(names(&report, "left"), ["ClusterRole it's odd"]);
    let has_role = || s.plane.find("clusterroles").iter().any(|name| name.ends_with("odd"));
    assert!(has_role());
    s.shell(text(&items(&report["left"])[0]["command"])).run().ok();
    assert!(!has_role());
}

#[test]
fn no_step_or_command_frees_a_disk_or_a_load_balancer_by_force() {
    let s = alone("helm4");
    let volume = |name: &str, policy: &str| {
        object("v1", "PersistentVolume", name, "finalizers: [external-attacher/csi-example-com]")
            + &format!(
                "spec: {{accessModes: [ReadWriteOnce], capacity: {{storage: 1Gi}}, csi: {{driver: a.example.com, \
                 volumeHandle: {name}}}, persistentVolumeReclaimPolicy: {policy}, claimRef: {{namespace: run, name: {name}}}}}\n"
            )
    };
    let balancer = service("public", "{}", "ClusterIP")
        .replace("labels: {}", "finalizers: [service.kubernetes.io/load-balancer-cleanup, example.com/dns]");
    let made = [
        volume("data", "Delete") + &claim("data", "{app.kubernetes.io/instance: a, revision: a-7d9f}"),
        volume("archive", "Retain") + &claim("archive", "{}").replace("labels: {}", KEEP),
        volume("retained", "Retain") + &claim("retained", "{app.kubernetes.io/instance: a}"),
        object("v1", "Secret", "a-tls", "") + &object("v1", "Secret", "shared-ca", ""),
    ];
    s.folder.chart("shop", &balancer).write("made.yaml", made.concat());
    let exercise =
        "kubectl create -n run -f made.yaml && kubectl wait -n run pvc --all --for=jsonpath={.status.phase}=Bound";
    let report = report_of(verify(&s, "--release a -n run --timeout 20s").args(["--exercise", exercise]), 1);

    let entry = |key: &str, kind: &str, name: &str| {
        items(&report[key])
            .iter()
            .find(|it| it["kind"] == kind && it["name"] == name)
            .unwrap_or_else(|| panic!("{report:#}"))
    };
    assert_eq!(items(&report["kept"]).len(), 2);
    let reclaimed = entry("left", "PersistentVolume", "data");
    assert_eq!((text(&reclaimed["goesWith"]["kind"]), &reclaimed["command"]), ("PersistentVolumeClaim", &Value::Null));
    assert!(!text(&entry("left", "PersistentVolume", "retained")["command"]).contains("patch"));
    s.shell(text(&entry("stuck", "Service", "public")["command"])).run().ok();
    assert_eq!(
        s.plane.kubectl("get service public -n run -o jsonpath={.metadata.finalizers[*]}"),
        "service.kubernetes.io/load-balancer-cleanup example.com/dns"
    );

    let secrets = |name: &str| json!({"delete": {"apiVersion": "v1", "kind": "Secret", "names": [name]}});
    let claims = json!({"delete": {
        "apiVersion": "v1", "kind": "PersistentVolumeClaim", "selector": {"app.kubernetes.io/instance": "$(release)"},
    }});
    assert_eq!(report["steps"], json!({"postDelete": [secrets("shared-ca"), secrets("$(release)-tls"), claims]}));
    let column = |key: &str, path: &str| {
        items(&report[key]).iter().map(|it| it.pointer(path).cloned().unwrap()).collect::<Value>()
    };
    assert_eq!(column("cautions", "/index"), json!([0, 0, 1, 2]));
    assert_eq!(column("advice", "/object/name"), json!(["public", "retained"]));
}

#[test]
fn a_job_that_never_ran_does_not_expire_and_a_replaced_hook_is_a_loss_if_it_held_data() {
    let s = alone("helm3");
    let as_hook = "namespace: default\n  annotations: {helm.sh/hook: pre-install}";
    let hooks = object("v1", "Secret", "password", as_hook) + &object("v1", "ServiceAccount", "setup", as_hook);
    let suspended = |name| hook(name, "test", "", "suspend: true\n  ttlSecondsAfterFinished: 5", "true");
    s.plane.client("kubectl", "create -f -").feed(hooks.clone() + &suspended("old")).ok();
    s.folder.chart("shop", &hooks).write("made.yaml", suspended("new") + &definition("geese", "Goose"));
    s.refuse("DELETE", "namespaces", "false", "not now");
    let everywhere = r#"{"spec":{"matchResources":null}}"#;
    s.plane.kubectl(&format!("patch validatingadmissionpolicybinding {} --type=merge -p {everywhere}", s.namespace));
    let exercise = "kubectl delete job old && kubectl create -f made.yaml";
    let report = report_of(verify(&s, "--release example -n held").args(["--exercise", exercise]), 1);
    assert_eq!(names(&report, "collateral"), ["Secret password", "Job old"]);
    assert_eq!(names(&report, "left"), ["ServiceAccount setup", "CustomResourceDefinition geese.R.org", "Job new"]);
    assert_has(&report["steps"].to_string(), &["geese.example.org"]);

    s.plane.kubectl("delete validatingadmissionpolicybindings --all");
    let last = items(&report["commands"]).last().unwrap();
    eventually("the last command removes the namespace", || {
        s.shell(text(last)).run().code == 0 && namespaces(&s).is_empty()
    });
}
