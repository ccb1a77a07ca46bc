//! `purgeFlux` removes what `flux uninstall` removes, and waits for it.

use std::{collections::BTreeSet, thread};

use serde_json::Value;

use crate::{
    CONTROL_PLANE,
    harness::{
        BLOCK, Call, Fault, Proxy, Remote, Scenario, at_random, claim, claim_volume, drain_rules, eventually, object,
        pod, rule, service,
    },
    support::{Run, assert_has, testdata},
};

const FLUX: &str = "app.kubernetes.io/part-of=flux";
const KEEP: &str = "helm.sh/resource-policy=keep";

/// What docs/reference/steps.md says that the kubeconfig needs.
fn rules() -> Value {
    let mut rules = vec![
        rule("*", "*", "list"),
        rule("", "services serviceaccounts namespaces", "delete"),
        rule("apps", "deployments", "delete"),
        rule("networking.k8s.io", "networkpolicies", "delete"),
        rule("rbac.authorization.k8s.io", "clusterroles clusterrolebindings", "delete"),
        rule("apiextensions.k8s.io", "customresourcedefinitions", "delete"),
    ];
    rules.extend(["source", "kustomize"].map(|group| rule(&format!("{group}.toolkit.fluxcd.io"), "*", "get patch")));
    rules.into_iter().chain(drain_rules()).collect()
}

/// Installs Flux in `namespace`, with objects that its controllers would have given finalizers.
fn install_flux(remote: &Remote, namespace: &str) {
    let export = remote.folder.tool("flux", &format!("install --export --namespace {namespace}")).run().ok();
    remote.plane.client("kubectl", "apply --server-side --force-conflicts -f -").feed(export).ok();
    remote.plane.kubectl(&format!("wait crd -l {FLUX} --for condition=Established"));
    let held = "finalizers: [finalizers.fluxcd.io]";
    let objects = object("source.toolkit.fluxcd.io/v1", "GitRepository", "apps", held)
        + "spec: {interval: 1m, url: 'https://example.com/apps'}\n"
        + &object("kustomize.toolkit.fluxcd.io/v1", "Kustomization", "apps", held)
        + "spec: {interval: 1m, prune: true, sourceRef: {kind: GitRepository, name: apps}}\n";
    for namespace in [namespace, &remote.namespace] {
        remote.plane.client("kubectl", &format!("apply -n {namespace} -f -")).feed(&objects).ok();
    }
    eventually("the controllers have pods", || remote.plane.find(&format!("pods -n {namespace}")).len() == 4);
}

/// The cluster-scoped objects that either program might take, and what is in these namespaces.
fn inventory(remote: &Remote, namespace: &str) -> BTreeSet<String> {
    let mut found = remote.plane.find("crds,clusterroles,clusterrolebindings,namespaces");
    // Other tests make these meanwhile.
    found.retain(|name| !name.contains("/test-"));
    for namespace in [namespace, &remote.namespace] {
        let kinds = "deployments,pods,services,serviceaccounts,networkpolicies,resourcequotas,configmaps";
        let inside = remote.plane.find(&format!("{kinds} -n {namespace}"));
        found.extend(inside.iter().map(|name| format!("{namespace}/{name}")));
    }
    found.into_iter().collect()
}

fn install_release(helm: &'static str, remote: &Remote, config: &str) -> Scenario {
    let s = Scenario::new(helm);
    remote.admit(&s, &rules());
    s.chart_with_config(CONTROL_PLANE, config).install("demo");
    s
}

/// The example, with these keys in place of the purge's timeout.
fn config(keys: &[&str]) -> String {
    testdata("purge-flux/teardown.yaml").replace("timeout: 2m", &keys.join("\n        "))
}

