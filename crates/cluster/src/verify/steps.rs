//! The steps of a `teardown.yaml` that would deal with what is left or stuck.

use std::collections::{BTreeMap, HashSet};

use chart::Install;
use kube::{
    Duration,
    helm::{Event, INSTALL_EVENTS},
    types::{CDI_GROUP, Types},
};
use serde_json::{Map, Value, json};
use yaml::{emit, words};

use super::{
    chart_under_test::ChartUnderTest,
    compare::{Difference, History, Verdict},
    live_object::LiveObject,
    snapshot::Snapshot,
    stage::Stage,
    targets,
};
use crate::key::Key;

/// The most that a step waits for an operator before it removes the finalizers.
const OPERATOR_SECONDS: u64 = 30;

const ODD_NAME: &str = "a step cannot spell its name; give it a label with the release's name, and verify again";

struct Step {
    event: Event,
    cautions: Vec<&'static str>,
    value: Value,
}

#[derive(Default)]
pub struct Proposal {
    steps: Vec<Step>,
    /// The objects for which there is no step, each with what to do instead.
    pub advice: Vec<(Key, &'static str)>,
    pub deletes_data: bool,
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
            && !object.key.is("", "PersistentVolumeClaim");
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
    } else if object.claim.is_some() {
        Some("deleting a volume can leak its disk; see its reclaim policy, and whether its provisioner runs")
    } else if object.is_terminating && object.holds_infrastructure() {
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
        let faults = || differences.iter().filter(|it| matches!(it.verdict, Verdict::Left | Verdict::Stuck));
        let needs_step = |it: &&Difference<'_>| {
            it.object.needs_operator()
                || if it.object.is_terminating { it.object.holds_infrastructure() } else { it.goes_with.is_none() }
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
            let targets = targets::of(objects, &bystanders, install);
            proposal.deletes_data |= batch.holds_data || batch.needs_operator;
            proposal.advice.extend(targets.missed.iter().map(|object| (object.key.clone(), ODD_NAME)));
            proposal
                .steps
                .extend(targets.keys.into_iter().map(|target| step(batch, objects[0], target, install, patience)));
        }
        if takes_leftovers {
            let value = json!({"deleteHookLeftovers": {}});
            let position = proposal.steps.iter().take_while(|step| step.event == Event::PreDelete).count();
            proposal.steps.insert(position, Step { event: Event::PostDelete, cautions: Vec::new(), value });
        }
        proposal
    }

    pub fn is_empty(&self) -> bool {
        self.steps.is_empty()
    }

    fn by_event(&self) -> impl Iterator<Item = (&'static str, Vec<&Step>)> {
        let of = |event| self.steps.iter().filter(|step| step.event == event).collect::<Vec<_>>();
        let lists = [("preDelete", of(Event::PreDelete)), ("postDelete", of(Event::PostDelete))];
        lists.into_iter().filter(|(_, steps)| !steps.is_empty())
    }

    /// Keys of a config's `spec`.
    pub fn to_json(&self) -> Value {
        let values = |steps: Vec<&Step>| steps.iter().map(|step| step.value.clone()).collect::<Value>();
        self.by_event().map(|(key, steps)| (key.to_owned(), values(steps))).collect::<Map<_, _>>().into()
    }

    /// Each with the place of its step.
    pub fn cautions_to_json(&self) -> Value {
        let of_event = |(key, steps): (&'static str, Vec<&Step>)| {
            let cautions =
                steps.into_iter().enumerate().flat_map(|(at, step)| step.cautions.iter().map(move |text| (at, text)));
            cautions.map(|(index, text)| json!({"event": key, "index": index, "text": text})).collect::<Vec<_>>()
        };
        self.by_event().flat_map(of_event).collect()
    }

    /// Indented to stand under `spec`, with the cautions as comments.
    pub fn to_yaml(&self) -> String {
        let mut text = String::new();
        for (key, steps) in self.by_event() {
            text += &format!("  {key}:\n");
            for step in steps {
                text.extend(step.cautions.iter().map(|caution| format!("    # {caution}\n")));
                text += &emit::indented(&emit::block(&json!([step.value])), 4);
            }
        }
        words::printable(&text)
    }
}

fn step(batch: &Batch<'_>, sample: &LiveObject, target: Value, install: Install<'_>, patience: Duration) -> Step {
    let (group, kind) = (sample.key.group.as_str(), sample.key.kind.as_str());
    let (action, mut keys) = match (group, kind) {
        ("helm.toolkit.fluxcd.io", "HelmRelease") => ("deleteHelmReleases", json!({})),
        (CDI_GROUP, "DataVolume") => ("deleteDataVolumes", json!({})),
        _ => ("delete", json!({"apiVersion": sample.served.api_version, "kind": kind})),
    };
    let assumed = Types::default().of(group, kind);
    if assumed.plural != sample.served.plural {
        keys["resource"] = json!(sample.served.plural);
    }
    if assumed.namespaced != sample.served.namespaced {
        keys["clusterScoped"] = json!(batch.is_cluster_scoped);
    }
    let namespace = targets::with_variables(batch.namespace, install);
    if !batch.is_cluster_scoped && batch.namespace != install.namespace {
        if batch.has_lasting_namespace {
            keys["namespace"] = json!(namespace);
        } else {
            // A step with `namespace` needs a Role there, and so would fail wherever that namespace was never made.
            (keys["allNamespaces"], keys["fieldSelector"]) =
                (json!(true), json!(format!("metadata.namespace={namespace}")));
        }
    }
    let place = format!("{namespace} {target}");
    let mut cautions = Vec::from_iter(match (place.contains("$(release)"), place.contains("$(namespace)")) {
        (true, true) => None,
        (true, false) if batch.namespace == install.namespace => None,
        (true, false) => Some("A release of the same name in another namespace would lose these too."),
        (false, _) => Some("Nothing here names the release. Make sure that no other release needs these."),
    });
    for (key, value) in target.as_object().into_iter().flatten() {
        keys[key] = value.clone();
    }
    cautions.extend((batch.holds_data || kind == "Secret").then_some("This deletes data."));
    if batch.needs_operator && !batch.holds_infrastructure {
        (keys["timeout"], keys["onTimeout"]) = (json!(patience.to_string()), json!("removeFinalizers"));
        cautions.push(
            "Raise `timeout` to what their operator needs in production: removing the finalizers skips its clean-up.",
        );
    }
    Step { event: batch.event, cautions, value: json!({action: keys}) }
}
