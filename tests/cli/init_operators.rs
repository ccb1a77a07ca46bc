//! `init` on charts with CRDs, controllers and hand-written hooks.

use serde_json::{Value, json};

use crate::support::{Folder, Run, assert_has, documents, items, repository, testdata, text};

const MARK: &str = "  annotations: {helm.sh/resource-policy: keep}\n";
const ORDERS: &str = "{apiGroups: [shop.example.com], resources: [orders, depots], verbs: [update]}";

/// A controller with these cluster-wide rules.
fn controller(rules: &str) -> String {
    let rbac = "apiVersion: rbac.authorization.k8s.io/v1\nmetadata: {name: manager}";
    format!(
        "---\napiVersion: apps/v1\nkind: Deployment\nmetadata: {{name: manager}}\n\
         spec: {{template: {{spec: {{serviceAccountName: manager, containers: [{{name: a, image: a}}]}} }} }}\n\
         ---\nkind: ClusterRole\n{rbac}\nrules: [{rules}]\n\
         ---\nkind: ClusterRoleBinding\n{rbac}\nroleRef: {{kind: ClusterRole, name: manager}}\n\
         subjects: [{{kind: ServiceAccount, name: manager, namespace: '{{{{ .Release.Namespace }}}}'}}]\n"
    )
}

fn operator() -> String {
    testdata("unused-crds/manifests.yaml") + &controller(ORDERS)
}

/// Each step that is on, as its name and its kind.
fn steps(config: &str) -> Vec<String> {
    let spec = &documents(config)[0]["spec"];
    let title = |step: &Value| {
        let (name, keys) = step.as_object().unwrap().iter().next().unwrap();
        format!("{name} {}", text(&keys["kind"])).trim().to_owned()
    };
    items(&spec["preDelete"]).iter().chain(items(&spec["postDelete"])).map(title).collect()
}

#[test]
fn the_uninstall_is_refused_only_where_helm_would_destroy_users_objects() {
    let folder = Folder::new();
    let ran = folder.chart("shop", &operator().replace(MARK, "")).cli("init shop").run().exits(0);
    assert_has(&ran.stderr, &["[cascade-delete]"]);
    assert_eq!(steps(&ran.stdout), ["requireAbsent Depot", "requireAbsent Order", "requireAbsent Refund"]);
    assert_has(&folder.cli("lint shop").run().stdout, &["[missing-teardown]"]);
    folder.cli("chart shop").run().ok();
    assert!(!folder.cli("lint shop").run().ok().contains("[missing-teardown]"));

    let ran = folder.chart("kept", &operator()).cli("init kept").run().exits(0);
    assert_eq!(steps(&ran.stdout), ["deleteUnusedCRDs"]);
    assert!(!ran.stderr.contains("cascade-delete"));
}

#[test]
fn each_choice_can_be_turned_on_as_it_is_written() {
    let folder = Folder::new();
    let config = folder.chart("shop", &operator()).cli("init shop").run().ok();
    assert_has(&config, &["KEEP them", "REFUSE the uninstall", "DELETE them"]);
    for step in ["requireAbsent", "delete"] {
        let chosen = config.replace(&format!("# - {step}: "), &format!("- {step}: "));
        assert_eq!(steps(&chosen), [&format!("{step} Depot"), &format!("{step} Order"), "deleteUnusedCRDs"]);
        folder.write("shop/teardown.yaml", chosen).cli("chart shop").run().ok();
        assert_has(&folder.cli("lint shop").run().ok(), &["0 errors, 0 warnings"]);
    }
}

#[test]
fn a_kind_that_the_release_uses_itself_is_not_refused() {
    let own = "---\napiVersion: shop.example.com/v1\nkind: Depot\nmetadata: {name: main}\n";
    let config = Folder::new().chart("shop", &(operator().replace(MARK, "") + own)).cli("init shop").run().ok();
    assert_eq!(steps(&config), ["requireAbsent Order", "requireAbsent Refund"]);
    assert_has(&config, &["Only that mark can protect Depot"]);
}

