//! One hand-written hook, from its template to the steps that replace it.

use kube::helm::Event;
use lint::{
    Settings,
    model::{HookRun, Model},
};
use serde_json::{Map, Value};
use spec::config::{Expression, Text};
use yaml::error::Result;

use super::{
    calls_to_steps,
    decision::Decided,
    differences::{self, NewSteps},
    discovery::HandWrittenHook,
    helpers::{Helpers, Switch, written},
    outcomes::{self, ConditionalStep},
    pod,
    probe::{PREFIX, Probe},
    rendering::{self, RenderableChart, SourceDocument},
    script_step::{ScriptStep, StepOperation, TargetScope},
    side_effects,
};

pub struct Translation<'c> {
    pub hook: &'c HandWrittenHook<'c>,
    pub steps: Vec<Value>,
    pub pod: Map<String, Value>,
    /// The values that decide which steps run, each with the setting that turns the hook on.
    pub switches: Vec<(String, bool)>,
    pub differences: Vec<String>,
}

pub fn translate<'c>(
    chart: &'c RenderableChart<'c>,
    hook: &'c HandWrittenHook<'c>,
    helpers: &mut Helpers<'_>,
) -> Result<Translation<'c>> {
    let objects = kube::objects(std::slice::from_ref(&*hook.rendered))?;
    let model = Model::new(&objects, chart.settings());
    let runner = runner_of(hook, &model)?;
    // Translate the real rendering first, so that an error quotes real text and not placeholders.
    let concrete = calls_to_steps::steps(chart, &model, runner, false)?;
    let read = documents_read(chart, &model, runner)?;
    side_effects::check(chart, hook.source, &read)?;
    let namespace = own_namespace(chart, hook, helpers)?;
    let probe = Probe::new(chart, &hook.decided, namespace.clone(), hook.source, &read)?;
    let mut conditional = outcomes::conditional_steps(&every_outcome(chart, hook, &probe)?)
        .ok_or_else(|| hook.error("its script's conditions combine in a way that `when` and `unless` cannot say"))?;
    if conditional.is_empty() {
        return Err(hook.error("its script changes nothing in the cluster that can be seen"));
    }
    if reaches_out_under_a_cluster_role(runner, &concrete) {
        for ConditionalStep { step, .. } in &mut conditional {
            let TargetScope::Namespace(own) = &step.target.within else { continue };
            let own = probe.placeholders.spell(own, helpers)?;
            if own != written(&namespace) && own != written(&Expression::Namespace.into()) {
                *step = step.across_namespaces();
            }
        }
    }
    let scales = conditional.iter().any(|own| matches!(own.step.operation, StepOperation::Scale(_)));
    let takes_claims_in_use = |step: &ScriptStep| runner.event == Event::PreDelete && step.takes_claims_in_use(scales);
    let steps = conditional
        .iter()
        .map(|own| as_config(hook, own, takes_claims_in_use(&own.step), &probe, helpers))
        .collect::<Result<Vec<_>>>()?;
    let (pod, pod_notes) = pod::carry_over(chart, hook, runner, helpers)?;
    let translated = NewSteps { concrete: &concrete, steps: &steps, pod: &pod, namespace: &namespace };
    let differences = [differences::of(chart, hook, &objects, runner, &translated, helpers), pod_notes].concat();
    Ok(Translation { hook, steps, pod, switches: switches(chart, hook, &probe)?, differences })
}

fn runner_of<'m, 't>(hook: &HandWrittenHook<'_>, model: &'m Model<'_, 't>) -> Result<&'m HookRun<'t>> {
    let mut own = model.runs.iter().filter(|runner| SourceDocument::of(&runner.job) == Some(hook.source));
    own.next().ok_or_else(|| hook.error("it has no pod that can be read"))
}

/// Whether the hook reaches another namespace through a ClusterRole alone. Such a hook works even if that namespace
/// does not exist.
fn reaches_out_under_a_cluster_role(runner: &HookRun<'_>, steps: &[ScriptStep]) -> bool {
    let has_grant =
        |namespace: Option<&String>| runner.grants.iter().any(|grant| grant.namespace.as_ref() == namespace);
    let is_elsewhere = |step: &ScriptStep| matches!(&step.target.within, TargetScope::Namespace(other) if *other != runner.namespace && !has_grant(Some(other)));
    has_grant(None) && steps.iter().any(is_elsewhere)
}

