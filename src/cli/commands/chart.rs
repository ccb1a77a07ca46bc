//! The `chart` command.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use chart::{
    CONFIG_PATH, Files, Install, TEMPLATE_PATH, config_faults,
    generated::{self, Generated, Outdated, has_library_with_fixed_files},
    template_checks::{check_library, check_not_hidden, lost_config},
};
use krm::Notice;
use lint::{Finding, Severity};
use spec::config::{Teardown, release};
use yaml::words;

use crate::cli::{args, chart_files, diff, helm::Helm, host::Host, inputs, output, setup::ChartSetup};

/// One bad chart does not stop the others.
pub fn run(arguments: &args::ChartArgs, host: &dyn Host) -> u8 {
    let mut seen: Vec<PathBuf> = Vec::new();
    let mut update_once = |path: &PathBuf| match chart_for(host, path)? {
        Some(folder) if !seen.contains(&folder) => {
            seen.push(folder.clone());
            update(&folder, arguments, host)
        }
        _ => Ok(0),
    };
    let exit_code = |result: Result<u8>| result.inspect_err(|error| output::report(host, error)).unwrap_or(2);
    arguments.folders.iter().map(&mut update_once).map(exit_code).max().unwrap_or(0)
}

/// pre-commit passes the files that changed, most of which belong to no chart with a config.
fn chart_for(host: &dyn Host, path: &Path) -> Result<Option<PathBuf>> {
    if inputs::is_folder(host, path)? {
        return Ok(Some(path.to_owned()));
    }
    Ok(chart_files::enclosing_chart(host, path).filter(|folder| {
        let has_config = inputs::exists(host, &folder.join(CONFIG_PATH));
        if !has_config && has_template(host, folder) {
            host.print_error(&format!("warning: {}\n", words::one_line(&lost_config(&inputs::shown(folder)))));
        }
        has_config
    }))
}

fn has_template(host: &dyn Host, folder: &Path) -> bool {
    inputs::read(host, &folder.join(TEMPLATE_PATH))
        .is_ok_and(|bytes| chart::is_generated(&String::from_utf8_lossy(&bytes)))
}

fn update(folder: &Path, arguments: &args::ChartArgs, host: &dyn Host) -> Result<u8> {
    let shown = inputs::shown(folder);
    if !chart_files::is_chart(host, folder) {
        bail!("{shown}: not a chart: it has no Chart.yaml");
    }
    if !inputs::exists(host, &folder.join(CONFIG_PATH)) {
        if has_template(host, folder) {
            bail!(lost_config(&shown));
        }
        bail!(
            "{shown}: the chart has no {CONFIG_PATH}; write one, or see whether `krm-teardown init` finds a need for one"
        );
    }
    let config = inputs::read_tree(host, &folder.join(CONFIG_PATH))?;
    let config = config_faults::teardown_in(&config)?;
    let setup = ChartSetup::find(host, folder, &arguments.release, &arguments.values)?;
    let helm = Helm { host, setup: &setup, shown };
    let files = chart_files::read_chart(host, folder)?;
    if files.is_library {
        bail!(
            "{}: Helm never renders a library chart's hooks; put {CONFIG_PATH} in the chart that is installed",
            helm.shown
        );
    }
    check_not_hidden(&files, &helm.shown)?;
    release::check_literals(&config)?;
    let library = arguments.library.as_ref().or(setup.library.as_ref());
    let in_library = library.map(|library| outdated_in_library(host, library, &files, &helm.shown)).transpose()?;
    let Some(generated) = generate_and_lint(&config, &files, &helm)? else { return Ok(1) };
    let in_chart = generated.outdated(&files, library.is_some())?;

    // The library comes first, since the chart's template needs its files.
    let mut changes: Vec<(PathBuf, Outdated)> = Vec::new();
    for (folder, outdated) in library.map(PathBuf::as_path).zip(in_library).into_iter().chain([(folder, in_chart)]) {
        changes.extend(outdated.into_iter().map(|file| (folder.join(&file.path), file)));
    }
    for (path, file) in &changes {
        if arguments.check { show(host, path, file)? } else { write(host, path, file)? }
    }
    if library.is_some() && !has_library_with_fixed_files(&chart_files::read_chart(host, folder)?) {
        let shown = words::one_line(&helm.shown);
        host.print_error(&format!(
            "note: run `helm dependency update {shown}`, so that the chart gets the library's files\n"
        ));
    }
    Ok((arguments.check && !changes.is_empty()).into())
}

fn outdated_in_library(host: &dyn Host, library: &Path, chart: &Files, chart_shown: &str) -> Result<Vec<Outdated>> {
    let shown = inputs::shown(library);
    if !chart_files::is_chart(host, library) {
        bail!("{shown}: not a library chart: it has no Chart.yaml");
    }
    let files = chart_files::read_chart(host, library)?;
    check_library(chart, chart_shown, &files, &shown)?;
    generated::outdated_in_library(&files)
}

/// Prints the warnings and findings. `None` if one of them is an error.
fn generate_and_lint(config: &Teardown<'_>, files: &Files, helm: &Helm<'_>) -> Result<Option<Generated>> {
    let install = helm.setup.names(Some(config)).into();
    let render = |files: &Files, install: Install<'_>| helm.render(files, install);
    let (generated, warnings) = generated::generate(config, files, install, &render)?;
    let mut notices: Vec<Notice> =
        warnings.into_iter().map(|warning| Notice::new(Severity::Warning, warning)).collect();
    let as_notice = |finding: &Finding<'_>| Notice::of_finding(finding, config.node);
    match generated.lint(config, files, install, &render, as_notice) {
        Ok(findings) => notices.extend(findings),
        // The template does not depend on the chart's values, so a chart that needs some still gets it.
        Err(error) => {
            // Helm 4 gives the reason on later lines, and after an empty line only advice.
            let error = format!("{error:#}");
            let cause = error.lines().map(str::trim).take_while(|line| !line.is_empty()).collect::<Vec<_>>().join(" ");
            let severity = if cause.contains(TEMPLATE_PATH) { Severity::Warning } else { Severity::Info };
            notices.push(Notice::new(severity, config.node.error(format!("the hooks were not linted: {cause}"))));
        }
    }
    notices.iter().for_each(|notice| helm.host.print_error(&notice.to_string()));
    Ok(notices.iter().all(|notice| notice.severity != Severity::Error).then_some(generated))
}

fn show(host: &dyn Host, path: &Path, file: &Outdated) -> Result<()> {
    let shown = inputs::shown(path);
    output::print(host, &diff::unified(&shown, &file.old, file.new.as_deref().unwrap_or(""), host))?;
    host.print_error(&format!("{} is out of date; run `krm-teardown chart`\n", words::one_line(&shown)));
    Ok(())
}

fn write(host: &dyn Host, path: &Path, file: &Outdated) -> Result<()> {
    let shown = words::one_line(&inputs::shown(path));
    match &file.new {
        Some(text) => inputs::write(host, path, text.as_bytes())?,
        None => host.remove(path).with_context(|| format!("{shown}: cannot remove it"))?,
    }
    host.print_error(&format!("{} {shown}\n", if file.new.is_some() { "wrote" } else { "removed" }));
    Ok(())
}
