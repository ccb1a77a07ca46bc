mod deadline;

use std::cell::LazyCell;

use kube::{helm::Event, keep, kubectl::verbs::Action, types::Origin};
use kube_core::{Selector, SelectorExt};
use script::{
    FailureEffect, ListingFilter, Predicate, RELEASE_NAMESPACE,
    call::{Call, Poll, Reach},
    is_same_namespace,
};
use yaml::Node;

use crate::{
    Finding, Rule, Severity, changes,
    changes::{ChangeTimes, Effect, Moment},
    held::{CLAIM, HeldObject, HeldObjects},
    model::{HookRun, InputObject, Model},
};

pub static RULE: Rule = Rule {
    name: "deadlock",
    severity: Severity::Error,
    summary: "A hook waits for something that cannot happen in time.",
    explanation: "\
        Helm deletes the release only after the pre-delete hooks have ended. So a wait there cannot end if it is for
        a claim that a workload of the release mounts, for that workload's pods, or for an object that only Helm
        deletes. Do it at post-delete, or first delete the workload or scale it to zero.

        Nor can a hook wait for its own pod, claim or namespace, delete its own Job, or sleep past its deadline. It is
        a warning where the script goes on after a timeout or may not get to the wait, where the deadline comes before
        that timeout, and for a custom resource whose operator has been stopped.",
    faulty: "helm.sh/hook: pre-delete",
    fixed: "helm.sh/hook: post-delete",
};

struct Obstacle<'t> {
    what: String,
    node: Node<'t>,
    label: &'static str,
    help: &'static str,
}

struct ReleaseState<'m, 'a, 't> {
    model: &'m Model<'a, 't>,
    claims: HeldObjects<'m, 't>,
    pods: HeldObjects<'m, 't>,
    changes: ChangeTimes<'m>,
}

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let release = LazyCell::new(|| ReleaseState {
        model,
        claims: HeldObjects::claims(model),
        pods: HeldObjects::pods(model),
        changes: ChangeTimes::of(model),
    });
    let mut findings = Vec::new();
    for run in model.runs.iter().filter(|run| run.is_awaited()) {
        findings.extend(deletes_itself(run));
        findings.extend(deadline::check(run));
        for (position, call) in run.trace.calls.iter().enumerate().filter(|(_, call)| call.uses_account) {
            let Some(severity) = severity_if_stuck(run, position) else { continue };
            let of_release = || (run.event == Event::PreDelete).then(|| release.obstacle(run, position))?;
            let mut found = own_object(run, call).or_else(of_release).map(|obstacle| (severity, obstacle));
            if found.is_none() && severity == Severity::Error {
                found = release.stopped_operator(run, position).map(|obstacle| (Severity::Warning, obstacle));
            }
            findings.extend(found.map(|(severity, Obstacle { what, node, label, help })| {
                let outcome = if severity == Severity::Error { "uninstall will fail" } else { "a wait cannot end" };
                Finding::new(severity, &run.job, format!("{outcome}: the {} waits for {what}", run.job.kind))
                    .at(call.at.clone(), "waits here")
                    .related(node, label)
                    .help(help)
                    .caused_by_same_help(&run.job)
            }));
        }
    }
    findings
}

/// Finds a delete of the hook's own Job, which stops its pod. Helm 3 then takes the hook for done, and Helm 4 fails.
fn deletes_itself<'t>(run: &HookRun<'t>) -> Option<Finding<'t>> {
    // A Job without labels gets those of its pods.
    let labels = Some(run.job.labels()).filter(|own| !own.is_empty()).unwrap_or_else(|| run.labels());
    let calls = &run.trace.calls;
    let is_own = |call: &&Call<'t>| {
        let listing = call.listings(calls).first().copied().filter(|_| *call.filter() == ListingFilter::None);
        let is_selected = |terms| Selector::from_iter(terms).matches(&labels);
        call.uses_account
            && call.request.of.is(run.job.group, run.job.kind)
            && namespace_of(call).is_some_and(|own| is_same_namespace(own, &run.namespace))
            && (call.known_name() == Some(run.job.name) || listing.unwrap_or(call).selection().is_some_and(is_selected))
    };
    let is_sure = |call: &&Call<'t>| !call.name.as_ref().is_some_and(|name| name.is_filter_inexact);
    let call = calls.iter().filter(|call| run.job.kind == "Job" && call.deletes()).filter(is_sure).find(is_own)?;
    let message = format!("{} deletes itself, so its script is cut off and Helm 4 fails", run.job.title());
    let is_conditional = call.is_optional || call.preconditions.iter().any(|own| !own.is_fatal);
    let finding = Finding::new(if is_conditional { Severity::Warning } else { Severity::Error }, &run.job, message);
    Some(finding.at(call.at.clone(), "deleted here").help("leave the Job out of this, and to its delete policy"))
}

