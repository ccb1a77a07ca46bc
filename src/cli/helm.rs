//! Rendering a chart with the user's helm.

use std::{borrow::Cow, collections::HashMap, fmt, io};

use anyhow::Result;
use chart::{Files, Install, RenderFailure};
use yaml::Tree;

use super::{Host, setup::Setup};

pub struct Helm<'a> {
    pub host: &'a dyn Host,
    pub setup: &'a Setup,
    /// The chart, as the user named it.
    pub shown: String,
}

/// No chart is at fault.
#[derive(Debug)]
pub struct CannotRunHelm {
    chart: String,
    program: String,
    cause: io::Error,
}

impl fmt::Display for CannotRunHelm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { chart, program, cause } = self;
        write!(f, "{chart}: cannot run `{program}` to render this chart; is Helm installed?: {cause}")
    }
}

impl std::error::Error for CannotRunHelm {}

pub fn program(host: &dyn Host) -> String {
    host.variable("HELM_BIN").unwrap_or_else(|| "helm".to_owned())
}

impl Helm<'_> {
    /// Renders a copy, so that a change can be tried before the user's files are touched.
    pub fn render(&self, chart: &Files, Install { release, namespace, set }: Install<'_>) -> Result<Tree> {
        let program = program(self.host);
        let fixed = ["template", release, "{}/chart", "--namespace", namespace, "--include-crds"];
        let (mut arguments, mut copy) = (fixed.map(str::to_owned).to_vec(), copy_of(chart));
        let (flags, values_files) = self.setup.value_flags();
        arguments.extend(flags.into_iter().chain(set.iter().map(|value| format!("--set={value}"))));
        copy.extend(values_files.into_iter().map(|(name, text)| (name, text.into_bytes().into())));
        arguments.extend(self.setup.api_versions.iter().map(|version| format!("--api-versions={version}")));
        arguments.extend(self.setup.kube_version.iter().map(|version| format!("--kube-version={version}")));
        let files: Vec<(&str, &[u8])> = copy.iter().map(|(path, bytes)| (path.as_str(), &**bytes)).collect();
        let finished = (self.host.run_on_copy(&program, &arguments, &files)).map_err(|cause| CannotRunHelm {
            chart: self.shown.clone(),
            program,
            cause,
        })?;
        if !finished.succeeded {
            let (chart, release) = (self.shown.clone(), release.to_owned());
            return Err(RenderFailure { chart, release, stderr: finished.stderr }.into());
        }
        // Helm has checked what the templates gave, so a fault is most likely a definition's.
        let in_own_file = |error| chart.definitions().find_map(|(path, _)| chart.parsed(path)?.err()).unwrap_or(error);
        Ok(Tree::read(&format!("{} (rendered)", self.shown), finished.stdout).map_err(in_own_file)?)
    }
}

fn copy_of(chart: &Files) -> Vec<(String, Cow<'_, [u8]>)> {
    // Helm prints these as they are, in any encoding.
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
