//! Linting one chart. Nothing here prints or writes, so that charts can be checked at the same time.

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
};

use anyhow::Result;
use chart::{
    CONFIG_PATH, Files, Install, TEMPLATE_PATH, adopt, config_faults,
    config_faults::{Review, Staleness},
    hook_signs,
    repair::Mender,
};
use lint::{
    Settings, Severity,
    report::{Diagnostic, Excerpt, Format, Results},
    rules,
};
use spec::{
    config,
    config::{Overrides, repository::SETTINGS_FILE},
};
use yaml::{Tree, words};

use super::unchecked;
use crate::cli::{
    Host, args, chart_files,
    commands::adopt as adopt_command,
    helm::{CannotRunHelm, Helm},
    inputs,
    subjects::Chart,
};

#[derive(Default)]
pub struct Checked {
    pub results: Results,
    pub changes: Vec<Change>,
    /// Fixes with which the chart renders to more than was meant.
    pub refused: Vec<Change>,
    /// What the findings that give exit code 2 say on standard error.
    pub errors: Vec<anyhow::Error>,
    /// With fixes, each file's real path by its path within the chart.
    pub real_paths: HashMap<String, PathBuf>,
}

pub struct Change {
    /// Within the chart.
    pub path: String,
    pub shown: String,
    pub old: Vec<u8>,
    pub new: Vec<u8>,
}

pub struct Checker<'a> {
    pub arguments: &'a args::Lint,
    pub host: &'a dyn Host,
    pub chart: &'a Chart,
    pub is_among_several: bool,
    /// The paths within the chart of files that must not be mended.
    pub barred: &'a [String],
}

