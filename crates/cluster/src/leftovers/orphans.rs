//! Objects whose Helm release is gone: kept objects, hook objects and StatefulSets' claims.

use anyhow::Result;
use kube_core::Status;
use spec::hooks::HOOK_LABEL;
use yaml::words::{count, listed};

use super::{Finding, Survey};
use crate::{
    client::unless,
    model::{Cascade, LiveObject, ReleaseName, Users, stem_of_claim},
};

pub fn left(survey: &Survey<'_>) -> Result<Vec<Finding>> {
    let (mut findings, mut users) = (Vec::new(), Users::new(survey.cluster));
    for object in survey.graph.objects() {
        let release_namespace = object.helm_release.as_ref().map(|release| release.namespace.as_str());
        // Controllers copy an owner's annotations, so an object with an owner is judged by that.
        if survey.covers(release_namespace.into_iter().chain([object.key.namespace.as_str()]))
            && !object.is_terminating()
            && object.label(HOOK_LABEL).is_none()
            && !survey.graph.has_parent(object)
            && let Some(reason) = cause(survey, object)
            && !is_in_use(survey, object, &mut users)?
        {
            findings.push(finding(survey, object, reason));
        }
    }
    // What holds others goes last.
    findings.sort_by_key(|finding| (finding.entry.key.cascades(), kube::holds_data(&finding.entry.key.kind)));
    Ok(findings)
}

/// A workload that is itself left does not count. If the workloads cannot be listed, one may use the object.
fn is_in_use(survey: &Survey<'_>, object: &LiveObject, users: &mut Users<'_>) -> Result<bool> {
    if object.key.is_namespace() {
        return Ok(survey.releases.has_any_in(&object.key.name));
    }
    let Some(users) = unless(users.of(&object.key), Status::is_forbidden)? else { return Ok(true) };
    let snapshot = survey.graph.snapshot;
    for user in users.iter().filter(|user| !user.is_finished) {
        let root = snapshot.objects.get(&user.uid).and_then(|user| snapshot.lineage(user).last());
        if root.and_then(|root| cause(survey, root)).is_none() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// No command deletes a Namespace or CRD that may hold other people's objects.
fn finding(survey: &Survey<'_>, object: &LiveObject, reason: String) -> Finding {
    let mut along = Cascade::along_with(survey.graph, object);
    along.retain(|other| !other.key.is_in_every_namespace());
    let unlisted = survey.graph.snapshot.unlisted_within(&object.key);
    let warning = match along.iter().find(|other| kube::holds_data(&other.key.kind)).or(along.first()) {
        Some(example) => format!("Deleting it takes {} along, such as {}", count(along.len(), "object"), example.key),
        None if !unlisted.is_empty() => {
            format!("Deleting it takes its {} along, which cannot be listed", listed(&unlisted))
        }
        None => return Finding::new(&object.key, reason, survey.commands.delete(object)),
    };
    let command = if object.key.cascades() { survey.commands.describe(object) } else { survey.commands.delete(object) };
    Finding::new(&object.key, format!("{reason}. {warning}"), command)
}

/// Only what Helm itself has made counts. Argo CD and `helm template` copy a chart's labels and hook annotations too, but
/// add none of Helm's own, and write under another name.
fn cause(survey: &Survey<'_>, object: &LiveObject) -> Option<String> {
    let releases = &survey.releases;
    if object.has_other_applier() {
        return None;
    }
    if let Some(release) = &object.helm_release {
        let how = if object.is_kept { "it was kept when" } else { "it stayed when" };
        return releases.is_gone(release).then(|| format!("{how} its Helm release {release} was uninstalled"));
    }
    if !object.hook_events.is_empty() {
        let is_left = object.is_written_by_helm() && !releases.may_have_made(object) && !releases.has_stored(object);
        let release = object.instance().map_or(String::new(), |name| format!(" {name}"));
        let events = object.hook_events.join(",");
        return is_left.then(|| format!("it is a {events} hook, and its Helm release{release} is gone"));
    }
    if !object.key.is_claim() || stem_of_claim(&object.key.name).is_none() || !object.is_made_by_kubernetes() {
        return None;
    }
    match object.instance().map(|name| ReleaseName::new(name, &object.key.namespace)) {
        Some(release) if !releases.is_gone(&release) => None,
        Some(release) => Some(format!("its StatefulSet is gone, and there is no Helm release {}", release.name)),
        None => Some("its StatefulSet is gone".to_owned()),
    }
}
