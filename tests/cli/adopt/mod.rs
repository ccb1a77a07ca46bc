//! `adopt`. That the old and the new hooks delete the same is tested on the control plane.

mod files;
mod interference;
mod pod;
mod reach;
mod scripts;
mod templates;

use serde_json::Value;

use crate::{
    indent,
    support::{Folder, Run, assert_has, documents},
};

const POD: &str = "restartPolicy: Never\ncontainers:\n- name: main\n  image: example.com/kubectl:1\n";

/// A pre-delete Job. `pod` is the start of its pod's spec, up to the container's command.
fn job_with(pod: &str, script: &str) -> String {
    format!(
        "apiVersion: batch/v1\nkind: Job\nmetadata:\n  name: cleanup\n  annotations:\n    helm.sh/hook: pre-delete\n\
         spec:\n  template:\n    spec:\n{}        command:\n        - sh\n        - -c\n        - |\n{}",
        indent(pod, 6),
        indent(script, 10)
    )
}

/// The script starts on line 18.
fn job(script: &str) -> String {
    job_with(POD, script)
}

fn chart(template: &str, values: &str) -> Folder {
    let folder = Folder::new();
    folder.chart("shop", template).write("shop/values.yaml", values);
    folder
}

#[track_caller]
fn adopted(folder: &Folder) -> Value {
    folder.cli("adopt shop").run().exits(0);
    folder.cli("chart shop --check").run().ok();
    documents(&folder.read("shop/teardown.yaml"))[0]["spec"].clone()
}

/// `expected` is YAML, without the core group's `apiVersion`.
#[track_caller]
fn assert_steps(spec: &Value, expected: &str) {
    let mut steps = spec["preDelete"].clone();
    for keys in steps.as_array_mut().unwrap().iter_mut().flat_map(|step| step.as_object_mut().unwrap().values_mut()) {
        keys.as_object_mut().unwrap().retain(|key, value| key != "apiVersion" || value != "v1");
    }
    assert_eq!(steps, documents(expected)[0]);
}

/// The account `ops`, and a Role for it.
fn rights(rules: &str) -> String {
    let object =
        |version, kind, rest| format!("---\napiVersion: {version}\nkind: {kind}\nmetadata:\n  name: ops\n{rest}");
    let binding = "roleRef:\n  kind: Role\n  name: ops\nsubjects:\n- kind: ServiceAccount\n  name: ops\n";
    let (rbac, rules) = ("rbac.authorization.k8s.io/v1", format!("rules: {rules}\n"));
    object("v1", "ServiceAccount", "") + &object(rbac, "Role", &rules) + &object(rbac, "RoleBinding", binding)
}

/// The checksum of each of the chart's files, hidden ones too.
fn snapshot(folder: &Folder) -> String {
    folder.command("sh", "-c").arg("find shop -type f | sort | xargs sha256sum").run().ok()
}

/// What `adopt` says of a hook that it can convert. Nothing is written.
#[track_caller]
fn differences(folder: &Folder) -> String {
    folder.cli("adopt shop --diff").run().exits(0).stderr
}

/// What `adopt` says of a hook that it leaves.
#[track_caller]
fn refusal(folder: &Folder) -> String {
    let before = snapshot(folder);
    let ran = folder.cli("adopt shop").run();
    assert_eq!(ran.code, 1, "{}\n{}", folder.read("shop/templates/main.yaml"), ran.stderr);
    assert_eq!(snapshot(folder), before);
    ran.stderr
}

#[track_caller]
fn assert_stays(folder: &Folder, line: usize, reason: &str) {
    assert_has(&refusal(folder), &[&format!("shop/templates/main.yaml:{line}: "), reason]);
}
