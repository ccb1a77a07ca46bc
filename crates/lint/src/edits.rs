//! The edits that several rules' fixes share.

use kube::{Object, helm::HOOK};
use script::Place;
use serde_json::json;
use yaml::{Node, edit::Edit};

/// An edit and the node that it changes, or `None` if the edit cannot be made. `Fix::new` refuses the edit if a YAML
/// alias shares that node.
pub type NodeEdit<'t> = Option<(Node<'t>, Edit)>;

pub fn set_annotation<'t>(object: &Object<'t>, key: &str, value: &str) -> NodeEdit<'t> {
    let (annotations, old) = (object.annotations, object.annotation(key));
    if old.exists() {
        return Some((old, old.set_string(value)?));
    }
    annotations
        .is_mapping()
        .then(|| (annotations, annotations.insert_entry(key, &value.into(), Some(object.annotation(HOOK)))))
}

/// Adds an annotation right below its parent key, where a template's conditions are least likely to enclose it.
pub fn add_annotation<'t>(object: &Object<'t>, key: &str, value: &str) -> NodeEdit<'t> {
    let (metadata, annotations) = (object.node.get("metadata"), object.annotations);
    let entry = json!({ key: value });
    if annotations.is_mapping() {
        Some((annotations, annotations.insert_first_entry(key, &value.into())))
    } else if annotations.exists() {
        Some((annotations, annotations.fill(&entry).filter(|_| annotations.is_null())?))
    } else {
        metadata.is_mapping().then(|| (metadata, metadata.insert_first_entry("annotations", &entry)))
    }
}

/// Adds a word to the list in an annotation, in that list's own spacing.
pub fn add_word<'t>(object: &Object<'t>, key: &str, word: &str) -> NodeEdit<'t> {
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

/// Replaces a part of a script.
pub fn replace_text<'t>(place: &Place<'t>, text: &str) -> NodeEdit<'t> {
    Some((place.node, place.node.replace_part(place.part.clone().filter(|_| place.is_exact)?, text)?))
}

/// Adds a flag after a command's last word, in a script or in `args`.
pub fn add_flag<'t>(command: &Place<'t>, last_word: &Place<'t>, flag: &str) -> NodeEdit<'t> {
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
