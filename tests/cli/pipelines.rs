//! `existingHooks`, in `render` and in every host.

use serde_json::Value;

use crate::{
    example_manifests,
    hosts::HOSTS,
    render, resource_list,
    support::{Folder, Run, assert_has, correct_hook, documents, items, name_of, of_kind, replaced, teardown},
};

/// One fault with a safe fix, and one with an unsafe fix.
fn faulty() -> String {
    replaced(&correct_hook(), "hook-creation,hook-succeeded\nrules", "hook-creation\nrules").replace(", delete]", "]")
}

/// The role gets the missing verb only for the name that the script uses.
fn mended() -> String {
    let rule = "- apiGroups: [\"\"]\n  resources: [configmaps]\n  verbs: [delete]\n  resourceNames: [state]\n";
    replaced(&correct_hook(), ", delete]\n", &format!("]\n{rule}"))
}

fn with(mode: &str) -> String {
    format!("appliedBy: helm\nexistingHooks: {mode}")
}

#[test]
fn each_mode_does_what_it_says() {
    let fixed = render(&with("fix"), faulty()).exits(0);
    assert_eq!(fixed.stdout, correct_hook().replace(", delete]", "]"));
    assert_has(
        &fixed.stderr,
        &["info[leftover]: <stdin>:17: fixed: add hook-succeeded", "warning[rbac-missing]: <stdin>:59:"],
    );
    assert_eq!(render(&with("fixAll"), faulty()).ok(), mended());
    assert_eq!(render(&with("check"), faulty()).exits(1).stdout, "");
    assert_eq!(render(&with("check"), correct_hook()).ok(), correct_hook());
    let ignored = render(&with("ignore"), faulty()).exits(0);
    assert_eq!((ignored.stdout, ignored.stderr.as_str()), (faulty(), ""));
}

#[test]
fn remove_takes_only_the_delete_hooks() {
    let shared = "---\napiVersion: v1\nkind: Secret\nmetadata: {name: a, annotations: {helm.sh/hook: 'pre-install,post-delete'}}\n";
    let output = render(&with("remove"), format!("{}---\n{}{shared}", example_manifests(), correct_hook())).ok();
    assert_eq!(output, example_manifests() + &shared.replace(",post-delete", ""));
}

#[test]
fn a_line_is_the_inputs_after_a_fix_has_added_lines_above_it() {
    let input = replaced(&faulty(), "    helm.sh/hook-delete-policy: before-hook-creation\n", "");
    assert_has(&render(&with("fix"), input).stderr, &["warning[rbac-missing]: <stdin>:58:"]);
}

#[test]
fn with_no_config_the_function_fixes_and_reports_each_fix() {
    let input = resource_list(&faulty(), "");
    let output = Folder::new().cli("").feed(&input).ok();
    let list = &documents(&output)[0];
    let results: Vec<(&Value, &Value)> =
        items(&list["results"]).iter().map(|result| (&result["tags"]["rule"], &result["severity"])).collect();
    assert_eq!(
        serde_json::json!(results),
        serde_json::json!([["leftover", "info"], ["rbac-missing", "warning"], ["runs-on-apply", "warning"]])
    );
    assert_eq!(list["results"][0]["resourceRef"]["kind"], "Role");
    assert!(output.starts_with(&resource_list(&correct_hook().replace(", delete]", "]"), "")));
    assert_eq!(Folder::new().cli("").feed(&output).ok(), output);
}

#[test]
#[cfg_attr(not(feature = "tool-tests"), ignore = "needs kpt and kustomize")]
fn every_host_fixes_checks_and_removes() {
    for host in HOSTS {
        let run = |mode: &str| {
            host.run(&Folder::new(), &format!("{}---\n{}", faulty(), example_manifests()), &teardown(&with(mode)))
        };
        assert_eq!(
            of_kind(&documents(&run("fixAll").ok()), "Role"),
            of_kind(&documents(&mended()), "Role"),
            "{host:?}"
        );
        assert_has(&run("check").exits(1).stderr, &["rbac-missing", "may not delete"]);
        assert!(documents(&run("remove").ok()).iter().all(|object| name_of(object).starts_with("demo-")), "{host:?}");
    }
}
