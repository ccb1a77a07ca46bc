//! The chart that the scenarios install, and the data that it leaves.

use serde_json::Value;

use crate::{
    harness::{Scenario, claim, object},
    support::{Run, items, text},
};

/// A ConfigMap stands for the operator. The value `failsAt` names a Helm event at which a hook is refused.
pub const OPERATOR: &str = r#"
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ .Release.Name }}-operator
{{- with .Values.failsAt }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: refused
  annotations: {helm.sh/hook: {{ . }} }
data: {"not a key": ""}
{{- end }}
"#;

/// It can be deleted only while its operator exists.
const DATABASE: &str = r#"---
apiVersion: cassandra.datastax.com/v1beta1
kind: CassandraDatacenter
metadata:
  name: db
  labels: {example.com/release: {{ .Release.Name }} }
  annotations: {test/needs: {{ .Release.Name }}-operator}
  finalizers: [finalizer.cassandra.datastax.com]
"#;

pub const REQUIRE_NO_MICE: &str =
    "- requireAbsent: {apiVersion: example.com/v1, kind: Mouse, resource: mice, all: true}\n";

const PRE_DELETE_STEPS: &str = "\
- delete: {apiVersion: cassandra.datastax.com/v1beta1, kind: CassandraDatacenter, selector: example.com/release=$(release)}
- delete: {apiVersion: v1, kind: Secret, selector: example.com/release=$(release)}
";

pub const POST_DELETE: &str = "postDelete:
- delete: {apiVersion: v1, kind: PersistentVolumeClaim, selector: example.com/release=$(release)}
";

pub const CLAIM: &str = "persistentvolumeclaim/data";
pub const SECRET: &str = "secret/password";

/// Runs the command that `leftovers` gives for this stuck object.
#[track_caller]
pub fn take_way_out(s: &Scenario, namespace: &str, kind: &str, name: &str) {
    let printed = s.cli(&format!("leftovers -n {namespace} --format json")).run().exits(1).stdout;
    let report: Value = serde_json::from_str(&printed).unwrap();
    let entry = items(&report["stuck"]).iter().find(|entry| entry["kind"] == kind && entry["name"] == name);
    s.shell(text(&entry.unwrap_or_else(|| panic!("{printed}"))["command"])).run().ok();
}

pub fn template() -> String {
    format!("{OPERATOR}{DATABASE}")
}

/// A config that has only steps. `first_steps` go at the start of `preDelete`.
pub fn steps_after(first_steps: &str) -> String {
    format!("preDelete:\n{first_steps}{PRE_DELETE_STEPS}{POST_DELETE}")
}

pub fn steps() -> String {
    steps_after("")
}

/// Makes what the operator would, which Helm knows nothing of: a Secret for `preDelete`, and a claim for `postDelete`.
pub fn add_data(s: &Scenario, release: &str) {
    let labels = format!("{{example.com/release: {release}}}");
    s.apply(&(claim("data", &labels) + &object("v1", "Secret", "password", &format!("labels: {labels}"))));
}

pub fn add_mouse(s: &Scenario) {
    s.apply(&object("example.com/v1", "Mouse", "jerry", ""));
}

/// Checks which of `CLAIM` and `SECRET` are left. One that is being deleted counts as gone.
#[track_caller]
pub fn assert_data(s: &Scenario, expected: &[&str], log: &str) {
    let is_intact = |name: &&str| {
        let state = s.kubectl(&format!("get {name} --ignore-not-found -o jsonpath={{.kind}},{{..deletionTimestamp}}"));
        state.ends_with(',')
    };
    let left: Vec<&str> = [CLAIM, SECRET].into_iter().filter(is_intact).collect();
    assert_eq!(left, expected, "log:\n{log}");
}

#[track_caller]
pub fn assert_data_stays(s: &Scenario, log: &str) {
    assert_data(s, &[CLAIM, SECRET], log);
    assert!(!log.contains("Teardown complete"), "{log}");
}

#[track_caller]
pub fn assert_database_went_before_its_operator(s: &Scenario) {
    assert_eq!(s.take_events(), ["db: active, release present"]);
}

#[track_caller]
pub fn assert_no_right_stays(s: &Scenario, log: &str) {
    assert_eq!(s.bindings(), [""; 0], "log:\n{log}");
}

#[track_caller]
pub fn assert_nothing_of_ours_stays(s: &Scenario, log: &str) {
    assert_eq!(s.hook_objects(), [""; 0], "log:\n{log}");
}