/// The severity of a finding if the call's wait can never end. `None` for a call that does not wait for objects to be
/// deleted.
fn severity_if_stuck(run: &HookRun<'_>, position: usize) -> Option<Severity> {
    let call = &run.trace.calls[position];
    let goes_on = match (call.request.action, call.poll) {
        (Action::Delete { waits: true } | Action::Wait { for_deletion: true }, _) if run.can_wait(position) => {
            call.is_bounded && call.on_failure != FailureEffect::Fails
        }
        (_, Poll::No) => return None,
        (_, poll) => poll == Poll::ForAWhile,
    };
    // A precondition that is not understood may keep the call from running for this very object.
    let may_be_spared = call.preconditions.iter().any(|own| !own.is_fatal && own.expected.test == Predicate::Other);
    Some(if goes_on || call.is_optional || may_be_spared { Severity::Warning } else { Severity::Error })
}

/// The namespace that a call acts in. [`RELEASE_NAMESPACE`] stands for all namespaces.
fn namespace_of<'c>(call: &'c Call<'_>) -> Option<&'c str> {
    match &call.reach {
        Reach::Namespace(own) => Some(own),
        Reach::AllNamespaces | Reach::Cluster => Some(RELEASE_NAMESPACE),
        Reach::UnknownNamespace => None,
    }
}

fn own_object<'t>(run: &HookRun<'t>, call: &Call<'t>) -> Option<Obstacle<'t>> {
    namespace_of(call).filter(|own| is_same_namespace(own, &run.namespace) && call.request.of.group.is_empty())?;
    let (what, node, help) = match call.request.of.kind.as_str() {
        "Pod" if Selector::from_iter(call.selection()?).matches(&run.labels()) => {
            ("pod", run.pod.metadata.get("labels"), "leave the hook's pod out, as with `,!job-name` in the selector")
        }
        CLAIM => {
            let mounted =
                run.dependencies.iter().find(|need| need.kind == CLAIM && need.name.text() == call.known_name())?;
            ("claim", mounted.name, "do not wait for it, or delete it from another Job")
        }
        "Namespace" if call.known_name() == Some(&run.namespace) => {
            ("namespace", run.job.node.at("metadata.namespace"), "run the Job in another namespace")
        }
        _ => return None,
    };
    Some(Obstacle { what: format!("its own {what} to go"), node, label: "the hook's own", help })
}

