//! Whether Flux manages a release.

use anyhow::Result;

use super::release::Release;
use crate::{
    client::Cluster,
    model::{Graph, HelmRelease},
};

/// The HelmRelease, in words. One that the labels name counts even if it is not here, since it may be in another cluster.
pub fn owner(release: &Release<'_>, graph: &Graph<'_>, cluster: &Cluster<'_>) -> Result<Option<String>> {
    let labelled = release.ordinary().find_map(|object| {
        let live = graph.find(&release.key_of(object));
        let label = |key: &str| object.label(key).text().or_else(|| live?.label(key));
        HelmRelease::named_by(label)
    });
    if let Some(key) = labelled {
        return Ok(Some(key.to_string()));
    }
    // After an upgrade by hand the labels are gone.
    let helm_releases = HelmRelease::all(cluster, graph)?;
    Ok(helm_releases
        .iter()
        .find(|it| it.stored_release.as_ref() == Some(release.stored_as))
        .map(|it| it.key.to_string()))
}
