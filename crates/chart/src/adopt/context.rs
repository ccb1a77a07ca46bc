//! Lifts a part of a template into a helper, with the actions that the part depends on.

use std::{collections::BTreeSet, ops::Range};

use yaml::error::Result;

use super::{
    outline::Template,
    pipeline::{self, TemplateScope},
};
use crate::actions;

/// Text for a helper, and the span of the template that it stands for.
pub type Part = (Range<usize>, String);

/// Which blocks around the parts belong to the helper.
#[derive(Clone, Copy)]
pub enum Blocks {
    /// Only those that set the dot or a variable. The helper prints one word.
    ForVariables,
    /// Also all that open at or after this offset. The helper prints lines.
    From(usize),
}

/// The parts, in the order of the template, between the actions that decide on them or set what they read.
pub fn around(template: &Template, parts: &[Part], blocks: Blocks) -> Result<String> {
    let is_in_part =
        |position: &usize| parts.iter().any(|(span, _)| span.contains(&template.actions[*position].span.start));
    let needed = needed_actions(template, parts, blocks);
    let (first, last) =
        (parts.first().map_or(0, |(span, _)| span.start), parts.last().map_or(0, |(span, _)| span.start));
    let own_from = if let Blocks::From(offset) = blocks { offset } else { first };
    if let Some(range) = ranges_around(template, first, &needed).find(|start| *start < own_from) {
        return Err(template.error(range, "what the hook does depends on this `range`, and only a name can"));
    }
    let copied = template.blocks.iter().filter(|block| needed.contains(&block.arms[0]));
    copied.map(|block| &block.span).try_for_each(|span| check_skips_no_item(template, span))?;
    let trim = if matches!(blocks, Blocks::ForVariables) { "-" } else { "" };
    let actions = needed.iter().filter(|position| !is_in_part(position)).map(|position| &template.actions[*position]);
    let actions = actions.filter(|action| action.span.start < last || template.code(action) == "end");
    let mut lines: Vec<(usize, String)> =
        actions.map(|action| (action.span.start, format!("{{{{- {} {trim}}}}}", template.code(action)))).collect();
    lines.extend(parts.iter().map(|(span, text)| (span.start, text.clone())));
    lines.sort_by_key(|(offset, _)| *offset);
    let lines: Vec<String> = lines.into_iter().map(|(_, text)| text).collect();
    Ok(lines.join("\n").replace(yaml::newline_of(&template.text), "\n"))
}

/// Fails if a `range` in `span` may leave out an item, in a way that no block around a part shows.
pub fn check_skips_no_item(template: &Template, span: &Range<usize>) -> Result<()> {
    match template.actions_in(span).iter().find(|action| matches!(template.code(action), "continue" | "break")) {
        Some(jump) => Err(template.error(jump.span.start, "this skips items of a `range`; put the others in an `if`")),
        None => Ok(()),
    }
}

/// The offset of the outermost `range` on whose item the part depends.
pub fn range_behind(template: &Template, part: Part) -> Option<usize> {
    let offset = part.0.start;
    ranges_around(template, offset, &needed_actions(template, &[part], Blocks::ForVariables)).next()
}

fn ranges_around(template: &Template, offset: usize, needed: &BTreeSet<usize>) -> impl Iterator<Item = usize> {
    let blocks = template.blocks_at(offset).filter(|block| needed.contains(&block.arms[0]));
    blocks.filter(|block| template.arm(block.arms[0]).keyword == "range").map(|block| block.span.start)
}

/// By their index in the template.
fn needed_actions(template: &Template, parts: &[Part], blocks: Blocks) -> BTreeSet<usize> {
    let start = parts.first().map_or(0, |(span, _)| span.start);
    let end = parts.last().map_or(0, |(span, _)| span.start);
    let mut unread: Vec<(usize, String)> = Vec::new();
    let mut found: Vec<usize> = Vec::new();
    for (span, text) in parts {
        unread.extend(actions::scan(text).0.into_iter().map(|action| (span.start, text[action.code].to_owned())));
        if let Blocks::From(offset) = blocks {
            let own = template.blocks_at(span.start).filter(|block| block.span.start >= offset);
            found.extend(own.flat_map(|block| block.arms.iter().copied().chain([block.end])));
        }
    }
    let mut needed = BTreeSet::new();
    loop {
        for position in found.drain(..) {
            let action = &template.actions[position];
            if needed.insert(position) && action.span.start < end {
                unread.push((action.span.start, template.code(action).to_owned()));
            }
        }
        let Some((offset, code)) = unread.pop() else { return needed };
        let scope = TemplateScope::new(template, offset);
        let names = pipeline::variables(&code).into_iter().chain(pipeline::reads_dot(&code).then_some(""));
        let sources = names.flat_map(|name| scope.sources(name)).map(|(source, _)| source);
        for source in sources.chain(scope.values_in(&code).iter().flat_map(|path| scope.setters(path))) {
            // A block around an assignment is needed too if it ends before the parts: it decides whether the assignment
            // happens.
            let around = template.blocks.iter().filter(|block| {
                let is_its_arm = || block.arms.iter().any(|arm| template.actions[*arm].span == source.span);
                block.span.contains(&source.span.start)
                    && !template.is_definition(block)
                    && (!block.span.contains(&start) || is_its_arm())
            });
            found.extend(around.flat_map(|block| block.arms.iter().copied().chain([block.end])));
            found.push(template.actions.partition_point(|action| action.span.start < source.span.start));
        }
    }
}
