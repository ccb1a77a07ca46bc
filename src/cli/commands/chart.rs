//! The `chart` command.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use anyhow::{Result, bail};
use chart::{
    CONFIG_PATH, Files, Install, TEMPLATE_PATH, config_faults,
    generated::{self, Generated, Outdated, has_library_with_fixed_files},
    template_checks::{check_library, check_not_hidden, lost_config},
};
use krm::Notice;
use lint::{Finding, Severity};
use spec::config::{Teardown, release, repository::SETTINGS_FILE};
use yaml::words;

use crate::cli::{
    args, chart_files, diff,
    helm::Helm,
    host::Host,
    inputs, output,
    repository::SettingsCache,
    search::search,
    setup::ChartSetup,
    writer::{self, FileChange},
};

/// One bad chart does not stop the others.
pub fn run(arguments: &args::ChartArgs, host: &dyn Host) -> u8 {
    let exit_code = |result: Result<u8>| result.inspect_err(|error| output::report(host, error)).unwrap_or(2);
    let mut seen = HashSet::new();
    let mut update_all = |path: &PathBuf| {
        let new = charts_for(host, path, arguments)?.into_iter().filter(|folder| seen.insert(folder.clone()));
        Ok(new.map(|folder| exit_code(update(&folder, arguments, host))).max().unwrap_or(0))
    };
    arguments.folders.iter().map(&mut update_all).map(exit_code).max().unwrap_or(0)
}

fn charts_for(host: &dyn Host, path: &Path, arguments: &args::ChartArgs) -> Result<Vec<PathBuf>> {
    let shown = inputs::shown(path);
    if chart_files::is_chart(host, path) {
        return Ok(vec![path.to_owned()]);
    }
    if inputs::is_folder(host, path)? {
        return charts_below(host, path);
    }
    if inputs::has_extension(path, &["tgz", "gz"]) {
        bail!("{shown}: an archive cannot be changed; name the chart's folder, or check the archive with `lint`");
    }
    // pre-commit passes the files that changed, most of which belong to no chart with a config.
    let is_among_others = arguments.folders.len() > 1 || host.variable("PRE_COMMIT").is_some();
    match chart_files::enclosing_chart(host, path) {
        Some(folder) if inputs::exists(host, &folder.join(CONFIG_PATH)) => return Ok(vec![folder]),
        Some(folder) if has_template(host, &folder) => {
            host.print_error(&format!("warning: {}\n", words::one_line(&lost_config(&inputs::shown(&folder)))));
        }
        // Its `pod` and `lock` are in every chart's template.
        None if path.ends_with(SETTINGS_FILE) => return configured_charts(host, &inputs::folder_of(path)),
        None if !is_among_others => bail!("{shown}: not a chart, nor a file in one"),
        _ => {}
    }
    Ok(Vec::new())
}

fn charts_below(host: &dyn Host, folder: &Path) -> Result<Vec<PathBuf>> {
    let charts = configured_charts(host, folder)?;
    if charts.is_empty() {
        bail!(
            "{}: not a chart: it has no Chart.yaml, and no chart below it has a {CONFIG_PATH}",
            inputs::shown(folder)
        );
    }
    Ok(charts)
}

/// The charts and subcharts below `folder` that have a config or a generated template, and are not excluded.
fn configured_charts(host: &dyn Host, folder: &Path) -> Result<Vec<PathBuf>> {
    let settings = SettingsCache::new(host);
    let start = settings.locate(folder)?;
    let is_excluded = |path: &Path| settings.excludes_below(&start, folder, path);
    let found = search(host, folder, &is_excluded)?;
    found.failures.into_iter().next().map_or(Ok(()), Err)?;
    let is_configured = |chart: &PathBuf| {
        chart_files::is_chart(host, chart)
            && (inputs::exists(host, &chart.join(CONFIG_PATH)) || has_template(host, chart))
    };
    Ok(found.subcharts.into_iter().chain(found.paths).filter(is_configured).collect())
}

fn has_template(host: &dyn Host, folder: &Path) -> bool {
    inputs::read(host, &folder.join(TEMPLATE_PATH))
        .is_ok_and(|bytes| chart::is_generated(&String::from_utf8_lossy(&bytes)))
}

fn update(folder: &Path, arguments: &args::ChartArgs, host: &dyn Host) -> Result<u8> {
    let shown = inputs::shown(folder);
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
    let files = setup.read_chart(host, folder)?;
    if files.is_library {
        bail!(
            "{}: Helm never renders a library chart's hooks; put {CONFIG_PATH} in the chart that is installed",
            helm.shown
        );
    }
    check_not_hidden(&files, &helm.shown)?;
    release::check_literals(&config)?;
    let library = arguments.library.as_ref().or(setup.library.as_ref());
    let library_files = library.map(|library| read_library(host, library, &files, &helm.shown)).transpose()?;
    let in_library = library_files.as_ref().map(generated::outdated_in_library).transpose()?;
    let Some(generated) = generate_and_lint(&config, &files, &helm)? else { return Ok(1) };
    let in_chart = generated.outdated(&files, library.is_some())?;

    // The library comes first, since the chart's template needs its files.
    let of_library = library.map(PathBuf::as_path).zip(library_files.as_ref()).zip(in_library);
    let mut changes = Vec::new();
    for ((folder, files), outdated) in of_library.into_iter().chain([((folder, &files), in_chart)]) {
        for file in outdated {
            if arguments.check {
                show(host, &folder.join(&file.path), &file)?;
            }
            changes.push(FileChange::in_chart(folder, files, &file.path, file.new.as_ref().map(String::as_bytes)));
        }
    }
    if !arguments.check {
        writer::write(host, &changes)?;
        for FileChange { path, new, .. } in &changes {
            let verb = if new.is_some() { "wrote" } else { "removed" };
            host.print_error(&format!("{verb} {}\n", words::one_line(&inputs::shown(path))));
        }
    }
    if library.is_some() && !has_library_with_fixed_files(&chart_files::read_chart(host, folder)?) {
        let shown = words::one_line(&helm.shown);
        host.print_error(&format!(
            "note: run `helm dependency update {shown}`, so that the chart gets the library's files\n"
        ));
    }
    Ok((arguments.check && !changes.is_empty()).into())
}

fn read_library(host: &dyn Host, library: &Path, chart: &Files, chart_shown: &str) -> Result<Files> {
    let shown = inputs::shown(library);
    if !chart_files::is_chart(host, library) {
        bail!("{shown}: not a library chart: it has no Chart.yaml");
    }
    let files = chart_files::read_chart(host, library)?;
    check_library(chart, chart_shown, &files, &shown)?;
    Ok(files)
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
