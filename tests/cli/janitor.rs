//! A janitor's config and objects. What a sweep does is tested on the control plane.

use serde_json::Value;

use crate::support::{Folder, Ran, Run, assert_has, documents, replaced, testdata, text};

fn render(old: &str, new: &str) -> Ran {
    Folder::new().write("j.yaml", replaced(&testdata("janitor/teardown.yaml"), old, new)).cli("render -c j.yaml").run()
}

#[test]
fn it_is_bound_cluster_wide_only_when_asked_and_is_no_hook() {
    let kinds = |output: String| {
        assert!(!output.contains("\n    helm.sh/hook"));
        let place = |object: &Value| format!("{} {}", text(&object["kind"]), text(&object["metadata"]["namespace"]));
        documents(&output).iter().map(place).collect::<Vec<_>>()
    };
    assert_eq!(
        kinds(render("admin", "admin").ok()),
        ["ServiceAccount ops", "RoleBinding dev", "Role dev", "RoleBinding dev", "CronJob ops"]
    );
    assert_eq!(kinds(render("admin", "admin\n  clusterWide: true").ok())[1], "ClusterRoleBinding ");
}

#[test]
fn a_bad_config_is_refused_with_its_line() {
    for (old, new, cause) in [
        ("  namespace: ops\n", "", ":3: a janitor needs `metadata.namespace`"),
        ("0 0 * * *", "0 24 * * *", ":8: \"24\" is not a valid hour"),
        ("0 0 * * *", "daily", ":8: \"daily\" is not a schedule"),
        ("0 0 * * *", "0 22-2 * * *", ":8: \"22-2\" is a range that runs backwards; split it, as in `22-23,0-2`"),
        ("0 0 * * *", "@every 7d", ":8: \"7d\" is not a length of time for @every"),
        ("  namespaces", "  timeZone: Mars/Olympus\n  namespaces", ":9: \"Mars/Olympus\" is not a time zone"),
        ("  namespaces", "  timeZone: europe/oslo\n  namespaces", "did you mean Europe/Oslo?"),
        ("[dev]", "[]", ":9: the list of namespaces is empty"),
        ("[dev]", "['*']", ":9: \"*\" is not a valid namespace"),
        ("names: debug-keep, ", "", ":11: a rule must name something"),
        ("names: debug-keep", "names: []", ":11: a rule must name something"),
        ("names: debug-keep", "selector: {}", ":11: the selector is empty"),
        ("debug-*", "debug-'; reboot", ":12: \"debug-'; reboot\" is not a release's name"),
        ("ttl: 1h", "ttl: 1h30m", ":12: \"1h30m\" is not digits and one of"),
        ("  clusterRole: admin\n", "", ":7: `clusterRole` is required"),
    ] {
        assert_has(&render(old, new).exits(2).stderr, &[cause]);
    }
}

#[test]
fn plan_explains_it() {
    let plan = Folder::new().cli("plan").feed(testdata("janitor/teardown.yaml")).ok();
    assert_has(&plan, &["sweeps dev", "rule 2: named debug-*: after 1h", "ClusterRole admin in those namespaces only"]);
}
