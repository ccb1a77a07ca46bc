//! A release's name is unique only within its namespace. So a target that names only the release, and looks beyond one
//! namespace, also selects the objects of a release of the same name elsewhere.

use kube::{
    selector,
    types::{Type, WEBHOOK_KINDS},
};
use kube_core::Expression as Term;
use yaml::error::Result;

use super::context::Context;
use crate::config::{
    name_pattern,
    selector::Selector,
    step::{Action, Step},
    target::{Objects, Target},
};

pub(super) fn check(step: &Step<'_>, of: &Type, objects: &Objects, context: &Context<'_>) -> Result<()> {
    if step.common.cluster.is_some() || step.common.include_foreign {
        return Ok(());
    }
    let deletes =
        matches!(step.action, Action::Delete(..) | Action::DeleteHelmReleases(_) | Action::DeleteDataVolumes(_));
    let looks_further = objects.all_namespaces || (deletes && !of.namespaced);
    let Some(key) = key_with_release_alone(objects) else { return Ok(()) };
    // A fixed namespace may well serve one release only, so it gets a warning, and only where data is at stake.
    let takes_data_elsewhere = deletes
        && kube::holds_data(&of.kind)
        && (objects.all_namespaces || objects.namespace.as_ref().is_some_and(|name| is_other(name, context)));
    if !takes_data_elsewhere && (!looks_further || has_fixed_namespace(objects)) {
        return Ok(());
    }
    let node = step.node.get(if objects.all_namespaces { "allNamespaces" } else { key });
    let cause = "a release's name is unique only within its namespace, so this also takes the objects of a release of the \
                 same name in another; let the target hold $(namespace) too";
    if !deletes {
        context.warn(node, cause);
        return Ok(());
    }
    let message = format!("{cause}, or accept that with `includeForeign: true`");
    if needs_include_foreign(of, objects) {
        return Err(node.error(message));
    }
    context.warn(node, message);
    Ok(())
}

/// Whether a step that deletes these objects is refused without `includeForeign`.
pub fn needs_include_foreign(of: &Type, objects: &Objects) -> bool {
    // Two releases cannot both have an object of one name. The two kinds hold no data, and break the cluster if left.
    let is_tolerated = matches!(objects.target, Target::Names(_))
        || has_fixed_namespace(objects)
        || (of.group == "admissionregistration.k8s.io" && WEBHOOK_KINDS.contains(&of.kind.as_str()))
        || of.is("apiregistration.k8s.io", "APIService");
    (objects.all_namespaces || !of.namespaced) && !is_tolerated && key_with_release_alone(objects).is_some()
}

fn is_other(namespace: &str, context: &Context<'_>) -> bool {
    variables(namespace).next().is_none() && context.namespace().known() != Some(namespace)
}

fn has_fixed_namespace(objects: &Objects) -> bool {
    let is_namespace = |path: &str| path.trim_start_matches('.') == "metadata.namespace";
    let fields = selector::terms(objects.field_selector.as_deref().unwrap_or(""));
    objects.field_values.keys().any(|path| is_namespace(path))
        || fields.iter().any(|term| selector::is_positive(term) && is_namespace(selector::key_and_values(term).0))
}

/// The step's key that names the release, unless some key pins the namespace. This reads the config's own text, since
/// outside a chart the resolved text no longer shows the variables.
fn key_with_release_alone(objects: &Objects) -> Option<&'static str> {
    let mut terms: Vec<(&'static str, Term)> = Vec::new();
    let equal = |(key, value): (&String, &String)| Term::Equal(key.clone(), value.clone());
    let mut pattern = None;
    match &objects.target {
        Target::FromInput => return None,
        Target::Names(_) | Target::All => {}
        Target::Matching { selector, name_pattern, annotations } => {
            let labels = match selector {
                Some(Selector::Labels(labels)) => labels.iter().map(equal).collect(),
                Some(Selector::Text(text)) => selector::terms(text),
                None => Vec::new(),
            };
            terms.extend(labels.into_iter().map(|term| ("selector", term)));
            terms.extend(annotations.iter().map(|entry| ("annotations", equal(entry))));
            pattern = name_pattern.as_deref();
        }
    }
    let fields = selector::terms(objects.field_selector.as_deref().unwrap_or(""));
    terms.extend(fields.into_iter().map(|term| ("fieldSelector", term)));
    terms.extend(objects.field_values.iter().map(|entry| ("where", equal(entry))));

    if terms.iter().any(|(_, term)| pins_namespace(term))
        || pattern.is_some_and(|pattern| name_pattern::always_holds(pattern, "namespace"))
    {
        return None;
    }
    let in_terms = terms.iter().find(|(_, term)| has_release(&term.to_string())).map(|(key, _)| *key);
    match &objects.target {
        Target::Names(names) => {
            let unpinned = || names.iter().filter(|name| !has_namespace(name));
            unpinned().next()?;
            if unpinned().any(|name| has_release(name)) { Some("names") } else { in_terms }
        }
        _ if pattern.is_some_and(has_release) => Some("namePattern"),
        _ => in_terms,
    }
}

fn pins_namespace(term: &Term) -> bool {
    let (key, values) = selector::key_and_values(term);
    let is_in_every_value = !values.is_empty() && values.iter().all(|value| has_namespace(value));
    selector::is_positive(term) && (has_namespace(key) || is_in_every_value)
}

fn variables(text: &str) -> impl Iterator<Item = &str> {
    let starts = text.match_indices("$(").filter(|(start, _)| !text[..*start].ends_with('$'));
    starts.filter_map(|(start, _)| Some(text[start + 2..].split_once(')')?.0))
}

fn has_namespace(text: &str) -> bool {
    variables(text).any(|name| name == "namespace")
}

/// A helper such as `common.names.fullname` counts too.
fn has_release(text: &str) -> bool {
    variables(text).any(|name| name == "release" || name.trim_end_matches(['"', ' ']).ends_with("fullname"))
}
