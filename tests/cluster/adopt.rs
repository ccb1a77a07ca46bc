//! A hand-written hook, and the steps that `adopt` makes of it, on equal namespaces.

use crate::{
    harness::{Scenario, claim, claim_volume, object, pod, service},
    support::{Run, assert_has, correct_hook, replaced, repository},
    with_both_helms,
};

/// What is left after an install and an uninstall with these flags.
fn left_after(s: &Scenario, flags: &str) -> Vec<String> {
    let map = |name, release, more| {
        object("v1", "ConfigMap", name, &format!("labels: {{app.kubernetes.io/instance: {release}}}\n  {more}"))
    };
    s.apply(
        &(map("own", "a", "")
            + &map("foreign", "a-eu", "")
            + &map("kept", "a", "annotations: {helm.sh/resource-policy: keep}")),
    );
    s.apply(&["a-tls", "a-shop-token", "a-eu-tls", "given"].map(|name| object("v1", "Secret", name, "")).concat());
    s.apply(&["data-a-0", "data-a-1", "data-a-eu-0"].map(|name| claim(name, "{}")).concat());
    s.apply(
        &(service("outer", "{example.com/shop: a}", "NodePort")
            + &service("inner", "{example.com/shop: a}", "ClusterIP")),
    );
    s.helm(&format!("install a ./shop {flags}")).ok();
    s.uninstall("a", 0);
    [s.find("configmaps,secrets,pvc,serviceaccounts,roles,jobs"), s.find("services -l example.com/shop")].concat()
}

with_both_helms! {
    fn the_same_objects_go_but_for_the_kept_one_that_adopt_spoke_of(s) {
        for flags in ["", "--set cleanup.claims=false,tls.secret=given"] {
            let [old, new] = [s.neighbour(), s.neighbour()];
            for place in [&old, &new] {
                place.folder.copy(&repository("testdata/charts/adopt"), "shop");
            }
            assert_has(&new.cli("adopt shop").run().exits(0).stderr, &["objects marked to be kept"]);
            let (before, mut after) = (left_after(&old, flags), left_after(&new, flags));
            assert_eq!(after.extract_if(.., |name| name == "configmap/kept").count(), 1);
            assert_eq!(after, before);
            let is_left = |name: &str| after.iter().any(|own| own.ends_with(name));
            assert_eq!(["/own", "/outer", "/data-a-0", "/given"].map(is_left), [false, false, !flags.is_empty(), flags.is_empty()]);
        }
    }

    fn a_failed_first_install_leaves_no_webhook_and_takes_no_older_data(s) {
        s.folder.copy(&repository("testdata/charts/adopt-webhook"), "shop");
        s.cli("adopt shop").run().exits(0);
        // The release's name is in a cluster-wide selector, and other tests share the cluster.
        let release = &s.namespace;
        s.apply(&object("v1", "ConfigMap", &format!("{release}-scratch"), ""));
        s.helm(&format!("install {release} ./shop --set breakInstall=true")).exits(1);
        // What the release's controller would have registered by now.
        let labels = format!("labels: {{example.com/release: {release}}}");
        s.apply(&object("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", release, &labels));
        s.uninstall(release, 0);
        assert_eq!(s.find(&format!("validatingwebhookconfigurations -l example.com/release={release}")), [""; 0]);
        assert!(s.find("configmaps").contains(&format!("configmap/{release}-scratch")));
    }
}

#[test]
fn claims_that_the_old_hook_waited_for_in_vain_go_after_their_pod() {
    let s = Scenario::new("helm4");
    let hook = replaced(&correct_hook(), "configmap state", "pvc data").replace("configmaps", "persistentvolumeclaims");
    s.folder.chart("shop", &format!("{hook}---\n{}", pod("db", &[claim_volume("data")])));
    assert_has(&s.cli("adopt shop").run().exits(0).stderr, &["so that step is in postDelete"]);
    s.apply(&(claim("data", "{}") + &claim("other", "{}")));
    s.install("demo").uninstall("demo", 0);
    assert_eq!(s.find("pvc"), ["persistentvolumeclaim/other"]);
}

#[test]
fn a_hook_that_reached_another_namespace_under_a_cluster_role_still_does_not_need_it() {
    let rights = "rules: [{apiGroups: [''], resources: [configmaps], verbs: [get, list, watch, delete]}]";
    let binding = "roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: NAME}\n\
                   subjects: [{kind: ServiceAccount, name: NAME, namespace: '{{ .Release.Namespace }}'}]";
    let job = "spec:\n  template:\n    spec:\n      serviceAccountName: NAME\n      containers:\n      - name: main\n        \
               image: example.com/kubectl\n        command:\n        - kubectl\n        - delete\n        - cm/map-0000\n        \
               - --namespace={{ .Values.agents }}";
    let rbac = "rbac.authorization.k8s.io/v1";
    let documents = [
        ("v1", "ServiceAccount", ""),
        (rbac, "ClusterRole", rights),
        (rbac, "ClusterRoleBinding", binding),
        ("batch/v1", "Job", job),
    ];
    let hook = |(version, kind, rest)| {
        format!(
            "---\napiVersion: {version}\nkind: {kind}\nmetadata:\n  name: NAME\n  annotations:\n    helm.sh/hook: post-delete\n{rest}\n"
        )
    };
    let s = Scenario::new("helm4");
    s.folder
        .chart("shop", &documents.map(hook).concat().replace("NAME", "cleanup"))
        .write("shop/values.yaml", "agents: missing");
    s.cli("adopt shop").run().exits(0);
    let other = s.neighbour();
    s.config_maps("map", 1, 0);
    other.config_maps("map", 2, 0);
    for namespace in ["missing", &other.namespace] {
        s.helm(&format!("install a ./shop --set agents={namespace}")).ok();
        s.uninstall("a", 0);
    }
    assert_eq!(
        [&s, &other].map(|place| place.find("configmaps -l set=map")),
        [["configmap/map-0000"], ["configmap/map-0001"]]
    );
}
