//! What a step asks of its objects that the API server cannot select by.

use spec::config::{
    Escape, Text, name_pattern, pod,
    target::{Objects, Target},
    text,
    variables::Variables,
};
use yaml::{Node, error::Result};

use super::library::{assign, call};

/// The variable that says in words what a part is narrowed to, for its log and for `plan`.
pub const NARROWED_TO: &str = "narrowed_to";

/// The lines for a step's `namePattern`, `annotations` and `where`, which are written in `node`.
pub fn lines(node: Node<'_>, objects: &Objects, variables: &Variables) -> Result<Vec<Text>> {
    let (mut lines, mut words) = (Vec::new(), Vec::new());
    let mut fields: Vec<(Node<'_>, Vec<Text>, &str)> = Vec::new();
    if let Target::Matching { name_pattern, annotations, .. } = &objects.target {
        if let Some(pattern) = name_pattern {
            let pattern = name_pattern::resolve(node.get("namePattern"), pattern, variables)?;
            words.push(text!["a name like ", &pattern]);
            lines.push(assign("name_pattern", pattern));
        }
        for (key, value) in annotations {
            let node = node.get("annotations").get(key);
            let path = vec!["metadata".into(), "annotations".into(), pod::check_annotation_key(node, key, variables)?];
            fields.push((node, path, value));
        }
    }
    for (path, value) in &objects.field_values {
        let node = node.get("where").get(path);
        fields.push((node, keys_of(node, path)?, value));
    }
    for (node, path, value) in fields {
        let value = variables.expand(node, value)?.escaped(Escape::Json);
        words.push(text![Text::join(&path, "."), "=", &value]);
        lines.push(call("require_field", path.into_iter().chain([value])));
    }
    lines.extend((!words.is_empty()).then(|| assign(NARROWED_TO, Text::join(words, " and "))));
    Ok(lines)
}

/// A path is as in kubectl's JSONPath: `spec.rules[0].host`, or `metadata.labels.example\.com/tier`.
fn keys_of(node: Node<'_>, path: &str) -> Result<Vec<Text>> {
    let keys = field_keys(path).ok_or_else(|| {
        node.error(format!(
            r"{path:?} is not a path such as spec.rules[0].host; write a dot inside a key as `\.`, and no wildcard"
        ))
    })?;
    let is_in_a_map_of_text = matches!(&keys[..], [first, second, _, _, ..] if first == "metadata" && matches!(second.as_str(), "labels" | "annotations"));
    if is_in_a_map_of_text {
        return Err(node.error(r"a label or annotation has no fields; write each dot inside its key as `\.`"));
    }
    Ok(keys.into_iter().map(Text::from).collect())
}

pub fn field_keys(path: &str) -> Option<Vec<String>> {
    let is_key = |key: &str| !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_/.".contains(c));
    let mut keys = Vec::new();
    for part in path.strip_prefix('.').unwrap_or(path).replace(r"\.", "\0").split('.') {
        let mut pieces = part.split('[');
        keys.push(pieces.next().map(|key| key.replace('\0', ".")).filter(|key| is_key(key))?);
        for index in pieces {
            keys.push(index.strip_suffix(']')?.parse::<u16>().ok()?.to_string());
        }
    }
    Some(keys)
}
