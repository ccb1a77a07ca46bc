//! One hand-written hook, from its template to the steps that replace it.

use kube::{Object, helm::Event};
use lint::{
    Finding, Settings,
    model::{HookRun, Model},
};
use spec::{
    config::{Expression, Text},
    draft::{ReleaseNames, StepDraft},
};
use yaml::error::Result;

use super::{
    calls_to_steps, comments,
    decision::{Decided, Decision},
    differences::{self, NewSteps},
    discovery::HandWrittenHook,
    helpers::{Helpers, Switch, written},
    outcomes::{self, ConditionalStep},
    pod::{self, CarriedPod},
    probe::{PREFIX, Probe},
    reach::OldHook,
    rendering::{self, RenderableChart, SourceDocument},
    script_step::{ScriptStep, ScriptTarget, TargetScope},
    side_effects,
};

pub struct Translation<'c> {
    pub hook: &'c HandWrittenHook<'c>,
    pub steps: Vec<NewStep>,
    pub pod: CarriedPod,
    /// The values that decide which steps run, each with the setting that turns the hook on.
    pub switches: Vec<(String, bool)>,
    pub differences: Vec<String>,
    /// The linter's warnings that hold of the steps too, although it does not give them for a config.
    pub warnings: Vec<String>,
}

pub struct NewStep {
    /// What the script does, with placeholders.
    pub call: ScriptStep,
    pub draft: StepDraft,
    /// It runs at post-delete, although the hook ran at pre-delete.
    pub is_moved: bool,
}

impl Translation<'_> {
    pub fn steps_at(&self, event: Event) -> impl Iterator<Item = &StepDraft> {
        let is_own = self.hook.order.events.contains(&event);
        let runs = move |step: &&NewStep| if step.is_moved { event == Event::PostDelete } else { is_own };
        self.steps.iter().filter(runs).map(|step| &step.draft)
    }
}

pub fn translate<'c>(
    chart: &'c RenderableChart<'c>,
    hook: &'c HandWrittenHook<'c>,
    helpers: &mut Helpers<'_>,
) -> Result<Translation<'c>> {
    let objects = kube::objects(std::slice::from_ref(&*hook.rendered))?;
    let model = Model::new(&objects, chart.settings());
    let runner = hook.run_in(&model)?;
    // Translate the real rendering first, so that an error quotes real text and not placeholders.
    let concrete = calls_to_steps::read(chart, &model, runner, false).exact(chart)?;
    let findings = findings_of(chart, &objects, runner);
    let old = OldHook { chart, objects: &objects, model: &model, runner, steps: &concrete, findings: &findings };
    concrete.iter().try_for_each(|step| old.check_is_not_held_back(step))?;
    let read = documents_read(chart, &model, runner)?;
    side_effects::check(chart, hook.source, &read)?;
    let namespace = own_namespace(chart, hook, helpers)?;
    let probe = Probe::new(chart, &hook.decided, namespace.clone(), hook.source, &read)?;
    let conditional = outcomes::conditional_steps(&every_outcome(chart, hook, &probe)?)
        .ok_or_else(|| hook.error("its script's conditions combine in a way that `when` and `unless` cannot say"))?;
    if conditional.is_empty() {
        return Err(hook.error("its script changes nothing in the cluster that can be seen"));
    }
    let conditional: Vec<_> = conditional.into_iter().flat_map(|step| with_lists_apart(step, &probe)).collect();
    let origins: Vec<_> = conditional.iter().map(|own| &own.step.origin).collect();
    let comments = comments::by_step(chart, &[&[hook.source], &read[..]].concat(), &origins);
    let has_cluster_role = reaches_out_under_a_cluster_role(runner, &concrete);
    let mut steps = Vec::new();
    for (ConditionalStep { needs, step }, comments) in conditional.iter().zip(comments) {
        old.check_is_not_held_back(step)?;
        let is_elsewhere = match &step.target.within {
            TargetScope::Namespace(own) if has_cluster_role => {
                ![written(&namespace), written(&Expression::Namespace.into())]
                    .contains(&probe.placeholders.spell(own, helpers)?)
            }
            _ => false,
        };
        let placed = if is_elsewhere { step.across_namespaces() } else { step.clone() };
        let mut draft = as_config(hook, needs, &placed, &probe, helpers)?.with_comments(comments);
        old.check_names_are_fenced(step, &draft, helpers)?;
        let is_moved = old.moves_to_post_delete(step);
        old.widen(step, is_moved, &mut draft);
        steps.push(NewStep { call: step.clone(), draft, is_moved });
    }
    let rbac_switches = old.check_rights_under_other_values(hook, &steps, helpers)?;
    let pod = pod::carry_over(chart, hook, &model, runner, helpers)?;
    let new = NewSteps { steps: &steps, pod: &pod, namespace: &namespace, rbac_switches };
    let (differences, warnings) =
        (differences::of(hook, &old, &new, helpers), differences::lasting_warnings(&old, &new));
    Ok(Translation { hook, switches: switches(chart, hook, &probe)?, steps, pod, differences, warnings })
}

