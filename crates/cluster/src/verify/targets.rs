//! How a step can name objects that were seen in one release, so that it finds those of any other.

use std::collections::{BTreeMap, BTreeSet};

use kube::syntax::Syntax;
use spec::draft::{DraftTarget, ReleaseNames};

use crate::model::LiveObject;

/// One way to find objects.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Way {
    Selector(BTreeMap<String, String>),
    Pattern(String),
    /// Names that hold the release's go apart from those that do not, since only those need a caution.
    Names {
        has_release: bool,
    },
}

pub struct Targets<'s> {
    /// One for each step.
    pub targets: Vec<DraftTarget>,
    /// The objects that no step can name.
    pub missed: Vec<&'s LiveObject>,
}

/// What takes all of `objects`, which are of one kind and namespace, and none of `bystanders`.
pub fn of<'s>(objects: &[&'s LiveObject], bystanders: &[&LiveObject], release: ReleaseNames<'_>) -> Targets<'s> {
    let other_names: BTreeSet<&str> = bystanders.iter().map(|other| other.key.name.as_str()).collect();
    let mut is_safe: BTreeMap<BTreeMap<String, String>, bool> = BTreeMap::new();
    let (mut names, mut missed) = (BTreeMap::<Way, BTreeSet<String>>::new(), Vec::new());
    for object in objects {
        let labels = telling_labels(object, release);
        // The name of an API is the same for every release, even if it holds this one's.
        let is_api = matches!(object.key.kind.as_str(), "CustomResourceDefinition" | "APIService");
        let name = if is_api { object.key.name.clone() } else { release.guess(&object.key.name) };
        let selects = |other: &&LiveObject| labels.iter().all(|(key, value)| other.labels.get(key) == Some(value));
        let way = if !labels.is_empty()
            && *is_safe.entry(labels.clone()).or_insert_with(|| !bystanders.iter().any(selects))
        {
            Way::Selector(labels.into_iter().map(|(key, value)| (key, release.guess(&value))).collect())
        } else if Syntax::RoleName.fault(&object.key.name).is_some() {
            missed.push(*object);
            continue;
        } else {
            pattern(object, &other_names, release)
                .map_or(Way::Names { has_release: name.contains("$(release)") }, Way::Pattern)
        };
        names.entry(way).or_default().insert(name);
    }
    let target = |(way, names)| match way {
        Way::Selector(labels) => DraftTarget::labels(labels),
        Way::Pattern(pattern) => DraftTarget::name_pattern(pattern),
        Way::Names { .. } => DraftTarget::names(names),
    };
    Targets { targets: names.into_iter().map(target).collect(), missed }
}

/// The labels whose value starts with the release's name or its namespace's. One with a digit after that is left out,
/// since it may be a hash or a version, and so is a copy of the object's own name.
fn telling_labels(object: &LiveObject, release: ReleaseNames<'_>) -> BTreeMap<String, String> {
    let mut labels = object.labels.clone();
    labels.retain(|key, value| {
        let general = release.guess(value);
        general.starts_with("$(")
            && !general.contains(|c: char| c.is_ascii_digit())
            && *value != object.key.name
            && key != "app.kubernetes.io/name"
    });
    labels
}

/// For a name whose end is random, or is the number of a StatefulSet's pod.
fn pattern(object: &LiveObject, other_names: &BTreeSet<&str>, release: ReleaseNames<'_>) -> Option<String> {
    let name = object.key.name.as_str();
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let (start, end) = if !object.generate_name.is_empty() && name.starts_with(&object.generate_name) {
        (object.generate_name.as_str(), "[a-z0-9]{5}")
    } else if object.key.is_claim() && stem != name && stem.ends_with('-') {
        (stem, "[0-9]+")
    } else {
        return None;
    };
    let is_safe = other_names.range(start..).next().is_none_or(|other| !other.starts_with(start));
    is_safe.then(|| release.guess(start).replace('.', "\\.") + end)
}
