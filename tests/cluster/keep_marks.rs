//! Every applier's keep mark is honoured, and the generator and the scripts agree on what is one.

use serde_json::{Value, json};

use crate::{
    CONTROL_PLANE,
    harness::{Scenario, data_volume},
    support::{documents, of_kind, step_list_of, teardown},
};

/// The name of each starts with whether it is kept.
fn volumes() -> Vec<Value> {
    let (argo, flux) = ("argocd.argoproj.io/sync-options", "kustomize.toolkit.fluxcd.io/prune");
    let copied =
        json!({"metadata": {"annotations": {"helm.sh/resource-policy": "keep", flux: "disabled"}}}).to_string();
    let marks = [
        ("kept-helm", "annotations", "helm.sh/resource-policy", ""),
        ("kept-argo", "annotations", argo, "Delete=false"),
        ("kept-argo-list", "annotations", argo, "Prune=false,\n\tDelete=false , Replace=true"),
        ("kept-flux", "annotations", flux, "Disabled"),
        ("kept-flux-label", "labels", flux, "disabled"),
        ("kept-kpt", "annotations", "cli-utils.sigs.k8s.io/on-remove", "keep"),
        ("kept-detached", "annotations", "client.lifecycle.config.k8s.io/deletion", "detach"),
        ("kept-argo-confirm", "annotations", argo, "Prune=false,Delete=confirm"),
        ("kept-flux-reconcile", "labels", "kustomize.toolkit.fluxcd.io/reconcile", "disabled"),
        ("kept-flux-operator", "annotations", "fluxcd.controlplane.io/prune", "disabled"),
        ("kept-timoni", "annotations", "action.timoni.sh/prune", "disabled"),
        ("kept-kapp", "annotations", "kapp.k14s.io/delete-strategy", "orphan"),
        ("kept-nelm", "annotations", "werf.io/resource-policy", "keep"),
        ("kept-nelm-list", "annotations", "werf.io/resource-policy", "skip-update, skip-delete"),
        ("goes-nelm", "annotations", "werf.io/resource-policy", "skip-update"),
        ("goes-argo-prune", "annotations", argo, "Prune=false"),
        ("goes-argo-longer", "annotations", argo, "NoDelete=false,Delete=falsehood"),
        ("goes-flux", "annotations", flux, "enabled"),
        ("goes-helm-label", "labels", "helm.sh/resource-policy", "keep"),
        ("goes-quoting", "annotations", "example.com/note", &copied),
        ("goes-ending", "annotations", "zz", " prune=disabled"),
    ];
    let volume = |(name, field, key, value): (&str, &str, &str, &str)| {
        let mut volume = data_volume(name, "demo");
        volume["metadata"][field][key] = value.into();
        volume
    };
    marks.map(volume).into()
}

fn kept_names() -> Vec<String> {
    let names = volumes().into_iter().map(|volume| format!("datavolume/{}", crate::support::name_of(&volume)));
    let mut kept: Vec<String> = names.filter(|name| name.contains("/kept-")).collect();
    kept.sort();
    kept
}

#[test]
fn a_job_spares_what_is_marked_unless_its_step_includes_that() {
    let s = Scenario::new("helm4");
    volumes().iter().for_each(|volume| s.data_volume(volume, &Value::Null));
    s.data_volume(
        &data_volume("kept-z-by-claim", "demo"),
        &json!({"annotations": {"cli-utils.sigs.k8s.io/on-remove": "keep"}}),
    );
    s.chart(CONTROL_PLANE, "postDelete:\n- deleteDataVolumes: {all: true}").install("demo").uninstall("demo", 0);
    assert_eq!(s.find("datavolumes"), [kept_names(), vec!["datavolume/kept-z-by-claim".to_owned()]].concat());
    s.chart(CONTROL_PLANE, "postDelete:\n- deleteDataVolumes: {all: true, includeKept: true}")
        .install("demo")
        .uninstall("demo", 0);
    assert_eq!(s.find("datavolumes,pvc"), [""; 0]);
}

#[test]
fn names_override_a_mark_only_in_a_step_that_deletes_nothing() {
    let s = Scenario::new("helm4");
    s.data_volume(&volumes()[0], &Value::Null);
    let volume = "apiVersion: cdi.kubevirt.io/v1beta1, kind: DataVolume, names: [kept-helm]";
    let steps = format!(
        "postDelete:\n- patch: {{{volume}, merge: {{metadata: {{labels: {{a: b}}}}}}}}\n- delete: {{{volume}}}"
    );
    assert!(s.chart(CONTROL_PLANE, &steps).install("demo").uninstall("demo", 0).contains("[kept] keeping"));
    assert_eq!(s.find("datavolumes -l a=b"), ["datavolume/kept-helm"]);
}

#[test]
fn from_input_leaves_out_the_same_objects() {
    let s = Scenario::new("helm4");
    let manifests: String = volumes().iter().map(|volume| format!("---\n{volume}\n")).collect();
    let hooks = |keys: &str| {
        s.render(&manifests, &teardown(&format!("preDelete:\n- deleteDataVolumes: {{fromInput: true{keys}}}")))
    };
    let count =
        |keys: &str, start: &str| step_list_of(of_kind(&documents(&hooks(keys)), "Job")[0]).matches(start).count();
    assert_eq!((count("", "kept-"), count("", "goes-"), count(", includeKept: true", "kept-")), (0, 7, 14));

    // Only the hooks are in this chart, so that it is not Helm that deletes or keeps.
    s.apply(&manifests);
    s.kubectl("annotate datavolume goes-flux argocd.argoproj.io/sync-options=Delete=false");
    s.folder.chart("shop", hooks("").strip_prefix(&manifests).unwrap());
    s.install("demo").uninstall("demo", 0);
    assert_eq!(s.find("datavolumes"), [vec!["datavolume/goes-flux".to_owned()], kept_names()].concat());
}
