//! Which documents go with the adopted hooks: the hooks themselves, and the objects that only they used.

use std::collections::{BTreeMap, BTreeSet};

use kube::{
    helm::{Event, HOOK},
    keep,
    types::RBAC_GROUP,
};
use lint::model::{HookRun, InputObject, Model};
use yaml::{edit::Edit, error::Result};

use super::{
    cut_documents,
    discovery::HandWrittenHook,
    pipeline::{self, TemplateScope},
    rendering::{RenderableChart, SourceDocument},
    side_effects,
};

/// The documents that adoption affects, each with its object's title.
#[derive(Default)]
pub struct Removal {
    pub removed: BTreeMap<SourceDocument, String>,
    /// Hooks that have other events too, and lose only their delete events.
    pub trimmed: BTreeMap<SourceDocument, (String, Edit)>,
    /// Objects that only the hooks use under the given values. Under other values something else may use them.
    pub in_doubt: BTreeMap<SourceDocument, String>,
}

enum RemovalVerdict {
    Keep,
    Trim(Edit),
    Remove,
    /// The object exists outside an uninstall too, so any other template may refer to it.
    RemoveUnlessNamed,
}

impl Removal {
    /// `hooks` are those of `all` that go.
    pub fn new(
        chart: &RenderableChart<'_>,
        all: &[HandWrittenHook<'_>],
        hooks: &[&HandWrittenHook<'_>],
    ) -> Result<Self> {
        let (mut removal, mut kept) = (Self::default(), BTreeSet::new());
        // The values may turn a hook off, so that only its own rendering shows what it uses.
        for staying in all.iter().filter(|own| !own.edits.is_empty() && hooks.iter().all(|it| it.source != own.source))
        {
            let objects = kube::objects(std::slice::from_ref(&*staying.rendered))?;
            let model = Model::new(&objects, chart.settings());
            let used = staying.run_in(&model).into_iter().flat_map(HookRun::used);
            kept.extend(used.filter_map(|(position, _)| SourceDocument::of(&model.objects[position])));
        }
        for hook in hooks {
            let objects = kube::objects(std::slice::from_ref(&*hook.rendered))?;
            let model = Model::new(&objects, chart.settings());
            for (position, entry) in model.objects.iter().enumerate() {
                let Some(source) = SourceDocument::of(entry) else { continue };
                match verdict(chart, hooks, &model, position, source)? {
                    RemovalVerdict::Keep => kept.extend([source]),
                    RemovalVerdict::Trim(edit) => removal.trimmed.extend([(source, (entry.title(), edit))]),
                    RemovalVerdict::Remove => removal.removed.extend([(source, entry.title())]),
                    RemovalVerdict::RemoveUnlessNamed => removal.in_doubt.extend([(source, entry.title())]),
                }
            }
        }
        removal.removed.retain(|source, _| !kept.contains(source));
        removal.trimmed.retain(|source, _| !kept.contains(source));
        removal.in_doubt.retain(|source, _| !kept.contains(source));
        // A ServiceAccount, its binding and its role are useful only together, so all of them go or none does.
        if !removal.is_any_named_elsewhere(chart) {
            removal.removed.append(&mut removal.in_doubt);
        }
        Ok(removal)
    }

    /// Whether the rest of the chart, or a subchart, mentions a distinctive part of the name of an object in
    /// `in_doubt`.
    fn is_any_named_elsewhere(&self, chart: &RenderableChart<'_>) -> bool {
        let going = self.removed.keys().chain(self.in_doubt.keys()).copied().collect();
        let changed: BTreeMap<&str, String> = (cut_documents::texts(chart, &going, &BTreeMap::new()).into_iter())
            .map(|(position, text)| (chart.templates[position].path.as_str(), text.unwrap_or_default()))
            .collect();
        let words: Vec<String> = self.in_doubt.keys().flat_map(|source| words_of_name(chart, *source)).collect();
        let mut templates = chart.files.files.iter().filter(|(path, _)| path.contains("templates/"));
        templates.any(|(path, file)| {
            let text = changed
                .get(path.as_str())
                .cloned()
                .unwrap_or_else(|| String::from_utf8_lossy(&file.bytes).into_owned());
            // Defining a helper does not count as using it.
            let lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
            let mut parts = lines.flat_map(|line| line.split("}}")).filter(|part| !part.contains("define \""));
            !crate::is_generated(&text) && parts.any(|part| words.iter().any(|word| part.contains(word)))
        })
    }

    /// The new text of each template that changes, by the template's index. `None` if the file would be empty.
    pub fn texts(&self, chart: &RenderableChart<'_>) -> BTreeMap<usize, Option<String>> {
        let edits = self.trimmed.iter().map(|(source, (_, edit))| (*source, edit.clone())).collect();
        cut_documents::texts(chart, &self.removed.keys().copied().collect(), &edits)
    }
}

fn verdict<'t>(
    chart: &RenderableChart<'_>,
    hooks: &[&HandWrittenHook<'_>],
    model: &Model<'_, 't>,
    position: usize,
    source: SourceDocument,
) -> Result<RemovalVerdict> {
    let entry = &model.objects[position];
    let is_adopted = |entry: &InputObject<'t>| hooks.iter().any(|hook| SourceDocument::of(entry) == Some(hook.source));
    let trim = || without_delete_events(chart, source, entry).map(RemovalVerdict::Trim);
    if is_adopted(entry) {
        let refusal = |node: yaml::Node<'t>, reason: &str| chart.error(&node.into(), reason);
        return match other_events(entry).is_empty() {
            _ if is_included_by_path(chart, source) => {
                Err(refusal(entry.node.get("kind"), "another template includes this file by its path"))
            }
            true => Ok(RemovalVerdict::Remove),
            false => trim().ok_or_else(|| {
                refusal(entry.annotation(HOOK), "the hook has other events too, and a helper lists them")
            }),
        };
    }
    let users: Vec<&InputObject<'t>> = model.users(position).collect();
    // A binding that misnames its ServiceAccount has no user, but was still meant for the hook in the same file.
    let is_beside_one = entry.group == RBAC_GROUP
        && entry.is_delete_hook()
        && hooks.iter().any(|hook| hook.source.template == source.template);
    let is_only_theirs = (is_beside_one || !users.is_empty())
        && users.iter().all(|user| is_adopted(user))
        && serves_only_pods(model, entry);
    if !is_only_theirs
        || is_included_by_path(chart, source)
        || side_effects::other_effect(chart, source).is_some()
        || has_conditional_subjects(chart, source)
    {
        return Ok(RemovalVerdict::Keep);
    }
    Ok(match (entry.is_delete_hook(), other_events(entry).is_empty()) {
        (true, true) => RemovalVerdict::Remove,
        (true, false) => trim().unwrap_or(RemovalVerdict::Keep),
        (false, true) if users.iter().all(|user| other_events(user).is_empty()) => RemovalVerdict::RemoveUnlessNamed,
        (false, _) => RemovalVerdict::Keep,
    })
}

fn other_events<'e>(entry: &'e InputObject<'_>) -> Vec<&'e str> {
    let events = entry.hook.iter().flat_map(|hook| &hook.events).map(String::as_str);
    events.filter(|event| Event::BOTH.iter().all(|delete| delete.name() != *event)).collect()
}

/// Whether only the pods that the linter knows of can depend on `entry`.
fn serves_only_pods<'t>(model: &Model<'_, 't>, entry: &InputObject<'t>) -> bool {
    let has_one_subject = |binding: &InputObject<'t>| binding.node.get("subjects").items().count() == 1;
    let is_its_binding = |other: &&InputObject<'t>| {
        (other.node.at("roleRef.kind").str(), other.node.at("roleRef.name").str()) == (entry.kind, entry.name)
    };
    let is_aggregated = || entry.labels().keys().any(|key| key.contains("aggregate-to"));
    !keep::is_kept(entry)
        && match (entry.group, entry.kind) {
            ("", "ServiceAccount") => true,
            // A ConfigMap that is not a hook may be read through the API.
            ("", "ConfigMap") => entry.hook.is_some() || entry.node.get("data").mentions("kubectl "),
            (RBAC_GROUP, "Role" | "ClusterRole") => {
                !is_aggregated()
                    && matches!(model.objects.iter().filter(is_its_binding).collect::<Vec<_>>()[..], [only] if has_one_subject(only))
            }
            (RBAC_GROUP, _) => has_one_subject(entry),
            _ => false,
        }
}

