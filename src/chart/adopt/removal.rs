//! Takes the old hooks out of the templates, with the objects that only they used.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
};

use super::{
    hook::Found,
    outline::{Action, Block, Line, Role, Template, assignment},
    pipeline::{self, Scope},
    rendering::{Chart, Origin},
};
use crate::{
    error::Result,
    kube::{
        self,
        helm::{Event, HOOK},
        keep,
        types::RBAC_GROUP,
    },
    lint::{
        Settings,
        model::{Entry, Model},
    },
    yaml::{
        self,
        edit::{self, Edit},
    },
};

#[derive(Default)]
pub struct Removal {
    /// Each with its object's title.
    pub removed: BTreeMap<Origin, String>,
    /// These have other events too, and lose only the delete events.
    pub trimmed: BTreeMap<Origin, (String, Edit)>,
}

impl Removal {
    pub fn new(chart: &Chart<'_>, hooks: &[&Found<'_>]) -> Result<Self> {
        let mut removal = Self::default();
        let is_adopted = |entry: &Entry<'_>| hooks.iter().any(|hook| Origin::of(entry) == Some(hook.origin));
        let (mut vetoed, mut names) = (BTreeSet::new(), BTreeMap::new());
        for hook in hooks {
            let objects = kube::objects(std::slice::from_ref(&*hook.rendered))?;
            let model =
                Model::new(&objects, Settings { namespace: Some(chart.install.namespace), ..Settings::default() });
            for (position, entry) in model.entries.iter().enumerate() {
                let Some(origin) = Origin::of(entry) else { continue };
                let users: Vec<&Entry<'_>> = model.users(position).collect();
                // A binding that misnames the account has no user, and was still meant for the hook beside it.
                let is_beside_it =
                    origin.template == hook.origin.template && entry.is_delete_hook() && entry.group == RBAC_GROUP;
                let is_only_theirs = (!users.is_empty() || is_beside_it)
                    && users.iter().all(|user| is_adopted(user))
                    && serves_only_pods(&model, entry);
                let is_needed_at_other_events = users.iter().any(|user| !other_events(user).is_empty());
                if !is_adopted(entry) && (!is_only_theirs || (is_needed_at_other_events && !entry.is_delete_hook())) {
                    vetoed.insert(origin);
                } else if other_events(entry).is_empty() && (is_adopted(entry) || !is_needed_at_other_events) {
                    removal.removed.insert(origin, entry.title());
                    names.extend((!is_adopted(entry)).then(|| (origin, entry.kind.to_owned())));
                } else if let Some(edit) =
                    without_delete_events(chart, origin, entry).filter(|_| entry.is_delete_hook())
                {
                    removal.trimmed.insert(origin, (entry.title(), edit));
                } else if is_adopted(entry) {
                    return Err(chart.error(
                        &entry.annotation(HOOK).into(),
                        "the hook has other events too, and this list of them is not written out",
                    ));
                }
            }
        }
        removal.removed.retain(|origin, _| !vetoed.contains(origin));
        removal.trimmed.retain(|origin, _| !vetoed.contains(origin));
        // Other values may turn on a user that was not rendered. What stays for it keeps what it refers to in turn.
        while let Some(origin) = removal.first_still_named(chart, &names) {
            removal.removed.remove(&origin);
        }
        Ok(removal)
    }

    /// An account, role or ConfigMap whose name a document that stays refers to, or a binding for such an account.
    fn first_still_named(&self, chart: &Chart<'_>, kinds: &BTreeMap<Origin, String>) -> Option<Origin> {
        let scalars = |origin: Origin, is_wanted: &dyn Fn(&[String]) -> bool| -> Vec<String> {
            let template = &chart.templates[origin.template];
            let lines =
                template.lines(&template.documents[origin.document]).into_iter().filter(|line| is_wanted(&line.keys));
            let plain = |text: &str| {
                text.replace("template ", "include ").replace("| quote", "").replace(['"', '\'', ' ', '$', '-'], "")
            };
            // A variable's name says nothing beyond its own template.
            let with_sources = |value: Range<usize>| {
                let (scope, text) = (Scope::new(template, value.start), &template.text[value]);
                let sources = |name| scope.sources(name).into_iter().map(|(_, pipeline)| pipeline).collect::<String>();
                pipeline::variables(text.trim_matches('"'))
                    .into_iter()
                    .fold(text.to_owned(), |text, name| text.replace(name, &sources(name)))
            };
            lines.filter_map(|line| Some(plain(&with_sources(line.entry?.1)))).filter(|text| !text.is_empty()).collect()
        };
        let own_name = |keys: &[String]| keys == ["metadata", "name"];
        let staying: Vec<(Origin, usize)> =
            chart.kinds().filter(|(origin, _)| !self.removed.contains_key(origin)).collect();
        let is_named = |origin: Origin, kind: &str| {
            let refers = |keys: &[String]| match keys {
                [.., key] if key.starts_with("serviceAccount") => kind == "ServiceAccount",
                [.., parent, key] if key == "name" && parent == "roleRef" => kind.ends_with("Role"),
                [.., parent, key] if key == "name" && parent.starts_with("configMap") => kind == "ConfigMap",
                _ => false,
            };
            let names = scalars(origin, &own_name);
            staying.iter().any(|(other, _)| scalars(*other, &refers).iter().any(|name| names.contains(name)))
        };
        let binds_a_staying_account = |origin: Origin| {
            let subjects = scalars(origin, &|keys| keys == ["subjects", "name"]);
            let mut accounts =
                kinds.iter().filter(|(own, kind)| *kind == "ServiceAccount" && !self.removed.contains_key(own));
            accounts.any(|(account, _)| scalars(*account, &own_name).iter().any(|name| subjects.contains(name)))
        };
        let mut candidates = kinds.iter().filter(|(origin, _)| self.removed.contains_key(origin));
        candidates
            .find(|(origin, kind)| is_named(**origin, kind) || binds_a_staying_account(**origin))
            .map(|(origin, _)| *origin)
    }

    /// The new text of each template that changes, by its position. `None` if nothing is left of it.
    pub fn texts(&self, chart: &Chart<'_>) -> BTreeMap<usize, Option<String>> {
        let positions: BTreeSet<usize> =
            self.removed.keys().chain(self.trimmed.keys()).map(|origin| origin.template).collect();
        let text_of = |position: usize| {
            let template = &chart.templates[position];
            let own = |origin: &&Origin| origin.template == position;
            let spans: Vec<Range<usize>> =
                self.removed.keys().filter(own).map(|origin| template.documents[origin.document].clone()).collect();
            let mut edits: Vec<Edit> = spans
                .iter()
                .map(|span| Edit { range: span.clone(), text: what_others_need(template, span, &spans) })
                .collect();
            edits.extend(self.trimmed.iter().filter(|(origin, _)| own(origin)).map(|(_, (_, edit))| edit.clone()));
            (position, tidied(template, edit::apply(&template.text, &edits)))
        };
        positions.into_iter().map(text_of).collect()
    }
}

