//! Which objects a step acts on, and which of those it spares.

use kube::types::{CDI_GROUP, Origin, Type};

use crate::config::Text;

/// Up to this many names are listed one by one, which needs no permission on other objects. The runtime has the same
/// number.
pub const MAX_NAMES_LISTED_SINGLY: usize = 30;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// The namespace of the Job's pod, wherever a later transformer puts that.
    Own,
    Namespace(Text),
    AllNamespaces,
    /// The type is cluster-scoped.
    Cluster,
}

/// Objects of one type. An object is selected if all that is given holds of it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection {
    pub of: Type,
    /// The API version whose fields the step names, without its group. `None` for the server's preferred one.
    pub version: Option<String>,
    /// A cluster that does not serve the type has no such objects. Otherwise it is built in, or may be misspelt.
    pub is_optional: bool,
    pub scope: Scope,
    /// Empty for any name.
    pub names: Vec<Text>,
    pub labels: Option<Text>,
    pub fields: Option<Text>,
    pub name_pattern: Option<Text>,
    /// Keys, with values that are escaped as in JSON.
    pub annotations: Vec<(Text, Text)>,
    /// The step's `where`: paths, with values that are escaped as in JSON.
    pub field_values: Vec<(Text, Text)>,
    /// `NAMESPACE/NAME` of the release whose applier must have marked the object as its own.
    pub release: Option<Text>,
    /// The object must have Helm's hook annotation.
    pub only_hooks: bool,
}

impl Selection {
    /// All objects of the type.
    pub fn new(of: Type, scope: Scope) -> Self {
        Self {
            is_optional: matches!(of.origin, Origin::WellKnown | Origin::Input),
            of,
            version: None,
            scope,
            names: Vec::new(),
            labels: None,
            fields: None,
            name_pattern: None,
            annotations: Vec::new(),
            field_values: Vec::new(),
            release: None,
            only_hooks: false,
        }
    }

    /// Whether the Job drops some of the objects that the API server has selected.
    pub fn is_narrowed_by_the_job(&self) -> bool {
        self.name_pattern.is_some()
            || !self.annotations.is_empty()
            || !self.field_values.is_empty()
            || self.release.is_some()
    }

    /// Whether it has the target `all: true`.
    pub fn is_whole_kind(&self) -> bool {
        let has_target = self.labels.is_some() || self.name_pattern.is_some() || self.release.is_some();
        !has_target && self.names.is_empty() && self.annotations.is_empty()
    }
}

/// How an object can be in use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Usage {
    /// A workload uses the claim, or the DataVolume's claim. The step waits until none does.
    Mounted,
    /// Of a CRD.
    HasObjects,
    /// Of a Namespace.
    HoldsKeptClaim,
}

impl Usage {
    /// `None` if objects of this type are never spared for being in use.
    pub fn of(of: &Type) -> Option<Self> {
        match (of.group.as_str(), of.kind.as_str()) {
            ("", "PersistentVolumeClaim") | (CDI_GROUP, "DataVolume") => Some(Self::Mounted),
            ("apiextensions.k8s.io", "CustomResourceDefinition") => Some(Self::HasObjects),
            ("", "Namespace") => Some(Self::HoldsKeptClaim),
            _ => None,
        }
    }
}

/// A reason for which a step leaves a selected object alone. Each is one filter in the runtime.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Spare {
    /// The object has a keep mark.
    Kept,
    /// It has a keep mark other than Helm's, which a chart must set for `deleteUnusedCRDs` to find the CRD.
    KeptByOtherMark,
    InUse(Usage),
    /// Its annotations give it to another Helm release or Argo CD Application.
    Foreign,
    /// It is one of the generated hooks, or a pod of theirs.
    Hooks,
    /// It is one of the marker ConfigMaps that are no hooks.
    Markers,
    /// Helm stores a release in it.
    HelmRecords,
    /// Kubernetes puts it in every namespace.
    Defaults,
    /// It is the existing ServiceAccount that the Job runs as.
    Account,
    /// It is a kubeconfig or a pull secret of the Job.
    Credentials,
    /// It is the Secret of this name, with a kubeconfig of the post-delete Job.
    LaterKubeconfig(Text),
    /// It is the Namespace that the Job runs in.
    OwnNamespace,
    /// It is the config's `owner`, or the owner's Namespace. The text is `NAME` in the Job's namespace, or else
    /// `NAMESPACE/NAME` or `/NAME`.
    Owner(Text),
    /// It was there before a first install that never succeeded. The guard adds this reason and the next.
    Older,
    /// The uninstall is not meant, and Helm would leave it.
    NotMeant,
}

impl Spare {
    /// Those that a step list can hold as a bare name.
    pub const WITHOUT_TEXT: [Self; 8] = [
        Self::KeptByOtherMark,
        Self::Hooks,
        Self::Markers,
        Self::HelmRecords,
        Self::Defaults,
        Self::Account,
        Self::Credentials,
        Self::OwnNamespace,
    ];

    /// As in the step list, and in the JSON of `plan`.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Kept => "kept",
            Self::KeptByOtherMark => "keptByOtherMark",
            Self::InUse(_) => "inUse",
            Self::Foreign => "foreign",
            Self::Hooks => "hooks",
            Self::Markers => "markers",
            Self::HelmRecords => "helmRecords",
            Self::Defaults => "defaults",
            Self::Account => "account",
            Self::Credentials => "credentials",
            Self::LaterKubeconfig(_) => "laterKubeconfig",
            Self::OwnNamespace => "ownNamespace",
            Self::Owner(_) => "owner",
            Self::Older => "older",
            Self::NotMeant => "notMeant",
        }
    }
}
