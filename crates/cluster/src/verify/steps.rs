//! The steps of a `teardown.yaml` that would deal with what is left or stuck.

use std::collections::{BTreeMap, HashSet};

use chart::Install;
use kube::{
    Duration,
    helm::{Event, INSTALL_EVENTS},
    types::{CDI_GROUP, Types},
};
use serde_json::{Map, Value, json};
use spec::draft::{DraftScope, DraftTarget, DraftType, ReleaseNames, StepDraft, event_key, steps_to_yaml};
use yaml::words;

use super::{
    chart_under_test::ChartUnderTest,
    compare::{Difference, History, Verdict},
    stage::Stage,
    targets,
};
use crate::{
    key::Key,
    model::{LiveObject, Snapshot},
};

/// The most that a step waits for an operator before it removes the finalizers.
const OPERATOR_SECONDS: u64 = 30;

const MAY_DELETE_DATA: &str = "This may delete data.";

const ODD_NAME: &str = "a step cannot spell its name; give it a label with the release's name, and verify again";

#[derive(Default)]
pub struct Proposal {
    /// Each step's comments are its cautions.
    steps: Vec<(Event, StepDraft)>,
    /// The objects for which there is no step, each with what to do instead.
    pub advice: Vec<(Key, &'static str)>,
}

/// The objects of one type and namespace that are treated alike. Steps run in the order of these.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Batch<'s> {
    event: Event,
    /// A claim cannot go before the pods that use it, nor should a Namespace or a CRD go before its content.
    holds_data: bool,
    is_cluster_scoped: bool,
    type_name: String,
    namespace: &'s str,
    /// Its namespace was there before the install.
    has_lasting_namespace: bool,
    needs_operator: bool,
    holds_infrastructure: bool,
}

impl<'s> Batch<'s> {
    fn of(&Difference { object, stage, .. }: &Difference<'s>, old_namespaces: &HashSet<&str>) -> Self {
        let needs_operator = object.needs_operator();
        // An operator that belongs to the release can clear its finalizers only at pre-delete. But at that time an
        // object with an owner would be made again, and a claim is still in use.
        let is_early = needs_operator
            && stage != Stage::Uninstall
            && object.owners.is_empty()
            && !object.key.is_claim()
            && !object.key.is(CDI_GROUP, "DataVolume");
        Self {
            event: if is_early { Event::PreDelete } else { Event::PostDelete },
            holds_data: kube::holds_data(&object.key.kind),
            is_cluster_scoped: !object.served.namespaced,
            type_name: object.type_name(),
            namespace: &object.key.namespace,
            has_lasting_namespace: old_namespaces.contains(&*object.key.namespace),
            needs_operator,
            holds_infrastructure: object.holds_infrastructure(),
        }
    }
}

/// Why no step should delete it.
fn objection(object: &LiveObject) -> Option<&'static str> {
    if object.hook_events.iter().any(|event| event.ends_with("-delete")) {
        Some("add `hook-succeeded` to its `helm.sh/hook-delete-policy`, as `krm-teardown lint --fix` does")
    } else if object.is_marker() {
        Some("the teardown's last Job removes it; see whether that Job has run, and may delete ConfigMaps")
    } else if object.claim.is_some() {
        Some("deleting a volume can leak its disk; see its reclaim policy, and whether its provisioner runs")
    } else if object.is_terminating() && object.holds_infrastructure() {
        Some("the cluster has yet to release its disk or load balancer; try a longer --timeout")
    } else {
        None
    }
}