impl<'m, 't> ReleaseState<'m, '_, 't> {
    fn obstacle(&self, run: &HookRun<'t>, position: usize) -> Option<Obstacle<'t>> {
        let (call, end) = (&run.trace.calls[position], changes::end_of_wait(run, position));
        // A polling loop may delete the objects after its first read, so all calls of the run count.
        let end_of_loop = if call.poll == Poll::No { end } else { (end.0, usize::MAX) };
        let has_come = |moment: Option<Moment>| moment.is_some_and(|moment| moment <= end);
        if has_come(self.changes.unknown_from) {
            return None;
        }
        let by_workload = match call.request.of.kind.as_str() {
            CLAIM => self.held(&self.claims, run, call, end, end),
            // A wait on a deleted pod does end, because the pod's replacement has another name.
            "Pod" if !call.deletes() => self.held(&self.pods, run, call, end, end_of_loop),
            _ => None,
        };
        let is_only_a_wait = !call.deletes() && !has_come(self.changes.operated_from);
        by_workload.or_else(|| is_only_a_wait.then(|| self.left_to_helm(run, call, end_of_loop))?)
    }

    /// Finds a wait for custom resources of the release's own type, when no workload is left to clear their finalizers.
    fn stopped_operator(&self, run: &HookRun<'t>, position: usize) -> Option<Obstacle<'t>> {
        let (model, call, start) = (self.model, &run.trace.calls[position], (run.turn, position));
        let of = Some(&call.request.of).filter(|of| of.origin == Origin::Input)?;
        let is_stopped = |(workload, _): (&InputObject<'t>, _)| {
            (run.event == Event::PostDelete && !keep::is_kept(workload))
                || self.has(Effect::Stopped, workload.kind, workload, workload.name, start)
        };
        let may_be_freed = self.changes.unknown_from.is_some() || self.changes.changes_any(&of.kind);
        if may_be_freed || model.workloads().next().is_none() || !model.workloads().all(is_stopped) {
            return None;
        }
        let mut finalizers =
            model.of_kind(&of.kind, None).into_iter().map(|own| model.objects[own].node.at("metadata.finalizers"));
        // The finalizers without a domain are Kubernetes' own.
        finalizers.find(|own| own.strs().any(|name| name.contains('.'))).map(|node| Obstacle {
            what: format!("{} to go, whose operator has stopped", call.objects()),
            node,
            label: "nothing is left to clear these",
            help: "delete them at pre-delete, while the operator runs",
        })
    }

    fn has(&self, effect: Effect, kind: &str, beside: &InputObject<'t>, name: &str, by: Moment) -> bool {
        self.changes.first(effect, kind, self.model.namespace_of(beside), name).is_some_and(|first| first <= by)
    }

    /// Finds an object that the call waits for and that a workload still holds at the moment `by`. Pods that are
    /// deleted by `pods_by` count as gone, since no new pod can start on a PVC that is being deleted.
    fn held(
        &self,
        all: &HeldObjects<'m, 't>,
        run: &HookRun<'t>,
        call: &Call<'t>,
        by: Moment,
        pods_by: Moment,
    ) -> Option<Obstacle<'t>> {
        let (calls, namespace) = (&run.trace.calls, namespace_of(call)?);
        let stays = |held: &&HeldObject<'m, 't>| {
            let workload = held.workload;
            !self.has(Effect::Stopped, workload.kind, workload, workload.name, by)
                // A change to the PVC may remove its finalizer.
                && !self.has(Effect::Changed, CLAIM, workload, &held.name, by)
                && !self.has(Effect::Deleted, "Pod", workload, "", pods_by)
        };
        let held = match call.possible_names(calls) {
            Some(names) => names.iter().flat_map(|name| all.named(name, namespace)).find(stays),
            None => {
                let listing = call.listings(calls).first().copied().filter(|_| *call.filter() == ListingFilter::None);
                let selected = all.selected(listing.unwrap_or(call).selection()?, namespace);
                selected.filter(|held| !(held.is_kept && call.spares_kept)).find(stays)
            }
        }?;
        let workload = held.workload.title();
        Some(Obstacle {
            what: match held.name.as_str() {
                "" => format!("the pods of {workload}, which run until the release is deleted"),
                name => format!("{CLAIM} {name:?}, which {workload} mounts until the release is deleted"),
            },
            node: held.because,
            label: "held by this",
            help: "do it at post-delete, or first scale the workload to zero",
        })
    }

    fn left_to_helm(&self, run: &HookRun<'t>, call: &Call<'t>, by: Moment) -> Option<Obstacle<'t>> {
        let (model, of, namespace) = (self.model, &call.request.of, namespace_of(call)?);
        let names = call.possible_names(&run.trace.calls).unwrap_or_default();
        let named = names.iter().flat_map(|name| model.find(&of.kind, name, namespace));
        let selected = model.selected_by(run, call).into_iter().filter(|own| !(call.spares_kept && keep::is_kept(own)));
        // A Job or a Pod can end and go by itself.
        let stays = |object: &&InputObject<'t>| {
            object.hook.is_none()
                && !object.is_job_or_pod()
                && !self.has(Effect::Deleted, object.kind, object, object.name, by)
        };
        let object = named.chain(selected).filter(|object| object.group == of.group).find(stays)?;
        Some(Obstacle {
            what: format!("{} to go, which Helm deletes only after this hook", object.title()),
            node: object.node.at("metadata.name"),
            label: "belongs to the release",
            help: "wait at post-delete, or delete it first",
        })
    }
}

