//! Running Helm and the user's exercise on the release, each for a limited time.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::{chart_under_test::ChartUnderTest, stage::Stage};
use crate::{
    client::{Helm, HelmFailure, HookWatcher, WITHOUT_HELM_OVERRIDES},
    key::Key,
    model::Snapshot,
    process::TimedCommand,
};

pub struct StageFailure {
    pub stage: Stage,
    pub cause: HelmFailure,
}

pub struct TestRelease<'a> {
    pub helm: Helm<'a>,
}

impl TestRelease<'_> {
    fn exists(&self) -> Result<bool> {
        Ok(self.helm.run("status", &[])?.is_none())
    }

    /// If Helm refuses the chart without creating a release, that is bad input and not a finding.
    pub fn install(&self, chart: &ChartUnderTest<'_>, waits: bool, earlier: &Snapshot) -> Result<Option<StageFailure>> {
        let mut flags = vec![chart.path];
        flags.extend(chart.value_flags.iter().map(String::as_str));
        if waits {
            flags.push("--wait");
        }
        let files: Vec<(&str, &[u8])> =
            chart.value_files.iter().map(|(name, text)| (name.as_str(), text.as_bytes())).collect();
        let mut watch = HookWatcher::new(self.helm.cluster, earlier, None);
        let Some(cause) = self.helm.run_with_hooks("install", &flags, &files, &mut watch)? else { return Ok(None) };
        if !self.exists()? {
            let place = format!("the namespace {}, which `verify` has made for it", self.helm.namespace);
            bail!("{}: helm cannot install this chart in {place}:\n{}", chart.shown, cause.message);
        }
        Ok(Some(StageFailure { stage: Stage::Install, cause }))
    }

    pub fn exercise(&self, command: &str) -> Result<Option<StageFailure>> {
        let Helm { cluster, release, namespace, timeout, .. } = self.helm;
        // The exercise gets one kubeconfig file with one context. Many programs take no list of files, and the exercise
        // must not reach another cluster.
        let kubeconfig = serde_json::to_string(&cluster.session.kubeconfig)?;
        let own = [("RELEASE", release), ("NAMESPACE", namespace), ("KUBECONFIG", "{}/kubeconfig")];
        let timed = TimedCommand {
            program: "sh",
            arguments: &["-c".to_owned(), command.to_owned()],
            variables: &[&WITHOUT_HELM_OVERRIDES[..], &own].concat(),
            files: &[("kubeconfig", kubeconfig.as_bytes())],
            shows_output: true,
            seconds: timeout.seconds,
        };
        let message = match cluster.session.run_timed(timed, &mut |_| ())? {
            Some(finished) if finished.succeeded => return Ok(None),
            Some(_) => "the command has ended with an error".to_owned(),
            None => format!("the command had not ended after {timeout}, and was stopped; see --timeout"),
        };
        Ok(Some(StageFailure { stage: Stage::Exercise, cause: HelmFailure { message, hook: None } }))
    }

    /// Also gives the generated Jobs that have held back. `earlier` is the cluster just before the uninstall.
    pub fn uninstall(&self, earlier: &Snapshot) -> Result<(Option<StageFailure>, BTreeMap<Key, String>)> {
        let mut watch = HookWatcher::new(self.helm.cluster, earlier, None);
        let failure = self.helm.run_with_hooks("uninstall", &[], &[], &mut watch)?;
        Ok((
            failure.map(|cause| StageFailure { stage: Stage::Uninstall, cause }),
            watch.held_back(self.helm.namespace)?,
        ))
    }

    /// Uninstalls the release without its hooks, if the release still exists.
    pub fn discard(&self) -> Result<()> {
        match self.helm.run("uninstall", &["--no-hooks", &self.helm.timeout_flag()])? {
            Some(complaint) if !complaint.contains("release: not found") => bail!("{complaint}"),
            _ => Ok(()),
        }
    }
}
