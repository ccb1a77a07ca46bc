//! Takes documents out of templates, and leaves the rest byte for byte.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use yaml::{edit, edit::Edit};

use super::{
    outline::{Line, Template},
    pipeline,
    rendering::{Chart, Source},
};
use crate::actions::{Action, Block, Role, assignment};

/// The new text of each template that changes, by its position. `None` if nothing is left of it.
pub fn texts(
    chart: &Chart<'_>,
    removed: &BTreeSet<Source>,
    edited: &BTreeMap<Source, Edit>,
) -> BTreeMap<usize, Option<String>> {
    let text_of = |position: usize| {
        let template = &chart.templates[position];
        let own = removed.iter().filter(|source| source.template == position);
        let spans: Vec<Range<usize>> = own.map(|source| without_comments_around(template, source.document)).collect();
        let cuts =
            spans.iter().map(|span| Edit { range: span.clone(), text: what_others_need(template, span, &spans) });
        let edits = edited.iter().filter(|(source, _)| source.template == position).map(|(_, edit)| edit.clone());
        (position, tidied(template, edit::apply(&template.text, &cuts.chain(edits).collect::<Vec<_>>())))
    };
    removed
        .iter()
        .chain(edited.keys())
        .map(|source| source.template)
        .collect::<BTreeSet<_>>()
        .into_iter()
        .map(text_of)
        .collect()
}

/// The comment that starts a file is the file's, and one above a `---` is the next document's.
fn without_comments_around(template: &Template, document: usize) -> Range<usize> {
    let (Range { mut start, mut end }, text) = (template.documents[document].clone(), &template.text);
    while document == 0 && start < end {
        let action = template.actions_in(&(start..start + 1)).first().filter(|action| action.role == Role::Comment);
        match action {
            Some(comment) => start = yaml::next_line(text, comment.span.end),
            None if text[start..].starts_with('#')
                && template.actions_in(&(start..yaml::next_line(text, start))).is_empty() =>
            {
                start = yaml::next_line(text, start);
            }
            None => break,
        }
    }
    while end < text.len() && end > start && text[yaml::line_start(text, end - 1)..].starts_with('#') {
        end = yaml::line_start(text, end - 1);
    }
    start..end.max(start)
}

/// What must stay of a removed document: its definitions, its blocks, and the variables that something else reads.
/// The blocks that are then empty go later.
fn what_others_need(template: &Template, span: &Range<usize>, removed: &[Range<usize>]) -> String {
    let is_removed = |action: &&Action| removed.iter().any(|span| span.contains(&action.span.start));
    let later = template.actions_in(&(span.end..template.text.len())).iter();
    let staying = later.filter(|action| !is_removed(action) || action.role != Role::Prints);
    let mut read: Vec<&str> = staying.flat_map(|action| pipeline::variables(template.code(action))).collect();
    let mut kept: Vec<Range<usize>> = Vec::new();
    for action in template.actions_in(span).iter().rev() {
        let mut definitions = template.blocks.iter().filter(|block| template.is_definition(block));
        if let Some(definition) = definitions.find(|block| block.span.contains(&action.span.start)) {
            kept.extend((definition.span.start == action.span.start).then(|| definition.span.clone()));
        } else if action.role == Role::Control || is_read(template, action, &read) {
            read.extend(pipeline::variables(template.code(action)));
            kept.push(action.span.clone());
        }
    }
    kept.into_iter().rev().flat_map(|span| [&template.text[span], yaml::newline_of(&template.text)]).collect()
}

/// Whether it sets one of the variables in `read`, or changes a map, as `$_ := set $map …` does.
fn is_read(template: &Template, action: &Action, read: &[&str]) -> bool {
    let names = assignment(template.code(action)).map(|(names, _)| names).unwrap_or_default();
    names.iter().any(|name| *name == "$_" || read.contains(name))
}

/// Without the blocks that have become empty. `None` if the rest would print nothing, and define nothing.
fn tidied(before: &Template, text: String) -> Option<String> {
    let mut template = Template::new("", "", text, before.encoding);
    while let Some(block) = template.blocks.iter().find(|block| is_empty(&template, block)) {
        let rest = &template.text[block.span.end..];
        let end = template.text.len() - rest.strip_prefix(yaml::newline_of(&template.text)).unwrap_or(rest).len();
        let text = edit::apply(&template.text, &[Edit { range: block.span.start..end, text: String::new() }]);
        template = Template::new("", "", text, before.encoding);
    }
    let is_content = |line: &Line| {
        let text = template.text[line.span.clone()].trim();
        !text.starts_with('#') && text != "---"
    };
    let defines = template.blocks.iter().any(|block| template.is_definition(block));
    (defines || template.lines(&(0..template.text.len())).iter().any(is_content)).then_some(template.text)
}

fn is_empty(template: &Template, block: &Block) -> bool {
    let body = template.body(block);
    !template.is_definition(block)
        && !template.prints(&body)
        && template.actions_in(&body).iter().all(|action| action.role == Role::Control)
}
