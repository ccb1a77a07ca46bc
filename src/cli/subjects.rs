//! What `lint` and `plan` are given: charts, and manifests that together are one release.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Host, args, inputs};
use crate::{
    kube::kpt::KPTFILE,
    lint::Settings,
    words,
    yaml::{self, Encoding, Tree},
};

#[derive(Default)]
pub struct Subjects {
    /// Folders and archives.
    pub charts: Vec<PathBuf>,
    pub manifests: Vec<Tree>,
    /// For each of the manifests: its file, unless it is standard input, and its encoding.
    pub sources: Vec<(Option<PathBuf>, Encoding)>,
    seen: std::collections::HashSet<PathBuf>,
}

impl args::Subjects {
    pub fn settings(&self) -> Settings<'_> {
        let given = self.release.overrides();
        Settings {
            release: given.release,
            namespace: given.namespace,
            applied_by: Some(self.applied_by),
            ..Settings::default()
        }
    }
}

impl Subjects {
    pub fn read(arguments: &args::Subjects, host: &dyn Host) -> Result<Self> {
        arguments.release.overrides().check()?;
        let (mut subjects, stdin) = (Self::default(), ["-".into()]);
        for path in if arguments.paths.is_empty() { &stdin[..] } else { &arguments.paths } {
            if path == Path::new("-") {
                let (text, encoding) = yaml::decode(inputs::STDIN, inputs::read_stdin(host)?)?;
                subjects.manifests.push(Tree::parse(inputs::STDIN, text)?);
                subjects.sources.push((None, encoding));
                continue;
            }
            let is_folder = inputs::is_folder(host, path)?;
            match inputs::enclosing_chart(host, path) {
                _ if !is_folder && inputs::has_extension(path, &["tgz", "gz"]) => subjects.add_chart(host, path),
                Some(chart) => subjects.add_chart(host, &chart),
                None if is_folder => inputs::charts_and_manifests(host, path)?
                    .iter()
                    .try_for_each(|found| subjects.add_found(host, found))?,
                None => subjects.add_file(host, path, true)?,
            }
        }
        Ok(subjects)
    }

    fn is_new(&mut self, host: &dyn Host, path: &Path) -> bool {
        self.seen.insert(host.canonical(path).unwrap_or_else(|_| path.to_owned()))
    }

    fn add_chart(&mut self, host: &dyn Host, path: &Path) {
        if self.is_new(host, path) {
            self.charts.push(path.to_owned());
        }
    }

    fn add_found(&mut self, host: &dyn Host, path: &Path) -> Result<()> {
        if inputs::is_chart(host, path) {
            self.add_chart(host, path);
            return Ok(());
        }
        self.add_file(host, path, false)
    }

    /// pre-commit names every YAML file that changed, workflows and values among them.
    fn add_file(&mut self, host: &dyn Host, path: &Path, was_named: bool) -> Result<()> {
        if !self.is_new(host, path) {
            return Ok(());
        }
        let shown = inputs::shown(path);
        let (text, encoding) = yaml::decode(&shown, inputs::read(host, path)?)?;
        let tree = Tree::parse(&shown, text)?;
        let is_cut_off = |root: yaml::Node<'_>| {
            root.text().is_some() || root.get("apiVersion").exists() != root.get("kind").exists()
        };
        // A Kptfile in a folder shows that a whole package is given, which should hold the configs of its hooks.
        if inputs::holds_manifests(&tree)
            || (!was_named && path.ends_with(KPTFILE))
            || (was_named && tree.roots().any(is_cut_off))
        {
            self.manifests.push(tree);
            self.sources.push((Some(path.to_owned()), encoding));
        } else if was_named && tree.roots().next().is_some() {
            host.print_error(&format!("{}: skipped, since it holds no Kubernetes objects\n", words::one_line(&shown)));
        }
        Ok(())
    }
}
