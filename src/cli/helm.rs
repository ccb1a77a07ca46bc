//! Rendering a chart with the user's helm.

use std::collections::BTreeMap;

use anyhow::{Context, Result, bail};

use super::{Host, args::Values};
use crate::{
    chart::{Files, Install},
    yaml::{self, Tree},
};

pub struct Helm<'a> {
    pub host: &'a dyn Host,
    pub values: &'a Values,
    /// The chart, as the user named it.
    pub shown: String,
}

impl Helm<'_> {
    /// Renders a copy, so that a change can be tried before the user's files are touched.
    pub fn render(&self, chart: &Files, Install { release, namespace, set }: Install<'_>) -> Result<Tree> {
        let program = self.host.variable("HELM_BIN").unwrap_or_else(|| "helm".to_owned());
        let fixed = ["template", release, "{}", "--namespace", namespace, "--include-crds"].map(str::to_owned);
        let files = self.values.files.iter().map(|file| format!("--values={file}"));
        let arguments: Vec<String> = fixed
            .into_iter()
            .chain(files)
            .chain(self.values.set.iter().chain(set).map(|value| format!("--set={value}")))
            .collect();
        // Helm prints these as they are, in any encoding.
        let texts: BTreeMap<&str, String> = chart
            .definitions()
            .filter_map(|(path, file)| Some((path, yaml::decode(path, file.bytes.to_vec()).ok()?.0)))
            .collect();
        let files: Vec<(&str, &[u8])> = (chart.files.iter())
            .map(|(path, file)| (path.as_str(), texts.get(path.as_str()).map_or(&*file.bytes, String::as_bytes)))
            .collect();
        let finished = (self.host.run_on_copy(&program, &arguments, &files)).with_context(|| {
            format!("{}: cannot run `{program}` to render this chart; is Helm installed?", self.shown)
        })?;
        if !finished.succeeded {
            bail!(
                "{}: helm cannot render this chart as release {release:?}:\n{}",
                self.shown,
                finished.stderr.trim_end()
            );
        }
        // Helm has checked what the templates gave, so a fault is most likely a definition's.
        let in_own_file = |error| chart.definitions().find_map(|(path, _)| chart.parsed(path)?.err()).unwrap_or(error);
        Ok(Tree::read(&format!("{} (rendered)", self.shown), finished.stdout).map_err(in_own_file)?)
    }
}
