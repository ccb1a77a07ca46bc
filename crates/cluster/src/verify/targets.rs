//! How a step can name objects that were seen in one release, so that it finds those of any other.

use std::collections::{BTreeMap, BTreeSet};

use chart::Install;
use kube::syntax::Syntax;
use serde_json::{Value, json};

use super::live_object::LiveObject;

/// `text` with `$(release)` and `$(namespace)` wherever those names stand as whole words.
pub fn with_variables(text: &str, install: Install<'_>) -> String {
    let mut names = [(install.release, "$(release)"), (install.namespace, "$(namespace)")];
    names.sort_by_key(|(name, _)| std::cmp::Reverse(name.len()));
    let is_in_word = |c: char| c.is_ascii_alphanumeric();
    let (mut out, mut rest) = (String::new(), text);
    while let Some(first) = rest.chars().next() {
        let whole = |(name, variable): &(&str, &'static str)| {
            Some((rest.strip_prefix(name).filter(|after| !after.starts_with(is_in_word))?, *variable))
        };
        match names.iter().find_map(whole).filter(|_| !out.ends_with(is_in_word)) {
            Some((after, variable)) => (out, rest) = (out + variable, after),
            None => {
                out.push(first);
                rest = &rest[first.len_utf8()..];
            }
        }
    }
    out
}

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
    /// For each step, the key that selects its objects.
    pub keys: Vec<Value>,
    /// The objects that no step can name.
    pub missed: Vec<&'s LiveObject>,
}

/// What takes all of `objects`, which are of one kind and namespace, and none of `bystanders`.
pub fn of<'s>(objects: &[&'s LiveObject], bystanders: &[&LiveObject], install: Install<'_>) -> Targets<'s> {
    let other_names: BTreeSet<&str> = bystanders.iter().map(|other| other.key.name.as_str()).collect();
    let mut is_safe: BTreeMap<BTreeMap<String, String>, bool> = BTreeMap::new();
    let (mut names, mut missed) = (BTreeMap::<Way, BTreeSet<String>>::new(), Vec::new());
    for object in objects {
        let labels = telling_labels(object, install);
        // The name of an API is the same for every release, even if it holds this one's.
        let is_api = matches!(object.key.kind.as_str(), "CustomResourceDefinition" | "APIService");
        let name = if is_api { object.key.name.clone() } else { with_variables(&object.key.name, install) };
        let selects = |other: &&LiveObject| labels.iter().all(|(key, value)| other.labels.get(key) == Some(value));
        let way = if !labels.is_empty()
            && *is_safe.entry(labels.clone()).or_insert_with(|| !bystanders.iter().any(selects))
        {
            Way::Selector(labels.into_iter().map(|(key, value)| (key, with_variables(&value, install))).collect())
        } else if Syntax::RoleName.fault(&object.key.name).is_some() {
            missed.push(*object);
            continue;
        } else {
            pattern(object, &other_names, install)
                .map_or(Way::Names { has_release: name.contains("$(release)") }, Way::Pattern)
        };
        names.entry(way).or_default().insert(name);
    }
    let key = |(way, names)| match way {
        Way::Selector(labels) => json!({"selector": labels}),
        Way::Pattern(pattern) => json!({"namePattern": pattern}),
        Way::Names { .. } => json!({"names": names}),
    };
    Targets { keys: names.into_iter().map(key).collect(), missed }
}

/// The labels whose value starts with the release's name or its namespace's. One with a digit after that is left out,
/// since it may be a hash or a version, and so is a copy of the object's own name.
fn telling_labels(object: &LiveObject, install: Install<'_>) -> BTreeMap<String, String> {
    let mut labels = object.labels.clone();
    labels.retain(|key, value| {
        let general = with_variables(value, install);
        general.starts_with("$(")
            && !general.contains(|c: char| c.is_ascii_digit())
            && *value != object.key.name
            && key != "app.kubernetes.io/name"
    });
    labels
}

/// For a name whose end is random, or is the number of a StatefulSet's pod.
fn pattern(object: &LiveObject, other_names: &BTreeSet<&str>, install: Install<'_>) -> Option<String> {
    let name = object.key.name.as_str();
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let (start, end) = if !object.generate_name.is_empty() && name.starts_with(&object.generate_name) {
        (object.generate_name.as_str(), "[a-z0-9]{5}")
    } else if object.key.is("", "PersistentVolumeClaim") && stem != name && stem.ends_with('-') {
        (stem, "[0-9]+")
    } else {
        return None;
    };
    let is_safe = other_names.range(start..).next().is_none_or(|other| !other.starts_with(start));
    is_safe.then(|| with_variables(start, install).replace('.', "\\.") + end)
}

#[cfg(test)]
mod tests {
    use super::{Install, with_variables};

    #[test]
    fn only_whole_names_become_variables_and_the_longer_one_first() {
        let install = Install { release: "a", namespace: "a-prod", set: &[] };
        assert_eq!(with_variables("data-a-0", install), "data-$(release)-0");
        assert_eq!(with_variables("a-prod:a-production", install), "$(namespace):$(release)-production");
        assert_eq!(with_variables("alpha", install), "alpha");
    }
}
