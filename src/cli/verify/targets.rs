//! How a step can name objects that were seen in one release, so that it finds those of any other.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::seen::Seen;
use crate::{chart::Install, kube::syntax::Syntax};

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

/// One way to find an object.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
enum Target {
    Selector(BTreeMap<String, String>),
    Pattern(String),
    Name,
}

/// The keys of the steps that together take `objects`, which are of one kind and namespace, and none of `bystanders`.
/// It leaves out an object that no step can name.
pub fn of(objects: &[&Seen], bystanders: &[&Seen], install: Install<'_>) -> Vec<Value> {
    let mut is_safe: BTreeMap<BTreeMap<String, String>, bool> = BTreeMap::new();
    let mut groups: BTreeMap<Target, BTreeSet<String>> = BTreeMap::new();
    for seen in objects {
        let labels = telling_labels(seen, install);
        let selects = |other: &&Seen| labels.iter().all(|(key, value)| other.labels.get(key) == Some(value));
        let target = if !labels.is_empty()
            && *is_safe.entry(labels.clone()).or_insert_with(|| !bystanders.iter().any(selects))
        {
            Target::Selector(labels.into_iter().map(|(key, value)| (key, with_variables(&value, install))).collect())
        } else if Syntax::RoleName.fault(&seen.key.name).is_some() {
            continue;
        } else {
            pattern(seen, bystanders, install).map_or(Target::Name, Target::Pattern)
        };
        groups.entry(target).or_default().insert(with_variables(&seen.key.name, install));
    }
    let keys = |(target, names)| match target {
        Target::Selector(labels) => json!({"selector": labels}),
        Target::Pattern(pattern) => json!({"namePattern": pattern}),
        Target::Name => json!({"names": names}),
    };
    groups.into_iter().map(keys).collect()
}

/// The labels whose value is the release's name or its namespace's, or starts with it. A label that is unique to the
/// object, such as a copy of its name, is no help.
fn telling_labels(seen: &Seen, install: Install<'_>) -> BTreeMap<String, String> {
    let mut labels = seen.labels.clone();
    labels.retain(|_, value| with_variables(value, install).starts_with("$(") && *value != seen.key.name);
    labels
}

/// For a name whose end is random, or is the number of a StatefulSet's pod.
fn pattern(seen: &Seen, bystanders: &[&Seen], install: Install<'_>) -> Option<String> {
    let name = seen.key.name.as_str();
    let stem = name.trim_end_matches(|c: char| c.is_ascii_digit());
    let (start, end) = if !seen.generate_name.is_empty() && name.starts_with(&seen.generate_name) {
        (seen.generate_name.as_str(), "[a-z0-9]{5}")
    } else if seen.key.is("", "PersistentVolumeClaim") && stem != name && stem.ends_with('-') {
        (stem, "[0-9]+")
    } else {
        return None;
    };
    let is_safe = !bystanders.iter().any(|other| other.key.name.starts_with(start));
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
