//! The `set` of a repository's settings, as values for Helm.

use serde_json::{Map, Value, json};
use yaml::{Node, error::Result};

/// Each top-level key is a dotted path, as in Helm's `--set`. Nested keys are literal.
pub fn read(entries: &[(Node<'_>, Node<'_>)]) -> Result<Value> {
    let mut values = json!({});
    for (key, node) in entries {
        let path: Vec<String> = key.str().replace("\\.", "\0").split('.').map(|key| key.replace('\0', ".")).collect();
        if path.iter().any(|key| key.is_empty() || key.contains('[')) {
            return Err(key.error("expected a path such as `image.tag`; write a list whole, as the value"));
        }
        merge(&mut values, path.into_iter().rfold(value(*node), |inner, key| Map::from_iter([(key, inner)]).into()));
    }
    Ok(values)
}

fn value(node: Node<'_>) -> Value {
    if node.is_mapping() {
        return node.entries().into_iter().map(|(key, inner)| (key.str().to_owned(), value(inner))).collect();
    }
    if node.is_sequence() {
        return node.items().map(value).collect();
    }
    match node.to_value() {
        // As numbers, `1.30`, `2.0` and `007` would reach the chart as 1.3, 2 and 7.
        Value::Number(number) if number.to_string().trim_end_matches(".0") != node.str() => node.str().into(),
        scalar => scalar,
    }
}

fn merge(old: &mut Value, new: Value) {
    match (old, new) {
        (Value::Object(old), Value::Object(new)) => {
            new.into_iter().for_each(|(key, value)| merge(old.entry(key).or_insert(Value::Null), value));
        }
        (old, new) => *old = new,
    }
}

/// The whole numbers of `values` that none of `later` replaces, each as the `K=V` of Helm's `--set`.
pub fn whole_numbers(values: &Value, later: &[&Value]) -> Vec<String> {
    let of_entry = |(key, value): (&String, &Value)| {
        let later: Vec<&Value> = later.iter().filter_map(|other| other.get(key)).collect();
        let key =
            ["\\", ".", ",", "=", "["].iter().fold(key.clone(), |key, sign| key.replace(sign, &format!("\\{sign}")));
        match value.as_i64() {
            Some(number) if later.is_empty() => vec![format!("{key}={number}")],
            None if later.iter().all(|other| other.is_object()) => {
                whole_numbers(value, &later).into_iter().map(|rest| format!("{key}.{rest}")).collect()
            }
            _ => Vec::new(),
        }
    };
    values.as_object().into_iter().flatten().flat_map(of_entry).collect()
}
