//! Reading a pod, or the template of one.

use std::collections::BTreeMap;

use kube::Object;
use yaml::Node;

#[derive(Clone, Copy)]
pub struct Pod<'t> {
    pub metadata: Node<'t>,
    pub spec: Node<'t>,
}

/// Something that must exist for a pod to start.
pub struct Reference<'t> {
    pub kind: &'static str,
    pub name: Node<'t>,
}

impl<'t> Pod<'t> {
    pub fn of(object: &Object<'t>) -> Option<Self> {
        let template = match (object.group, object.kind) {
            ("", "Pod") => object.node,
            ("batch", "CronJob") => object.node.at("spec.jobTemplate.spec.template"),
            ("batch", "Job")
            | ("", "ReplicationController")
            | ("apps", "Deployment" | "StatefulSet" | "DaemonSet" | "ReplicaSet") => object.node.at("spec.template"),
            _ => return None,
        };
        Some(Self { metadata: template.get("metadata"), spec: template.get("spec") })
    }

    /// The init containers, then the other containers.
    pub fn containers(&self) -> impl Iterator<Item = Node<'t>> + use<'t> {
        self.spec.get("initContainers").items().chain(self.spec.get("containers").items())
    }

    /// The field that names the ServiceAccount. It is missing or empty for the default account.
    pub fn account_node(&self) -> Node<'t> {
        let (current, deprecated) = (self.spec.get("serviceAccountName"), self.spec.get("serviceAccount"));
        if current.str().is_empty() && deprecated.exists() { deprecated } else { current }
    }

    pub fn account(&self) -> &'t str {
        Some(self.account_node().str()).filter(|name| !name.is_empty()).unwrap_or("default")
    }

    pub fn labels(&self) -> BTreeMap<String, String> {
        kube::labels_in(self.metadata)
    }

    /// A setting of a container's security context, or else of the pod's.
    pub fn security(&self, container: Node<'t>, path: &str) -> Node<'t> {
        let own = container.get("securityContext").at(path);
        if own.is_null() { self.spec.get("securityContext").at(path) } else { own }
    }

    /// A label or annotation of the pod.
    pub fn mark(&self, key: &str) -> Node<'t> {
        Some(self.metadata.get("labels").get(key))
            .filter(|label| label.exists())
            .unwrap_or(self.metadata.get("annotations").get(key))
    }

    /// The objects that the pod needs in order to start. References marked `optional` are left out.
    pub fn references(&self) -> Vec<Reference<'t>> {
        let mut references = vec![
            Reference { kind: "ServiceAccount", name: self.account_node() },
            Reference { kind: "PriorityClass", name: self.spec.get("priorityClassName") },
            Reference { kind: "RuntimeClass", name: self.spec.get("runtimeClassName") },
        ];
        let mut add = |kind, source: Node<'t>, key| {
            if source.exists() && source.get("optional").as_bool() != Some(true) {
                references.push(Reference { kind, name: source.get(key) });
            }
        };
        for volume in self.spec.get("volumes").items() {
            add("ConfigMap", volume.get("configMap"), "name");
            add("Secret", volume.get("secret"), "secretName");
            add("PersistentVolumeClaim", volume.get("persistentVolumeClaim"), "claimName");
            add("CSIDriver", volume.get("csi"), "driver");
            add("SecretProviderClass", volume.at("csi.volumeAttributes"), "secretProviderClass");
            add("StorageClass", volume.at("ephemeral.volumeClaimTemplate.spec"), "storageClassName");
            for source in volume.at("projected.sources").items() {
                add("ConfigMap", source.get("configMap"), "name");
                add("Secret", source.get("secret"), "name");
            }
        }
        for claim in self.spec.get("resourceClaims").items() {
            add("ResourceClaim", claim, "resourceClaimName");
            add("ResourceClaimTemplate", claim, "resourceClaimTemplateName");
        }
        for container in self.containers() {
            for source in container.get("env").items().map(|variable| variable.get("valueFrom")) {
                add("ConfigMap", source.get("configMapKeyRef"), "name");
                add("Secret", source.get("secretKeyRef"), "name");
            }
            for source in container.get("envFrom").items() {
                add("ConfigMap", source.get("configMapRef"), "name");
                add("Secret", source.get("secretRef"), "name");
            }
        }
        references.retain(|reference| !reference.name.str().is_empty());
        references
    }
}

/// An image's name, taken apart.
pub struct Image<'t> {
    /// Includes the registry, if the name has one.
    pub repository: &'t str,
    pub tag: Option<&'t str>,
    pub has_digest: bool,
}

impl<'t> Image<'t> {
    pub fn of(container: Node<'t>) -> Self {
        let image = container.get("image").str();
        let name = image.split('@').next().unwrap_or(image);
        let tagged = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/'));
        Self {
            repository: tagged.map_or(name, |(repository, _)| repository),
            tag: tagged.map(|(_, tag)| tag),
            has_digest: name != image,
        }
    }

    /// Whether the image is `repository`, or a mirror's copy of that repository.
    pub fn is(&self, repository: &str) -> bool {
        self.repository.strip_suffix(repository).is_some_and(|mirror| mirror.is_empty() || mirror.ends_with('/'))
    }

    /// Whether the image is a Docker Official Image with one of these names.
    pub fn is_official(&self, names: &[&str]) -> bool {
        names.iter().any(|name| {
            self.repository.trim_start_matches("docker.io/") == *name || self.is(&format!("library/{name}"))
        })
    }

    /// Whether its entrypoint is known to be kubectl.
    pub fn starts_kubectl(&self) -> bool {
        ["registry.k8s.io/kubectl", "rancher/kubectl", "bitnami/kubectl", "bitnamilegacy/kubectl"]
            .iter()
            .any(|known| self.is(known))
    }

    pub fn has_no_shell(&self) -> bool {
        let tag = self.tag.unwrap_or("");
        ["registry.k8s.io/kubectl", "k8s.gcr.io/kubectl", "rancher/kubectl"].iter().any(|known| self.is(known))
            || (self.is("chainguard/kubectl") && !tag.ends_with("-dev") && (self.tag.is_some() || !self.has_digest))
            || (self.repository.contains("gcr.io/distroless/") && !tag.starts_with("debug") && !self.has_digest)
    }

    /// Whether it is known to set no variable that a hook's script could mean.
    pub fn is_stock_kubectl(&self) -> bool {
        self.starts_kubectl() || ["alpine/k8s", "alpine/kubectl", "clastix/kubectl"].iter().any(|known| self.is(known))
    }

    pub fn registry(&self) -> &'t str {
        let first = self.repository.split_once('/').map(|(first, _)| first);
        first.filter(|first| first.contains(['.', ':'])).unwrap_or("docker.io")
    }
}
