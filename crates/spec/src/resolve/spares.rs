//! Which of its selected objects a step must leave alone.

use kube::types::RBAC_GROUP;

use super::context::Context;
use crate::{
    config::{Text, step::Step},
    hooks::Marker,
    plan::{Scope, Selection, Spare},
    text,
};

/// Only the reasons that can apply to the selection are given, so that a plan names no others.
pub fn of(selection: &Selection, has_stated_names: bool, step: &Step<'_>, context: &Context<'_>) -> Vec<Spare> {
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
        (Spare::Kept, !step.common.include_kept),
        // A controller may copy the labels of the Job's pod to an object of any kind.
        (Spare::Hooks, (may_take_any_name && may_be_a_hook) || selection.is_whole_kind()),
        (Spare::Markers, may_take_any_name && is("ConfigMap")),
        (Spare::HelmRecords, may_take_any_name && (is("Secret") || is("ConfigMap"))),
        (Spare::Defaults, takes_unlabelled && (is("ConfigMap") || is("ServiceAccount"))),
        (Spare::Account, is_local && may_have_account && is("ServiceAccount")),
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
