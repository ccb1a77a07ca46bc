//! The linter's table of built-in roles against the roles that the API server has.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{
    harness::{Plane, eventually},
    support::{CORRECT_SCRIPT, Folder, Run, correct_hook, items, replaced, text},
};

/// A command, and the verbs that it takes.
const COMMANDS: [(&str, &[&str]); 5] = [
    ("get TYPE a", &["get"]),
    ("get TYPE --watch", &["list", "watch"]),
    ("delete TYPE a --wait=false", &["delete"]),
    ("patch TYPE a -p {}", &["get", "patch"]),
    ("delete TYPE --all --wait=false", &["list", "delete"]),
];

fn allows(role: &Value, qualified: &str, verb: &str) -> bool {
    let (plural, group) = qualified.split_once('.').unwrap_or((qualified, ""));
    let has = |rule: &Value, key: &str, word: &str| items(&rule[key]).iter().any(|own| own == word);
    let mut rules = items(&role["rules"]).iter();
    rules.any(|rule| has(rule, "apiGroups", group) && has(rule, "resources", plural) && has(rule, "verbs", verb))
}

fn is_refused_by_lint(role: &str, command: &str) -> bool {
    let bound = replaced(&correct_hook(), "kind: Role, name: cleanup", &format!("kind: ClusterRole, name: {role}"));
    let hook = replaced(&bound, CORRECT_SCRIPT, &format!("kubectl {command}"));
    let report: Value = serde_json::from_str(&Folder::new().cli("lint --format json").feed(hook).stdout).unwrap();
    items(&report["findings"]).iter().any(|finding| text(&finding["rule"]) == "rbac-missing")
}

#[test]
fn view_edit_and_admin_allow_what_the_linter_says() {
    let plane = Plane::shared();
    let role = |name: &str| plane.api.get(&format!("/apis/rbac.authorization.k8s.io/v1/clusterroles/{name}")).unwrap();
    eventually("the roles are aggregated", || allows(&role("admin"), "pods", "get"));
    let types = plane.kubectl("api-resources --namespaced --verbs=list,delete -o name");
    // An operator may have added its own types to these roles, so the linter does not judge those.
    let custom = plane.find("customresourcedefinitions");
    let is_built_in = |qualified: &&str| !custom.contains(&format!("customresourcedefinition/{qualified}"));
    let types: Vec<&str> = types.lines().filter(is_built_in).collect();
    assert!(types.len() > 25, "{types:?}");
    let mut wrong = BTreeSet::new();
    for (name, role) in ["view", "edit", "admin"].map(|name| (name, role(name))) {
        for (qualified, (command, verbs)) in types.iter().flat_map(|qualified| COMMANDS.map(|row| (qualified, row))) {
            let command = command.replace("TYPE", qualified);
            if is_refused_by_lint(name, &command) == verbs.iter().all(|verb| allows(&role, qualified, verb)) {
                wrong.insert(format!("{name}: {command}"));
            }
        }
    }
    assert_eq!(wrong, BTreeSet::new());
}
