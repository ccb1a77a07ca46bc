//! The admission webhooks of a cluster, and whether anything serves them.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::Result;
use k8s_openapi::{
    api::admissionregistration::v1::{RuleWithOperations, ValidatingWebhook, ValidatingWebhookConfiguration},
    apimachinery::pkg::apis::meta::v1::LabelSelector,
};
use kube::types::{ADMISSION_GROUP, RBAC_GROUP, WEBHOOK_KINDS};
use kube_core::{Selector, SelectorExt, Status};
use serde_json::{Value, json};

use super::graph::Graph;
use crate::{
    client::{Cluster, Discovery, Query, ServedType, items, unless},
    key::Key,
};

/// What is created for a hook's Job to run.
const HOOK_KINDS: [(&str, &str); 7] = [
    ("", "Pod"),
    ("batch", "Job"),
    ("", "ServiceAccount"),
    (RBAC_GROUP, "Role"),
    (RBAC_GROUP, "RoleBinding"),
    (RBAC_GROUP, "ClusterRole"),
    (RBAC_GROUP, "ClusterRoleBinding"),
];

pub struct Webhook {
    pub configuration: Key,
    /// A mutating webhook has all the fields that are read here.
    spec: ValidatingWebhook,
    /// `None` for a webhook with a URL.
    pub service: Option<Key>,
    pub is_service_gone: bool,
    /// Why the webhook does not answer, if that is known.
    pub outage: Option<String>,
}

impl Webhook {
    /// Those that the user may list.
    pub fn all(cluster: &Cluster<'_>, graph: &Graph<'_>) -> Result<Vec<Self>> {
        let mut webhooks = Vec::new();
        for kind in
            WEBHOOK_KINDS.into_iter().filter(|kind| !graph.namespaces_to_list((ADMISSION_GROUP, kind)).is_empty())
        {
            let read = |value: Value| {
                let value = json!({"metadata": value["metadata"], "webhooks": value["webhooks"]});
                serde_json::from_value::<ValidatingWebhookConfiguration>(value).ok()
            };
            for configuration in cluster.list_as((ADMISSION_GROUP, kind), Query::whole_in(""), read)? {
                let key = Key::new(ADMISSION_GROUP, kind, "", &configuration.metadata.name.unwrap_or_default());
                for spec in configuration.webhooks.unwrap_or_default() {
                    webhooks.push(Self::new(key.clone(), spec, graph));
                }
            }
        }
        // Many webhooks share one Service.
        let services: BTreeSet<Key> =
            webhooks.iter().filter(|it| !it.is_service_gone).filter_map(|it| it.service.clone()).collect();
        for service in services {
            if unless(has_no_endpoint(cluster, &service), Status::is_forbidden)? == Some(true) {
                for webhook in webhooks.iter_mut().filter(|it| it.service.as_ref() == Some(&service)) {
                    webhook.outage = Some(format!("its {service} has no ready pod"));
                }
            }
        }
        Ok(webhooks)
    }

    fn new(configuration: Key, spec: ValidatingWebhook, graph: &Graph<'_>) -> Self {
        let service = spec.client_config.service.as_ref().map(|it| Key::new("", "Service", &it.namespace, &it.name));
        let is_service_gone = service.as_ref().is_some_and(|service| graph.lacks(service));
        let outage = service.as_ref().filter(|_| is_service_gone).map(|service| format!("its {service} is gone"));
        Self { configuration, spec, service, is_service_gone, outage }
    }

    pub fn name(&self) -> &str {
        &self.spec.name
    }

    /// For one that does not answer.
    pub fn refusal(&self) -> String {
        format!("nothing answers for the webhook {}: {}", self.name(), self.outage.as_deref().unwrap_or_default())
    }

    /// Whether the webhook, once it does not answer, would keep Helm from starting a hook's Job. Its selectors are taken
    /// to hold, since they may in another namespace.
    pub fn may_refuse_a_hook(&self, discovery: &Discovery) -> bool {
        let mut types = HOOK_KINDS.iter().filter_map(|(group, kind)| discovery.find(group, kind));
        types.any(|of| self.is_strict_about("CREATE", of))
    }

    /// Whether a rule matches, and a request is refused unless the webhook answers.
    fn is_strict_about(&self, operation: &str, of: &ServedType) -> bool {
        let has = |list: &Option<Vec<String>>, word: &str| {
            list.iter().flatten().any(|own| own == word || own == "*" || own == "*/*")
        };
        let covers = |rule: &RuleWithOperations| {
            let other_scope = if of.namespaced { "Cluster" } else { "Namespaced" };
            has(&rule.operations, operation)
                && has(&rule.api_groups, of.group())
                && has(&rule.resources, &of.plural)
                && rule.scope.as_deref() != Some(other_scope)
        };
        self.spec.failure_policy.as_deref() != Some("Ignore")
            // No webhook is asked about the objects that configure admission.
            && of.group() != ADMISSION_GROUP
            && self.spec.rules.iter().flatten().any(covers)
    }

    /// Whether the webhook does not answer, and the API server therefore refuses this operation on an object with
    /// these labels. `matchConditions` are taken to hold.
    pub fn refuses(
        &self,
        operation: &str,
        (of, namespace): (&ServedType, &str),
        labels: &BTreeMap<String, String>,
        graph: &Graph<'_>,
    ) -> bool {
        let namespace_labels = if of.is("", "Namespace") {
            Some(labels)
        } else {
            graph.find(&Key::namespace(namespace)).map(|it| &it.labels)
        };
        self.outage.is_some()
            && self.is_strict_about(operation, of)
            && selects(&self.spec.object_selector, labels)
            && namespace_labels.is_none_or(|labels| selects(&self.spec.namespace_selector, labels))
    }
}

fn selects(selector: &Option<LabelSelector>, labels: &BTreeMap<String, String>) -> bool {
    Selector::try_from(selector.clone().unwrap_or_default()).is_ok_and(|selector| selector.matches(labels))
}

fn has_no_endpoint(cluster: &Cluster<'_>, service: &Key) -> Result<bool> {
    let labels = format!("kubernetes.io/service-name={}", service.name);
    let query = Query { labels: &labels, ..Query::whole_in(&service.namespace) };
    let slices = cluster.list(("discovery.k8s.io", "EndpointSlice"), query)?;
    if slices.iter().flat_map(|slice| items(&slice["endpoints"])).any(|it| it["conditions"]["ready"] != false) {
        return Ok(false);
    }
    Ok(cluster.get(service)?.is_some_and(|service| service["spec"]["type"] != "ExternalName"))
}
