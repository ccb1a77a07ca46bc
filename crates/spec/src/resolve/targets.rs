//! From a step's target to selections.

use std::collections::{BTreeMap, HashSet};

use kube::{
    Object,
    helm::Hook,
    keep,
    syntax::Syntax,
    types::{Origin, Type},
};
use yaml::{Node, error::Result};

use super::{
    context::{Context, Input},
    depends_on,
    hook_leftovers::{Leftover, is_leftover},
    name_syntax::name_syntax,
    namesakes, narrowing, paths,
};
use crate::{
    config::{
        Text,
        step::{Action, Step},
        target::{Objects, Target},
    },
    plan::{MAX_NAMES_LISTED_SINGLY, Scope, Selection},
    text,
};

/// Some of a step's objects: those of one type, namespace and rank.
#[derive(Clone)]
pub struct Group {
    pub selection: Selection,
    /// The config itself spells out the names, which overrides the reasons to spare an object.
    pub has_stated_names: bool,
    /// Lower ranks go first.
    pub rank: usize,
}

impl From<Selection> for Group {
    fn from(selection: Selection) -> Self {
        Self { selection, has_stated_names: false, rank: 0 }
    }
}

pub fn resolve(step: &Step<'_>, of: Type, objects: &Objects, context: &Context<'_>) -> Result<Vec<Group>> {
    let node = step.node;
    let namespace = context.namespace_key(node, objects.namespace.as_deref(), &of)?;
    let scope = match &namespace {
        _ if objects.all_namespaces => Scope::AllNamespaces,
        // In another cluster, a namespace that the step names stays that one even if an overlay moves the Job.
        Some(namespace) if step.common.cluster.is_some() => Scope::Namespace(namespace.clone()),
        _ => context.scope(&of, namespace.clone()),
    };
    let version = step.type_name().filter(|_| !of.group.is_empty()).map(|name| name.gvk.version.clone());
    let mut all = Selection { version, ..Selection::new(of.clone(), scope) };
    narrowing::narrow(&mut all, node, objects, context)?;
    paths::check(step, &all.of, context)?;
    if objects.all_namespaces {
        check_all_namespaces(step, &all.of, objects)?;
    }
    let groups = match (&objects.target, &context.input) {
        (Target::Names(names), _) => {
            let names = names_of(node.get("names"), names, &all.of, context)?;
            let (given, stated): (Vec<Text>, _) = names.into_iter().partition(Text::is_given);
            let group =
                |(names, has_stated_names)| Group { has_stated_names, ..Selection { names, ..all.clone() }.into() };
            [(stated, true), (given, false)].into_iter().filter(|(names, _)| !names.is_empty()).map(group).collect()
        }
        (Target::Matching { selector: Some(labels), .. }, _) => {
            let labels = labels.resolve(node.get("selector"), &context.variables)?;
            vec![Selection { labels: Some(labels), ..all }.into()]
        }
        (Target::Matching { selector: None, .. } | Target::All, _) => vec![all.into()],
        (Target::FromInput, Input::Chart { .. }) => {
            vec![Selection { release: Some(text![context.namespace(), "/", context.release()]), ..all }.into()]
        }
        (Target::FromInput, Input::Manifests(input)) => {
            from_input(step, &all, namespace.as_ref().and_then(Text::known), input, context)?
        }
    };
    namesakes::check(step, &of, objects, context)?;
    Ok(groups.into_iter().flat_map(divided).collect())
}

/// Many names are found by listing the whole type. The permission for that is too much for Secrets, and across
/// namespaces, so there the names are taken a few at a time.
fn divided(mut group: Group) -> Vec<Group> {
    let is_sensitive = group.selection.of.is("", "Secret") || group.selection.scope == Scope::AllNamespaces;
    if !is_sensitive || group.selection.names.is_empty() {
        return vec![group];
    }
    let names = std::mem::take(&mut group.selection.names);
    let with =
        |few: &[Text]| Group { selection: Selection { names: few.to_vec(), ..group.selection.clone() }, ..group };
    names.chunks(MAX_NAMES_LISTED_SINGLY).map(with).collect()
}

fn check_all_namespaces(step: &Step<'_>, of: &Type, objects: &Objects) -> Result<()> {
    let (node, kind) = (step.node.get("allNamespaces"), &of.kind);
    if !of.namespaced {
        return Err(node.error(format!("{kind} is cluster-scoped, so it takes no `allNamespaces`")));
    }
    if matches!((&step.action, &objects.target), (Action::Delete(..), Target::All)) && of.origin == Origin::BuiltIn {
        return Err(node.error(format!(
            "this would delete every {kind} of the cluster; choose them by `selector`, `namePattern` or `annotations`"
        )));
    }
    Ok(())
}

