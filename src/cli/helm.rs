//! Running the user's helm.

use anyhow::Result;
use chart::{
    Files, Install,
    helm::{self, CannotRunHelm},
};
use yaml::Tree;

use super::{host::Host, setup::ChartSetup};

pub struct Helm<'a> {
    pub host: &'a dyn Host,
    pub setup: &'a ChartSetup,
    /// The chart's path, as the user wrote it.
    pub shown: String,
}

pub fn program(host: &dyn Host) -> String {
    host.variable("HELM_BIN").unwrap_or_else(|| "helm".to_owned())
}

impl Helm<'_> {
    pub fn render(&self, chart: &Files, install: Install<'_>) -> Result<Tree> {
        helm::template(chart, &self.shown, install, &self.setup.flags, |arguments, files| {
            let program = program(self.host);
            let output = self.host.run_on_copy(&program, arguments, files);
            output.map_err(|cause| CannotRunHelm { chart: self.shown.clone(), program, cause })
        })
    }
}
