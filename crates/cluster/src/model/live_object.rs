//! One object of a cluster: its metadata, and the few other fields that tell whether Kubernetes will delete it.

use std::{collections::BTreeMap, fmt, rc::Rc};

use kube::{MARKER, Object, helm, keep};
use serde::Deserialize;
use serde_json::Value;

use crate::{client::ServedType, key::Key};

pub const TRACKING_ID: &str = "argocd.argoproj.io/tracking-id";

/// An object as the API server sends it. Mostly that is only its metadata.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Listed {
    metadata: ListedMetadata,
    spec: Value,
    status: Value,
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
    time: Option<String>,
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

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ReleaseName {
    pub name: String,
    pub namespace: String,
}

impl ReleaseName {
    pub fn new(name: &str, namespace: &str) -> Self {
        Self { name: name.to_owned(), namespace: namespace.to_owned() }
    }
}

impl fmt::Display for ReleaseName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} in namespace {}", self.name, self.namespace)
    }
}

pub struct LiveObject {
    pub key: Key,
    pub served: Rc<ServedType>,
    /// Some aggregated APIs give none. Then this is made of the key, and holds a space.
    pub uid: String,
    pub generate_name: String,
    pub labels: BTreeMap<String, String>,
    pub deleted_at: Option<String>,
    /// The object has a keep mark, and is not a generated one, whose marks are for the teardown's own use.
    pub is_kept: bool,
    pub is_generated: bool,
    pub finalizers: Vec<String>,
    pub owners: Vec<OwnerReference>,
    /// The field managers, that of the earliest write on record first.
    pub managers: Vec<String>,
    /// The events for which the object is a Helm hook.
    pub hook_events: Vec<String>,
    /// The release to which Helm's annotations give the object.
    pub helm_release: Option<ReleaseName>,
    /// The Argo CD Application that tracks the object.
    pub application: Option<String>,
    /// For a Secret that holds a token, the uid of its ServiceAccount.
    pub account: Option<String>,
    /// A Job that has started, and that Kubernetes deletes some time after it has ended.
    pub expires: bool,
    /// A Job that has run, and has no pod running.
    pub has_ended: bool,
    /// For a PersistentVolume, the uid of its claim.
    pub claim: Option<String>,
    /// A PersistentVolume that is deleted after its claim.
    pub is_reclaimed: bool,
}

/// A keep mark on a generated object only holds Helm or Argo CD off until the teardown has removed that object.
pub fn is_kept_by_user(object: &Object<'_>) -> bool {
    keep::is_kept(object) && !object.is_generated()
}

/// Controllers copy annotations, so Argo CD heeds a tracking id only on the object that it names.
fn application_of(tracking_id: &str, key: &Key) -> Option<String> {
    let (application, place) = tracking_id.split_once(&format!(":{}/{}:", key.group, key.kind))?;
    (place.split_once('/')?.1 == key.name).then(|| application.to_owned())
}

impl LiveObject {
    /// Whether [`Self::new`] reads more than the metadata of this type's objects.
    pub fn needs_whole(of: &ServedType) -> bool {
        of.is("batch", "Job") || of.is("", "PersistentVolume")
    }

