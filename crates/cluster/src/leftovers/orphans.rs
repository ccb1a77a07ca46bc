//! Objects whose Helm release is gone: kept objects, hook objects and StatefulSets' claims.

use anyhow::Result;
use kube_core::Status;
use spec::hooks::HOOK_LABEL;
use yaml::words::count;

use super::{Finding, Survey};
use crate::{
    client::unless,
    model::{Cascade, ClaimUsers, LiveObject, ReleaseName, stem_of_claim},
};

pub fn left(survey: &Survey<'_>) -> Result<Vec<Finding>> {
    let (mut findings, mut claim_users) = (Vec::new(), ClaimUsers::new(survey.cluster));
    for object in survey.graph.objects() {
        let release_namespace = object.helm_release.as_ref().map(|release| release.namespace.as_str());
        // Controllers copy an owner's annotations, so an object with an owner is judged by that.
        if !survey.covers(release_namespace.into_iter().chain([object.key.namespace.as_str()]))
            || object.is_terminating()
            || object.has_other_applier()
            || object.label(HOOK_LABEL).is_some()
            || survey.graph.has_parent(object)
        {
            continue;
        }
        let Some(mut reason) = cause(survey, object)? else { continue };
        if object.key.is_claim()
            && unless(claim_users.of(&object.key), Status::is_forbidden)?.is_none_or(|it| !it.is_empty())
        {
            continue;
        }
        let along = Cascade::along_with(survey.graph, object);
        let along: Vec<_> = along.iter().filter(|other| !other.key.is_in_every_namespace()).collect();
        if let Some(example) = along.iter().find(|other| kube::holds_data(&other.key.kind)).or(along.first()) {
            reason += &format!(". Deleting it takes {} along, such as {}", count(along.len(), "object"), example.key);
        }
        findings.push(Finding::new(&object.key, reason, survey.commands.delete(object)));
    }
    // What holds others goes last.
    findings.sort_by_key(|finding| (finding.entry.key.cascades(), kube::holds_data(&finding.entry.key.kind)));
    Ok(findings)
}

/// Only what Helm itself has made counts. Argo CD and `helm template` copy a chart's labels and hook annotations too, but
/// add none of Helm's own, and write under another name.
fn cause(survey: &Survey<'_>, object: &LiveObject) -> Result<Option<String>> {
    let releases = &survey.releases;
    if let Some(release) = &object.helm_release {
        let how = if object.is_kept { "it was kept when" } else { "it stayed when" };
        return Ok(releases.is_gone(release).then(|| format!("{how} its Helm release {release} was uninstalled")));
    }
    if !object.hook_events.is_empty() {
        let is_helms = object.managers.iter().any(|manager| manager.contains("helm"));
        let is_left = is_helms && !releases.may_have_made(object) && !releases.has_stored(object)?;
        let release = object.instance().map_or(String::new(), |name| format!(" {name}"));
        return Ok(is_left
            .then(|| format!("it is a {} hook, and its Helm release{release} is gone", object.hook_events.join(","))));
    }
    if object.key.is_claim() && stem_of_claim(&object.key.name).is_some() && object.is_made_by_kubernetes() {
        return Ok(match object.instance().map(|name| ReleaseName::new(name, &object.key.namespace)) {
            Some(release) if !releases.is_gone(&release) => None,
            Some(release) => Some(format!("its StatefulSet is gone, and there is no Helm release {}", release.name)),
            None => Some("its StatefulSet is gone".to_owned()),
        });
    }
    Ok(None)
}
