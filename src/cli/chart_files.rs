//! Which chart a path belongs to, and reading a chart's files as Helm does.
//!
//! Mirrors <https://github.com/helm/helm/blob/v4.2.0/pkg/chart/v2/loader/directory.go>.

use std::path::{Path, PathBuf};

use anyhow::Result;
use chart::{
    CONFIG_PATH, Files,
    helmignore::{HELMIGNORE, HelmIgnore},
};
use yaml::error::Error;

use super::{
    host::Host,
    inputs::{self, exists, shown},
};

pub fn is_chart(host: &dyn Host, folder: &Path) -> bool {
    exists(host, &folder.join("Chart.yaml"))
}

fn or_here(folder: &Path) -> PathBuf {
    if folder.as_os_str().is_empty() { PathBuf::from(".") } else { folder.to_owned() }
}

/// The nearest chart that `path` is, or lies in.
pub fn enclosing_chart(host: &dyn Host, path: &Path) -> Option<PathBuf> {
    let as_written = path
        .ancestors()
        .take_while(|folder| folder.file_name().is_some() || !path.starts_with("..") || *folder == path);
    as_written
        .map(or_here)
        .find(|folder| is_chart(host, folder))
        .or_else(|| host.canonical(path).ok()?.ancestors().find(|folder| is_chart(host, folder)).map(Path::to_owned))
}

/// The chart that has this one as a subchart.
pub fn parent_chart(host: &dyn Host, chart: &Path) -> Option<PathBuf> {
    let of = |chart: &Path| {
        let is_loaded = !chart.file_name()?.to_string_lossy().starts_with(['_', '.']);
        let folder = chart.parent().filter(|folder| is_loaded && folder.ends_with("charts"))?;
        folder.parent().map(or_here).filter(|parent| is_chart(host, parent) && !hides(host, parent, chart))
    };
    of(chart).or_else(|| of(&host.canonical(chart).ok()?))
}

/// Reads a chart's folder or archive, and its Chart.yaml.
pub fn read_chart(host: &dyn Host, path: &Path) -> Result<Files> {
    let mut files = read_files(host, path)?;
    files.read_metadata(&shown(path))?;
    Ok(files)
}

/// Reads a chart's folder or archive, without checking its Chart.yaml.
pub fn read_files(host: &dyn Host, path: &Path) -> Result<Files> {
    if !inputs::is_folder(host, path)? {
        return Ok(Files::from_archive(&shown(path), &inputs::read_named(host, path)?)?);
    }
    let mut loader = ChartLoader { host, ignored: ignore_list(host, path)?, files: Vec::new(), open: Vec::new() };
    loader.load(path, "")?;
    Ok(Files::from_folder(loader.files)?)
}

fn ignore_list(host: &dyn Host, chart: &Path) -> Result<HelmIgnore> {
    let list = Some(chart.join(HELMIGNORE)).filter(|list| exists(host, list));
    Ok(HelmIgnore::parse(&list.map(|list| inputs::read(host, &list)).transpose()?.unwrap_or_default()))
}

/// Whether the chart's `.helmignore` keeps Helm from loading `path`, a file or folder within the chart.
pub fn hides(host: &dyn Host, chart: &Path, path: &Path) -> bool {
    let within = || {
        let within = host.canonical(path).ok()?.strip_prefix(host.canonical(chart).ok()?).ok()?.to_owned();
        Some(within.to_string_lossy().replace('\\', "/"))
    };
    let is_folder = host.is_folder(path).unwrap_or(false);
    (within().zip(ignore_list(host, chart).ok()))
        .is_some_and(|(within, list)| list.hides(&within) || list.names(&within, is_folder))
}

struct ChartLoader<'h> {
    host: &'h dyn Host,
    ignored: HelmIgnore,
    files: Vec<(String, String, Vec<u8>)>,
    /// The real paths of the folders that are being read.
    open: Vec<PathBuf>,
}

impl ChartLoader<'_> {
    /// `prefix` is the folder's path within the chart.
    fn load(&mut self, folder: &Path, prefix: &str) -> Result<()> {
        let real = self.host.canonical(folder).unwrap_or_else(|_| folder.to_owned());
        // Following a link to a parent folder would never end.
        if self.open.iter().any(|open| open.starts_with(&real)) {
            return Ok(());
        }
        self.open.push(real);
        for name in inputs::list(self.host, folder)? {
            let (path, within) = (folder.join(&name), format!("{prefix}{}", name.to_string_lossy()));
            // Helm does not need a chart's config, but krm-teardown does.
            let is_ours = within == HELMIGNORE || (name == Path::new(CONFIG_PATH) && is_chart(self.host, folder));
            match self.host.is_folder(&path) {
                _ if name == Path::new(".git") => {}
                Ok(is_folder) if !is_ours && self.ignored.names(&within, is_folder) => {}
                Ok(true) => self.load(&path, &format!("{within}/"))?,
                Ok(false) => self.files.push((within, shown(&path), inputs::read(self.host, &path)?)),
                // Helm refuses a chart with a broken link. Skipping the link would let the copy render, and hide that
                // fault.
                Err(_) if may_hold_templates(&within) && !self.ignored.names(&within, true) => {
                    return Err(Error::in_file(&shown(&path), "this link leads to nothing").into());
                }
                Err(_) => {}
            }
        }
        self.open.pop();
        Ok(())
    }
}

fn may_hold_templates(within: &str) -> bool {
    let is_hidden = within.split('/').any(|name| name.starts_with('.'));
    !is_hidden && matches!(within.split('/').next(), Some("charts" | "templates"))
}
