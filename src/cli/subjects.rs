//! What `lint` and `plan` are given: charts, and manifests outside charts.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
};

use anyhow::Result;
use chart::{
    CONFIG_PATH,
    file_kind::{self, FileKind, FileOrigin},
    hook_signs,
};
use lint::{Settings, releases::ManifestSource, report::Excerpt};
use spec::config::{Overrides, Teardown, repository::SETTINGS_FILE, teardown::AppliedBy};
use yaml::{Encoding, Tree, error::Error, words};

use super::{
    args,
    chart_files::{self, enclosing_chart, is_chart, parent_chart},
    host::Host,
    inputs, kustomization,
    repository::{PathWithSettings, SettingsCache},
    search::search,
    setup::ChartSetup,
};

#[derive(Default)]
pub struct Subjects {
    pub charts: Vec<FoundChart>,
    pub manifests: Vec<Tree>,
    /// One for each of the manifests.
    pub sources: Vec<ManifestFile>,
    /// Configs that are not among the manifests, since they are not even objects.
    pub bad_configs: Vec<(Error, Excerpt, PathWithSettings)>,
    /// Files that may have to do with a delete hook but are no manifests, each with what to do.
    pub passed_over: Vec<(Error, &'static str, PathWithSettings)>,
    /// Why other files or folders that matter could not be read.
    pub failures: Vec<anyhow::Error>,
    /// The user has not asked about one chart alone.
    pub is_among_several: bool,
}

pub struct ManifestFile {
    /// `None` for standard input.
    pub path: Option<PathBuf>,
    pub encoding: Encoding,
    pub located: PathWithSettings,
}

impl ManifestSource for ManifestFile {
    fn absolute_path(&self) -> &Path {
        &self.located.absolute
    }

    fn settings_folders(&self) -> impl Iterator<Item = &Path> {
        self.located.files.iter().map(|file| file.folder.as_path())
    }
}

/// A chart's folder or archive.
pub struct FoundChart {
    pub path: PathBuf,
    pub located: PathWithSettings,
    pub setup: ChartSetup,
}

impl args::SubjectsArgs {
    /// The lint settings for manifests outside charts.
    pub fn settings(&self) -> Settings<'_> {
        self.settings_of(self.release.overrides(), None)
    }

    pub fn settings_of<'a>(&self, names: Overrides<'a>, config: Option<&Teardown<'_>>) -> Settings<'a> {
        let applied_by = self.applied_by.or_else(|| config?.spec.applied_by).or(Some(AppliedBy::Helm));
        Settings { release: names.release, namespace: names.namespace, applied_by, ..Settings::default() }
    }
}

/// Whether the settings' `exclude` counts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Exclusions {
    Apply,
    Ignore,
}

impl Subjects {
    pub fn read(arguments: &args::SubjectsArgs, exclusions: Exclusions, host: &dyn Host) -> Result<Self> {
        arguments.release.overrides().check()?;
        let (settings_cache, stdin) = (SettingsCache::new(host), ["-".into()]);
        let (seen, failed_charts, read) = Default::default();
        let mut reader = SubjectReader { arguments, exclusions, host, settings_cache, seen, failed_charts, read };
        let paths = if arguments.paths.is_empty() { &stdin[..] } else { &arguments.paths };
        paths.iter().try_for_each(|path| reader.add_named(path))?;
        let charts = reader.read.charts.len() + reader.failed_charts.len();
        Ok(Self { is_among_several: charts > 1 || reader.is_in_pre_commit(), ..reader.read })
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum SearchFor {
    All,
    Charts,
}

struct SubjectReader<'a> {
    arguments: &'a args::SubjectsArgs,
    exclusions: Exclusions,
    host: &'a dyn Host,
    settings_cache: SettingsCache<'a>,
    seen: HashSet<PathBuf>,
    /// The charts whose settings cannot be used.
    failed_charts: Vec<PathWithSettings>,
    read: Subjects,
}

impl SubjectReader<'_> {
    fn add_named(&mut self, path: &Path) -> Result<()> {
        let host = self.host;
        if path == Path::new("-") {
            let here = self.settings_cache.locate(Path::new("."))?;
            self.add_text(Path::new(inputs::STDIN), &here, &inputs::read_stdin(host)?, FileOrigin::Stdin);
            return Ok(());
        }
        let (is_folder, located) = (inputs::is_folder(host, path)?, self.settings_cache.locate(path)?);
        if self.is_excluded(&located) {
            self.say_skipped(path, &format!("{SETTINGS_FILE} excludes it"));
            return Ok(());
        }
        // Naming a settings file, or a values file that it lists, selects the charts below the settings file's folder.
        if let Some(file) = located.files.last()
            && let Ok(within) = located.absolute.strip_prefix(&file.folder)
            && (within == Path::new(SETTINGS_FILE) || file.settings.has_values_file(within))
        {
            let folder = inputs::from_here(host, &file.folder);
            return self.add_folder(&folder, &self.settings_cache.locate(&folder)?, SearchFor::Charts);
        }
        match enclosing_chart(host, path) {
            _ if !is_folder && inputs::has_extension(path, &["tgz", "gz"]) => self.add_chart(path, located),
            Some(_) if is_chart(host, path) => self.add_chart(path, located),
            Some(nearest) => {
                let is_for_helm = path.ends_with(CONFIG_PATH) || path.iter().any(|name| name == "templates");
                if !is_for_helm && chart_files::hides(host, &nearest, path) {
                    match is_folder {
                        true => self.add_folder(path, &located, SearchFor::All)?,
                        false => self.add_file(path, &located, FileOrigin::Found),
                    }
                }
                // A subchart gets its values from its parent.
                let charts = std::iter::successors(Some(nearest.clone()), |chart| parent_chart(host, chart));
                let outermost = charts.last().unwrap_or(nearest);
                self.add_chart(&outermost, self.settings_cache.locate(&outermost)?)
            }
            None if is_folder => self.add_folder(path, &located, SearchFor::All)?,
            None => {
                let is_listed = self.arguments.paths.len() > 1 || self.is_in_pre_commit();
                self.add_file(path, &located, if is_listed { FileOrigin::Listed } else { FileOrigin::Alone });
            }
        }
        Ok(())
    }

