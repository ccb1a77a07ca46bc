//! Rendering a chart with `helm template`. The caller supplies the way to run a program.

use std::{borrow::Cow, collections::HashMap, fmt, io};

use anyhow::Result;
use serde_json::Value;
use spec::config::helm_values;
use yaml::Tree;

use crate::{Files, Install, RenderFailure};

/// The values and capabilities with which a chart is rendered.
pub struct HelmFlags {
    /// A later layer overrides an earlier one.
    pub layers: Vec<ValuesLayer>,
    /// As `K=V`. These override all the layers.
    pub set: Vec<String>,
    pub api_versions: Vec<String>,
    pub kube_version: Option<String>,
}

pub enum ValuesLayer {
    /// As Helm's `--values` takes it: a list with commas, and quotes as in CSV.
    Files(String),
    Values(Value),
}

impl HelmFlags {
    /// Helm's flags for the values, and the name and text of each file that they expect in the folder `{}`.
    pub fn value_flags(&self) -> (Vec<String>, Vec<(String, String)>) {
        let (mut flags, mut files) = (Vec::new(), Vec::new());
        for (position, layer) in self.layers.iter().enumerate() {
            match layer {
                ValuesLayer::Files(paths) => flags.push(format!("--values={paths}")),
                ValuesLayer::Values(values) => {
                    files.push((format!("{position}.json"), yaml::emit::json(values)));
                    flags.extend(["--values".to_owned(), format!("{{}}/{position}.json")]);
                }
            }
        }
        flags.extend(self.set.iter().map(|value| format!("--set={value}")));
        (flags, files)
    }
}

/// `--set` values that keep the integers of the `Values` layers integers.
///
/// Helm reads every number of a file as a float, which prints as `1e+06` and fails `eq`. Only `--set` gives an
/// integer, and `--set` overrides every file. So each integer that no later layer replaces is passed a second time.
/// `read_file` gives the documents of a `Files` layer.
pub fn whole_numbers(layers: &[ValuesLayer], read_file: impl Fn(&str) -> Option<Vec<Value>>) -> Vec<String> {
    let layers = &layers[layers.iter().take_while(|layer| matches!(layer, ValuesLayer::Files(_))).count()..];
    let documents_of = |layer: &ValuesLayer| match layer {
        ValuesLayer::Values(values) => Some(vec![values.clone()]),
        ValuesLayer::Files(file) => read_file(file),
    };
    // A file that cannot be read might replace any of the integers.
    let Some(documents) = layers.iter().map(documents_of).collect::<Option<Vec<_>>>() else { return Vec::new() };
    let mut numbers = Vec::new();
    for (position, layer) in layers.iter().enumerate() {
        if let ValuesLayer::Values(values) = layer {
            let later: Vec<&Value> = documents[position + 1..].iter().flatten().collect();
            numbers.extend(helm_values::whole_numbers(values, &later));
        }
    }
    numbers
}

pub struct HelmOutput {
    pub succeeded: bool,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

/// The helm program could not be started, which is no fault of the chart.
#[derive(Debug)]
pub struct CannotRunHelm {
    pub chart: String,
    pub program: String,
    pub cause: io::Error,
}

impl fmt::Display for CannotRunHelm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { chart, program, cause } = self;
        write!(f, "{chart}: cannot run `{program}` to render this chart; is Helm installed?: {cause}")
    }
}

impl std::error::Error for CannotRunHelm {}

/// Renders a copy of the chart, so that a change can be tried before the user's files are touched.
///
/// `shown` is the chart's path as the user wrote it. `run_helm` gets the arguments and some files. It must write the
/// files into a temporary folder, and put that folder's path for the `{}` at the start of an argument.
pub fn template(
    chart: &Files,
    shown: &str,
    Install { release, namespace, set }: Install<'_>,
    flags: &HelmFlags,
    run_helm: impl FnOnce(&[String], &[(&str, &[u8])]) -> Result<HelmOutput, CannotRunHelm>,
) -> Result<Tree> {
    let fixed = ["template", release, "{}/chart", "--namespace", namespace, "--include-crds"];
    let (mut arguments, mut copy) = (fixed.map(str::to_owned).to_vec(), copy_of(chart));
    let (value_flags, value_files) = flags.value_flags();
    arguments.extend(value_flags.into_iter().chain(set.iter().map(|value| format!("--set={value}"))));
    copy.extend(value_files.into_iter().map(|(name, text)| (name, text.into_bytes().into())));
    arguments.extend(flags.api_versions.iter().map(|version| format!("--api-versions={version}")));
    arguments.extend(flags.kube_version.iter().map(|version| format!("--kube-version={version}")));
    let files: Vec<(&str, &[u8])> = copy.iter().map(|(path, bytes)| (path.as_str(), &**bytes)).collect();
    let output = run_helm(&arguments, &files)?;
    if !output.succeeded {
        return Err(RenderFailure {
            chart: shown.to_owned(),
            release: release.to_owned(),
            stderr: without_secrets(output.stderr, chart),
        }
        .into());
    }
    // Helm has parsed the templates' output, but not the files of `crds/`. So a syntax error is most likely in a CRD.
    let in_own_file = |error| chart.definitions().find_map(|(path, _)| chart.parsed(path)?.err()).unwrap_or(error);
    Ok(Tree::read(&format!("{shown} (rendered)"), output.stdout).map_err(in_own_file)?)
}

/// Some of Helm's YAML errors quote the faulty value. Those that give a line never do.
fn without_secrets(stderr: String, chart: &Files) -> String {
    const START: &str = "YAML parse error on ";
    let Some((before, rest)) = stderr.split_once(START) else { return stderr };
    let (source, cause) = rest.split_once(": ").unwrap_or((rest, ""));
    let file = chart.path_of_source(source).and_then(|path| chart.files.get(&path));
    let has_secret = |bytes: &[u8]| matches!(kube::secret::masked(&yaml::decode_lossy(bytes)), Cow::Owned(_));
    if cause.contains("yaml: line ") || !file.is_some_and(|file| has_secret(&file.bytes)) {
        return stderr;
    }
    format!("{before}{START}{source}: Helm's message may quote a Secret; run `helm template` to see it\n")
}

/// The files to write into a folder, so that Helm finds the chart in its subfolder `chart`.
pub fn copy_of(chart: &Files) -> Vec<(String, Cow<'_, [u8]>)> {
    // Helm prints the files of `crds/` as they are, so the copy holds them in UTF-8.
    let mut texts: HashMap<&str, String> = (chart.definitions())
        .filter_map(|(path, file)| Some((path, yaml::decode(path, file.bytes.to_vec()).ok()?.0)))
        .collect();
    (chart.for_helm())
        .map(|(path, file)| {
            let bytes = texts.remove(path).map_or(Cow::Borrowed(&*file.bytes), |text| text.into_bytes().into());
            (format!("chart/{path}"), bytes)
        })
        .collect()
}
