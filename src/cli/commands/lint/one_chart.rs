//! Reading one chart and handing it to the linter.

use std::path::Path;

use anyhow::Result;
use chart::{
    Files,
    adopt::Adoption,
    check::{self, AdoptionAdvice, ChartLinter, CheckedChart},
    helm::CannotRunHelm,
    hook_signs,
};
use lint::{Settings, report::Format};

use crate::cli::{args, chart_files, commands::adopt, helm::Helm, host::Host, inputs, subjects::FoundChart};

/// Fails only if helm cannot be run: a fault of the chart is a finding. `barred` holds the paths within the chart of
/// files that must not be fixed.
pub fn check(
    host: &dyn Host,
    arguments: &args::LintArgs,
    chart: &FoundChart,
    is_among_several: bool,
    barred: &[String],
) -> Result<CheckedChart> {
    let helm = Helm { host, setup: &chart.setup, shown: inputs::shown(&chart.path) };
    let levels = &chart.setup.levels;
    let is_excluded = |file: &str| {
        let file = Path::new(file);
        chart.located.excludes(file.strip_prefix(&helm.shown).unwrap_or(file))
            || host.canonical(file).is_ok_and(|real| chart.located.excludes(&real))
    };
    let can_write = |adoption: &Adoption| adopt::check_stays_inside(host, &chart.path, adoption).is_ok();
    // Trying `adopt` takes too many renderings for a whole repository.
    let tries_adopt =
        !is_among_several && arguments.format == Format::Text && host.is_folder(&chart.path).unwrap_or(false);
    let linter = ChartLinter {
        shown: &helm.shown,
        render: &|files, install| helm.render(files, install),
        names: chart.setup.names(None),
        applied_by: arguments.subjects.applied_by,
        levels,
        allowed: arguments.allowed(),
        is_dry_run: arguments.diff,
        is_excluded: &is_excluded,
        barred,
        adoption_advice: tries_adopt
            .then(|| AdoptionAdvice { can_write: &can_write, has_flags: arguments.subjects.has_chart_flags() }),
    };

    let mut checked = CheckedChart::default();
    let (files, error): (Option<Files>, _) = match chart_files::read_files(host, &chart.path) {
        Err(error) => (None, error),
        Ok(mut files) => {
            files.repository_settings = chart.setup.settings_file.clone();
            if linter.allowed.is_some() {
                let real = |path: &String| Some((path.clone(), host.canonical(&chart.path.join(path)).ok()?));
                checked.real_paths = files.files.keys().filter_map(real).collect();
            }
            match linter.lint(&mut files, &mut checked) {
                Ok(()) => return Ok(checked),
                Err(error) if error.is::<CannotRunHelm>() => return Err(error),
                Err(error) => (Some(files), error),
            }
        }
    };
    let values = chart.setup.texts(host);
    let has_no_hook = files.as_ref().zip(values).is_some_and(|(files, values)| !hook_signs::in_chart(files, &values));
    let finding = check::not_rendered(&helm.shown, files.as_ref(), &error, is_among_several && has_no_hook);
    let settings = Settings { levels, ..Settings::default() };
    check::record_error(finding, error, settings, &mut checked.results, &mut checked.errors);
    Ok(checked)
}
