use std::collections::{BTreeMap, HashMap};

use kube_core::{Selector, SelectorExt};

use super::Rule;
use crate::{
    kube::{self, helm::Event, keep, kubectl::verbs::Action, types::Origin},
    lint::{
        Fate, Filter, Finding, Severity,
        call::{Call, Poll, Reach},
        model::{Entry, Model, Runner, is_same_namespace},
        pod::Pod,
    },
    yaml::Node,
};

pub static RULE: Rule = Rule {
    name: "deadlock",
    severity: Severity::Error,
    summary: "A pre-delete wait for something that the release itself holds.",
    explanation: "\
        Helm deletes the release only after the pre-delete hooks have ended. So a wait there cannot end if it is for
        a claim that a workload of the release mounts, for that workload's pods, or for an object that only Helm
        deletes. Nor can a wait for pods whose selector matches the hook's own.

        Do it at post-delete, or first delete the workload or scale it to zero. It is a warning where the script goes
        on once its time is up.",
    faulty: "helm.sh/hook: pre-delete",
    mended: "helm.sh/hook: post-delete",
    check,
};

const CLAIM: &str = "PersistentVolumeClaim";

/// A claim or a pod that stays for as long as a workload runs.
struct Held<'m, 't> {
    name: String,
    labels: Option<BTreeMap<String, String>>,
    is_kept: bool,
    workload: &'m Entry<'t>,
    because: Node<'t>,
}

/// A runner's turn, and the position of one of its calls.
type Moment = (usize, usize);

struct Release<'m, 'a, 't> {
    model: &'m Model<'a, 't>,
    /// By kind.
    held: HashMap<&'static str, Vec<Held<'m, 't>>>,
    claims_by_name: HashMap<String, Vec<usize>>,
    /// When a pre-delete hook first changes an object, by its kind and name. Without a name it may be any of that kind.
    changes: HashMap<(&'m str, Option<&'m str>), Moment>,
    /// From then on something that the input does not show may have been deleted.
    unknown_from: Option<Moment>,
    /// From then on an operator may be deleting things.
    operated_from: Option<Moment>,
}

fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let release = std::cell::LazyCell::new(|| Release::new(model));
    let mut findings = Vec::new();
    for runner in &model.runners {
        for (position, call) in runner.trace.calls.iter().enumerate().filter(|(_, call)| call.uses_account) {
            let Some(severity) = severity_if_stuck(runner, position) else { continue };
            let obstacle = own_pod(runner, call).or_else(|| {
                let is_before_release = runner.event == Event::PreDelete;
                is_before_release.then(|| release.obstacle(runner, call, (runner.turn, position)))?
            });
            findings.extend(obstacle.map(|Obstacle { what, node, label, help }| {
                let outcome = if severity == Severity::Error { "uninstall will fail" } else { "the time runs out" };
                Finding::new(severity, &runner.job, format!("{outcome}: the {} waits for {what}", runner.job.kind))
                    .at(call.at.clone(), "waits here")
                    .related(node, label)
                    .help(help)
                    .caused_by(&runner.job, help)
            }));
        }
    }
    findings
}

/// `None` for a call that does not wait for objects to go.
fn severity_if_stuck(runner: &Runner<'_>, position: usize) -> Option<Severity> {
    let call = &runner.trace.calls[position];
    let goes_on = match (call.request.action, call.poll) {
        (Action::Delete { waits: true } | Action::Wait { for_deletion: true }, _) if runner.can_wait(position) => {
            call.is_bounded && call.fate != Fate::Fails
        }
        (_, Poll::No) => return None,
        (_, poll) => poll == Poll::ForAWhile,
    };
    Some(if goes_on || call.is_optional { Severity::Warning } else { Severity::Error })
}

struct Obstacle<'t> {
    what: String,
    node: Node<'t>,
    label: &'static str,
    help: &'static str,
}

fn reaches(call: &Call<'_>, namespace: &str) -> bool {
    matches!(&call.reach, Reach::Namespace(own) if is_same_namespace(own, namespace))
        || call.reach == Reach::AllNamespaces
}

fn own_pod<'t>(runner: &Runner<'t>, call: &Call<'t>) -> Option<Obstacle<'t>> {
    let is_for_pods_here = call.request.of.is("", "Pod") && reaches(call, &runner.namespace);
    let selector: Selector = is_for_pods_here.then(|| call.selection())??.into_iter().collect();
    selector.matches(&runner.labels()).then(|| Obstacle {
        what: "its own pod to go".to_owned(),
        node: runner.pod.metadata.get("labels"),
        label: "the selector matches this pod too",
        help: "leave the hook's pod out, as with `,!job-name` in the selector",
    })
}

