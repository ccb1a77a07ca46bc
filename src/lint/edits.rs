//! The edits that several rules' fixes share.

use serde_json::json;

use super::{
    Fix, Place, Safety,
    model::{Entry, Model},
};
use crate::{
    kube::{
        Object,
        helm::{BEFORE_CREATION, DELETE_POLICY, Event, HOOK, ON_SUCCESS},
        keep,
    },
    yaml::{Node, edit::Edit},
};

/// An edit, with the node whose sharing forbids it.
pub type Change<'t> = Option<(Node<'t>, Edit)>;

pub fn set_annotation<'t>(object: &Object<'t>, key: &str, value: &str) -> Change<'t> {
    let (annotations, old) = (object.annotations, object.annotation(key));
    if old.exists() {
        return Some((old, old.set_string(value)?));
    }
    annotations
        .is_mapping()
        .then(|| (annotations, annotations.insert_entry(key, &value.into(), Some(object.annotation(HOOK)))))
}

/// Adds a word to the list in an annotation, in that list's own spacing.
pub fn add_word<'t>(object: &Object<'t>, key: &str, word: &str) -> Change<'t> {
    let old = object.annotation(key).str().trim_end_matches([',', ' ']);
    let separator = if old.is_empty() {
        ""
    } else if old.contains(", ") {
        ", "
    } else {
        ","
    };
    set_annotation(object, key, &format!("{old}{separator}{word}"))
}

/// Whether giving it a delete policy could remove data, or something that another event needs.
pub fn policy_safety(entry: &Entry<'_>) -> Safety {
    let has_one_event = entry.hook.as_ref().is_some_and(|hook| hook.events.len() == 1) && entry.is_delete_hook();
    if entry.holds_data() || !has_one_event || keep::is_kept(entry) { Safety::Unsafe } else { Safety::Safe }
}

/// What has a pod that would miss the object if that existed only during its own events, and `also`.
pub fn user_at_other_times<'m, 't>(
    model: &'m Model<'_, 't>,
    position: usize,
    also: Option<Event>,
) -> Option<&'m Entry<'t>> {
    let own = model.entries[position].hook.as_ref();
    let is_covered =
        |event: &String| own.is_some_and(|hook| hook.runs_at(event)) || also.is_some_and(|also| also.name() == event);
    model.users(position).find(|user| user.hook.as_ref().is_none_or(|hook| !hook.events.iter().all(is_covered)))
}

pub fn add_policy<'t>(model: &Model<'_, 't>, position: usize, policy: &str) -> Option<Fix<'t>> {
    let entry = &model.entries[position];
    if policy == ON_SUCCESS && user_at_other_times(model, position, None).is_some() {
        return None;
    }
    // Writing any policy displaces Helm's default.
    let change = match entry.annotation(DELETE_POLICY).exists() {
        true => add_word(entry, DELETE_POLICY, policy),
        false => set_annotation(entry, DELETE_POLICY, &format!("{BEFORE_CREATION},{policy}")),
    };
    let has_ordinary_twin =
        model.find(entry.kind, entry.name, model.namespace_of(entry)).any(|twin| twin.hook.is_none());
    Fix::new(policy_safety(entry), format!("add {policy} to its delete policy"), [change])
        .filter(|_| !has_ordinary_twin)
}

/// Replaces a part of a script.
pub fn replace_text<'t>(place: &Place<'t>, text: &str) -> Change<'t> {
    Some((place.node, place.node.replace_part(place.part.clone().filter(|_| place.is_exact)?, text)?))
}

/// Adds a flag after a command's last word, in a script or in `args`.
pub fn add_flag<'t>(command: &Place<'t>, last_word: &Place<'t>, flag: &str) -> Change<'t> {
    match &command.part {
        Some(part) => replace_text(&Place { part: Some(part.end..part.end), ..command.clone() }, &format!(" {flag}")),
        None => {
            let list = last_word
                .node
                .parent()
                .filter(|list| list.is_sequence() && last_word.part.is_none() && command.is_exact)?;
            Some((list, list.append_items(&[json!(flag)])))
        }
    }
}
