//! The commands that end a finding. Each works by itself: if a dead webhook would refuse it, it removes that first.

use anyhow::Result;
use serde_json::{Value, json};

use crate::{
    client::{Cluster, Session, items, quoted, quoted_json, text},
    model::{Graph, LiveObject, Webhook},
};

pub struct Commands<'a> {
    session: &'a Session<'a>,
    graph: &'a Graph<'a>,
    pub webhooks: Vec<Webhook>,
}

impl<'a> Commands<'a> {
    pub fn new(cluster: &'a Cluster<'a>, graph: &'a Graph<'a>) -> Result<Self> {
        let mut webhooks = Webhook::all(cluster, graph)?;
        // Only a write shows that a webhook with a URL is dead. The namespace controller has tried some.
        for namespace in graph.of_kind("", "Namespace").filter(|namespace| namespace.is_terminating()) {
            let whole = cluster.get(&namespace.key)?.unwrap_or_default();
            let failures = items(&whole["status"]["conditions"]).filter(|it| it["status"] == "True");
            let failures: String = failures.map(|condition| text(&condition["message"])).collect();
            for webhook in &mut webhooks {
                if failures.contains(&format!("failed calling webhook \"{}\"", webhook.name())) {
                    webhook.outage.get_or_insert_with(|| format!("it does not answer, says {}", namespace.key));
                }
            }
        }
        Ok(Self { session: &cluster.session, graph, webhooks })
    }

    /// The dead webhooks that would refuse an UPDATE or a DELETE of the object.
    pub fn refusing<'c>(&'c self, operation: &'c str, object: &'c LiveObject) -> impl Iterator<Item = &'c Webhook> {
        let place = (&*object.served, object.key.namespace.as_str());
        self.webhooks.iter().filter(move |webhook| webhook.refuses(operation, place, &object.labels, self.graph))
    }

    /// Takes the whole configuration, unless one of its other webhooks is alive.
    pub fn remove_webhook(&self, webhook: &Webhook) -> String {
        let key = &webhook.configuration;
        let (start, target) =
            (self.session.kubectl_line(""), quoted(&format!("{}/{}", key.kind.to_lowercase(), key.name)));
        if self.webhooks.iter().all(|other| other.configuration != *key || other.outage.is_some()) {
            return format!("{start} delete {target} --ignore-not-found");
        }
        let patch = json!({"webhooks": [{"name": webhook.name(), "$patch": "delete"}]});
        format!("{start} patch {target} --type=strategic -p {}", quoted_json(&patch))
    }

    /// `command`, after the removal of these webhooks.
    fn after<'c>(&self, webhooks: impl Iterator<Item = &'c Webhook>, command: String) -> String {
        let mut steps: Vec<String> = webhooks.map(|webhook| self.remove_webhook(webhook)).collect();
        steps.dedup();
        steps.push(command);
        steps.join(" && ")
    }

    /// Only reads, so no webhook is asked.
    pub fn describe(&self, object: &LiveObject) -> String {
        self.session.kubectl_on("describe", object)
    }

    /// Tidying up is no reason to remove a webhook whose pods may be restarting.
    pub fn delete(&self, object: &LiveObject) -> String {
        let gone = self.refusing("DELETE", object).filter(|webhook| webhook.is_service_gone);
        self.after(gone, format!("{} --ignore-not-found --wait=false", self.session.kubectl_on("delete", object)))
    }

    /// A list is a JSON patch, and a map a merge patch.
    pub fn patch(&self, object: &LiveObject, patch: &Value) -> String {
        let patch_type = if patch.is_array() { "json" } else { "merge" };
        let command =
            format!("{} --type={patch_type} -p {}", self.session.kubectl_on("patch", object), quoted_json(patch));
        self.after(self.refusing("UPDATE", object), command)
    }

    /// Leaves the object's other finalizers, and fails if the list has changed since it was read.
    pub fn remove_finalizers(&self, object: &LiveObject, finalizers: &[&str]) -> String {
        let mut operations = Vec::new();
        for (index, name) in
            object.finalizers.iter().enumerate().rev().filter(|(_, name)| finalizers.contains(&name.as_str()))
        {
            let path = format!("/metadata/finalizers/{index}");
            operations
                .extend([json!({"op": "test", "path": path, "value": name}), json!({"op": "remove", "path": path})]);
        }
        self.patch(object, &operations.into())
    }
}
