//! HelmCharts whose HelmRelease is gone. Flux leaves one when a HelmRelease is deleted while it is suspended.

use std::collections::HashSet;

use kube::types::HELM_RELEASE;

use super::{Finding, Survey};
use crate::key::Key;

pub fn left(survey: &Survey<'_>) -> Vec<Finding> {
    let graph = survey.graph;
    // A HelmRelease in any namespace may use a chart.
    if !graph.snapshot.covers(&Key::new(HELM_RELEASE.0, HELM_RELEASE.1, "", "")) {
        return Vec::new();
    }
    let used: HashSet<&String> = survey.helm_releases.values().flat_map(|helm_release| &helm_release.charts).collect();
    let mut findings = Vec::new();
    for chart in graph.of_kind("source.toolkit.fluxcd.io", "HelmChart") {
        let Key { namespace, name, .. } = &chart.key;
        // Flux names a HelmChart NAMESPACE-NAME, after its HelmRelease.
        let prefixes = name.match_indices('-').map(|(dash, _)| &name[..dash]);
        let homes: Vec<&str> = prefixes.filter(|prefix| graph.find(&Key::namespace(prefix)).is_some()).collect();
        let is_made_by_flux = chart.managers.iter().any(|manager| manager == "helm-controller") || !homes.is_empty();
        let is_declared = chart.helm_release.is_some() || chart.has_other_applier() || !chart.owners.is_empty();
        if is_made_by_flux
            && !is_declared
            && !chart.is_terminating()
            && !used.contains(&format!("{namespace}/{name}"))
            && survey.covers(homes.into_iter().chain([namespace.as_str()]))
        {
            findings.push(Finding::new(&chart.key, "its HelmRelease is gone", survey.commands.delete(chart)));
        }
    }
    findings
}
