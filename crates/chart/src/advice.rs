//! Warnings about mismatches between a config and its chart.

use kube::{helm::Hook, types::SYSTEM_NAMESPACES};
use spec::{
    config::{
        Expression, Teardown,
        step::{Action, Step},
        teardown::{AppliedBy, ExistingHooks},
    },
    resolve::Context,
};
use yaml::{Node, Tree};

use super::{Files, Install, Render, helper_scope};

const SCHEMA_PATH: &str = "values.schema.json";

pub fn warn(config: &Teardown<'_>, context: &Context<'_>, files: &Files, install: Install<'_>, render: Render<'_>) {
    let values = files.parsed("values.yaml").and_then(Result::ok);
    let values = values.as_ref().and_then(|tree| tree.roots().next());
    warn_of_keys_without_effect(config, context);
    warn_of_unknown_names(config, context, files, values);
    warn_of_globals(config, context, files);
    warn_of_strict_schema(config, context, files, install, render);
    warn_of_from_input(config, context, || render(files, install).ok(), install);
    warn_of_literal_namespaces(config, context, || render(files, install).ok(), install);
}

fn warn_of_keys_without_effect(config: &Teardown<'_>, context: &Context<'_>) {
    let (mode, fullname) = (config.node.get("existingHooks"), config.node.at("release.fullname"));
    let remedy = match config.spec.existing_hooks {
        ExistingHooks::Remove => Some("`krm-teardown adopt` replaces the hand-written hooks"),
        ExistingHooks::Fix => Some("`krm-teardown lint --fix` mends the hand-written hooks"),
        ExistingHooks::FixAll => Some("`krm-teardown lint --fix --unsafe-fixes` mends the hand-written hooks"),
        ExistingHooks::Check | ExistingHooks::Ignore => None,
    };
    if let Some(remedy) = remedy.filter(|_| mode.exists()) {
        let word = mode.str();
        context.warn(
            mode,
            format!("`chart` changes no other template, so `existingHooks: {word}` has no effect; {remedy}"),
        );
    }
    if fullname.exists() {
        context.warn(fullname, "in a chart $(fullname) is the chart's own helper, so this has no effect");
    }
}

/// Warns of values and helpers that the chart lacks. A misspelt `when` would turn its step off for ever, and a misspelt
/// `unless` would never turn it off.
fn warn_of_unknown_names(config: &Teardown<'_>, context: &Context<'_>, files: &Files, values: Option<Node<'_>>) {
    for variable in &helper_scope::used_variables(&context.variables) {
        let fault = match variable {
            // The value's default may be in the subchart's own values.yaml.
            Expression::Value(path) if files.has_subchart_for(path) => continue,
            Expression::Value(path) if !values.is_some_and(|values| values.at(path).exists()) => {
                "is not in values.yaml; give it a default there"
            }
            Expression::Include(name) if !files.has_helper(name) => "names a helper that the chart does not define",
            _ => continue,
        };
        let step = config.all_steps().map(|step| step.node).find(|keys| keys.mentions(&variable.to_string()));
        context.warn(step.unwrap_or(config.node), format!("{variable} {fault}"));
    }
}

/// The first key under `global` in `values.yaml` that the hooks would read with `globals: true`.
pub fn global_key(files: &Files) -> Option<&'static str> {
    let values = files.parsed("values.yaml")?.ok()?;
    let global = values.roots().next()?.get("global");
    ["imageRegistry", "imagePullSecrets", "teardown"].into_iter().find(|key| global.get(key).exists())
}

fn warn_of_globals(config: &Teardown<'_>, context: &Context<'_>, files: &Files) {
    if let Some(key) = global_key(files).filter(|_| config.spec.globals.is_none()) {
        let message =
            format!("values.yaml has global.{key}, which the hooks do not follow; set `globals` to true or false");
        context.warn(config.node.key().unwrap_or(config.node), message);
    }
}

