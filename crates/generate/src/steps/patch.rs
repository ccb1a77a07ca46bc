use kube::{
    kubectl::verbs::Action,
    syntax::{Syntax, VOLUME_PROTECTIONS},
    types::{RBAC_GROUP, Type},
};
use serde_json::Value;
use spec::config::{
    Escape, Text, pod,
    step::{Merge, Step},
    target::Objects,
    text,
    type_name::TypeName,
    variables::Variables,
};
use yaml::{Node, error::Result};

use super::Plan;
use crate::{Context, library::call, selection::Selection, targets};

pub fn plan(step: &Step<'_>, of: &TypeName, objects: &Objects, merge: &Merge, context: &Context<'_>) -> Result<Plan> {
    let (of, node) = (of.resolve(step.node, &context.types)?, step.node.get("merge"));
    check(node, &of, &context.variables)?;
    if of.group == RBAC_GROUP && step.common.cluster.is_none() && context.configured_account.is_none() {
        let message =
            format!("only who holds all the rights of a {} may patch it, and the Job's own account does not", of.kind);
        return Err(step.node.get("kind").error(message));
    }
    warn_of_doubtful_fields(node, context);
    let mut patch = Value::Object(merge.merge.clone());
    // A host may reorder the config's keys, and every host must give the same script.
    patch.sort_all_objects();
    let patch = as_json(&patch, node, &context.variables)?;
    let selections = targets::resolve(step, &of, objects, context, targets::UNRANKED)?;
    let part = |selection: &Selection| {
        let mut part = super::selecting(selection, context).heeding_on_timeout(step);
        selection.allow_change(&mut part.rights, &of, Action::Patch { from_manifest: true });
        part.calling(call("patch_objects", [&patch]), include_str!("patch.sh"))
    };
    Ok(selections.iter().map(part).collect())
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
    // A value could else name a key that is refused below.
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
    if let Some(key) = merge.get("status").key().filter(|_| merge.get("status").exists()) {
        context.warn(key, "for most kinds the API server ignores a patch of `status`");
    }
    let is_one_value = |text: &str| text.starts_with("$(values.") && text.find(')') == Some(text.len() - 1);
    for (key, value) in merge.get("spec").entries().into_iter().filter(|(_, value)| is_one_value(value.str())) {
        context.warn(
            value,
            format!("a value is always sent as a string, which fails if `{}` is a number or a boolean", key.str()),
        );
    }
}

/// With the variables replaced, and escaped for the script.
fn as_json(value: &Value, node: Node<'_>, variables: &Variables) -> Result<Text> {
    let string = |node, text: &str| Ok(text!["\"", variables.expand(node, text)?.escaped(Escape::Json), "\""]);
    Ok(match value {
        Value::String(text) => string(node, text)?,
        Value::Array(items) => {
            let items = items.iter().zip(node.items()).map(|(item, node)| as_json(item, node, variables));
            text!["[", Text::join(items.collect::<Result<Vec<_>>>()?, ","), "]"]
        }
        Value::Object(entries) => {
            let entry = |(key, value): (&String, _)| {
                Ok(text![string(node.get(key), key)?, ":", as_json(value, node.get(key), variables)?])
            };
            text!["{", Text::join(entries.iter().map(entry).collect::<Result<Vec<_>>>()?, ","), "}"]
        }
        plain => plain.to_string().into(),
    })
}
