//! Takes documents out of templates, and leaves the rest byte for byte.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use yaml::{edit, edit::Edit};

use super::{
    outline::{OutlineLine, Template},
    pipeline,
    rendering::{RenderableChart, SourceDocument},
    side_effects::checks_or_sets_values,
};
use crate::actions::{ActionRole, TemplateAction, TemplateBlock, assignment};

/// The new text of each template that changes, by the template's index. `None` if the file would be empty.
pub fn texts(
    chart: &RenderableChart<'_>,
    removed: &BTreeSet<SourceDocument>,
    edited: &BTreeMap<SourceDocument, Edit>,
) -> BTreeMap<usize, Option<String>> {
    let text_of = |position: usize| {
        let template = &chart.templates[position];
        let own = removed.iter().filter(|source| source.template == position);
        let spans: Vec<Range<usize>> = own.map(|source| without_comments_around(template, source.document)).collect();
        let cuts = spans.iter().map(|span| Edit { range: span.clone(), text: parts_to_keep(template, span, &spans) });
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

/// The document's span, without a comment that starts the file or one above the next `---`. Those describe other text.
fn without_comments_around(template: &Template, document: usize) -> Range<usize> {
    let (Range { mut start, mut end }, text) = (template.documents[document].clone(), &template.text);
    while document == 0 && start < end {
        let action =
            template.actions_in(&(start..start + 1)).first().filter(|action| action.role == ActionRole::Comment);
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

/// The parts of a removed document that must stay: definitions, control actions, checks of values, and variables that
/// are read later.
/// [`tidied`] then removes the blocks that have become empty.
fn parts_to_keep(template: &Template, span: &Range<usize>, removed: &[Range<usize>]) -> String {
    let is_removed = |action: &&TemplateAction| removed.iter().any(|span| span.contains(&action.span.start));
    let later = template.actions_in(&(span.end..template.text.len())).iter();
    let staying = later.filter(|action| !is_removed(action) || action.role != ActionRole::Prints);
    let mut read: Vec<&str> = staying.flat_map(|action| pipeline::variables(template.code(action))).collect();
    let mut kept: Vec<Range<usize>> = Vec::new();
    for action in template.actions_in(span).iter().rev() {
        let mut definitions = template.blocks.iter().filter(|block| template.is_definition(block));
        if let Some(definition) = definitions.find(|block| block.span.contains(&action.span.start)) {
            if definition.span.start == action.span.start {
                kept.push(definition.span.clone());
            }
        } else if action.role == ActionRole::Control
            || is_read(template, action, &read)
            || checks_or_sets_values(template, action)
        {
            read.extend(pipeline::variables(template.code(action)));
            kept.push(action.span.clone());
        }
    }
    kept.into_iter().rev().flat_map(|span| [&template.text[span], yaml::newline_of(&template.text)]).collect()
}

/// Whether `action` sets one of the variables in `read`, or changes a map as `$_ := set $map …` does.
fn is_read(template: &Template, action: &TemplateAction, read: &[&str]) -> bool {
    let Some((names, pipeline)) = assignment(template.code(action)) else { return false };
    let changed = if names == ["$_"] { pipeline::variables(pipeline) } else { names };
    changed.iter().any(|name| read.contains(name))
}

/// `text` without the blocks that have become empty. `None` if the rest would not print, define or check anything.
fn tidied(before: &Template, text: String) -> Option<String> {
    let mut template = Template::new("", "", text, before.encoding);
    while let Some(block) = template.blocks.iter().find(|block| is_empty(&template, block)) {
        let rest = &template.text[block.span.end..];
        let end = template.text.len() - rest.strip_prefix(yaml::newline_of(&template.text)).unwrap_or(rest).len();
        let text = edit::apply(&template.text, &[Edit { range: block.span.start..end, text: String::new() }]);
        template = Template::new("", "", text, before.encoding);
    }
    let is_content = |line: &OutlineLine| {
        let text = template.text[line.span.clone()].trim();
        !text.starts_with('#') && text != "---"
    };
    let defines = template.blocks.iter().any(|block| template.is_definition(block));
    let checks = template.actions.iter().any(|action| checks_or_sets_values(&template, action));
    (defines || checks || template.lines(&(0..template.text.len())).iter().any(is_content)).then_some(template.text)
}

fn is_empty(template: &Template, block: &TemplateBlock) -> bool {
    let body = template.body(block);
    !template.is_definition(block)
        && !template.prints(&body)
        && template.actions_in(&body).iter().all(|action| action.role == ActionRole::Control)
}