/// Whether a template includes the document's file by its path, as a checksum annotation does.
fn is_included_by_path(chart: &RenderableChart<'_>, source: SourceDocument) -> bool {
    let name = chart.templates[source.template].path.rsplit('/').next().unwrap_or_default();
    chart
        .templates
        .iter()
        .any(|template| template.actions.iter().any(|action| template.code(action).contains(&format!("/{name}\""))))
}

fn has_conditional_subjects(chart: &RenderableChart<'_>, source: SourceDocument) -> bool {
    let (template, lines) = (&chart.templates[source.template], chart.lines(source));
    let mut subjects = lines.iter().filter(|line| line.is_under(&["subjects"]));
    let depth = |line: &super::outline::OutlineLine| template.arms_at(line.span.start).len();
    let is_written_out = |line: &super::outline::OutlineLine| {
        let after_brace = template.text[line.span.clone()].trim_start().strip_prefix("- {");
        line.entry.is_some() || after_brace.is_some_and(|rest| !rest.starts_with('{'))
    };
    subjects.next().is_some_and(|first| subjects.any(|line| !is_written_out(line) || depth(line) != depth(first)))
}

/// The longest literal part of a document's name or, without one, the helpers and values that make it.
fn words_of_name(chart: &RenderableChart<'_>, source: SourceDocument) -> Vec<String> {
    let template = &chart.templates[source.template];
    let lines = chart.lines(source).into_iter().filter(|line| line.is(&["metadata", "name"]));
    let words_at = |value: std::ops::Range<usize>| {
        let (scope, text) = (TemplateScope::new(template, value.start), &template.text[value.clone()]);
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
            let mut words: Vec<String> = helpers.chain(scope.values_in(code)).collect();
            if code.contains(".Release.Name") {
                words.push(".Release.Name".to_owned());
            }
            words
        };
        let words: Vec<String> = codes.flat_map(behind).flat_map(words_in).collect();
        // Every line contains the empty string, so a name that is not understood counts as used.
        if words.is_empty() { vec![String::new()] } else { words }
    };
    lines.filter_map(|line| line.entry).flat_map(|(_, value)| words_at(value)).collect()
}

fn without_delete_events(chart: &RenderableChart<'_>, source: SourceDocument, entry: &InputObject<'_>) -> Option<Edit> {
    let (template, events) = (&chart.templates[source.template], entry.annotation(HOOK).str());
    let line = chart.lines(source).into_iter().find(|line| line.is(&["metadata", "annotations", HOOK]))?;
    let (_, value) = line.entry?;
    let start = value.start + template.text[value].find(events)?;
    Some(Edit { range: start..start + events.len(), text: other_events(entry).join(",") })
}
