use super::Rule;
use crate::{
    kube::{helm::Event, keep, types::Origin},
    lint::{
        Finding, Severity,
        model::{Entry, Model},
    },
};

pub static RULE: Rule = Rule {
    name: "missing-teardown",
    severity: Severity::Info,
    summary: "A release that is likely to hang or leak, and has no pre-delete hook.",
    explanation: "\
        Helm deletes an operator and its custom resources together, and then nobody is left to clear their
        finalizers. Flux retries for ever to uninstall a HelmRelease whose cluster has gone. `krm-teardown init`
        proposes the steps for both.",
    faulty: "preDelete: []",
    mended: "preDelete:\n  - delete: {apiVersion: example.com/v1, kind: Database, fromInput: true}",
    check,
};

fn check<'t>(model: &Model<'_, 't>) -> Vec<Finding<'t>> {
    if model.runners.iter().any(|runner| runner.event == Event::PreDelete) {
        return Vec::new();
    }
    let finding = |entry: &Entry<'t>, risk: &str| {
        Finding::new(Severity::Info, entry, format!("the uninstall may hang on {}: {risk}", entry.title()))
            .help("add a pre-delete hook; `krm-teardown init` proposes one")
    };
    let custom = operated_resources(model).next().map(|entry| finding(entry, "its operator is deleted with it"));
    let remote = remote_helm_releases(model)
        .next()
        .map(|entry| finding(entry, "Flux cannot uninstall it once its cluster has gone"));
    custom.into_iter().chain(remote).collect()
}

fn deleted_by_helm<'m, 't>(model: &'m Model<'_, 't>) -> impl Iterator<Item = &'m Entry<'t>> {
    model.entries.iter().filter(|entry| entry.hook.is_none() && !keep::is_kept(entry))
}

/// The objects whose CRD comes with the release, if a workload does too.
pub fn operated_resources<'m, 't>(model: &'m Model<'_, 't>) -> impl Iterator<Item = &'m Entry<'t>> {
    let has_operator = model.workloads().next().is_some();
    let is_defined_here = |entry: &&Entry<'t>| {
        entry.group.contains('.')
            && model.types.find(entry.group, entry.kind).is_some_and(|of| of.origin == Origin::Input)
    };
    deleted_by_helm(model).take_while(move |_| has_operator).filter(is_defined_here)
}

pub fn remote_helm_releases<'m, 't>(model: &'m Model<'_, 't>) -> impl Iterator<Item = &'m Entry<'t>> {
    deleted_by_helm(model)
        .filter(|entry| entry.is("helm.toolkit.fluxcd.io", "HelmRelease") && entry.node.at("spec.kubeConfig").exists())
}

#[cfg(test)]
mod tests {
    use crate::lint::rules::case::*;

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
