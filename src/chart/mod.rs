//! Helm charts: the template that holds the hooks, and reading what a chart renders to.

mod files;
mod go;
mod leftovers;
pub mod propose;
pub mod repair;
pub mod source_map;
mod template;
mod template_lines;

pub use files::Files;
pub use template::{TEMPLATE_PATH, is_generated};

use anyhow::Context as _;

use crate::{
    config::{Overrides, Teardown, teardown, variables::Variables},
    error::Error,
    generate::{Context, Input, steps},
    kube::{
        self,
        helm::Hook,
        types::{Origin, Types, group_of},
    },
    yaml::Tree,
};

/// `helm template` on a chart's files.
pub type Render<'a> = &'a dyn Fn(&Files, Install<'_>) -> anyhow::Result<Tree>;

const NEEDS_DEFINITIONS: &str =
    "a kind's plural and scope come from the chart's CRDs, unless its step sets both `resource` and `clusterScoped`";

/// What a chart is rendered as.
#[derive(Clone, Copy)]
pub struct Install<'a> {
    pub release: &'a str,
    pub namespace: &'a str,
}

impl<'a> From<Overrides<'a>> for Install<'a> {
    /// With `helm template`'s own defaults.
    fn from(given: Overrides<'a>) -> Self {
        Self { release: given.release.unwrap_or("release-name"), namespace: given.namespace.unwrap_or("default") }
    }
}

/// The text of `templates/teardown.yaml`, and warnings. The chart is rendered only if the config needs it.
pub fn write_template(
    config: &Teardown<'_>,
    files: &Files,
    install: Install<'_>,
    render: Render<'_>,
) -> anyhow::Result<(String, Vec<Error>)> {
    let mut files = files.clone();
    files.remove(TEMPLATE_PATH);
    let leftovers_step = config.all_steps().find(|step| step.kind.name == steps::DELETE_HOOK_LEFTOVERS.name);
    let (types, leftovers) = match leftovers_step {
        Some(step) => leftovers::find(config, step, &files, install, render)?,
        None if needs_definitions(config) => {
            (Types::new(&kube::objects(&[render(&files, install).context(NEEDS_DEFINITIONS)?])?), Vec::new())
        }
        None => (Types::default(), Vec::new()),
    };
    let mut variables = Variables::placeholders();
    if !files.has_fullname_helper() {
        variables.fullname = None;
    }
    let context = Context::new(config, variables, Input::Chart { leftovers }, types)?;
    warn_of_from_input(config, &context, || render(&files, install).ok(), install);
    Ok((template::write(config, &context, &files.name)?, context.warnings.take()))
}

/// In a chart `fromInput` looks at run time, in one namespace. A rendering, if one can be had, shows what it would miss.
fn warn_of_from_input(
    config: &Teardown<'_>,
    context: &Context<'_>,
    render: impl FnOnce() -> Option<Tree>,
    install: Install<'_>,
) {
    for step in config.post_delete.iter().filter(|step| step.options.from_input) {
        context.warn(
            step.node.get("fromInput"),
            "Helm deletes the release's own objects before postDelete; use preDelete",
        );
    }
    let steps: Vec<_> = config.pre_delete.iter().filter(|step| step.options.from_input).collect();
    let rendered: Vec<Tree> = (!steps.is_empty()).then(render).flatten().into_iter().collect();
    let Some(objects) = kube::objects(&rendered).ok().filter(|_| !rendered.is_empty()) else { return };
    for step in steps {
        let kind = step.options.kind.as_deref().unwrap_or(if step.kind.name == steps::DELETE_DATA_VOLUMES.name {
            "DataVolume"
        } else {
            "HelmRelease"
        });
        let mut own = objects.iter().filter(|object| object.kind == kind && Hook::of(object).is_none()).peekable();
        let has_other_steps = config
            .pre_delete
            .iter()
            .any(|other| other.kind.name == step.kind.name && other.options.namespace.is_some());
        if own.peek().is_none() {
            context.warn(step.node.get("fromInput"), format!("with these values the chart has no {kind}"));
        } else if let Some(missed) =
            own.find(|object| !has_other_steps && object.namespace.is_some_and(|own| own != install.namespace))
        {
            context.warn(
                step.node.get("fromInput"),
                format!("{} is in another namespace; give it a step with that `namespace`", missed.title()),
            );
        }
    }
}

/// Whether a type's plural or scope has to come from the chart's CRDs.
fn needs_definitions(config: &Teardown<'_>) -> bool {
    let is_unknown =
        |api_version: &str, kind: &str| Types::default().of(group_of(api_version), kind).origin == Origin::Guessed;
    let owner_needs = |owner: &teardown::Owner| {
        is_unknown(&owner.api_version, &owner.kind) && (owner.resource.is_none() || owner.cluster_scoped.is_none())
    };
    config.spec.owner.as_ref().is_some_and(owner_needs)
        || config.all_steps().map(|step| &step.options).any(|options| {
            options
                .api_version
                .as_ref()
                .zip(options.kind.as_ref())
                .is_some_and(|(version, kind)| is_unknown(version, kind))
                && (options.resource.is_none() || options.cluster_scoped.is_none())
        })
}
