//! What the hooks do under real Helm, on a real control plane.

mod adopt;
mod api_versions;
mod appliers;
mod argocd;
mod bad_day;
mod best_effort;
mod built_in_fields;
mod built_in_roles;
mod changes;
mod controllers;
mod destroy;
mod drain_volumes;
mod failed_install;
mod failures;
mod field_selectors;
mod foreign;
mod harmless_fixes;
mod harness;
mod in_use;
mod installed;
mod janitor;
mod keep_marks;
mod kubeconfigs;
mod kubectl_table;
mod leftovers;
mod lint_errors;
mod live_plan;
mod many_objects;
mod meant;
mod misspelt;
mod operators;
mod other_cluster;
mod overlays;
mod owner;
mod purge_flux;
mod recipes;
mod require_absent;
mod rights;
mod step_time;
#[path = "../support/mod.rs"]
mod support;
mod targets;
mod uninstall;
mod unused_crds;
mod values;
mod verify;
mod walkthroughs;

use harness::{Scenario, helm_release};

/// A chart that makes a tenant cluster, for which a ConfigMap stands, and its add-ons.
fn tenant_chart() -> String {
    let addon = |name| helm_release(&format!("{{{{ .Release.Name }}}}-{name}"), "{{ .Release.Name }}", "{}");
    format!("{CONTROL_PLANE}{}{}", addon("cilium"), addon("csi"))
}

const CONTROL_PLANE: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\n";

fn tenant_config() -> String {
    support::testdata("tenant-cluster/teardown.yaml")
}

/// How the log of a step that failed names an object.
fn remains(s: &Scenario, kind: &str, name: &str) -> String {
    format!("remains: {kind} {}/{name} ", s.namespace)
}
