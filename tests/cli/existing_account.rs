//! An existing ServiceAccount that belongs to the release is gone when the post-delete Job needs it.

use crate::{
    render,
    support::{Folder, Run, assert_has, teardown},
};

const STEP: &str = "- deleteDataVolumes: {names: [disk]}";
const GONE: [&str; 3] = ["ServiceAccount \"demo-ops\"", "before postDelete", "preDelete"];

/// The `metadata` of accounts that are not gone at post-delete, or that the Job does not use.
const HARMLESS: [&str; 6] = [
    "name: demo-other",
    "name: demo-ops, namespace: elsewhere",
    "name: demo-ops, annotations: {helm.sh/resource-policy: keep}",
    "name: demo-ops, annotations: {argocd.argoproj.io/sync-options: 'Prune=false, Delete=false'}",
    "name: demo-ops, annotations: {helm.sh/hook: post-delete}",
    "name: demo-ops, annotations: {argocd.argoproj.io/hook: PostDelete}",
];

fn account(metadata: &str) -> String {
    format!("---\napiVersion: v1\nkind: ServiceAccount\nmetadata: {{{metadata}}}\n")
}

fn spec(event: &str) -> String {
    format!("pod: {{serviceAccountName: $(release)-ops}}\n{event}:\n{STEP}")
}

#[test]
fn outside_a_chart_it_is_an_error_at_the_configs_line() {
    for metadata in ["name: demo-ops", "name: demo-ops, namespace: tenant-a"] {
        let ran = render(&spec("postDelete"), account(metadata)).exits(2);
        assert_has(&ran.stderr, &["error: teardown.yaml:7: "]);
        assert_has(&ran.stderr, &GONE);
        render(&spec("preDelete"), account(metadata)).ok();
    }
    for metadata in HARMLESS {
        render(&spec("postDelete"), account(metadata)).ok();
    }
    let kept_by_flux = account("name: demo-ops, annotations: {kustomize.toolkit.fluxcd.io/prune: disabled}");
    render(&format!("appliedBy: kubectl\n{}", spec("postDelete")), &kept_by_flux).ok();
    render(&format!("appliedBy: helm\n{}", spec("postDelete")), &kept_by_flux).exits(2);
}

fn chart(template: &str, spec: &str) -> Folder {
    let folder = Folder::new();
    folder.chart("shop", template).write("shop/teardown.yaml", teardown(spec)).cli("chart shop").run().ok();
    folder
}

/// Whether the chart renders, under Helm 3 and Helm 4 alike.
#[track_caller]
fn renders(folder: &Folder, flags: &str) -> bool {
    let [three, four] = ["helm3", "helm4"].map(|helm| {
        let ran = folder.tool(helm, &format!("template demo shop -n tenant-a {flags}")).run();
        if ran.code != 0 {
            assert_has(&ran.stderr, &GONE);
        }
        ran.code == 0
    });
    assert_eq!(three, four);
    three
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs helm")]
fn a_chart_fails_to_render_only_if_the_job_would_lack_its_account() {
    let own = account("name: '{{ tpl `{{ .Release.Name }}-ops` . }}', annotations: {{ .Values.missing }} ");
    assert!(!renders(&chart(&own, &spec("postDelete")), ""));
    assert!(renders(&chart(&own, &spec("preDelete")), ""));

    let optional = format!("# A comment.\n{}{{{{ if not .Values.external }}}}\n{own}{{{{ end }}}}", account("name: a"));
    let folder = chart(
        &optional,
        &format!("preDelete:\n{STEP}\npostDelete:\n- deleteDataVolumes: {{names: [a], unless: $(values.keep)}}"),
    );
    assert!(renders(&folder, ""));
    assert!(!renders(&folder, "--set teardown.serviceAccountName=demo-ops"));
    for value in ["external=true", "keep=true", "teardown.enabled=false"] {
        assert!(renders(&folder, &format!("--set teardown.serviceAccountName=demo-ops,{value}")), "{value}");
    }
    assert!(renders(&chart(&HARMLESS.map(account).concat(), &spec("postDelete")), ""));
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs helm")]
fn the_account_may_come_from_a_helper_a_library_or_a_list() {
    let own = account("name: demo-ops");
    let helpers = format!(
        "{{{{ define \"outer\" }}}}{{{{ include \"inner\" . }}}}{{{{ end }}}}{{{{ define \"inner\" }}}}\n{own}{{{{ end }}}}"
    );
    let list = "{apiVersion: v1, kind: List, items: [{apiVersion: \"v1\", kind: 'ServiceAccount', metadata: {name: demo-ops}}]}";
    for files in [
        [("templates/_more.tpl", helpers.as_str()), ("templates/all.yaml", "{{ include \"outer\" . }}")],
        [
            ("charts/lib/templates/_all.tpl", &helpers),
            ("templates/rbac/service-account.yaml", "{{ include \"outer\" . }}"),
        ],
        [("templates/NOTES.txt", &own), ("templates/all.yaml", list)],
    ] {
        let folder = chart("", &spec("postDelete"));
        folder.write("shop/charts/lib/Chart.yaml", "{apiVersion: v2, name: lib, version: 0.1.0, type: library}");
        for (path, text) in files {
            folder.write(&format!("shop/{path}"), text);
        }
        folder.cli("chart shop").run().ok();
        assert!(!renders(&folder, ""), "{files:?}");
    }
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs helm")]
fn a_subchart_checks_its_own_templates_and_the_check_changes_no_value() {
    let counter = "{{ $_ := set .Values \"count\" (add1 .Values.count) }}\n";
    let folder = Folder::new();
    folder.chart("shop", "").chart(
        "shop/charts/db",
        &(counter.to_owned() + &account("name: 'demo-ops', labels: {count: 'n{{ .Values.count }}'}")),
    );
    folder.write("shop/charts/db/teardown.yaml", teardown(&format!("postDelete:\n{STEP}")));
    folder.cli("chart shop/charts/db").run().ok();
    assert!(!renders(&folder, "--set db.teardown.serviceAccountName=demo-ops"));
    let output = folder.tool("helm4", "template demo shop --set db.teardown.serviceAccountName=other").run().ok();
    assert_has(&output, &["count: 'n1'"]);
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs helm")]
fn a_chart_without_accounts_gets_no_check() {
    let binding = "apiVersion: rbac.authorization.k8s.io/v1\nkind: RoleBinding\nmetadata: {name: a}\n\
                   subjects:\n- kind: ServiceAccount\n  name: demo-ops\n";
    let folder = chart(binding, &spec("postDelete"));
    folder.write("shop/.helmignore", "hidden.yaml\n").write("shop/templates/hidden.yaml", account("name: demo-ops"));
    folder.cli("chart shop --check").run().ok();
    assert!(!folder.read("shop/templates/teardown.yaml").contains("checkAccount"));
    assert!(renders(&folder, ""));
}
