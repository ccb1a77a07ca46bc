//! Finds a chart's hand-written delete hooks, also those that the given values turn off.

use std::rc::Rc;

use super::{
    hook::Found,
    probe::{self, Decision},
    rendering::{self, Chart, Edits, Origin},
};
use crate::{
    error::Error,
    kube::{self, Object, helm::Hook},
    yaml::Tree,
};

/// A hook that stays as it is: what it is called, and why it stays.
pub type Staying = (String, Error);

pub fn hooks<'c>(chart: &'c Chart<'c>) -> anyhow::Result<(Vec<Found<'c>>, Vec<Staying>)> {
    let rendered = Rc::new(chart.render_marked(Edits::new())?);
    let objects = kube::objects(std::slice::from_ref(&*rendered))?;
    let (mut found, mut staying) = (Vec::<Found<'c>>::new(), Vec::new());
    for object in objects.iter().filter(|object| !object.is_generated()) {
        let reason = match Hook::of(object) {
            _ if !is_runner(object)
                || !Hook::of_any_applier(object)
                    .is_some_and(|hook| hook.events.iter().any(|event| event.ends_with("-delete"))) =>
            {
                continue;
            }
            None => "it is a hook only for Argo CD, and the steps would run under Helm too",
            Some(hook) if hook.unknown_event().is_some() => {
                "Helm drops it for an unknown event, so it has never run; `krm-teardown lint` says more"
            }
            Some(_) if Origin::of(object).is_some() => continue,
            Some(_) => {
                "a subchart or a helper prints it; `adopt` changes only what the chart's own templates spell out"
            }
        };
        staying.push((object.title(), chart.error(&object.node.get("kind").into(), reason)));
    }
    for (origin, offset) in chart.kinds() {
        let template = &chart.templates[origin.template];
        let kind =
            template.text[offset + "kind:".len()..].split_whitespace().next().unwrap_or("").trim_matches(['"', '\'']);
        let is_rendered = objects.iter().any(|object| Origin::of(object) == Some(origin));
        let is_certain = is_rendered || matches!(kind, "Job" | "Pod");
        if !is_certain || found.iter().any(|hook| hook.origin == origin) {
            continue;
        }
        let arms = template.arms_at(offset);
        let decisions: Vec<(Decision<'c>, bool)> = arms
            .iter()
            .filter(|(arm, _)| arm.keyword != "range")
            .map(|(arm, holds)| (Decision::of(template, *arm), *holds))
            .collect();
        let hook = match is_rendered {
            true => Ok((Edits::new(), rendered.clone())),
            false => turned_on(chart, origin, &decisions),
        };
        let says_so = || {
            ["pre-delete", "post-delete"]
                .iter()
                .any(|event| template.text[template.documents[origin.document].clone()].contains(event))
        };
        match (hook, arms.iter().find(|(arm, _)| arm.keyword == "range")) {
            (Ok((_, rendered)), _) if !has_delete_hook(&rendered, origin) => {}
            (Err(_), _) if !says_so() => {}
            (_, Some((range, _))) => {
                let message = "this `range` gives a hook for each item, which a config cannot repeat";
                staying
                    .push((format!("this {kind}"), template.error(template.actions[range.action].span.start, message)));
            }
            (Ok((edits, rendered)), None) => found.push(Found { origin, offset, decisions, edits, rendered }),
            (Err(cause), None) => {
                let message = format!(
                    "these values turn it off, and it does not render without others; give them with -f or --set: {cause}"
                );
                staying.push((format!("this {kind}"), template.error(offset, message)));
            }
        }
    }
    Ok((found, staying))
}

/// Renders a document whose conditions are off. Its account and roles are usually under the same ones.
fn turned_on(
    chart: &Chart<'_>,
    origin: Origin,
    decisions: &[(Decision<'_>, bool)],
) -> Result<(Edits, Rc<Tree>), String> {
    let attempt = |templates| {
        let edits = probe::forcing(chart, decisions, templates);
        let rendered = chart.render_marked(edits.clone()).map_err(|error| rendering::cause(&error))?;
        let objects = kube::objects(std::slice::from_ref(&rendered)).map_err(|error| error.to_string())?;
        match objects.iter().any(|object| Origin::of(object) == Some(origin)) {
            true => Ok((edits, Rc::new(rendered))),
            false => Err("it printed nothing".to_owned()),
        }
    };
    attempt(0..chart.templates.len()).or_else(|_| attempt(origin.template..origin.template + 1))
}

fn is_runner(object: &Object<'_>) -> bool {
    object.is("batch", "Job") || object.is("", "Pod")
}

fn has_delete_hook(rendered: &Tree, origin: Origin) -> bool {
    let is_it = |object: &Object<'_>| {
        Origin::of(object) == Some(origin)
            && is_runner(object)
            && Hook::of(object).is_some_and(|hook| hook.runs_at_uninstall())
    };
    kube::objects(std::slice::from_ref(rendered)).is_ok_and(|objects| objects.iter().any(is_it))
}
