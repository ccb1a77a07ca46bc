//! Flux's HelmReleases.

use anyhow::Result;
use kube::types::HELM_RELEASE;
use serde_json::Value;

use super::{graph::Graph, live_object::ReleaseName};
use crate::{
    client::{Cluster, Query, items, text},
    key::Key,
};

pub struct HelmRelease {
    pub key: Key,
    /// Its release, with the namespace of Helm's record. `None` if that is in another cluster.
    pub stored_release: Option<ReleaseName>,
    /// The `NAMESPACE/NAME` of each HelmChart that it uses.
    pub charts: Vec<String>,
    /// The message of its Ready condition, if its uninstall has failed.
    pub failure: Option<String>,
    pub has_hooks_disabled: bool,
}

impl HelmRelease {
    /// The HelmRelease that Flux's labels on an object name.
    pub fn named_by<'l>(label: impl Fn(&str) -> Option<&'l str>) -> Option<Key> {
        let (namespace, name) = (label("helm.toolkit.fluxcd.io/namespace")?, label("helm.toolkit.fluxcd.io/name")?);
        Some(Key::new(HELM_RELEASE.0, HELM_RELEASE.1, namespace, name))
    }

    /// Those that the snapshot has.
    pub fn all(cluster: &Cluster<'_>, graph: &Graph<'_>) -> Result<Vec<Self>> {
        let mut all = Vec::new();
        for namespace in graph.namespaces_to_list(HELM_RELEASE) {
            all.extend(cluster.list_as(HELM_RELEASE, Query::whole_in(namespace), |whole| Some(Self::new(&whole)))?);
        }
        Ok(all)
    }

    fn new(whole: &Value) -> Self {
        let (spec, status) = (&whole["spec"], &whole["status"]);
        let (namespace, name) = (text(&whole["metadata"]["namespace"]), text(&whole["metadata"]["name"]));
        let default_name =
            spec["targetNamespace"].as_str().map_or(name.to_owned(), |target| format!("{target}-{name}"));
        // Flux shortens a long name, and the history has the result.
        let release = status["history"][0]["name"].as_str().or(spec["releaseName"].as_str()).unwrap_or(&default_name);
        let storage = spec["storageNamespace"].as_str().unwrap_or(namespace);
        let reference = &spec["chartRef"];
        let referenced =
            format!("{}/{}", reference["namespace"].as_str().unwrap_or(namespace), text(&reference["name"]));
        let source_namespace = spec["chart"]["spec"]["sourceRef"]["namespace"].as_str().unwrap_or(namespace);
        let failed = items(&status["conditions"]).find(|it| it["type"] == "Ready" && it["reason"] == "UninstallFailed");
        Self {
            key: Key::new(HELM_RELEASE.0, HELM_RELEASE.1, namespace, name),
            stored_release: spec["kubeConfig"].is_null().then(|| ReleaseName::new(release, storage)),
            charts: vec![
                format!("{source_namespace}/{namespace}-{name}"),
                text(&status["helmChart"]).to_owned(),
                referenced,
            ],
            failure: failed.map(|condition| text(&condition["message"]).to_owned()),
            has_hooks_disabled: spec["uninstall"]["disableHooks"] == true,
        }
    }
}
