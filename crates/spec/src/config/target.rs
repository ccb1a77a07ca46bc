//! Which objects a step acts on.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;
use yaml::{Node, error::Result};

use super::selector::Selector;

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct TargetKeys {
    /// Target: the objects with these names. A Job has room for about 3,500 names of 30 characters.
    names: Option<Vec<String>>,
    /// Target: the objects with these labels, as a map or in kubectl's syntax. One term must require a label. It can be
    /// combined with `namePattern` and `annotations`.
    selector: Option<Selector>,
    /// Target: the objects whose whole name matches this POSIX extended regular expression, which may also have `\d`,
    /// `\w` and `(?:…)`. Variables in it are literal, and a match must need some literal text.
    name_pattern: Option<String>,
    /// Target: the objects with these annotations.
    annotations: Option<BTreeMap<String, String>>,
    /// Target: every object of the kind in the namespace.
    all: bool,
    /// Target: the objects of the kind among the manifests, apart from hooks.
    from_input: bool,
    /// The namespace to act in. Default: the release's.
    namespace: Option<String>,
    /// Acts in every namespace. Not with `fromInput`, nor to delete `all` of a built-in kind.
    all_namespaces: bool,
    /// Narrows the target by fields that the API server can select, as in `status.phase=Failed`.
    field_selector: Option<String>,
    /// Narrows the target by any scalar fields, as in `{"spec.rules[0].host": a.example.com}`. Values are compared as
    /// text, and numbers by value. An object without the field is not selected.
    #[schemars(with = "Option<BTreeMap<String, serde_json::Value>>")]
    r#where: Option<BTreeMap<String, String>>,
}

pub enum Target {
    Names(Vec<String>),
    /// At least one field is set, and an object must match every field that is set.
    Matching {
        selector: Option<Selector>,
        name_pattern: Option<String>,
        annotations: BTreeMap<String, String>,
    },
    All,
    FromInput,
}

/// A target, and what narrows it.
pub struct Objects {
    pub target: Target,
    pub namespace: Option<String>,
    pub all_namespaces: bool,
    pub field_selector: Option<String>,
    /// The step's `where`.
    pub field_values: BTreeMap<String, String>,
}

impl From<Selector> for Target {
    fn from(selector: Selector) -> Self {
        Self::Matching { selector: Some(selector), name_pattern: None, annotations: BTreeMap::new() }
    }
}

impl From<Target> for Objects {
    fn from(target: Target) -> Self {
        Self { target, namespace: None, all_namespaces: false, field_selector: None, field_values: BTreeMap::new() }
    }
}

impl Objects {
    /// `node` holds the keys of the step called `step`.
    pub(super) fn read(node: Node<'_>, step: &str) -> Result<Self> {
        ["annotations", "where"].into_iter().try_for_each(|key| check_has_values(node.get(key), key))?;
        let keys: TargetKeys = yaml::deserialize_part(node)?;
        let TargetKeys { selector, name_pattern, annotations, namespace, all_namespaces, field_selector, .. } = keys;
        let matches = selector.is_some() || name_pattern.is_some() || annotations.is_some();
        let given = [
            keys.names.map(Target::Names),
            matches.then(|| Target::Matching { selector, name_pattern, annotations: annotations.unwrap_or_default() }),
            keys.all.then_some(Target::All),
            keys.from_input.then_some(Target::FromInput),
        ];
        let excluded = [("namespace", namespace.is_some()), ("fromInput", keys.from_input)];
        if let Some((key, _)) = excluded.into_iter().find(|(_, is_given)| all_namespaces && *is_given) {
            return Err(node.get("allNamespaces").error(format!("`allNamespaces` excludes `{key}`")));
        }
        let mut given = given.into_iter().flatten();
        let fault = match (given.next(), given.next()) {
            (Some(target), None) => {
                let field_values = keys.r#where.unwrap_or_default();
                return Ok(Self { target, namespace, all_namespaces, field_selector, field_values });
            }
            (None, _) => "has no target",
            _ => "has more than one target",
        };
        Err(node.error(format!(
            "{step} {fault}; give it one of `names`, `selector`, `all: true` and `fromInput: true`. \
             `namePattern` and `annotations` may stand with `selector` or in its place"
        )))
    }
}

/// Refuses an empty map or value, which usually comes from a failed substitution.
fn check_has_values(map: Node<'_>, key: &str) -> Result<()> {
    if map.is_mapping() && map.entries().is_empty() {
        return Err(map.error(format!("`{key}` is empty")));
    }
    match map.entries().into_iter().find(|(_, value)| value.is_null()) {
        Some((key, _)) => Err(key.error(format!("`{}` has no value; for an empty one write \"\"", key.str()))),
        None => Ok(()),
    }
}