impl<'m, 'a, 't> Release<'m, 'a, 't> {
    fn new(model: &'m Model<'a, 't>) -> Self {
        let (mut claims, mut pods) = (Vec::new(), Vec::new());
        for (workload, pod) in model.workloads().filter(|(entry, _)| entry.node.at("spec.replicas").as_i64() != Some(0))
        {
            claims.extend(claims_of(model, workload, &pod));
            let (labels, because) = (Some(pod.labels()), pod.metadata.get("labels"));
            pods.push(Held { name: format!("{}-0", workload.name), labels, is_kept: false, workload, because });
        }
        let mut claims_by_name: HashMap<String, Vec<usize>> = HashMap::new();
        claims
            .iter()
            .enumerate()
            .for_each(|(index, own)| claims_by_name.entry(own.name.clone()).or_default().push(index));
        let held = HashMap::from([(CLAIM, claims), ("Pod", pods)]);
        let mut release =
            Self { model, held, claims_by_name, changes: HashMap::new(), unknown_from: None, operated_from: None };
        let runners = model.turns.iter().map(|position| &model.runners[*position]);
        runners.filter(|runner| runner.event == Event::PreDelete).for_each(|runner| release.note_changes(runner));
        release
    }

    fn note_changes(&mut self, runner: &'m Runner<'t>) {
        let calls = &runner.trace.calls;
        self.unknown_from = self.unknown_from.or((!runner.trace.unfollowed.is_empty()).then_some((runner.turn, 0)));
        for (position, call) in calls.iter().enumerate().filter(|(_, call)| !call.request.action.changes_nothing()) {
            let (moment, of) = ((runner.turn, position), &call.request.of);
            // Deleting a claim does not free it, but removing its finalizer does.
            let kind = if of.kind == CLAIM && !call.deletes() { "finalizers" } else { &of.kind };
            // Which workload a pod belongs to is not known.
            let names = call
                .possible_names(calls)
                .filter(|_| kind != "Pod")
                .map_or(vec![None], |names| names.into_iter().map(Some).collect());
            names.into_iter().for_each(|name| _ = self.changes.entry((kind, name)).or_insert(moment));
            if of.is("", "Namespace") {
                self.unknown_from.get_or_insert(moment);
            } else if of.origin != Origin::BuiltIn || call.request.action == Action::Uninstall {
                self.operated_from.get_or_insert(moment);
            }
        }
    }

    fn is_changed(&self, kind: &str, name: &str, by: Moment) -> bool {
        [None, Some(name)].iter().any(|name| self.changes.get(&(kind, *name)).is_some_and(|first| *first <= by))
    }

    fn obstacle(&self, runner: &Runner<'t>, call: &Call<'t>, moment: Moment) -> Option<Obstacle<'t>> {
        if self.unknown_from.is_some_and(|first| first <= moment) {
            return None;
        }
        self.held_by_workload(runner, call, moment).or_else(|| self.left_to_helm(runner, call, moment))
    }

    fn held_by_workload(&self, runner: &Runner<'t>, call: &Call<'t>, moment: Moment) -> Option<Obstacle<'t>> {
        let (calls, kind) = (&runner.trace.calls, call.request.of.kind.as_str());
        // A deleted pod's successor has another name, and does not start on a claim that is being deleted.
        let all = self.held.get(kind).filter(|_| kind == CLAIM || !call.deletes())?;
        let listing = call.listings(calls).first().copied().filter(|_| *call.filter() == Filter::None).unwrap_or(call);
        let selector = listing.selection().map(Selector::from_iter);
        let candidates: Vec<&Held<'m, 't>> = match (call.possible_names(calls), selector) {
            (Some(names), _) if kind == CLAIM => names
                .iter()
                .filter_map(|name| self.claims_by_name.get(*name))
                .flatten()
                .map(|index| &all[*index])
                .collect(),
            (None, Some(selector)) => {
                let is_selected = |held: &&Held<'m, 't>| {
                    held.labels.as_ref().map_or(selector.selects_all(), |own| selector.matches(own))
                };
                all.iter().filter(is_selected).filter(|held| !held.is_kept || !runner.job.is_generated()).collect()
            }
            _ => return None,
        };
        // A loop may delete after its first look.
        let by = if call.poll == Poll::No || kind == CLAIM { moment } else { (moment.0, usize::MAX) };
        let is_freed = |held: &Held<'m, 't>| {
            self.is_changed(held.workload.kind, held.workload.name, moment)
                || self.is_changed("finalizers", &held.name, moment)
                || self.is_changed("Pod", "", by)
        };
        let held = candidates
            .into_iter()
            .find(|held| reaches(call, self.model.namespace_of(held.workload)) && !is_freed(held))?;
        let workload = held.workload.title();
        Some(Obstacle {
            what: match kind {
                CLAIM => format!("{CLAIM} {:?}, which {workload} mounts until the release is deleted", held.name),
                _ => format!("the pods of {workload}, which run until the release is deleted"),
            },
            node: held.because,
            label: "held by this",
            help: "do it at post-delete, or first scale the workload to zero",
        })
    }

    fn left_to_helm(&self, runner: &Runner<'t>, call: &Call<'t>, moment: Moment) -> Option<Obstacle<'t>> {
        if call.deletes() || self.operated_from.is_some_and(|first| first <= moment) {
            return None;
        }
        let (model, of) = (self.model, &call.request.of);
        let namespace = if let Reach::Namespace(own) = &call.reach { own } else { "" };
        let names = call.possible_names(&runner.trace.calls).unwrap_or_default();
        let named = names.iter().flat_map(|name| model.find(&of.kind, name, namespace));
        let selected =
            model.selected_by(runner, call).into_iter().filter(|own| !runner.job.is_generated() || !keep::is_kept(own));
        let by = if call.poll == Poll::No { moment } else { (moment.0, usize::MAX) };
        // A Job or a Pod can end and go by itself.
        let stays = |entry: &&Entry<'t>| {
            entry.hook.is_none() && !entry.is_runner() && !self.is_changed(entry.kind, entry.name, by)
        };
        let entry = named.chain(selected).filter(|entry| entry.group == of.group).find(stays)?;
        Some(Obstacle {
            what: format!("{} to go, which Helm deletes only after this hook", entry.title()),
            node: entry.node.at("metadata.name"),
            label: "belongs to the release",
            help: "wait at post-delete, or delete it first",
        })
    }
}

