//! The steps of a `teardown.yaml` that would deal with what is left or stuck.

use std::collections::{BTreeMap, HashSet};

use chart::Install;
use kube::{
    Duration,
    helm::{Event, INSTALL_EVENTS},
};
use serde_json::{Map, Value, json};
use spec::draft::{DraftTarget, ReleaseNames, StepDraft, event_key, steps_to_yaml};
use yaml::words;

use super::{
    batch::{Batch, MAY_DELETE_DATA, Place},
    chart_under_test::ChartUnderTest,
    compare::Difference,
    history::History,
    passing_names::PassingNames,
    targets::{TargetChooser, Targets},
};
use crate::{
    key::Key,
    model::{LiveObject, Snapshot, Webhook},
    report::Entry,
};

/// The most that a step waits for an operator before it removes the finalizers.
const OPERATOR_SECONDS: u64 = 30;

const PASSING_NAME: &str = "its name or namespace may come from the exercise or from a pod, and then fits no other \
    cluster. If it is a user's, make it with --others. If the chart's controller makes it, give it an owner or a label \
    with the release's name";
const AMONG_OTHERS: &str = "a step on all objects of its kind would take other people's too; make it with --others";
const CHANGING_HOOK_NAME: &str = "`deleteHookLeftovers` cannot follow this chart's hooks, as when a name is random; add \
    `hook-succeeded` to its `helm.sh/hook-delete-policy`, or give it a label with the release's name";

#[derive(Default)]
pub struct Proposal {
    /// Each step's comments are its cautions.
    steps: Vec<(Event, StepDraft)>,
    /// The objects for which there is no step, each with what to do instead.
    pub advice: Vec<Entry>,
}

pub struct Proposer<'a> {
    pub chart: &'a ChartUnderTest<'a>,
    pub install: Install<'a>,
    pub history: &'a History<'a>,
    pub after: &'a Snapshot,
    /// Helm's, within which the steps have to end.
    pub timeout: Duration,
    /// The webhooks that would refuse a post-delete Job.
    pub blocking_webhooks: &'a [Webhook],
}

/// Why no step should delete it.
fn objection(object: &LiveObject) -> Option<&'static str> {
    if object.hook_events.iter().any(|event| event.ends_with("-delete")) {
        Some("add `hook-succeeded` to its `helm.sh/hook-delete-policy`, as `krm-teardown lint --fix` does")
    } else if object.is_marker() {
        Some("the teardown's last Job removes it; see whether that Job has run, and may delete ConfigMaps")
    } else if object.claim.is_some() {
        Some("deleting a volume can leak its disk; see its reclaim policy, and whether its provisioner runs")
    } else if object.is_terminating() && object.may_guard_infrastructure() {
        Some(
            "its finalizers may guard a disk or a load balancer, so they must not be removed; try a longer --timeout. If \
             their controller is part of the release, delete it in `preDelete`",
        )
    } else {
        None
    }
}

fn is_hook_leftover(object: &LiveObject) -> bool {
    object.hook_events.iter().any(|event| INSTALL_EVENTS.contains(&event.as_str()))
        && object.generate_name.is_empty()
        && !(kube::holds_data(&object.key.kind) || object.needs_operator() || objection(object).is_some())
}

