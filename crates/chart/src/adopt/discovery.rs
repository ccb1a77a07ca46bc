//! Finds a chart's hand-written delete hooks, also those that the given values turn off.

use std::{collections::BTreeMap, rc::Rc, slice};

use kube::{
    Object,
    helm::{Event, Hook},
};
use lint::{
    model::{HookRun, Model},
    pod::Pod,
};
use spec::draft::StepDraft;
use yaml::{Tree, error::Error};

use super::{
    decision::{self, Decided, Decision},
    outline::Template,
    rendering::{self, Edits, RenderableChart, SourceDocument},
};
use crate::propose::annotates_a_delete_hook;

/// What decides when Helm runs a hook: the event, then the weight, then the name.
#[derive(Clone)]
pub struct HookOrder {
    pub events: Vec<Event>,
    pub weight: i64,
    pub name: String,
}

/// A Job or Pod of the chart's own templates that runs at an uninstall, if its conditions hold.
pub struct HandWrittenHook<'c> {
    pub title: String,
    pub order: HookOrder,
    pub source: SourceDocument,
    pub template: &'c Template,
    /// The offset of the hook's `kind:` line in the template.
    pub offset: usize,
    /// The conditions around the hook, each with the result that makes Helm render the hook.
    pub decided: Vec<Decided<'c>>,
    /// The edits that force those conditions, if the given values turn the hook off.
    pub edits: Edits,
    pub rendered: Rc<Tree>,
}

/// A hook that `adopt` leaves unchanged, and why.
pub struct UnadoptedHook {
    pub title: String,
    pub reason: Error,
    /// `None` if the hook was not rendered.
    pub order: Option<HookOrder>,
    /// The steps for those of its calls that have one.
    pub understood: Vec<StepDraft>,
}

impl UnadoptedHook {
    fn new(title: impl Into<String>, reason: Error, order: Option<HookOrder>) -> Self {
        Self { title: title.into(), reason, order, understood: Vec::new() }
    }
}

impl HandWrittenHook<'_> {
    pub fn error(&self, message: impl Into<String>) -> Error {
        self.template.error(self.offset, message)
    }

    /// Its first run in a rendering of the chart.
    pub fn run_in<'m, 't>(&self, model: &'m Model<'_, 't>) -> Result<&'m HookRun<'t>, Error> {
        let own = model.runs.iter().find(|run| SourceDocument::of(&run.job) == Some(self.source));
        own.ok_or_else(|| self.error("it has no pod that can be read"))
    }

    pub fn stays(&self, reason: Error, understood: Vec<StepDraft>) -> UnadoptedHook {
        UnadoptedHook { understood, ..UnadoptedHook::new(&self.title, reason, Some(self.order.clone())) }
    }

    /// Whether `offset`, in the hook's document, is rendered whenever the hook is.
    pub fn always_reaches(&self, offset: usize) -> bool {
        self.template.arms_at(offset).len() == self.template.arms_at(self.offset).len()
    }
}

/// `None` for anything but a Job or Pod with a delete event.
fn order_of(object: &Object<'_>) -> Option<HookOrder> {
    let hook = Hook::of_any_applier(object).filter(|_| object.is_job_or_pod())?;
    let events: Vec<Event> = Event::BOTH.into_iter().filter(|event| hook.runs_at(event.name())).collect();
    (!events.is_empty() && !object.is_generated()).then(|| HookOrder {
        events,
        weight: hook.weight,
        name: object.name.to_owned(),
    })
}

pub fn hooks<'c>(chart: &'c RenderableChart<'c>) -> anyhow::Result<(Vec<HandWrittenHook<'c>>, Vec<UnadoptedHook>)> {
    let rendered = Rc::new(chart.render_marked(Edits::new())?);
    let objects = kube::objects(slice::from_ref(&*rendered))?;
    let by_source: BTreeMap<SourceDocument, &Object<'_>> =
        objects.iter().filter_map(|object| Some((SourceDocument::of(object)?, object))).collect();
    let mut staying: Vec<UnadoptedHook> =
        objects.iter().filter_map(|object| printed_elsewhere(chart, object)).collect();
    let has_foreign = !staying.is_empty();
    staying.extend(objects.iter().filter_map(|object| other_workload(chart, object)));
    let mut found = Vec::new();
    for (source, offset) in chart.kinds() {
        let template = &chart.templates[source.template];
        let is_rendered = by_source.get(&source);
        let is_a_candidate =
            runner_kind(template, offset).is_some() || is_rendered.is_some_and(|object| order_of(object).is_some());
        if !is_a_candidate || found.iter().any(|hook: &HandWrittenHook<'_>| hook.source == source) {
            continue;
        }
        match own_hook(chart, source, offset, is_rendered.map(|_| &rendered)) {
            Ok(hook) => found.extend(hook),
            Err(reason) => staying.push(UnadoptedHook::new("a hook", reason, None)),
        }
    }
    if !has_foreign {
        staying.extend(chart.templates.iter().flat_map(in_helpers));
    }
    Ok((found, staying))
}

