use std::collections::HashSet;

use kube::{
    helm::Event,
    keep,
    types::{Origin, WEBHOOK_KINDS},
};
use yaml::Node;

use crate::{
    Finding, Rule, Severity, container,
    model::{InputObject, Model},
    rbac,
};

pub static RULE: Rule = Rule {
    name: "missing-teardown",
    severity: Severity::Info,
    summary: "A release that is likely to hang or leak, and has no pre-delete hook.",
    explanation: "\
        Helm deletes a release's objects together. So nobody clears the finalizers of an operator's custom resources,
        be they the release's or its users'. Flux cannot uninstall a HelmRelease whose cluster or account has gone. A
        pod that calls the API server as it stops has lost its rights by then. And a webhook configuration that a
        controller made for itself outlives that controller.

        `krm-teardown init` proposes steps for the release's own custom resources and HelmReleases.",
    faulty: "preDelete: []",
    fixed: "preDelete:\n  - delete: {apiVersion: example.com/v1, kind: Database, fromInput: true}",
};

pub fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    if model.runs.iter().any(|run| run.event == Event::PreDelete) {
        return Vec::new();
    }
    let hangs = |object: &InputObject<'t>, risk: &str| {
        Finding::new(Severity::Info, object, format!("the uninstall may hang on {}: {risk}", object.title()))
    };
    let proposed = "add a pre-delete hook; `krm-teardown init` proposes one";
    let custom =
        operated_resources(model).next().map(|object| hangs(object, "its operator is deleted with it").help(proposed));
    let custom = custom.or_else(|| {
        let finding =
            hangs(operated_definition(model)?, "the operator that clears its objects' finalizers is deleted with it");
        Some(finding.help("delete those objects in a pre-delete hook, or keep the CRD"))
    });
    let remote = (remote_helm_releases(model).next())
        .map(|object| hangs(object, "Flux cannot uninstall it once its cluster has gone").help(proposed));
    let without_account = helm_release_with_own_account(model).map(|object| {
        hangs(object, "Flux uninstalls it as an account that is deleted with it").help("delete it in a pre-delete hook")
    });
    let findings = [custom, remote, without_account, late_clean_up(model), own_webhook(model)].into_iter().flatten();
    findings.map(|finding| Finding { asks_for_a_hook: true, ..finding }).collect()
}

/// Each workload, with the rules that are bound to its account.
fn workloads_and_rules<'m, 't>(model: &'m Model<'_, 't>) -> impl Iterator<Item = (&'m InputObject<'t>, Vec<Node<'t>>)> {
    let mut seen = HashSet::new();
    let workloads =
        model.workloads().filter(move |(object, pod)| seen.insert((model.namespace_of(object), pod.account())));
    workloads.map(|(object, pod)| {
        let parts = rbac::bindings_and_roles(model, pod.account(), model.namespace_of(object)).into_iter();
        (object, parts.flat_map(|position| model.objects[position].node.get("rules").items()).collect())
    })
}

/// Whether the rule lists one of `wanted` under `key`. `*` matches only if `wanted` has it, since a wildcard says
/// nothing of what a program does.
fn names(rule: Node<'_>, key: &str, wanted: &[&str]) -> bool {
    rule.get(key).strs().any(|own| wanted.contains(&own))
}

fn operated_definition<'m, 't>(model: &'m Model<'_, 't>) -> Option<&'m InputObject<'t>> {
    let is_definition =
        |object: &&InputObject<'t>| object.kind == "CustomResourceDefinition" && !object.is_in_crds_folder();
    let mut definitions = deleted_by_helm(model).filter(is_definition).peekable();
    definitions.peek()?;
    let rules = workloads_and_rules(model).flat_map(|(_, rules)| rules);
    let writing = rules.filter(|rule| names(*rule, "verbs", &["update", "patch", "*"]));
    let finalized: HashSet<&str> = writing
        .flat_map(|rule| rule.get("resources").strs())
        .filter_map(|own| own.strip_suffix("/finalizers"))
        .collect();
    definitions.find(|object| finalized.contains(object.node.at("spec.names.plural").str()))
}

