//! Notes on how the new steps behave differently from the old hook.

use std::collections::BTreeSet;

use kube::{
    Object,
    helm::Event,
    types::{CDI_GROUP, Origin},
};
use lint::{FailureEffect, Severity, model::HookRun};
use serde_json::{Map, Value, json};
use spec::{
    config::{Expression, Text},
    plan::Usage,
};
use yaml::words;

use super::{
    discovery::HandWrittenHook,
    helpers::Helpers,
    pipeline::{self, TemplateScope},
    rendering::RenderableChart,
    script_step::{ScriptStep, StepOperation},
};
use crate::actions::{ActionRole, TemplateAction};

pub struct NewSteps<'a> {
    /// The steps for the values that were given.
    pub concrete: &'a [ScriptStep],
    /// The steps as they are written in the config, with variables.
    pub steps: &'a [Value],
    pub pod: &'a Map<String, Value>,
    /// The namespace that the old hook ran in.
    pub namespace: &'a Text,
}

impl NewSteps<'_> {
    /// Each step's value for `key`.
    fn each(&self, key: &str) -> impl Iterator<Item = &Value> {
        self.steps.iter().filter_map(move |step| Some(&step.as_object()?.values().next()?[key]))
    }
}

/// Each `$(values.…)` and `$(include …)` in a part of a config.
fn variables_in(part: &Value) -> BTreeSet<String> {
    let text = part.to_string();
    let names = text.split("$(").skip(1).filter_map(|rest| rest.split(')').next());
    names
        .filter(|name| name.starts_with("values.") || name.starts_with("include "))
        .map(|name| format!("$({name})"))
        .collect()
}

pub fn of<'t>(
    chart: &RenderableChart<'_>,
    hook: &HandWrittenHook<'_>,
    objects: &[Object<'t>],
    runner: &HookRun<'t>,
    new: &NewSteps<'_>,
    helpers: &Helpers<'_>,
) -> Vec<String> {
    let mut notes = Vec::from_iter(earlier_faults(chart, objects, runner));
    notes.extend(behaviour_notes(objects, runner, new).map(str::to_owned));
    notes.extend(namespace_and_type_notes(new));
    notes.extend(value_notes(new));
    notes.extend(unread_values(hook, new, helpers));
    notes
}

/// A note if lint errors kept the old hook from doing what its script says. The steps will do all of it.
fn earlier_faults<'t>(chart: &RenderableChart<'_>, objects: &[Object<'t>], runner: &HookRun<'t>) -> Option<String> {
    let findings = lint::lint(objects, chart.settings()).findings;
    let own =
        findings.iter().filter(|finding| finding.severity == Severity::Error && finding.object.node == runner.job.node);
    let rules = Vec::from_iter(own.map(|finding| finding.rule.name).collect::<BTreeSet<_>>());
    (!rules.is_empty())
        .then(|| format!("the old hook could not do all that its script says ({}), and the steps do", rules.join(", ")))
}

fn behaviour_notes<'t>(
    objects: &[Object<'t>],
    runner: &HookRun<'t>,
    new: &NewSteps<'_>,
) -> impl Iterator<Item = &'static str> + use<> {
    let has_flag = |is_such: fn(&str, Option<&str>) -> bool| {
        runner.changes().any(|call| call.arguments().flags.iter().any(|flag| is_such(flag.name, flag.value)))
    };
    let is_read = |object: &&Object<'t>| {
        runner.dependencies.iter().any(|need| need.kind == object.kind && need.name.str() == object.name)
    };
    let sleeps = objects.iter().filter(is_read).chain([&runner.job]).any(|object| object.node.mentions("sleep "));
    let waits = runner.trace.calls.iter().filter(|call| call.waits());
    let hides_errors = runner.changes().chain(waits).any(|call| matches!(call.on_failure, FailureEffect::Lost(_)));
    let needed_its_objects = runner
        .changes()
        .any(|call| call.name.is_some() && !call.ignores_not_found && call.on_failure == FailureEffect::Fails);
    let awaits_claims = |step: &ScriptStep| {
        step.operation == StepOperation::Delete { waits: true } && step.target.of.is(CDI_GROUP, "DataVolume")
    };
    let may_take_any_name = new.each("names").any(|names| names.is_null() || !variables_in(names).is_empty());
    let deletes = |step: &ScriptStep| matches!(step.operation, StepOperation::Delete { .. });
    let notes = [
        (
            may_take_any_name,
            "Helm's release records and objects marked to be kept, as by helm.sh/resource-policy, are now spared, \
             unless their owner goes; see `includeKept`",
        ),
        (
            !may_take_any_name && new.concrete.iter().any(deletes),
            "an object marked to be kept now stays, although it is named; see `includeKept`",
        ),
        (
            may_take_any_name && new.concrete.iter().any(deletes),
            "an object whose annotations give it to another release is now spared; see `includeForeign`",
        ),
        (
            new.concrete.iter().any(|step| deletes(step) && Usage::of(&step.target.of).is_some()),
            "a claim that a workload uses, a CRD that has objects and a Namespace with a kept claim are now spared; \
             see `includeInUse`",
        ),
        (
            new.each("includeForeign").any(Value::is_boolean),
            "the old hook also took the objects of a release of the same name in another namespace, and \
             `includeForeign` keeps that; let the target hold $(namespace) instead",
        ),
        (
            new.each("includeInUse").any(Value::is_boolean),
            "the old hook also deleted claims that are still in use, and `includeInUse` keeps that; \
             move the step to postDelete instead",
        ),
        (
            hides_errors,
            "a failed call went unnoticed, and now fails the uninstall once it has been tried again; see `onError`",
        ),
        (needed_its_objects, "an object that does not exist is no longer an error, and stops no later step"),
        (
            runner.event == Event::PostDelete && new.steps.len() > 1,
            "a delete or patch that fails does not keep the later steps from running",
        ),
        (
            new.each("timeout").zip(new.each("wait")).any(|(timeout, wait)| timeout.is_null() && wait.is_null()),
            "a step without a `timeout` gets the time that the later steps can spare, and fails if objects remain by then; see `onTimeout`",
        ),
        (
            has_flag(|name, value| name == "cascade" && value == Some("foreground")),
            "it waits for the objects themselves, and no longer for their dependents",
        ),
        (
            has_flag(|name, _| matches!(name, "force" | "grace-period" | "now")),
            "objects get their own grace period, and are not forced",
        ),
        (new.concrete.iter().any(awaits_claims), "it also waits for the DataVolumes' claims"),
        (new.each("replicas").any(Value::is_number), "it waits until the surplus pods are gone"),
        (sleeps, "the script's `sleep` is gone; a `waitAbsent` step can wait for what it stood for"),
        (
            new.each("namePattern").any(Value::is_string),
            "a `namePattern` looks only at the name, and a variable in it matches only its own text",
        ),
    ];
    notes.into_iter().filter(|(applies, _)| *applies).map(|(_, note)| note)
}

