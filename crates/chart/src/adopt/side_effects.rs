//! Finds what a hook's document could do under other values, outside the script that the probe follows. A hook with any
//! such effect is not adopted.

use kube::helm::HOOK;
use yaml::error::{Error, Result};

use super::{
    calls_to_steps::{EPHEMERAL_VOLUMES, OWN_CREDENTIALS, OWN_FILES},
    helpers::Helpers,
    outline::{OutlineLine, Template},
    pipeline::{self, TemplateScope},
    rendering::{RenderableChart, SourceDocument},
};
use crate::actions::{ActionRole, TemplateAction, assignment, indent_of};

/// The keys of a Job that decide what the Job does, and where.
const DECISIVE_KEYS: [&str; 8] =
    ["namespace", "suspend", "parallelism", "initContainers", "containers", "command", "args", "volumes"];

/// `read` are the ConfigMaps and Secrets that the pod reads.
pub fn check(chart: &RenderableChart<'_>, hook: SourceDocument, read: &[SourceDocument]) -> Result<()> {
    let (template, lines) = (&chart.templates[hook.template], chart.lines(hook));
    other_effect(chart, hook).map_or(Ok(()), Err)?;
    check_events(chart, template, &lines)?;
    for line in &lines {
        let value = line.entry.as_ref().map(|(_, value)| &template.text[value.clone()]);
        let reason = match (&line.keys_in_pod()[..], value) {
            (["spec", "containers" | "initContainers", "command" | "args" | "env" | "envFrom", ..], _) => continue,
            (["spec", "suspend"], Some("false")) | (["spec", "parallelism"], Some("1")) => continue,
            (["spec", "suspend" | "parallelism"], Some(_)) => {
                "this decides whether the Job runs, and a step has no such condition"
            }
            (["spec", "volumes", source], Some(_)) if !EPHEMERAL_VOLUMES.contains(source) => OWN_FILES,
            ([.., "volumeMounts", "mountPath"], Some(path)) if path.contains("/.kube") => OWN_CREDENTIALS,
            (["spec", "volumes", .., "configMap", "name"], Some(name))
                if name.contains("{{") && !names_one_of(chart, template, line, read)? =>
            {
                "values can choose another ConfigMap here, whose script is not known"
            }
            (_, None) if prints_a_decisive_key(chart, template, line) => {
                "this helper can add to what the hook does, or change where it runs"
            }
            _ => continue,
        };
        return Err(template.error(line.span.start, reason));
    }
    Ok(())
}

/// What else would be lost if the document were removed: an object in another branch, or one that a helper prints.
pub fn other_effect(chart: &RenderableChart<'_>, source: SourceDocument) -> Option<Error> {
    let (template, lines) = (&chart.templates[source.template], chart.lines(source));
    if let Some(second) = lines.iter().filter(|line| line.is(&["kind"])).nth(1) {
        return Some(
            template.error(second.span.start, "this is a second object in the hook's document; put a `---` before it"),
        );
    }
    let mut written = lines.iter().filter(|line| line.entry.is_some()).map(|line| line.span.start);
    let (first, last) = (written.next()?, written.next_back()?);
    let span = &template.documents[source.document];
    let prints_more = |action: &&TemplateAction| {
        let at_margin = action.span.start == 0 || template.text[..action.span.start].ends_with('\n');
        let stands_apart = action.span.start < first
            || (action.span.start > last && at_margin && indent_of(template.code(action)).is_none());
        action.role == ActionRole::Prints
            && stands_apart
            && template.definition_at(action.span.start).is_none()
            && !is_in_comment(template, action)
            && !checks_or_sets_values(template, action)
    };
    // If no object precedes the first `---`, the text before it belongs to this document.
    let start =
        if source.document == 1 && template.starts_of("kind:").first() >= Some(&span.start) { 0 } else { span.start };
    let action = template.actions_in(&(start..span.end)).iter().find(prints_more)?;
    Some(template.error(
        action.span.start,
        "this may check values or print another object, and would go with the hook; move it to another file",
    ))
}

