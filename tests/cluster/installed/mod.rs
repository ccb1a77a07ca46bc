//! `plan --installed`, `uninstall` and `leftovers`. Their verdicts are tested against a fake server, in tests/cli.

mod leftovers;
mod plan;
mod uninstall;

use std::process::Command;

use serde_json::Value;

use crate::{
    harness::Scenario,
    support::{Run, items, text, tool},
};

/// A command in the scenario's namespace, with its Helm.
fn here(s: &Scenario, words: &str) -> Command {
    let mut command = s.cli(&format!("{words} -n {}", s.namespace));
    command.env("HELM_BIN", tool(s.helm));
    command
}

#[track_caller]
fn report(s: &Scenario, words: &str, code: i32) -> Value {
    serde_json::from_str(&here(s, &format!("{words} --format json")).run().exits(code).stdout).unwrap()
}

/// The entries of one of the report's lists, each as `Kind name`.
fn titles(report: &Value, list: &str) -> Vec<String> {
    items(&report[list]).iter().map(|entry| format!("{} {}", text(&entry["kind"]), text(&entry["name"]))).collect()
}

/// A kubeconfig, in the file `user`, for a new account of the scenario's namespace. The audit log has its calls.
fn add_user(s: &Scenario, binding: &str) {
    s.kubectl("create serviceaccount user");
    s.kubectl(&format!("create {binding} --serviceaccount={}:user", s.namespace));
    s.folder.write("user", s.plane.kubeconfig_with(s.kubectl("create token user").trim()));
}
