//! One hand-written hook, from its template to the steps that replace it.

use serde_json::{Map, Value, json};

use super::{
    differences,
    helpers::{Helpers, Switch, written},
    outline::Template,
    pod,
    probe::{self, Decision, Probe, SEEN_PREFIX},
    rendering::{self, Chart, Edits, Origin},
    script,
    step::Step,
};
use crate::{
    config::{Expression, Text},
    error::{Error, Result},
    kube::{self, Object, helm::Event, kubectl::UNKNOWN},
    lint::{
        Settings,
        model::{Model, RELEASE_NAMESPACE, Runner},
    },
    yaml::Tree,
};

/// A Job or Pod of the chart's own templates that runs at an uninstall, if its conditions hold.
pub struct Found<'c> {
    pub origin: Origin,
    /// Where its `kind` is.
    pub offset: usize,
    /// What turns it on.
    pub decisions: Vec<(Decision<'c>, bool)>,
    /// What makes the chart render it.
    pub edits: Edits,
    pub rendered: std::rc::Rc<Tree>,
}

pub struct Translation {
    pub title: String,
    pub events: Vec<Event>,
    /// Its weight and name, by which Helm orders it.
    pub order: (i64, String),
    pub steps: Vec<Value>,
    pub deletes_data: bool,
    pub pod: Map<String, Value>,
    /// The values that decide which of its steps run, each with the setting that turns the hook on.
    pub switches: Vec<(String, bool)>,
    pub differences: Vec<String>,
}

impl Found<'_> {
    pub fn title(&self) -> String {
        let objects = self.rendered.roots().map(Object::new);
        objects.filter(|object| Origin::of(object) == Some(self.origin)).map(|object| object.title()).take(1).collect()
    }

    pub fn runners<'m, 't>(&self, model: &'m Model<'_, 't>) -> Vec<&'m Runner<'t>> {
        model.runners.iter().filter(|runner| Origin::of(&runner.job) == Some(self.origin)).collect()
    }
}

pub fn translate<'c>(chart: &'c Chart<'c>, found: &'c Found<'c>, helpers: &mut Helpers<'_>) -> Result<Translation> {
    let template = &chart.templates[found.origin.template];
    let refusal = |message: &str| template.error(found.offset, message);
    let objects = kube::objects(std::slice::from_ref(&*found.rendered))?;
    let settings = Settings {
        release: Some(chart.install.release),
        namespace: Some(chart.install.namespace),
        ..Settings::default()
    };
    let model = Model::new(&objects, settings);
    let runners = found.runners(&model);
    let [runner] = runners.iter().filter(|runner| runner.is_first_run).collect::<Vec<_>>()[..] else {
        return Err(refusal("this document gives several hooks, which a config cannot repeat"));
    };
    // What cannot be followed at all is best explained with the real text.
    let concrete = script::steps(chart, &model, runner, false)?;
    let namespace = own_namespace(template, found, helpers)?;
    let probe = Probe::new(chart, &found.decisions, &namespace, found.origin, &sources(chart, &model, runner)?)?;
    let steps = under_conditions(&every_outcome(chart, found, &probe)?)
        .ok_or_else(|| refusal("its script's conditions combine in a way that `when` and `unless` cannot say"))?;
    if steps.is_empty() {
        return Err(refusal("its script changes nothing in the cluster that can be seen"));
    }

    let mut config_steps = Vec::new();
    for (outcomes, step) in &steps {
        let inner = outcomes.iter().map(|(position, holds)| (&probe.decisions[*position], *holds));
        let mut switches: Vec<Switch> = Vec::new();
        for (decision, holds) in found.decisions.iter().map(|(decision, holds)| (decision, *holds)).chain(inner) {
            let new = helpers.switches(decision.scope, decision.pipeline, holds)?;
            switches.extend(new.into_iter().filter(|switch| !switches.contains(switch)).collect::<Vec<_>>());
        }
        config_steps
            .push(step.to_config(when_and_unless(&switches), &mut |text| spell(text, &probe, &namespace, helpers))?);
    }
    let mut values = Vec::new();
    for (decision, holds) in
        found.decisions.iter().cloned().chain(probe.decisions.iter().map(|own| (own.clone(), true)))
    {
        let plain = Helpers::new(chart.files).switches(decision.scope, decision.pipeline, holds)?;
        let setting = |path: String| {
            let holds = plain.iter().all(|(switch, holds)| *holds || *switch != Expression::Value(path.clone()));
            (path, holds)
        };
        values.extend(decision.scope.values_in(decision.pipeline).into_iter().map(setting));
    }
    let entry = &model.entries[runner.entry];
    let (pod, mut notes) = pod::carry_over(template, found.origin, runner, helpers)?;
    let translated =
        differences::Translated { concrete: &concrete, steps: &config_steps, pod: &pod, namespace: &namespace };
    notes.splice(..0, differences::of(chart, found, &objects, runner, &translated, helpers));
    Ok(Translation {
        title: entry.title(),
        events: runners.iter().map(|runner| runner.event).collect(),
        order: (entry.weight(), entry.name.to_owned()),
        deletes_data: steps.iter().any(|(_, step)| step.deletes_data()),
        steps: config_steps,
        pod,
        switches: values,
        differences: notes,
    })
}

