use kube::{keep, selector};
use kube_core::{Selector, SelectorExt};
use script::is_same_namespace;
use spec::config::teardown::is_kept_under;
use spec::plan::{Scope, Step, Verb};

use crate::{
    Finding, Rule, Severity,
    model::{HookRun, InputObject, Model},
};

pub static RULE: Rule = Rule {
    name: "suspended-release",
    severity: Severity::Warning,
    summary: "A step suspends a HelmRelease that installs into the Job's own cluster.",
    explanation: "\
        Flux deletes a suspended HelmRelease without uninstalling its chart. Unless its `kubeConfig` names a cluster
        that goes away too, the workloads keep running unmanaged. If they should, silence the rule on the
        HelmRelease.

        The rule sees the input's HelmReleases. For a step with a `namePattern`, `annotations`, `where` or
        `fieldSelector`, the Job's log warns instead.",
    faulty: "suspendHelmReleases: {names: [database]}",
    fixed: "deleteHelmReleases: {names: [database]}",
};

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let mut findings = Vec::new();
    for run in &model.runs {
        let steps = run.plan.iter().flat_map(|plan| &plan.steps);
        for step in steps.filter(|step| step.verb == Verb::Suspend && step.cluster.is_none()) {
            let local = selected(model, run, step).filter(|release| release.node.at("spec.kubeConfig").is_null());
            // A HelmRelease that outlasts the uninstall still owns its workloads.
            let abandoned = local.filter(|release| !is_kept_under(release, model.settings.applied_by));
            findings.extend(abandoned.map(|release| finding(run, release)));
        }
    }
    findings
}

fn finding<'t>(run: &HookRun<'t>, release: &InputObject<'t>) -> Finding<'t> {
    let message = format!(
        "the workloads of {} will stay in this cluster: it has no `spec.kubeConfig`, and Flux does not uninstall what \
         suspendHelmReleases has suspended",
        release.title()
    );
    Finding::new(Severity::Warning, &run.job, message)
        .also_on(release)
        .related(release.node.at("metadata.name"), "installs into this cluster")
        .help("take it out of that step; deleteHelmReleases waits until Flux has uninstalled it")
        .caused_by(&run.job, "suspended")
}

/// The input's HelmReleases that the step is sure to select.
fn selected<'m, 't>(
    model: &'m Model<'_, 't>,
    run: &'m HookRun<'t>,
    step: &'m Step,
) -> impl Iterator<Item = &'m InputObject<'t>> {
    let selection = &step.selection;
    let is_decidable = selection.name_pattern.is_none()
        && selection.annotations.is_empty()
        && selection.field_values.is_empty()
        && selection.fields.is_none();
    let namespace = match &selection.scope {
        Scope::Own => Some(run.namespace.as_str()),
        Scope::Namespace(other) => other.known(),
        Scope::AllNamespaces | Scope::Cluster => None,
    };
    let labels: Selector = selection.labels.iter().flat_map(|text| selector::terms(&text.to_string())).collect();
    let positions = match &selection.names[..] {
        _ if !is_decidable => Vec::new(),
        [] => model.of_kind(&selection.of.kind, namespace),
        names => {
            let within = namespace.unwrap_or(script::RELEASE_NAMESPACE);
            let names = names.iter().filter_map(|name| name.known());
            names.flat_map(|name| model.positions(&selection.of.kind, name, within)).collect()
        }
    };
    let job = &model.objects[run.job_position];
    let present = positions.into_iter().filter(move |position| model.presence(*position, job, run.event).is_there());
    present.map(|position| &model.objects[position]).filter(move |object| {
        selection.of.is(object.group, object.kind)
            && namespace.is_none_or(|namespace| is_same_namespace(namespace, model.namespace_of(object)))
            && labels.matches(&object.labels())
            && !(step.spares_kept() && keep::is_kept(object))
    })
}

#[cfg(test)]
mod tests {
    use crate::rules::case::*;

    const LOCAL: &str = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, \
        metadata: {name: db, labels: {a: b}}, spec: {interval: 5m}}";

    fn suspending(target: &str) -> Case {
        let config = format!(
            "{{apiVersion: krm-teardown.dev/v1alpha1, kind: Teardown, metadata: {{name: down}}, \
             spec: {{release: {{name: a, namespace: shop}}, preDelete: [suspendHelmReleases: {{{target}}}]}}}}"
        );
        generated(&config).plus(LOCAL).namespace("shop")
    }

    #[test]
    fn a_selected_release_without_a_kubeconfig() {
        for target in ["names: [db]", "selector: a=b", "all: true", "names: [db], allNamespaces: true"] {
            let case = suspending(target).finds("suspended-release:warning").says("HelmRelease \"db\"");
            case.with("interval: 5m", "kubeConfig: {secretRef: {name: a}}").finds("");
        }
    }

    #[test]
    fn one_that_is_not_selected_or_is_meant_to_stay() {
        let others = ["names: [web]", "selector: a=c", "all: true, namespace: other", "namePattern: web-.*"];
        for target in others.into_iter().chain(["all: true, cluster: {secret: a}"]) {
            suspending(target).finds("");
        }
        for annotation in ["helm.sh/resource-policy: keep", "ignore.krm-teardown.dev/suspended-release: stays"] {
            suspending("names: [db]").with("labels: {a: b}", &format!("annotations: {{{annotation}}}")).finds("");
        }
    }
}
