//! Helm charts: the template that holds the hooks, and reading what a chart renders to.

mod actions;
pub mod adopt;
mod advice;
pub mod check;
pub mod config_faults;
pub mod file_kind;
mod files;
mod given;
mod go;
pub mod helm;
pub mod helmignore;
pub mod hook_signs;
mod install;
mod leftovers;
pub mod propose;
mod release_samples;
mod render_failure;
pub mod repair;
mod scripts;
pub mod source_map;
mod template;
pub mod template_checks;
mod template_lines;
mod template_parts;
pub mod values_block;

use anyhow::Context as _;
pub use files::{CONFIG_PATH, Files};
use generate::{Context, Input};
pub use install::{Install, Render};
use kube::types::Types;
use lint::{Finding, Settings, Severity};
pub use render_failure::RenderFailure;
use spec::config::{
    Teardown,
    step::{Action, Step},
    teardown::{AppliedBy, ExistingHooks},
    type_name::TypeName,
    variables::Variables,
};
pub use template::{TEMPLATE_PATH, is_generated};
use yaml::error::Error;

const NEEDS_DEFINITIONS: &str =
    "a kind's plural and scope come from the chart's CRDs, unless its step sets both `resource` and `clusterScoped`";

/// The text of `templates/teardown.yaml`, and warnings. The chart is rendered only if the config needs it.
pub fn write_template(
    config: &Teardown<'_>,
    files: &Files,
    install: Install<'_>,
    render: Render<'_>,
) -> anyhow::Result<(String, Vec<Error>)> {
    let (template, context) = template_and_context(config, files, install, render)?;
    advice::warn(config, &context, &without_template(files), install, render);
    Ok((template, context.warnings.take()))
}

fn without_template(files: &Files) -> Files {
    let mut files = files.clone();
    files.remove(TEMPLATE_PATH);
    files
}

fn template_and_context(
    config: &Teardown<'_>,
    files: &Files,
    install: Install<'_>,
    render: Render<'_>,
) -> anyhow::Result<(String, Context<'static>)> {
    let files = without_template(files);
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
    Ok((template::write(config, &context, &files.name)?, context))
}

/// Lints the chart with this template in it, and gives `report` each finding about the generated hooks. Under
/// `existingHooks: check` it also gets those about the hand-written ones.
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
    let settings = Settings {
        release,
        namespace,
        applied_by: config.spec.applied_by.or(Some(AppliedBy::Helm)),
        ..Settings::default()
    };
    let objects = kube::objects(&rendered)?;
    let mut findings = lint::generated::findings(&objects, settings, config.spec.existing_hooks);
    if config.spec.existing_hooks == ExistingHooks::Check {
        let is_shown = |finding: &Finding<'_>| !finding.object.is_generated() && finding.severity >= Severity::Warning;
        findings.extend(lint::lint(&objects, settings).findings.into_iter().filter(is_shown));
    }
    Ok(findings.iter().map(report).collect())
}

/// Whether a type's plural or scope has to come from the chart's CRDs.
fn needs_definitions(config: &Teardown<'_>) -> bool {
    config.all_steps().filter_map(Step::type_name).chain(&config.owner_type).any(TypeName::needs_definition)
}