/// The documents of the ConfigMaps and Secrets that may hold the hook's script or environment variables.
fn documents_read<'t>(
    chart: &RenderableChart<'_>,
    model: &Model<'_, 't>,
    runner: &HookRun<'t>,
) -> Result<Vec<SourceDocument>> {
    let mut sources = Vec::new();
    for entry in model.objects.iter().filter(|entry| matches!(entry.kind, "ConfigMap" | "Secret")) {
        let is_needed = runner.dependencies.iter().any(|need| need.kind == entry.kind && need.name.str() == entry.name);
        // The linter also reads optional volumes, which are not among the pod's needs.
        if is_needed || runner.pod.spec.get("volumes").mentions(&format!("\"{}\"", entry.name)) {
            let reason = format!("the hook reads {}, which a helper or a subchart prints", entry.title());
            sources.push(SourceDocument::of(entry).ok_or_else(|| chart.error(&entry.node.get("kind").into(), reason))?);
        }
    }
    sources.sort();
    sources.dedup();
    Ok(sources)
}

fn own_namespace(chart: &RenderableChart<'_>, hook: &HandWrittenHook<'_>, helpers: &mut Helpers<'_>) -> Result<Text> {
    let lines = chart.lines(hook.source).into_iter().filter(|line| line.is(&["metadata", "namespace"]));
    match lines.filter_map(|line| line.entry).collect::<Vec<_>>()[..] {
        [] => Ok(Expression::Namespace.into()),
        [(start, ref value)] if hook.always_reaches(start) => helpers.scalar(hook.template, value.clone(), "namespace"),
        [(start, _), ..] => Err(hook.template.error(start, "the hook's namespace depends on a condition")),
    }
}

/// The hook's steps for each way in which the probe's decisions can turn out.
fn every_outcome(
    chart: &RenderableChart<'_>,
    hook: &HandWrittenHook<'_>,
    probe: &Probe<'_>,
) -> Result<Vec<Vec<ScriptStep>>> {
    let steps_for = |outcomes: usize| {
        let rendered = probe.render(outcomes, hook.edits.clone()).map_err(|error| {
            hook.error(format!(
                "a value or helper gives more of it than a word of its script: {}",
                rendering::cause(&error)
            ))
        });
        let rendered = [rendered?];
        let objects = kube::objects(&rendered)?;
        let model =
            Model::new(&objects, Settings { may_set_any_variable: probe.may_set_any_variable, ..Settings::default() });
        let runner = runner_of(hook, &model)?;
        check_is_own_text(chart, runner)?;
        calls_to_steps::steps(chart, &model, runner, !probe.decisions.is_empty())
    };
    (0..1 << probe.decisions.len()).map(steps_for).collect()
}

/// Fails if a helper or a value printed the command or the namespace. Such text has no placeholders, so it would be
/// mistaken for a constant.
fn check_is_own_text(chart: &RenderableChart<'_>, runner: &HookRun<'_>) -> Result<()> {
    let foreign = runner.pod.containers().flat_map(|container| {
        let is_own =
            move |key: &str| container.get(key).is_sequence() && container.get(&format!("{PREFIX}{key}")).exists();
        ["command", "args"].into_iter().filter(move |key| !is_own(key)).map(move |key| container.get(key))
    });
    let reason =
        "this key is printed by a helper or a value, or stands inside braces, so what it may hold is not known";
    match foreign.chain([runner.job.node.at("metadata.namespace")]).find(|node| node.exists()) {
        Some(node) => Err(chart.error(&node.into(), reason)),
        None => Ok(()),
    }
}

fn as_config(
    hook: &HandWrittenHook<'_>,
    conditional: &ConditionalStep,
    include_in_use: bool,
    probe: &Probe<'_>,
    helpers: &mut Helpers<'_>,
) -> Result<Value> {
    let inner = conditional.needs.iter().map(|(position, holds)| (probe.decisions[*position].clone(), *holds));
    let mut switches: Vec<Switch> = Vec::new();
    for (decision, holds) in hook.decided.iter().cloned().chain(inner) {
        for switch in helpers.switches(decision.scope, decision.pipeline, holds)? {
            if !switches.contains(&switch) {
                switches.push(switch);
            }
        }
    }
    let mut draft = conditional.step.to_draft(&mut |text| probe.placeholders.spell(text, helpers))?;
    draft.include_in_use = include_in_use;
    for (switch, holds) in switches {
        let list = if holds { &mut draft.when } else { &mut draft.unless };
        list.push(switch.to_string());
    }
    Ok(draft.to_value())
}

/// The values that the hook's conditions read, each with the setting that turns the hook on. In doubt that is `true`.
fn switches(chart: &RenderableChart<'_>, hook: &HandWrittenHook<'_>, probe: &Probe<'_>) -> Result<Vec<(String, bool)>> {
    let inner = probe.decisions.iter().map(|decision| -> Decided<'_> { (decision.clone(), true) });
    let mut settings = Vec::new();
    for (decision, holds) in hook.decided.iter().cloned().chain(inner) {
        let plain = Helpers::new(chart.files).switches(decision.scope, decision.pipeline, holds)?;
        for path in decision.scope.values_in(decision.pipeline) {
            let must_be_off = plain.contains(&(Expression::Value(path.clone()), false));
            settings.push((path, !must_be_off));
        }
    }
    Ok(settings)
}
