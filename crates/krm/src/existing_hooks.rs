//! `existingHooks`: what a pipeline does with the hand-written delete hooks in its input.

use std::collections::HashMap;

use kube::{
    Object,
    helm::{Event, HOOK, Hook},
};
use lint::{
    Finding, Place, Safety, Settings, Severity,
    repair::{ManifestFiles, edits_by_file, repair},
};
use serde_json::{Value, json};
use spec::config::{Teardown, teardown::ExistingHooks};
use yaml::{
    Tree, edit,
    edit::Shifts,
    error::{Error, Result},
};

use super::{Notice, host::Host};

fn is_hand_written(object: &Object<'_>) -> bool {
    !object.is_generated()
}

/// Applies the config's `existingHooks` to the input. Returns all the files if any of them changed.
pub fn apply(
    input: &[Tree],
    objects: &[Object<'_>],
    config: Option<&Teardown<'_>>,
    settings: Settings<'_>,
    host: Host,
    notices: &mut Vec<Notice>,
) -> Result<Option<Vec<Tree>>> {
    let (allowed, worst) = match config.map(|config| config.spec.existing_hooks).unwrap_or_default() {
        ExistingHooks::Ignore => return Ok(None),
        ExistingHooks::Check => (None, Severity::Error),
        // The hooks reach the cluster as they are, so a fix or a removal here would only hide their faults.
        _ if host == Host::HooksOnly => (None, Severity::Warning),
        ExistingHooks::Remove => return remove(input, objects, notices),
        ExistingHooks::Fix => (Some(Safety::Safe), Severity::Warning),
        ExistingHooks::FixAll => (Some(Safety::Unsafe), Severity::Warning),
    };
    let has_teardown =
        config.is_some_and(|config| config.all_steps().next().is_some()) || !objects.iter().all(is_hand_written);
    // For each file, the edits of each round so far.
    let mut history: Vec<Vec<Shifts>> = vec![Vec::new(); input.len()];
    let result = repair(ManifestFiles::new(input, is_hand_written), settings, allowed, |manifests, report, applied| {
        let trees = manifests.trees();
        let files: HashMap<usize, usize> =
            trees.iter().enumerate().map(|(file, tree)| (tree.identity(), file)).collect();
        let origin = |place: &Place<'_>| {
            let file = files.get(&place.node.identity().0).copied().unwrap_or(0);
            let offset = history[file].iter().rev().fold(place.span().start, |offset, round| round.before(offset));
            (&input[file].name, input[file].line_at(offset))
        };
        let notice = |finding: &Finding<'_>, severity, mut message: String| {
            let (file, line) = origin(&finding.primary.place);
            let repeats = finding.repeats.iter().map(|label| origin(&label.place));
            let repeats: Vec<String> = repeats.map(|(file, line)| format!("{file}:{line}")).collect();
            if !repeats.is_empty() {
                message += &format!("; also at {}", repeats.join(", "));
            }
            let text = Error::at_line(file, line, message);
            Notice { severity, rule: Some(finding.rule.name), text, object: Some(reference(&finding.object)) }
        };
        notices.extend(applied.iter().map(|(finding, fix)| {
            notice(finding, Severity::Info, format!("fixed: {} ({})", fix.title, finding.message))
        }));
        if applied.is_empty() {
            // This lint run does not see the generated hooks, so drop the findings that ask for a hook if there is a
            // teardown.
            let left = report.findings.iter().filter(|finding| !has_teardown || !finding.asks_for_a_hook);
            notices.extend(left.map(|finding| {
                notice(finding, finding.severity.min(worst), format!("{}; {}", finding.message, finding.help))
            }));
        }
        for (edits, rounds) in edits_by_file(trees, applied.iter().map(|(_, fix)| *fix)).iter().zip(&mut history) {
            rounds.push(Shifts::of(edits));
        }
    });
    Ok(result?.repaired)
}

fn reference(object: &Object<'_>) -> Value {
    let mut reference =
        json!({"apiVersion": object.node.get("apiVersion").str(), "kind": object.kind, "name": object.name});
    if let Some(namespace) = object.namespace {
        reference["namespace"] = namespace.into();
    }
    reference
}

/// Removes the hand-written delete hooks. A hook that has other events too loses only its delete events.
fn remove(input: &[Tree], objects: &[Object<'_>], notices: &mut Vec<Notice>) -> Result<Option<Vec<Tree>>> {
    let (mut removed, mut trimmed) = (Vec::new(), Vec::new());
    for object in objects.iter().filter(|object| is_hand_written(object)) {
        let Some(hook) = Hook::of(object) else { continue };
        let is_other = |event: &&str| Event::BOTH.iter().all(|delete| delete.name() != *event);
        let others: Vec<&str> = hook.events.iter().map(String::as_str).filter(is_other).collect();
        if others.len() == hook.events.len() {
            continue;
        }
        let (events, title) = (object.annotation(HOOK), object.title());
        let shared = || events.error(format!("{title} cannot be changed: an alias shares a part of it"));
        let message = if others.is_empty() {
            removed.push((
                Some(object.node).filter(|node| !node.is_shared() && !node.lends_anchor()).ok_or_else(shared)?,
                Vec::new(),
            ));
            format!("removed the delete hook {title}")
        } else {
            trimmed.push((
                events,
                events.set_string(&others.join(",")).filter(|_| !events.is_shared()).ok_or_else(shared)?,
            ));
            format!("removed the delete events of {title}")
        };
        let text = Error::at_line(&events.tree.name, object.node.line(), message);
        notices.push(Notice { object: Some(reference(object)), ..Notice::new(Severity::Info, text) });
    }
    let change = |tree: &Tree| {
        let own: Vec<_> = removed.iter().filter(|(node, _)| std::ptr::eq(node.tree, tree)).cloned().collect();
        let mut edits = edit::replace_objects(&own);
        edits.extend(trimmed.iter().filter(|(node, _)| std::ptr::eq(node.tree, tree)).map(|(_, edit)| edit.clone()));
        Tree::parse(&tree.name, edit::apply(&tree.text, &edits))
    };
    (removed.len() + trimmed.len() > 0).then(|| input.iter().map(change).collect()).transpose()
}
