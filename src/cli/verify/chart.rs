//! The chart under test, as far as it can be known without a cluster.

use anyhow::{Context, Result, bail};
use chart::{CONFIG_PATH, Files, Install, config_faults, propose};

use crate::cli::{
    Host, args, chart_files,
    cluster::{Key, Terminal},
    helm::Helm,
    inputs,
    setup::Setup,
};

pub struct Chart<'a> {
    host: &'a dyn Host,
    files: Files,
    pub shown: String,
    /// Absolute, so that Helm cannot take it for a flag or for a chart of a repository.
    pub path: String,
    pub is_archive: bool,
    pub setup: Setup,
    /// The names that the flags, the repository's settings or the chart's config give.
    pub release: Option<String>,
    pub namespace: Option<String>,
    /// The objects of its `crds` folders.
    pub definitions: Vec<Key>,
}

impl<'a> Chart<'a> {
    pub fn read(host: &'a dyn Host, arguments: &args::Verify) -> Result<Self> {
        let shown = inputs::shown(&arguments.chart);
        let path = host.canonical(&arguments.chart).with_context(|| {
            format!("{shown}: cannot read it; give a chart's folder, or an archive such as `helm pull` saves")
        })?;
        let is_archive = !inputs::is_folder(host, &path)?;
        if !is_archive && !chart_files::is_chart(host, &path) {
            bail!("{shown}: not a chart: it has no Chart.yaml");
        }
        let values = args::Values { files: arguments.files.clone(), set: arguments.set.clone(), ..Default::default() };
        let setup = Setup::find(host, &arguments.chart, &arguments.release, &values)?;
        let files = chart_files::read_chart(host, &arguments.chart)?;
        let manifests =
            files.definitions().filter_map(|(path, _)| files.parsed(path)).collect::<Result<Vec<_>, _>>()?;
        let definitions = kube::objects(&manifests)?.iter().map(Key::of).collect();
        // Helm installs the chart whatever its config holds.
        let config_file = files.parsed(CONFIG_PATH).and_then(Result::ok);
        let config = config_file.as_ref().and_then(|file| config_faults::teardown_in(file).ok());
        let names = setup.names(config.as_deref());
        let (release, namespace) = (names.release.map(str::to_owned), names.namespace.map(str::to_owned));
        let path = path.to_string_lossy().into_owned();
        Ok(Self { host, files, shown, path, is_archive, setup, release, namespace, definitions })
    }

    pub fn has_config(&self) -> bool {
        self.files.files.contains_key(CONFIG_PATH)
    }

    fn helm(&self) -> Helm<'_> {
        Helm { host: self.host, setup: &self.setup, shown: self.shown.clone() }
    }

    /// Helm installs the template, so a step that is only in the config is not tried.
    pub fn warn_if_stale(&self, install: Install<'_>, terminal: &Terminal<'_>) {
        let review =
            config_faults::in_chart(&self.files, install, &|files, install| self.helm().render(files, install));
        let advice = |(_, cause)| format!("{0}: {cause}; see `krm-teardown chart {0}`", self.shown);
        for warning in review.faults.iter().map(|(_, fault)| fault.to_string()).chain(review.staleness.map(advice)) {
            terminal.warn(warning);
        }
    }

    /// The proposed steps have `$(release)` wherever the release's name stands, even where that is the chart's.
    pub fn warn_if_named_like(&self, release: &str, terminal: &Terminal<'_>) {
        if self.files.name.split('-').any(|word| word == release) || self.files.name == release {
            let warning = "the release is named like the chart, so a proposed step may have $(release) in place of the \
                           chart's name; another --release avoids that";
            terminal.warn(warning);
        }
    }

    pub fn can_name_leftovers(&self, install: Install<'_>) -> bool {
        propose::can_name_leftovers(&self.files, install, &|files, install| self.helm().render(files, install))
    }
}