fn runner_kind(template: &Template, offset: usize) -> Option<&str> {
    let kind = template.text[offset + "kind:".len()..].split_whitespace().next()?.trim_matches(['"', '\'']);
    matches!(kind, "Job" | "Pod").then_some(kind)
}

/// Reports `object` if it is a delete hook with pods, but neither a Job nor a Pod.
fn other_workload(chart: &RenderableChart<'_>, object: &Object<'_>) -> Option<UnadoptedHook> {
    let is_other = Pod::of(object).is_some() && order_of(object).is_none() && !object.is_generated();
    Hook::of(object).filter(|hook| is_other && hook.runs_at_uninstall())?;
    let reason = chart.error(&object.node.get("kind").into(), "only a Job or a Pod can become steps");
    Some(UnadoptedHook::new(object.title(), reason, None))
}

/// Reports `object` if it is a delete hook that a subchart or a helper prints.
fn printed_elsewhere(chart: &RenderableChart<'_>, object: &Object<'_>) -> Option<UnadoptedHook> {
    let order = order_of(object).filter(|_| SourceDocument::of(object).is_none())?;
    let reason = "a subchart or a helper prints it; `adopt` changes only what the chart's own templates spell out";
    Some(UnadoptedHook::new(object.title(), chart.error(&object.node.get("kind").into(), reason), Some(order)))
}

/// The delete hooks that the helpers in `template` would print under other values.
fn in_helpers(template: &Template) -> impl Iterator<Item = UnadoptedHook> {
    let definitions = template.blocks.iter().filter(|block| template.is_definition(block));
    definitions.filter_map(|block| {
        let lines = template.lines(&template.body(block));
        let kind = lines.iter().find(|line| line.is(&["kind"]))?.entry.as_ref()?.0;
        runner_kind(template, kind).filter(|_| annotates_a_delete_hook(&template.text[block.span.clone()]))?;
        let reason =
            template.error(kind, "a helper prints it; `adopt` changes only what the chart's own templates spell out");
        Some(UnadoptedHook::new("a hook", reason, None))
    })
}

/// The object whose `kind:` is at `offset`, if it is a delete hook. `rendered` is `None` if the given values turn the
/// object off.
fn own_hook<'c>(
    chart: &'c RenderableChart<'c>,
    source: SourceDocument,
    offset: usize,
    rendered: Option<&Rc<Tree>>,
) -> Result<Option<HandWrittenHook<'c>>, Error> {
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
    let Some((object, order)) = objects
        .iter()
        .filter(|object| SourceDocument::of(object) == Some(source))
        .find_map(|object| Some((object, order_of(object)?)))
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
        _ => Ok(Some(HandWrittenHook {
            title: object.title(),
            order,
            source,
            template,
            offset,
            decided,
            edits,
            rendered: rendered.clone(),
        })),
    }
}

/// Renders a document by forcing the conditions around it. They are first forced in all templates, since the hook's
/// ServiceAccount and roles usually depend on the same conditions.
fn turned_on(
    chart: &RenderableChart<'_>,
    source: SourceDocument,
    decided: &[Decided<'_>],
) -> Result<(Edits, Rc<Tree>), String> {
    let attempt = |templates| {
        let edits = decision::forcing(chart, decided, templates);
        let rendered = chart.render_marked(edits.clone()).map_err(|error| rendering::cause(&error))?;
        let is_printed = rendered.roots().any(|root| SourceDocument::of(&Object::new(root)) == Some(source));
        match is_printed {
            true => Ok((edits, Rc::new(rendered))),
            false => Err("it printed nothing".to_owned()),
        }
    };
    attempt(0..chart.templates.len()).or_else(|_| attempt(source.template..source.template + 1))
}
