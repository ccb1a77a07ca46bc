//! The `init` command.

use std::path::Path;

use anyhow::{Result, bail};
use chart::{
    CONFIG_PATH, Files, Install, TEMPLATE_PATH, propose,
    values_block::{self, BlockInsertion, VALUES_PATH},
};
use yaml::words;

use crate::cli::{args, chart_files, helm::Helm, host::Host, inputs, output, setup::ChartSetup};

pub fn run(arguments: &args::InitArgs, host: &dyn Host) -> Result<u8> {
    let shown = inputs::shown(&arguments.folder);
    if !inputs::is_folder(host, &arguments.folder)? {
        bail!("{shown}: not a chart's folder");
    }
    let setup = ChartSetup::find(host, &arguments.folder, &arguments.release, &arguments.values)?;
    let given = setup.names(None);
    let mut files = chart_files::read_chart(host, &arguments.folder)?;
    if files.files.get(TEMPLATE_PATH).is_some_and(|file| chart::is_generated(&String::from_utf8_lossy(&file.bytes))) {
        files.remove(TEMPLATE_PATH);
    }
    let helm = Helm { host, setup: &setup, shown: shown.clone() };
    let render = |files: &Files, install: Install<'_>| helm.render(files, install);
    let rendered = [render(&files, given.into())?];
    let say = |text: String| host.print_error(&(words::one_line(&text) + "\n"));
    let objects = kube::objects(&rendered)?;
    let hooks = propose::files_with_hooks(&files, &objects);
    if !hooks.is_empty() {
        let places = words::listed(&hooks);
        say(format!(
            "{shown} has hand-written delete hooks, in {places}; `krm-teardown adopt {shown}` turns them into steps"
        ));
    }
    let Some(config) = propose::config(&objects, &files, given, &render) else {
        let other = if hooks.is_empty() { "" } else { " other" };
        say(format!("no{other} need for a teardown was seen in {shown}. `init` looked for {}", propose::LOOKED_FOR));
        say(format!("it cannot see {}", propose::CANNOT_SEE));
        return Ok(0);
    };
    output::print(host, &config)?;
    let path = arguments.folder.join(CONFIG_PATH);
    if inputs::exists(host, &path) {
        say(format!("{} exists, and is left as it is", inputs::shown(&path)));
    } else {
        inputs::write(host, &path, config.as_bytes())?;
        say(format!("wrote {}; read it, then run `krm-teardown chart {shown}`", inputs::shown(&path)));
        if let Some(report) = add_values_block(host, &arguments.folder)? {
            say(report);
        }
    }
    Ok(0)
}

/// Adds the commented `teardown:` block to values.yaml, and returns what to tell the user.
fn add_values_block(host: &dyn Host, chart: &Path) -> Result<Option<String>> {
    let path = chart.join(VALUES_PATH);
    let shown = inputs::shown(&path);
    let mut values = Vec::new();
    if inputs::exists(host, &path) {
        if !host.canonical(&path)?.starts_with(host.canonical(chart)?) {
            return Ok(Some(format!("{shown} is a link to a file outside the chart, and is left as it is")));
        }
        values = inputs::read(host, &path)?;
    }
    Ok(match values_block::insert(&values) {
        BlockInsertion::Added(values) => {
            inputs::write(host, &path, &values)?;
            Some(format!("added a commented `teardown:` block to {shown}"))
        }
        BlockInsertion::AlreadyThere => None,
        BlockInsertion::DoesNotFit => {
            Some(format!("{shown} is not one YAML map in block style, so it gets no commented `teardown:` block"))
        }
    })
}
