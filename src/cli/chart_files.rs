//! Which chart a path belongs to, and reading a chart's files as Helm does.
//!
//! Mirrors <https://github.com/helm/helm/blob/v4.2.0/pkg/chart/v2/loader/directory.go>.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{
    Host,
    inputs::{self, exists, shown},
};
use crate::chart::{
    CONFIG_PATH, Files,
    helmignore::{HELMIGNORE, HelmIgnore},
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
        folder.parent().map(or_here).filter(|parent| is_chart(host, parent))
    };
    of(chart).or_else(|| of(&host.canonical(chart).ok()?))
}

/// A chart's folder or archive.
pub fn read_chart(host: &dyn Host, path: &Path) -> Result<Files> {
    let mut files = read_files(host, path)?;
    files.read_metadata(&shown(path))?;
    Ok(files)
}

/// The same, whatever its Chart.yaml holds.
pub fn read_files(host: &dyn Host, path: &Path) -> Result<Files> {
    if !inputs::is_folder(host, path)? {
        return Ok(Files::from_archive(&shown(path), &inputs::read(host, path)?)?);
    }
    let list = Some(path.join(HELMIGNORE)).filter(|list| exists(host, list));
    let ignored = HelmIgnore::parse(&list.map(|list| inputs::read(host, &list)).transpose()?.unwrap_or_default());
    let mut loader = Loader { host, ignored, files: Vec::new(), open: Vec::new(), has_broken_link: false };
    loader.load(path, "")?;
    let mut files = Files::from_folder(loader.files)?;
    files.has_broken_link = loader.has_broken_link;
    Ok(files)
}

struct Loader<'h> {
    host: &'h dyn Host,
    ignored: HelmIgnore,
    files: Vec<(String, String, Vec<u8>)>,
    /// The real paths of the folders that are being read.
    open: Vec<PathBuf>,
    has_broken_link: bool,
}

impl Loader<'_> {
    /// `prefix` is the folder's path within the chart.
    fn load(&mut self, folder: &Path, prefix: &str) -> Result<()> {
        let real = self.host.canonical(folder).unwrap_or_else(|_| folder.to_owned());
        // A link to a parent folder has no end.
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
                Err(_) => self.has_broken_link |= within.starts_with("charts") || within.starts_with("templates"),
            }
        }
        self.open.pop();
        Ok(())
    }
}