/// The documents of the ConfigMaps and Secrets that may hold its script or its variables.
fn sources<'t>(chart: &Chart<'_>, model: &Model<'_, 't>, runner: &Runner<'t>) -> Result<Vec<Origin>> {
    let mut origins = Vec::new();
    for entry in model.entries.iter().filter(|entry| matches!(entry.kind, "ConfigMap" | "Secret")) {
        // The linter also reads those that a pod can do without.
        let is_named = |key| runner.pod.spec.get(key).mentions(&format!("\"{}\"", entry.name));
        let is_read = runner.needs.iter().any(|need| need.kind == entry.kind && need.name.str() == entry.name)
            || is_named("volumes");
        if is_read {
            let unknown = || {
                chart.error(
                    &entry.node.get("kind").into(),
                    format!("the hook reads {}, which a helper or a subchart prints", entry.title()),
                )
            };
            origins.push(Origin::of(entry).ok_or_else(unknown)?);
        }
    }
    origins.sort();
    origins.dedup();
    Ok(origins)
}

/// The hook's steps for each way in which the probe's decisions can turn out.
fn every_outcome(chart: &Chart<'_>, found: &Found<'_>, probe: &Probe<'_>) -> Result<Vec<Vec<Step>>> {
    let refusal = |message: String| chart.templates[found.origin.template].error(found.offset, message);
    let mut events = None;
    let steps_for = |outcomes: usize| {
        let unknown = |error| {
            refusal(format!(
                "a value or helper gives more of this hook than a word of its script: {}",
                rendering::cause(&error)
            ))
        };
        let rendered = [probe.render(outcomes, found.edits.clone()).map_err(unknown)?];
        let objects = kube::objects(&rendered)?;
        let model = Model::new(&objects, Settings::default());
        let runners = found.runners(&model);
        let own: Vec<Event> = runners.iter().map(|runner| runner.event).collect();
        let (Some(runner), true) = (runners.first(), *events.get_or_insert_with(|| own.clone()) == own) else {
            return Err(refusal("whether this is a delete hook depends on a condition inside it".into()));
        };
        check_is_own_text(chart, runner)?;
        script::steps(chart, &model, runner, !probe.decisions.is_empty())
    };
    (0..1 << probe.decisions.len()).map(steps_for).collect()
}

/// What a helper or a value has printed whole holds no placeholders, and would pass for constant.
fn check_is_own_text(chart: &Chart<'_>, runner: &Runner<'_>) -> Result<()> {
    let foreign = runner.pod.containers().flat_map(|container| {
        let is_foreign = move |key: &&str| {
            container.get(key).exists()
                && !(container.get(key).is_sequence() && container.get(&format!("{SEEN_PREFIX}{key}")).exists())
        };
        ["command", "args"].into_iter().filter(is_foreign).map(move |key| container.get(key))
    });
    match foreign.chain([runner.job.node.at("metadata.namespace")]).find(|node| node.exists()) {
        Some(node) => Err(chart.error(
            &node.into(),
            "this key is printed by a helper or a value, or stands inside braces, so what it may hold is not known",
        )),
        None => Ok(()),
    }
}

