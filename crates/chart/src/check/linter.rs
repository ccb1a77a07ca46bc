//! Linting and fixing one chart.

use std::{cell::Cell, path::Path};

use anyhow::{Result, ensure};
use lint::{
    Safety, Settings, Severity, file_findings,
    report::{Diagnostic, Excerpt},
    rules,
};
use spec::config::{self, Overrides, repository::SETTINGS_FILE, teardown::AppliedBy};
use yaml::{Tree, words};

use super::outcome::{CheckedChart, FileFix, record_error};
use crate::{
    CONFIG_PATH, Files, Install, Render, TEMPLATE_PATH,
    adopt::{self, Adoption},
    config_faults::{self, Review, Staleness},
    hook_signs,
    repair::ChartFixer,
    template_checks,
};

/// A hook with many conditions takes `adopt` over a hundred. A line of advice is not worth that wait.
const MAX_RENDERINGS_FOR_ADVICE: usize = 14;

pub struct ChartLinter<'a> {
    /// The chart's path, as the user wrote it.
    pub shown: &'a str,
    pub render: Render<'a>,
    /// The release and namespace that the flags or the repository's settings give.
    pub names: Overrides<'a>,
    /// Overrides the config's `appliedBy`.
    pub applied_by: Option<AppliedBy>,
    /// As in [`Settings::levels`].
    pub levels: &'a [(&'static str, Option<Severity>)],
    /// Which fixes to make, if any.
    pub allowed: Option<Safety>,
    /// The fixes will be shown and not written, so the findings are those of the unchanged files.
    pub is_dry_run: bool,
    /// Whether the file that is shown under this name is neither reported nor fixed.
    pub is_excluded: &'a dyn Fn(&str) -> bool,
    /// The paths within the chart of files that are reported, but must not be fixed.
    pub barred: &'a [String],
    /// If set, `adopt` is tried, to see whether it would end any findings. That takes many renderings.
    pub adoption_advice: Option<AdoptionAdvice<'a>>,
}

pub struct AdoptionAdvice<'a> {
    /// Whether `adopt` would be allowed to write these changes.
    pub can_write: &'a dyn Fn(&Adoption) -> bool,
    /// The user gave flags that change the rendering, and must repeat them for `adopt`.
    pub has_flags: bool,
}

