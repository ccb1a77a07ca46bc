//! One object of a snapshot: its metadata, and the few other fields that tell whether Kubernetes will delete it.

use std::collections::BTreeMap;

use kube::{MARKER, helm, keep, syntax::VOLUME_PROTECTIONS, types::group_of};
use serde::Deserialize;
use yaml::words;

use crate::{client::ServedType, key::Key};

/// Has kubectl print a line for each object, with tabs between its fields.
pub const TEMPLATE: &str = "{range .items[*]}{.apiVersion}\t{.kind}\t{.metadata}\t{.spec.ttlSecondsAfterFinished}\t\
    {.status.active}\t{.status.succeeded}{.status.failed}\t{.spec.claimRef.uid}\t{.spec.persistentVolumeReclaimPolicy}{\"\\n\"}{end}";

/// Kubernetes clears these finalizers once other objects have gone.
const WAITING_FINALIZERS: [&str; 5] = [
    "kubernetes",
    "foregroundDeletion",
    "orphan",
    "customresourcecleanup.apiextensions.k8s.io",
    "batch.kubernetes.io/job-tracking",
];

/// The cluster's own controllers clear these finalizers after releasing a disk or a load balancer. Those controllers
/// outlive any release, and removing such a finalizer would leak the disk or load balancer.
const INFRASTRUCTURE_FINALIZERS: [&str; 8] = [
    "kubernetes.io/pv-controller",
    "*.volume.kubernetes.io/*",
    "*.storage.kubernetes.io/*",
    "external-attacher/*",
    "service.kubernetes.io/*",
    "*.k8s.aws/*",
    "networking.gke.io/*",
    "gke.networking.io/*",
];

fn is_of_infrastructure(finalizer: &str) -> bool {
    INFRASTRUCTURE_FINALIZERS.iter().any(|pattern| words::matches(pattern, finalizer))
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ListedMetadata {
    name: String,
    generate_name: String,
    namespace: String,
    uid: String,
    labels: BTreeMap<String, String>,
    annotations: BTreeMap<String, String>,
    deletion_timestamp: Option<String>,
    finalizers: Vec<String>,
    owner_references: Vec<OwnerReference>,
    managed_fields: Vec<ManagedFieldsEntry>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ManagedFieldsEntry {
    manager: String,
    time: String,
    subresource: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct OwnerReference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
}

pub struct LiveObject {
    pub key: Key,
    pub served: ServedType,
    pub uid: String,
    pub generate_name: String,
    pub labels: BTreeMap<String, String>,
    pub is_terminating: bool,
    /// The object has a keep mark, and is not a generated one, whose marks are for the teardown's own use.
    pub is_kept: bool,
    /// One of the ConfigMaps from which a generated Job learns what kind of uninstall it is part of.
    pub is_marker: bool,
    pub finalizers: Vec<String>,
    pub owners: Vec<OwnerReference>,
    /// The field manager of the earliest write that is on record.
    pub manager: Option<String>,
    /// The events for which the object is a Helm hook.
    pub hook_events: Vec<String>,
    /// A Job that has started, and that Kubernetes deletes some time after it has ended.
    pub expires: bool,
    /// A Job that has run, and has no pod running.
    pub has_ended: bool,
    /// For a PersistentVolume, the uid of its claim.
    pub claim: Option<String>,
    /// A PersistentVolume that is deleted after its claim.
    pub is_reclaimed: bool,
}

impl LiveObject {
    /// `None` if the line is not one of [`TEMPLATE`] for a type that `served` knows by group and kind.
    pub fn read(line: &str, served: impl Fn(&str, &str) -> Option<ServedType>) -> Option<Self> {
        let [api_version, kind, metadata, lifetime, active, ended, claim, policy, ..] =
            line.split('\t').collect::<Vec<_>>()[..]
        else {
            return None;
        };
        let mut metadata: ListedMetadata = serde_json::from_str(metadata).ok()?;
        let key = Key::new(group_of(api_version), kind, &metadata.namespace, &metadata.name);
        if key.is_namespace() && metadata.deletion_timestamp.is_some() {
            // A Namespace keeps this finalizer in `spec.finalizers`, which is not listed.
            metadata.finalizers.push("kubernetes".to_owned());
        }
        let annotation = |name: &str| metadata.annotations.get(name).map(String::as_str);
        let label = |name: &str| metadata.labels.get(name).map_or("", String::as_str);
        let writers = metadata.managed_fields.into_iter().filter(|writer| writer.subresource.is_empty());
        let (is_volume, is_active) = (key.is("", "PersistentVolume"), !matches!(active, "" | "0"));
        let is_generated = annotation(MARKER).is_some();
        Some(Self {
            served: served(&key.group, kind)?,
            is_terminating: metadata.deletion_timestamp.is_some(),
            is_kept: !is_generated && keep::MARKS.iter().any(|mark| mark.is_set_by(annotation(mark.key), label)),
            is_marker: is_generated && key.is("", "ConfigMap"),
            manager: writers.min_by(|a, b| a.time.cmp(&b.time)).map(|writer| writer.manager),
            hook_events: annotation(helm::HOOK).map(helm::words).unwrap_or_default(),
            expires: key.is("batch", "Job") && !lifetime.is_empty() && (is_active || !ended.is_empty()),
            has_ended: !is_active && !ended.is_empty(),
            claim: (is_volume && !claim.is_empty()).then(|| claim.to_owned()),
            is_reclaimed: is_volume && policy == "Delete",
            // Some aggregated APIs give none.
            uid: if metadata.uid.is_empty() { format!("{} {key}", key.group) } else { metadata.uid },
            generate_name: metadata.generate_name,
            labels: metadata.labels,
            finalizers: metadata.finalizers,
            owners: metadata.owner_references,
            key,
        })
    }

    /// The object's finalizers that belong to some operator, and not to Kubernetes or the cloud.
    pub fn operators_finalizers(&self) -> Vec<&str> {
        let is_the_clusters = |name: &&str| {
            WAITING_FINALIZERS.contains(name)
                || VOLUME_PROTECTIONS.iter().any(|(protection, _)| name == protection)
                || is_of_infrastructure(name)
        };
        self.finalizers.iter().map(String::as_str).filter(|name| !is_the_clusters(name)).collect()
    }

    pub fn needs_operator(&self) -> bool {
        !self.operators_finalizers().is_empty()
    }

    pub fn holds_infrastructure(&self) -> bool {
        self.finalizers.iter().any(|name| is_of_infrastructure(name))
    }

    /// A PersistentVolume that outlives its claim.
    pub fn is_retained(&self) -> bool {
        self.claim.is_some() && !self.is_reclaimed
    }

    /// The object's type, as in `deployments.apps`.
    pub fn type_name(&self) -> String {
        self.served.qualified()
    }
}
