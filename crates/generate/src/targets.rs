//! From a step's target to selections.

use std::collections::{BTreeMap, HashSet};

use kube::{
    Object,
    helm::Hook,
    keep,
    types::{Origin, Type},
};
use spec::config::{
    Text, selector,
    step::{Action, Step},
    target::{Objects, Target},
};
use yaml::{Node, error::Result};

use super::{
    Context, Input, narrowing,
    rights::Scope,
    selection::{Choice, Selection, name_syntax},
};

/// Gives each of the input's objects a rank, given the release's namespace. Lower ranks are deleted first.
pub type Ranking = fn(&[&Object<'_>], &str) -> Vec<usize>;

/// For steps to which the order does not matter.
pub const UNRANKED: Ranking = |objects, _| vec![0; objects.len()];

/// One selection for each namespace and, for objects from the input, each rank.
pub fn resolve(
    step: &Step<'_>,
    of: &Type,
    objects: &Objects,
    context: &Context<'_>,
    ranking: Ranking,
) -> Result<Vec<Selection>> {
    let (node, variables) = (step.node, &context.variables);
    let namespace = context.namespace_key(node, objects.namespace.as_deref(), of)?;
    let one = |choice| vec![Selection::new(of.clone(), namespace.clone(), choice, context)];
    let mut selections = match (&objects.target, &context.input) {
        (Target::Names(names), _) => {
            // Only a name that the config itself states overrides the protections.
            let names = names_of(node.get("names"), names, of, context)?;
            let (given, stated): (Vec<Text>, _) = names.into_iter().partition(Text::is_given);
            let stated = (!stated.is_empty()).then_some(Choice::Names(stated));
            stated.into_iter().chain((!given.is_empty()).then_some(Choice::Found(given))).flat_map(one).collect()
        }
        (Target::Matching { selector: Some(labels), .. }, _) => {
            one(Choice::Labels(labels.resolve(node.get("selector"), variables)?))
        }
        (Target::Matching { selector: None, .. } | Target::All, _) => one(Choice::All),
        (Target::FromInput, Input::Chart { .. }) => one(Choice::Release),
        (Target::FromInput, Input::Manifests(input)) => {
            from_input(step, of, namespace.as_ref().and_then(Text::known), input, context, ranking)?
        }
    };
    let fields = objects.field_selector.as_ref().map(|text| fields_of(node.get("fieldSelector"), text, of, context));
    let (fields, is_remote) = (fields.transpose()?, step.common.cluster.is_some());
    let narrowing = narrowing::lines(node, objects, variables)?;
    if objects.all_namespaces {
        check_all_namespaces(step, of, objects, context)?;
    }
    for selection in &mut selections {
        (selection.fields, selection.narrowing) = (fields.clone(), narrowing.clone());
        selection.has_name_pattern = matches!(objects.target, Target::Matching { name_pattern: Some(_), .. });
        if objects.all_namespaces {
            (selection.all_namespaces, selection.scope) = (true, Scope::Cluster);
        }
        // In another cluster, a namespace that the step names stays that one even if an overlay moves the Job.
        if is_remote && selection.scope == Scope::Own && objects.namespace.is_some() {
            selection.scope = Scope::Namespace(context.namespace());
        }
    }
    Ok(selections.into_iter().flat_map(|selection| selection.for_step(step).divided()).collect())
}

fn check_all_namespaces(step: &Step<'_>, of: &Type, objects: &Objects, context: &Context<'_>) -> Result<()> {
    let (node, kind) = (step.node.get("allNamespaces"), &of.kind);
    if !of.namespaced {
        return Err(node.error(format!("{kind} is cluster-scoped, so it takes no `allNamespaces`")));
    }
    if matches!((&step.action, &objects.target), (Action::Delete(..), Target::All)) && of.origin == Origin::BuiltIn {
        return Err(node.error(format!(
            "this would delete every {kind} of the cluster; choose them by `selector`, `namePattern` or `annotations`"
        )));
    }
    let target = ["names", "selector", "namePattern", "annotations", "fieldSelector", "where"];
    let has = |variable| target.iter().any(|key| step.node.get(key).mentions(variable));
    let has_one_namespace = has("$(namespace)") || has("metadata.namespace=");
    if ["$(release)", "fullname)"].into_iter().any(has) && !has_one_namespace && step.common.cluster.is_none() {
        context.warn(
            node,
            "a release's name is unique only within its namespace, so this also takes the objects of a release of the \
             same name in another; let the target hold $(namespace) too",
        );
    }
    Ok(())
}

fn fields_of(node: Node<'_>, text: &str, of: &Type, context: &Context<'_>) -> Result<Text> {
    let fields = selector::resolve_fields(node, text, &context.variables)?;
    if of.origin != Origin::BuiltIn && !fields.sample().split(',').all(|term| term.starts_with("metadata.")) {
        let warning =
            "a custom kind has only metadata.name and its CRD's selectableFields; any other field fails the uninstall";
        context.warn(node, warning);
    }
    Ok(fields)
}

fn names_of(node: Node<'_>, written: &[String], of: &Type, context: &Context<'_>) -> Result<Vec<Text>> {
    if written.is_empty() {
        return Err(node.error("the list of names is empty"));
    }
    // kpt's `key=value` form has all the names in one scalar.
    let nodes = node.items().chain(std::iter::repeat(node));
    let names =
        written.iter().zip(nodes).map(|(name, node)| context.variables.expand_checked(node, name, name_syntax(of)));
    Ok(without_repeats(names.collect::<Result<_>>()?))
}

pub fn without_repeats(mut names: Vec<Text>) -> Vec<Text> {
    let mut seen = HashSet::new();
    names.retain(|name| seen.insert(name.clone()));
    names
}

/// The input's objects of a type, by name.
fn from_input(
    step: &Step<'_>,
    of: &Type,
    only_in: Option<&str>,
    input: &[Object<'_>],
    context: &Context<'_>,
    ranking: Ranking,
) -> Result<Vec<Selection>> {
    let (node, own_namespace) = (step.node.get("fromInput"), context.namespace().to_string());
    let namespace_of =
        |object: &Object<'_>| if of.namespaced { object.namespace.unwrap_or(&own_namespace) } else { "" }.to_owned();
    let belongs_to_release =
        |object: &Object<'_>| Hook::of(object).is_none() && !object.is_local_config() && !object.is_generated();
    let mut matching: Vec<&Object<'_>> = (input.iter())
        .filter(|object| object.is(&of.group, &of.kind) && belongs_to_release(object))
        .filter(|object| only_in.is_none_or(|namespace| namespace == namespace_of(object)))
        .collect();
    if matching.is_empty() {
        let place = only_in.map_or(String::new(), |namespace| format!(" in namespace {namespace}"));
        let kind = &of.kind;
        return Err(node.error(format!("fromInput matches nothing: the input has no {kind}{place}, other than hooks")));
    }
    matching.retain(|object| step.common.include_kept || !keep::is_kept(object));
    if matching.is_empty() {
        let kind = &of.kind;
        context.warn(
            node,
            format!("every {kind} of the input is marked to be kept, so this step does nothing; see `includeKept`"),
        );
    }
    // kpt, kustomize and a folder give the same objects in different orders.
    matching.sort_by_key(|object| object.name);
    let mut groups = BTreeMap::<(usize, String), Vec<Text>>::new();
    for (object, rank) in matching.iter().zip(ranking(&matching, &own_namespace)) {
        object.check_identity(name_syntax(of))?;
        groups.entry((rank, namespace_of(object))).or_default().push(object.name.into());
    }
    let selection = |((rank, namespace), names): ((usize, String), _)| Selection {
        rank,
        ..Selection::new(of.clone(), Some(namespace.into()), Choice::Found(names), context)
    };
    Ok(groups.into_iter().map(selection).collect())
}