#[test]
fn the_same_things_go_as_with_flux_uninstall() {
    let remote = Remote::whole();
    // A label of Flux's does not make an object outside its namespace its own.
    remote.apply(&(pod("workload", &[]) + &service("workload", "{app.kubernetes.io/part-of: flux}", "ClusterIP")));
    let s = install_release("helm4", &remote, &testdata("purge-flux/teardown.yaml"));
    let without_flux = inventory(&remote, "flux-system");

    install_flux(&remote, "flux-system");
    remote.plane.client("flux", "uninstall --silent").run().ok();
    eventually("what flux deleted is gone", || inventory(&remote, "flux-system").is_subset(&without_flux));
    let after_flux = inventory(&remote, "flux-system");

    install_flux(&remote, "flux-system");
    s.uninstall("demo", 0);
    assert_eq!(inventory(&remote, "flux-system"), after_flux);
    assert_eq!(remote.find("pods,services"), ["pod/workload", "service/workload"]);
    assert!(s.calls_of_steps().is_empty());
    remote.assert_nothing_was_refused();

    // With nothing left to purge, a second run passes.
    s.install("demo").uninstall("demo", 0);
}

#[test]
fn a_flux_that_would_run_on_fails_the_purge_before_anything_goes() {
    let remote = Remote::whole();
    install_flux(&remote, "elsewhere");
    let s = install_release("helm4", &remote, &config(&["timeout: 2m"]));
    let before = inventory(&remote, "elsewhere");
    assert_has(&s.uninstall("demo", 1), &["Flux runs in namespace elsewhere, and the step's is flux-system"]);
    assert_eq!(inventory(&remote, "elsewhere"), before);

    remote.plane.kubectl(&format!("annotate -n elsewhere deployment/helm-controller {KEEP}"));
    let reinstall = |keys: &[&str]| {
        s.helm("uninstall demo --no-hooks").ok();
        s.chart_with_config(CONTROL_PLANE, &config(keys)).install("demo")
    };
    assert_has(&reinstall(&["namespace: elsewhere"]).uninstall("demo", 1), &["these are kept: helm-controller"]);
    assert_eq!(inventory(&remote, "elsewhere"), before);
    reinstall(&["namespace: elsewhere", "includeKept: true"]).uninstall("demo", 0);
}

#[test]
fn a_controller_that_will_not_stop_fails_the_purge_before_the_drain() {
    let remote = Remote::whole();
    install_flux(&remote, "gitops");
    remote.bound_claim("data", "Delete");
    let controller = remote.plane.find("pods -n gitops -l app=kustomize-controller").remove(0);
    let hold = |finalizers: &str| {
        let patch = format!("{{\"metadata\":{{\"finalizers\":{finalizers}}}}}");
        remote.plane.kubectl(&format!("patch -n gitops {controller} --type=merge -p {patch}"));
    };
    hold("[\"example.com/stuck\"]");
    let config = config(&["namespace: gitops", "timeout: 6s"]).replace("preDelete", "postDelete");
    let log = install_release("helm3", &remote, &config).uninstall("demo", 1);
    hold("null");
    assert_has(&log, &["the time is up", "remains: Deployment gitops/kustomize-controller "]);
    assert_eq!(remote.kubectl("get kustomization apps -o jsonpath={.metadata.finalizers[*]}"), "finalizers.fluxcd.io");
    assert_eq!(remote.find("pvc"), ["persistentvolumeclaim/data"]);
    assert_eq!(remote.find(BLOCK), [""; 0]);
    remote.plane.client("flux", "uninstall --silent --namespace gitops").run().ok();
    eventually("Flux is gone", || remote.plane.find(&format!("crds,namespaces -l {FLUX}")).is_empty());
}

#[test]
fn flux_brings_nothing_back_during_the_drain() {
    let remote = Remote::whole();
    install_flux(&remote, "infra");
    remote.bound_claim("data", "Delete");
    let s = install_release("helm4", &remote, &config(&["namespace: infra", "keepNamespace: true"]));
    let (plane, namespace) = (remote.plane.clone(), remote.namespace.clone());
    // Stands in for kustomize-controller, for as long as that has a pod.
    let controller = thread::spawn(move || {
        while !plane.api.list("/api/v1/namespaces/infra/pods?labelSelector=app%3Dkustomize-controller").is_empty() {
            let workload = claim("data", "{}") + &pod("app", &[claim_volume("data")]);
            plane.client("kubectl", &format!("create -n {namespace} -f -")).feed(workload);
            let path = format!("/apis/kustomize.toolkit.fluxcd.io/v1/namespaces/{namespace}/kustomizations/apps");
            plane.api.patch(&path, &serde_json::json!({"metadata": {"finalizers": ["finalizers.fluxcd.io"]}}));
            thread::sleep(std::time::Duration::from_millis(300));
        }
    });
    eventually("the workload runs", || remote.find("pods").len() == 1);
    remote.kubectl("delete pod app --wait=false");
    eventually("Flux has brought it back", || remote.find("pods").len() == 1);

    s.uninstall("demo", 0);
    controller.join().unwrap();
    assert_eq!(remote.find("pods,pvc,pv"), [""; 0]);
    assert_eq!(remote.plane.find(&format!("crds,deployments -A -l {FLUX}")), [""; 0]);
    assert_eq!(remote.plane.kubectl("get namespace infra -o jsonpath={.status.phase}"), "Active");
    remote.plane.kubectl("label namespace infra app.kubernetes.io/part-of-");
}

