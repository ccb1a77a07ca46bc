//! Which of its selected objects a step must leave alone.

use kube::types::{Origin, RBAC_GROUP};
use yaml::error::Result;

use super::{context::Context, targets::Group};
use crate::{
    config::{
        Condition, Text,
        step::{Action, Step},
    },
    hooks::Marker,
    plan::{JobPlan, Scope, Selection, Spare, Usage, Verb},
    text,
};

/// Only the reasons that can apply to the selection are given, so that a plan names no others.
pub fn of(verb: &Verb, group: &Group, step: &Step<'_>, context: &Context<'_>) -> Vec<Spare> {
    let (common, is_named) = (&step.common, group.has_stated_names);
    let mut spares = verb.default_spares(&group.selection.of, common.cluster.is_some());
    spares.retain(|spare| match spare {
        // `requireAbsent` protects objects, so kept ones count too.
        Spare::Kept => !common.include_kept && *verb != Verb::RequireAbsent && (verb.deletes() || !is_named),
        Spare::Foreign => !common.include_foreign && !is_named,
        _ => !common.include_in_use,
    });
    if matches!(step.action, Action::DeleteUnusedCrds) && !common.include_kept {
        spares.retain(|spare| *spare != Spare::Kept);
        spares.push(Spare::KeptByOtherMark);
    }
    spares.extend(needed_by_the_uninstall(&group.selection, is_named, step, context));
    spares
}

/// The CRDs whose objects a step without `names` may list. The permission for that must name each of them.
pub fn known_crds(
    selection: &Selection,
    spares: &[Spare],
    step: &Step<'_>,
    context: &Context<'_>,
) -> Result<Vec<Text>> {
    if !spares.contains(&Spare::InUse(Usage::HasObjects)) || step.common.cluster.is_some() {
        return Ok(Vec::new());
    }
    let defined = context.types.all().filter(|of| of.origin == Origin::Input && selection.names.is_empty());
    let mut crds: Vec<Text> = defined.map(|of| of.qualified().into()).collect();
    crds.sort();
    crds.dedup();
    let has_fixed_names = !selection.names.is_empty() && selection.names.iter().all(|name| name.known().is_some());
    if crds.is_empty() && !has_fixed_names {
        return Err(step.node.error(
            "deleting a CRD deletes its objects, so the Job first looks for any, and must know beforehand which it may \
             list; give `names` without variables, select CRDs that the input has, or set `includeInUse: true`",
        ));
    }
    Ok(crds)
}

/// A Job finds its own kubeconfigs among its mounts, but not those of the Job after it.
pub fn add_later_kubeconfigs(first: &mut JobPlan, later: &JobPlan) {
    // A value is checked only while its step is on, so it can stand nowhere else.
    let is_always_valid = |(secret, when): &(&Text, Condition)| !secret.is_given() || *when == Condition::ALWAYS;
    for (secret, _) in later.kubeconfig_secrets().into_iter().filter(is_always_valid) {
        for step in first.steps.iter_mut().filter(|step| step.spares.contains(&Spare::Credentials)) {
            step.spares.push(Spare::LaterKubeconfig(secret.clone()));
        }
    }
}

/// What Helm, Kubernetes and the Jobs themselves rely on.
fn needed_by_the_uninstall(
    selection: &Selection,
    has_stated_names: bool,
    step: &Step<'_>,
    context: &Context<'_>,
) -> Vec<Spare> {
    let is = |kind: &str| selection.of.is("", kind);
    if has_stated_names {
        // The user has named these very objects. But the guard of a later Job relies on the markers.
        let names_marker = is("ConfigMap") && selection.names.iter().any(|name| Marker::has_name(&name.sample()));
        return if names_marker { vec![Spare::Markers] } else { Vec::new() };
    }
    // Whoever sets a value must not be able to aim the Job at its own objects, or at Helm's.
    let has_given_names = selection.names.iter().any(Text::is_given);
    let may_take_any_name = selection.names.is_empty() || has_given_names;
    let may_be_a_hook = selection.of.group == RBAC_GROUP
        || selection.of.is("batch", "Job")
        || ["ConfigMap", "ServiceAccount", "Pod"].into_iter().any(is);
    let takes_unlabelled = may_take_any_name && selection.labels.is_none() && selection.release.is_none();
    let is_local = step.common.cluster.is_none();
    let may_have_account = context.is_chart() || context.has_configured_account();
    let reasons = [
        // A controller may copy the labels of the Job's pod to an object of any kind.
        (Spare::Hooks, (may_take_any_name && may_be_a_hook) || selection.is_whole_kind()),
        (Spare::Markers, may_take_any_name && is("ConfigMap")),
        (Spare::HelmRecords, may_take_any_name && (is("Secret") || is("ConfigMap"))),
        (Spare::Defaults, takes_unlabelled && (is("ConfigMap") || is("ServiceAccount"))),
        (Spare::Account, is_local && may_have_account && is("ServiceAccount")),
        (Spare::Credentials, is_local && is("Secret") && selection.is_whole_kind()),
        (Spare::OwnNamespace, is_local && is("Namespace")),
    ];
    let reasons = reasons.into_iter().filter(|(_, applies)| *applies).map(|(spare, _)| spare);
    let owner = context.owner.as_ref().filter(|_| is_local).and_then(|owner| owner_path(owner, selection));
    reasons.chain(owner.map(Spare::Owner)).collect()
}

/// The owner or its Namespace, if `selection` has objects of that kind.
fn owner_path(owner: &Selection, selection: &Selection) -> Option<Text> {
    let name = owner.names.first()?;
    match &owner.scope {
        Scope::Namespace(namespace) if selection.of.is("", "Namespace") => Some(text!["/", namespace]),
        _ if !selection.of.is(&owner.of.group, &owner.of.kind) => None,
        Scope::Own => Some(name.clone()),
        Scope::Namespace(namespace) => Some(text![namespace, "/", name]),
        Scope::Cluster | Scope::AllNamespaces => Some(text!["/", name]),
    }
}
