//! The files that a chart's config generates, and how they differ from those that the chart has.

use anyhow::{Context as _, Result, bail};
use kube::types::Types;
use lint::{Finding, Settings, Severity};
use spec::{
    config::{
        Teardown,
        repository::{SETTINGS_FILE, SharedPod},
        step::{Action, Step},
        teardown::ExistingHooks,
        type_name::TypeName,
        variables::Variables,
    },
    resolve::{Context, Input, own_crds::OwnCrd},
};
use yaml::{Tree, error::Error};

use crate::{
    advice, claims_in_use, definitions,
    files::{CONFIG_PATH, Files, TEMPLATE_PATH},
    fixed::{self, is_generated},
    helper_scope,
    install::{Install, Render},
    leftovers, template,
};

const NEEDS_DEFINITIONS: &str =
    "a kind's plural and scope come from the chart's CRDs, unless its step sets both `resource` and `clusterScoped`";

/// What a config generates.
pub struct Generated {
    /// The text of `templates/teardown.yaml`.
    pub template: String,
    /// If not, the template is only a comment, and needs no fixed files.
    pub has_hooks: bool,
}

/// A generated file that is not as it should be.
pub struct Outdated {
    pub path: String,
    /// Empty if the chart lacks the file.
    pub old: String,
    /// `None` if the file must go.
    pub new: Option<String>,
}

/// With warnings. The chart is rendered only if the config needs that.
pub fn generate(
    config: &Teardown<'_>,
    files: &Files,
    install: Install<'_>,
    render: Render<'_>,
) -> Result<(Generated, Vec<Error>)> {
    let (generated, context) = generate_without_advice(config, files, install, render)?;
    advice::warn(config, &context, &without_template(files), install, render);
    Ok((generated, context.warnings.take()))
}

pub(crate) fn generate_without_advice(
    config: &Teardown<'_>,
    files: &Files,
    install: Install<'_>,
    render: Render<'_>,
) -> Result<(Generated, Context<'static>)> {
    let files = without_template(files);
    let leftovers_step = config.all_steps().find(|step| matches!(step.action, Action::DeleteHookLeftovers));
    let needs_definitions =
        config.all_steps().filter_map(Step::type_name).chain(&config.owner_type).any(TypeName::needs_definition);
    // A CRD also confirms a type's spelling, and tells a step on CRDs whose objects it may list.
    let uses_definition = |of: &TypeName| {
        of.gvk.kind == "CustomResourceDefinition" || Types::default().find(&of.gvk.group, &of.gvk.kind).is_none()
    };
    let crds_step = config.all_steps().find(|step| matches!(step.action, Action::DeleteUnusedCrds));
    let rendered = if crds_step.is_some() {
        Some(render(&files, install).context("deleteUnusedCRDs takes the CRDs from the rendered chart")?)
    } else if needs_definitions {
        Some(render(&files, install).context(NEEDS_DEFINITIONS)?)
    } else if config.all_steps().filter_map(Step::type_name).any(uses_definition) {
        render(&files, install).ok()
    } else {
        None
    };
    let objects = kube::objects(rendered.as_slice())?;
    let crds = crds_step.map_or(Ok(Vec::new()), |step| own_crds(step, &objects))?;
    let (types, leftovers) = match leftovers_step {
        Some(step) => leftovers::find(config, step, &files, install, render)?,
        None => (Types::new(&objects), Vec::new()),
    };
    // If a dependency that may have the helper is missing, `helper_scope::check` says so.
    let variables = Variables::of_chart(files.has_fullname_helper() || files.lacks_dependency(""));
    let definitions = definitions::for_paths(config, &files, || render(&files, install).ok());
    let mut context = Context::new(config, variables, Input::Chart { leftovers, crds, definitions }, types)?;
    if let Some((name, text)) = &files.repository_settings {
        for root in Tree::parse(name, text.clone())?.roots() {
            context.inherit(SharedPod::read(root, &context.variables)?);
        }
    }
    let (template, has_hooks) = template::write(config, &context, &files)?;
    helper_scope::check(config, &context.variables, &files)?;
    claims_in_use::check(config, &context, &files, install, render)?;
    Ok((Generated { template, has_hooks }, context))
}

/// A template without the step would look like one with it, so a chart that shows no CRD is an error.
fn own_crds(step: &Step<'_>, objects: &[kube::Object<'_>]) -> Result<Vec<OwnCrd>, Error> {
    let crds = OwnCrd::among(objects)?;
    if crds.is_empty() {
        return Err(step.node.error(format!(
            "with these values the chart has no CRD of its own; give the values that turn its CRDs on, with flags or \
             in {SETTINGS_FILE}. A subchart's CRDs take a config in that subchart"
        )));
    }
    Ok(crds)
}

fn without_template(files: &Files) -> Files {
    let mut files = files.clone();
    files.remove(TEMPLATE_PATH);
    files
}