    fn is_in_pre_commit(&self) -> bool {
        self.host.variable("PRE_COMMIT").is_some()
    }

    fn add_folder(&mut self, folder: &Path, located: &PathWithSettings, wanted: SearchFor) -> Result<()> {
        let locate = |reader: &Self, path: &Path| {
            reader.settings_cache.locate_below(located, path.strip_prefix(folder).unwrap_or(path))
        };
        let is_excluded = |path: &Path| {
            Ok(self.exclusions == Exclusions::Apply && self.settings_cache.excludes_below(located, folder, path)?)
        };
        let found = search(self.host, folder, &is_excluded)?;
        self.read.failures.extend(found.failures);
        for path in found.paths {
            let located = locate(self, &path)?;
            if is_chart(self.host, &path) {
                self.add_chart(&path, located);
            } else if wanted == SearchFor::All {
                self.add_file(&path, &located, FileOrigin::Found);
            }
        }
        if let Some(file) = located.files.last().filter(|file| file.folder == located.absolute) {
            let charts = self.read.charts.iter().map(|chart| &chart.located).chain(&self.failed_charts);
            let charts = charts.filter_map(|chart| chart.absolute.strip_prefix(&file.folder).ok());
            for unused in file.settings.unused_by(&charts.collect::<Vec<_>>()) {
                self.host.print_error(&format!("warning: {}\n", words::one_line(&unused.to_string())));
            }
        }
        Ok(())
    }

    fn add_file(&mut self, path: &Path, located: &PathWithSettings, origin: FileOrigin) {
        if self.is_new(path) {
            match inputs::read_named(self.host, path) {
                Ok(bytes) => self.add_text(path, located, &bytes, origin),
                Err(failure) => self.read.failures.push(failure),
            }
        }
    }

    fn add_text(&mut self, path: &Path, located: &PathWithSettings, bytes: &[u8], origin: FileOrigin) {
        let shown = inputs::shown(path);
        match file_kind::classify(path, &shown, bytes, origin, || kustomization::is_patch(self.host, path)) {
            FileKind::Manifests(tree, encoding) => {
                self.read.manifests.push(*tree);
                let path = (origin != FileOrigin::Stdin).then(|| path.to_owned());
                self.read.sources.push(ManifestFile { path, encoding, located: located.clone() });
            }
            FileKind::BadConfig(error) => {
                let excerpt = Excerpt::of_line(&shown, &hook_signs::text_of(bytes), error.line.unwrap_or(1));
                self.read.bad_configs.push((error, excerpt, located.clone()));
            }
            FileKind::Broken(error) => self.read.failures.push(error.into()),
            FileKind::Skipped { reason, unchecked_hook } => {
                if let Some(hook) = unchecked_hook {
                    self.read.passed_over.push((Error::in_file(&shown, hook.reason), hook.help, located.clone()));
                }
                if let Some(reason) = reason {
                    self.say_skipped(path, reason);
                }
            }
        }
    }

    fn is_excluded(&self, located: &PathWithSettings) -> bool {
        self.exclusions == Exclusions::Apply && located.is_excluded()
    }

    fn is_new(&mut self, path: &Path) -> bool {
        self.seen.insert(self.host.canonical(path).unwrap_or_else(|_| path.to_owned()))
    }

    fn say_skipped(&self, path: &Path, reason: &str) {
        inputs::say_skipped(self.host, &inputs::shown(path), reason);
    }

    fn add_chart(&mut self, path: &Path, located: PathWithSettings) {
        if self.is_new(path) {
            match ChartSetup::new(self.host, &located, &self.arguments.release, &self.arguments.values) {
                Ok(setup) => self.read.charts.push(FoundChart { path: path.to_owned(), located, setup }),
                Err(failure) => {
                    self.read.failures.push(failure);
                    self.failed_charts.push(located);
                }
            }
        }
    }
}
