//! Finds a chart's hand-written delete hooks, also those that the given values turn off.

use std::{collections::BTreeMap, rc::Rc, slice};

use kube::{
    Object,
    helm::{Event, Hook},
};
use yaml::{Tree, error::Error};

use super::{
    decision::{self, Decided, Decision},
    outline::Template,
    rendering::{self, Chart, Edits, Source},
};
use crate::propose::annotates_a_delete_hook;

/// When Helm runs a hook.
#[derive(Clone)]
pub struct Turn {
    pub events: Vec<Event>,
    pub weight: i64,
    pub name: String,
}

/// A Job or Pod of the chart's own templates that runs at an uninstall, if its conditions hold.
pub struct Found<'c> {
    pub title: String,
    pub turn: Turn,
    pub source: Source,
    pub template: &'c Template,
    /// Where its `kind` is.
    pub offset: usize,
    /// What turns it on.
    pub decided: Vec<Decided<'c>>,
    /// What makes the chart render it.
    pub edits: Edits,
    pub rendered: Rc<Tree>,
}

/// A hook that stays as it is.
pub struct Staying {
    pub title: String,
    pub reason: Error,
    /// `None` if it was not rendered.
    pub turn: Option<Turn>,
}

impl Found<'_> {
    pub fn error(&self, message: impl Into<String>) -> Error {
        self.template.error(self.offset, message)
    }

    pub fn stays(&self, reason: Error) -> Staying {
        Staying { title: self.title.clone(), reason, turn: Some(self.turn.clone()) }
    }

    /// Whether this place of its document is under no condition but the hook's own.
    pub fn always_reaches(&self, offset: usize) -> bool {
        self.template.arms_at(offset).len() == self.template.arms_at(self.offset).len()
    }
}

/// `None` for anything but a Job or Pod with a delete event.
fn turn_of(object: &Object<'_>) -> Option<Turn> {
    let hook = Hook::of_any_applier(object).filter(|_| object.is("batch", "Job") || object.is("", "Pod"))?;
    let events: Vec<Event> = Event::BOTH.into_iter().filter(|event| hook.runs_at(event.name())).collect();
    (!events.is_empty() && !object.is_generated()).then(|| Turn {
        events,
        weight: hook.weight,
        name: object.name.to_owned(),
    })
}

pub fn hooks<'c>(chart: &'c Chart<'c>) -> anyhow::Result<(Vec<Found<'c>>, Vec<Staying>)> {
    let rendered = Rc::new(chart.render_marked(Edits::new())?);
    let objects = kube::objects(slice::from_ref(&*rendered))?;
    let by_source: BTreeMap<Source, &Object<'_>> =
        objects.iter().filter_map(|object| Some((Source::of(object)?, object))).collect();
    let mut staying: Vec<Staying> = objects.iter().filter_map(|object| foreign(chart, object)).collect();
    let has_foreign = !staying.is_empty();
    let mut found = Vec::new();
    for (source, offset) in chart.kinds() {
        let template = &chart.templates[source.template];
        let is_rendered = by_source.get(&source);
        let is_a_candidate =
            runner_kind(template, offset).is_some() || is_rendered.is_some_and(|object| turn_of(object).is_some());
        if !is_a_candidate || found.iter().any(|hook: &Found<'_>| hook.source == source) {
            continue;
        }
        match own(chart, source, offset, is_rendered.map(|_| &rendered)) {
            Ok(hook) => found.extend(hook),
            Err(reason) => staying.push(Staying { title: "a hook".to_owned(), reason, turn: None }),
        }
    }
    staying.extend(chart.templates.iter().flat_map(in_helpers).filter(|_| !has_foreign));
    Ok((found, staying))
}

fn runner_kind(template: &Template, offset: usize) -> Option<&str> {
    let kind = template.text[offset + "kind:".len()..].split_whitespace().next()?.trim_matches(['"', '\'']);
    matches!(kind, "Job" | "Pod").then_some(kind)
}