/// For a hook that stays: the steps for those of its calls that have one, as the given values render them.
pub fn understood_steps(chart: &RenderableChart<'_>, hook: &HandWrittenHook<'_>) -> Vec<StepDraft> {
    let objects = kube::objects(std::slice::from_ref(&*hook.rendered)).unwrap_or_default();
    let model = Model::new(&objects, chart.settings());
    let Ok(runner) = hook.run_in(&model) else { return Vec::new() };
    let (release, namespace) = (chart.install.release, chart.install.namespace);
    let names = ReleaseNames { chart: &chart.files.name, release, namespace, fullname: None };
    let guess = |text: &str| {
        let words = text.split_inclusive(['=', ',']).map(|word| word.split_at(word.trim_end_matches(['=', ',']).len()));
        Ok(words.map(|(word, separator)| names.guess(word) + separator).collect())
    };
    let steps = calls_to_steps::read(chart, &model, runner, false).steps;
    let findings = findings_of(chart, &objects, runner);
    let old = OldHook { chart, objects: &objects, model: &model, runner, steps: &steps, findings: &findings };
    let harmless = steps.iter().filter(|step| old.check_is_not_held_back(step).is_ok());
    harmless.filter_map(|step| step.to_draft(&mut { guess }).ok()).collect()
}

fn findings_of<'t>(chart: &RenderableChart<'_>, objects: &[Object<'t>], runner: &HookRun<'t>) -> Vec<Finding<'t>> {
    let mut findings = lint::lint(objects, chart.settings()).findings;
    findings.retain(|finding| finding.object.node == runner.job.node);
    findings
}

/// A name that stands for a list needs a step of its own.
fn with_lists_apart(ConditionalStep { needs, step }: ConditionalStep, probe: &Probe<'_>) -> Vec<ConditionalStep> {
    let is_plain = |name: &String| probe.placeholders.list_in(name).is_none();
    let mut names = step.target.names.clone();
    names.dedup();
    let mut groups: Vec<&[String]> = names.chunk_by(|a, b| is_plain(a) && is_plain(b)).collect();
    if groups.is_empty() {
        groups.push(&[]);
    }
    let with_names = |names: &[String]| ConditionalStep {
        needs: needs.clone(),
        step: ScriptStep { target: ScriptTarget { names: names.to_vec(), ..step.target.clone() }, ..step.clone() },
    };
    groups.into_iter().map(with_names).collect()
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
        let runner = hook.run_in(&model)?;
        check_is_own_text(chart, runner)?;
        calls_to_steps::read(chart, &model, runner, !probe.decisions.is_empty()).exact(chart)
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
    needs: &[(usize, bool)],
    step: &ScriptStep,
    probe: &Probe<'_>,
    helpers: &mut Helpers<'_>,
) -> Result<StepDraft> {
    // The variable for a `range` has the conditions between that `range` and the name.
    let list = step.target.names.first().and_then(|name| probe.placeholders.list_in(name));
    let is_in_list = |decision: &Decision<'_>| {
        let Some((name, Some(range))) = list else { return false };
        let arms = name.template.arms_at(name.offset).into_iter().map(|(arm, _)| Decision::of(name.template, arm));
        arms.filter(|own| own.scope.offset >= range).any(|own| own.is_like(decision))
    };
    let inner = needs.iter().map(|(position, holds)| (probe.decisions[*position].clone(), *holds));
    let mut switches: Vec<Switch> = Vec::new();
    for (decision, holds) in hook.decided.iter().cloned().chain(inner.filter(|(decision, _)| !is_in_list(decision))) {
        for switch in helpers.switches(decision.scope, decision.pipeline, holds)? {
            if !switches.contains(&switch) {
                switches.push(switch);
            }
        }
    }
    let mut draft = step.to_draft(&mut |text| probe.placeholders.spell(text, helpers))?;
    for (switch, holds) in switches {
        let list = if holds { &mut draft.when } else { &mut draft.unless };
        list.push(switch.to_string());
    }
    Ok(draft)
}

/// The values that the hook's conditions read, each with the setting that turns the hook on. In doubt that is `true`.
fn switches(chart: &RenderableChart<'_>, hook: &HandWrittenHook<'_>, probe: &Probe<'_>) -> Result<Vec<(String, bool)>> {
    // A list is no switch, and neither is the field of one of its items.
    let is_switch = |own: &&Decision<'_>| {
        !own.is_range && own.scope.template.arms_at(own.scope.offset).iter().all(|(arm, _)| arm.keyword != "range")
    };
    let inner = probe.decisions.iter().filter(is_switch).map(|decision| -> Decided<'_> { (decision.clone(), true) });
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