fn claims_of<'m, 't>(model: &'m Model<'_, 't>, workload: &'m Entry<'t>, pod: &Pod<'t>) -> Vec<Held<'m, 't>> {
    let mounted = pod.references().into_iter().filter(|reference| reference.kind == CLAIM).map(|reference| {
        let claim = model.find(CLAIM, reference.name.str(), model.namespace_of(workload)).next();
        let (labels, is_kept) = (claim.map(|own| own.labels()), claim.is_some_and(|own| keep::is_kept(own)));
        Held { name: reference.name.str().to_owned(), labels, is_kept, workload, because: reference.name }
    });
    let templated = workload.node.at("spec.volumeClaimTemplates").items().map(|template| {
        let (mut labels, name) = (kube::labels_in(template.get("metadata")), template.at("metadata.name"));
        let of_selector = workload.node.at("spec.selector.matchLabels").entries().into_iter();
        labels.extend(of_selector.map(|(key, value)| (key.str().to_owned(), value.str().to_owned())));
        let is_kept = keep::is_kept(&kube::Object::new(template));
        Held {
            name: format!("{}-{}-0", name.str(), workload.name),
            labels: Some(labels),
            is_kept,
            workload,
            because: name,
        }
    });
    mounted.chain(templated).collect()
}

#[cfg(test)]
mod tests {
    use crate::lint::rules::case::*;

    const RELEASE: &str = "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {selector: {matchLabels: {app: db}}, \
        volumeClaimTemplates: [{metadata: {name: data}}], template: {metadata: {labels: {app: db}}, \
        spec: {volumes: [{name: a, persistentVolumeClaim: {claimName: logs}}]}}}}";

    fn verdict(case: Case) -> String {
        let case = case.with("kind: Role, name: cleanup", "kind: ClusterRole, name: admin").plus(RELEASE);
        case.verdicts().into_iter().filter(|verdict| verdict.starts_with("deadlock")).collect()
    }

    #[test]
    fn what_the_release_holds() {
        for text in [
            "kubectl delete pvc logs",
            "kubectl delete pvc data-db-0 --timeout=1m",
            "kubectl delete pvc -l app=db",
            "kubectl get pvc -l app=db -o name | xargs -r kubectl delete",
            "kubectl delete pvc logs; kubectl scale sts db --replicas=0",
            "kubectl scale sts other --replicas=0; kubectl delete pvc logs",
            "kubectl delete pvc logs --wait=false; kubectl wait --for=delete pvc/logs",
            "kubectl delete pvc logs --wait=false; while kubectl get pvc logs; do sleep 1; done",
            "kubectl wait --for=delete pod -l app=db",
            "until [ -z \"$(kubectl get pod -l app=db -o name)\" ]; do sleep 1; done",
            "kubectl wait --for=delete sts/db",
        ] {
            assert_eq!(verdict(script(text)), "deadlock:error", "{text}");
            assert_eq!(verdict(script(text).with("pre-delete", "post-delete")), "", "{text}");
        }
        assert_eq!(verdict(script("kubectl delete pvc logs --timeout=5s || true")), "deadlock:warning");
    }

    #[test]
    fn what_is_freed_or_not_awaited() {
        for text in [
            "kubectl delete pvc logs --wait=false",
            "kubectl delete pvc other",
            "kubectl delete pvc -l app=web",
            "kubectl delete pvc logs -n elsewhere",
            "kubectl scale sts db --replicas=0; kubectl delete pvc logs",
            "kubectl delete sts -l app=db; kubectl wait --for=delete pod -l app=db; kubectl delete pvc --all",
            "kubectl delete sts db --wait=false; kubectl wait --for=delete sts/db",
            "kubectl delete pod -l app=db",
            "kubectl get pvc -o name | grep scratch | xargs -r kubectl delete",
            "/stop-database; kubectl delete pvc logs",
        ] {
            assert_eq!(verdict(script(text).namespace("shop")), "", "{text}");
        }
    }

    #[test]
    fn its_own_pod() {
        let after = |text: &str| verdict(script(text).with("pre-delete", "post-delete"));
        assert_eq!(after("kubectl wait --for=delete pod --all"), "deadlock:error");
        assert_eq!(after("kubectl wait --for=delete pod -l '!job-name'"), "");
    }
}
