//! The teardown's own objects: its markers, Jobs and rights, and what a killed command has left.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use kube::types::RBAC_GROUP;
use spec::hooks::{HOOK_LABEL, MARKER_LABEL, Marker};

use super::{Finding, Survey};
use crate::{
    client::{LOCK_PREFIX, Query, is_renewed, status_of, text},
    model::LiveObject,
};

pub fn left(survey: &Survey<'_>) -> Result<Vec<Finding>> {
    let is_own = |object: &&LiveObject| {
        // Helm's annotations say whose a marker is, and then it is judged like any other object.
        let is_marker = object.label(MARKER_LABEL).is_some() && object.helm_release.is_none();
        (object.label(HOOK_LABEL).is_some() || is_marker) && object.owners.is_empty() && !object.is_terminating()
    };
    let homes = homes_of_rights(survey)?;
    let home = |object: &LiveObject| homes.get(&object.key.name).unwrap_or(&object.key.namespace).clone();
    let mut own: Vec<&LiveObject> = survey.graph.objects().filter(is_own).collect();
    own.retain(|object| survey.covers([home(object).as_str(), &object.key.namespace]));
    let (busy, unfinished) = activity(survey, &own)?;
    // Rights go first.
    own.sort_by_key(|object| !object.key.is_binding());

    let prefixes = live_prefixes(survey);
    let mut findings = Vec::new();
    for object in own.into_iter().filter(|object| !busy.contains(&home(object))) {
        let reason = match object.label(HOOK_LABEL) {
            Some("plan") => "a `plan --live` that was killed has left it",
            Some("lock") => "no command holds this lock any more",
            Some("destroy") => "a `destroy` has not finished. Run that again, or delete its note",
            _ if !prefixes.iter().any(|it| object.key.name.starts_with(it)) && !survey.releases.has_stored(object) => {
                "its teardown's release is gone"
            }
            _ if object.key.is_binding() && !unfinished.contains(&home(object)) => {
                "it gives rights to a Job that is not running"
            }
            _ => continue,
        };
        findings.push(Finding::new(&object.key, reason, survey.commands.delete(object)));
    }
    Ok(findings)
}

/// The namespace of the Job that each generated binding is for, by the binding's name, which its role shares.
fn homes_of_rights(survey: &Survey<'_>) -> Result<HashMap<String, String>> {
    let mut homes = HashMap::new();
    for of in [(RBAC_GROUP, "ClusterRoleBinding"), (RBAC_GROUP, "RoleBinding")] {
        for namespace in survey.graph.namespaces_to_list(of) {
            for binding in survey.cluster.list(of, Query { labels: HOOK_LABEL, ..Query::whole_in(namespace) })? {
                let home = text(&binding["subjects"][0]["namespace"]);
                let names = [&binding["metadata"]["name"], &binding["roleRef"]["name"]];
                homes.extend(names.map(|name| (text(name).to_owned(), home.to_owned())));
            }
        }
    }
    Ok(homes)
}

/// The namespaces in which a command or a pod is at work, and those with a Job that has not ended.
fn activity(survey: &Survey<'_>, own: &[&LiveObject]) -> Result<(HashSet<String>, HashSet<String>)> {
    let (cluster, mut busy, mut unfinished) = (survey.cluster, HashSet::new(), HashSet::new());
    for key in own.iter().map(|object| &object.key) {
        if key.name.starts_with(LOCK_PREFIX)
            && let Some(seen) = cluster.get(key)?
            && is_renewed(cluster, key, &seen)?
        {
            busy.insert(key.namespace.clone());
        } else if key.is("batch", "Job")
            && let Some((job, pods)) = cluster.inspect(key)?
            && status_of(&job).is_none()
        {
            unfinished.insert(key.namespace.clone());
            busy.extend(pods.iter().any(|pod| pod["status"]["phase"] == "Running").then(|| key.namespace.clone()));
        }
    }
    Ok((busy, unfinished))
}

/// What the names start with of the teardowns whose release is there, under any applier. Each has a hash of its own.
fn live_prefixes<'a>(survey: &Survey<'a>) -> Vec<&'a str> {
    let (key, value) = Marker::Live.label();
    let markers = survey.graph.of_kind("", "ConfigMap").filter(|marker| {
        marker.label(key) == Some(value) && !marker.helm_release.as_ref().is_some_and(|it| survey.releases.is_gone(it))
    });
    markers.filter_map(|marker| marker.key.name.strip_suffix(Marker::Live.ending())).collect()
}
