//! The names and values with which one chart is rendered. The flags override the repository's settings.

use std::path::{Path, PathBuf};

use anyhow::Result;
use chart::{
    Files,
    helm::{self, HelmFlags, ValuesLayer},
    hook_signs,
};
use lint::Severity;
use serde_json::Value;
use spec::config::{Overrides, Teardown};
use yaml::error::Error;

use super::{
    args, chart_files,
    host::Host,
    inputs,
    repository::{PathWithSettings, SettingsCache},
};

pub struct ChartSetup {
    release: Option<String>,
    namespace: Option<String>,
    pub flags: HelmFlags,
    /// The library chart that holds the fixed templates.
    pub library: Option<PathBuf>,
    /// As in [`Files::repository_settings`].
    pub settings_file: Option<(String, String)>,
    /// As in [`lint::Settings::levels`].
    pub levels: Vec<(&'static str, Option<Severity>)>,
}

impl ChartSetup {
    pub fn find(host: &dyn Host, chart: &Path, release: &args::ReleaseArgs, values: &args::ValuesArgs) -> Result<Self> {
        Self::new(host, &SettingsCache::new(host).locate(chart)?, release, values)
    }

    pub fn new(
        host: &dyn Host,
        chart: &PathWithSettings,
        release: &args::ReleaseArgs,
        values: &args::ValuesArgs,
    ) -> Result<Self> {
        release.overrides().check()?;
        let (matches, mut layers) = (chart.chart_settings(), Vec::new());
        for (folder, settings) in &matches {
            for (file, missing) in &settings.values {
                let path = folder.join(file);
                if !host.is_folder(&path).is_ok_and(|is_folder| !is_folder) {
                    let shown = inputs::shown(&inputs::from_here(host, &chart.absolute));
                    return Err(Error {
                        message: format!("{}, which {shown} needs", missing.message),
                        ..missing.clone()
                    }
                    .into());
                }
                layers.push(ValuesLayer::Files(format!("\"{}\"", path.display().to_string().replace('"', "\"\""))));
            }
            layers.extend(settings.set.clone().map(ValuesLayer::Values));
        }
        layers.extend(values.files.iter().cloned().map(ValuesLayer::Files));
        let settings = || matches.iter().rev().map(|(_, settings)| settings);
        let api_versions = settings().rev().flat_map(|settings| &settings.api_versions).chain(&values.api_versions);
        Ok(Self {
            release: release.release.clone().or_else(|| settings().find_map(|own| own.release.clone())),
            namespace: release.namespace.clone().or_else(|| settings().find_map(|own| own.namespace.clone())),
            library: chart.library().map(|path| inputs::from_here(host, &path)),
            settings_file: chart.files.last().map(|file| file.name_and_text.clone()),
            levels: chart.levels(),
            flags: HelmFlags {
                set: [helm::whole_numbers(&layers, |file| read_values(host, file)), values.set.clone()].concat(),
                layers,
                api_versions: api_versions.cloned().collect(),
                kube_version: values
                    .kube_version
                    .clone()
                    .or_else(|| settings().find_map(|own| own.kube_version.clone())),
            },
        })
    }

    pub fn read_chart(&self, host: &dyn Host, path: &Path) -> Result<Files> {
        let mut files = chart_files::read_chart(host, path)?;
        files.repository_settings = self.settings_file.clone();
        Ok(files)
    }

    /// The release and namespace. The chart's config supplies those that neither the flags nor the settings give.
    pub fn names<'a>(&'a self, config: Option<&'a Teardown<'_>>) -> Overrides<'a> {
        let given = Overrides { release: self.release.as_deref(), namespace: self.namespace.as_deref() };
        config.map_or(given, |config| given.or_of_config(config))
    }

    /// All the values that are given, as text. `None` if some cannot be read here, such as those at a URL.
    pub fn texts(&self, host: &dyn Host) -> Option<Vec<String>> {
        let of_layer = |layer: &ValuesLayer| match layer {
            ValuesLayer::Files(file) => {
                Some(hook_signs::text_of(&inputs::read(host, path_of(file)).ok()?).into_owned())
            }
            ValuesLayer::Values(values) => Some(format!("{values:#}")),
        };
        self.flags
            .layers
            .iter()
            .map(of_layer)
            .chain(self.flags.set.iter().map(|value| Some(value.replace('\\', ""))))
            .collect()
    }
}

fn path_of(file: &str) -> &Path {
    Path::new(file.trim_matches('"'))
}

/// The documents of a values file. `None` for a pipe, which can be read only once and so is left for Helm.
fn read_values(host: &dyn Host, file: &str) -> Option<Vec<Value>> {
    let path = host.canonical(path_of(file)).ok()?;
    Some(inputs::read_tree(host, &path).ok()?.roots().map(|root| root.to_value()).collect())
}
