//! From the calls that the linter found in a hook to steps that do the same. All of them, or none.

use super::{
    aim,
    rendering::Chart,
    step::{Aim, Step, Within, Work},
    work,
};
use crate::{
    error::Result,
    kube::kubectl::verbs::Action,
    lint::{
        Fate, NAMES_NO_OBJECTS, Place, Premise, Test,
        call::Call,
        model::{Model, Runner},
    },
    yaml::Node,
};

/// Volumes in which a script can change nothing that outlasts its pod.
const PASSING_VOLUMES: [&str; 6] = ["name", "emptyDir", "configMap", "secret", "projected", "downwardAPI"];

/// With `may_name_nothing`, a command whose names all depend on conditions that are off does nothing.
pub fn steps<'t>(
    chart: &Chart<'_>,
    model: &Model<'_, 't>,
    runner: &Runner<'t>,
    may_name_nothing: bool,
) -> Result<Vec<Step>> {
    let (trace, refusal) = (&runner.trace, |place: &Place<'t>, reason: &str| chart.error(place, reason));
    // Without a type after it, the linter cannot tell that an image's program is kubectl.
    let has_only_a_verb =
        |container: Node<'t>| !container.get("command").exists() && container.get("args").strs().eq(["delete"]);
    let names_nothing = |place: &Place<'t>, reason: &str| {
        reason == NAMES_NO_OBJECTS || place.node.parent().is_some_and(has_only_a_verb)
    };
    if let Some((place, reason)) =
        trace.unfollowed.iter().find(|(place, reason)| !may_name_nothing || !names_nothing(place, reason))
    {
        return Err(refusal(place, reason));
    }
    if let Some(place) = trace.with_other_credentials.first() {
        return Err(refusal(
            place,
            "this call has credentials of its own; for another cluster, write a step with `cluster`",
        ));
    }
    let mut sources = runner.pod.spec.get("volumes").items().flat_map(|volume| volume.entries());
    if let Some((key, _)) = sources.find(|(key, _)| !PASSING_VOLUMES.contains(&key.str())) {
        return Err(refusal(&key.into(), "the script can change the files of this volume, and no step does that"));
    }
    let aims: Vec<_> = trace.calls.iter().map(|call| aim::of(model, runner, call)).collect();
    let script =
        Script { calls: &trace.calls, aims: aims.iter().map(|aim| aim.as_ref().ok().map(|(aim, _)| aim)).collect() };
    let (mut steps, mut changes) = (Vec::<Step>::new(), Vec::new());
    for (position, call) in trace.calls.iter().enumerate() {
        let Some(work) = work::of(call).map_err(|reason| refusal(&call.at, &reason))? else {
            script.await_if_polled(position, &mut steps);
            continue;
        };
        let (aim, api_version) = aims[position].clone().map_err(|reason| refusal(&call.at, &reason))?;
        changes.push(position);
        // A loop is followed more than once, and a script may try again.
        if steps.last().is_some_and(|last| last.aim == aim && last.work == work)
            || (script.is_retry(position) && steps.iter().any(|step| step.aim == aim && step.work == work))
        {
            continue;
        }
        if let Some(premise) = call.premises.iter().find(|premise| !script.is_harmless(premise, position)) {
            let message =
                format!("this decides whether {} is reached, and a step has no such condition", call.objects());
            return Err(refusal(&premise.at, &message));
        }
        let timeout = call.timeout.filter(|_| call.waits());
        match steps.last_mut().filter(|last| work == Work::WaitAbsent && last.aim == aim) {
            Some(Step { work: Work::Delete { waits }, timeout: own, .. }) => (*waits, *own) = (true, timeout.max(*own)),
            _ => steps.push(Step { work, aim, api_version, timeout }),
        }
    }
    let is_needed = |(position, call): &(usize, &Call<'t>)| {
        // Under `set -e`, a missing object ends the script.
        let only_logs =
            call.is_only_logged && (call.name.is_none() || call.ignores_not_found || call.fate != Fate::Fails);
        !changes.contains(position) && !only_logs && !changes.iter().any(|change| script.serves(*position, *change))
    };
    match trace.calls.iter().enumerate().find(is_needed) {
        Some((_, call)) => Err(refusal(
            &call.at,
            "the script acts on what this call finds; write a `waitAbsent` or `requireAbsent` step if it waits or refuses",
        )),
        None => Ok(steps),
    }
}

struct Script<'a, 't> {
    calls: &'a [Call<'t>],
    /// Those of the calls, where they are known.
    aims: Vec<Option<&'a Aim>>,
}

impl Script<'_, '_> {
    /// Whether an earlier call comes from the same command.
    fn is_retry(&self, position: usize) -> bool {
        self.calls[..position].iter().any(|earlier| earlier.at.identity() == self.calls[position].at.identity())
    }

    /// Whether the call at `change` would find nothing to do whenever the premise does not hold.
    fn is_harmless(&self, premise: &Premise<'_>, change: usize) -> bool {
        let is_implied = |position: &usize| {
            let action = self.calls[*position].request.action;
            !action.changes_nothing()
                || action == (Action::Wait { for_deletion: true })
                || self.serves(*position, change)
        };
        premise.holds
            && match &premise.test {
                Test::Calls(calls) => calls.iter().all(is_implied),
                Test::Served(pattern) => {
                    let word = pattern.replace(['^', '$', '\\'], "");
                    self.aims[change].is_some_and(|aim| aim.of.qualified().contains(&word))
                }
                Test::Discovery | Test::Other => false,
            }
    }

    /// Whether the call at `look` finds the objects of the one at `change`, their type or their namespace.
    fn serves(&self, look: usize, change: usize) -> bool {
        let (Some(looked), Some(changed)) = (self.aims[look], self.aims[change]) else { return false };
        let names = |kind: &str, name: &str| looked.of.kind == kind && looked.names == [name];
        looked.covers(changed)
            || names("CustomResourceDefinition", &changed.of.qualified())
            || matches!(&changed.within, Within::Namespace(namespace) if names("Namespace", namespace))
    }

    /// A script that looks for what it has deleted waits for that.
    fn await_if_polled(&self, look: usize, steps: &mut [Step]) {
        let is_polled = |step: &&mut Step| !self.calls[look].is_only_logged && self.aims[look] == Some(&step.aim);
        for step in steps.iter_mut().filter(is_polled) {
            if let Work::Delete { waits } = &mut step.work {
                *waits = true;
            }
        }
    }
}
