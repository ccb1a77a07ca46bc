//! Helm charts: the template that holds the hooks, and reading what a chart renders to.

mod files;
mod go;
mod leftovers;
pub mod propose;
pub mod repair;
mod scripts;
pub mod source_map;
mod template;
mod template_lines;

pub use files::Files;
pub use template::{TEMPLATE_PATH, is_generated};

use anyhow::Context as _;

use crate::{
    config::{
        Overrides, Teardown,
        step::{Action, Step},
        teardown::AppliedBy,
        type_name::TypeName,
        variables::Variables,
    },
    error::Error,
    generate::{Context, Input},
    kube::{self, helm::Hook, types::Types},
    lint::{self, Finding, Settings},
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
    let leftovers_step = config.all_steps().find(|step| matches!(step.action, Action::DeleteHookLeftovers));
    let (types, leftovers) = match leftovers_step {
        Some(step) => leftovers::find(config, step, &files, install, render)?,
        None if needs_definitions(config) => {
            (Types::new(&kube::objects(&[render(&files, install).context(NEEDS_DEFINITIONS)?])?), Vec::new())
        }
        None => (Types::default(), Vec::new()),
    };
    let variables = Variables::of_chart(files.has_fullname_helper());
    let context = Context::new(config, variables, Input::Chart { leftovers }, types)?;
    warn_of_from_input(config, &context, || render(&files, install).ok(), install);
    Ok((template::write(config, &context, &files.name)?, context.warnings.take()))
}

/// Lints the chart with this template in it, and gives `report` each finding about the generated hooks.
pub fn lint_template<T>(
    config: &Teardown<'_>,
    template: &str,
    files: &Files,
    install: Install<'_>,
    render: Render<'_>,
    report: impl Fn(&Finding<'_>) -> T,
) -> anyhow::Result<Vec<T>> {
    let mut files = files.clone();
    files.set(TEMPLATE_PATH, template.as_bytes());
    let rendered = [render(&files, install)?];
    let (release, namespace) = (Some(install.release), Some(install.namespace));
    let settings =
        Settings { release, namespace, applied_by: config.spec.applied_by.or(Some(AppliedBy::Helm)), config: None };
    let findings = lint::generated::findings(&kube::objects(&rendered)?, settings, config.spec.existing_hooks);
    Ok(findings.iter().map(report).collect())
}

/// In a chart, `fromInput` finds its objects only when the Job runs, and in one namespace. If the chart renders, this
/// warns of those that it would miss.
fn warn_of_from_input(
    config: &Teardown<'_>,
    context: &Context<'_>,
    render: impl FnOnce() -> Option<Tree>,
    install: Install<'_>,
) {
    let is_from_input = |step: &&Step<'_>| step.is_from_input();
    for step in config.post_delete.iter().filter(is_from_input) {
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
        let mut own = objects.iter().filter(|object| object.kind == kind && Hook::of(object).is_none()).peekable();
        let has_other_steps = config.pre_delete.iter().any(|other| {
            other.name == step.name && other.objects().is_some_and(|(_, objects)| objects.namespace.is_some())
        });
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
    config.all_steps().filter_map(Step::type_name).chain(&config.owner_type).any(TypeName::needs_definition)
}
