//! Kinds, their plurals and their scope.

use std::{collections::BTreeSet, sync::LazyLock};

use kube_core::{ApiResource, GroupVersionKind};

pub use crate::object::group_of;
use crate::{Object, syntax::Syntax};

pub const RBAC_GROUP: &str = "rbac.authorization.k8s.io";
pub const WEBHOOK_KINDS: [&str; 2] = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];
/// The group and kind of the objects through which Flux and Argo CD own a release.
pub const HELM_RELEASE: (&str, &str) = ("helm.toolkit.fluxcd.io", "HelmRelease");
pub const APPLICATION: (&str, &str) = ("argoproj.io", "Application");
pub const CRD: (&str, &str) = ("apiextensions.k8s.io", "CustomResourceDefinition");
pub const ADMISSION_GROUP: &str = "admissionregistration.k8s.io";
/// The namespaces that every cluster has.
pub const SYSTEM_NAMESPACES: [&str; 4] = ["default", "kube-system", "kube-public", "kube-node-lease"];
pub const CDI_GROUP: &str = "cdi.kubevirt.io";

/// The release of Kubernetes that stopped serving this API version.
pub fn removed_in(api_version: &str) -> Option<&'static str> {
    match api_version.split_once('/')? {
        ("apps", "v1beta1" | "v1beta2") => Some("1.16"),
        (RBAC_GROUP, "v1beta1" | "v1alpha1")
        | (
            "extensions" | "scheduling.k8s.io" | ADMISSION_GROUP | "apiextensions.k8s.io" | "apiregistration.k8s.io",
            "v1beta1",
        ) => Some("1.22"),
        ("batch" | "policy" | "discovery.k8s.io", "v1beta1") | ("autoscaling", "v2beta1") => Some("1.25"),
        ("autoscaling", "v2beta2") => Some("1.26"),
        _ => None,
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// Every cluster serves the type.
    BuiltIn,
    /// The type's names are known, but a cluster need not serve it.
    WellKnown,
    /// A CRD in the input defines the type.
    Input,
    Guessed,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Type {
    pub group: String,
    pub kind: String,
    pub plural: String,
    pub namespaced: bool,
    pub origin: Origin,
    /// The singular and the short names.
    pub aliases: Vec<String>,
}

impl Type {
    /// `plural.group`, which kubectl cannot mistake for another type.
    pub fn qualified(&self) -> String {
        if self.group.is_empty() { self.plural.clone() } else { format!("{}.{}", self.plural, self.group) }
    }

    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.group == group && self.kind == kind
    }

    pub fn is_helm_release(&self) -> bool {
        self.is(HELM_RELEASE.0, HELM_RELEASE.1)
    }

    /// Whether both are the same type, even if one was guessed from the singular and the other from the plural.
    pub fn is_same_as(&self, other: &Self) -> bool {
        self.group == other.group && self.plural == other.plural
    }

    /// Whether the API server requires DNS names for objects of this type. A Role's name, for example, may be almost
    /// any text.
    pub fn has_plain_names(&self) -> bool {
        let is_custom = matches!(self.origin, Origin::WellKnown | Origin::Input);
        is_custom || (matches!(self.group.as_str(), "" | "apps" | "batch") && self.kind != "Event")
    }

    pub fn guessed(group: &str, kind: &str) -> Self {
        let (group, plural) = (group.to_owned(), usual_plural(kind));
        Self { group, kind: kind.to_owned(), plural, namespaced: true, origin: Origin::Guessed, aliases: Vec::new() }
    }

    pub fn defined_by(crd: &Object<'_>) -> Self {
        let (spec, names) = (crd.node.get("spec"), crd.node.at("spec.names"));
        Self {
            group: spec.get("group").str().to_owned(),
            kind: names.get("kind").str().to_owned(),
            plural: names.get("plural").str().to_owned(),
            namespaced: spec.get("scope").str() != "Cluster",
            origin: Origin::Input,
            aliases: names.get("shortNames").strs().chain(names.get("singular").text()).map(str::to_owned).collect(),
        }
    }
}

