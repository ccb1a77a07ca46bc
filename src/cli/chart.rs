//! The `chart` command.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::{Host, args, diff, helm::Helm, inputs};
use crate::{
    chart::{self, CONFIG_PATH, Files, Install, TEMPLATE_PATH},
    config::{Config, Overrides, Teardown, release},
    krm::Notice,
    lint::{Finding, Severity},
    words, yaml,
};

/// One bad chart does not stop the others.
pub fn run(arguments: &args::Chart, host: &dyn Host) -> u8 {
    let mut seen: Vec<PathBuf> = Vec::new();
    let mut update_once = |path: &PathBuf| match chart_for(host, path)? {
        Some(folder) if !seen.contains(&folder) => {
            seen.push(folder.clone());
            update(&folder, arguments, host)
        }
        _ => Ok(0),
    };
    let exit_code = |result: Result<u8>| result.inspect_err(|error| super::report(host, error)).unwrap_or(2);
    arguments.folders.iter().map(&mut update_once).map(exit_code).max().unwrap_or(0)
}

/// pre-commit passes the files that changed, most of which belong to no chart with a config.
fn chart_for(host: &dyn Host, path: &Path) -> Result<Option<PathBuf>> {
    if inputs::is_folder(host, path)? {
        return Ok(Some(path.to_owned()));
    }
    Ok(inputs::enclosing_chart(host, path).filter(|folder| {
        let has_config = inputs::exists(host, &folder.join(CONFIG_PATH));
        if !has_config && has_template(host, folder) {
            host.print_error(&format!("warning: {}\n", words::one_line(&lost_config(&inputs::shown(folder)))));
        }
        has_config
    }))
}

pub fn lost_config(shown: &str) -> String {
    format!(
        "{shown}: the chart has no {CONFIG_PATH}, but the hooks in {TEMPLATE_PATH} still run; restore the one or delete the other"
    )
}

fn has_template(host: &dyn Host, folder: &Path) -> bool {
    inputs::read(host, &folder.join(TEMPLATE_PATH))
        .is_ok_and(|bytes| chart::is_generated(&String::from_utf8_lossy(&bytes)))
}

pub fn check_not_hidden(files: &Files, shown: &str) -> Result<()> {
    if files.ignores(TEMPLATE_PATH) {
        bail!("{shown}: .helmignore hides {TEMPLATE_PATH} from Helm; to hide only the config, write `/{CONFIG_PATH}`");
    }
    Ok(())
}

/// The template does not depend on these, but some charts render only under certain names.
pub fn release_to_render<'a>(given: Overrides<'a>, config: &'a Teardown<'_>) -> Overrides<'a> {
    let (written, is_literal) = (&config.spec.release, |text: &&str| !release::has_variable(text));
    Overrides {
        release: given.release.or(written.name.as_deref().filter(is_literal)),
        namespace: given.namespace.or(written.namespace.as_deref().filter(is_literal)),
    }
}

fn update(folder: &Path, arguments: &args::Chart, host: &dyn Host) -> Result<u8> {
    let shown = inputs::shown(folder);
    if !inputs::is_chart(host, folder) {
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
    let Config::Teardown(config) = Config::from_file(&config)? else {
        bail!("{}: `chart` takes a Teardown; a ReleaseJanitor is for `render` and the KRM function", config.name);
    };
    let helm = Helm { host, values: &arguments.values, shown };
    let files = inputs::read_chart(host, folder)?;
    check_not_hidden(&files, &helm.shown)?;
    let given = release_to_render(arguments.release.overrides(), &config);
    given.check()?;
    let render = |files: &Files, install: Install<'_>| helm.render(files, install);
    let (template, warnings) = chart::write_template(&config, &files, given.into(), &render)?;
    let mut notices: Vec<Notice> =
        warnings.into_iter().map(|warning| Notice::new(Severity::Warning, warning)).collect();
    let as_notice = |finding: &Finding<'_>| Notice::of_finding(finding, config.node);
    match chart::lint_template(&config, &template, &files, given.into(), &render, as_notice) {
        Ok(findings) => notices.extend(findings),
        // The template does not depend on the chart's values, so a chart that needs some still gets it.
        Err(error) => {
            // Helm 4 gives the reason on later lines, and after an empty one only advice.
            let error = format!("{error:#}");
            let cause = error.lines().map(str::trim).take_while(|line| !line.is_empty()).collect::<Vec<_>>().join(" ");
            let severity = if cause.contains(TEMPLATE_PATH) { Severity::Warning } else { Severity::Info };
            notices.push(Notice::new(severity, config.node.error(format!("the hooks were not linted: {cause}"))));
        }
    }
    notices.iter().for_each(|notice| host.print_error(&notice.to_string()));
    if notices.iter().any(|notice| notice.severity == Severity::Error) {
        return Ok(1);
    }

    let path = folder.join(TEMPLATE_PATH);
    let shown = inputs::shown(&path);
    let old = files.files.get(TEMPLATE_PATH).map(|file| yaml::decode(&shown, file.bytes.to_vec())).transpose()?;
    let suits_helm = old.as_ref().is_some_and(|(_, encoding)| encoding.is_utf8());
    let old = old.map(|(text, _)| text);
    if old.as_ref().is_some_and(|old| !chart::is_generated(old)) {
        bail!("{shown}: this file was not generated by krm-teardown, so it is left alone; rename or remove it");
    }
    // Git on Windows checks the template out with its own line ends.
    let old = old.unwrap_or_default();
    let new = template.replace('\n', yaml::newline_of(&old));
    if suits_helm && new.trim_end() == old.trim_end() {
        return Ok(0);
    }
    if arguments.check {
        super::print(host, &diff::unified(&shown, &old, &new, host))?;
        host.print_error(&format!("{} is out of date; run `krm-teardown chart`\n", words::one_line(&shown)));
        return Ok(1);
    }
    inputs::write(host, &path, new.as_bytes())?;
    host.print_error(&format!("wrote {}\n", words::one_line(&shown)));
    Ok(0)
}
