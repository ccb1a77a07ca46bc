//! Running Helm and the user's exercise on the release, each for a limited time.

use std::collections::BTreeMap;

use anyhow::{Result, bail};
use kube::Duration;

use super::{
    chart_under_test::ChartUnderTest,
    hooks::{HookWatcher, ObservedHook},
    snapshot::Snapshot,
    stage::Stage,
};
use crate::{client::Cluster, key::Key, process::TimedCommand};

/// Environment variables that override the kubeconfig for Helm. With any of them set, Helm could act in another cluster
/// than kubectl, or as another user.
const HELM_OVERRIDES: [&str; 8] = [
    "HELM_KUBEAPISERVER",
    "HELM_KUBEASGROUPS",
    "HELM_KUBEASUSER",
    "HELM_KUBECAFILE",
    "HELM_KUBECONTEXT",
    "HELM_KUBEINSECURE_SKIP_TLS_VERIFY",
    "HELM_KUBETLS_SERVER_NAME",
    "HELM_KUBETOKEN",
];

pub struct StageFailure {
    pub stage: Stage,
    pub message: String,
    pub hook: Option<ObservedHook>,
}

pub struct TestRelease<'a> {
    pub cluster: &'a Cluster<'a>,
    pub helm_program: &'a str,
    pub name: &'a str,
    pub namespace: &'a str,
    pub timeout: Duration,
}

fn without_helm_overrides() -> Vec<(&'static str, &'static str)> {
    HELM_OVERRIDES.map(|name| (name, "")).to_vec()
}

impl TestRelease<'_> {
    /// Runs Helm, and gives its error message if it fails. `meanwhile` is called repeatedly while Helm runs.
    fn helm(&self, words: &[&str], files: &[(&str, &[u8])], meanwhile: &mut dyn FnMut()) -> Result<Option<String>> {
        let kubectl = &self.cluster.kubectl;
        let mut arguments: Vec<String> = words.iter().map(|word| (*word).to_owned()).collect();
        arguments.extend([format!("--namespace={}", self.namespace), format!("--kube-context={}", kubectl.context)]);
        arguments.extend(kubectl.kubeconfig.iter().map(|path| format!("--kubeconfig={path}")));
        // Helm's own limit is for each hook, and does not cover a call that hangs.
        let limit = Duration { seconds: 3 * self.timeout.seconds + 30 };
        let variables = without_helm_overrides();
        let timed = TimedCommand {
            program: self.helm_program,
            arguments: &arguments,
            variables: &variables,
            files,
            shows_output: false,
            seconds: limit.seconds,
        };
        let finished = kubectl.run_timed(timed, &mut |waited| {
            kubectl.observer.waiting(waited, &format!("helm {}", words[0]));
            meanwhile();
        })?;
        Ok(match finished {
            Some(finished) if finished.succeeded => None,
            Some(finished) => Some(finished.stderr.trim_end().to_owned()),
            None => Some(format!("helm {} had not ended after {limit}, and was stopped", words[0])),
        })
    }

    fn timeout_flag(&self) -> String {
        format!("--timeout={}s", self.timeout.seconds)
    }

    /// Runs a Helm command that has hooks.
    fn with_hooks(
        &self,
        stage: Stage,
        flags: &[&str],
        files: &[(&str, &[u8])],
        watch: &mut HookWatcher<'_>,
    ) -> Result<Option<StageFailure>> {
        let timeout = self.timeout_flag();
        let outcome = self.helm(&[&[stage.name(), self.name, &timeout], flags].concat(), files, &mut || watch.poll());
        let mut hook = None;
        if !matches!(outcome, Ok(None)) {
            // A hook that Helm has given up on, or was interrupted in, may still be deleting.
            self.cluster.kubectl.clean_up(|| {
                hook = watch.failed_hook();
                let mut own = hook.iter().filter(|hook| hook.runner.namespace == self.namespace);
                own.try_for_each(|hook| self.cluster.stop(&hook.runner, self.timeout.seconds))
            });
        }
        Ok(outcome?.map(|message| StageFailure { stage, message, hook }))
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
        let mut watch = HookWatcher::new(self.cluster, earlier);
        let Some(failure) = self.with_hooks(Stage::Install, &flags, &files, &mut watch)? else {
            return Ok(None);
        };
        if self.helm(&["status", self.name], &[], &mut || ())?.is_some() {
            let place = format!("the namespace {}, which `verify` has made for it", self.namespace);
            bail!("{}: helm cannot install this chart in {place}:\n{}", chart.shown, failure.message);
        }
        Ok(Some(failure))
    }

    pub fn exercise(&self, command: &str) -> Result<Option<StageFailure>> {
        let kubectl = &self.cluster.kubectl;
        // The exercise gets one kubeconfig file with one context. Many programs take no list of files, and the exercise
        // must not reach another cluster.
        let kubeconfig = kubectl.call(&["config", "view", "--minify", "--flatten"], "")?;
        let own = [("RELEASE", self.name), ("NAMESPACE", self.namespace), ("KUBECONFIG", "{}/kubeconfig")];
        let timed = TimedCommand {
            program: "sh",
            arguments: &["-c".to_owned(), command.to_owned()],
            variables: &[without_helm_overrides(), own.to_vec()].concat(),
            files: &[("kubeconfig", kubeconfig.as_bytes())],
            shows_output: true,
            seconds: self.timeout.seconds,
        };
        let message = match kubectl.run_timed(timed, &mut |_| ())? {
            Some(finished) if finished.succeeded => return Ok(None),
            Some(_) => "the command has ended with an error".to_owned(),
            None => format!("the command had not ended after {}, and was stopped; see --timeout", self.timeout),
        };
        Ok(Some(StageFailure { stage: Stage::Exercise, message, hook: None }))
    }

    /// Also gives the generated Jobs that have held back. `earlier` is the cluster just before the uninstall.
    pub fn uninstall(&self, earlier: &Snapshot) -> Result<(Option<StageFailure>, BTreeMap<Key, String>)> {
        let mut watch = HookWatcher::new(self.cluster, earlier);
        let failure = self.with_hooks(Stage::Uninstall, &[], &[], &mut watch)?;
        Ok((failure, watch.held_back(self.namespace)?))
    }

    /// Uninstalls the release without its hooks, if the release still exists.
    pub fn discard(&self) -> Result<()> {
        let words = ["uninstall", self.name, "--no-hooks", &self.timeout_flag()];
        match self.helm(&words, &[], &mut || ())? {
            Some(complaint) if !complaint.contains("release: not found") => bail!("{complaint}"),
            _ => Ok(()),
        }
    }
}
