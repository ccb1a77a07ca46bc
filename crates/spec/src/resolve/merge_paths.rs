//! The fields that a patch sets. The API server ignores a misspelt one, so the Job looks them up first.

use std::collections::BTreeSet;

use serde_json::Value;

use super::narrowing::is_plain_key;
use crate::config::{Text, step::Merge};

/// The paths are as in `where`. Each ends before any key that is not plain, which only a map can have.
pub fn of(patch: &Merge) -> Vec<Text> {
    let mut paths = BTreeSet::new();
    collect(&Value::Object(patch.merge.clone()), "", &mut paths);
    paths.into_iter().map(Text::from).collect()
}

fn collect(value: &Value, path: &str, paths: &mut BTreeSet<String>) {
    let children: Vec<(String, &Value)> = match value {
        // Every object has these, with any keys.
        _ if matches!(path, ".metadata.labels" | ".metadata.annotations") => return,
        Value::Object(entries) => {
            let plain = entries.iter().filter(|(key, _)| is_plain_key(key));
            plain.map(|(key, child)| (key.replace('.', r"\."), child)).collect()
        }
        // All items have one schema.
        Value::Array(items) => items.iter().map(|item| ("0".to_owned(), item)).collect(),
        _ => Vec::new(),
    };
    if children.is_empty() {
        paths.extend(path.strip_prefix('.').map(str::to_owned));
    }
    for (key, child) in children {
        collect(child, &format!("{path}.{key}"), paths);
    }
}
