//! The recipes of docs/guide/recipes.md for Flux and Argo CD.

use serde_json::json;

use crate::{
    harness::{ArgoCd, Flux, HelmRelease, Recipe, Scenario, claim},
    support::{Run, items, replaced},
};

/// Installs the chart as its makers publish it, with a claim `uploads` of its own.
fn install_unwrapped<'s>(s: &'s Scenario, recipe: &Recipe) -> HelmRelease<'s> {
    s.folder.write("shop/templates/uploads.yaml", claim("uploads", "{}"));
    let mut spec = Flux::publish(s, "shop");
    spec["values"] = recipe.manifest("release.yaml")["spec"]["values"]["shop"].take();
    // Without a kubelet or a provisioner, neither the pods nor the claims become ready.
    spec["install"] = json!({"disableWait": true});
    spec["upgrade"] = json!({"disableWait": true});
    let release = HelmRelease::create(s, "demo", &spec);
    release.await_ready();
    recipe.await_claims();
    release
}

fn switch_to_wrapper(s: &Scenario, recipe: &Recipe, release: &HelmRelease) {
    let mut values = recipe.manifest("release.yaml")["spec"]["values"].take();
    values["fullnameOverride"] = json!(null);
    release.change(json!({"chart": Flux::publish(s, "wrapper")["chart"], "values": values})).await_ready();
}

/// The UIDs, and the time of any deletion.
fn identities(s: &Scenario, objects: &str) -> String {
    s.kubectl(&format!("get {objects} -o jsonpath={{..metadata.uid}}{{..deletionTimestamp}}"))
}

#[test]
fn flux_moves_to_a_wrapper_in_place_and_then_tears_down() {
    let s = Flux::shared().scenario();
    let recipe = Recipe::prepare(&s, "Flux");
    let release = install_unwrapped(&s, &recipe);
    let before = identities(&s, "statefulsets,pvc");
    assert_eq!(before.split(' ').count(), 4);

    recipe.follow();
    switch_to_wrapper(&s, &recipe, &release);
    assert_eq!(identities(&s, "statefulsets,pvc"), before);

    release.delete().await_gone();
    recipe.assert_torn_down(&s.take_log());
}

#[test]
fn flux_deletes_the_charts_own_claim_if_the_wrapper_has_another_name() {
    let s = Flux::shared().scenario();
    let recipe = Recipe::prepare(&s, "Flux");
    let release = install_unwrapped(&s, &recipe);
    let before = identities(&s, "pvc/uploads");

    s.folder
        .write("wrapper/Chart.yaml", replaced(&s.folder.read("wrapper/Chart.yaml"), "\nname: shop", "\nname: wrapper"));
    recipe.follow();
    switch_to_wrapper(&s, &recipe, &release);
    assert!(!identities(&s, "pvc").contains(&before));
}

#[test]
fn argo_cd_runs_the_hooks_of_a_second_source() {
    let argo = ArgoCd::shared();
    let s = argo.scenario();
    let recipe = Recipe::prepare(&s, "Argo CD");
    assert_eq!(recipe.follow().stderr, "");
    let check =
        format!("render --check -c teardown.yaml --release demo --namespace {} - hooks/teardown.yaml", s.namespace);
    s.cli(&check).feed(s.helm("template demo ./shop").ok()).ok();

    // Both sources come from the test's own repository.
    let shown = recipe.manifest("application.yaml");
    let [chart, hooks] = items(&shown["spec"]["sources"]) else { panic!("{shown}") };
    let sources = vec![json!({"path": chart["chart"], "helm": chart["helm"]}), json!({"path": hooks["path"]})];
    let application = argo.application_of_folders(&s, sources);
    application.sync();
    recipe.await_claims();
    recipe.assert_torn_down(&application.delete(true).unwrap());
}
