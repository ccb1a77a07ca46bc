//! What is being deleted and does not go, in the order in which to end the causes: dead webhooks, APIs that are down,
//! finalizers, and last the Namespaces that wait for all those.

use anyhow::Result;
use kube_core::Status;
use serde_json::{Value, json};
use yaml::words::{count, listed};

use super::{
    Finding, Survey,
    dead_services::{UnavailableApi, webhook_finding},
    wedged,
};
use crate::{
    client::{items, text, unless},
    key::Key,
    model::{LiveObject, Users},
};

pub fn find(survey: &Survey<'_>, unavailable: &[UnavailableApi<'_>]) -> Result<Vec<Finding>> {
    let graph = survey.graph;
    let is_asked_for = |object: &&LiveObject| {
        let own = if object.key.is_namespace() { &object.key.name } else { &object.key.namespace };
        survey.covers(object.helm_release.iter().map(|it| it.namespace.as_str()).chain([own.as_str()]))
    };
    let (mut holders, mut held): (Vec<_>, Vec<_>) =
        graph.objects().filter(|it| it.is_terminating()).filter(is_asked_for).partition(|it| it.key.cascades());
    holders.sort_by_key(|holder| holder.key.is_namespace());
    // A dead webhook may have kept the content from being deleted at all.
    for holder in &holders {
        held.extend(content(survey, holder).filter(|object| !object.key.is_in_every_namespace()));
    }
    held.sort_by_key(|object| (kube::holds_data(&object.key.kind), &object.key));
    held.dedup_by_key(|object| &object.uid);

    let mut findings = Vec::new();
    for object in held.iter().chain(&holders) {
        let update = survey.commands.refusing("UPDATE", object).filter(|_| !object.finalizers.is_empty());
        let delete = survey.commands.refusing("DELETE", object).filter(|_| !object.is_terminating());
        for webhook in update.chain(delete) {
            let finding = webhook_finding(survey, webhook, &format!(". So {} cannot go", object.key));
            if !findings.iter().any(|known: &Finding| known.command == finding.command) {
                findings.push(finding);
            }
        }
    }
    if let Some(namespace) = holders.iter().find(|holder| holder.key.is_namespace()) {
        for api in unavailable {
            let reason = format!(
                "it is not available: {}. {} cannot go until it is mended or deleted",
                api.cause, namespace.key
            );
            findings.push(Finding::new(&api.object.key, reason, survey.commands.delete(api.object)));
        }
    }
    findings.extend(dead_conversions(survey, &holders)?);
    let mut users = Users::new(survey.cluster);
    for object in held {
        findings.extend(finalizers_of(survey, object, &mut users)?);
    }
    for holder in holders {
        findings.push(holder_finding(survey, holder)?);
    }
    findings.extend(wedged::helm_releases(survey));
    Ok(findings)
}

fn content<'a>(survey: &Survey<'a>, holder: &LiveObject) -> impl Iterator<Item = &'a LiveObject> {
    let dependents = survey.graph.dependents(holder).iter();
    dependents.filter(|(edge, _)| edge.is_containment()).map(|(_, object)| *object)
}

/// A CRD whose objects cannot be read holds every namespace that has some.
fn dead_conversions(survey: &Survey<'_>, holders: &[&LiveObject]) -> Result<Vec<Finding>> {
    let (graph, mut findings) = (survey.graph, Vec::new());
    for (name, cause) in &graph.snapshot.unlisted {
        let key = Key::definition(name);
        let matters = holders.iter().any(|holder| holder.key.is_namespace() || holder.key == key);
        if let Some(definition) = graph.find(&key).filter(|_| matters && !graph.snapshot.forbidden.contains(name))
            && survey.cluster.get(&key)?.and_then(|whole| conversion_service(&whole)).is_some_and(|it| graph.lacks(&it))
        {
            let reason = format!(
                "its objects cannot be read, since the Service that converts them is gone: {cause}. Without conversion, \
                 every version in the whole cluster has the same fields, so write to none but the stored one. Then run \
                 this again"
            );
            let patch = json!({"spec": {"conversion": {"strategy": "None", "webhook": null}}});
            findings.push(Finding::new(&key, reason, survey.commands.patch(definition, &patch)));
        }
    }
    Ok(findings)
}

fn conversion_service(definition: &Value) -> Option<Key> {
    let service = &definition["spec"]["conversion"]["webhook"]["clientConfig"]["service"];
    Some(Key::new("", "Service", service["namespace"].as_str()?, service["name"].as_str()?))
}

/// `None` if the object has no finalizer, or only waits for others that are reported.
fn finalizers_of(survey: &Survey<'_>, object: &LiveObject, users: &mut Users<'_>) -> Result<Option<Finding>> {
    if object.is_terminating()
        && let Some(finding) = wedged::way_out(survey, object)
    {
        return Ok(Some(finding));
    }
    let since = object.deleted_at.as_ref().map_or(String::new(), |time| format!(", since {time}"));
    let finalizers = object.operators_finalizers();
    let finding = if object.holds_infrastructure() {
        let finalizers = listed(&object.finalizers);
        let reason = format!(
            "held by {finalizers}{since}. The cluster has yet to release its disk or load balancer, which \
             would leak if those were removed"
        );
        Finding::new(&object.key, reason, survey.commands.describe(object))
    } else if !finalizers.is_empty() {
        let reason = format!(
            "held by {}{since}. If its operator is gone for good, skip the operator's clean-up",
            listed(&finalizers)
        );
        Finding::new(&object.key, reason, survey.commands.remove_finalizers(object, &finalizers))
    } else if object.key.is_claim() && object.is_terminating() {
        let users = unless(users.of(&object.key), Status::is_forbidden)?.unwrap_or_default();
        let Some(user) = users.iter().find(|user| user.key.is("", "Pod")) else { return Ok(None) };
        // A running pod is someone's to stop.
        let pod = survey.graph.find(&user.key).filter(|pod| !pod.is_terminating());
        let command =
            pod.map(|pod| if user.is_finished { survey.commands.delete(pod) } else { survey.commands.describe(pod) });
        Finding::new(&object.key, format!("deleted{since}, and held until {} has gone", user.key), command)
    } else {
        return Ok(None);
    };
    Ok(Some(finding))
}

fn holder_finding(survey: &Survey<'_>, holder: &LiveObject) -> Result<Finding> {
    let mut reason = format!("Terminating since {}", holder.deleted_at.as_deref().unwrap_or_default());
    let content: Vec<&LiveObject> = content(survey, holder).collect();
    if let Some(first) = content.first() {
        reason += &format!("; it waits for {}, such as {}", count(content.len(), "object"), first.key);
    }
    let whole = survey.cluster.get(&holder.key)?.unwrap_or_default();
    let failures = items(&whole["status"]["conditions"])
        .filter(|it| it["status"] == "True" && text(&it["type"]).ends_with("Failure"));
    reason.extend(failures.map(|condition| format!("; {}", text(&condition["message"]))));
    let finalizers = holder.operators_finalizers();
    if finalizers.is_empty() {
        return Ok(Finding::new(&holder.key, reason, None));
    }
    reason += &format!("; it is itself held by {}", listed(&finalizers));
    Ok(Finding::new(&holder.key, reason, survey.commands.remove_finalizers(holder, &finalizers)))
}