    pub fn new(served: &Rc<ServedType>, Listed { mut metadata, spec, status }: Listed) -> Self {
        let key = Key::new(served.group(), &served.kind, &metadata.namespace, &metadata.name);
        if key.is_namespace() && metadata.deletion_timestamp.is_some() {
            // A Namespace keeps this finalizer in `spec.finalizers`, which is not listed.
            metadata.finalizers.push("kubernetes".to_owned());
        }
        metadata.managed_fields.retain(|writer| writer.subresource.is_empty());
        metadata.managed_fields.sort_by(|a, b| a.time.cmp(&b.time));
        let annotation = |name: &str| metadata.annotations.get(name).map(String::as_str);
        let label = |name: &str| metadata.labels.get(name).map_or("", String::as_str);
        let has_pods = |state: &str| key.is("batch", "Job") && status[state].as_u64().is_some_and(|count| count > 0);
        let (is_active, has_run) = (has_pods("active"), has_pods("succeeded") || has_pods("failed"));
        let (is_volume, is_generated) = (key.is("", "PersistentVolume"), annotation(MARKER).is_some());
        let release_namespace = annotation("meta.helm.sh/release-namespace").unwrap_or_default();
        Self {
            served: served.clone(),
            is_kept: !is_generated && keep::MARKS.iter().any(|mark| mark.is_set_by(annotation(mark.key), label)),
            is_generated,
            managers: metadata.managed_fields.into_iter().map(|writer| writer.manager).collect(),
            hook_events: annotation(helm::HOOK).map(helm::words).unwrap_or_default(),
            helm_release: annotation(helm::RELEASE_NAME).map(|name| ReleaseName::new(name, release_namespace)),
            application: annotation(TRACKING_ID).and_then(|id| application_of(id, &key)),
            account: annotation("kubernetes.io/service-account.uid")
                .filter(|_| key.is("", "Secret"))
                .map(str::to_owned),
            expires: spec["ttlSecondsAfterFinished"].is_number() && (is_active || has_run),
            has_ended: !is_active && has_run,
            claim: spec["claimRef"]["uid"].as_str().filter(|_| is_volume).map(str::to_owned),
            is_reclaimed: is_volume && spec["persistentVolumeReclaimPolicy"] == "Delete",
            uid: if metadata.uid.is_empty() { format!("{} {key}", key.group) } else { metadata.uid },
            deleted_at: metadata.deletion_timestamp,
            generate_name: metadata.generate_name,
            labels: metadata.labels,
            finalizers: metadata.finalizers,
            owners: metadata.owner_references,
            key,
        }
    }

    pub fn real_uid(&self) -> Option<&str> {
        Some(self.uid.as_str()).filter(|uid| !uid.contains(' '))
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.labels.get(key).map(String::as_str)
    }

    /// The release that the usual labels name.
    pub fn instance(&self) -> Option<&str> {
        self.label("app.kubernetes.io/instance").or(self.label("release"))
    }

    pub fn is_terminating(&self) -> bool {
        self.deleted_at.is_some()
    }

    /// One of the ConfigMaps from which a generated Job learns what kind of uninstall it is part of.
    pub fn is_marker(&self) -> bool {
        self.is_generated && self.key.is("", "ConfigMap")
    }

    /// Whether one of Kubernetes' own controllers seems to have created the object. They also write to what a user has
    /// applied.
    pub fn is_made_by_kubernetes(&self) -> bool {
        let has = |names: &[&str]| self.managers.iter().any(|manager| names.contains(&manager.as_str()));
        has(&["kube-controller-manager", "k3s"]) && !has(&["kubectl-client-side-apply", "kubectl-create", "kubectl"])
    }

    pub fn is_written_by_helm(&self) -> bool {
        // The name is that of the program which holds Helm, such as helm-controller.
        self.managers.iter().any(|manager| manager.contains("helm"))
    }

    /// Whether Argo CD or a Flux Kustomization applies the object, or `kubectl apply` has taken it over from Helm.
    pub fn has_other_applier(&self) -> bool {
        let is_applied = self.managers.iter().any(|it| matches!(it.as_str(), "kubectl-client-side-apply" | "kubectl"));
        (is_applied && self.is_written_by_helm())
            || self.application.is_some()
            || self.label("kustomize.toolkit.fluxcd.io/name").is_some()
            || self.managers.iter().any(|manager| manager.starts_with("argocd"))
    }

    /// The Application or other release that the object's annotations give it to, in words.
    pub fn other_holder(&self, release: &ReleaseName) -> Option<String> {
        let other = self.helm_release.as_ref().filter(|own| *own != release).map(|own| format!("the release {own}"));
        other.or_else(|| Some(format!("the Argo CD Application {}", self.application.as_ref()?)))
    }

    /// A PersistentVolume that outlives its claim.
    pub fn is_retained(&self) -> bool {
        self.claim.is_some() && !self.is_reclaimed
    }

    /// The object's type, as in `deployments.apps`.
    pub fn type_name(&self) -> String {
        self.served.qualified()
    }

    pub fn path(&self) -> String {
        self.served.path(&self.key.namespace, &self.key.name)
    }

    pub fn namespace_key(&self) -> Key {
        Key::namespace(&self.key.namespace)
    }

    /// The CRD that would define the object's type.
    pub fn definition_key(&self) -> Key {
        Key::definition(&self.type_name())
    }
}