#[test]
fn a_step_takes_only_the_names_that_the_controller_may_replace() {
    let rule = |rest: &str| format!("{{apiGroups: [apiregistration.k8s.io], resources: [apiservices], {rest}}}");
    let rules = [
        rule("verbs: [create]"),
        rule("verbs: [get, update], resourceNames: [v1.shop.example.com]"),
        rule("verbs: [get, patch], resourceNames: [v1beta1.metrics.k8s.io]"),
    ];
    let config = Folder::new().chart("shop", &controller(&rules.join(", "))).cli("init shop").run().ok();
    assert_eq!(documents(&config)[0]["spec"]["preDelete"][0]["delete"]["names"], json!(["v1.shop.example.com"]));
}

#[test]
fn an_archive_gets_the_same_config_and_nothing_is_written() {
    let folder = Folder::new();
    folder.chart("shop", &operator()).tool("helm", "package shop").run().ok();
    let ran = folder.cli("init shop-0.1.0.tgz").run().exits(0);
    assert_has(&ran.stderr, &["is an archive, so nothing is written"]);
    assert!(!folder.path("shop/teardown.yaml").exists() && !folder.path("teardown.yaml").exists());
    assert_eq!(ran.stdout, folder.cli("init shop").run().ok());
}

#[test]
fn crds_that_the_values_turn_off_are_pointed_out() {
    let template = format!("{{{{ if .Values.crds }}}}\n{}{{{{ end }}}}\n", testdata("unused-crds/manifests.yaml"));
    let folder = Folder::new();
    assert_has(&folder.chart("shop", &template).cli("init shop").run().stderr, &["a CRD that these values turn off"]);
    assert_eq!(steps(&folder.cli("init shop --set crds=true").run().ok()), ["deleteUnusedCRDs"]);
}

#[test]
fn adopt_is_named_only_for_hooks_that_it_can_convert() {
    let folder = Folder::new();
    folder.copy(&repository("testdata/walkthroughs/shop"), "script");
    assert_has(
        &folder.cli("init script").run().exits(0).stderr,
        &["`krm-teardown adopt script` turns them into steps"],
    );
    let program = "apiVersion: batch/v1\nkind: Job\nmetadata: {name: a, annotations: {helm.sh/hook: pre-delete}}\n\
                   spec: {template: {spec: {restartPolicy: Never, containers: [{name: a, image: a, command: [/sweep]}]} } }\n";
    let ran = folder.chart("program", &(program.to_owned() + "---\n" + &operator())).cli("init program").run().exits(0);
    assert_has(&ran.stderr, &["they cannot be turned into steps"]);
    assert!(!ran.stderr.contains("adopt") && ran.stdout.contains("REFUSE"), "{}", ran.both());
}

#[test]
fn a_crd_whose_name_follows_the_release_gets_no_step_that_would_guard_nothing() {
    let template = operator().replace(MARK, "").replace("shop.example.com", "{{ .Release.Name }}.example.com");
    let ran =
        Folder::new().chart("shop", &template.replace("[{{", "['{{").replace(".com]", ".com']")).cli("init shop").run();
    assert_has(&ran.stderr, &["[cascade-delete]"]);
    assert_eq!(ran.ok(), "");
}

#[test]
fn steps_that_do_not_fit_into_their_job_are_turned_off_without_trying_each() {
    // A long group fills the step list with fewer steps.
    let group = vec!["a".repeat(55); 4].join(".");
    let crd = |number| {
        format!(
            "---\napiVersion: apiextensions.k8s.io/v1\nkind: CustomResourceDefinition\n\
             metadata: {{name: k{number}s.{group}}}\n\
             spec: {{group: {group}, scope: Namespaced, names: {{plural: k{number}s, kind: K{number}}}}}\n"
        )
    };
    let folder = Folder::new();
    folder.chart("shop", &(0..400).map(crd).collect::<String>());
    let counting = format!("#!/bin/sh\necho >>'{}'\nexec helm \"$@\"\n", folder.path("runs").display());
    folder.write("counting-helm", counting).command("chmod", "+x counting-helm").run().ok();
    let config = folder.cli("init shop").env("HELM_BIN", folder.path("counting-helm")).run().ok();
    let (on, off) = (steps(&config).len(), config.matches("would refuse it: the step list").count());
    assert!(on > 100 && off > 0 && on + off == 400, "{on} on, {off} off");
    assert!(folder.read("runs").lines().count() < 50);
    folder.cli("chart shop").run().ok();
}
