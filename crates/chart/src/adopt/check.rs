//! Renders the chart before and after, to show that the hooks reach the same objects and nothing else has changed.

use std::collections::{BTreeMap, BTreeSet};

use kube::{Object, helm::HOOK, kubectl::UNKNOWN, selector};
use lint::{
    Settings,
    call::{Call, Reach},
    model::{HookRun, Model},
};
use spec::resolve::claims_in_use::is_claim;
use yaml::Tree;

use super::{
    hook::Translation,
    removal::Removal,
    rendering::{self, Edits, RenderableChart, SourceDocument},
    script_step::NAMESPACE_TERM,
};
use crate::{Files, Install};

/// How many boolean values are each rendered as true and as false.
const MAX_SWITCHES: usize = 8;

/// Fails with the difference if the changed chart does not behave like the original.
pub fn compare(
    chart: &RenderableChart<'_>,
    changed: &Files,
    removal: &Removal,
    hooks: &[&Translation<'_>],
) -> Result<(), String> {
    let before = chart.edited(Edits::new(), |source| removal.removed.contains_key(&source));
    let mut switches: Vec<&(String, bool)> = hooks.iter().flat_map(|hook| &hook.switches).collect();
    switches.sort();
    switches.dedup_by_key(|(path, _)| path.as_str());
    switches.truncate(MAX_SWITCHES);
    let all_on = |but: &str| {
        switches.iter().map(|(path, holds)| format!("{path}={}", *holds != (path == but))).collect::<Vec<_>>()
    };
    let each_both_ways = switches
        .iter()
        .flat_map(|(path, _)| [vec![format!("{path}=true")], vec![format!("{path}=false")], all_on(path)]);
    let settings: BTreeSet<Vec<String>> = each_both_ways.chain([Vec::new(), all_on("")]).collect();
    let ((release, namespace), turned_on) = (chart.other_names(), all_on(""));
    let renamed = [&[][..], &turned_on].map(|set| Install { release: &release, namespace: &namespace, set });
    for install in settings.iter().map(|set| Install { set, ..chart.install }).chain(renamed) {
        // Not every setting makes sense to the chart.
        let Ok(old) = (chart.render)(&before, install) else { continue };
        let flags: String = install.set.iter().map(|value| format!(" --set {value}")).collect();
        let fault = |what: String| format!("rendered as release {}{flags}, {what}", install.release);
        let new = (chart.render)(changed, install)
            .map_err(|error| fault(format!("the changed chart would fail: {}", rendering::cause(&error))))?;
        let again = || (chart.render)(&before, install).ok();
        compare_renderings(&[old], &[new], again, install).map_err(fault)?;
    }
    Ok(())
}

fn compare_renderings(
    old: &[Tree],
    new: &[Tree],
    again: impl Fn() -> Option<Tree>,
    install: Install<'_>,
) -> Result<(), String> {
    let (old, new) = (
        kube::objects(old).map_err(|error| error.to_string())?,
        kube::objects(new).map_err(|error| error.to_string())?,
    );
    let settings = Settings { namespace: Some(install.namespace), ..Settings::default() };
    let (old_model, new_model) = (Model::new(&old, settings), Model::new(&new, settings));
    for (position, entry) in
        old_model.objects.iter().enumerate().filter(|(_, entry)| SourceDocument::of(entry).is_some())
    {
        if let Some(user) = old_model.users(position).find(|user| SourceDocument::of(user).is_none()) {
            return Err(format!("{} needs {} too", user.title(), entry.title()));
        }
    }
    let (old_effects, new_effects) = (effects(&old_model), effects(&new_model));
    if let Some(effect) = new_effects.difference(&old_effects).next() {
        return Err(format!("the steps would reach {effect}, and the hook does not"));
    }
    if let Some(effect) = old_effects.difference(&new_effects).next() {
        return Err(format!("the hook reaches {effect}, and the steps would not"));
    }
    let (before, after) = (unchanged_objects(&old), unchanged_objects(&new));
    let lost: Vec<_> = before.iter().filter(|(content, _)| !after.contains_key(*content)).collect();
    // A chart that generates keys or passwords renders differently every time.
    let again: Vec<Tree> = (!lost.is_empty()).then(again).flatten().into_iter().collect();
    let again = unchanged_objects(&kube::objects(&again).unwrap_or_default());
    match lost.iter().find(|(content, _)| again.is_empty() || again.contains_key(*content)) {
        Some((_, title)) => Err(format!("{title} would change too")),
        None if after.len() != before.len() => Err("the chart would have other objects than before".into()),
        None => Ok(()),
    }
}

/// The objects that must not change, apart from their delete events. Maps each object's content to its title.
fn unchanged_objects(objects: &[Object<'_>]) -> BTreeMap<String, String> {
    let content = |object: &Object<'_>| {
        let mut content = object.node.to_value();
        if let Some(events) =
            content.pointer_mut("/metadata/annotations").and_then(|annotations| annotations.get_mut(HOOK))
        {
            let all = kube::helm::words(events.as_str().unwrap_or(""));
            *events = all.into_iter().filter(|event| !event.ends_with("-delete")).collect();
        }
        (content.to_string(), object.title())
    };
    objects
        .iter()
        .filter(|object| !object.is_generated() && SourceDocument::of(object).is_none())
        .map(content)
        .collect()
}

/// A description of each change that the delete hooks make, in terms that also apply to a generated script.
fn effects(model: &Model<'_, '_>) -> BTreeSet<String> {
    let changes = |runner| HookRun::changes(runner).flat_map(move |call| effects_of(runner, call));
    model.runs.iter().flat_map(changes).collect()
}

fn effects_of(runner: &HookRun<'_>, call: &Call<'_>) -> Vec<String> {
    let calls = &runner.trace.calls;
    let listing = call.listings(calls).first().copied().unwrap_or(call);
    let place = match &listing.reach {
        Reach::Cluster => "",
        Reach::AllNamespaces => {
            let mut fields = listing.request.fields.iter().flat_map(|fields| fields.split(','));
            fields.find_map(|term| term.strip_prefix(NAMESPACE_TERM)).unwrap_or("any namespace")
        }
        Reach::Namespace(namespace) => namespace,
        Reach::UnknownNamespace => "a namespace that is found at run time",
    };
    let is_own = |term: &String| term.contains("krm-teardown.dev/") || term == "owner!=helm";
    let terms =
        selector::terms(listing.request.labels.as_deref().unwrap_or("")).into_iter().map(|term| term.to_string());
    let labels = terms.filter(|term| !is_own(term)).collect::<BTreeSet<_>>().into_iter().collect::<Vec<_>>().join(",");
    let is_marker =
        |name: &str| runner.plan.as_ref().is_some_and(|plan| name.starts_with(&plan.name_prefix.to_string()));
    let names = call.possible_names(calls).unwrap_or(vec![""]).into_iter().filter(|name| !is_marker(name));
    let verb = if call.deletes() { "deleting" } else { "changing" };
    let effect = |name: &str| {
        let parts = [("", call.request.of.plural.as_str()), ("", name), ("with ", &labels), ("in ", place)];
        let parts = parts.iter().filter(|(_, text)| !text.is_empty()).map(|(word, text)| format!("{word}{text} "));
        // A delete of claims may have moved to post-delete.
        let event = if call.deletes() && is_claim(&call.request.of) { "an uninstall" } else { runner.event.name() };
        format!("{}at {event}, {verb}", parts.collect::<String>()).replace(UNKNOWN, "…")
    };
    names.map(effect).collect()
}
