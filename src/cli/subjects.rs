//! What `lint` and `plan` are given: charts, and manifests that together are one release.

use std::{
    collections::HashSet,
    path::{Path, PathBuf},
    slice,
    sync::Arc,
};

use anyhow::Result;

use super::{
    Host, args,
    chart_files::{enclosing_chart, is_chart, parent_chart},
    file_kind::{self, Guess},
    inputs,
    repository::{Located, Repositories, SettingsFile},
    search::search,
    setup::Setup,
};
use crate::{
    chart::hook_signs,
    config::{Config, Overrides, Teardown, repository::SETTINGS_FILE, teardown::AppliedBy},
    error::Error,
    kube::{self, kpt::KPTFILE},
    lint::{Settings, Severity},
    report::Excerpt,
    words,
    yaml::{self, Encoding, Tree},
};

#[derive(Default)]
pub struct Subjects {
    pub charts: Vec<Chart>,
    pub manifests: Vec<Tree>,
    /// For each of the manifests: its file, unless it is standard input, and its encoding.
    pub sources: Vec<(Option<PathBuf>, Encoding)>,
    /// Configs that are not among the manifests, since they are not even objects.
    pub bad_configs: Vec<(Error, Excerpt)>,
    /// Why other files or folders that matter could not be read.
    pub failures: Vec<anyhow::Error>,
    /// The settings that all the files outside charts lie under.
    common_settings: Option<Vec<Arc<SettingsFile>>>,
}

/// A folder or an archive.
pub struct Chart {
    pub path: PathBuf,
    pub located: Located,
    pub setup: Setup,
}

impl args::Subjects {
    /// For manifests.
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
    pub fn read(arguments: &args::Subjects, exclusions: Exclusions, host: &dyn Host) -> Result<Self> {
        arguments.release.overrides().check()?;
        let (repositories, stdin) = (Repositories::new(host), ["-".into()]);
        let mut reader =
            Reader { arguments, exclusions, host, repositories, seen: HashSet::new(), read: Self::default() };
        let paths = if arguments.paths.is_empty() { &stdin[..] } else { &arguments.paths };
        paths.iter().try_for_each(|path| reader.add_named(path))?;
        Ok(reader.read)
    }

    /// The rules' severities for the manifests.
    pub fn levels(&self) -> Vec<(&'static str, Option<Severity>)> {
        self.common_settings.iter().flatten().last().map(|file| file.levels()).unwrap_or_default()
    }
}

/// How a file came to be read.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Origin {
    Stdin,
    /// It is all that the user asked about.
    Alone,
    /// pre-commit names every file that changed, workflows and values among them.
    Listed,
    Found,
}

struct Reader<'a> {
    arguments: &'a args::Subjects,
    exclusions: Exclusions,
    host: &'a dyn Host,
    repositories: Repositories<'a>,
    seen: HashSet<PathBuf>,
    read: Subjects,
}