impl ChartLinter<'_> {
    /// Adds to `checked`, which keeps the findings about the config even if the chart then fails to render.
    pub fn lint(&self, files: &mut Files, checked: &mut CheckedChart) -> Result<()> {
        let levels = Settings { levels: self.levels, ..Settings::default() };
        files.read_metadata(self.shown)?;
        if files.is_library {
            return Ok(());
        }
        let config = files.parsed(CONFIG_PATH).and_then(Result::ok);
        let config = config.as_ref().and_then(|file| config_faults::teardown_in(file).ok());
        let config = config.as_deref().filter(|config| config::release::check_literals(config).is_ok());
        let names = config.map_or(self.names, |config| self.names.or_of_config(config));
        let install = Install::from(names);
        let Self { render, is_excluded, .. } = *self;
        let Review { faults, staleness } = config_faults::in_chart(files, install, render);
        for (path, error) in faults.into_iter().filter(|(_, error)| !is_excluded(&error.file)) {
            let text = hook_signs::text_of(&files.files[&path].bytes);
            let finding =
                file_findings::bad_config(&error, Excerpt::of_line(&error.file, &text, error.line.unwrap_or(1)));
            record_error(finding, error.into(), levels, &mut checked.results, &mut checked.errors);
        }
        let applied_by = self.applied_by.or_else(|| config?.spec.applied_by);
        let settings = install.lint_settings(Settings { applied_by, ..levels });
        let fixer = ChartFixer { install, settings, render, is_excluded, barred: self.barred };
        let repair = fixer.repair(files, self.allowed)?;
        let change = |path: &String, new: &[u8]| {
            let old = &files.files[path];
            FileFix { path: path.clone(), shown: old.shown.clone(), old: old.bytes.to_vec(), new: new.to_vec() }
        };
        let changed = repair.files.files.iter().filter(|(path, file)| file.bytes != files.files[*path].bytes);
        checked.changes = changed.map(|(path, file)| change(path, &file.bytes)).collect();
        checked.refused = repair.refused.iter().map(|(path, new)| change(path, new)).collect();
        // The report describes the files as they will be on disk.
        let (left, mut results) = if self.is_dry_run && !checked.changes.is_empty() {
            (&*files, fixer.repair(files, None)?.results)
        } else {
            (&repair.files, repair.results)
        };
        let unrendered_hooks = unrendered_hooks(files, &repair.rendered, staleness).into_iter();
        let unrendered_hooks = unrendered_hooks.filter(|finding| !is_excluded(&finding.primary.file));
        let advice = self.adoption_advice(left, names, &results.diagnostics);
        results.diagnostics.extend(unrendered_hooks.filter_map(|finding| file_findings::at_its_level(finding, levels)));
        results.advice.extend(advice);
        checked.results.extend(results);
        Ok(())
    }

    /// Recommends `adopt` if it would replace hooks that have warnings or errors.
    fn adoption_advice(&self, files: &Files, names: Overrides<'_>, findings: &[Diagnostic]) -> Option<String> {
        let advice = self.adoption_advice.as_ref()?;
        let is_in_own_template = |finding: &&Diagnostic| {
            let path = Path::new(&finding.primary.file);
            let path = path.strip_prefix(self.shown).unwrap_or(path);
            path.starts_with("templates") && path != Path::new(TEMPLATE_PATH)
        };
        let serious =
            || findings.iter().filter(|finding| finding.severity >= Severity::Warning).filter(is_in_own_template);
        serious().next()?;
        template_checks::check_has_room(files, self.shown).ok()?;
        let renderings = Cell::new(0);
        let render = |files: &Files, install: Install<'_>| {
            renderings.set(renderings.get() + 1);
            ensure!(renderings.get() <= MAX_RENDERINGS_FOR_ADVICE, "too many renderings");
            (self.render)(files, install)
        };
        let adoption = adopt::adopt(files, names, &render).ok().filter(advice.can_write);
        let adoption = adoption.filter(|_| renderings.get() <= MAX_RENDERINGS_FOR_ADVICE)?;
        let is_replaced =
            |finding: &&Diagnostic| adoption.removed.contains(&format!("{} {:?}", finding.kind, finding.name));
        let replaced = serious().filter(is_replaced).count();
        let flags = if advice.has_flags { ", with the same flags," } else { "" };
        (replaced > 0).then(|| {
            format!(
                "`krm-teardown adopt {}`{flags} would replace {}, and with that end {} above",
                words::shown_command(&[self.shown.to_owned()]),
                words::count(adoption.adopted.len(), "hand-written hook"),
                words::count(replaced, "finding"),
            )
        })
    }
}

/// Findings about hooks that are in the chart's files, but are missing or out of date in its rendering.
fn unrendered_hooks(files: &Files, rendered: &Tree, staleness: Option<Staleness>) -> Vec<Diagnostic> {
    let at = |path: &str, line: usize| {
        let file = &files.files[path];
        Excerpt::of_line(&file.shown, &hook_signs::text_of(&file.bytes), line)
    };
    let stale = staleness.map(|Staleness { path, message, severity }| {
        let help =
            if path == CONFIG_PATH { "run `krm-teardown chart`" } else { "restore the config, or delete this file" };
        Diagnostic { severity, ..file_findings::of_file(&rules::STALE_HOOK, message, at(path, 1), help.to_owned()) }
    });
    let switched_off = hook_signs::not_rendered(files, &rendered.text).into_iter().map(|(path, line)| {
        let message = "this delete hook was not checked: these values do not turn it on".to_owned();
        let help = format!("give the values or API versions that do, with flags or in {SETTINGS_FILE}");
        file_findings::of_file(&rules::NOT_ANALYSED, message, at(&path, line), help)
    });
    stale.into_iter().chain(switched_off).collect()
}