/// Each step with the outcomes that it needs, by the decisions' positions. `None` if that is no plain "all of these".
#[expect(clippy::type_complexity)]
fn under_conditions(by_outcomes: &[Vec<Step>]) -> Option<Vec<(Vec<(usize, bool)>, Step)>> {
    // A step is known by how many equal ones came before it too, since a script may delete something twice.
    let mut all: Vec<(&Step, usize, Vec<usize>)> = Vec::new();
    for (outcomes, steps) in by_outcomes.iter().enumerate().rev() {
        let mut next = 0;
        for (position, step) in steps.iter().enumerate() {
            let repeats = steps[..position].iter().filter(|earlier| *earlier == step).count();
            let known = all.iter().position(|(own, count, _)| *own == step && *count == repeats);
            match known {
                Some(known) if known < next => return None,
                Some(known) => next = known,
                None => all.insert(next, (step, repeats, Vec::new())),
            }
            all[next].2.push(outcomes);
            next += 1;
        }
    }
    let count = by_outcomes.len().ilog2() as usize;
    let mut merged: Vec<(Vec<(usize, bool)>, Step)> = Vec::new();
    for (step, _, present) in all {
        let is_always =
            |position: usize, holds: bool| present.iter().all(|outcomes| (outcomes >> position & 1 == 1) == holds);
        let needed: Vec<(usize, bool)> = (0..count)
            .flat_map(|position| [(position, true), (position, false)])
            .filter(|(position, holds)| is_always(*position, *holds))
            .collect();
        if present.len() != 1 << (count - needed.len()) {
            return None;
        }
        if !merged.last_mut().is_some_and(|(own, last)| *own == needed && last.absorb(step)) {
            merged.push((needed, step.clone()));
        }
    }
    Some(merged)
}

fn own_namespace(template: &Template, found: &Found<'_>, helpers: &mut Helpers<'_>) -> Result<Text> {
    let mut lines = template.lines(&template.documents[found.origin.document]);
    lines.retain(|line| line.is(&["metadata", "namespace"]));
    let depth = |offset| template.arms_at(offset).len();
    match lines.iter().filter_map(|line| line.entry.clone()).collect::<Vec<_>>()[..] {
        [] => Ok(Expression::Namespace.into()),
        [(start, ref value)] if depth(start) == depth(found.offset) => {
            helpers.scalar(template, value.clone(), "namespace")
        }
        [(start, _), ..] => Err(template.error(start, "the hook's namespace depends on a condition")),
    }
}

fn when_and_unless(switches: &[Switch]) -> Map<String, Value> {
    let entry = |(key, wanted): (&str, bool)| {
        let own = switches.iter().filter(|(_, holds)| *holds == wanted).map(|(switch, _)| switch.to_string());
        match &own.collect::<Vec<_>>()[..] {
            [] => None,
            [only] => Some((key.to_owned(), json!(only))),
            several => Some((key.to_owned(), json!(several))),
        }
    };
    [("when", true), ("unless", false)].into_iter().filter_map(entry).collect()
}

/// `text` as the config has it, with a variable for each placeholder.
fn spell(text: &str, probe: &Probe<'_>, namespace: &Text, helpers: &mut Helpers<'_>) -> Result<String> {
    let mut parts = text.split(UNKNOWN);
    let mut spelt = Text::from(parts.next().unwrap_or(""));
    for part in parts {
        let mut rest = part.chars();
        let pipeline = rest.next().and_then(probe::placeholder).and_then(|position| probe.pipelines.get(position));
        let (scope, pipeline) =
            pipeline.ok_or_else(|| Error::in_file("Chart.yaml", "a template holds a character that is reserved"))?;
        spelt.push(helpers.text(*scope, pipeline)?);
        spelt.push(rest.as_str());
    }
    Ok(written(&spelt.replace(RELEASE_NAMESPACE, namespace)))
}
