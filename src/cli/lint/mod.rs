//! The `lint` command.

mod chart;
mod unchecked;

use anyhow::Result;

use self::chart::{Change, Checked, Checker};
use super::{
    Host, Stream, args, diff, inputs,
    parallel::for_each_chart,
    subjects::{Chart, Exclusions, Subjects},
};
use crate::{
    chart::config_faults,
    config, kube,
    lint::{
        Safety, Settings,
        repair::{Manifests, repair},
    },
    report::{Diagnostic, Excerpt, Format, Results},
    words, yaml,
};

struct Run<'a> {
    arguments: &'a args::Lint,
    host: &'a dyn Host,
    results: Results,
    /// With `--diff`, or where a fix was refused.
    has_patch: bool,
    /// The causes of the findings that give exit code 2.
    errors: Vec<anyhow::Error>,
}

pub fn run(arguments: &args::Lint, host: &dyn Host) -> Result<u8> {
    let mut subjects = Subjects::read(&arguments.subjects, Exclusions::Apply, host)?;
    let mut run = Run { arguments, host, results: Results::default(), has_patch: false, errors: Vec::new() };
    let mut failures = std::mem::take(&mut subjects.failures);
    run.configs(&mut subjects)?;
    run.manifests(&subjects)?;
    let checked_charts = run.charts(&subjects.charts, &mut failures);
    failures.iter().for_each(|failure| super::report(host, failure));
    if !failures.is_empty()
        && checked_charts == 0
        && subjects.manifests.is_empty()
        && run.results.diagnostics.is_empty()
    {
        return Ok(2);
    }
    run.results
        .diagnostics
        .extend(failures.iter().filter_map(|failure| failure.downcast_ref()).map(unchecked::broken_file));
    let stdout_is_taken = arguments.diff || (arguments.fix && arguments.subjects.reads_stdin());
    let in_colour = !stdout_is_taken && host.is_terminal(Stream::Output) && host.variable("NO_COLOR").is_none();
    let report = run.results.format(arguments.format, in_colour);
    if stdout_is_taken {
        host.print_error(&report);
    } else {
        super::print(host, &report)?;
    }
    // A report that goes to a file or a program would leave exit code 2 without a reason.
    if arguments.format != Format::Text || !(stdout_is_taken || host.is_terminal(Stream::Output)) {
        run.errors.iter().for_each(|error| super::report(host, error));
    }
    let fails =
        run.has_patch || run.results.diagnostics.iter().any(|diagnostic| diagnostic.severity >= arguments.fail_on);
    Ok(if failures.is_empty() && run.errors.is_empty() { fails.into() } else { 2 })
}

impl args::Lint {
    fn allowed(&self) -> Option<Safety> {
        let safety = if self.unsafe_fixes { Safety::Unsafe } else { Safety::Safe };
        (self.fix || self.diff).then_some(safety)
    }
}

impl Run<'_> {
    /// Those outside charts.
    fn configs(&mut self, subjects: &mut Subjects) -> Result<()> {
        let mut faults = std::mem::take(&mut subjects.bad_configs);
        let (objects, levels) = (kube::objects(&subjects.manifests)?, subjects.levels());
        for config in objects.iter().filter(|object| config::is_meant_as_config(object.node)) {
            if let Err(error) = config_faults::among_manifests(config.node, &objects) {
                let excerpt = Excerpt::of_line(&error.file, &config.node.tree.text, error.line.unwrap_or(1));
                faults.push((error, excerpt));
            }
        }
        let settings = Settings { levels: &levels, ..Settings::default() };
        for (error, excerpt) in faults {
            let finding = unchecked::bad_config(&error, excerpt);
            unchecked::add(finding, error.into(), settings, &mut self.results, &mut self.errors);
        }
        Ok(())
    }

    fn patch(&mut self, shown: &str, old: &str, new: &str) -> String {
        self.has_patch = true;
        diff::unified(shown, old, new, self.host)
    }

    fn manifests(&mut self, subjects: &Subjects) -> Result<()> {
        let (mut results, mut is_first_round) = (Results::default(), true);
        let (writes, levels) = (!self.arguments.diff, subjects.levels());
        let repaired = repair(
            Manifests::new(&subjects.manifests, |_| true),
            Settings { levels: &levels, ..self.arguments.subjects.settings() },
            self.arguments.allowed(),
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

    /// Tells how many have left a result. A fault in one does not hide the findings of the others.
    fn charts(&mut self, charts: &[Chart], failures: &mut Vec<anyhow::Error>) -> usize {
        let (arguments, is_among_several) = (self.arguments, charts.len() > 1);
        let check = |host: &dyn Host, chart: &Chart| Checker { arguments, host, chart, is_among_several }.check();
        let (mut done, mut without_helm) = (0, None);
        for (chart, mut checked) in charts.iter().zip(for_each_chart(self.host, charts, check)) {
            // Charts can share a template, and then an earlier one's fixes may have changed it.
            let is_stale = |change: &Change| {
                inputs::read(self.host, &chart.path.join(&change.path)).is_ok_and(|now| now != change.old)
            };
            if checked.as_ref().is_ok_and(|checked| checked.changes.iter().any(is_stale)) {
                checked = check(self.host, chart);
            }
            match checked.map(|checked| self.finish(chart, checked)) {
                Ok(Ok(())) => done += 1,
                Ok(Err(failure)) => failures.push(failure),
                Err(failure) => without_helm = without_helm.or(Some(failure)),
            }
        }
        failures.extend(without_helm);
        done
    }

    fn finish(&mut self, chart: &Chart, checked: Checked) -> Result<()> {
        for change in &checked.refused {
            let (shown, patch) = (words::one_line(&change.shown), diff::printable(&self.patch_of(change)?));
            self.host.print_error(&format!("{shown} is left as it was: with this patch, the chart renders to more than the intended change\n{patch}"));
        }
        for change in &checked.changes {
            if self.arguments.diff {
                super::print(self.host, &self.patch_of(change)?)?;
            } else {
                inputs::write(self.host, &chart.path.join(&change.path), &change.new)?;
            }
        }
        self.results.extend(checked.results);
        self.errors.extend(checked.errors);
        Ok(())
    }

    fn patch_of(&mut self, change: &Change) -> Result<String> {
        let text = |bytes: &[u8]| yaml::decode(&change.shown, bytes.to_vec()).map(|(text, _)| text);
        Ok(self.patch(&change.shown, &text(&change.old)?, &text(&change.new)?))
    }
}