/// Whether the action matters beyond its document. Such an action stays in the template when the document goes.
pub fn checks_or_sets_values(template: &Template, action: &TemplateAction) -> bool {
    let code = template.code(action);
    match (action.role, assignment(code)) {
        (ActionRole::Prints, _) => code.starts_with("fail "),
        (ActionRole::Assigns, Some((names, pipeline))) => {
            let is_unused = names == ["$_"] || template.text.matches(names[0]).count() == 1;
            let scope = TemplateScope::new(template, action.span.start);
            let sets_value =
                matches!(pipeline::terms(pipeline)[..], ["set" | "unset", map, ..] if scope.is_part_of_values(map));
            is_unused && (pipeline.contains("required ") || sets_value)
        }
        _ => false,
    }
}

fn is_in_comment(template: &Template, action: &TemplateAction) -> bool {
    template.text[yaml::line_start(&template.text, action.span.start)..].trim_start().starts_with('#')
}

/// Fails unless the hook's events are literal and unconditional, in the document or in a helper.
fn check_events(chart: &RenderableChart<'_>, template: &Template, lines: &[OutlineLine]) -> Result<()> {
    let kind = lines.iter().find(|line| line.is(&["kind"])).map_or(0, |line| line.span.start);
    let is_under_kinds_conditions =
        |line: &OutlineLine| template.arms_at(line.span.start).len() == template.arms_at(kind).len();
    let is_events = |line: &OutlineLine| line.entry.is_some() && line.keys.last().is_some_and(|key| key == HOOK);
    let is_literal = |template: &Template, line: &OutlineLine| {
        line.entry.as_ref().is_some_and(|(_, value)| {
            template.actions_in(value).iter().all(|action| action.role == ActionRole::Comment)
        })
    };
    let mut found = Vec::new();
    for line in lines.iter().filter(|line| line.is_under(&["metadata"])) {
        if is_events(line) {
            found.push(is_literal(template, line) && is_under_kinds_conditions(line));
        }
        for (helper, own) in helper_lines(chart, template, line).iter().filter(|(_, own)| is_events(own)) {
            found.push(
                is_literal(helper, own) && helper.arms_at(own.span.start).is_empty() && is_under_kinds_conditions(line),
            );
        }
    }
    match found[..] {
        [true] => Ok(()),
        _ => Err(template.error(kind, format!("its `{HOOK}` is not written out, so values may decide when it runs"))),
    }
}

/// The lines of the chart's own helpers that a line includes, directly or not.
pub fn helper_lines<'c>(
    chart: &'c RenderableChart<'_>,
    template: &'c Template,
    line: &OutlineLine,
) -> Vec<(&'c Template, OutlineLine)> {
    let (mut lines, mut seen) = (Vec::new(), Vec::new());
    let mut unread = pipeline::helpers_in(&template.text[line.span.clone()]);
    while let Some(name) = unread.pop() {
        let Some((position, block)) = chart.helper(name).filter(|_| !seen.contains(&name)) else { continue };
        let helper = &chart.templates[position];
        seen.push(name);
        unread.extend(pipeline::helpers_in(&helper.text[helper.body(block)]));
        lines.extend(helper.lines(&helper.body(block)).into_iter().map(|own| (helper, own)));
    }
    lines
}

fn prints_a_decisive_key(chart: &RenderableChart<'_>, template: &Template, line: &OutlineLine) -> bool {
    // A key may start its line or follow an action.
    let has_one = |text: &str| {
        text.split("}}")
            .filter_map(|part| part.trim_start_matches([' ', '-']).split_once(':'))
            .any(|(key, _)| DECISIVE_KEYS.contains(&key))
    };
    helper_lines(chart, template, line).iter().any(|(helper, own)| has_one(&helper.text[own.span.clone()]))
}

/// Whether the name on `line` equals the name of one of `documents`, whatever the values are.
fn names_one_of(
    chart: &RenderableChart<'_>,
    template: &Template,
    line: &OutlineLine,
    documents: &[SourceDocument],
) -> Result<bool> {
    let mut helpers = Helpers::new(chart.files);
    let mut name_at = |template, line: &OutlineLine| {
        line.entry.as_ref().map(|(_, value)| helpers.scalar(template, value.clone(), "name")).transpose()
    };
    let name = name_at(template, line)?;
    for source in documents {
        for own in chart.lines(*source).iter().filter(|own| own.is(&["metadata", "name"])) {
            if name_at(&chart.templates[source.template], own)? == name {
                return Ok(true);
            }
        }
    }
    Ok(false)
}
