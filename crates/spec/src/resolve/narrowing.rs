//! What a step asks of its objects besides their names and labels.

use kube::{
    field_selectors::{self, Support},
    types::{Origin, Type},
};
use yaml::{Node, error::Result, words};

use super::context::Context;
use crate::{
    config::{
        Escape, Text, name_pattern, pod, selector,
        target::{Objects, Target},
    },
    plan::Selection,
};

/// Adds a step's `fieldSelector`, `namePattern`, `annotations` and `where`, which are written in `node`.
pub fn narrow(selection: &mut Selection, node: Node<'_>, objects: &Objects, context: &Context<'_>) -> Result<()> {
    let variables = &context.variables;
    let value_of = |node, value: &str| variables.expand(node, value).map(|value| value.escaped(Escape::Json));
    if let Some(fields) = &objects.field_selector {
        let node = node.get("fieldSelector");
        let fields = selector::resolve_fields(node, fields, variables)?;
        check_fields(node, &fields, &selection.of, context)?;
        selection.fields = Some(fields);
    }
    if let Target::Matching { name_pattern, annotations, .. } = &objects.target {
        if let Some(pattern) = name_pattern {
            selection.name_pattern = Some(name_pattern::resolve(node.get("namePattern"), pattern, variables)?);
        }
        for (key, value) in annotations {
            let node = node.get("annotations").get(key);
            selection.annotations.push((pod::check_annotation_key(node, key, variables)?, value_of(node, value)?));
        }
    }
    for (path, value) in &objects.field_values {
        let node = node.get("where").get(path);
        selection.field_values.push((checked_path(node, path)?.into(), value_of(node, value)?));
    }
    Ok(())
}

/// The API server would refuse an unknown field only at the uninstall.
fn check_fields(node: Node<'_>, fields: &Text, of: &Type, context: &Context<'_>) -> Result<()> {
    let terms = fields.to_string();
    let keys = terms.split(',').filter_map(|term| term.split(['!', '=']).next());
    for key in keys.filter(|key| !key.contains("$(")) {
        match field_selectors::support(of, key) {
            Support::Always => {}
            Support::Since(version) => context.warn(
                node,
                format!(
                    "before Kubernetes {version}, selecting by {key} fails the uninstall; `where` works in all versions"
                ),
            ),
            Support::No if of.origin == Origin::BuiltIn => {
                let (kind, known) = (&of.kind, words::listed(&field_selectors::fields_of(of)));
                return Err(node.error(format!(
                    "the API server cannot select a {kind} by {key}, only by {known}; `where` takes any field"
                )));
            }
            Support::No => {
                let warning = "a custom kind has only metadata.name and its CRD's selectableFields; any other field fails the uninstall";
                context.warn(node, warning);
            }
        }
    }
    Ok(())
}

/// A path is as in kubectl's JSONPath: `spec.rules[0].host`, or `metadata.labels.example\.com/tier`. Gives it with a
/// dot before each key and index but the first.
fn checked_path(node: Node<'_>, path: &str) -> Result<String> {
    let keys = field_keys(path).ok_or_else(|| {
        node.error(format!(
            r"{path:?} is not a path such as spec.rules[0].host; write a dot inside a key as `\.`, and no wildcard"
        ))
    })?;
    // The items of a built-in type's list lack these two, so nothing would match.
    if let Some(key @ ("kind" | "apiVersion")) = keys.first().map(String::as_str) {
        return Err(node.error(format!("every object of this step has the same `{key}`; remove it from `where`")));
    }
    let is_in_a_map_of_text = matches!(&keys[..], [first, second, _, _, ..] if first == "metadata" && matches!(second.as_str(), "labels" | "annotations"));
    if is_in_a_map_of_text {
        return Err(node.error(r"a label or annotation has no fields; write each dot inside its key as `\.`"));
    }
    Ok(keys.iter().map(|key| key.replace('.', r"\.")).collect::<Vec<_>>().join("."))
}

/// Whether a path can hold this key.
pub(super) fn is_plain_key(key: &str) -> bool {
    !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "-_/.".contains(c))
}

pub fn field_keys(path: &str) -> Option<Vec<String>> {
    let mut keys = Vec::new();
    for part in path.strip_prefix('.').unwrap_or(path).replace(r"\.", "\0").split('.') {
        let mut pieces = part.split('[');
        keys.push(pieces.next().map(|key| key.replace('\0', ".")).filter(|key| is_plain_key(key))?);
        for index in pieces {
            keys.push(index.strip_suffix(']')?.parse::<u16>().ok()?.to_string());
        }
    }
    Some(keys)
}