impl Proposal {
    /// `timeout` is Helm's, within which the steps have to end.
    pub fn new(
        differences: &[Difference<'_>],
        history: &History<'_>,
        after: &Snapshot,
        chart: &ChartUnderTest<'_>,
        install: Install<'_>,
        timeout: Duration,
    ) -> Self {
        let mut proposal = Self::default();
        let names = chart.release_names(install.release, install.namespace);
        let faults = || differences.iter().filter(|it| matches!(it.verdict, Verdict::Left | Verdict::Stuck));
        let needs_step = |it: &&Difference<'_>| {
            it.object.needs_operator()
                || if it.object.is_terminating() { it.object.holds_infrastructure() } else { it.goes_with.is_none() }
        };
        let is_leftover = |object: &LiveObject| {
            object.hook_events.iter().any(|event| INSTALL_EVENTS.contains(&event.as_str()))
                && object.generate_name.is_empty()
                && !(kube::holds_data(&object.key.kind) || object.needs_operator() || objection(object).is_some())
        };
        let takes_leftovers = faults().any(|it| is_leftover(it.object)) && chart.can_name_leftovers(install);
        let old_namespaces = history.before.objects.values().filter(|it| it.key.is_namespace());
        let old_namespaces: HashSet<&str> = old_namespaces.map(|it| it.key.name.as_str()).collect();
        let mut batches: BTreeMap<Batch<'_>, Vec<&LiveObject>> = BTreeMap::new();
        for difference in faults().filter(needs_step).filter(|it| !(takes_leftovers && is_leftover(it.object))) {
            match objection(difference.object) {
                Some(objection) => proposal.advice.push((difference.object.key.clone(), objection)),
                None => batches.entry(Batch::of(difference, &old_namespaces)).or_default().push(difference.object),
            }
        }
        let waits = batches.keys().filter(|batch| batch.needs_operator).count() as u64;
        let patience = Duration { seconds: (timeout.seconds / (4 * waits.max(1))).clamp(1, OPERATOR_SECONDS) };
        let at_fault: HashSet<&str> = faults().map(|it| it.object.uid.as_str()).collect();
        for (batch, objects) in &batches {
            let running = Some(history.latest()).filter(|_| batch.event == Event::PreDelete);
            let all = [&history.before, after].into_iter().chain(running).flat_map(|then| then.objects.values());
            let is_alike = |other: &&LiveObject| {
                let key = &objects[0].key;
                other.key.is(&key.group, &key.kind) && other.key.namespace == key.namespace
            };
            let bystanders: Vec<&LiveObject> =
                all.filter(is_alike).filter(|it| !at_fault.contains(&*it.uid) && !it.is_kept).collect();
            let targets = targets::of(objects, &bystanders, names);
            proposal.advice.extend(targets.missed.iter().map(|object| (object.key.clone(), ODD_NAME)));
            for target in targets.targets {
                proposal.steps.push((batch.event, step(batch, objects[0], target, names, patience)));
            }
        }
        if takes_leftovers {
            let mut step = StepDraft::delete_hook_leftovers();
            let mut leftovers = faults().map(|it| it.object).filter(|object| is_leftover(object));
            if leftovers.any(|object| kube::may_hold_data(&object.key.group, &object.key.kind)) {
                step.comments.push(MAY_DELETE_DATA.to_owned());
            }
            let position = proposal.steps.iter().take_while(|(event, _)| *event == Event::PreDelete).count();
            proposal.steps.insert(position, (Event::PostDelete, step));
        }
        proposal
    }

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

fn step(
    batch: &Batch<'_>,
    sample: &LiveObject,
    mut target: DraftTarget,
    names: ReleaseNames<'_>,
    patience: Duration,
) -> StepDraft {
    let (group, kind) = (sample.key.group.as_str(), sample.key.kind.as_str());
    let mut object_type = DraftType::new(&sample.served.api_version, kind);
    let assumed = Types::default().of(group, kind);
    if assumed.plural != sample.served.plural {
        object_type.resource = Some(sample.served.plural.clone());
    }
    if assumed.namespaced != sample.served.namespaced {
        object_type.cluster_scoped = Some(batch.is_cluster_scoped);
    }
    let is_in_release_namespace = batch.namespace == names.namespace;
    if !batch.is_cluster_scoped && !is_in_release_namespace {
        let namespace = names.guess(batch.namespace);
        if batch.has_lasting_namespace {
            target.scope = DraftScope::Namespace(namespace);
        } else {
            // A step with `namespace` needs a Role there, and so would fail wherever that namespace was never made.
            target.scope = DraftScope::AllNamespaces;
            target.field_selector = Some(format!("metadata.namespace={namespace}"));
        }
    }
    let (has_release, has_namespace) = (target.uses("$(release)"), target.uses("$(namespace)"));
    let mut step = StepDraft::delete(object_type, target);
    let mut cautions = Vec::new();
    if step.include_foreign {
        cautions.push(
            "A release of the same name in another namespace would lose these too. To do without `includeForeign`, \
             label them with the release's namespace.",
        );
    } else if !has_release {
        cautions.push("Nothing here names the release. Make sure that no other release needs these.");
    } else if !is_in_release_namespace && !has_namespace {
        cautions.push("A release of the same name in another namespace would lose these too.");
    }
    if batch.holds_data {
        cautions.push("This deletes data.");
    } else if kube::may_hold_data(group, kind) {
        cautions.push(MAY_DELETE_DATA);
    }
    if batch.needs_operator && !batch.holds_infrastructure {
        step.timeout = Some(patience);
        step.on_timeout = Some("removeFinalizers");
        cautions.push(
            "Raise `timeout` to what their operator needs in production: removing the finalizers skips its clean-up.",
        );
    }
    step.comments = cautions.into_iter().map(str::to_owned).collect();
    step
}
