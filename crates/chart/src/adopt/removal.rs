//! Which documents go with the adopted hooks: the hooks themselves, and the objects that only they used.

use std::collections::{BTreeMap, BTreeSet};

use kube::{
    helm::{Event, HOOK},
    keep,
    types::RBAC_GROUP,
};
use lint::model::{InputObject, Model};
use yaml::{edit::Edit, error::Result};

use super::{
    cutting,
    discovery::Found,
    pipeline::{self, Scope},
    rendering::{Chart, Source},
    unseen,
};

/// Each document with its object's title.
#[derive(Default)]
pub struct Removal {
    pub removed: BTreeMap<Source, String>,
    /// These have other events too, and lose only the delete events.
    pub trimmed: BTreeMap<Source, (String, Edit)>,
    /// Only the hooks use these under the given values, but under others something else may.
    pub in_doubt: BTreeMap<Source, String>,
}

enum Verdict {
    Keep,
    Trim(Edit),
    Remove,
    /// It exists outside an uninstall too, so anything may refer to it.
    RemoveUnlessNamed,
}

impl Removal {
    pub fn new(chart: &Chart<'_>, hooks: &[&Found<'_>]) -> Result<Self> {
        let (mut removal, mut kept) = (Self::default(), BTreeSet::new());
        for hook in hooks {
            let objects = kube::objects(std::slice::from_ref(&*hook.rendered))?;
            let model = Model::new(&objects, chart.settings());
            for (position, entry) in model.objects.iter().enumerate() {
                let Some(source) = Source::of(entry) else { continue };
                match verdict(chart, hooks, &model, position, source)? {
                    Verdict::Keep => kept.extend([source]),
                    Verdict::Trim(edit) => removal.trimmed.extend([(source, (entry.title(), edit))]),
                    Verdict::Remove => removal.removed.extend([(source, entry.title())]),
                    Verdict::RemoveUnlessNamed => removal.in_doubt.extend([(source, entry.title())]),
                }
            }
        }
        removal.removed.retain(|source, _| !kept.contains(source));
        removal.trimmed.retain(|source, _| !kept.contains(source));
        removal.in_doubt.retain(|source, _| !kept.contains(source));
        // An account, its binding and its role are of use only together.
        if !removal.is_any_named_elsewhere(chart) {
            removal.removed.append(&mut removal.in_doubt);
        }
        Ok(removal)
    }

    /// Whether the rest of the chart, or a subchart, holds what tells the name of one of those in doubt apart.
    fn is_any_named_elsewhere(&self, chart: &Chart<'_>) -> bool {
        let going = self.removed.keys().chain(self.in_doubt.keys()).copied().collect();
        let changed: BTreeMap<&str, String> = (cutting::texts(chart, &going, &BTreeMap::new()).into_iter())
            .map(|(position, text)| (chart.templates[position].path.as_str(), text.unwrap_or_default()))
            .collect();
        let words: Vec<String> = self.in_doubt.keys().flat_map(|source| words_of_name(chart, *source)).collect();
        let mut templates = chart.files.files.iter().filter(|(path, _)| path.contains("templates/"));
        templates.any(|(path, file)| {
            let text = changed
                .get(path.as_str())
                .cloned()
                .unwrap_or_else(|| String::from_utf8_lossy(&file.bytes).into_owned());
            // The action that defines a helper is no use of it.
            let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
            let mut parts = lines.flat_map(|line| line.split("}}")).filter(|part| !part.contains("define \""));
            !crate::is_generated(&text) && parts.any(|part| words.iter().any(|word| part.contains(word)))
        })
    }

    /// The new text of each template that changes, by its position. `None` if nothing is left of it.
    pub fn texts(&self, chart: &Chart<'_>) -> BTreeMap<usize, Option<String>> {
        let edits = self.trimmed.iter().map(|(source, (_, edit))| (*source, edit.clone())).collect();
        cutting::texts(chart, &self.removed.keys().copied().collect(), &edits)
    }
}

fn verdict<'t>(
    chart: &Chart<'_>,
    hooks: &[&Found<'_>],
    model: &Model<'_, 't>,
    position: usize,
    source: Source,
) -> Result<Verdict> {
    let entry = &model.objects[position];
    let is_adopted = |entry: &InputObject<'t>| hooks.iter().any(|hook| Source::of(entry) == Some(hook.source));
    let trim = || without_delete_events(chart, source, entry).map(Verdict::Trim);
    if is_adopted(entry) {
        let refusal = |node: yaml::Node<'t>, reason: &str| chart.error(&node.into(), reason);
        return match other_events(entry).is_empty() {
            _ if is_included_by_path(chart, source) => {
                Err(refusal(entry.node.get("kind"), "another template includes this file by its path"))
            }
            true => Ok(Verdict::Remove),
            false => trim().ok_or_else(|| {
                refusal(entry.annotation(HOOK), "the hook has other events too, and a helper lists them")
            }),
        };
    }
    let users: Vec<&InputObject<'t>> = model.users(position).collect();
    // A binding that misnames the account has no user, and was still meant for the hook beside it.
    let is_beside_one = entry.group == RBAC_GROUP
        && entry.is_delete_hook()
        && hooks.iter().any(|hook| hook.source.template == source.template);
    let is_only_theirs = (is_beside_one || !users.is_empty())
        && users.iter().all(|user| is_adopted(user))
        && serves_only_pods(model, entry);
    if !is_only_theirs
        || is_included_by_path(chart, source)
        || unseen::other_effect(chart, source).is_some()
        || has_conditional_subjects(chart, source)
    {
        return Ok(Verdict::Keep);
    }
    Ok(match (entry.is_delete_hook(), other_events(entry).is_empty()) {
        (true, true) => Verdict::Remove,
        (true, false) => trim().unwrap_or(Verdict::Keep),
        (false, true) if users.iter().all(|user| other_events(user).is_empty()) => Verdict::RemoveUnlessNamed,
        (false, _) => Verdict::Keep,
    })
}

