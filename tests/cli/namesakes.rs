//! Steps that would reach a release of the same name in another namespace.

use crate::{
    render,
    support::{Ran, assert_has},
};

const CLAIMS: &str = "apiVersion: v1, kind: PersistentVolumeClaim, allNamespaces: true";
const CLASSES: &str = "apiVersion: storage.k8s.io/v1, kind: StorageClass";
const CAUSE: &str = "a release of the same name in another";

fn step(name: &str, keys: &str) -> Ran {
    render(&format!("release: {{fullname: demo-shop}}\npostDelete:\n- {name}: {{{keys}}}"), "")
}

#[test]
fn a_delete_by_the_release_alone_is_refused() {
    for of in [CLAIMS, CLASSES] {
        for target in [
            "selector: {a: $(release)}",
            "selector: {a: $(fullname)}",
            "namePattern: data-$(release)-.+",
            "annotations: {a: $(release)}",
            "selector: a, where: {metadata.labels.b: $(release)}",
            "selector: 'a=$(release),b!=$(namespace)'",
            "selector: 'a=$(release),b notin ($(namespace))'",
            "selector: 'a=$(release),b in ($(namespace),other)'",
            "namePattern: '$(release)(-$(namespace))?'",
            "namePattern: 'a-$(release)|b-$(namespace)'",
            "selector: {a: $(release)}, annotations: {b: $$(namespace)}",
            "selector: {a: $(release)}, fieldSelector: 'metadata.name!=$(namespace)'",
        ] {
            let refusal = step("delete", &format!("{of}, {target}")).exits(2).stderr;
            assert_has(&refusal, &["teardown.yaml:9: ", CAUSE, "$(namespace)", "`includeForeign: true`"]);
            assert_eq!(step("delete", &format!("{of}, {target}, includeForeign: true")).exits(0).stderr, "");
        }
    }
    for name in ["deleteDataVolumes", "deleteHelmReleases"] {
        assert_has(&step(name, "allNamespaces: true, selector: {a: $(release)}").exits(2).stderr, &[CAUSE]);
    }
}

#[test]
fn a_target_that_pins_the_namespace_or_names_no_release_passes() {
    for target in [
        "selector: {a: $(release), b: $(namespace)}",
        "selector: {a: $(release)}, annotations: {b: $(namespace)}",
        "selector: {a: $(release)}, fieldSelector: metadata.namespace=$(namespace)",
        "namePattern: '$(namespace)-$(release)-(a|b)'",
        "names: [$(namespace)-$(release), fixed]",
        "selector: {a: demo}",
        "selector: {a: $(release)}, cluster: {secret: a}",
    ] {
        let stderr = step("delete", &format!("{CLAIMS}, {target}")).exits(0).stderr;
        assert!(!stderr.contains(CAUSE), "{target}: {stderr}");
    }
}

#[test]
fn names_fixed_namespaces_webhooks_and_api_services_get_a_warning() {
    for keys in [
        &format!("{CLASSES}, names: [$(release), $(namespace)-a]"),
        &format!("{CLAIMS}, names: [$(release)]"),
        &format!("{CLAIMS}, selector: {{a: $(release)}}, fieldSelector: metadata.namespace=ops"),
        "apiVersion: v1, kind: PersistentVolumeClaim, namespace: ops, selector: {a: $(release)}",
        "apiVersion: admissionregistration.k8s.io/v1, kind: MutatingWebhookConfiguration, selector: {a: $(release)}",
        "apiVersion: apiregistration.k8s.io/v1, kind: APIService, selector: {a: $(release)}",
    ] {
        assert_has(&step("delete", keys).exits(0).stderr, &["warning: ", CAUSE]);
        assert_eq!(step("delete", &format!("{keys}, includeForeign: true")).exits(0).stderr, "");
    }
}

#[test]
fn a_step_that_deletes_nothing_gets_a_warning_across_namespaces() {
    assert_has(&step("waitAbsent", &format!("{CLAIMS}, selector: {{a: $(release)}}")).exits(0).stderr, &[CAUSE]);
    assert_eq!(step("waitAbsent", &format!("{CLASSES}, selector: {{a: $(release)}}")).exits(0).stderr, "");
}

fn hook(kind: &str, name: &str) -> String {
    format!(
        "apiVersion: rbac.authorization.k8s.io/v1\nkind: {kind}\nmetadata:\n  name: {name}\n  \
         annotations: {{helm.sh/hook: pre-install}}\n"
    )
}

#[test]
fn a_leftover_hook_that_a_namesake_shares_gets_a_warning() {
    let warns = |keys: &str, hook: String| {
        render(&format!("postDelete:\n- deleteHookLeftovers: {{{keys}}}"), hook).exits(0).stderr.contains(CAUSE)
    };
    assert!(warns("", hook("ClusterRole", "demo-setup")));
    assert!(warns("", hook("ClusterRole", "demo-tenant-ab")));
    assert!(!warns("includeForeign: true", hook("ClusterRole", "demo-setup")));
    assert!(!warns("", hook("ClusterRole", "tenant-a:demo-setup")));
    assert!(!warns("", hook("Role", "demo-setup")));
}

#[cfg(feature = "tool-tests")]
#[test]
fn the_same_holds_in_a_chart() {
    use crate::support::{Folder, Run, teardown};
    let chart = |template: &str, step: &str| {
        let folder = Folder::new();
        folder.chart("shop", template).write("shop/teardown.yaml", teardown(&format!("postDelete:\n- {step}")));
        folder.cli("chart shop").run()
    };
    let by_helper = format!("delete: {{{CLASSES}, selector: {{a: $(include shop.fullname)}}}}");
    assert_has(&chart("", &by_helper).exits(2).stderr, &["shop/teardown.yaml:8: ", CAUSE]);
    let leftovers = |name| chart(&hook("ClusterRole", name), "deleteHookLeftovers").exits(0).stderr;
    assert_has(&leftovers("{{ .Release.Name }}-setup"), &["ClusterRole \"$(release)-setup\"", CAUSE]);
    assert!(!leftovers("{{ .Release.Name }}-{{ .Release.Namespace }}").contains(CAUSE));
}
