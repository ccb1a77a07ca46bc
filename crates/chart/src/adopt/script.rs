//! From the calls that the linter found in a hook to steps that do the same. All of them, or none.

use std::collections::BTreeSet;

use kube::Duration;
use lint::{
    NAMES_NO_OBJECTS, Place,
    call::Call,
    model::{HookRun, Model},
};
use yaml::{Node, error::Result};

use super::{
    aim::{self, Refusal},
    looks::Looks,
    rendering::Chart,
    step::{Step, Work},
    work,
};

/// The keys of a volume in which a script can change nothing that outlasts its pod.
pub const PASSING_VOLUMES: [&str; 6] = ["name", "emptyDir", "configMap", "secret", "projected", "downwardAPI"];
pub const OWN_FILES: &str = "the script can change the files of this volume, and no step does that";
pub const OWN_CREDENTIALS: &str =
    "kubectl has credentials of its own here; for another cluster, write a step with `cluster`";

/// With `may_name_nothing`, a command whose names all depend on conditions that are off does nothing.
pub fn steps<'t>(
    chart: &Chart<'_>,
    model: &Model<'_, 't>,
    runner: &HookRun<'t>,
    may_name_nothing: bool,
) -> Result<Vec<Step>> {
    if let Some((place, reason)) = beyond_kubectl(runner, may_name_nothing) {
        return Err(chart.error(&place, reason));
    }
    let calls = &runner.trace.calls;
    let aims: Vec<_> = calls.iter().map(|call| aim::of(model, runner, call)).collect();
    let looks = Looks { calls, aims: aims.iter().map(|aim| aim.as_ref().ok().map(|(aim, _)| aim)).collect() };
    let (mut steps, mut accounted_for) = (Vec::<Step>::new(), BTreeSet::new());
    for (position, call) in calls.iter().enumerate() {
        let refusal = |reason: String| chart.error(&call.at, reason);
        let Some(work) = work::of(call).map_err(refusal)? else {
            let is_polled = add_poll(&mut steps, &looks, position).map_err(refusal)?;
            accounted_for.extend((is_polled || looks.only_logs(position)).then_some(position));
            continue;
        };
        let (aim, api_version) = aims[position].clone().map_err(refusal)?;
        accounted_for.extend(looks.used_by(position).chain([position]));
        let continues_command = position > 0 && is_same_command(&calls[position - 1], call);
        let (timeout, goes_on) = (call.timeout.filter(|_| call.waits()), looks.goes_on_after_timeout(position));
        let step = Step { work, aim, api_version, timeout, goes_on, continues_command };
        // A loop is followed more than once, and a script may try again.
        let is_equal = |other: &Step| other.aim == step.aim && other.work == step.work;
        let is_retry = || calls[..position].iter().any(|earlier| earlier.at.identity() == call.at.identity());
        if steps.last().is_some_and(is_equal) || (steps.iter().any(is_equal) && is_retry()) {
            continue;
        }
        if let Some(place) = looks.condition_of(position) {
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

/// What the pod does that is no kubectl call under its own account.
fn beyond_kubectl<'t>(runner: &HookRun<'t>, may_name_nothing: bool) -> Option<(Place<'t>, String)> {
    // Without a type after it, the linter cannot tell that an image's program is kubectl.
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
        keys.filter(|key| !PASSING_VOLUMES.contains(&key.str())).map(|key| (key.into(), OWN_FILES.to_owned()));
    unfollowed.chain(credentials).chain(volumes).next()
}

fn is_same_command<'t>(one: &Call<'t>, other: &Call<'t>) -> bool {
    std::rc::Rc::ptr_eq(&one.words, &other.words)
}

/// A script that looks for what it has deleted waits for that. Tells whether this is such a look.
fn add_poll(steps: &mut Vec<Step>, looks: &Looks<'_, '_>, look: usize) -> Refusal<bool> {
    let alike = || steps.iter().filter(|step| looks.aims[look] == Some(&step.aim));
    let delete = alike().find(|step| matches!(step.work, Work::Delete { .. })).filter(|_| looks.may_poll(look));
    let Some(delete) = delete.cloned() else { return Ok(false) };
    if looks.patches_after(look).next().is_some() {
        return Err(
            "the script waits a while for these objects, and then changes those that remain; write a `delete` \
                    step with `timeout` and `onTimeout`"
                .into(),
        );
    }
    if !alike().any(|step| matches!(step.work, Work::Delete { waits: true } | Work::WaitAbsent)) {
        add(steps, Step { work: Work::WaitAbsent, ..delete });
    }
    Ok(true)
}

/// A wait for what was just deleted becomes a part of that step.
fn add(steps: &mut Vec<Step>, step: Step) {
    match steps.last_mut().filter(|last| step.work == Work::WaitAbsent && last.aim == step.aim) {
        Some(Step { work: Work::Delete { waits }, timeout, goes_on, .. }) => {
            let both =
                timeout.zip(step.timeout).map(|(first, second)| Duration { seconds: first.seconds + second.seconds });
            *timeout = if *waits { both } else { step.timeout };
            *goes_on = step.goes_on && (*goes_on || !*waits);
            *waits = true;
        }
        _ => steps.push(step),
    }
}
