//! Turns the calls that the linter found in a hook into equivalent steps. If one call cannot be translated, none is.

use std::collections::BTreeSet;

use kube::Duration;
use lint::{
    NAMES_NO_OBJECTS, Place,
    call::Call,
    model::{HookRun, Model},
};
use yaml::{Node, error::Result};

use super::{
    call_target, operation,
    read_calls::ReadCalls,
    refusal::TranslationResult,
    rendering::RenderableChart,
    script_step::{ScriptStep, StepOperation},
};

/// A volume's `name` key, and the volume sources in which a script can change nothing that outlasts the pod.
pub const EPHEMERAL_VOLUMES: [&str; 6] = ["name", "emptyDir", "configMap", "secret", "projected", "downwardAPI"];
pub const OWN_FILES: &str = "the script can change the files of this volume, and no step does that";
pub const OWN_CREDENTIALS: &str =
    "kubectl has credentials of its own here; for another cluster, write a step with `cluster`";

/// The steps for a hook's script. With `may_name_nothing`, a command is skipped if conditions have removed all its
/// object names.
pub fn steps<'t>(
    chart: &RenderableChart<'_>,
    model: &Model<'_, 't>,
    runner: &HookRun<'t>,
    may_name_nothing: bool,
) -> Result<Vec<ScriptStep>> {
    if let Some((place, reason)) = beyond_kubectl(runner, may_name_nothing) {
        return Err(chart.error(&place, reason));
    }
    let calls = &runner.trace.calls;
    let targets: Vec<_> = calls.iter().map(|call| call_target::of(model, runner, call)).collect();
    let reads = ReadCalls {
        calls,
        targets: targets.iter().map(|target| target.as_ref().ok().map(|(target, _)| target)).collect(),
    };
    let (mut steps, mut accounted_for) = (Vec::<ScriptStep>::new(), BTreeSet::new());
    for (position, call) in calls.iter().enumerate() {
        let refusal = |reason: String| chart.error(&call.at, reason);
        let Some(operation) = operation::of(call).map_err(refusal)? else {
            let is_polled = add_poll(&mut steps, &reads, position).map_err(refusal)?;
            if is_polled || reads.only_logs(position) {
                accounted_for.insert(position);
            }
            continue;
        };
        let (target, api_version) = targets[position].clone().map_err(refusal)?;
        accounted_for.extend(reads.used_by(position).chain([position]));
        let continues_command = position > 0 && is_same_command(&calls[position - 1], call);
        let (timeout, continues_on_timeout) =
            (call.timeout.filter(|_| call.waits()), reads.goes_on_after_timeout(position));
        let step = ScriptStep { operation, target, api_version, timeout, continues_on_timeout, continues_command };
        // Skip a repeated call: the linter follows a loop more than once, and a script may retry.
        let is_equal = |other: &ScriptStep| other.target == step.target && other.operation == step.operation;
        let is_retry = || calls[..position].iter().any(|earlier| earlier.at.identity() == call.at.identity());
        if steps.last().is_some_and(is_equal) || (steps.iter().any(is_equal) && is_retry()) {
            continue;
        }
        if let Some(place) = reads.condition_of(position) {
            return Err(chart.error(
                place,
                format!("this decides whether {} is reached, and a step has no such condition; `when`, `annotations` or `where` may say it", call.objects()),
            ));
        }
        add(&mut steps, step);
    }
    match (0..calls.len()).find(|position| !accounted_for.contains(position)) {
        Some(position) => Err(chart.error(
            &calls[position].at,
            "the script acts on what this call finds; write a `waitAbsent` or `requireAbsent` step if it waits or refuses",
        )),
        None => Ok(steps),
    }
}

/// The first thing that the pod does other than calling kubectl under its own ServiceAccount.
fn beyond_kubectl<'t>(runner: &HookRun<'t>, may_name_nothing: bool) -> Option<(Place<'t>, String)> {
    // With `args: [delete]` and no type after it, the linter cannot tell that the image's entrypoint is kubectl.
    let has_only_a_verb =
        |container: Node<'t>| !container.get("command").exists() && container.get("args").strs().eq(["delete"]);
    let names_nothing = |(place, reason): &(Place<'t>, String)| {
        reason == NAMES_NO_OBJECTS || place.node.parent().is_some_and(has_only_a_verb)
    };
    let unfollowed = runner.trace.beyond_kubectl().filter(|fault| !may_name_nothing || !names_nothing(fault));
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
        Some(ScriptStep { operation: StepOperation::Delete { waits }, timeout, continues_on_timeout, .. }) => {
            let both =
                timeout.zip(step.timeout).map(|(first, second)| Duration { seconds: first.seconds + second.seconds });
            *timeout = if *waits { both } else { step.timeout };
            *continues_on_timeout = step.continues_on_timeout && (*continues_on_timeout || !*waits);
            *waits = true;
        }
        _ => steps.push(step),
    }
}