fn namespace_and_type_notes(new: &NewSteps<'_>) -> Vec<String> {
    let mut notes = Vec::new();
    if *new.namespace != Expression::Namespace.into() {
        notes.push(format!("the Job runs in the release's namespace, and no longer in {}", new.namespace));
    }
    let elsewhere = Vec::from_iter(new.each("namespace").filter_map(Value::as_str).collect::<BTreeSet<_>>());
    if !elsewhere.is_empty() {
        notes.push(format!(
            "a Role is made in {} when the Job starts, so that namespace must exist then",
            elsewhere.join(" and in ")
        ));
    }
    let guessed = new.concrete.iter().map(|step| &step.target.of).filter(|of| of.origin == Origin::Guessed);
    let guessed = Vec::from_iter(guessed.map(|of| of.qualified()).collect::<BTreeSet<_>>());
    if !guessed.is_empty() {
        let types = words::listed(&guessed);
        notes.push(format!(
            "the chart has no CRD for {types}, so its kind and scope are inferred; if they are wrong, the step fails. \
             If the cluster need not serve it, see `optional`"
        ));
    }
    notes
}

fn value_notes(new: &NewSteps<'_>) -> Vec<String> {
    let switches = variables_in(&new.each("when").chain(new.each("unless")).cloned().collect());
    let texts = ["names", "selector", "namePattern", "namespace", "fieldSelector", "where", "merge"];
    let texts =
        variables_in(&texts.into_iter().flat_map(|key| new.each(key)).chain([&json!(new.pod)]).cloned().collect());
    let mut notes = Vec::new();
    if !texts.is_empty() {
        notes.push(format!(
            "an install or upgrade now fails if one of these is empty, or is not one valid name or word: {}",
            Vec::from_iter(texts).join(", ")
        ));
    }
    if switches.iter().any(|switch| switch.starts_with("$(values.")) {
        let note = "in `when` and `unless` the string \"false\" is false, and \"no\" or \"off\" an error; Helm's `if` took them for true";
        notes.push(note.to_owned());
    }
    notes
}

fn unread_values(hook: &HandWrittenHook<'_>, new: &NewSteps<'_>, helpers: &Helpers<'_>) -> Option<String> {
    let template = hook.template;
    let values_in = |action: &TemplateAction| {
        let (scope, code) = (TemplateScope::new(template, action.span.start), template.code(action));
        // A variable that merges several values counts as reading all of those values.
        let opaque = pipeline::variables(code).into_iter().filter(|name| scope.meaning(name).is_none());
        let sources = opaque.flat_map(|name| scope.sources(name));
        let behind =
            sources.flat_map(|(source, pipeline)| TemplateScope::new(template, source.span.start).values_in(pipeline));
        behind.chain(scope.values_in(code)).collect::<Vec<_>>()
    };
    let actions = template.actions_in(&(hook.offset..template.documents[hook.source.document].end));
    let read: BTreeSet<String> =
        actions.iter().filter(|action| action.role != ActionRole::Comment).flat_map(values_in).collect();
    let still_read: BTreeSet<String> =
        variables_in(&json!([new.steps, new.pod])).iter().flat_map(|given| helpers.values_behind(given)).collect();
    let is_a_parent =
        |path: &String| read.iter().chain(&still_read).any(|other| other.starts_with(&format!("{path}.")));
    let unread: Vec<&str> =
        read.difference(&still_read).filter(|path| !is_a_parent(path)).map(String::as_str).collect();
    (!unread.is_empty()).then(|| {
        format!("whatever these values did to the hook is gone, and those under `teardown` set only its image and where it runs: {}", unread.join(", "))
    })
}
