//! How the new steps behave differently from the old hook. Each note compares the two, so none is said of every chart.

use std::collections::BTreeSet;

use kube::{
    helm::Event,
    types::{CDI_GROUP, Origin},
};
use lint::{FailureEffect, Severity, call::Call};
use serde_json::{Value, json};
use spec::{
    config::{Expression, Text},
    draft::StepDraft,
    plan::{MAX_NAMES_LISTED_SINGLY, Usage},
};
use yaml::words;

use super::{
    discovery::HandWrittenHook,
    helpers::Helpers,
    hook::NewStep,
    pipeline,
    pod::CarriedPod,
    reach::OldHook,
    script_step::{ScriptStep, StepOperation},
};

pub struct NewSteps<'a> {
    pub steps: &'a [NewStep],
    pub pod: &'a CarriedPod,
    /// The namespace that the old hook ran in.
    pub namespace: &'a Text,
    /// The values that could turn the old hook's RBAC off.
    pub rbac_switches: BTreeSet<String>,
}

impl NewSteps<'_> {
    fn any(&self, holds: impl Fn(&NewStep) -> bool) -> bool {
        self.steps.iter().any(holds)
    }

    fn drafts(&self) -> impl Iterator<Item = &StepDraft> {
        self.steps.iter().map(|step| &step.draft)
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

pub fn of(hook: &HandWrittenHook<'_>, old: &OldHook<'_, '_>, new: &NewSteps<'_>, helpers: &Helpers<'_>) -> Vec<String> {
    let mut notes = Vec::from_iter(earlier_faults(old));
    let both = reach_notes(new).into_iter().chain(behaviour_notes(old, new));
    notes.extend(both.filter(|(applies, _)| *applies).map(|(_, note)| note.to_owned()));
    notes.extend(namespace_and_type_notes(old, new));
    notes.extend(value_notes(new));
    notes.extend(unread_values(hook, new, helpers));
    notes.extend(new.pod.notes.iter().cloned());
    notes
}

/// The linter takes a config's targets and `includeInUse` for meant, but nobody has written these.
pub fn lasting_warnings(old: &OldHook<'_, '_>, new: &NewSteps<'_>) -> Vec<String> {
    let deletes_namespace = old.steps.iter().any(|step| step.deletes() && step.target.of.is("", "Namespace"));
    let lasts = |rule: &str| match rule {
        "broad-delete" => true,
        "cascade-delete" => new.any(|step| step.draft.include_in_use) || deletes_namespace,
        _ => false,
    };
    let lasting = old.findings.iter().filter(|finding| lasts(finding.rule.name));
    lasting.map(|it| format!("as before, {}; {} ({})", it.message, it.help, it.rule.name)).collect()
}

/// A note if lint errors kept the old hook from doing what its script says. The steps will do all of it.
fn earlier_faults(old: &OldHook<'_, '_>) -> Option<String> {
    let errors = old.findings.iter().filter(|finding| finding.severity == Severity::Error);
    let rules = Vec::from_iter(errors.map(|finding| finding.rule.name).collect::<BTreeSet<_>>());
    (!rules.is_empty())
        .then(|| format!("the old hook could not do all that its script says ({}), and the steps do", rules.join(", ")))
}

/// Each note with whether it applies.
type Notes = Vec<(bool, &'static str)>;

fn reach_notes(new: &NewSteps<'_>) -> Notes {
    let now_spares = |usage: Usage| {
        new.any(|NewStep { call, draft, is_moved }| {
            call.deletes() && Usage::of(&call.target.of) == Some(usage) && !draft.include_in_use && !is_moved
        })
    };
    vec![
        (
            new.any(|step| step.is_moved),
            "the chart's workloads use the claims until Helm deletes them, so that step is in postDelete",
        ),
        (now_spares(Usage::Mounted), "a claim is deleted only once no workload uses it; see `includeInUse`"),
        (now_spares(Usage::HasObjects), "a CRD that still has objects now stays; see `includeInUse`"),
        (now_spares(Usage::HoldsKeptClaim), "a Namespace that holds a kept claim now stays; see `includeInUse`"),
        (
            new.any(|step| step.draft.include_kept),
            "`includeKept` is set, since the old hook acted on an object that is marked to be kept",
        ),
        (
            new.any(|step| step.draft.include_in_use),
            "`includeInUse` is set, since the old hook also deleted what is still in use",
        ),
        (
            new.any(|step| step.draft.include_foreign),
            "`includeForeign` is set, since the old hook also took the objects of a release of the same name in \
             another namespace; let the target hold $(namespace) instead",
        ),
        (
            new.any(|step| step.call.target.name_pattern.is_some()),
            "a `namePattern` looks only at the name, and a variable in it matches only its own text",
        ),
        (
            new.any(|step| step.call.operation == StepOperation::RemoveFinalizers),
            "`removeFinalizers` is skipped if any earlier step has left something",
        ),
    ]
}

fn behaviour_notes(old: &OldHook<'_, '_>, new: &NewSteps<'_>) -> Notes {
    let runner = old.runner;
    let has_flag = |is_such: fn(&str, Option<&str>) -> bool| {
        runner.changes().any(|call| call.arguments().flags.iter().any(|flag| is_such(flag.name, flag.value)))
    };
    let read = runner.dependencies.iter().filter_map(|need| Some(&*old.model.objects[need.found?.0]));
    let sleeps = read.chain([&runner.job]).any(|object| object.node.mentions("sleep "));
    let waits = || runner.trace.calls.iter().filter(|call| call.waits());
    let is_fatal = |call: &Call<'_>| call.on_failure == FailureEffect::Fails;
    let awaits_claims = |step: &ScriptStep| {
        step.operation == StepOperation::Delete { waits: true } && step.target.of.is(CDI_GROUP, "DataVolume")
    };
    vec![
        (
            runner.changes().chain(waits()).any(|call| matches!(call.on_failure, FailureEffect::Lost(_))),
            "a failed call went unnoticed, and now fails the uninstall once it has been tried again; see `onError`",
        ),
        (
            runner
                .changes()
                .any(|call| call.name.is_some() && !call.ignores_not_found && !call.is_guarded && is_fatal(call)),
            "an object that does not exist is no longer an error, and stops no later step",
        ),
        (
            runner.event == Event::PostDelete
                && new.steps.len() > 1
                && runner.changes().filter(|call| is_fatal(call)).count() > 1,
            "a delete or patch that fails does not keep the later steps from running",
        ),
        (
            runner.deadline().is_none() && waits().any(|call| !call.is_bounded),
            "a wait that had no limit now fails when the Job's `timeout` is up",
        ),
        (
            has_flag(|name, value| name == "cascade" && value == Some("foreground")),
            "it waits for the objects themselves, and no longer for their dependents",
        ),
        (
            has_flag(|name, _| matches!(name, "force" | "grace-period" | "now")),
            "objects get their own grace period, and are not forced",
        ),
        (old.steps.iter().any(awaits_claims), "it also waits for the DataVolumes' claims"),
        (
            new.any(|step| matches!(step.call.operation, StepOperation::Scale(_))),
            "it waits until the surplus pods are gone",
        ),
        (sleeps, "the script's `sleep` is gone; a `waitAbsent` step can wait for what it stood for"),
    ]
}

fn namespace_and_type_notes(old: &OldHook<'_, '_>, new: &NewSteps<'_>) -> Vec<String> {
    let mut notes = Vec::new();
    if *new.namespace != Expression::Namespace.into() {
        notes.push(format!("the Job runs in the release's namespace, and no longer in {}", new.namespace));
    }
    let elsewhere = new.drafts().filter_map(|draft| draft.target()?.scope.other_namespace());
    let elsewhere = Vec::from_iter(elsewhere.collect::<BTreeSet<_>>());
    if !elsewhere.is_empty() {
        notes.push(format!(
            "a Role is made in {} when the Job starts, so that namespace must exist then",
            elsewhere.join(" and in ")
        ));
    }
    let guessed = old.steps.iter().map(|step| &step.target.of).filter(|of| of.origin == Origin::Guessed);
    let guessed = Vec::from_iter(guessed.map(|of| of.qualified()).collect::<BTreeSet<_>>());
    if !guessed.is_empty() {
        let types = words::listed(&guessed);
        notes.push(format!(
            "the chart has no CRD for {types}, so its kind and scope are inferred; if they are wrong, the step fails"
        ));
    }
    notes
}

fn value_notes(new: &NewSteps<'_>) -> Vec<String> {
    let without_conditions = |draft: &StepDraft| {
        let mut draft = draft.clone();
        (draft.when, draft.unless) = Default::default();
        draft.to_value()
    };
    let of_pod = new.pod.settings.iter().filter(|(key, _)| *key != "from").map(|(_, value)| value.clone());
    let texts: Value = new.drafts().map(without_conditions).chain(of_pod).collect();
    let (variables, mut notes) = (Vec::from_iter(variables_in(&texts)), Vec::new());
    if !variables.is_empty() {
        let variables = variables.join(", ");
        notes.push(format!(
            "an install or upgrade now fails if one of these is empty, or is not one valid word: {variables}"
        ));
    }
    if !new.rbac_switches.is_empty() {
        let switches = Vec::from_iter(new.rbac_switches.iter().cloned()).join(", ");
        notes.push(format!("these values no longer turn the Job's RBAC off; see the value `teardown`: {switches}"));
    }
    if texts.to_string().contains("$(each ") {
        notes.push(format!(
            "an install or upgrade now fails if a list has an invalid name, or more than {MAX_NAMES_LISTED_SINGLY}"
        ));
    }
    if new.drafts().flat_map(|draft| draft.when.iter().chain(&draft.unless)).any(|own| own.contains("$(values.")) {
        notes.push(
            "in `when` and `unless` the string \"false\" is false, and \"no\" an error; to Helm both are true".into(),
        );
    }
    notes
}

fn unread_values(hook: &HandWrittenHook<'_>, new: &NewSteps<'_>, helpers: &Helpers<'_>) -> Option<String> {
    let (template, end) = (hook.template, hook.template.documents[hook.source.document].end);
    // A block that opens at the end of the hook's document is about the next one.
    let opened_late = template.blocks_at(end).map(|block| block.span.start).filter(|start| *start > hook.offset);
    let read = pipeline::values_read_in(template, &(hook.offset..opened_late.min().unwrap_or(end)));
    let config = json!([Value::from_iter(new.drafts().map(StepDraft::to_value)), new.pod.settings]);
    let still_read = BTreeSet::from_iter(helpers.values_behind(&config.to_string()));
    let is_a_parent =
        |path: &String| read.iter().chain(&still_read).any(|other| other.starts_with(&format!("{path}.")));
    let unread: Vec<&str> =
        read.difference(&still_read).filter(|path| !is_a_parent(path)).map(String::as_str).collect();
    (!unread.is_empty())
        .then(|| format!("these values no longer affect the hook; see the value `teardown`: {}", unread.join(", ")))
}
