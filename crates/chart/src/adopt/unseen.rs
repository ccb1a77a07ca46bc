//! What a hook's document could do under other values, outside the script that a probe follows. Any of it keeps the
//! hook as it is.

use kube::helm::HOOK;
use yaml::error::{Error, Result};

use super::{
    helpers::Helpers,
    outline::{Line, Template, indent_of},
    pipeline,
    rendering::{Chart, Source},
    script::{OWN_CREDENTIALS, OWN_FILES, PASSING_VOLUMES},
};
use crate::actions::{Action, Role, assignment};

/// The keys of a Job that decide what it does, and where.
const DECISIVE: [&str; 8] =
    ["namespace", "suspend", "parallelism", "initContainers", "containers", "command", "args", "volumes"];

/// `read` are the ConfigMaps and Secrets that the pod reads.
pub fn check(chart: &Chart<'_>, hook: Source, read: &[Source]) -> Result<()> {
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
            (["spec", "volumes", source], Some(_)) if !PASSING_VOLUMES.contains(source) => OWN_FILES,
            ([.., "volumeMounts", "mountPath"], Some(path)) if path.contains("/.kube") => OWN_CREDENTIALS,
            (["spec", "volumes", .., "configMap", "name"], Some(_)) if !names_one_of(chart, template, line, read)? => {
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

/// What else would go with the document: another object in another branch, or a check of the chart's values.
pub fn other_effect(chart: &Chart<'_>, source: Source) -> Option<Error> {
    let (template, lines) = (&chart.templates[source.template], chart.lines(source));
    if let Some(second) = lines.iter().filter(|line| line.is(&["kind"])).nth(1) {
        return Some(
            template.error(second.span.start, "this is a second object in the hook's document; put a `---` before it"),
        );
    }
    let mut written = lines.iter().filter(|line| line.entry.is_some()).map(|line| line.span.start);
    let (first, last) = (written.next()?, written.next_back()?);
    let span = &template.documents[source.document];
    let has_effect = |action: &&Action| {
        let code = template.code(action);
        let at_margin = action.span.start == 0 || template.text[..action.span.start].ends_with('\n');
        let stands_apart =
            action.span.start < first || (action.span.start > last && at_margin && indent_of(code).is_none());
        match (action.role, assignment(code)) {
            _ if template.definition_at(action.span.start).is_some() => false,
            (Role::Prints, _) => code.starts_with("fail ") || (stands_apart && !is_in_comment(template, action)),
            (Role::Assigns, Some((names, pipeline))) => {
                let is_unused = names == ["$_"] || template.text[span.clone()].matches(names[0]).count() == 1;
                is_unused
                    && (pipeline.contains("required ")
                        || pipeline.contains("set .Values")
                        || pipeline.contains("set $.Values"))
            }
            _ => false,
        }
    };
    // Before the first `---`, a file's start belongs to no other object.
    let start =
        if source.document == 1 && template.starts_of("kind:").first() >= Some(&span.start) { 0 } else { span.start };
    let action = template.actions_in(&(start..span.end)).iter().find(has_effect)?;
    Some(template.error(
        action.span.start,
        "this checks or changes values, or prints another object, and would go with the hook; move it to another file",
    ))
}

fn is_in_comment(template: &Template, action: &Action) -> bool {
    template.text[yaml::line_start(&template.text, action.span.start)..].trim_start().starts_with('#')
}

/// The events must be written out, in the document or in a helper, under no condition of their own.
fn check_events(chart: &Chart<'_>, template: &Template, lines: &[Line]) -> Result<()> {
    let kind = lines.iter().find(|line| line.is(&["kind"])).map_or(0, |line| line.span.start);
    let is_under_kinds_conditions =
        |line: &Line| template.arms_at(line.span.start).len() == template.arms_at(kind).len();
    let is_events = |line: &Line| line.entry.is_some() && line.keys.last().is_some_and(|key| key == HOOK);
    let is_literal = |template: &Template, line: &Line| {
        line.entry
            .as_ref()
            .is_some_and(|(_, value)| template.actions_in(value).iter().all(|action| action.role == Role::Comment))
    };
    let mut found = Vec::new();
    for line in lines.iter().filter(|line| line.is_under(&["metadata"])) {
        found.extend(is_events(line).then(|| is_literal(template, line) && is_under_kinds_conditions(line)));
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
fn helper_lines<'c>(chart: &'c Chart<'_>, template: &'c Template, line: &Line) -> Vec<(&'c Template, Line)> {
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

fn prints_a_decisive_key(chart: &Chart<'_>, template: &Template, line: &Line) -> bool {
    // A key may start its line or follow an action.
    let has_one = |text: &str| {
        text.split("}}")
            .filter_map(|part| part.trim_start_matches([' ', '-']).split_once(':'))
            .any(|(key, _)| DECISIVE.contains(&key))
    };
    helper_lines(chart, template, line).iter().any(|(helper, own)| has_one(&helper.text[own.span.clone()]))
}

/// Whether the line has the same name as one of these documents, whatever the values are.
fn names_one_of(chart: &Chart<'_>, template: &Template, line: &Line, documents: &[Source]) -> Result<bool> {
    let mut helpers = Helpers::new(chart.files);
    let mut name_at = |template, line: &Line| {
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