impl Reader<'_> {
    fn add_named(&mut self, path: &Path) -> Result<()> {
        let host = self.host;
        if path == Path::new("-") {
            let here = self.repositories.locate(Path::new("."))?;
            self.add_text(Path::new(inputs::STDIN), &here, inputs::read_stdin(host)?, Origin::Stdin);
            return Ok(());
        }
        let (is_folder, located) = (inputs::is_folder(host, path)?, self.repositories.locate(path)?);
        if self.is_excluded(&located) {
            self.say_skipped(path, &format!("{SETTINGS_FILE} excludes it"));
            return Ok(());
        }
        match enclosing_chart(host, path) {
            _ if path.ends_with(SETTINGS_FILE) => Ok(()),
            _ if !is_folder && inputs::has_extension(path, &["tgz", "gz"]) => self.add_chart(path, located),
            Some(_) if is_chart(host, path) => self.add_chart(path, located),
            // A subchart gets its values from its parent.
            Some(nearest) => {
                let charts = std::iter::successors(Some(nearest.clone()), |chart| parent_chart(host, chart));
                let outermost = charts.last().unwrap_or(nearest);
                self.add_chart(&outermost, self.repositories.locate(&outermost)?)
            }
            None if is_folder => self.add_folder(path, &located),
            None => {
                let is_listed = self.arguments.paths.len() > 1 || host.variable("PRE_COMMIT").is_some();
                self.add_file(path, &located, if is_listed { Origin::Listed } else { Origin::Alone });
                Ok(())
            }
        }
    }

    fn add_folder(&mut self, folder: &Path, located: &Located) -> Result<()> {
        let locate = |reader: &Self, path: &Path| {
            reader.repositories.locate_below(located, path.strip_prefix(folder).unwrap_or(path))
        };
        // An excluded folder's own settings are not even read.
        let is_excluded = |path: &Path| {
            let (parent, name) = (path.parent().unwrap_or(folder), Path::new(path.file_name().unwrap_or_default()));
            Ok(self.exclusions == Exclusions::Apply && locate(self, parent)?.excludes(name))
        };
        let found = search(self.host, folder, &is_excluded)?;
        self.read.failures.extend(found.failures);
        for path in found.paths {
            let located = locate(self, &path)?;
            if is_chart(self.host, &path) {
                self.add_chart(&path, located)?;
            } else {
                self.add_file(&path, &located, Origin::Found);
            }
        }
        Ok(())
    }

    fn is_excluded(&self, located: &Located) -> bool {
        self.exclusions == Exclusions::Apply && located.is_excluded()
    }

    fn is_new(&mut self, path: &Path) -> bool {
        self.seen.insert(self.host.canonical(path).unwrap_or_else(|_| path.to_owned()))
    }

    fn say_skipped(&self, path: &Path, reason: &str) {
        self.host.print_error(&format!("{}: skipped, since {reason}\n", words::one_line(&inputs::shown(path))));
    }

    fn add_chart(&mut self, path: &Path, located: Located) -> Result<()> {
        if self.is_new(path) {
            let setup = Setup::new(self.host, &located, &self.arguments.release, &self.arguments.values)?;
            self.read.charts.push(Chart { path: path.to_owned(), located, setup });
        }
        Ok(())
    }

    fn add_file(&mut self, path: &Path, located: &Located, origin: Origin) {
        if self.is_new(path) {
            match inputs::read(self.host, path) {
                Ok(bytes) => self.add_text(path, located, bytes, origin),
                Err(failure) => self.read.failures.push(failure),
            }
        }
    }

    fn add_text(&mut self, path: &Path, located: &Located, bytes: Vec<u8>, origin: Origin) {
        let shown = inputs::shown(path);
        let text = hook_signs::text_of(&bytes);
        // This spares parsing a huge lock file.
        if origin == Origin::Found && !text.contains("apiVersion") && file_kind::guess(path, &text) == Guess::Other {
            return;
        }
        let parsed =
            yaml::decode(&shown, bytes.clone()).and_then(|(text, encoding)| Ok((Tree::parse(&shown, text)?, encoding)));
        let (error, guess) = match parsed {
            Err(error) => (error, file_kind::guess(path, &text)),
            Ok((tree, encoding)) => {
                let is_config = file_kind::is_config_file(path, &tree);
                if !is_config && !is_wanted(path, &tree, origin) {
                    if origin != Origin::Found && tree.roots().next().is_some() {
                        self.say_skipped(path, "it holds no Kubernetes objects");
                    }
                    return;
                }
                match kube::objects(slice::from_ref(&tree)).map(|objects| objects.is_empty()) {
                    Ok(true) if is_config => (Error::at_line(&shown, 1, "the config file is empty"), Guess::Config),
                    Err(error) if is_config => (Config::from_file(&tree).err().unwrap_or(error), Guess::Config),
                    Err(error) => (error, file_kind::guess(path, &text)),
                    Ok(_) => {
                        self.share_settings(located);
                        self.read.manifests.push(tree);
                        self.read.sources.push(((origin != Origin::Stdin).then(|| path.to_owned()), encoding));
                        return;
                    }
                }
            }
        };
        // A script or a README may show a manifest without being one.
        let is_other_type = path.extension().is_some() && !inputs::has_extension(path, &["yaml", "yml", "json", "tpl"]);
        match (guess, origin) {
            (_, Origin::Listed) if is_other_type => self.say_skipped(path, "it is not YAML"),
            (Guess::Config, _) => {
                self.share_settings(located);
                let excerpt = Excerpt::of_line(&shown, &text, error.line.unwrap_or(1));
                self.read.bad_configs.push((error, excerpt));
            }
            (Guess::Template | Guess::Other, Origin::Found) => {}
            (Guess::Template | Guess::Other, Origin::Listed) => self.say_skipped(path, "it is not a manifest"),
            (Guess::Other, Origin::Alone) if inputs::has_extension(path, &["json"]) => {
                self.say_skipped(path, "it is not a manifest");
            }
            _ => self.read.failures.push(error.into()),
        }
    }

    fn share_settings(&mut self, located: &Located) {
        let common = self.read.common_settings.get_or_insert_with(|| located.files.clone());
        common.retain(|file| located.files.iter().any(|own| Arc::ptr_eq(own, file)));
    }
}

fn is_wanted(path: &Path, tree: &Tree, origin: Origin) -> bool {
    file_kind::holds_manifests(tree)
        || match origin {
            Origin::Stdin => true,
            Origin::Alone | Origin::Listed => tree.roots().any(file_kind::is_cut_off),
            // It shows that a whole package is given, which should hold the configs of its hooks.
            Origin::Found => path.ends_with(KPTFILE),
        }
}
