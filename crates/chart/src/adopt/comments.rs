//! The comments of a hook, which go above the steps that replace it.

use super::{
    outline::Template,
    rendering::{RenderableChart, SourceDocument},
};
use crate::actions::ActionRole;

/// For each step, the comments between the call before it and its own. `origins` has each step's file and line.
pub fn by_step(
    chart: &RenderableChart<'_>,
    sources: &[SourceDocument],
    origins: &[&(String, usize)],
) -> Vec<Vec<String>> {
    let mut comments = vec![Vec::new(); origins.len()];
    for source in sources {
        let template = &chart.templates[source.template];
        let in_file = || origins.iter().enumerate().filter(|(_, (file, _))| *file == template.shown);
        for (line, text) in of_document(template, source.document) {
            let next = in_file().filter(|(_, (_, own))| *own >= line).min_by_key(|(_, (_, own))| *own);
            let step = next.or(in_file().next_back()).map_or(0, |(step, _)| step);
            comments.get_mut(step).into_iter().for_each(|own| own.push(text.clone()));
        }
    }
    comments
}

/// Each line of comment, with its number: in the document, directly above it, and at the top of its file.
fn of_document(template: &Template, document: usize) -> Vec<(usize, String)> {
    let (text, mut span) = (&template.text, template.documents[document].clone());
    let is_comment_before = |offset: usize| offset > 0 && text[yaml::line_start(text, offset - 1)..].starts_with('#');
    while is_comment_before(span.start) {
        span.start = yaml::line_start(text, span.start - 1);
    }
    while span.end < text.len() && is_comment_before(span.end) {
        span.end = yaml::line_start(text, span.end - 1);
    }
    let first_object = template.starts_of("kind:").first().copied().unwrap_or_default();
    let (mut found, mut offset) = (Vec::new(), 0);
    for (index, line) in text.split_inclusive('\n').enumerate() {
        let own = offset..offset + line.len();
        offset = own.end;
        if own.start >= first_object && !span.contains(&own.start) {
            continue;
        }
        let in_actions = template.actions_in(&own).iter().filter(|action| action.role == ActionRole::Comment);
        let lines = in_actions.flat_map(|action| template.code(action).trim_matches(['/', '*']).trim().lines());
        let comments = lines.chain(after_hash(line).filter(|_| template.action_at(own.start).is_none()));
        found.extend(comments.map(|comment| (index + 1, comment.trim().to_owned())));
    }
    found
}

fn after_hash(line: &str) -> Option<&str> {
    // Within quotes, a `#` starts no comment.
    let is_outside_quotes =
        |(code, _): &(&str, &str)| ['"', '\''].iter().all(|quote| code.matches(*quote).count() % 2 == 0);
    let trailing = || line.split_once(" # ").filter(is_outside_quotes).map(|(_, comment)| comment);
    let comment = line.trim_start().strip_prefix('#').or_else(trailing)?;
    let is_for_a_tool = ["!", "shellcheck ", "yamllint "].iter().any(|start| comment.trim_start().starts_with(start));
    (!is_for_a_tool).then_some(comment)
}
