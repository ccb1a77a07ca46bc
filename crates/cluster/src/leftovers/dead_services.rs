//! Webhooks and APIServices that nothing serves.

use anyhow::Result;
use serde_json::Value;

use super::{Finding, Survey};
use crate::{
    client::{Query, items, text},
    key::Key,
    model::{LiveObject, Webhook},
};

const API_SERVICE: (&str, &str) = ("apiregistration.k8s.io", "APIService");

/// While there is one of these, no namespace can finish its deletion.
pub struct UnavailableApi<'a> {
    pub object: &'a LiveObject,
    service: Key,
    is_service_gone: bool,
    pub cause: String,
}

pub fn api_services<'a>(survey: &Survey<'a>) -> Result<Vec<UnavailableApi<'a>>> {
    let graph = survey.graph;
    if graph.namespaces_to_list(API_SERVICE).is_empty() {
        return Ok(Vec::new());
    }
    survey.cluster.list_as(API_SERVICE, Query::whole_in(""), |whole: Value| {
        let reference = &whole["spec"]["service"];
        let service = Key::new("", "Service", reference["namespace"].as_str()?, reference["name"].as_str()?);
        let is_service_gone = graph.lacks(&service);
        let down =
            items(&whole["status"]["conditions"]).find(|it| it["type"] == "Available" && it["status"] == "False");
        let cause = if is_service_gone { format!("its {service} is gone") } else { text(&down?["message"]).to_owned() };
        let object = graph.snapshot.objects.get(text(&whole["metadata"]["uid"]))?;
        Some(UnavailableApi { object, service, is_service_gone, cause })
    })
}

pub fn webhook_finding(survey: &Survey<'_>, webhook: &Webhook, effect: &str) -> Finding {
    let wait = if webhook.is_service_gone { "" } else { ". Remove it only if its server will not come back" };
    let reason = format!("{}{effect}{wait}", webhook.refusal());
    Finding::new(&webhook.configuration, reason, survey.commands.remove_webhook(webhook))
}

/// Those whose Service is gone.
pub fn left(survey: &Survey<'_>, unavailable: &[UnavailableApi<'_>]) -> Vec<Finding> {
    let is_asked_for = |service: &Key| survey.covers([service.namespace.as_str()]);
    let webhooks =
        survey.commands.webhooks.iter().filter(|it| it.is_service_gone && it.service.iter().all(is_asked_for));
    let apis = unavailable.iter().filter(|api| api.is_service_gone && is_asked_for(&api.service));
    let apis = apis.map(|api| Finding::new(&api.object.key, api.cause.clone(), survey.commands.delete(api.object)));
    webhooks.map(|webhook| webhook_finding(survey, webhook, "")).chain(apis).collect()
}
