//! A chart's files in memory, with its packed subcharts unpacked.

use std::{collections::BTreeMap, io::Read, rc::Rc};

use yaml::{
    Node, Tree,
    error::{Error, Result},
};

use super::helmignore::{HELMIGNORE, HelmIgnore};

/// Where a chart keeps its config.
pub const TEMPLATE_PATH: &str = "templates/teardown.yaml";
pub const CONFIG_PATH: &str = "teardown.yaml";

/// Helm's own limit for an unpacked chart.
const MAX_UNPACKED_BYTES: u64 = 100 << 20;
const MAX_ARCHIVE_DEPTH: usize = 8;

#[derive(Clone)]
pub struct File {
    /// The path to show. For a packed file, the archive's path followed by the path within the archive.
    pub shown: String,
    pub bytes: Rc<[u8]>,
    pub is_packed: bool,
}

#[derive(Clone, Default)]
pub struct Files {
    /// From Chart.yaml.
    pub name: String,
    pub is_library: bool,
    /// The files, by their path within the chart.
    pub files: BTreeMap<String, File>,
    /// The name and text of the `.krm-teardown.yaml` that applies. Its `pod` and `lock` add to the chart's config.
    pub repository_settings: Option<(String, String)>,
    unpacked_bytes: u64,
}

impl Files {
    /// Each item of `files` is a path within the chart, the path to show, and the content.
    pub fn from_folder(files: Vec<(String, String, Vec<u8>)>) -> Result<Self> {
        let mut chart = Self::default();
        for (path, shown, bytes) in files {
            chart.add(path, shown, bytes, 0)?;
        }
        Ok(chart)
    }

    pub fn from_archive(shown: &str, bytes: &[u8]) -> Result<Self> {
        let mut chart = Self::default();
        chart.unpack(None, shown, bytes, 1)?;
        Ok(chart)
    }

    /// Sets `name` and `is_library` from Chart.yaml.
    pub fn read_metadata(&mut self, shown: &str) -> Result<()> {
        let metadata =
            self.parsed("Chart.yaml").ok_or_else(|| Error::in_file(shown, "not a chart: it has no Chart.yaml"))??;
        self.name = metadata.roots().next().map_or("", |root| root.get("name").str()).to_owned();
        self.is_library = metadata.roots().any(|root| root.get("type").str() == "library");
        Ok(())
    }

    /// The folder of the chart itself, which is "", and those of its subcharts at any depth, such as "charts/db/".
    pub fn chart_folders(&self) -> Vec<&str> {
        let is_loaded = |pair: &[&str]| matches!(pair, ["charts", name] if !name.starts_with(['_', '.']));
        let folders = self.files.keys().filter_map(|path| path.strip_suffix("Chart.yaml"));
        let subcharts = folders.filter(|folder| {
            folder.strip_suffix('/').is_some_and(|path| path.split('/').collect::<Vec<_>>().chunks(2).all(is_loaded))
        });
        [""].into_iter().chain(subcharts).collect()
    }

    /// The chart in one of the [`Self::chart_folders`], as a chart of its own.
    pub fn subchart(&self, folder: &str) -> Self {
        let own =
            self.files.iter().filter_map(|(path, file)| Some((path.strip_prefix(folder)?.to_owned(), file.clone())));
        Self { name: self.name_of_chart(folder).unwrap_or_default(), files: own.collect(), ..Self::default() }
    }

    fn name_of_chart(&self, folder: &str) -> Option<String> {
        Some(self.parsed(&format!("{folder}Chart.yaml"))?.ok()?.roots().next()?.get("name").str().to_owned())
    }

    /// The folder of the direct subchart called `name` of the chart in the folder `parent`.
    fn subchart_named(&self, parent: &str, name: &str) -> Option<&str> {
        let is_child = |folder: &&str| folder.strip_prefix(parent).is_some_and(|rest| rest.matches('/').count() == 2);
        let mut children = self.chart_folders().into_iter().filter(is_child);
        children.find(|folder| self.name_of_chart(folder).is_some_and(|own| own == name))
    }

    /// Whether a chart of this name is among the dependencies, or in `charts/`.
    pub fn depends_on(&self, name: &str) -> bool {
        let declares = |tree: Tree| {
            tree.roots().flat_map(|root| root.get("dependencies").items()).any(|own| own.get("name").str() == name)
        };
        self.dependency_lists("").any(declares) || self.subchart_named("", name).is_some()
    }

