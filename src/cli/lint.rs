//! The `lint` command.

use std::path::Path;

use anyhow::Result;

use super::{Host, Stream, args, diff, helm::Helm, inputs, subjects::Subjects};
use crate::{
    chart::{Files, Install, repair::Mender},
    lint::{
        Safety, Settings,
        repair::{Manifests, repair},
    },
    report::{Diagnostic, Excerpt, Results},
    words, yaml,
};

struct Run<'a> {
    arguments: &'a args::Lint,
    host: &'a dyn Host,
    results: Results,
    /// With `--diff`, or where a fix was refused.
    has_patch: bool,
}

pub fn run(arguments: &args::Lint, host: &dyn Host) -> Result<u8> {
    let subjects = Subjects::read(&arguments.subjects, host)?;
    let mut run = Run { arguments, host, results: Results::default(), has_patch: false };
    run.manifests(&subjects)?;
    // One chart that does not render must not hide the findings of the others.
    let failures = subjects
        .charts
        .iter()
        .filter_map(|chart| run.chart(chart).err())
        .inspect(|error| super::report(host, error))
        .count();
    if failures > 0 && failures == subjects.charts.len() && subjects.manifests.is_empty() {
        return Ok(2);
    }
    let stdout_is_taken = arguments.diff || (arguments.fix && subjects.sources.iter().any(|(path, _)| path.is_none()));
    let in_colour = !stdout_is_taken && host.is_terminal(Stream::Output) && host.variable("NO_COLOR").is_none();
    let report = run.results.format(arguments.format, in_colour);
    if stdout_is_taken {
        host.print_error(&report);
    } else {
        super::print(host, &report)?;
    }
    let fails =
        run.has_patch || run.results.diagnostics.iter().any(|diagnostic| diagnostic.severity >= arguments.fail_on);
    Ok(if failures > 0 { 2 } else { fails.into() })
}

impl Run<'_> {
    fn allowed(&self) -> Option<Safety> {
        let safety = if self.arguments.unsafe_fixes { Safety::Unsafe } else { Safety::Safe };
        (self.arguments.fix || self.arguments.diff).then_some(safety)
    }

    fn patch(&mut self, shown: &str, old: &str, new: &str) -> String {
        self.has_patch = true;
        diff::unified(shown, old, new, self.host)
    }

    fn manifests(&mut self, subjects: &Subjects) -> Result<()> {
        let (mut results, mut is_first_round) = (Results::default(), true);
        let writes = !self.arguments.diff;
        let repaired = repair(
            Manifests::new(&subjects.manifests, |_| true),
            self.arguments.subjects.settings(),
            self.allowed(),
            |_, report, mended| {
                // The report is about the files as they are left.
                let is_reported = if writes { mended.is_empty() } else { std::mem::take(&mut is_first_round) };
                if is_reported {
                    results.diagnostics =
                        report.findings.iter().map(|finding| Diagnostic::new(finding, &Excerpt::of)).collect();
                    results.counts = report.counts;
                }
                results.fixed.extend(
                    mended
                        .iter()
                        .filter(|_| writes)
                        .map(|(_, fix)| format!("{}: {}", fix.edits[0].0.tree.name, fix.title)),
                );
            },
        )?
        .repaired;
        self.results.extend(results);
        let new_trees = repaired.as_deref().unwrap_or(&subjects.manifests);
        for ((old, new), (path, encoding)) in subjects.manifests.iter().zip(new_trees).zip(&subjects.sources) {
            match path {
                None if writes && self.arguments.fix => super::print(self.host, &new.text)?,
                _ if repaired.is_none() || old.text == new.text => {}
                Some(path) if writes => inputs::write(self.host, path, &encoding.encode(&new.text))?,
                _ => super::print(self.host, &self.patch(&old.name, &old.text, &new.text))?,
            }
        }
        Ok(())
    }

    fn chart(&mut self, path: &Path) -> Result<()> {
        let files = inputs::read_chart(self.host, path)?;
        if files.is_library {
            return Ok(());
        }
        let (host, subjects, only_diff) = (self.host, &self.arguments.subjects, self.arguments.diff);
        let helm = Helm { host, values: &subjects.values, shown: inputs::shown(path) };
        let install = Install::from(subjects.release.overrides());
        let settings =
            Settings { release: Some(install.release), namespace: Some(install.namespace), ..subjects.settings() };
        let mender =
            Mender { install, settings, render: &|files: &Files, install: Install<'_>| helm.render(files, install) };
        let repair = mender.repair(&files, self.allowed())?;
        let mut patch_for = |name: &str, new: &[u8]| -> Result<String> {
            let old = &files.files[name];
            let text = |bytes: &[u8]| yaml::decode(&old.shown, bytes.to_vec()).map(|(text, _)| text);
            Ok(self.patch(&old.shown, &text(&old.bytes)?, &text(new)?))
        };
        let mut patches = String::new();
        for (name, new) in &repair.refused {
            let shown = words::one_line(&files.files[name].shown);
            let patch = diff::printable(&patch_for(name, new)?);
            host.print_error(&format!("{shown} is left as it was: with this patch, the chart renders to more than the intended change\n{patch}"));
        }
        let changed: Vec<_> =
            repair.files.files.iter().filter(|(name, file)| file.bytes != files.files[*name].bytes).collect();
        for (name, file) in changed.iter().filter(|_| only_diff) {
            patches += &patch_for(name, &file.bytes)?;
        }
        if only_diff {
            super::print(host, &patches)?;
            self.results.extend(if changed.is_empty() { repair.results } else { mender.repair(&files, None)?.results });
            return Ok(());
        }
        changed.iter().try_for_each(|(name, file)| inputs::write(host, &path.join(name), &file.bytes))?;
        self.results.extend(repair.results);
        Ok(())
    }
}
