//! The `lint` command.

mod one_chart;

use std::{collections::HashSet, path::PathBuf};

use anyhow::Result;
use chart::{
    check::{self, CheckedChart, FileFix},
    config_faults,
};
use lint::{
    Settings, file_findings,
    releases::{ManifestRelease, ManifestReleases},
    report::{Excerpt, Format, Results},
};
use spec::config;
use yaml::{Node, Tree, error::Error, words};

use crate::cli::{
    args, diff,
    host::{Host, Stream},
    inputs, kustomization, output,
    parallel::for_each_chart,
    subjects::{Exclusions, FoundChart, ManifestFile, Subjects},
    writer::{self, FileChange},
};

struct LintRun<'a> {
    arguments: &'a args::LintArgs,
    host: &'a dyn Host,
    results: Results,
    /// A patch was printed, because of `--diff` or because a fix was refused.
    has_patch: bool,
    /// The causes of the findings that give exit code 2.
    errors: Vec<anyhow::Error>,
    /// The real paths of the charts' files that were mended.
    mended: HashSet<PathBuf>,
}

pub fn run(arguments: &args::LintArgs, host: &dyn Host) -> Result<u8> {
    let Subjects { charts, manifests, sources, bad_configs, passed_over, mut failures, is_among_several } =
        Subjects::read(&arguments.subjects, Exclusions::Apply, host)?;
    let (results, errors, mended) = Default::default();
    let mut run = LintRun { arguments, host, results, has_patch: false, errors, mended };
    for (error, excerpt, located) in bad_configs {
        run.bad_config(error, excerpt, Settings { levels: &located.levels(), ..Settings::default() });
    }
    let releases = ManifestReleases::new(manifests, sources)?;
    let mut checked_releases = 0;
    releases.for_each(|release, context| match run.release(release, context) {
        Ok(()) => checked_releases += 1,
        Err(failure) => failures.push(failure),
    })?;
    let checked_charts = run.charts(&charts, is_among_several, &mut failures);
    failures.iter().for_each(|failure| output::report(host, failure));
    let has_no_result = checked_charts == 0 && checked_releases == 0 && run.results.diagnostics.is_empty();
    if !failures.is_empty() && has_no_result && arguments.format == Format::Text {
        return Ok(2);
    }
    for (why, help, located) in passed_over {
        let settings = Settings { levels: &located.levels(), ..Settings::default() };
        run.results.diagnostics.extend(file_findings::at_its_level(file_findings::passed_over(&why, help), settings));
    }
    run.results
        .diagnostics
        .extend(failures.iter().filter_map(|failure| failure.downcast_ref()).map(file_findings::broken_file));
    let stdout_is_taken = arguments.diff || (arguments.fix && arguments.subjects.reads_stdin());
    let in_colour = !stdout_is_taken && host.is_terminal(Stream::Output) && host.variable("NO_COLOR").is_none();
    let report = run.results.format(arguments.format, in_colour);
    if stdout_is_taken {
        host.print_error(&report);
    } else {
        output::print(host, &report)?;
    }
    // A report that goes to a file or a program would leave exit code 2 without a reason.
    if arguments.format != Format::Text || !(stdout_is_taken || host.is_terminal(Stream::Output)) {
        run.errors.iter().for_each(|error| output::report(host, error));
    }
    let fails =
        run.has_patch || run.results.diagnostics.iter().any(|diagnostic| diagnostic.severity >= arguments.fail_on);
    Ok(if failures.is_empty() && run.errors.is_empty() { fails.into() } else { 2 })
}

