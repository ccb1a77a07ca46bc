//! Turns the calls that the linter found in a hook into equivalent steps.

use std::collections::BTreeSet;

use kube::Duration;
use lint::{
    NAMES_NO_OBJECTS, Place,
    call::Call,
    model::{HookRun, Model},
};
use spec::config::step::OnTimeout;
use yaml::{Node, error::Result};

use super::{
    call_target, operation,
    read_calls::ReadCalls,
    refusal::TranslationResult,
    rendering::RenderableChart,
    script_step::{ScriptStep, StepOperation},
    types,
};
use crate::source_map::SourceMap;

/// A volume's `name` key, and the volume sources in which a script can change nothing that outlasts the pod.
pub const EPHEMERAL_VOLUMES: [&str; 6] = ["name", "emptyDir", "configMap", "secret", "projected", "downwardAPI"];
pub const OWN_FILES: &str = "the script can change the files of this volume, and no step does that";
pub const OWN_CREDENTIALS: &str =
    "kubectl has credentials of its own here; for another cluster, write a step with `cluster`";

/// What was understood of a script.
pub struct ReadScript<'t> {
    pub steps: Vec<ScriptStep>,
    /// Where and why the steps are not the same as the script.
    refusals: Vec<(Place<'t>, String)>,
}

impl ReadScript<'_> {
    /// The steps, if they do just what the script does.
    pub fn exact(self, chart: &RenderableChart<'_>) -> Result<Vec<ScriptStep>> {
        self.refusals.first().map_or(Ok(self.steps), |(place, reason)| Err(chart.error(place, reason)))
    }
}

/// With `may_name_nothing`, a command is skipped if conditions have removed all its object names.
pub fn read<'t>(
    chart: &RenderableChart<'_>,
    model: &Model<'_, 't>,
    runner: &HookRun<'t>,
    may_name_nothing: bool,
) -> ReadScript<'t> {
    let calls = &runner.trace.calls;
    let targets: Vec<_> = calls.iter().map(|call| call_target::of(model, runner, call)).collect();
    let reads = ReadCalls {
        calls,
        targets: targets.iter().map(|target| target.as_ref().ok().map(|(target, _)| target)).collect(),
    };
    let map = SourceMap::new(chart.files, runner.job.node.tree);
    let mut script = ReadScript { steps: Vec::new(), refusals: Vec::from_iter(beyond_calls(runner, may_name_nothing)) };
    let mut accounted_for = BTreeSet::new();
    for (position, call) in calls.iter().enumerate() {
        let mut translate = || {
            let Some(operation) = operation::of(call)? else {
                if add_poll(&mut script.steps, &reads, position)? || reads.only_logs(position) {
                    accounted_for.insert(position);
                }
                return Ok(());
            };
            let (target, api_version) = targets[position].clone()?;
            accounted_for.extend(reads.used_by(position).chain([position]));
            let (is_namespaced, excerpt) =
                (types::is_namespaced(model, runner, call, &target.of), map.excerpt(&call.at));
            let step = ScriptStep {
                operation,
                target,
                api_version,
                timeout: call.timeout.filter(|_| call.waits()),
                on_timeout: if reads.goes_on_after_timeout(position) { OnTimeout::Continue } else { OnTimeout::Fail },
                is_optional: call.follows_probe,
                origin: (excerpt.file, excerpt.line),
                continues_command: position > 0 && is_same_command(&calls[position - 1], call),
            };
            script.add_change(step, &reads, position);
            is_namespaced.map(drop).ok_or_else(|| {
                format!(
                    "neither the chart nor the hook tells whether `{}` is namespaced; if it is, give the call \
                     `-n {{{{ .Release.Namespace }}}}`, and if not, its step `clusterScoped: true`",
                    call.request.of.kind
                )
            })
        };
        if let Err(reason) = translate() {
            script.refusals.push((call.at.clone(), reason));
        }
    }
    if let Some(position) = (0..calls.len()).find(|position| !accounted_for.contains(position)) {
        let reason = "the script acts on what this call finds; write a `waitAbsent` or `requireAbsent` step if it waits or refuses";
        script.refusals.push((calls[position].at.clone(), reason.to_owned()));
    }
    script
}

