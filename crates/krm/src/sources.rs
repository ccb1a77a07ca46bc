//! Maps a line of a ResourceList to the user's own file and line.

use std::{cell::OnceCell, collections::HashMap};

use kube::{Object, kpt::is_host_annotation};
use yaml::{Node, error::Error};

/// kpt and kustomize drop empty lines, so the line number is too low for anything below an empty line.
pub struct SourceLocations<'t> {
    items: Vec<Object<'t>>,
    config: Object<'t>,
    /// For each item, the number of lines above the item in its own file.
    lines_above: OnceCell<Vec<usize>>,
}

impl<'t> SourceLocations<'t> {
    pub fn of(list: Node<'t>) -> Self {
        Self {
            items: list.get("items").items().map(Object::new).collect(),
            config: Object::new(list.get("functionConfig")),
            lines_above: OnceCell::new(),
        }
    }

    pub fn relocate(&self, error: &mut Error) {
        let Some(line) = error.line.filter(|_| error.file == self.config.node.tree.name) else { return };
        let holds_line =
            |object: &Object<'t>| object.node.exists() && (object.node.line()..=last_line(object.node)).contains(&line);
        let nearest = self.items.partition_point(|item| item.node.line() <= line).checked_sub(1);
        // kpt gives the config's path only on the copy of the config that is among the items.
        let is_copy = |item: &Object<'t>| item.kind == self.config.kind && item.name == self.config.name;
        let (object, position) = match nearest.filter(|position| holds_line(&self.items[*position])) {
            Some(position) => (&self.items[position], Some(position)),
            None if holds_line(&self.config) => (&self.config, self.items.iter().position(is_copy)),
            None => return,
        };
        let Some(path) = position.map_or(object, |position| &self.items[position]).host_path() else { return };
        error.file = path.to_owned();
        error.line = Some(position.map_or(0, |position| self.lines_above()[position]) + own_line(object, line));
    }

    fn lines_above(&self) -> &[usize] {
        self.lines_above.get_or_init(|| {
            let mut lengths: HashMap<Option<&str>, usize> = HashMap::new();
            let above = |item: &Object<'t>| {
                let length = lengths.entry(item.host_path()).or_default();
                std::mem::replace(length, *length + own_line(item, last_line(item.node)) + 1)
            };
            self.items.iter().map(above).collect()
        })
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