    /// Whether the chart in `folder` may declare a dependency that is not among its subcharts.
    pub fn lacks_dependency(&self, folder: &str) -> bool {
        ["Chart.yaml", "requirements.yaml"].map(|file| format!("{folder}{file}")).iter().any(|path| {
            match self.parsed(path) {
                Some(Ok(tree)) => (tree.roots().flat_map(|root| root.get("dependencies").items()))
                    .any(|dependency| self.subchart_named(folder, dependency.get("name").str()).is_none()),
                Some(Err(_)) => String::from_utf8_lossy(&self.files[path].bytes).contains("dependencies"),
                None => false,
            }
        })
    }

    pub fn parsed(&self, path: &str) -> Option<Result<Tree>> {
        self.files.get(path).map(|file| Tree::read(&file.shown, file.bytes.to_vec()))
    }

    /// The manifests in the `crds` folders of the chart and its subcharts. Helm does not treat these as templates.
    pub fn definitions(&self) -> impl Iterator<Item = (&str, &File)> {
        let is_definition = |path: &str| {
            let mut in_own_chart = path.split('/').collect::<Vec<_>>();
            while let ["charts", _, _, ..] = in_own_chart[..] {
                in_own_chart.drain(..2);
            }
            in_own_chart[0] == "crds" && [".yaml", ".yml", ".json"].iter().any(|extension| path.ends_with(extension))
        };
        self.files.iter().map(|(path, file)| (path.as_str(), file)).filter(move |(path, _)| is_definition(path))
    }

    fn add(&mut self, path: String, shown: String, bytes: Vec<u8>, depth: usize) -> Result<()> {
        match path.strip_suffix(".tgz").filter(|folder| folder.rsplit('/').nth(1) == Some("charts")) {
            Some(folder) if depth < MAX_ARCHIVE_DEPTH => self.unpack(Some(folder), &shown, &bytes, depth + 1),
            _ => {
                self.files.insert(path, File { shown, bytes: bytes.into(), is_packed: depth > 0 });
                Ok(())
            }
        }
    }

    fn unpack(&mut self, folder: Option<&str>, shown: &str, bytes: &[u8], depth: usize) -> Result<()> {
        let broken = |error: std::io::Error| Error::in_file(shown, format!("not a chart archive, or cut off: {error}"));
        let mut archive = tar::Archive::new(flate2::read::GzDecoder::new(bytes).take(2 * MAX_UNPACKED_BYTES));
        for entry in archive.entries().map_err(broken)? {
            let mut entry = entry.map_err(broken)?;
            let name = String::from_utf8_lossy(&entry.path_bytes()).replace('\\', "/");
            let Some((_, inner)) = name.split_once('/').filter(|_| entry.header().entry_type().is_file()) else {
                continue;
            };
            if inner.split('/').any(|part| matches!(part, "" | "..") || part.contains(':')) {
                return Err(Error::in_file(shown, format!("the archive's file {name:?} lies outside the chart")));
            }
            self.unpacked_bytes = self.unpacked_bytes.saturating_add(entry.size());
            if self.unpacked_bytes > MAX_UNPACKED_BYTES {
                return Err(Error::in_file(
                    shown,
                    format!("unpacks to more than the limit of {} MiB", MAX_UNPACKED_BYTES >> 20),
                ));
            }
            let mut content = Vec::new();
            entry.read_to_end(&mut content).map_err(broken)?;
            let path = folder.map_or_else(|| inner.to_owned(), |folder| format!("{folder}/{inner}"));
            self.add(path, format!("{shown}/{name}"), content, depth)?;
        }
        Ok(())
    }

    /// Replaces a file's content, or adds the file.
    pub fn set(&mut self, path: &str, bytes: &[u8]) {
        let new = || File { shown: path.to_owned(), bytes: Rc::default(), is_packed: false };
        self.files.entry(path.to_owned()).or_insert_with(new).bytes = bytes.into();
    }

    pub fn remove(&mut self, path: &str) {
        self.files.remove(path);
    }

    /// The path of the file that a `# Source:` comment names. The comment uses a subchart's name or alias, which may
    /// differ from the name of the subchart's folder.
    pub fn path_of_source(&self, source: &str) -> Option<String> {
        let (mut folder, mut rest) = ("", source.split_once('/')?.1);
        while let Some((called, inner)) = rest.strip_prefix("charts/").and_then(|rest| rest.split_once('/')) {
            let name = self.name_behind_alias(folder, called).unwrap_or_else(|| called.to_owned());
            (folder, rest) = (self.subchart_named(folder, &name)?, inner);
        }
        Some([folder, rest].concat())
    }

