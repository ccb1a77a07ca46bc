//! Searching a folder for charts and manifests.

use std::{
    collections::{HashSet, VecDeque},
    path::{Path, PathBuf},
};

use anyhow::Result;
use kube::kpt::KPTFILE;

use super::{
    chart_files::{is_chart, parent_chart},
    host::Host,
    inputs::{self, shown},
    krmignore::KrmIgnore,
};

#[derive(Default)]
pub struct SearchResult {
    /// The charts, the Kptfiles, and the YAML and JSON files outside charts, sorted.
    pub paths: Vec<PathBuf>,
    /// The folders of those charts' subcharts.
    pub subcharts: Vec<PathBuf>,
    /// The errors from folders that could not be listed.
    pub failures: Vec<anyhow::Error>,
}

struct Search<'a> {
    host: &'a dyn Host,
    is_excluded: &'a dyn Fn(&Path) -> Result<bool>,
    found: SearchResult,
    /// The real paths of the folders that were searched.
    seen: HashSet<PathBuf>,
    /// Links to folders, each with its real path. Links are searched last, so that a folder that can also be reached
    /// directly is reported under its own name.
    links: VecDeque<(PathBuf, PathBuf)>,
}

pub fn search(host: &dyn Host, folder: &Path, is_excluded: &dyn Fn(&Path) -> Result<bool>) -> Result<SearchResult> {
    let links = VecDeque::from([(folder.to_owned(), host.canonical(folder).unwrap_or_else(|_| folder.to_owned()))]);
    let mut search = Search { host, is_excluded, found: SearchResult::default(), seen: HashSet::new(), links };
    while let Some((folder, real)) = search.links.pop_front() {
        search.folder(&folder, real, false)?;
    }
    let mut found = search.found;
    found.paths.sort();
    // kpt never applies what a package's `.krmignore` lists.
    for list in found.paths.clone().iter().filter(|path| path.ends_with(".krmignore")) {
        let package = list.parent().unwrap_or(folder);
        if inputs::exists(host, &package.join(KPTFILE)) {
            let ignored = KrmIgnore::parse(&shown(list), &yaml::decode(&shown(list), inputs::read(host, list)?)?.0)?;
            found.paths.retain(|path| !path.strip_prefix(package).is_ok_and(|within| ignored.ignores(within)));
        }
    }
    found.paths.retain(|path| !path.ends_with(".krmignore"));
    Ok(found)
}

impl Search<'_> {
    /// Inside a chart, the search finds only other charts.
    fn folder(&mut self, folder: &Path, real: PathBuf, is_in_chart: bool) -> Result<()> {
        if !self.seen.insert(real.clone()) {
            return Ok(());
        }
        let is_chart = is_chart(self.host, folder);
        if is_chart && is_in_chart && parent_chart(self.host, folder).is_some() {
            self.found.subcharts.push(folder.to_owned());
        } else if is_chart {
            self.found.paths.push(folder.to_owned());
        }
        let is_in_chart = is_in_chart || is_chart;
        let names = inputs::list(self.host, folder).unwrap_or_else(|failure| {
            // Inside a chart, `chart_files` reports the failure if Helm would load this folder.
            if !is_in_chart {
                self.found.failures.push(failure);
            }
            Vec::new()
        });
        for name in names {
            let (path, is_hidden) = (folder.join(&name), name.to_string_lossy().starts_with('.'));
            let is_wanted = (inputs::is_yaml_or_json(&name) && !is_hidden)
                || name.ends_with(KPTFILE)
                || name.ends_with(".krmignore");
            match self.host.is_folder(&path) {
                Ok(true) if !is_hidden && !(self.is_excluded)(&path)? => match self.host.canonical(&path) {
                    Ok(target) if target == real.join(&name) => self.folder(&path, target, is_in_chart)?,
                    // A link to a parent folder would lead around in a circle, or out of what was asked for.
                    Ok(target) if !is_in_chart && !real.starts_with(&target) => self.links.push_back((path, target)),
                    _ => {}
                },
                Ok(false) if is_wanted && !is_in_chart && !(self.is_excluded)(&path)? => match self.host.is_file(&path)
                {
                    true => self.found.paths.push(path),
                    false => inputs::say_skipped(self.host, &shown(&path), "it is not a regular file"),
                },
                _ => {}
            }
        }
        Ok(())
    }
}