impl<'t> ReadScript<'t> {
    fn add_change(&mut self, mut step: ScriptStep, reads: &ReadCalls<'_, 't>, position: usize) {
        let call = &reads.calls[position];
        // Skip a repeated call: the linter follows a loop more than once, and a script may retry.
        let is_equal = |other: &ScriptStep| other.target == step.target && other.operation == step.operation;
        let is_retry = || reads.calls[..position].iter().any(|earlier| earlier.at.identity() == call.at.identity());
        if self.steps.last().is_some_and(is_equal) || (self.steps.iter().any(is_equal) && is_retry()) {
            return;
        }
        let conditions = reads.conditions_of(position);
        let waiting = self.steps.last_mut().filter(|last| last.operation == StepOperation::Delete { waits: true });
        match (conditions.first(), waiting.filter(|_| step.operation.clears_finalizers())) {
            (None, _) => {}
            (_, Some(delete))
                if delete.target == step.target
                    && conditions.iter().all(|own| reads.is_timeout_of(own, &step.target)) =>
            {
                delete.on_timeout = OnTimeout::RemoveFinalizers;
                return;
            }
            (_, Some(delete))
                if conditions.iter().all(|own| reads.tests_absence_of(own, &delete.target).is_some())
                    && conditions.iter().any(|own| reads.tests_absence_of(own, &delete.target) == Some(true)) =>
            {
                step.operation = StepOperation::RemoveFinalizers;
            }
            (Some(condition), _) => self.refusals.push((
                condition.at.clone(),
                format!(
                    "this decides whether {} is reached, and a step has no such condition; `when`, `annotations` or \
                     `where` may say it",
                    call.objects()
                ),
            )),
        }
        add(&mut self.steps, step);
    }
}

/// The first thing that the pod does other than calling the API server under its own ServiceAccount.
fn beyond_calls<'t>(runner: &HookRun<'t>, may_name_nothing: bool) -> Option<(Place<'t>, String)> {
    // With `args: [delete]` and no type after it, the linter cannot tell that the image's entrypoint is kubectl.
    let has_only_a_verb =
        |container: Node<'t>| !container.get("command").exists() && container.get("args").strs().eq(["delete"]);
    let names_nothing = |(place, reason): &(Place<'t>, String)| {
        reason == NAMES_NO_OBJECTS || place.node.parent().is_some_and(has_only_a_verb)
    };
    let unfollowed = runner.trace.beyond_calls().filter(|fault| !may_name_nothing || !names_nothing(fault));
    let credentials =
        runner.trace.with_other_credentials.iter().map(|place| (place.clone(), OWN_CREDENTIALS.to_owned()));
    let keys = runner.pod.spec.get("volumes").items().flat_map(Node::entries).map(|(key, _)| key);
    let volumes =
        keys.filter(|key| !EPHEMERAL_VOLUMES.contains(&key.str())).map(|key| (key.into(), OWN_FILES.to_owned()));
    unfollowed.chain(credentials).chain(volumes).next()
}

fn is_same_command<'t>(one: &Call<'t>, other: &Call<'t>) -> bool {
    std::rc::Rc::ptr_eq(&one.words, &other.words)
}

/// A script that reads objects that it has deleted is waiting for them to go. Adds that wait, and returns whether this
/// read is such a poll.
fn add_poll(steps: &mut Vec<ScriptStep>, reads: &ReadCalls<'_, '_>, read: usize) -> TranslationResult<bool> {
    let alike = || steps.iter().filter(|step| reads.targets[read] == Some(&step.target));
    let delete =
        alike().find(|step| matches!(step.operation, StepOperation::Delete { .. })).filter(|_| reads.may_poll(read));
    let Some(delete) = delete.cloned() else { return Ok(false) };
    if reads.patches_after(read).next().is_some() {
        return Err(
            "the script waits a while for these objects, and then changes those that remain; write a `delete` \
                    step with `timeout` and `onTimeout`"
                .into(),
        );
    }
    if !alike().any(|step| matches!(step.operation, StepOperation::Delete { waits: true } | StepOperation::WaitAbsent))
    {
        add(steps, ScriptStep { operation: StepOperation::WaitAbsent, ..delete });
    }
    Ok(true)
}

/// Appends `step`. A wait for the objects that the previous step deleted is merged into that step.
fn add(steps: &mut Vec<ScriptStep>, step: ScriptStep) {
    match steps.last_mut().filter(|last| step.operation == StepOperation::WaitAbsent && last.target == step.target) {
        Some(ScriptStep { operation: StepOperation::Delete { waits }, timeout, on_timeout, .. }) => {
            let both =
                timeout.zip(step.timeout).map(|(first, second)| Duration { seconds: first.seconds + second.seconds });
            *timeout = if *waits { both } else { step.timeout };
            if *on_timeout == OnTimeout::Continue || !*waits {
                *on_timeout = step.on_timeout;
            }
            *waits = true;
        }
        _ => steps.push(step),
    }
}
