//! Running Helm and the user's commands on the release, each for a limited time.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use chart::Files;

use super::{chart_under_test::ChartUnderTest, stage::Stage};
use crate::{
    client::{Helm, HelmFailure, HookWatcher, Query, WITHOUT_HELM_OVERRIDES, text},
    key::Key,
    model::Snapshot,
    process::TimedCommand,
};

/// In the Event that a generated Job leaves, this stands before the objects.
const FORCED_FINALIZERS: &str = "removed finalizers by force:";

const LEFT_BY_EARLIER_RUN: &str =
    ". If an earlier run has left an object in its way, that run's report says how to remove it";

pub struct StageFailure {
    pub stage: Stage,
    pub cause: HelmFailure,
}

pub struct Uninstall {
    pub failure: Option<HelmFailure>,
    /// The generated Jobs that have held back, each with the reason.
    pub held_back: BTreeMap<Key, String>,
    /// The objects whose finalizers a generated Job has removed at a timeout, in its words.
    pub forced: Vec<String>,
}

pub struct TestRelease<'a> {
    pub helm: Helm<'a>,
}

impl TestRelease<'_> {
    fn exists(&self) -> Result<bool> {
        Ok(self.helm.run("status", &[])?.is_none())
    }

    /// If Helm refuses the chart without creating a release, that is bad input and not a finding.
    /// `changed` is installed in place of the chart.
    pub fn install(
        &self,
        chart: &ChartUnderTest<'_>,
        changed: Option<&Files>,
        waits: bool,
        earlier: &Snapshot,
    ) -> Result<Option<HelmFailure>> {
        let path = chart.path.filter(|_| changed.is_none());
        let copy = if path.is_some() { Vec::new() } else { chart::helm::copy_of(changed.unwrap_or(chart.files)) };
        let mut flags = vec![path.unwrap_or("{}/chart")];
        flags.extend(chart.value_flags.iter().map(String::as_str));
        if waits {
            flags.push("--wait");
        }
        let values = chart.value_files.iter().map(|(name, text)| (name.as_str(), text.as_bytes()));
        let files: Vec<(&str, &[u8])> =
            values.chain(copy.iter().map(|(path, bytes)| (path.as_str(), &**bytes))).collect();
        let mut watch = HookWatcher::new(self.helm.cluster, earlier, None);
        let Some(cause) = self.helm.run_with_hooks("install", &flags, &files, &mut watch)? else { return Ok(None) };
        if !self.exists()? {
            let place = format!("the namespace {}, which `verify` has made for it", self.helm.namespace);
            let hint = if cause.message.contains("invalid ownership metadata") { LEFT_BY_EARLIER_RUN } else { "" };
            bail!("{}: helm cannot install this chart in {place}{hint}:\n{}", chart.shown, cause.message);
        }
        Ok(Some(cause))
    }

    pub fn run_command(&self, command: &str) -> Result<Option<HelmFailure>> {
        let Helm { cluster, release, namespace, timeout, .. } = self.helm;
        // The command gets one kubeconfig file with one context. Many programs take no list of files, and the command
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
        Ok(Some(HelmFailure { message, hook: None }))
    }

    /// `earlier` is the cluster just before the uninstall.
    pub fn uninstall(&self, earlier: &Snapshot) -> Result<Uninstall> {
        let Helm { cluster, namespace, .. } = self.helm;
        // The Jobs have the same names in each of the run's uninstalls.
        let old_events = cluster
            .list_metadata(("", "Event"), Query { fields: "source=krm-teardown", ..Query::metadata_in(namespace) })?;
        cluster.delete_exactly(&Vec::from_iter(&old_events))?;
        let mut watch = HookWatcher::new(cluster, earlier, None);
        let failure = self.helm.run_with_hooks("uninstall", &[], &[], &mut watch)?;
        let events =
            cluster.list(("", "Event"), Query { fields: "reason=TeardownFailed", ..Query::whole_in(namespace) })?;
        let forced = events.iter().filter_map(|event| text(&event["message"]).split_once(FORCED_FINALIZERS));
        let forced = forced.map(|(_, objects)| objects.trim().to_owned()).collect();
        Ok(Uninstall { failure, held_back: watch.held_back(namespace)?, forced })
    }

    /// Uninstalls the release without its hooks, if the release still exists.
    pub fn discard(&self) -> Result<()> {
        match self.helm.run("uninstall", &["--no-hooks", &self.helm.timeout_flag()])? {
            Some(complaint) if !complaint.contains("release: not found") => bail!("{complaint}"),
            _ => Ok(()),
        }
    }
}
