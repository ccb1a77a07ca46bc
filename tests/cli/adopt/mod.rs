//! `adopt`. That the old and the new hooks delete the same is tested on the control plane.

mod files;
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

#[track_caller]
fn assert_stays(folder: &Folder, line: usize, reason: &str) {
    let before = folder.read("shop/templates/main.yaml");
    let ran = folder.cli("adopt shop").run();
    assert_eq!(ran.code, 1, "{before}\n{}", ran.stderr);
    assert_has(&ran.stderr, &[&format!("shop/templates/main.yaml:{line}: "), reason]);
    assert_eq!(folder.read("shop/templates/main.yaml"), before);
    assert!(!folder.path("shop/teardown.yaml").exists());
}
