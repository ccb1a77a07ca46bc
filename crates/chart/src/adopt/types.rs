//! Resolves the type name in a script. kubectl asks the cluster for the type, but a config has to state it.

use kube::types::{Origin, Type, usual_plural};
use lint::{
    call::Call,
    model::{HookRun, Model},
};

use super::refusal::TranslationResult;

/// The type of the call's objects, and its API version.
pub fn resolve<'t>(model: &Model<'_, 't>, runner: &HookRun<'t>, call: &Call<'t>) -> TranslationResult<(Type, String)> {
    let of = match &call.request.of {
        guess if guess.origin == Origin::Guessed => identified(model, runner, guess)?,
        known => known.clone(),
    };
    let of = Type { namespaced: is_namespaced(model, runner, call, &of).unwrap_or(true), ..of };
    let of_a_definition = model.find("CustomResourceDefinition", &of.qualified(), "").find_map(|definition| {
        let served =
            definition.node.at("spec.versions").items().find(|version| version.get("served").as_bool() != Some(false));
        Some(format!("{}/{}", of.group, served?.get("name").text()?))
    });
    let of_an_object = || {
        model
            .objects
            .iter()
            .find(|entry| entry.is(&of.group, &of.kind))
            .map(|entry| entry.node.get("apiVersion").str().to_owned())
    };
    // With no evidence of the version, use the most common one.
    let api_version = of_a_definition.or_else(of_an_object).unwrap_or_else(|| match of.group.as_str() {
        "" => "v1".to_owned(),
        group if of.kind == "HelmRelease" => format!("{group}/v2"),
        group => format!("{group}/v1"),
    });
    Ok((of, api_version))
}

/// Completes a guessed type from the chart's own objects of that type, and from the rules of the hook's roles.
fn identified<'t>(model: &Model<'_, 't>, runner: &HookRun<'t>, guess: &Type) -> TranslationResult<Type> {
    let word = &guess.kind;
    let is_in_group = |group: &str| group.contains('.') && (guess.group.is_empty() || group == guess.group);
    let is_meant = |kind: &str| kind.eq_ignore_ascii_case(word) || usual_plural(kind) == guess.plural;
    let object = model.objects.iter().find(|entry| is_in_group(entry.group) && is_meant(entry.kind));
    let mut granted = Vec::new();
    for grant in &runner.grants {
        let rules = grant.rules.iter().filter(|rule| rule.get("resources").strs().any(|plural| plural == guess.plural));
        let groups = rules.flat_map(|rule| rule.get("apiGroups").strs()).filter(|group| is_in_group(group));
        granted.extend(groups);
    }
    let written = Some(guess.group.as_str()).filter(|group| !group.is_empty());
    let only_granted = granted.first().copied().filter(|first| granted.iter().all(|group| group == first));
    let Some(group) = written.or(object.map(|object| object.group)).or(only_granted) else {
        return Err(format!(
            "neither the chart nor the hook's roles tell which API group `{word}` is in; add the group to the word"
        ));
    };
    let kind = object.map_or_else(|| kind_for(word, &guess.plural), |object| object.kind.to_owned());
    Ok(Type { plural: guess.plural.clone(), ..Type::guessed(group, &kind) })
}

/// Whether a type that nothing defines is namespaced, if the chart or the hook shows that. `of` is the type of `call`.
pub fn is_namespaced<'t>(model: &Model<'_, 't>, runner: &HookRun<'t>, call: &Call<'t>, of: &Type) -> Option<bool> {
    if of.origin != Origin::Guessed {
        return Some(of.namespaced);
    }
    if call.client != "kubectl" {
        return call.request.namespace.as_ref().map(|namespace| !namespace.is_empty());
    }
    let states_namespace = |other: &Call<'t>| {
        let flags = other.arguments();
        other.request.of.is_same_as(&call.request.of)
            && (flags.value("namespace").is_some()
                || flags.is_on("all-namespaces")
                || other.request.namespace.is_some())
    };
    let mut in_roles = runner.grants.iter().filter(|grant| grant.namespace.is_some());
    let is_in_role = in_roles.any(|grant| grant.rules_naming(of, &["delete", "patch", "list", "get"]).next().is_some());
    let is_given_namespace = runner.trace.calls.iter().any(states_namespace)
        || model.objects.iter().any(|object| object.is(&of.group, &of.kind) && object.namespace.is_some());
    // A namespace is ignored for a type that has none, so charts often give one to a ClusterIssuer too.
    let sounds_cluster_wide = of.kind.len() > "Cluster".len() && of.kind.starts_with("Cluster");
    (is_in_role || (is_given_namespace && !sounds_cluster_wide)).then_some(true)
}

/// The kind for a type name. Letters after the first may have the wrong case, which a step ignores.
fn kind_for(word: &str, plural: &str) -> String {
    let stem = |ending: &str| word.get(..word.len().checked_sub(ending.len())?).filter(|_| word.ends_with(ending));
    let singulars = [
        Some(word.to_owned()),
        stem("ies").map(|stem| format!("{stem}y")),
        stem("s").map(str::to_owned),
        stem("es").map(str::to_owned),
    ];
    let singular = singulars
        .into_iter()
        .flatten()
        .find(|singular| usual_plural(singular) == plural)
        .unwrap_or_else(|| word.to_owned());
    let mut letters = singular.chars();
    letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect()
}