    fn name_behind_alias(&self, folder: &str, alias: &str) -> Option<String> {
        self.dependency_lists(folder).find_map(|tree| {
            let dependency = tree
                .roots()
                .flat_map(|root| root.get("dependencies").items())
                .find(|it| it.get("alias").str() == alias)?;
            Some(dependency.get("name").str().to_owned())
        })
    }

    /// The chart's `.helmignore`. Helm does not apply one that is inside an archive.
    fn ignore_list(&self) -> HelmIgnore {
        HelmIgnore::parse(self.files.get(HELMIGNORE).filter(|file| !file.is_packed).map_or(&[], |file| &file.bytes))
    }

    /// Whether `.helmignore` hides the file at `path`.
    pub fn ignores(&self, path: &str) -> bool {
        self.ignore_list().hides(path)
    }

    /// The files to write into a folder for Helm to load this chart. `.helmignore` is applied here and left out if
    /// possible, since in the folder it would also hide the files that were unpacked from archives.
    pub fn for_helm(&self) -> impl Iterator<Item = (&str, &File)> {
        let list = self.ignore_list();
        self.files.iter().map(|(path, file)| (path.as_str(), file)).filter(move |(path, file)| match *path {
            HELMIGNORE => !list.is_understood,
            _ => file.is_packed || !list.hides(path),
        })
    }

    pub fn fullname_helper(&self) -> String {
        format!("{}.fullname", self.name)
    }

    pub fn has_fullname_helper(&self) -> bool {
        self.has_helper(&self.fullname_helper())
    }

    /// Whether the value at this dotted path is global, or belongs to a dependency.
    pub fn has_subchart_for(&self, path: &str) -> bool {
        let key = path.split('.').next().unwrap_or(path);
        let is_it = |dependency: Node<'_>| {
            [dependency.get("name").str(), dependency.get("alias").str(), "global"].contains(&key)
        };
        self.dependency_lists("").any(|tree| tree.roots().flat_map(|root| root.get("dependencies").items()).any(is_it))
    }

    /// Whether the chart or any subchart defines the helper.
    pub fn has_helper(&self, name: &str) -> bool {
        self.chart_folders().into_iter().any(|folder| self.defines_helper(folder, name))
    }

    /// Whether the chart in `folder` defines the helper itself.
    pub fn defines_helper(&self, folder: &str, name: &str) -> bool {
        let quoted = format!("\"{name}\"");
        self.templates_of(folder).any(|(_, file)| {
            let text = String::from_utf8_lossy(&file.bytes);
            text.match_indices(&quoted).any(|(offset, _)| text[..offset].trim_end().ends_with("define"))
        })
    }

    /// Whether the chart in `folder` is a library. One from before `type: library` has only partials, and no subchart.
    pub fn only_lends_helpers(&self, folder: &str) -> bool {
        let metadata = self.parsed(&format!("{folder}Chart.yaml")).and_then(Result::ok);
        let is_partial = |path: &str| path.rsplit('/').next().is_some_and(|name| name.starts_with('_'));
        let has_subchart = self.chart_folders().iter().any(|other| *other != folder && other.starts_with(folder));
        metadata.is_some_and(|tree| tree.roots().any(|root| root.get("type").str() == "library"))
            || (!has_subchart && self.templates_of(folder).all(|(path, _)| is_partial(path)))
    }

    fn templates_of(&self, folder: &str) -> impl Iterator<Item = (&String, &File)> {
        let start = format!("{folder}templates/");
        self.files.iter().filter(move |(path, _)| path.starts_with(&start))
    }

    /// The keys under which the chart in `parent` has its subchart in `folder`: each alias, or else the name.
    pub fn names_in_parent(&self, parent: &str, folder: &str) -> Vec<String> {
        let name = self.name_of_chart(folder).unwrap_or_default();
        let mut names = Vec::new();
        for tree in self.dependency_lists(parent) {
            let dependencies = tree.roots().flat_map(|root| root.get("dependencies").items());
            let own = dependencies.filter(|dependency| dependency.get("name").str() == name);
            names.extend(own.map(|dependency| dependency.get("alias").text().unwrap_or(&name).to_owned()));
        }
        if names.is_empty() { vec![name] } else { names }
    }

    /// The files in which the chart in `folder` may declare its dependencies.
    fn dependency_lists(&self, folder: &str) -> impl Iterator<Item = Tree> {
        ["Chart.yaml", "requirements.yaml"]
            .into_iter()
            .filter_map(move |file| self.parsed(&format!("{folder}{file}"))?.ok())
    }
}