impl Checker<'_> {
    /// It fails only where no chart is at fault.
    pub fn check(&self) -> Result<Checked> {
        let (levels, mut checked, mut files) = (self.chart.located.levels(), Checked::default(), None);
        let settings = Settings { levels: &levels, ..Settings::default() };
        let outcome = chart_files::read_files(self.host, &self.chart.path)
            .and_then(|read| self.lint(files.insert(read), settings, &mut checked));
        match outcome {
            Err(error) if error.is::<CannotRunHelm>() => return Err(error),
            Err(error) => {
                let values = self.chart.setup.texts(self.host);
                let has_no_hook =
                    files.as_ref().zip(values).is_some_and(|(files, values)| !hook_signs::in_chart(files, &values));
                let finding = unchecked::not_rendered(
                    &self.chart.path,
                    files.as_ref(),
                    &error,
                    self.is_among_several && has_no_hook,
                );
                unchecked::add(finding, error, settings, &mut checked.results, &mut checked.errors);
            }
            Ok(()) => {}
        }
        Ok(checked)
    }

    fn lint(&self, files: &mut Files, levels: Settings<'_>, checked: &mut Checked) -> Result<()> {
        let helm = Helm { host: self.host, setup: &self.chart.setup, shown: inputs::shown(&self.chart.path) };
        if self.arguments.allowed().is_some() {
            let real = |path: &String| Some((path.clone(), self.host.canonical(&self.chart.path.join(path)).ok()?));
            checked.real_paths = files.files.keys().filter_map(real).collect();
        }
        files.read_metadata(&helm.shown)?;
        if files.is_library {
            return Ok(());
        }
        let config = files.parsed(CONFIG_PATH).and_then(Result::ok);
        let config = config.as_ref().and_then(|file| config_faults::teardown_in(file).ok());
        let config = config.as_deref().filter(|config| config::release::check_literals(config).is_ok());
        let names = self.chart.setup.names(config);
        let install = Install::from(names);
        let render = |files: &Files, install: Install<'_>| helm.render(files, install);
        let is_excluded = |file: &str| {
            let file = Path::new(file);
            self.chart.located.excludes(file.strip_prefix(&helm.shown).unwrap_or(file))
                || self.host.canonical(file).is_ok_and(|real| self.chart.located.excludes(&real))
        };
        let Review { faults, staleness } = config_faults::in_chart(files, install, &render);
        for (path, error) in faults.into_iter().filter(|(_, error)| !is_excluded(&error.file)) {
            let text = hook_signs::text_of(&files.files[&path].bytes);
            let finding = unchecked::bad_config(&error, Excerpt::of_line(&error.file, &text, error.line.unwrap_or(1)));
            unchecked::add(finding, error.into(), levels, &mut checked.results, &mut checked.errors);
        }
        let rendered_as = Overrides { release: Some(install.release), namespace: Some(install.namespace) };
        let settings = Settings { levels: levels.levels, ..self.arguments.subjects.settings_of(rendered_as, config) };
        let mender = Mender { install, settings, render: &render, is_excluded: &is_excluded, barred: self.barred };
        let repair = mender.repair(files, self.arguments.allowed())?;
        let change = |path: &String, new: &[u8]| {
            let old = &files.files[path];
            Change { path: path.clone(), shown: old.shown.clone(), old: old.bytes.to_vec(), new: new.to_vec() }
        };
        let changed = repair.files.files.iter().filter(|(path, file)| file.bytes != files.files[*path].bytes);
        checked.changes = changed.map(|(path, file)| change(path, &file.bytes)).collect();
        checked.refused = repair.refused.iter().map(|(path, new)| change(path, new)).collect();
        // The report is about the files as they are left.
        let (left, mut results) = if self.arguments.diff && !checked.changes.is_empty() {
            (&*files, mender.repair(files, None)?.results)
        } else {
            (&repair.files, repair.results)
        };
        let remarks = remarks(files, &repair.rendered, staleness).into_iter();
        let remarks = remarks.filter(|finding| !is_excluded(&finding.primary.file));
        let advice = self.adoption_advice(left, names, &helm, &results.diagnostics);
        results.diagnostics.extend(remarks.filter_map(|finding| unchecked::at_its_level(finding, levels)));
        results.advice.extend(advice);
        checked.results.extend(results);
        Ok(())
    }

    /// Only a trial of `adopt` can tell, and that takes too many renderings for a whole repository.
    fn adoption_advice(
        &self,
        files: &Files,
        names: Overrides<'_>,
        helm: &Helm<'_>,
        findings: &[Diagnostic],
    ) -> Option<String> {
        let is_in_own_template = |finding: &&Diagnostic| {
            let path = Path::new(&finding.primary.file);
            let path = path.strip_prefix(&helm.shown).unwrap_or(path);
            path.starts_with("templates") && path != Path::new(TEMPLATE_PATH)
        };
        let serious =
            || findings.iter().filter(|finding| finding.severity >= Severity::Warning).filter(is_in_own_template);
        if self.is_among_several
            || self.arguments.format != Format::Text
            || serious().next().is_none()
            || !inputs::is_folder(self.host, &self.chart.path).ok()?
        {
            return None;
        }
        adopt_command::check_has_room(files, &helm.shown).ok()?;
        let adoption = adopt::adopt(files, names, &|files, install| helm.render(files, install)).ok()?;
        adopt_command::check_stays_inside(self.host, &self.chart.path, &adoption).ok()?;
        let is_replaced =
            |finding: &&Diagnostic| adoption.removed.contains(&format!("{} {:?}", finding.kind, finding.name));
        let replaced = serious().filter(is_replaced).count();
        let flags = if self.arguments.subjects.has_chart_flags() { ", with the same flags," } else { "" };
        (replaced > 0).then(|| {
            format!(
                "`krm-teardown adopt {}`{flags} would replace {}, and with that end {} above",
                words::shown_command(std::slice::from_ref(&helm.shown)),
                words::count(adoption.adopted.len(), "hand-written hook"),
                words::count(replaced, "finding"),
            )
        })
    }
}

/// The hooks that the chart's files hold, but its rendering lacks or has in an older form.
fn remarks(files: &Files, rendered: &Tree, staleness: Option<Staleness>) -> Vec<Diagnostic> {
    let at = |path: &str, line: usize| {
        let file = &files.files[path];
        Excerpt::of_line(&file.shown, &hook_signs::text_of(&file.bytes), line)
    };
    let stale = staleness.map(|(path, message)| {
        let help =
            if path == CONFIG_PATH { "run `krm-teardown chart`" } else { "restore the config, or delete this file" };
        unchecked::of_file(&rules::STALE_HOOK, message, at(path, 1), help.to_owned())
    });
    let switched_off = hook_signs::not_rendered(files, &rendered.text).into_iter().map(|(path, line)| {
        let message = "this delete hook was not checked: these values do not turn it on".to_owned();
        let help = format!("give the values or API versions that do, with flags or in {SETTINGS_FILE}");
        unchecked::of_file(&rules::NOT_ANALYSED, message, at(&path, line), help)
    });
    stale.into_iter().chain(switched_off).collect()
}
