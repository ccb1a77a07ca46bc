//! Which permissions the guard asks for, and the keys that set it up. What it decides is tested on the control plane.

use serde_json::Value;

use crate::{
    render,
    support::{Folder, Run, assert_has, documents, items, of_kind, step_list_of, teardown, text, verdicts},
};

const PRE_DELETE: &str = "preDelete:\n- deleteDataVolumes: {selector: a=b}";
const POST_DELETE: &str = "postDelete:\n- deleteDataVolumes: {selector: a=b}";
const SERVES_FLUX: &str = "--api-versions helm.toolkit.fluxcd.io/v2";

/// Each permission to `get`, as `EVENT NAMESPACE RESOURCE`.
fn reads(output: &str) -> Vec<String> {
    let of_role = |role: &Value| {
        let (event, namespace) = (&role["metadata"]["annotations"]["helm.sh/hook"], &role["metadata"]["namespace"]);
        let rules = items(&role["rules"]).iter().filter(|rule| rule["verbs"][0] == "get");
        rules.map(|rule| [event, namespace, &rule["resources"][0]].map(text).join(" ")).collect::<Vec<_>>()
    };
    let mut reads: Vec<String> = documents(output).iter().flat_map(of_role).collect();
    reads.sort();
    reads
}

/// The charts `cli`, and `library`, which is the same as Flux sees it: Helm as a library has no commit.
fn charts(spec: &str) -> Folder {
    let folder = Folder::new();
    for name in ["cli", "library"] {
        folder.chart(name, "").write(&format!("{name}/teardown.yaml"), teardown(spec));
    }
    folder.cli("chart cli library").run().ok();
    let path = "library/templates/_krm-teardown-values.tpl";
    folder
        .write(path, crate::support::replaced(&folder.read(path), ".root.Capabilities.HelmVersion.GitCommit", "\"\""));
    folder
}

/// The output, which the linter must find to agree with its step lists.
fn template(folder: &Folder, words: &str) -> String {
    let output = folder.tool("helm4", &format!("template demo -n shop {words}")).run().ok();
    assert_eq!(verdicts(&folder.cli("lint --format json -").feed(&output).stdout), [""; 0], "{words}");
    output
}

#[test]
fn a_chart_asks_to_read_an_owner_only_where_that_can_help() {
    let folder = charts(&format!("{PRE_DELETE}\n{POST_DELETE}"));
    let elsewhere = "--set teardown.ownerNamespace=apps";
    for (words, expected) in [
        (format!("cli {SERVES_FLUX}"), None),
        ("library".to_owned(), None),
        (format!("library {SERVES_FLUX}"), Some("pre-delete shop helmreleases")),
        (format!("library {SERVES_FLUX} {elsewhere}"), Some("pre-delete apps helmreleases")),
        (format!("library {SERVES_FLUX} --set teardown.ownerNamespace=false"), None),
        (format!("cli {elsewhere}"), Some("pre-delete apps applications")),
        // A cluster without Argo CD may not have that namespace either.
        (format!("cli {elsewhere} --api-versions v1/ConfigMap"), None),
    ] {
        assert_eq!(reads(&template(&folder, &words)), Vec::from_iter(expected), "{words}");
    }
    let alone = template(&charts(POST_DELETE), &format!("library {SERVES_FLUX}"));
    assert_eq!(reads(&alone), ["post-delete shop helmreleases"]);
}

#[test]
fn outside_a_chart_it_takes_the_key() {
    let with = |key: &str| reads(&render(&format!("{key}\n{PRE_DELETE}"), "").ok());
    assert_eq!((with(""), with("ownerNamespace: false")), (vec![], vec![]));
    assert_eq!(with("ownerNamespace: apps"), ["pre-delete apps applications", "pre-delete apps helmreleases"]);
}

#[test]
fn values_override_the_keys_unless_they_are_locked() {
    let keys = format!("ownerNamespace: $(namespace)-apps\nwhenUnsure: run\n{PRE_DELETE}");
    let guard = |folder: &Folder, flags: &str| {
        let objects = documents(&template(folder, &format!("cli {flags}")));
        step_list_of(of_kind(&objects, "Job")[0]).lines().find(|line| line.contains("meant")).unwrap().to_owned()
    };
    let folder = charts(&keys);
    assert_eq!(guard(&folder, ""), "guard meant --ask applications --owner-namespace 'shop-apps' --when-unsure run");
    assert_eq!(guard(&folder, "--set teardown.ownerNamespace=false,teardown.whenUnsure=skip"), "guard meant");
    assert_has(&guard(&folder, "--set teardown.ownerNamespace=123"), &["--owner-namespace '123'"]);

    let locked = charts(&format!("lock: [ownerNamespace, whenUnsure]\n{keys}"));
    for (folder, value, cause) in [
        (&locked, "ownerNamespace=a", "teardown.ownerNamespace cannot be set"),
        (&locked, "whenUnsure=skip", "teardown.whenUnsure cannot be set"),
        (&folder, "ownerNamespace=true", "a namespace, or false"),
        (&folder, "ownerNamespace=a'b", "a namespace, or false"),
        (&folder, "whenUnsure=maybe", "teardown.whenUnsure"),
    ] {
        assert_has(
            &folder.tool("helm3", &format!("template cli --set teardown.{value}")).run().exits(1).stderr,
            &[cause],
        );
    }
}

#[test]
fn a_bad_key_is_an_error_at_its_line() {
    for key in ["ownerNamespace: true", "ownerNamespace: Flux_System", "ownerNamespace: [a]", "whenUnsure: yes"] {
        assert_has(&render(&format!("{key}\n{PRE_DELETE}"), "").exits(2).stderr, &["teardown.yaml:7: "]);
    }
}

#[test]
fn logs_are_not_asked_for_where_flux_can_be_the_installer() {
    let spec = format!("printLogs: true\n{PRE_DELETE}");
    let asks = |output: String| output.contains("helm.sh/hook-output-log-policy");
    let folder = charts(&spec);
    assert!(asks(template(&folder, "cli")) && !asks(template(&folder, "library")));
    assert!(asks(render(&spec, "").ok()) && !asks(render(&format!("ownerNamespace: a\n{spec}"), "").ok()));
}

#[test]
fn pre_delete_under_argo_cd_warns_without_either_key() {
    let warns =
        |spec: String| render(&format!("appliedBy: argocd\n{spec}"), "").exits(0).stderr.contains("ownerNamespace");
    assert!(warns(PRE_DELETE.to_owned()) && !warns(POST_DELETE.to_owned()));
    for key in ["ownerNamespace: argocd", "whenUnsure: run"] {
        assert!(!warns(format!("{key}\n{PRE_DELETE}")), "{key}");
    }
}
