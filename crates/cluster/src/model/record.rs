//! The record in which Helm stores a revision of a release.
//!
//! Mirrors <https://github.com/helm/helm/blob/v4.2.0/pkg/storage/driver/util.go>.

use std::{
    env,
    io::{BufReader, Read},
};

use anyhow::{Context, Result, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use flate2::read::GzDecoder;
use serde::Deserialize;
use serde_json::Value;
use yaml::words;

use super::live_object::{LiveObject, ReleaseName};
use crate::{
    client::{Cluster, Query, items, text},
    key::Key,
};

/// A record holds at most 1 MiB, which no real release unpacks to this much.
const MAX_UNPACKED_BYTES: u64 = 128 << 20;

/// What a record's labels say.
#[derive(Clone)]
pub struct RecordLabels<'s> {
    pub record: &'s LiveObject,
    pub release: ReleaseName,
    pub revision: u64,
    pub status: &'s str,
}

impl<'s> RecordLabels<'s> {
    /// `None` unless the object is a record.
    pub fn of(record: &'s LiveObject) -> Option<Self> {
        let is_storage = record.key.is("", "Secret") || record.key.is("", "ConfigMap");
        record.label("owner").filter(|owner| is_storage && *owner == "helm")?;
        Some(Self {
            record,
            release: ReleaseName::new(record.label("name")?, &record.key.namespace),
            revision: record.label("version")?.parse().ok()?,
            status: record.label("status").unwrap_or_default(),
        })
    }
}

#[derive(Deserialize)]
pub struct ReleaseRecord {
    pub name: String,
    pub namespace: String,
    #[serde(rename = "version")]
    pub revision: u64,
    pub info: ReleaseInfo,
    #[serde(default)]
    chart: StoredChart,
    /// The ordinary objects.
    #[serde(default)]
    pub manifest: String,
    hooks: Option<Vec<StoredHook>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ReleaseInfo {
    pub status: String,
    pub description: String,
    pub first_deployed: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct StoredChart {
    metadata: ChartMetadata,
    files: Option<Vec<StoredFile>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ChartMetadata {
    name: String,
    version: String,
}

#[derive(Deserialize)]
struct StoredFile {
    name: String,
    data: Option<String>,
}

#[derive(Deserialize)]
struct StoredHook {
    #[serde(default)]
    name: String,
    #[serde(default)]
    manifest: String,
    #[serde(default)]
    events: Value,
    #[serde(default)]
    last_run: Value,
}

impl ReleaseRecord {
    /// The kind of the records that the user's Helm reads.
    pub fn storage_kind() -> Result<&'static str> {
        match env::var("HELM_DRIVER").unwrap_or_default().as_str() {
            "" | "secret" | "secrets" => Ok("Secret"),
            "configmap" | "configmaps" => Ok("ConfigMap"),
            other => bail!("HELM_DRIVER is {other:?}, and only releases that are stored in the cluster can be read"),
        }
    }

    /// The newest revision, which is the one that Helm uninstalls, whatever its status.
    pub fn latest(cluster: &Cluster<'_>, release: &ReleaseName) -> Result<Option<Self>> {
        let records = list(cluster, &release.namespace, &format!("owner=helm,name={}", release.name))
            .with_context(|| format!("cannot read Helm's records in namespace {}", release.namespace))?;
        let latest = records.iter().filter_map(RecordLabels::of).max_by_key(|labels| labels.revision);
        latest.map_or(Ok(None), |labels| Self::read(cluster, &labels.record.key))
    }

    /// The same, with an error that helps to find a release which is not there.
    pub fn expect_latest(cluster: &Cluster<'_>, release: &ReleaseName) -> Result<Self> {
        if let Some(record) = Self::latest(cluster, release)? {
            return Ok(record);
        }
        let records = list(cluster, "", "owner=helm").or_else(|_| list(cluster, &release.namespace, "owner=helm"))?;
        let others: Vec<ReleaseName> = records.iter().filter_map(RecordLabels::of).map(|it| it.release).collect();
        let neighbours = others.iter().filter(|other| other.namespace == release.namespace).map(|it| it.name.as_str());
        let hint =
            match (others.iter().find(|other| other.name == release.name), words::nearest(&release.name, neighbours)) {
                (Some(namesake), _) => format!("there is one in namespace {}; see --namespace", namesake.namespace),
                (None, Some(nearest)) => format!("did you mean {nearest:?}?"),
                (None, None) => {
                    "see --namespace and $HELM_DRIVER. `leftovers` shows what an earlier uninstall has left".to_owned()
                }
            };
        bail!("{} has no Helm release {release}; {hint}", cluster.session.title())
    }

    pub fn read(cluster: &Cluster<'_>, key: &Key) -> Result<Option<Self>> {
        let Some(object) = cluster.get(key)? else { return Ok(None) };
        let record = Self::decode(text(&object["data"]["release"]), key.is("", "Secret"));
        record.map(Some).with_context(|| format!("{key} is not a record that Helm can read"))
    }

    /// The cause of a failure is left out, since it could quote a Secret of the release.
    fn decode(stored: &str, is_in_secret: bool) -> Option<Self> {
        let mut bytes = BASE64_STANDARD.decode(stored).ok()?;
        if is_in_secret {
            bytes = BASE64_STANDARD.decode(bytes).ok()?;
        }
        serde_json::from_reader(BufReader::new(GzDecoder::new(&bytes[..]).take(MAX_UNPACKED_BYTES))).ok()
    }

    /// Helm has deleted the objects, and was told to keep the history.
    pub fn is_uninstalled(&self) -> bool {
        self.info.status == "uninstalled"
    }

    /// As in `shop-1.2.0`.
    pub fn chart(&self) -> String {
        format!("{}-{}", self.chart.metadata.name, self.chart.metadata.version)
    }

    /// The manifests of all the hooks, as one stream.
    pub fn hooks(&self) -> String {
        self.hooks.iter().flatten().map(|hook| format!("---\n{}\n", hook.manifest)).collect()
    }

    /// The name of a post-delete hook that has not succeeded. Helm calls the release uninstalled all the same.
    pub fn failed_post_delete_hook(&self) -> Option<&str> {
        let mut hooks =
            self.hooks.iter().flatten().filter(|hook| items(&hook.events).any(|event| event == "post-delete"));
        hooks.find(|hook| hook.last_run["phase"] == "Failed").map(|hook| hook.name.as_str())
    }

    /// The files of the chart's `crds` folder. Those of its dependencies are not stored.
    pub fn definitions(&self) -> impl Iterator<Item = (&str, Vec<u8>)> {
        let files = self.chart.files.iter().flatten().filter(|file| file.name.starts_with("crds/"));
        files.filter_map(|file| Some((file.name.as_str(), BASE64_STANDARD.decode(file.data.as_ref()?).ok()?)))
    }
}

fn list(cluster: &Cluster<'_>, namespace: &str, labels: &str) -> Result<Vec<LiveObject>> {
    cluster.list_metadata(("", ReleaseRecord::storage_kind()?), Query { labels, ..Query::metadata_in(namespace) })
}
