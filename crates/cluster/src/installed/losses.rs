//! Which of the objects that go are not the release's to delete.

use std::collections::{HashMap, HashSet};

use spec::hooks::HOOK_LABEL;

use super::release::Release;
use crate::{
    key::Key,
    model::{Cascade, Casualty, Graph, LiveObject},
};

const MARKED: &str = "it is marked to be kept";

/// How something came to name an object for deletion.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Sanction {
    /// It has looked at the object's marks, as a generated step does.
    Deliberate,
    /// It deletes whatever has that name or label, as Helm and a hand-written hook do.
    Unaware,
}

/// For each casualty, why it is a loss.
pub fn judge<'s>(
    release: &Release<'_>,
    graph: &Graph<'s>,
    cascade: &Cascade<'_, 's>,
    sanctions: &[(&'s LiveObject, Sanction)],
    claims_in_use: &HashMap<&str, Key>,
) -> Vec<Option<String>> {
    let live = |object| graph.find(&release.key_of(object));
    let kept_by_chart: HashSet<&str> = release.kept.iter().filter_map(live).map(|it| it.uid.as_str()).collect();
    let objection = |object: &LiveObject| {
        let mark = || object.is_kept.then(|| MARKED.to_owned());
        let user = || claims_in_use.get(object.uid.as_str()).map(|user| format!("{user} uses it, and stays"));
        object.other_holder(&release.name).map(|holder| format!("it belongs to {holder}")).or_else(user).or_else(mark)
    };

    // A chart may keep an object from Helm so that its own hook can delete it later.
    let named = sanctions.iter().filter(|(object, sanction)| {
        *sanction == Sanction::Deliberate
            || objection(object).is_none()
            || (kept_by_chart.contains(object.uid.as_str()) && objection(object).is_some_and(|it| it == MARKED))
    });
    let hooks = release.stored.hooks.iter().chain(&release.misfiled_hooks).filter_map(live);
    let hooks = hooks.filter(|object| !object.hook_events.is_empty() && objection(object).is_none());
    let harmless = cascade.casualties.iter().map(|casualty| casualty.object).filter(|object| {
        object.is_terminating() || object.key.is_in_every_namespace() || object.label(HOOK_LABEL).is_some()
    });
    let mut next: Vec<&LiveObject> = named.map(|(object, _)| *object).chain(hooks).chain(harmless).collect();
    let mut own = HashSet::new();
    while let Some(parent) = next.pop() {
        if cascade.takes(&parent.uid) && own.insert(parent.uid.as_str()) {
            // Controllers copy annotations, so a dependent's marks count only if they are not its owner's.
            let follows = |object: &LiveObject| objection(object).is_none_or(|own| Some(own) == objection(parent));
            let dependents = graph.dependents(parent).iter().filter(|(edge, it)| !edge.is_containment() && follows(it));
            next.extend(dependents.map(|(_, object)| *object));
        }
    }

    let loss = |&Casualty { object, cause }: &Casualty<'_>| {
        let usual = match cause {
            _ if kept_by_chart.contains(object.uid.as_str()) => "the chart marks it to be kept",
            Some((edge, _)) if !edge.is_containment() => "it goes with what is lost",
            _ => "the release does not list it",
        };
        (!own.contains(object.uid.as_str())).then(|| objection(object).unwrap_or_else(|| usual.to_owned()))
    };
    cascade.casualties.iter().map(loss).collect()
}
