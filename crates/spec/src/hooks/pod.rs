//! The settings of the pods that run the runtime.

use std::sync::LazyLock;

use serde_json::Value;
use yaml::Tree;

use crate::config::TextTree;

/// A chart's fixed template holds this text too.
pub const DEFAULTS_YAML: &str = include_str!("default_pod.yaml");

/// The keys of `pod` whose entries are laid over the defaults one by one.
const MERGED_KEYS: [&str; 4] = ["labels", "annotations", "nodeSelector", "securityContext"];

pub static DEFAULTS: LazyLock<Value> = LazyLock::new(|| {
    let tree = Tree::parse("default_pod.yaml", DEFAULTS_YAML.to_owned()).ok();
    tree.as_ref().and_then(|tree| tree.roots().next()).map(|root| root.to_value()).unwrap_or_default()
});

/// The defaults, with a config's `pod` over them. In a chart, the fixed template does the same.
pub fn settings(pod: Value) -> Value {
    let mut settings = DEFAULTS.clone();
    for (key, value) in pod.as_object().into_iter().flatten() {
        match (&mut settings[key], value.clone()) {
            (Value::Object(defaults), Value::Object(own)) if MERGED_KEYS.contains(&key.as_str()) => {
                defaults.extend(own)
            }
            (Value::Array(defaults), Value::Array(own)) => defaults.extend(own),
            (setting, value) => *setting = value,
        }
    }
    settings
}

/// One `pod` over another. A key of `own` replaces that of `base`, unless its entries are merged.
pub fn laid_over(own: &TextTree, base: TextTree) -> TextTree {
    let (TextTree::Map(own_entries), TextTree::Map(mut entries)) = (own, base) else { return own.clone() };
    for (key, value) in own_entries {
        let is_merged = key.known().is_some_and(|key| MERGED_KEYS.contains(&key));
        match entries.iter_mut().find(|(other, _)| other == key) {
            Some((_, old)) if is_merged => *old = laid_over(value, old.clone()),
            Some((_, old)) => *old = value.clone(),
            None => entries.push((key.clone(), value.clone())),
        }
    }
    TextTree::Map(entries)
}
