//! The verdicts and refusals of `plan --installed`, `uninstall` and `leftovers`, against a fake API server.

mod fake_cluster;
mod hooks;
mod leftovers;
mod plan;
mod refusals;
mod stuck;

use fake_cluster::FakeCluster;
use serde_json::Value;

use crate::support::{Run, items, text};

const DEFINITION: &str = "CustomResourceDefinition widgets.example.com \
                          spec: {group: example.com, names: {kind: Widget, plural: widgets}}";
const KEEP: &str = "annotations: {helm.sh/resource-policy: keep}";

struct Report(Value);

impl Report {
    #[track_caller]
    fn of(cluster: &FakeCluster, words: &str, code: i32) -> Self {
        let ran = cluster.cli(&format!("{words} --format json")).run().exits(code);
        cluster.assert_only_read();
        Self(serde_json::from_str(&ran.stdout).unwrap())
    }

    /// The names in one of its lists, in order, without Helm's records.
    #[track_caller]
    fn in_order(&self, list: &str) -> Vec<&str> {
        let names = self.0[list].as_array().unwrap().iter().map(|entry| text(&entry["name"]));
        names.filter(|name| list == "stuck" || !name.starts_with("sh.helm.")).collect()
    }

    #[track_caller]
    fn names(&self, list: &str) -> Vec<&str> {
        let mut names = self.in_order(list);
        names.sort_unstable();
        names
    }

    #[track_caller]
    fn field(&self, list: &str, name: &str, key: &str) -> &str {
        let entry = items(&self.0[list]).iter().find(|entry| entry["name"] == name);
        text(&entry.unwrap_or_else(|| panic!("{name} is not in {list}: {:#}", self.0))[key])
    }
}

#[track_caller]
fn plan(cluster: &FakeCluster, code: i32) -> Report {
    Report::of(cluster, "plan --installed demo", code)
}

fn volume(name: &str, claim: &str, policy: &str) -> String {
    format!("PersistentVolume {name} spec: {{claimRef: {{uid: {claim}}}, persistentVolumeReclaimPolicy: {policy}}}")
}

/// A configuration whose one webhook has the Service `shop/hook`.
fn webhook(name: &str, operation: &str, resource: &str, more: &str) -> String {
    format!(
        "ValidatingWebhookConfiguration {name} webhooks: [{{name: {name}.example.com, sideEffects: None, \
         admissionReviewVersions: [v1], clientConfig: {{service: {{namespace: shop, name: hook}}}}, \
         rules: [{{apiGroups: ['*'], operations: [{operation}], resources: [{resource}]}}], {more}}}]"
    )
}