fn other_events<'e>(entry: &'e InputObject<'_>) -> Vec<&'e str> {
    let events = entry.hook.iter().flat_map(|hook| &hook.events).map(String::as_str);
    events.filter(|event| Event::BOTH.iter().all(|delete| delete.name() != *event)).collect()
}

/// Whether nothing but the pods that the linter knows of can depend on it.
fn serves_only_pods<'t>(model: &Model<'_, 't>, entry: &InputObject<'t>) -> bool {
    let has_one_subject = |binding: &InputObject<'t>| binding.node.get("subjects").items().count() == 1;
    let is_its_binding = |other: &&InputObject<'t>| {
        (other.node.at("roleRef.kind").str(), other.node.at("roleRef.name").str()) == (entry.kind, entry.name)
    };
    let is_aggregated = || entry.labels().keys().any(|key| key.contains("aggregate-to"));
    !keep::is_kept(entry)
        && match (entry.group, entry.kind) {
            ("", "ServiceAccount") => true,
            // An ordinary one may be read through the API.
            ("", "ConfigMap") => entry.hook.is_some() || entry.node.get("data").mentions("kubectl "),
            (RBAC_GROUP, "Role" | "ClusterRole") => {
                !is_aggregated()
                    && matches!(model.objects.iter().filter(is_its_binding).collect::<Vec<_>>()[..], [only] if has_one_subject(only))
            }
            (RBAC_GROUP, _) => has_one_subject(entry),
            _ => false,
        }
}

/// As a checksum annotation does.
fn is_included_by_path(chart: &Chart<'_>, source: Source) -> bool {
    let name = chart.templates[source.template].path.rsplit('/').next().unwrap_or_default();
    chart
        .templates
        .iter()
        .any(|template| template.actions.iter().any(|action| template.code(action).contains(&format!("/{name}\""))))
}

fn has_conditional_subjects(chart: &Chart<'_>, source: Source) -> bool {
    let (template, lines) = (&chart.templates[source.template], chart.lines(source));
    let mut subjects = lines.iter().filter(|line| line.is_under(&["subjects"]));
    let depth = |line: &super::outline::Line| template.arms_at(line.span.start).len();
    let is_written_out = |line: &super::outline::Line| {
        let after_brace = template.text[line.span.clone()].trim_start().strip_prefix("- {");
        line.entry.is_some() || after_brace.is_some_and(|rest| !rest.starts_with('{'))
    };
    subjects.next().is_some_and(|first| subjects.any(|line| !is_written_out(line) || depth(line) != depth(first)))
}

/// The longest literal part of a document's name or, without one, the helpers and values that make it.
fn words_of_name(chart: &Chart<'_>, source: Source) -> Vec<String> {
    let template = &chart.templates[source.template];
    let lines = chart.lines(source).into_iter().filter(|line| line.is(&["metadata", "name"]));
    let words_at = |value: std::ops::Range<usize>| {
        let (scope, text) = (Scope::new(template, value.start), &template.text[value.clone()]);
        let literals = text.split("}}").filter_map(|part| part.split("{{").next()?.split(" #").next());
        let longest =
            literals.map(|part| part.trim_matches(['"', '\'', ' '])).max_by_key(|part| part.len()).unwrap_or("");
        if longest.len() > 1 {
            return vec![longest.to_owned()];
        }
        let codes = template.actions_in(&value).iter().map(|action| template.code(action));
        let behind = |code| {
            pipeline::variables(code)
                .into_iter()
                .flat_map(|name| scope.sources(name))
                .map(|(_, pipeline)| pipeline)
                .chain([code])
        };
        let words_in = |code: &str| {
            let helpers = pipeline::helpers_in(code).into_iter().map(|name| format!("\"{name}\""));
            helpers
                .chain(scope.values_in(code))
                .chain(code.contains(".Release.Name").then(|| ".Release.Name".to_owned()))
                .collect::<Vec<_>>()
        };
        let words: Vec<String> = codes.flat_map(behind).flat_map(words_in).collect();
        // Every line holds the empty word, so a name that is not understood counts as used.
        if words.is_empty() { vec![String::new()] } else { words }
    };
    lines.filter_map(|line| line.entry).flat_map(|(_, value)| words_at(value)).collect()
}

fn without_delete_events(chart: &Chart<'_>, source: Source, entry: &InputObject<'_>) -> Option<Edit> {
    let (template, events) = (&chart.templates[source.template], entry.annotation(HOOK).str());
    let line = chart.lines(source).into_iter().find(|line| line.is(&["metadata", "annotations", HOOK]))?;
    let (_, value) = line.entry?;
    let start = value.start + template.text[value].find(events)?;
    Some(Edit { range: start..start + events.len(), text: other_events(entry).join(",") })
}