fn names_of(node: Node<'_>, written: &[String], of: &Type, context: &Context<'_>) -> Result<Vec<Text>> {
    if written.is_empty() {
        return Err(node.error("the list of names is empty"));
    }
    // kpt's `key=value` form has all the names in one scalar.
    let nodes = node.items().chain(std::iter::repeat(node));
    let names =
        written.iter().zip(nodes).map(|(name, node)| context.variables.expand_name(node, name, name_syntax(of)));
    Ok(without_repeats(names.collect::<Result<_>>()?))
}

fn without_repeats(mut names: Vec<Text>) -> Vec<Text> {
    let mut seen = HashSet::new();
    names.retain(|name| seen.insert(name.clone()));
    names
}

/// The input's objects of a type, by name.
fn from_input(
    step: &Step<'_>,
    all: &Selection,
    only_in: Option<&str>,
    input: &[Object<'_>],
    context: &Context<'_>,
) -> Result<Vec<Group>> {
    let (node, own_namespace, of) = (step.node.get("fromInput"), context.namespace().to_string(), &all.of);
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
    let deletes = matches!(step.action, Action::Delete(..) | Action::DeleteHelmReleases(_));
    let ranks = match deletes && of.is_helm_release() {
        true => depends_on::dependents_first(&matching, &own_namespace),
        false => vec![0; matching.len()],
    };
    let mut names = BTreeMap::<(usize, String), Vec<Text>>::new();
    for (object, rank) in matching.iter().zip(ranks) {
        object.check_identity(name_syntax(of))?;
        names.entry((rank, namespace_of(object))).or_default().push(object.name.into());
    }
    let group = |((rank, namespace), names): ((usize, String), _)| {
        let scope = if only_in.is_some() { all.scope.clone() } else { context.scope(of, Some(namespace.into())) };
        Group { rank, ..Selection { names, scope, ..all.clone() }.into() }
    };
    Ok(names.into_iter().map(group).collect())
}

/// The objects of a `deleteHookLeftovers` step.
pub fn hook_leftovers(step: &Step<'_>, context: &Context<'_>) -> Result<Vec<Group>> {
    let leftovers = match &context.input {
        Input::Chart { leftovers, .. } => leftovers.clone(),
        Input::Manifests(objects) => leftovers_among(objects, step, context)?,
    };
    if leftovers.is_empty() {
        let message = "no install or upgrade hook of the input leaves anything behind, so this step does nothing";
        context.warn(step.node, message);
    }
    let mut selections: Vec<Selection> = Vec::new();
    for Leftover { of, namespace, name, is_shared } in leftovers {
        if is_shared && !step.common.include_foreign && step.common.cluster.is_none() {
            let message = format!(
                "a release of the same name in another namespace would share the hook {} {:?}, and lose it to this step; \
                 put the namespace in the hook's name, or accept that with `includeForeign: true`",
                of.kind,
                name.to_string()
            );
            context.warn(step.node, message);
        }
        // In a chart these hold expressions, which the template checks when it is rendered.
        context.variables.check(step.node, &name, name_syntax(&of))?;
        namespace.iter().try_for_each(|namespace| context.variables.check(step.node, namespace, Syntax::Namespace))?;
        let scope = context.scope(&of, namespace);
        match selections.iter_mut().find(|other| other.of == of && other.scope == scope) {
            Some(other) => other.names.push(name),
            // An object that has such a name but is no hook was made by someone else.
            None => selections.push(Selection { names: vec![name], only_hooks: true, ..Selection::new(of, scope) }),
        }
    }
    let group = |selection: Selection| Selection { names: without_repeats(selection.names), ..selection }.into();
    Ok(selections.into_iter().map(group).flat_map(divided).collect())
}

fn leftovers_among(objects: &[Object<'_>], step: &Step<'_>, context: &Context<'_>) -> Result<Vec<Leftover>> {
    let all = objects.iter().filter(|object| is_leftover(object, step.common.include_kept));
    let (unnamed, named): (Vec<&Object<'_>>, _) = all.partition(|object| object.name.is_empty());
    for object in unnamed {
        let (kind, prefix) = (object.kind, object.node.at("metadata.generateName").str());
        let message = format!(
            "the hook {kind} {prefix:?} gets its name in the cluster, so this step leaves it. \
             Give it a `delete` step, or the policy hook-succeeded"
        );
        context.warn(step.node, message);
    }
    let (release, namespace) = (context.release().to_string(), context.namespace().to_string());
    named.into_iter().map(|object| Leftover::of(object, &context.types, &release, &namespace)).collect()
}
