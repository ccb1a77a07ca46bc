//! The `merge` of a `patch` step.

use kube::{
    syntax::{Syntax, VOLUME_PROTECTIONS},
    types::{RBAC_GROUP, Type},
};
use serde_json::Value;
use yaml::{Node, error::Result};

use super::context::Context;
use crate::{
    config::{
        Escape, Text, TextTree, pod,
        step::{Merge, Step},
        variables::Variables,
    },
    text,
};

/// The checked patch, as JSON.
pub fn resolve(step: &Step<'_>, of: &Type, merge: &Merge, context: &Context<'_>) -> Result<Text> {
    let node = step.node.get("merge");
    check(node, of, &context.variables)?;
    if of.group == RBAC_GROUP && step.common.cluster.is_none() && !context.has_configured_account() {
        let message =
            format!("only who holds all the rights of a {} may patch it, and the Job's own account does not", of.kind);
        return Err(step.node.get("kind").error(message));
    }
    warn_of_doubtful_fields(node, context);
    let mut patch = Value::Object(merge.merge.clone());
    // A host may reorder the config's keys, and every host must give the same step list.
    patch.sort_all_objects();
    Ok(as_json(&TextTree::expand(&patch, node, &context.variables)?))
}

/// The API server would refuse most of these only at the uninstall.
fn check(merge: Node<'_>, of: &Type, variables: &Variables) -> Result<()> {
    if merge.entries().is_empty() {
        return Err(merge.error("`merge` is empty"));
    }
    let metadata = merge.get("metadata");
    let maps = [metadata, metadata.get("labels"), metadata.get("annotations")];
    if let Some(other) =
        maps.into_iter().find(|map| map.exists() && !map.is_mapping() && (*map == metadata || !map.is_null()))
    {
        return Err(other.error("this must be a map"));
    }
    // Otherwise a value could name one of the keys that are refused below.
    let mut keys = merge.entries().into_iter().chain(metadata.entries()).map(|(key, _)| key);
    if let Some(key) = keys.find(|key| key.str().contains("$(")) {
        return Err(key.error("this key cannot hold a variable"));
    }
    let fixed = [merge.get("apiVersion"), merge.get("kind"), metadata.get("name"), metadata.get("namespace")];
    if let Some(key) = fixed.into_iter().find(|node| node.exists()).and_then(Node::key) {
        return Err(key.error(format!("a patch cannot change `{}`; the step's target chooses the objects", key.str())));
    }
    if metadata.get("finalizers").exists() && VOLUME_PROTECTIONS.iter().any(|(_, kind)| *kind == of.kind) {
        let message = "this would remove the finalizer that protects a volume in use; use a `removeFinalizers` step";
        return Err(metadata.get("finalizers").error(message));
    }
    for map in ["labels", "annotations"] {
        for (key, value) in metadata.get(map).entries() {
            match map {
                "labels" => variables.expand_checked(key, key.str(), Syntax::LabelKey)?,
                _ => pod::check_annotation_key(key, key.str(), variables)?,
            };
            if !value.is_null() && !value.is_string() {
                return Err(value.error("this must be text in quotes, or null to remove the key"));
            }
            if map == "labels" && !value.is_null() {
                variables.expand_checked(value, value.str(), Syntax::LabelValue)?;
            }
        }
    }
    Ok(())
}

fn warn_of_doubtful_fields(merge: Node<'_>, context: &Context<'_>) {
    let is_one_value = |text: &str| text.starts_with("$(values.") && text.find(')') == Some(text.len() - 1);
    for (key, value) in merge.get("spec").entries().into_iter().filter(|(_, value)| is_one_value(value.str())) {
        context.warn(
            value,
            format!("a value is always sent as a string, which fails if `{}` is a number or a boolean", key.str()),
        );
    }
}

fn as_json(tree: &TextTree) -> Text {
    let string = |text: &Text| text!["\"", text.escaped(Escape::Json), "\""];
    match tree {
        TextTree::Plain(value) => value.to_string().into(),
        TextTree::Text(text) => string(text),
        TextTree::List(items) => text!["[", Text::join(items.iter().map(as_json), ","), "]"],
        TextTree::Map(entries) => {
            let entries = entries.iter().map(|(key, value)| text![string(key), ":", as_json(value)]);
            text!["{", Text::join(entries, ","), "}"]
        }
    }
}
