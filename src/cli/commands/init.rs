//! The `init` command.

use std::path::Path;

use anyhow::Result;
use chart::{
    CONFIG_PATH, Files, Install, Render, TEMPLATE_PATH, adopt, propose,
    values_block::{self, BlockInsertion, VALUES_PATH},
};
use kube::Object;
use lint::{Settings, rules::CASCADE_DELETE};
use spec::config::{Overrides, repository::SETTINGS_FILE};
use yaml::words;

use crate::cli::{
    args,
    helm::Helm,
    host::Host,
    inputs, output,
    setup::ChartSetup,
    writer::{self, FileChange},
};

pub fn run(arguments: &args::InitArgs, host: &dyn Host) -> Result<u8> {
    let (chart, shown) = (&arguments.chart, inputs::shown(&arguments.chart));
    let is_archive = !inputs::is_folder(host, chart)?;
    let setup = ChartSetup::find(host, chart, &arguments.release, &arguments.values)?;
    let (given, stored) = (setup.names(None), setup.read_chart(host, chart)?);
    let mut files = stored.clone();
    if files.files.get(TEMPLATE_PATH).is_some_and(|file| chart::is_generated(&String::from_utf8_lossy(&file.bytes))) {
        files.remove(TEMPLATE_PATH);
    }
    let helm = Helm { host, setup: &setup, shown: shown.clone() };
    let render = |files: &Files, install: Install<'_>| helm.render(files, install);
    let rendered = [render(&files, given.into())?];
    let objects = kube::objects(&rendered)?;
    let folder = if is_archive { "DIR" } else { &shown };

    let mut remarks = Vec::from_iter(on_hand_written_hooks(&stored, &objects, given, &render, folder));
    let settings = Install::from(given).lint_settings(Settings { levels: &setup.levels, ..Settings::default() });
    for finding in lint::findings_of(&CASCADE_DELETE, &objects, settings) {
        remarks.push(format!("warning: {} [{}]; {}", finding.message, CASCADE_DELETE.name, finding.help));
    }
    if let Some(file) = propose::file_with_unrendered_crds(&files, &objects) {
        remarks.push(format!(
            "warning: {file} has a CRD that these values turn off, so no step is proposed for the chart's CRDs; give \
             the values that turn them on, best in {SETTINGS_FILE}"
        ));
    }
    let say = |text: String| host.print_error(&(words::one_line(&text) + "\n"));
    let other = if remarks.is_empty() { "" } else { " other" };
    remarks.into_iter().for_each(say);
    let Some(config) = propose::config(&objects, &files, given, &render) else {
        say(format!("no{other} need for a teardown was seen in {shown}. `init` looked for {}", propose::LOOKED_FOR));
        say(format!("it cannot see {}", propose::CANNOT_SEE));
        return Ok(0);
    };
    output::print(host, &config)?;
    let path = chart.join(CONFIG_PATH);
    if is_archive {
        say(format!("{shown} is an archive, so nothing is written; save this as {CONFIG_PATH} in the chart's source"));
    } else if inputs::exists(host, &path) {
        say(format!("{} exists, and is left as it is", inputs::shown(&path)));
    } else {
        let mut changes = vec![FileChange { path: path.clone(), old: None, new: Some(config.as_bytes().into()) }];
        let on_values = add_values_block(host, chart, &mut changes)?;
        writer::write(host, &changes)?;
        say(format!("wrote {}; read it, then run `krm-teardown chart {shown}`", inputs::shown(&path)));
        on_values.into_iter().for_each(say);
    }
    Ok(0)
}

/// `folder` is what the user would give to another command.
fn on_hand_written_hooks(
    files: &Files,
    objects: &[Object<'_>],
    given: Overrides<'_>,
    render: Render<'_>,
    folder: &str,
) -> Option<String> {
    let places = Some(propose::files_with_hooks(files, objects)).filter(|places| !places.is_empty())?;
    let counts = adopt::adopt(files, given, render).map(|adoption| (adoption.adopted.len(), adoption.staying.len()));
    let advice = match counts.unwrap_or_default() {
        (0, _) => format!("they cannot be turned into steps, but `krm-teardown lint {folder}` checks them"),
        (_, 0) => format!("`krm-teardown adopt {folder}` turns them into steps"),
        (some, others) => format!("`krm-teardown adopt {folder}` turns {some} of the {} into steps", some + others),
    };
    Some(format!("the chart has hand-written delete hooks, in {}; {advice}", words::listed(&places)))
}

/// Adds the change that gives values.yaml the commented `teardown:` block, and returns what to tell the user.
fn add_values_block(host: &dyn Host, chart: &Path, changes: &mut Vec<FileChange>) -> Result<Option<String>> {
    let path = chart.join(VALUES_PATH);
    let shown = inputs::shown(&path);
    let mut old = None;
    if inputs::exists(host, &path) {
        if !host.canonical(&path)?.starts_with(host.canonical(chart)?) {
            return Ok(Some(format!("{shown} is a link to a file outside the chart, and is left as it is")));
        }
        old = Some(inputs::read(host, &path)?);
    }
    Ok(match values_block::insert(old.as_deref().unwrap_or_default()) {
        BlockInsertion::Added(new) => {
            changes.push(FileChange { path, old: old.map(Into::into), new: Some(new.into()) });
            Some(format!("added a commented `teardown:` block to {shown}"))
        }
        BlockInsertion::AlreadyThere => None,
        BlockInsertion::DoesNotFit => {
            Some(format!("{shown} is not one YAML map in block style, so it gets no commented `teardown:` block"))
        }
    })
}