/// Warns if the chart's schema forbids the value `teardown`. A schema has many ways to forbid a key, so this renders
/// with and without the key, and compares Helm's errors.
fn warn_of_strict_schema(
    config: &Teardown<'_>,
    context: &Context<'_>,
    files: &Files,
    install: Install<'_>,
    render: Render<'_>,
) {
    if !files.files.contains_key(SCHEMA_PATH) {
        return;
    }
    let mut without_templates = files.clone();
    without_templates.files.retain(|path, _| !path.contains("templates/"));
    let helm_error =
        |set: &[String]| Some(format!("{:#}", render(&without_templates, Install { set, ..install }).err()?));
    let places = [("teardown", "its top", true), ("global.teardown", "`global`", config.spec.globals == Some(true))];
    for (key, place, _) in places.into_iter().filter(|(_, _, is_read)| *is_read) {
        let mentions = |error: Option<String>| error.map_or(0, |text| text.matches("teardown").count());
        let with_key = helm_error(&[format!("{key}.enabled=true")]);
        if with_key.is_some() && mentions(with_key) > mentions(helm_error(&[])) {
            let message = format!(
                "{SCHEMA_PATH} forbids the value `{key}`, so nobody can set the hooks' image or turn them off. \
                 Add to the \"properties\" of {place}: \"teardown\": {{\"type\": \"object\"}}"
            );
            context.warn(config.node.key().unwrap_or(config.node), message);
        }
    }
}

/// In a chart, `fromInput` finds its objects only when the Job runs, and in one namespace. If the chart renders, this
/// warns of the objects that the step would miss.
fn warn_of_from_input(
    config: &Teardown<'_>,
    context: &Context<'_>,
    render: impl FnOnce() -> Option<Tree>,
    install: Install<'_>,
) {
    let is_from_input = |step: &&Step<'_>| step.is_from_input();
    let only_waits = |step: &&Step<'_>| matches!(step.action, Action::WaitAbsent(..));
    for step in config.post_delete.iter().filter(|step| is_from_input(step) && !only_waits(step)) {
        context.warn(
            step.node.get("fromInput"),
            "Helm deletes the release's own objects before postDelete; use preDelete",
        );
    }
    let steps: Vec<_> = config.pre_delete.iter().filter(is_from_input).collect();
    for step in
        steps.iter().filter(|step| config.spec.applied_by == Some(AppliedBy::Kubectl) && step.common.cluster.is_none())
    {
        context.warn(
            step.node.get("fromInput"),
            "in a chart this finds only what Helm or Argo CD has applied, so the Job will fail; use `names` or a `selector`",
        );
    }
    let rendered: Vec<Tree> = (!steps.is_empty()).then(render).flatten().into_iter().collect();
    let Some(objects) = kube::objects(&rendered).ok().filter(|_| !rendered.is_empty()) else { return };
    for step in steps {
        let kind = step.objects().map_or("", |(kind, _)| kind);
        let mut of_kind = objects.iter().filter(|object| object.kind == kind && Hook::of(object).is_none()).peekable();
        let has_step_with_namespace = config.pre_delete.iter().any(|other| {
            other.name == step.name && other.objects().is_some_and(|(_, objects)| objects.namespace.is_some())
        });
        if of_kind.peek().is_none() {
            context.warn(step.node.get("fromInput"), format!("with these values the chart has no {kind}"));
        } else if let Some(missed) = of_kind.find(|object| {
            !has_step_with_namespace && object.namespace.is_some_and(|namespace| namespace != install.namespace)
        }) {
            context.warn(
                step.node.get("fromInput"),
                format!("{} is in another namespace; give it a step with that `namespace`", missed.title()),
            );
        }
    }
}

/// A step needs a Role in its namespace, so Helm cannot run its Job wherever that namespace is absent. A namespace in
/// which the chart has objects was at least there for the install.
fn warn_of_literal_namespaces(
    config: &Teardown<'_>,
    context: &Context<'_>,
    render: impl FnOnce() -> Option<Tree>,
    install: Install<'_>,
) {
    let is_doubtful = |namespace: &Node<'_>| {
        namespace
            .text()
            .is_some_and(|name| !name.contains("$(") && !SYSTEM_NAMESPACES.contains(&name) && name != install.namespace)
    };
    let local_steps = config.all_steps().filter(|step| step.common.cluster.is_none());
    let literals: Vec<Node<'_>> = local_steps.map(|step| step.node.get("namespace")).filter(is_doubtful).collect();
    if literals.is_empty() {
        return;
    }
    let Some(rendered) = render() else { return };
    let Ok(objects) = kube::objects(std::slice::from_ref(&rendered)) else { return };
    for literal in literals {
        let name = literal.str();
        if !objects.iter().any(|it| it.namespace == Some(name) || (it.is("", "Namespace") && it.name == name)) {
            let message = format!(
                "the chart does not make the namespace {name}, and the uninstall fails in every cluster that lacks it; \
                 use `allNamespaces` with `fieldSelector: metadata.namespace={name}`, or a variable"
            );
            context.warn(literal, message);
        }
    }
}