fn helm_release_with_own_account<'m, 't>(model: &'m Model<'_, 't>) -> Option<&'m InputObject<'t>> {
    deleted_by_helm(model).filter(|object| object.is("helm.toolkit.fluxcd.io", "HelmRelease")).find(|object| {
        let mut accounts =
            model.find("ServiceAccount", object.node.at("spec.serviceAccountName").str(), model.namespace_of(object));
        accounts.any(|account| account.hook.is_none() && !keep::is_kept(account))
    })
}

fn late_clean_up<'t>(model: &Model<'_, 't>) -> Option<Finding<'t>> {
    model.workloads().find_map(|(object, pod)| {
        let namespace = model.namespace_of(object);
        let (command, trace) = container::follow_pre_stop(model, object, &pod, namespace)?;
        trace.calls.iter().find(|call| call.uses_account && !call.request.action.changes_nothing())?;
        let mut rights =
            rbac::bindings_and_roles(model, pod.account(), namespace).into_iter().map(|own| &model.objects[own]);
        rights.find(|part| part.hook.is_none() && !keep::is_kept(part))?;
        let message =
            format!("{} cleans up as it stops, and at an uninstall its rights are gone by then", object.title());
        let finding = Finding::new(Severity::Info, object, message).at(command, "calls the API server");
        Some(finding.help("delete the workload in a pre-delete hook, or do its clean-up there"))
    })
}

fn own_webhook<'t>(model: &Model<'_, 't>) -> Option<Finding<'t>> {
    let is_already_handled =
        !model.runs.is_empty() || WEBHOOK_KINDS.iter().any(|kind| !model.of_kind(kind, None).is_empty());
    let creates_one = |rule: &Node<'t>| {
        names(*rule, "verbs", &["create", "*"])
            && names(*rule, "resources", &["mutatingwebhookconfigurations", "validatingwebhookconfigurations"])
    };
    let mut workloads = workloads_and_rules(model).take_while(|_| !is_already_handled);
    let (object, rule) = workloads.find_map(|(object, rules)| Some((object, rules.into_iter().find(creates_one)?)))?;
    let message =
        format!("{} may make a webhook configuration, which would outlive it and refuse requests", object.title());
    let finding = Finding::new(Severity::Info, object, message).related(rule.get("resources"), "it may create these");
    Some(finding.help("delete that configuration in a pre-delete hook"))
}

fn deleted_by_helm<'m, 't>(model: &'m Model<'_, 't>) -> impl Iterator<Item = &'m InputObject<'t>> {
    model.objects.iter().filter(|object| object.hook.is_none() && !keep::is_kept(object))
}

/// The custom resources whose CRD comes with the release, if the release also has a workload that may be their
/// operator.
pub fn operated_resources<'m, 't>(model: &'m Model<'_, 't>) -> impl Iterator<Item = &'m InputObject<'t>> {
    let has_operator = model.workloads().next().is_some();
    let is_defined_here = |object: &&InputObject<'t>| {
        object.group.contains('.')
            && model.types.find(object.group, object.kind).is_some_and(|of| of.origin == Origin::Input)
    };
    deleted_by_helm(model).take_while(move |_| has_operator).filter(is_defined_here)
}

pub fn remote_helm_releases<'m, 't>(model: &'m Model<'_, 't>) -> impl Iterator<Item = &'m InputObject<'t>> {
    deleted_by_helm(model).filter(|object| {
        object.is("helm.toolkit.fluxcd.io", "HelmRelease") && object.node.at("spec.kubeConfig").exists()
    })
}

#[cfg(test)]
mod tests {
    use crate::rules::case::*;

    #[test]
    fn only_without_a_pre_delete_hook() {
        let remote =
            "{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: a}, spec: {kubeConfig: {}}}";
        let operator = format!(
            "{DEPLOYMENT}hostname: a\n---\n{{apiVersion: example.com/v1, kind: Database, metadata: {{name: a}}}}\n---\n\
         {{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {{name: a}}, \
         spec: {{group: example.com, names: {{kind: Database, plural: databases}}}}}}"
        );
        for objects in [remote, &operator] {
            hook().plus(objects).finds("").with("pre-delete", "post-delete").finds("missing-teardown:info");
        }
    }
}