#[cfg(test)]
mod tests {
    use crate::rules::case::*;

    const RELEASE: &str = "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db}, spec: {selector: {matchLabels: {app: db}}, \
        volumeClaimTemplates: [{metadata: {name: data}}], template: {metadata: {labels: {app: db}}, \
        spec: {volumes: [{name: a, persistentVolumeClaim: {claimName: logs}}]}}}}";

    fn verdict(case: Case) -> String {
        let case = case.with("kind: Role, name: cleanup", "kind: ClusterRole, name: cluster-admin").plus(RELEASE);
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
            "kubectl scale sts db --replicas=1; kubectl delete pvc logs",
            "kubectl delete sts db --cascade=orphan; kubectl delete pvc logs",
            r#"kubectl patch sts db -p '{"metadata": {"labels": {"a": "b"}}}'; kubectl delete pvc logs"#,
            "until [ $(kubectl get pods -l app=db --no-headers | wc -l) -eq 0 ]; do sleep 1; done",
        ] {
            assert_eq!(verdict(script(text)), "deadlock:error", "{text}");
            assert_eq!(verdict(script(text).with("pre-delete", "post-delete")), "", "{text}");
        }
        assert_eq!(verdict(script("kubectl delete pvc logs --timeout=5s || true")), "deadlock:warning");
        let elsewhere = script("kubectl scale sts db -n other --replicas=0; kubectl delete pvc logs").namespace("shop");
        assert_eq!(verdict(elsewhere), "deadlock:error");
        let sparing = "for c in $(kubectl get pvc -o name); do [ $c = pvc/logs ] || kubectl delete $c; done";
        assert_eq!(verdict(script(sparing)), "deadlock:warning");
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
            "kubectl delete pvc,sts -l app=db",
            "kubectl delete pvc logs & kubectl delete sts db; wait",
            "kubectl delete pvc logs & id=$!; kubectl delete sts db; wait $id",
            "(kubectl delete pvc logs || true) & kubectl delete sts db; wait",
            "while [ -n \"$(kubectl get sts db -o 'jsonpath={.status.readyReplicas}')\" ]; do sleep 1; done",
            "kubectl get pvc -o name | grep scratch | xargs -r kubectl delete",
            "/stop-database; kubectl delete pvc logs",
        ] {
            assert_eq!(verdict(script(text).namespace("shop")), "", "{text}");
        }
    }

    #[test]
    fn custom_resources_whose_operator_has_stopped() {
        let widgets = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.a.io}, \
            spec: {group: a.io, scope: Namespaced, names: {kind: Widget, plural: widgets}}}\n---\n\
            {apiVersion: a.io/v1, kind: Widget, metadata: {name: w, finalizers: [a.io/b]}}";
        let case = |text: &str| script(text).plus(widgets);
        let (stop, delete) = ("kubectl scale sts db --replicas=0", "kubectl delete widgets -l a=b");
        assert_eq!(verdict(case(&format!("{stop}; {delete}"))), "deadlock:warning");
        assert_eq!(verdict(case(delete).with("pre-delete", "post-delete")), "deadlock:warning");
        assert_eq!(verdict(case(&format!("{delete}; {stop}"))), "");
        assert_eq!(verdict(case(&format!("{stop}; kubectl patch widget w --type=merge -p {{}}; {delete}"))), "");
    }

    #[test]
    fn its_own_pod() {
        let after = |text: &str| verdict(script(text).with("pre-delete", "post-delete"));
        assert_eq!(after("kubectl wait --for=delete pod --all"), "deadlock:error");
        assert_eq!(after("kubectl wait --for=delete pod -l '!job-name'"), "");
        for text in
            ["kubectl delete job cleanup", "kubectl delete jobs --all", "kubectl delete $(kubectl get job -o name)"]
        {
            assert_eq!(after(text), "deadlock:error", "{text}");
        }
        assert_eq!(after("kubectl get job -o name | grep -v cleanup | xargs kubectl delete"), "");
    }
}
