//! The KRM function: a ResourceList in, a ResourceList out.
//!
//! <https://github.com/kubernetes-sigs/kustomize/blob/master/cmd/config/docs/api-conventions/functions-spec.md>

use std::slice;

use serde_json::{Value, json};

use super::{
    Notice, Object, Overrides, Severity, notice,
    placement::is_host_annotation,
    refusal,
    transform::{Changes, Host, transform},
};
use crate::{
    Outcome,
    config::Config,
    error::{Error, Result},
    yaml::{Node, Tree, edit, emit},
};

const STDIN: &str = "<stdin>";

/// kustomize shows only stderr and kpt mostly `results`, and both go by the exit code, so all three report.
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

fn answer(tree: &Tree) -> Result<Outcome> {
    let list = resource_list(tree)?;
    let changes = Config::read(list.get("functionConfig"))
        .and_then(|config| transform(slice::from_ref(tree), config.as_ref(), Overrides::default(), Host::Function));
    let (mut changes, exit_code) = match changes {
        Ok(changes) => match notice::exit_code(&changes.notices) {
            0 => (changes, 0),
            failure => (Changes { notices: changes.notices, ..Changes::default() }, failure),
        },
        Err(error) => (Changes { notices: vec![Notice::new(Severity::Error, error)], ..Changes::default() }, 2),
    };
    let sources = Sources::of(list);
    changes.notices.iter_mut().for_each(|notice| sources.relocate(&mut notice.text));

    let current = changes.repaired.as_ref().and_then(|trees| trees.first()).unwrap_or(tree);
    let list = resource_list(current)?;
    let mut edits = changes.edits.pop().unwrap_or_default();
    if !changes.appended.is_empty() {
        edits.push(list.extend_sequence("items", &changes.appended));
    }
    let reported: std::collections::HashSet<&str> =
        list.get("results").items().map(|old| old.get("message").str()).collect();
    // A line number changes as objects are added, which must not make a result look new.
    let was_reported = |notice: &&Notice| reported.iter().any(|message| message.ends_with(&notice.text.message));
    let results: Vec<Value> = changes.notices.iter().filter(|notice| !was_reported(notice)).map(result).collect();
    if !results.is_empty() {
        edits.push(list.extend_sequence("results", &results));
    }
    Ok(Outcome { output: edit::apply(&current.text, &edits), messages: notice::messages(&changes.notices), exit_code })
}

/// A result has no field for a line, so it goes in the message and the tags.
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

/// The objects of a ResourceList, for finding the user's own file and line. The host has dropped empty lines, so
/// below one the line is too low.
struct Sources<'t> {
    items: Vec<Object<'t>>,
    config: Object<'t>,
}

impl<'t> Sources<'t> {
    fn of(list: Node<'t>) -> Self {
        Self {
            items: list.get("items").items().map(Object::new).collect(),
            config: Object::new(list.get("functionConfig")),
        }
    }

    fn relocate(&self, error: &mut Error) {
        let Some(line) = error.line.filter(|_| error.file == STDIN) else { return };
        let holds_line = |object: &&Object<'t>| {
            object.node.exists() && (object.node.line()..=last_line(object.node)).contains(&line)
        };
        let nearest = self.items[..self.items.partition_point(|item| item.node.line() <= line)].last();
        let Some(object) = nearest.into_iter().chain([&self.config]).find(holds_line) else { return };
        // kpt names the config's file only on its copy among the items.
        let is_copy = |item: &&Object<'t>| item.kind == object.kind && item.name == object.name;
        let item =
            if object.node == self.config.node { self.items.iter().find(is_copy).unwrap_or(object) } else { object };
        let Some(path) = item.host_path() else { return };
        let above = self
            .items
            .iter()
            .take_while(|other| other.node != item.node)
            .filter(|other| other.host_path() == Some(path));
        let lines_above: usize = above.map(|other| own_line(other, last_line(other.node)) + 1).sum();
        error.file = path.to_owned();
        error.line = Some(lines_above + own_line(object, line));
    }
}

fn last_line(node: Node<'_>) -> usize {
    node.tree.line_at(node.span().end)
}

/// A line of the ResourceList, counted within `object` as it was before the host annotated it.
fn own_line(object: &Object<'_>, line: usize) -> usize {
    let annotations = object.annotations.entries();
    let added = annotations.iter().filter(|(key, _)| is_host_annotation(key.str()));
    let is_above = |(key, _): &&(Node<'_>, Node<'_>)| key.line() <= line && !object.annotations.is_flow();
    let added_above = added.clone().filter(is_above).count();
    let has_added_heading = added_above > 0 && added.count() == annotations.len();
    let first = object.node.line();
    let before = object.node.tree.text[..object.node.span().start].lines().rev().skip(1);
    let comments = before.take_while(|text| text.trim_start_matches([' ', '-']).starts_with('#')).count();
    (line + 1 + comments).saturating_sub(first + added_above + usize::from(has_added_heading)).max(1)
}
