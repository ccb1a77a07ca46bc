//! Finding the `.krm-teardown.yaml` that applies to a path.

use std::{
    cell::RefCell,
    collections::HashMap,
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use anyhow::{Result, bail};
use lint::{Severity, rules};
use spec::config::repository::{ChartSettings, Level, RepositorySettings, SETTINGS_FILE};
use yaml::Tree;

use super::{host::Host, inputs};

pub struct SettingsFile {
    pub folder: PathBuf,
    pub settings: RepositorySettings,
    /// As in [`chart::Files::repository_settings`].
    pub name_and_text: (String, String),
}

impl SettingsFile {
    pub fn levels(&self) -> Vec<(&'static str, Option<Severity>)> {
        let severity = |level| match level {
            Level::Off => None,
            Level::Info => Some(Severity::Info),
            Level::Warning => Some(Severity::Warning),
            Level::Error => Some(Severity::Error),
        };
        self.settings.rules.iter().map(|(rule, level)| (*rule, severity(*level))).collect()
    }
}

/// A path, and the settings above it.
#[derive(Clone)]
pub struct PathWithSettings {
    pub absolute: PathBuf,
    /// The settings files, outermost first. Every file's `exclude` applies. All other keys come from the innermost
    /// file.
    pub files: Vec<Arc<SettingsFile>>,
}

impl PathWithSettings {
    pub fn is_excluded(&self) -> bool {
        self.excludes(Path::new(""))
    }

    /// `within` is a path below this one, or an absolute one.
    pub fn excludes(&self, within: &Path) -> bool {
        let path = self.absolute.join(within);
        self.files.iter().any(|file| path.strip_prefix(&file.folder).is_ok_and(|path| file.settings.excludes(path)))
    }

    pub fn levels(&self) -> Vec<(&'static str, Option<Severity>)> {
        self.files.last().map(|file| file.levels()).unwrap_or_default()
    }

    /// The settings for the chart at this path, each with the folder that its paths are relative to.
    pub fn chart_settings(&self) -> Vec<(&Path, &ChartSettings)> {
        let Some(file) = self.files.last() else { return Vec::new() };
        let path = self.absolute.strip_prefix(&file.folder).unwrap_or(&self.absolute);
        file.settings.for_chart(path).map(|settings| (file.folder.as_path(), settings)).collect()
    }

    /// The library chart for this chart's fixed templates: that of the last matching entry, or else that of all charts.
    pub fn library(&self) -> Option<PathBuf> {
        let file = self.files.last()?;
        let own = self.chart_settings().into_iter().rev().find_map(|(_, settings)| settings.library.as_ref());
        Some(file.folder.join(own.or(file.settings.library.as_ref())?))
    }
}

/// Reads each settings file once.
pub struct SettingsCache<'h> {
    host: &'h dyn Host,
    by_folder: RefCell<HashMap<PathBuf, Vec<Arc<SettingsFile>>>>,
}

impl<'h> SettingsCache<'h> {
    pub fn new(host: &'h dyn Host) -> Self {
        Self { host, by_folder: RefCell::default() }
    }

    /// Looks for settings above the path as it is written. If there are none, looks above the path with its links
    /// resolved.
    pub fn locate(&self, path: &Path) -> Result<PathWithSettings> {
        // A pipe has no real path.
        let canonical = |path: &Path| self.host.canonical(path).unwrap_or_else(|_| path.to_owned());
        let at = |absolute: PathBuf| -> Result<PathWithSettings> {
            Ok(PathWithSettings { files: self.above(&absolute)?, absolute })
        };
        let parts: Vec<Component<'_>> = path.components().collect();
        let names = parts.iter().rposition(|part| !matches!(part, Component::Normal(_))).map_or(0, |last| last + 1);
        let start: PathBuf = [Component::CurDir].iter().chain(&parts[..names]).collect();
        let as_written = at(parts[names..].iter().fold(canonical(&start), |path, name| path.join(name)))?;
        if as_written.files.is_empty() { at(canonical(path)) } else { Ok(as_written) }
    }

    /// Locates a path that a search has found at `within` below `start`. The settings of `start` still apply inside a
    /// git submodule.
    pub fn locate_below(&self, start: &PathWithSettings, within: &Path) -> Result<PathWithSettings> {
        let absolute = start.absolute.join(within);
        let mut files = start.files.clone();
        let own = self.above(&absolute)?;
        files.extend(own.into_iter().filter(|file| !start.files.iter().any(|known| Arc::ptr_eq(known, file))));
        Ok(PathWithSettings { absolute, files })
    }

    /// Whether `path`, which a search of `folder` has found, is excluded. `start` is where `folder` was located. An
    /// excluded folder's own settings are not even read.
    pub fn excludes_below(&self, start: &PathWithSettings, folder: &Path, path: &Path) -> Result<bool> {
        let parent = path.parent().unwrap_or(folder);
        let parent = self.locate_below(start, parent.strip_prefix(folder).unwrap_or(parent))?;
        Ok(parent.excludes(Path::new(path.file_name().unwrap_or_default())))
    }

    fn above(&self, path: &Path) -> Result<Vec<Arc<SettingsFile>>> {
        if let Some(known) = self.by_folder.borrow().get(path) {
            return Ok(known.clone());
        }
        let parent = path.parent().filter(|_| !inputs::exists(self.host, &path.join(".git")));
        let mut files = parent.map(|parent| self.above(parent)).transpose()?.unwrap_or_default();
        let file = path.join(SETTINGS_FILE);
        let misnamed = file.with_extension("yml");
        if inputs::exists(self.host, &file) {
            let tree =
                Tree::read(&inputs::shown(&inputs::from_here(self.host, &file)), inputs::read(self.host, &file)?)?;
            let settings = RepositorySettings::read(&tree, &rules::names())?;
            files.push(Arc::new(SettingsFile {
                folder: path.to_owned(),
                settings,
                name_and_text: (tree.name, tree.text),
            }));
        } else if inputs::exists(self.host, &misnamed) {
            bail!("{}: rename it to {SETTINGS_FILE}", inputs::shown(&inputs::from_here(self.host, &misnamed)));
        }
        self.by_folder.borrow_mut().insert(path.to_owned(), files.clone());
        Ok(files)
    }
}