#[test]
fn kept_objects_survive_with_their_namespace_and_definition() {
    let remote = Remote::whole();
    install_flux(&remote, "kept");
    remote.plane.kubectl("create secret generic sops-key -n kept");
    remote.plane.kubectl(&format!("annotate -n kept secret/sops-key crd/buckets.source.toolkit.fluxcd.io {KEEP}"));
    remote.kubectl(&format!("annotate gitrepository apps {KEEP}"));

    let log = install_release("helm3", &remote, &config(&["namespace: kept"])).uninstall("demo", 0);
    let definitions = remote.plane.find(&format!("crds -l {FLUX}"));
    let survivors = (remote.plane.find("secrets,deployments -n kept"), remote.plane.find("namespace kept"));
    assert_eq!(
        definitions,
        ["buckets", "gitrepositories"].map(|n| format!("customresourcedefinition/{n}.source.toolkit.fluxcd.io"))
    );
    assert_eq!(survivors, (vec!["secret/sops-key".to_owned()], vec!["namespace/kept".to_owned()]));
    assert_eq!(remote.find("gitrepositories"), ["gitrepository/apps"]);
    assert_has(&log, &["keeping Namespace kept", "Secret kept/sops-key", &format!("{}/apps", remote.namespace)]);
    remote.plane.kubectl(&format!("delete crds -l {FLUX}"));
    remote.plane.kubectl("label namespace kept app.kubernetes.io/part-of-");
}

#[test]
fn the_purge_and_the_drain_outlast_one_failed_call_in_ten() {
    let (remote, s) = (Remote::whole(), Scenario::new("helm4"));
    install_flux(&remote, "shaky");
    remote.bound_claim("data", "Delete");
    remote.apply(&pod("user", &[claim_volume("data")]));
    let proxy = Proxy::start(&remote.plane, at_random(1, 10));
    remote.admit_through(proxy.port, &s, &rules());
    let log = s.chart_with_config(CONTROL_PLANE, &config(&["namespace: shaky"])).install("demo").uninstall("demo", 0);
    assert_eq!(remote.plane.find(&format!("crds,namespaces,clusterroles -l {FLUX}")), [""; 0], "{log}");
    assert_eq!(remote.find("pods,pvc,pv"), [""; 0]);
    assert!(proxy.faults() > 10);
}

#[test]
fn the_command_to_finish_by_hand_spares_a_definition_that_could_not_be_looked_into() {
    let (remote, s) = (Remote::whole(), Scenario::new("helm4"));
    install_flux(&remote, "unseen");
    let is_failing =
        |call: &Call| call.is("GET", "/gitrepositories") || call.is("DELETE", "/customresourcedefinitions/");
    let proxy = Proxy::start(&remote.plane, move |call| is_failing(call).then_some(Fault::Status(403)));
    remote.admit_through(proxy.port, &s, &rules());
    let config = config(&["namespace: unseen", "timeout: 45s"]);
    let log = s.chart_with_config(CONTROL_PLANE, &config).install("demo").uninstall("demo", 1);
    remote.follow(&log.replace("--kubeconfig FILE_FROM_SECRET_demo-kubeconfig", ""), "To finish by hand: ");
    let left = remote.plane.find(&format!("crds -l {FLUX}"));
    remote.plane.client("flux", "uninstall --silent --namespace unseen").run().ok();
    eventually("Flux is gone", || remote.plane.find(&format!("crds,namespaces -l {FLUX}")).is_empty());
    assert_eq!(left, ["customresourcedefinition/gitrepositories.source.toolkit.fluxcd.io"], "{log}");
}