impl LintRun<'_> {
    fn bad_config(&mut self, error: Error, excerpt: Excerpt, settings: Settings<'_>) {
        let finding = file_findings::bad_config(&error, excerpt);
        check::record_error(finding, error.into(), settings, &mut self.results, &mut self.errors);
    }

    fn configs_under_generators(&mut self, release: &ManifestRelease<ManifestFile>, settings: Settings<'_>) {
        let is_teardown = |root: Node<'_>| config::is_config(root) && root.get("kind").str() == "Teardown";
        let files = release.manifests.iter().zip(&release.sources).filter(|(tree, _)| tree.roots().any(is_teardown));
        for path in files.filter_map(|(_, source)| source.path.as_ref()) {
            if let Some((error, excerpt)) = kustomization::listed_as_generator(self.host, path) {
                let finding = file_findings::under_generators(&error, excerpt);
                check::record_error(finding, error.into(), settings, &mut self.results, &mut self.errors);
            }
        }
    }

    fn patch(&mut self, shown: &str, old: &str, new: &str) -> String {
        self.has_patch = true;
        diff::unified(shown, old, new, self.host)
    }

    fn release(&mut self, release: &ManifestRelease<ManifestFile>, context: &[kube::Object<'_>]) -> Result<()> {
        let (writes, levels) = (!self.arguments.diff, release.sources[0].located.levels());
        let settings = Settings { levels: &levels, ..self.arguments.subjects.settings() };
        let objects = kube::objects(&release.manifests)?;
        for config in objects.iter().filter(|object| config::is_meant_as_config(object.node)) {
            if let Err(error) = config_faults::among_manifests(config.node, &objects) {
                let excerpt = Excerpt::of_line(&error.file, &config.node.tree.text, error.line.unwrap_or(1));
                self.bad_config(error, excerpt, settings);
            }
        }
        self.configs_under_generators(release, settings);
        let (results, repaired) = release.lint(context, settings, self.arguments.allowed(), writes)?;
        let new_trees = repaired.as_deref().unwrap_or(&release.manifests);
        let mut changes = Vec::new();
        for ((old, new), ManifestFile { path, encoding, .. }) in
            release.manifests.iter().zip(new_trees).zip(&release.sources)
        {
            let bytes = |tree: &Tree| Some(encoding.encode(&tree.text).into());
            match path {
                None if writes && self.arguments.fix => output::print(self.host, &new.text)?,
                _ if repaired.is_none() || old.text == new.text => {}
                Some(path) if writes => {
                    changes.push(FileChange { path: path.clone(), old: bytes(old), new: bytes(new) })
                }
                _ => output::print(self.host, &self.patch(&old.name, &old.text, &new.text))?,
            }
        }
        writer::write(self.host, &changes)?;
        self.results.extend(results);
        Ok(())
    }

    /// Lints the charts, and tells how many of them gave a result. A fault in one chart does not hide the findings of
    /// the others.
    fn charts(&mut self, charts: &[FoundChart], is_among_several: bool, failures: &mut Vec<anyhow::Error>) -> usize {
        let arguments = self.arguments;
        let check = |host: &dyn Host, chart: &FoundChart, barred: &[String]| {
            one_chart::check(host, arguments, chart, is_among_several, barred)
        };
        let mut all = for_each_chart(self.host, charts, |host, chart| check(host, chart, &[]));
        check::settle_shared_files(&mut all, |position, barred| check(self.host, &charts[position], barred));
        let (mut done, mut without_helm) = (0, None);
        for (chart, checked) in charts.iter().zip(all) {
            match checked.map(|checked| self.finish(chart, checked)) {
                Ok(Ok(())) => done += 1,
                Ok(Err(failure)) => failures.push(failure),
                Err(failure) => {
                    // The text report says once that helm is missing. A machine-readable report gets a finding for each
                    // chart.
                    let why = Error::in_file(&inputs::shown(&chart.path), "helm cannot be run");
                    let trace =
                        (arguments.format != Format::Text).then(|| file_findings::passed_over(&why, "install Helm"));
                    self.results.diagnostics.extend(trace);
                    without_helm = without_helm.or(Some(failure));
                }
            }
        }
        failures.extend(without_helm);
        done
    }

    fn finish(&mut self, chart: &FoundChart, mut checked: CheckedChart) -> Result<()> {
        for change in &checked.refused {
            let (shown, patch) = (words::one_line(&change.shown), diff::printable(&self.patch_of(change)?));
            self.host.print_error(&format!("{shown} is left as it was: with this patch, the chart renders to more than the intended change\n{patch}"));
        }
        let mut changes = Vec::new();
        for change in &checked.changes {
            if checked.real_paths.get(&change.path).is_some_and(|real| !self.mended.insert(real.clone())) {
                checked.results.fixed.retain(|title| !title.starts_with(&format!("{}: ", change.shown)));
            } else if self.arguments.diff {
                output::print(self.host, &self.patch_of(change)?)?;
            } else {
                let [old, new] = [&change.old, &change.new].map(|bytes| Some(bytes[..].into()));
                changes.push(FileChange { path: chart.path.join(&change.path), old, new });
            }
        }
        writer::write(self.host, &changes)?;
        self.results.extend(checked.results);
        self.errors.extend(checked.errors);
        Ok(())
    }

    fn patch_of(&mut self, change: &FileFix) -> Result<String> {
        let text = |bytes: &[u8]| yaml::decode(&change.shown, bytes.to_vec()).map(|(text, _)| text);
        Ok(self.patch(&change.shown, &text(&change.old)?, &text(&change.new)?))
    }
}