static KNOWN: LazyLock<Vec<Type>> = LazyLock::new(|| {
    let mut origin = Origin::BuiltIn;
    let mut types = Vec::new();
    for line in include_str!("types.tsv").lines().skip(1) {
        match line.split('\t').collect::<Vec<_>>()[..] {
            [group, kind, plural, scope, ref short_names @ ..] => types.push(Type {
                group: group.to_owned(),
                kind: kind.to_owned(),
                plural: plural.to_owned(),
                namespaced: scope == "namespace",
                origin,
                aliases: short_names.iter().flat_map(|names| names.split(',')).map(str::to_owned).collect(),
            }),
            _ => origin = Origin::WellKnown,
        }
    }
    types
});

/// The types that are known: from the table, and from the input's CRDs.
#[derive(Default)]
pub struct Types {
    defined: Vec<Type>,
    /// The input's groups whose names start like a version, as `v1.edp.epam.com` does.
    versioned_groups: BTreeSet<String>,
}

impl Types {
    pub fn new(objects: &[Object<'_>]) -> Self {
        let crds = objects.iter().filter(|object| object.is_crd());
        let is_valid = |defined: &Type| Syntax::Name.fault(&defined.qualified()).is_none();
        let defined: Vec<Type> = crds.map(Type::defined_by).filter(is_valid).collect();
        let rules =
            objects.iter().filter(|object| object.group == RBAC_GROUP).flat_map(|role| role.node.get("rules").items());
        let groups = (rules.flat_map(|rule| rule.get("apiGroups").strs()))
            .chain(objects.iter().map(|object| object.group))
            .chain(defined.iter().map(|of| of.group.as_str()));
        let versioned_groups = groups.filter(|group| without_version(group) != *group).map(str::to_owned).collect();
        Self { defined, versioned_groups }
    }

    /// All known types, in the order in which kubectl prefers them.
    pub fn all(&self) -> impl Iterator<Item = &Type> {
        let known = |origin| KNOWN.iter().filter(move |known| known.origin == origin);
        known(Origin::BuiltIn).chain(&self.defined).chain(known(Origin::WellKnown))
    }

    pub fn find(&self, group: &str, kind: &str) -> Option<&Type> {
        self.all().find(|known| known.is(group, kind))
    }

    pub fn of(&self, group: &str, kind: &str) -> Type {
        self.find(group, kind).cloned().unwrap_or_else(|| Type::guessed(group, kind))
    }

    pub fn by_plural(&self, group: &str, plural: &str) -> Type {
        let known = self.all().find(|known| known.group == group && known.plural == plural);
        known.cloned().unwrap_or_else(|| Type { plural: plural.to_owned(), ..Type::guessed(group, plural) })
    }

    /// The type that a word of a command line names: `pvc`, `Deployment`, `jobs.batch`, `jobs.v1.batch`.
    /// A guessed type keeps the word as its `kind`, and has no group if none was written.
    pub fn by_word(&self, word: &str) -> Type {
        let (name, group) = match word.split_once('.') {
            Some((name, group)) if self.versioned_groups.contains(group) => (name, Some(group)),
            Some((name, rest)) => (name, Some(without_version(rest))),
            None => (word, None),
        };
        let has_name = |known: &&Type| {
            [&known.plural, &known.kind].into_iter().chain(&known.aliases).any(|own| own.eq_ignore_ascii_case(name))
        };
        // kubectl also accepts a prefix of a group's name.
        let is_in_group =
            |known: &&Type| group.is_none_or(|group| format!("{}.", known.group).starts_with(&format!("{group}.")));
        self.all().filter(has_name).find(is_in_group).cloned().unwrap_or_else(|| {
            let guess = Type::guessed(group.unwrap_or(""), name);
            let is_plural = name.ends_with('s') && !name.ends_with("ss");
            if is_plural { Type { plural: name.to_lowercase(), ..guess } } else { guess }
        })
    }

    pub fn has_group(&self, group: &str) -> bool {
        self.all().any(|known| known.group == group)
    }
}

pub fn usual_plural(kind: &str) -> String {
    // kube-core looks at the letter before a final `y`, and overflows if there is none.
    if kind.len() < 2 {
        return format!("{}s", kind.to_lowercase());
    }
    ApiResource::from_gvk(&GroupVersionKind::gvk("", "", kind)).plural
}

fn without_version(rest: &str) -> &str {
    let (first, group) = rest.split_once('.').unwrap_or((rest, ""));
    let is_version = first.strip_prefix('v').is_some_and(|number| {
        number.starts_with(|c: char| c.is_ascii_digit())
            && matches!(number.trim_matches(char::is_numeric), "" | "alpha" | "beta")
    });
    if is_version { group } else { rest }
}