impl Proposer<'_> {
    /// `faults` are what is left or stuck.
    pub fn propose(&self, faults: &[&Difference<'_>]) -> Proposal {
        let mut proposal = Proposal::default();
        if faults.is_empty() {
            return proposal;
        }
        let fullname = chart::fullname(self.chart.files, self.install, self.chart.render);
        let names = self.chart.release_names(self.install.release, self.install.namespace);
        let names = ReleaseNames { fullname: fullname.as_deref(), ..names };
        let leftovers_step = self.leftovers_step(faults);
        let mut batches: BTreeMap<Batch<'_>, Vec<&LiveObject>> = BTreeMap::new();
        for fault in faults.iter().filter(|fault| self.needs_step(fault)) {
            let blocks_hooks = self.blocks_hooks(fault.object);
            if let Some(objection) = objection(fault.object) {
                proposal.advice.push(Entry::new(&fault.object.key, objection));
            } else if leftovers_step.is_none() || !is_hook_leftover(fault.object) || blocks_hooks {
                batches.entry(Batch::of(fault, blocks_hooks, self.history, names)).or_default().push(fault.object);
            }
        }
        let waits = batches.values().filter(|objects| objects.iter().any(|it| it.needs_operator())).count() as u64;
        let patience = Duration { seconds: (self.timeout.seconds / (4 * waits.max(1))).clamp(1, OPERATOR_SECONDS) };
        let at_fault: HashSet<&str> = faults.iter().map(|it| it.object.uid.as_str()).collect();
        let passing_names = PassingNames::of(self.history);
        let mut objects_of_steps = Vec::new();
        for (batch, objects) in &batches {
            let Targets { targets, missed } = self.targets(batch, objects, &at_fault, names, &passing_names);
            proposal.advice.extend(missed.into_iter().map(|(object, reason)| Entry::new(&object.key, reason)));
            for (target, objects) in targets {
                proposal.steps.push((batch.event, batch.step(&objects, target, names, patience)));
                objects_of_steps.push(objects);
            }
        }
        for (position, reason) in self.chart.reviewer(self.install).refusals(&proposal.steps).into_iter().rev() {
            proposal.steps.remove(position);
            let reason = format!("`chart` would refuse its step: {reason}");
            proposal.advice.extend(objects_of_steps[position].iter().map(|object| Entry::new(&object.key, &reason)));
        }
        // Before the other post-delete steps, since a hook's webhook could refuse those.
        let position = proposal.steps.iter().take_while(|(event, _)| *event == Event::PreDelete).count();
        proposal.steps.splice(position..position, leftovers_step);
        proposal
    }

    fn blocks_hooks(&self, object: &LiveObject) -> bool {
        self.blocking_webhooks.iter().any(|webhook| webhook.configuration == object.key)
    }

    fn needs_step(&self, &Difference { object, stage, goes_with, .. }: &Difference<'_>) -> bool {
        match object.is_terminating() {
            _ if object.needs_operator() => true,
            true => object.holds_infrastructure(),
            false => goes_with.is_none() || self.history.is_users_object(object, stage),
        }
    }

    fn leftovers_step(&self, faults: &[&Difference<'_>]) -> Option<(Event, StepDraft)> {
        let leftovers = faults.iter().map(|it| it.object).filter(|it| is_hook_leftover(it) && !self.blocks_hooks(it));
        let may_hold_data = leftovers.map(|it| kube::may_hold_data(&it.key.group, &it.key.kind)).max()?;
        let step = StepDraft::delete_hook_leftovers().with_comments(may_hold_data.then_some(MAY_DELETE_DATA));
        let step = [(Event::PostDelete, step)];
        self.chart.reviewer(self.install).refusals(&step).is_empty().then(|| step[0].clone())
    }

    fn targets<'s>(
        &self,
        batch: &Batch<'_>,
        objects: &[&'s LiveObject],
        at_fault: &HashSet<&str>,
        names: ReleaseNames<'_>,
        passing_names: &PassingNames<'_>,
    ) -> Targets<'s> {
        let (history, key) = (self.history, &objects[0].key);
        let running = Some(history.latest()).filter(|_| batch.event == Event::PreDelete);
        let all = [&history.before, self.after].into_iter().chain(running).flat_map(|then| then.objects.values());
        let alike = all.filter(|other| other.key.is(&key.group, &key.kind) && batch.reaches(other, names));
        let bystanders: Vec<&LiveObject> = alike.filter(|it| !at_fault.contains(&*it.uid) && !it.is_kept).collect();
        if batch.place == Place::WithUsers {
            let is_others =
                |it: &&LiveObject| history.others.contains(&it.uid) || history.before.objects.contains_key(&it.uid);
            // A step on all of them would take other people's too.
            if !bystanders.iter().any(is_others) {
                return Targets {
                    targets: vec![(DraftTarget::everywhere(false), objects.to_vec())],
                    missed: Vec::new(),
                };
            }
        }
        let objection_to_name = |object: &LiveObject, has_variable: bool| {
            self.objection_to_name(object, &batch.place, has_variable, passing_names)
        };
        let namespace_goes = |name: &str| {
            let namespace = Key::namespace(name);
            self.after.objects.values().any(|it| it.key == namespace && at_fault.contains(&*it.uid))
        };
        let may_take_all = matches!(batch.place, Place::Passing(name) if namespace_goes(name)) && bystanders.is_empty();
        TargetChooser { release: names, bystanders: &bystanders, objection_to_name: &objection_to_name, may_take_all }
            .targets(objects)
    }

    /// Why a step that names the object would not fit other releases.
    fn objection_to_name(
        &self,
        object: &LiveObject,
        place: &Place<'_>,
        has_variable: bool,
        passing_names: &PassingNames<'_>,
    ) -> Option<&'static str> {
        let is_in_known_place = matches!(place, Place::Own | Place::Lasting(_));
        if is_hook_leftover(object) && !self.blocks_hooks(object) {
            Some(CHANGING_HOOK_NAME)
        } else if self.history.stage_of(object).is_users() && !is_in_known_place && !has_variable {
            Some(if *place == Place::WithUsers { AMONG_OTHERS } else { PASSING_NAME })
        } else {
            let is_given = self.history.rendered.given_names.contains(&object.key.name);
            (!is_given && passing_names.are_in(&object.key)).then_some(PASSING_NAME)
        }
    }
}

impl Proposal {
    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    fn steps_at(&self, event: Event) -> impl Iterator<Item = &StepDraft> {
        self.steps.iter().filter(move |(own, _)| *own == event).map(|(_, step)| step)
    }

    /// Keys of a config's `spec`.
    pub fn to_json(&self) -> Value {
        let mut spec = Map::new();
        for event in Event::BOTH {
            let steps: Vec<Value> = self.steps_at(event).map(StepDraft::to_value).collect();
            if !steps.is_empty() {
                spec.insert(event_key(event).to_owned(), steps.into());
            }
        }
        spec.into()
    }

    /// Each caution, with the event and the index of its step.
    pub fn cautions_to_json(&self) -> Value {
        let mut cautions = Vec::new();
        for event in Event::BOTH {
            for (index, step) in self.steps_at(event).enumerate() {
                let caution = |text| json!({"event": event_key(event), "index": index, "text": text});
                cautions.extend(step.comments.iter().map(caution));
            }
        }
        cautions.into()
    }

    /// Indented to stand under `spec`, with the cautions as comments.
    pub fn to_yaml(&self) -> String {
        words::printable(&Event::BOTH.map(|event| steps_to_yaml(event, self.steps_at(event))).concat())
    }
}
