//! How one chart is rendered: by the flags, and else by the repository's settings.

use std::path::Path;

use anyhow::Result;
use chart::hook_signs;
use serde_json::Value;
use spec::config::{Overrides, Teardown, helm_values};

use super::{
    Host, args, inputs,
    repository::{Located, Repositories},
};

pub struct Setup {
    release: Option<String>,
    namespace: Option<String>,
    /// A later one wins.
    pub layers: Vec<Layer>,
    /// As `K=V`, over all the layers.
    pub set: Vec<String>,
    pub api_versions: Vec<String>,
    pub kube_version: Option<String>,
}

pub enum Layer {
    /// As Helm's `--values` takes it: a list with commas, and quotes as in CSV.
    Files(String),
    Values(Value),
}

impl Setup {
    pub fn find(host: &dyn Host, chart: &Path, release: &args::Release, values: &args::Values) -> Result<Self> {
        Self::new(host, &Repositories::new(host).locate(chart)?, release, values)
    }

    pub fn new(host: &dyn Host, chart: &Located, release: &args::Release, values: &args::Values) -> Result<Self> {
        release.overrides().check()?;
        let (matches, mut layers) = (chart.chart_settings(), Vec::new());
        for (folder, settings) in &matches {
            for (file, missing) in &settings.values {
                let path = folder.join(file);
                if !host.is_folder(&path).is_ok_and(|is_folder| !is_folder) {
                    return Err(missing.clone().into());
                }
                layers.push(Layer::Files(format!("\"{}\"", path.display().to_string().replace('"', "\"\""))));
            }
            layers.extend(settings.set.clone().map(Layer::Values));
        }
        layers.extend(values.files.iter().cloned().map(Layer::Files));
        let settings = || matches.iter().rev().map(|(_, settings)| settings);
        let api_versions = settings().rev().flat_map(|settings| &settings.api_versions).chain(&values.api_versions);
        Ok(Self {
            release: release.release.clone().or_else(|| settings().find_map(|own| own.release.clone())),
            namespace: release.namespace.clone().or_else(|| settings().find_map(|own| own.namespace.clone())),
            set: [whole_numbers(host, &layers), values.set.clone()].concat(),
            layers,
            api_versions: api_versions.cloned().collect(),
            kube_version: values.kube_version.clone().or_else(|| settings().find_map(|own| own.kube_version.clone())),
        })
    }

    /// The release and namespace. The chart's own config has the last say.
    pub fn names<'a>(&'a self, config: Option<&'a Teardown<'_>>) -> Overrides<'a> {
        let given = Overrides { release: self.release.as_deref(), namespace: self.namespace.as_deref() };
        config.map_or(given, |config| given.or_of_config(config))
    }

    /// Helm's flags for the values, and the name and text of each file that they expect in the folder `{}`.
    pub fn value_flags(&self) -> (Vec<String>, Vec<(String, String)>) {
        let (mut flags, mut files) = (Vec::new(), Vec::new());
        for (position, layer) in self.layers.iter().enumerate() {
            match layer {
                Layer::Files(paths) => flags.push(format!("--values={paths}")),
                Layer::Values(values) => {
                    files.push((format!("{position}.json"), yaml::emit::json(values)));
                    flags.extend(["--values".to_owned(), format!("{{}}/{position}.json")]);
                }
            }
        }
        flags.extend(self.set.iter().map(|value| format!("--set={value}")));
        (flags, files)
    }

    /// All the values that are given, as text. `None` if some cannot be read here, such as those at a URL.
    pub fn texts(&self, host: &dyn Host) -> Option<Vec<String>> {
        let of_layer = |layer: &Layer| match layer {
            Layer::Files(file) => Some(hook_signs::text_of(&inputs::read(host, path_of(file)).ok()?).into_owned()),
            Layer::Values(values) => Some(format!("{values:#}")),
        };
        self.layers.iter().map(of_layer).chain(self.set.iter().map(|value| Some(value.replace('\\', "")))).collect()
    }
}

fn path_of(file: &str) -> &Path {
    Path::new(file.trim_matches('"'))
}

/// Helm reads every number of a file as a float, which prints as `1e+06` and fails `eq`. Only `--set` gives an
/// integer, and that wins over every file. So those that no later layer replaces are passed a second time.
fn whole_numbers(host: &dyn Host, layers: &[Layer]) -> Vec<String> {
    let from_first_set = layers.iter().skip_while(|layer| matches!(layer, Layer::Files(_)));
    let values_of = |layer: &Layer| match layer {
        Layer::Values(values) => Some((true, vec![values.clone()])),
        Layer::Files(file) => {
            // A pipe can be read only once, and that is for Helm.
            let path = host.canonical(path_of(file)).ok()?;
            Some((false, inputs::read_tree(host, &path).ok()?.roots().map(|root| root.to_value()).collect()))
        }
    };
    let layers: Vec<(bool, Vec<Value>)> = from_first_set.map(values_of).collect::<Option<_>>().unwrap_or_default();
    let sets = layers.iter().enumerate().filter(|(_, (is_set, _))| *is_set);
    sets.flat_map(|(position, (_, own))| {
        let later: Vec<&Value> = layers[position + 1..].iter().flat_map(|(_, values)| values).collect();
        helm_values::whole_numbers(&own[0], &later)
    })
    .collect()
}