impl Generated {
    /// What must change in the chart, in the order in which to change it. The chart has no fixed files of its own if
    /// `names_library`, or if a library chart in its `charts/` has them.
    pub fn outdated(&self, files: &Files, names_library: bool) -> Result<Vec<Outdated>> {
        let needs_fixed_files = self.has_hooks && !names_library && !has_library_with_fixed_files(files);
        let mut wanted = if needs_fixed_files { fixed::FILES.clone() } else { Vec::new() };
        wanted.push((TEMPLATE_PATH.to_owned(), self.template.clone()));
        outdated(files, &wanted)
    }

    /// The chart with the template and the fixed files in it.
    pub fn added_to(&self, files: &Files) -> Files {
        let mut files = files.clone();
        files.set(TEMPLATE_PATH, self.template.as_bytes());
        for (path, text) in fixed::FILES.iter() {
            files.set(path, text.as_bytes());
        }
        files
    }

    /// Lints the chart with these hooks in it, and gives `report` each finding about them. Under `existingHooks: check`
    /// it also gets the findings about hand-written hooks.
    pub fn lint<T>(
        &self,
        config: &Teardown<'_>,
        files: &Files,
        install: Install<'_>,
        render: Render<'_>,
        report: impl Fn(&Finding<'_>) -> T,
    ) -> Result<Vec<T>> {
        let rendered = [render(&self.added_to(files), install)?];
        let settings = install.lint_settings(Settings { applied_by: config.spec.applied_by, ..Settings::default() });
        let objects = kube::objects(&rendered)?;
        let mut findings = lint::generated::findings(&objects, settings, config.spec.existing_hooks);
        if config.spec.existing_hooks == ExistingHooks::Check {
            let is_shown =
                |finding: &Finding<'_>| !finding.object.is_generated() && finding.severity >= Severity::Warning;
            findings.extend(lint::lint(&objects, settings).findings.into_iter().filter(is_shown));
        }
        Ok(findings.iter().map(report).collect())
    }
}

/// The chart as it would be after `chart` had been run with this config.
pub fn with_config(config: &Teardown<'_>, files: &Files, install: Install<'_>, render: Render<'_>) -> Result<Files> {
    let mut files = generate_without_advice(config, files, install, render)?.0.added_to(files);
    files.set(CONFIG_PATH, config.node.tree.text.as_bytes());
    Ok(files)
}

/// What must change in a library chart that holds the fixed files for other charts.
pub fn outdated_in_library(library: &Files) -> Result<Vec<Outdated>> {
    outdated(library, &fixed::FILES)
}

/// Whether Helm finds this version's fixed files in a library that the chart depends on.
pub fn has_library_with_fixed_files(files: &Files) -> bool {
    libraries(files).any(|library| outdated_in_library(&library).is_ok_and(|outdated| outdated.is_empty()))
}

/// The name of a library that gives the chart its fixed files, and the path of one of them that is out of date.
pub(crate) fn stale_library(files: &Files) -> Option<(String, String)> {
    let has_fixed_files = |files: &Files| files.files.keys().any(|path| path.starts_with(fixed::PATH_PREFIX));
    if has_fixed_files(files) || has_library_with_fixed_files(files) {
        return None;
    }
    let library = libraries(files).find(has_fixed_files)?;
    let file = outdated_in_library(&library).ok()?.into_iter().next()?;
    Some((library.name, file.path))
}

/// The library charts in the chart's own `charts/`. A subchart's libraries do not count, since Helm drops them when
/// that subchart is turned off.
fn libraries(files: &Files) -> impl Iterator<Item = Files> {
    let direct = files.chart_folders().into_iter().filter(|folder| folder.matches('/').count() == 2);
    direct.filter_map(|folder| {
        let mut subchart = files.subchart(folder);
        (subchart.read_metadata(folder).is_ok() && subchart.is_library).then_some(subchart)
    })
}

fn outdated(files: &Files, wanted: &[(String, String)]) -> Result<Vec<Outdated>> {
    let mut outdated = Vec::new();
    for (path, text) in wanted {
        let Some(file) = files.files.get(path) else {
            outdated.push(Outdated { path: path.clone(), old: String::new(), new: Some(text.clone()) });
            continue;
        };
        let (old, encoding) = yaml::decode(&file.shown, file.bytes.to_vec())?;
        if !is_generated(&old) {
            bail!(
                "{}: this file was not generated by krm-teardown, so it is left alone; rename or remove it",
                file.shown
            );
        }
        // Git on Windows checks the file out with its own line ends.
        let new = text.replace('\n', yaml::newline_of(&old));
        if !encoding.is_utf8() || new.trim_end() != old.trim_end() {
            outdated.push(Outdated { path: path.clone(), old, new: Some(new) });
        }
    }
    for (path, file) in files.files.iter().filter(|(path, _)| path.starts_with(fixed::PATH_PREFIX)) {
        let old = yaml::decode_lossy(&file.bytes).into_owned();
        if is_generated(&old) && wanted.iter().all(|(own, _)| own != path) {
            outdated.push(Outdated { path: path.clone(), old, new: None });
        }
    }
    Ok(outdated)
}
