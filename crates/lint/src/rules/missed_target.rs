use kube::types::Origin;
use kube_core::{Selector, SelectorExt};
use script::{
    call::{Call, Reach},
    is_same_namespace,
};

use crate::{
    Finding, Rule, Severity,
    held::{CLAIM, HeldObjects},
    model::{HookRun, Model},
    pod::Image,
};

pub static RULE: Rule = Rule {
    name: "missed-target",
    severity: Severity::Warning,
    summary: "A call that seems to miss the objects that it is meant for.",
    explanation: "\
        Such a hook passes, and leaves everything in place. The rule finds a selector that fits no claim of the
        release's StatefulSets, a call that looks for the release's workloads in another namespace, and a variable that
        nothing sets in a stock image.",
    faulty: "kubectl -n shop delete deployment -l app.kubernetes.io/instance=shop",
    fixed: "kubectl -n {{ .Release.Namespace }} delete deployment -l app.kubernetes.io/instance=shop",
};

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let hand_written = || model.runs.iter().filter(|run| run.plan.is_none());
    let mut findings = Vec::from_iter(missed_claims(model));
    findings.extend(hand_written().filter_map(unset_variable));
    findings.extend(hand_written().filter_map(|run| run.changes().find_map(|call| other_namespace(model, run, call))));
    findings
}

fn unset_variable<'t>(run: &HookRun<'t>) -> Option<Finding<'t>> {
    let (_, name, at) =
        run.trace.unset_variables.iter().find(|(container, ..)| Image::of(*container).is_stock_kubectl())?;
    let finding = Finding::new(Severity::Warning, &run.job, format!("nothing sets the variable {name}"));
    Some(finding.at(at.clone(), "read here").help("set it under the container's `env`"))
}

/// Only workloads count, since a Secret or ConfigMap is often copied to other namespaces with its name and labels.
fn other_namespace<'t>(model: &Model<'_, 't>, run: &HookRun<'t>, call: &Call<'t>) -> Option<Finding<'t>> {
    let Reach::Namespace(namespace) = &call.reach else { return None };
    if call.request.of.group != "apps" || !call.uses_account || is_same_namespace(namespace, &run.namespace) {
        return None;
    }
    let found_in = |namespace: &str| match call.known_name() {
        Some(name) => model.positions(&call.request.of.kind, name, namespace).next().map(|own| &model.objects[own]),
        None => {
            let there = Call { reach: Reach::Namespace(namespace.to_owned()), ..call.clone() };
            call.request.labels.as_ref().and_then(|_| model.selected_by(run, &there).first().copied())
        }
    };
    let workload = found_in(&run.namespace).filter(|_| found_in(namespace).is_none())?;
    let message = format!("this looks in the namespace {namespace}, but {} is in {}", workload.title(), run.namespace);
    let finding = Finding::new(Severity::Warning, &run.job, message).at(call.at.clone(), "here");
    Some(finding.help("give it the release's namespace"))
}

/// Finds a delete of claims, if every change to claims goes by a StatefulSet's own labels, which its claims lack.
fn missed_claims<'t>(model: &Model<'_, 't>) -> Option<Finding<'t>> {
    let of_run = |run| HookRun::changes(run).filter(|call| call.request.of.is("", CLAIM)).map(move |call| (run, call));
    let changes: Vec<(&HookRun<'t>, &Call<'t>)> = model.runs.iter().flat_map(of_run).collect();
    let (first_run, first) = *changes.iter().find(|(run, call)| run.plan.is_none() && call.deletes())?;
    let claims = HeldObjects::claims(model);
    let claim = claims.selected(Vec::new(), &first_run.namespace).find(|claim| claim.workload.kind == "StatefulSet")?;
    let misses = |(run, call): &(&HookRun<'t>, &Call<'t>)| {
        let listing = call.listings(&run.trace.calls).first().copied().unwrap_or(call);
        listing.reach == Reach::Namespace(run.namespace.clone())
            && listing.selection().is_some_and(|terms| {
                let selector = Selector::from_iter(terms.clone());
                let fits = |position: usize| selector.matches(&model.objects[position].labels());
                selector.matches(&claim.workload.labels())
                    && claims.selected(terms, &run.namespace).next().is_none()
                    && !model.of_kind(CLAIM, None).into_iter().any(fits)
            })
    };
    // An operator may make claims of its own for a custom resource.
    let has_custom_resource =
        || model.objects.iter().any(|own| model.types.of(own.group, own.kind).origin != Origin::BuiltIn);
    (changes.iter().all(misses) && !has_custom_resource()).then(|| {
        let message = format!("this selects none of the claims of {}", claim.workload.title());
        let help = "select by the StatefulSet's `selector` or the labels of its claim template, which its claims get";
        Finding::new(Severity::Warning, &first_run.job, message)
            .at(first.at.clone(), "here")
            .related(claim.because, "these claims")
            .help(help)
    })
}

#[cfg(test)]
mod tests {
    use crate::rules::case::*;

    const DATABASE: &str = "{apiVersion: apps/v1, kind: StatefulSet, metadata: {name: db, labels: {release: shop}}, \
        spec: {selector: {matchLabels: {app: db}}, volumeClaimTemplates: [{metadata: {name: data}}], template: {spec: {}}}}";

    fn is_reported(case: Case) -> bool {
        case.plus(DATABASE).namespace("shop").verdicts().contains(&"missed-target:warning".to_owned())
    }

    #[test]
    fn missed() {
        for text in [
            "kubectl delete pvc -l release=shop",
            "kubectl get pvc -l release=shop -o name | xargs -r kubectl delete",
            "kubectl -n other delete sts db",
            "kubectl -n other scale sts -l release=shop --replicas=0",
            "kubectl delete cm a -n $NAMESPACE",
            "kubectl delete cm -l \"release=${RELEASE}\"",
        ] {
            assert!(is_reported(script(text)), "{text}");
        }
    }

    #[test]
    fn hit_or_not_known() {
        for text in [
            "kubectl delete pvc -l app=db",
            "kubectl delete pvc -l release=shop; kubectl delete pvc data-db-0",
            "kubectl delete pvc -l release=shop,role=scratch",
            "kubectl label pvc data-db-0 release=shop; kubectl delete pvc -l release=shop",
            "eval \"$(cat /settings)\"; kubectl delete cm a -n $NAMESPACE",
            "kubectl -n other delete sts cache",
            "kubectl -n other delete sts --all",
            "kubectl delete cm a $FLAGS",
            "kubectl delete cm a -n \"${NAMESPACE:-shop}\"",
            ": \"${NAMESPACE:=shop}\"; kubectl delete cm a -n $NAMESPACE",
            "kubectl delete pod \"$HOSTNAME\"",
        ] {
            assert!(!is_reported(script(text)), "{text}");
        }
        let with_operator =
            script("kubectl delete pvc -l release=shop").plus("{apiVersion: a.io/v1, kind: Db, metadata: {name: a}}");
        assert!(!is_reported(with_operator));
        assert!(!is_reported(script("kubectl delete cm a -n $NAMESPACE").with("clastix/kubectl", "shop/tools")));
    }
}
