//! Reading an object's JSON, in which any field may be missing.

use serde_json::Value;

pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}