/// A rendered hook that no template of the chart's own spells out.
fn foreign(chart: &Chart<'_>, object: &Object<'_>) -> Option<Staying> {
    let turn = turn_of(object).filter(|_| Source::of(object).is_none())?;
    let reason = "a subchart or a helper prints it; `adopt` changes only what the chart's own templates spell out";
    Some(Staying {
        title: object.title(),
        reason: chart.error(&object.node.get("kind").into(), reason),
        turn: Some(turn),
    })
}

/// Those that a helper would print under other values.
fn in_helpers(template: &Template) -> impl Iterator<Item = Staying> {
    let definitions = template.blocks.iter().filter(|block| template.is_definition(block));
    definitions.filter_map(|block| {
        let lines = template.lines(&template.body(block));
        let kind = lines.iter().find(|line| line.is(&["kind"]))?.entry.as_ref()?.0;
        runner_kind(template, kind).filter(|_| annotates_a_delete_hook(&template.text[block.span.clone()]))?;
        let reason =
            template.error(kind, "a helper prints it; `adopt` changes only what the chart's own templates spell out");
        Some(Staying { title: "a hook".to_owned(), reason, turn: None })
    })
}

/// The hook whose `kind` is at `offset`, if that is one. `rendered` has it, unless the given values turn it off.
fn own<'c>(
    chart: &'c Chart<'c>,
    source: Source,
    offset: usize,
    rendered: Option<&Rc<Tree>>,
) -> Result<Option<Found<'c>>, Error> {
    let template = &chart.templates[source.template];
    let says_so = annotates_a_delete_hook(&template.text[template.documents[source.document].clone()]);
    let refusal = |reason: &str| Err(template.error(offset, reason));
    let (ranges, arms): (Vec<_>, Vec<_>) =
        template.arms_at(offset).into_iter().partition(|(arm, _)| arm.keyword == "range");
    let decided: Vec<Decided<'c>> = arms.into_iter().map(|(arm, holds)| (Decision::of(template, arm), holds)).collect();
    let (edits, rendered) = match rendered
        .map_or_else(|| turned_on(chart, source, &decided), |rendered| Ok((Edits::new(), rendered.clone())))
    {
        Ok(both) => both,
        Err(cause) if says_so || template.path.contains("delete") => {
            return refusal(&format!(
                "these values turn it off, and it does not render without others; give them with -f or --set: {cause}"
            ));
        }
        Err(_) => return Ok(None),
    };
    let objects = kube::objects(slice::from_ref(&*rendered))?;
    let Some((object, turn)) = objects
        .iter()
        .filter(|object| Source::of(object) == Some(source))
        .find_map(|object| Some((object, turn_of(object)?)))
    else {
        return if says_so {
            refusal("with these values it is no delete hook, and with others it may be")
        } else {
            Ok(None)
        };
    };
    match (Hook::of(object), ranges.first()) {
        (None, _) => refusal("it is a hook only for Argo CD, and the steps would run under Helm too"),
        (Some(hook), _) if hook.unknown_event().is_some() => {
            refusal("Helm drops it for an unknown event, so it has never run; `krm-teardown lint` says more")
        }
        (_, Some((range, _))) => Err(template.error(
            template.actions[range.action].span.start,
            "this `range` gives a hook for each item, which a config cannot repeat",
        )),
        _ => Ok(Some(Found {
            title: object.title(),
            turn,
            source,
            template,
            offset,
            decided,
            edits,
            rendered: rendered.clone(),
        })),
    }
}

/// Renders a document whose conditions are off. Its account and roles are usually under the same ones.
fn turned_on(chart: &Chart<'_>, source: Source, decided: &[Decided<'_>]) -> Result<(Edits, Rc<Tree>), String> {
    let attempt = |templates| {
        let edits = decision::forcing(chart, decided, templates);
        let rendered = chart.render_marked(edits.clone()).map_err(|error| rendering::cause(&error))?;
        let is_printed = rendered.roots().any(|root| Source::of(&Object::new(root)) == Some(source));
        match is_printed {
            true => Ok((edits, Rc::new(rendered))),
            false => Err("it printed nothing".to_owned()),
        }
    };
    attempt(0..chart.templates.len()).or_else(|_| attempt(source.template..source.template + 1))
}