fn other_events<'e>(entry: &'e Entry<'_>) -> Vec<&'e str> {
    let events = entry.hook.iter().flat_map(|hook| &hook.events).map(String::as_str);
    events.filter(|event| Event::BOTH.iter().all(|delete| delete.name() != *event)).collect()
}

/// Whether nothing but the pods that the linter knows of can depend on it.
fn serves_only_pods<'t>(model: &Model<'_, 't>, entry: &Entry<'t>) -> bool {
    let subjects = |binding: &Entry<'t>| binding.node.get("subjects").items().count();
    let is_aggregated = entry.labels().keys().any(|key| key.contains("aggregate-to"));
    let bindings = || {
        model.entries.iter().filter(|other| {
            other.node.at("roleRef.kind").str() == entry.kind && other.node.at("roleRef.name").str() == entry.name
        })
    };
    !keep::is_kept(entry)
        && match (entry.group, entry.kind) {
            ("", "ServiceAccount") => true,
            // An ordinary one may be read through the API.
            ("", "ConfigMap") => entry.hook.is_some() || entry.node.get("data").mentions("kubectl "),
            (RBAC_GROUP, "Role" | "ClusterRole") => {
                !is_aggregated && bindings().count() == 1 && bindings().all(|binding| subjects(binding) == 1)
            }
            (RBAC_GROUP, _) => subjects(entry) == 1,
            _ => false,
        }
}

fn without_delete_events(chart: &Chart<'_>, origin: Origin, entry: &Entry<'_>) -> Option<Edit> {
    let (template, others) = (&chart.templates[origin.template], other_events(entry));
    let lines = template.lines(&template.documents[origin.document]);
    let [line] = lines.iter().filter(|line| line.is(&["metadata", "annotations", HOOK])).collect::<Vec<_>>()[..] else {
        return None;
    };
    let (_, value) = line.entry.as_ref()?;
    let start = value.start + template.text[value.clone()].find(entry.annotation(HOOK).str())?;
    (!others.is_empty())
        .then(|| Edit { range: start..start + entry.annotation(HOOK).str().len(), text: others.join(",") })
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

/// Whether it sets one of the variables in `read`, or changes a map, as `$_ := set .Values …` does.
fn is_read(template: &Template, action: &Action, read: &[&str]) -> bool {
    let names = assignment(template.code(action)).map(|(names, _)| names).unwrap_or_default();
    names.iter().any(|name| *name == "$_" || read.contains(name))
}

/// Without the blocks that have become empty. `None` if the rest would print nothing, and define nothing.
fn tidied(before: &Template, mut text: String) -> Option<String> {
    loop {
        let template = Template::new("", "", text, before.encoding);
        let is_empty = |block: &&Block| {
            let body = template.body(block);
            !template.is_definition(block)
                && !template.prints(&body)
                && template.actions_in(&body).iter().all(|action| action.role == Role::Control)
        };
        if let Some(block) = template.blocks.iter().find(is_empty) {
            let rest = &template.text[block.span.end..];
            let end = template.text.len() - rest.strip_prefix(yaml::newline_of(&template.text)).unwrap_or(rest).len();
            text = edit::apply(&template.text, &[Edit { range: block.span.start..end, text: String::new() }]);
            continue;
        }
        let has_effect = template.blocks.iter().any(|block| template.is_definition(block))
            || template
                .actions
                .iter()
                .any(|action| template.code(action).starts_with("$_") && template.code(action).contains(".Values"));
        let is_content = |line: &Line| {
            let text = template.text[line.span.clone()].trim();
            !text.starts_with('#') && text != "---"
        };
        let has_content = template.lines(&(0..template.text.len())).iter().any(is_content);
        return (has_effect || has_content).then_some(template.text);
    }
}
