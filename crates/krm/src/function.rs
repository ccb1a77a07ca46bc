//! The KRM function: a ResourceList in, a ResourceList out.
//!
//! <https://github.com/kubernetes-sigs/kustomize/blob/master/cmd/config/docs/api-conventions/functions-spec.md>

use std::slice;

use lint::Severity;
use serde_json::{Value, json};
use spec::config::{Config, Overrides};
use yaml::{
    Node, Tree, edit, emit,
    error::{Error, Result},
};

use super::{
    Notice, Outcome,
    host::Host,
    no_input, notice, refusal,
    sources::SourceLocations,
    transform::{Changes, transform},
};

const STDIN: &str = "<stdin>";

/// Runs the function. Problems go to stderr, which kustomize shows, to `results`, which kpt shows, and to the exit
/// code.
pub fn run_function(input: Vec<u8>) -> Outcome {
    let unreadable = |error: Error| {
        let results = [result(&Notice::new(Severity::Error, error.clone()))];
        let list =
            json!({"apiVersion": "config.kubernetes.io/v1", "kind": "ResourceList", "items": [], "results": results});
        Outcome { output: emit::block(&list), ..refusal(&error) }
    };
    Tree::read(STDIN, input).and_then(|tree| answer(&tree)).unwrap_or_else(unreadable)
}

fn resource_list(tree: &Tree) -> Result<Node<'_>> {
    let mut roots = tree.roots();
    match (roots.next(), roots.next()) {
        (Some(root), None) if root.get("kind").str() == "ResourceList" => Ok(root),
        (first, _) => Err(Error::at_line(
            STDIN,
            first.map_or(1, Node::line),
            "expected one ResourceList, as kpt and kustomize send it; for plain manifests use `krm-teardown render`",
        )),
    }
}

fn changes_and_exit_code(tree: &Tree, list: Node<'_>, config: Option<&Config<'_>>) -> (Changes, u8) {
    let mut notices = Vec::from_iter(no_input::notice(list, config));
    if notice::exit_code(&notices) != 0 {
        return refused(notices, 2);
    }
    match transform(slice::from_ref(tree), config, Overrides::default(), Host::Function) {
        Ok(mut changes) => {
            notices.append(&mut changes.notices);
            match notice::exit_code(&notices) {
                0 => (Changes { notices, ..changes }, 0),
                failure => refused(notices, failure),
            }
        }
        Err(error) => {
            notices.push(Notice::new(Severity::Error, error));
            refused(notices, 2)
        }
    }
}

fn refused(notices: Vec<Notice>, exit_code: u8) -> (Changes, u8) {
    (Changes { notices, ..Changes::default() }, exit_code)
}

fn answer(tree: &Tree) -> Result<Outcome> {
    let list = resource_list(tree)?;
    let (mut changes, exit_code) = match Config::read(list.get("functionConfig")) {
        Ok(config) => changes_and_exit_code(tree, list, config.as_ref()),
        Err(error) => refused(vec![Notice::new(Severity::Error, error)], 2),
    };
    let sources = SourceLocations::of(list);
    changes.notices.iter_mut().for_each(|notice| sources.relocate(&mut notice.text));

    let current = changes.repaired.as_ref().and_then(|trees| trees.first()).unwrap_or(tree);
    let list = resource_list(current)?;
    let mut edits = changes.edits.pop().unwrap_or_default();
    if !changes.appended.is_empty() {
        edits.push(list.extend_sequence("items", &changes.appended));
    }
    let reported: std::collections::HashSet<&str> =
        list.get("results").items().map(|old| old.get("message").str()).collect();
    // Compare messages without their line numbers, which change as objects are added.
    let was_reported = |notice: &&Notice| reported.iter().any(|message| message.ends_with(&notice.text.message));
    let results: Vec<Value> = changes.notices.iter().filter(|notice| !was_reported(notice)).map(result).collect();
    if !results.is_empty() {
        edits.push(list.extend_sequence("results", &results));
    }
    Ok(Outcome { output: edit::apply(&current.text, &edits), messages: notice::messages(&changes.notices), exit_code })
}

/// A notice as a KRM result. A result has no field for a line number, so the line goes in the message and the tags.
fn result(notice: &Notice) -> Value {
    let rule = notice.rule.map_or(String::new(), |rule| format!("[{rule}] "));
    let mut result = json!({"message": format!("{rule}{}", notice.text), "severity": notice.severity});
    if let Some(object) = &notice.object {
        result["resourceRef"] = object.clone();
    }
    if notice.text.file != STDIN {
        result["file"] = json!({"path": notice.text.file});
    }
    if let Some(line) = notice.text.line {
        result["tags"]["line"] = line.to_string().into();
    }
    if let Some(rule) = notice.rule {
        result["tags"]["rule"] = rule.into();
    }
    result
}
