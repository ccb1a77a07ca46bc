use crate::{
    Finding, Rule, Severity,
    model::{InputObject, Model},
    needs::{Needs, RunTimeObjects},
};

pub static RULE: Rule = Rule {
    name: "missing-teardown",
    severity: Severity::Info,
    summary: "A release that is likely to hang or leak, and has no hook for that.",
    explanation: "\
        Helm deletes a release's objects together. So nobody clears the finalizers of an operator's custom
        resources, Flux cannot uninstall a HelmRelease whose cluster, account or Namespace has gone, and a stopping
        pod has lost its permissions. A webhook configuration, APIService or Lease that a controller's RBAC lets it
        make outlives that controller.

        A hook counts if it acts on the type in question, or runs its own program and has RBAC for that type.
        `krm-teardown init` proposes the steps.",
    faulty: "preDelete: []",
    fixed: "preDelete:\n  - delete: {apiVersion: example.com/v1, kind: Database, fromInput: true}",
};

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    let needs = Needs::of(model);
    let hangs = |object: &InputObject<'t>, risk: &str, help: &str| {
        let message = format!("the uninstall may hang on {}: {risk}", object.title());
        Finding::new(Severity::Info, object, message).help(help)
    };
    let mut findings = Vec::new();
    if let Some(object) = needs.own_resources.first() {
        findings.push(hangs(object, "its operator is deleted with it", "delete it in a pre-delete hook"));
    } else if let Some(custom) = needs.custom_types.iter().find(|own| own.goes_with_release && own.is_operated) {
        let risk = "the operator that clears its objects' finalizers is deleted with it";
        findings.push(hangs(
            custom.crd,
            risk,
            "keep the CRD, refuse the uninstall while it has objects, or delete those first",
        ));
    }
    if let Some(release) = needs.remote_helm_releases.first() {
        findings.push(hangs(
            release,
            "Flux cannot uninstall it once its cluster has gone",
            "suspend it in a pre-delete hook",
        ));
    }
    if let Some(release) = needs.dependent_helm_releases.first() {
        let risk = "Flux needs an account or a Namespace to uninstall it, and that is deleted with it";
        findings.push(hangs(release, risk, "delete it in a pre-delete hook"));
    }
    if let Some((workload, command)) = needs.late_clean_ups.first() {
        let message =
            format!("{} cleans up as it stops, and at an uninstall its rights are gone by then", workload.title());
        let finding = Finding::new(Severity::Info, workload, message).at(command.clone(), "calls the API server");
        findings.push(finding.help("delete the workload in a pre-delete hook, or do its clean-up there"));
    }
    let by_group = needs.run_time_objects.chunk_by(|a, b| a.of.group == b.of.group);
    findings.extend(by_group.map(|alike| outlives_controller(&alike[0])));
    let with_pointer = |finding: Finding<'t>| {
        let help = format!("{}; `krm-teardown init` proposes the steps", finding.help);
        Finding { asks_for_a_hook: true, help, ..finding }
    };
    findings.into_iter().map(with_pointer).collect()
}

fn outlives_controller<'t>(objects: &RunTimeObjects<'_, 't>) -> Finding<'t> {
    let (what, harm, event) = match objects.of.kind.as_str() {
        "Lease" => ("a Lease", "hold up the next install's leader", "post-delete"),
        "APIService" => ("an APIService", "keep namespaces from being deleted", "pre-delete"),
        _ => ("a webhook configuration", "refuse requests", "pre-delete"),
    };
    let message = format!("{} may make {what}, which would outlive it and {harm}", objects.workload.title());
    Finding::new(Severity::Info, objects.workload, message)
        .related(objects.rule.get("resources"), "it may create these")
        .help(format!("delete that in a {event} hook"))
}

#[cfg(test)]
mod tests {
    use crate::rules::case::*;

    const INFO: &str = "missing-teardown:info";

    /// The Deployment `web`, whose account has one cluster-wide rule.
    fn controller(rule: &str) -> String {
        let rbac = "apiVersion: rbac.authorization.k8s.io/v1, metadata: {name: web}";
        format!(
            "{DEPLOYMENT}serviceAccountName: web\n---\n{{kind: ClusterRole, {rbac}, rules: [{{{rule}}}]}}\n---\n\
             {{kind: ClusterRoleBinding, {rbac}, roleRef: {{kind: ClusterRole, name: web}}, \
             subjects: [{{kind: ServiceAccount, name: web, namespace: shop}}]}}"
        )
    }

    fn is_reported(case: Case, objects: &str) -> bool {
        case.plus(objects).namespace("shop").verdicts().contains(&INFO.to_owned())
    }

    #[test]
    fn only_a_hook_that_acts_on_the_type_counts() {
        let definition = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, \
                          metadata: {name: databases.a.io}, spec: {group: a.io, names: {kind: Database, plural: databases}}}";
        let operator =
            format!("{definition}\n---\n{}", controller("apiGroups: [a.io], resources: ['*'], verbs: [patch]"));
        let remote =
            "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: a}, spec: {kubeConfig: {}}}";
        let lease = controller("apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]");
        for (objects, command) in [
            (&*operator, "kubectl delete databases --all -A"),
            (&operator, "kubectl delete crd databases.a.io"),
            (&operator, "test -z \"$(kubectl get databases -A -o name)\""),
            (remote, "kubectl delete helmrelease a"),
            (&lease, "kubectl delete lease leader"),
        ] {
            assert!(is_reported(hook(), objects) && !is_reported(script(command), objects), "{command}");
        }
        let too_late = |command| script(command).with("pre-delete", "post-delete");
        assert!(is_reported(too_late("kubectl delete helmrelease a"), remote));
        assert!(is_reported(too_late("kubectl delete databases --all -A"), &operator));
        assert!(is_reported(script("kubectl delete database sample"), &operator));
    }

    #[test]
    fn a_helm_release_that_loses_a_namespace() {
        let release = "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: a}, spec: {targetNamespace: b}}";
        let with =
            |name: &str| hook().plus(&format!("{{apiVersion: v1, kind: Namespace, metadata: {{name: {name}}}}}"));
        assert!(
            is_reported(with("b"), release) && is_reported(with("shop"), release) && !is_reported(with("c"), release)
        );
    }

    #[test]
    fn a_program_counts_if_it_has_the_permission() {
        let lease = controller("apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]");
        let program = hook().container("command: [/cleaner]");
        assert!(is_reported(program.clone(), &lease));
        let rule = "rules:\n- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [delete]}\n";
        assert!(!is_reported(program.clone().with("rules:\n", rule), &lease));
        let everything = "rules:\n- {apiGroups: ['*'], resources: ['*'], verbs: ['*']}\n";
        assert!(is_reported(program.with("rules:\n", everything), &lease));
    }

    #[test]
    fn what_a_controller_may_only_read_or_change_is_not_its_own() {
        for rule in ["resources: [apiservices], verbs: [get, patch]", "resources: ['*'], verbs: ['*']"] {
            assert!(!is_reported(hook(), &controller(&format!("apiGroups: ['*'], {rule}"))));
        }
        assert!(is_reported(hook(), &controller("apiGroups: ['*'], resources: [apiservices], verbs: [create]")));
    }
}
