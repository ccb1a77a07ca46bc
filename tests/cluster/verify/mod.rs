//! `verify`. It sees all that happens in a cluster, so each test has a control plane of its own.

mod failures;
mod findings;
mod operators;
mod refusals;
mod stages;

use std::process::Command;

use serde_json::Value;

use crate::{
    harness::{Plane, Scenario, definition, object},
    support::{Run, items, text, tool},
};

const RBAC: &str = "rbac.authorization.k8s.io/v1";
const KEEP: &str = "annotations: {helm.sh/resource-policy: keep}";

fn deployment(name: &str) -> String {
    object("apps/v1", "Deployment", name, "")
        + "spec:\n  selector: {matchLabels: {app: web}}\n  \
           template: {metadata: {labels: {app: web}}, spec: {containers: [{name: main, image: example.com/app}]}}\n"
}

fn alone(helm: &'static str) -> Scenario {
    let plane = Plane::start(true, &[]);
    plane.run_workloads();
    Scenario::on(plane, helm)
}

/// `verify` of the chart `shop`.
fn verify(s: &Scenario, flags: &str) -> Command {
    let mut command = s.cli(&format!("verify shop --context test {flags}"));
    command.env("HELM_BIN", tool(s.helm));
    command
}

#[track_caller]
fn report_of(command: &mut Command, code: i32) -> Value {
    serde_json::from_str(&command.args(["--format", "json"]).run().exits(code).stdout).unwrap()
}

/// The entries of one of the report's lists, each as `Kind name`, with `R` for the release.
fn names(report: &Value, key: &str) -> Vec<String> {
    assert!(report[key].is_array(), "{report:#}");
    let title = |entry: &Value| format!("{} {}", text(&entry["kind"]), text(&entry["name"]));
    items(&report[key]).iter().map(|entry| title(entry).replace(text(&report["release"]), "R")).collect()
}

fn remove_what_is_left(s: &Scenario, report: &Value) {
    items(&report["commands"]).iter().for_each(|command| drop(s.shell(text(command)).run().ok()));
}

fn namespaces(s: &Scenario) -> Vec<String> {
    s.plane.find("namespaces -l krm-teardown.dev/verify")
}

/// A hook that runs this script. `more` is further annotations, and `spec` further keys of the Job's.
fn hook(name: &str, event: &str, more: &str, spec: &str, script: &str) -> String {
    format!(
        "---\napiVersion: batch/v1\nkind: Job\nmetadata:\n  name: {name}\n  annotations: {{helm.sh/hook: {event}, {more}}}\n\
         spec:\n  backoffLimit: 0\n  {spec}\n  template:\n    spec:\n      restartPolicy: Never\n      \
         containers: [{{name: main, image: example.com/kubectl, command: [sh, -c, {script:?}]}}]\n"
    )
}
