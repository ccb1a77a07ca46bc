//! Running Helm and the user's exercise on the release, each for a limited time.

use anyhow::{Context, Result, bail};

use super::{
    Stage,
    chart::Chart,
    hooks::{Sighting, Watch},
};
use crate::{
    cli::{
        Launch,
        cluster::{Cluster, Key},
        helm,
    },
    config::Duration,
    kube::{self, Object, helm::Hook},
    yaml::Tree,
};

/// Helm prefers each of these to the kubeconfig, and would then act in another cluster than kubectl, or as another user.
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

pub struct Failure {
    pub stage: Stage,
    pub message: String,
    pub hook: Option<Sighting>,
}

pub struct Release<'a> {
    pub cluster: &'a Cluster<'a>,
    pub name: &'a str,
    pub namespace: &'a str,
    pub timeout: Duration,
}

fn without_helm_overrides() -> Vec<(&'static str, &'static str)> {
    HELM_OVERRIDES.map(|name| (name, "")).to_vec()
}

impl Release<'_> {
    /// What Helm printed, or its complaint. `meanwhile` is called again and again while it runs.
    fn helm(
        &self,
        words: &[&str],
        files: &[(&str, &[u8])],
        meanwhile: &mut dyn FnMut(),
    ) -> Result<Result<Vec<u8>, String>> {
        let kubectl = &self.cluster.kubectl;
        let mut arguments: Vec<String> = words.iter().map(|word| (*word).to_owned()).collect();
        arguments.extend([format!("--namespace={}", self.namespace), format!("--kube-context={}", kubectl.context)]);
        arguments.extend(kubectl.given.kubeconfig.iter().map(|path| format!("--kubeconfig={path}")));
        // Helm's own limit is for each hook, and does not cover a call that hangs.
        let limit = Duration { seconds: 3 * self.timeout.seconds + 30 };
        let (program, variables) = (helm::program(kubectl.terminal.host), without_helm_overrides());
        let launch = Launch {
            program: &program,
            arguments: &arguments,
            variables: &variables,
            files,
            shows_output: false,
            seconds: limit.seconds,
        };
        let finished = kubectl.run_watched(launch, &mut |waited| {
            kubectl.terminal.progress(waited, &format!("helm {}", words[0]));
            meanwhile();
        })?;
        Ok(match finished {
            Some(finished) if finished.succeeded => Ok(finished.stdout),
            Some(finished) => Err(finished.stderr.trim_end().to_owned()),
            None => Err(format!("helm {} had not ended after {limit}, and was stopped", words[0])),
        })
    }

    fn timeout_flag(&self) -> String {
        format!("--timeout={}s", self.timeout.seconds)
    }

    /// The Jobs and Pods among the release's hooks for these events. `None` if Helm has no such release.
    fn runners(&self, events: &[&str]) -> Result<Option<Vec<Key>>> {
        let hooks = match self.helm(&["get", "hooks", self.name], &[], &mut || ())? {
            Ok(hooks) => [Tree::read("<helm get hooks>", hooks)?],
            Err(complaint) if complaint.contains("release: not found") => return Ok(None),
            Err(complaint) => bail!("helm cannot read the release {}:\n{complaint}", self.name),
        };
        let is_runner = |object: &&Object<'_>| {
            (object.is("batch", "Job") || object.is("", "Pod"))
                && Hook::of(object).is_some_and(|hook| events.iter().any(|event| hook.runs_at(event)))
        };
        let key = |object: &Object<'_>| {
            Key::new(object.group, object.kind, object.namespace.unwrap_or(self.namespace), object.name)
        };
        Ok(Some(kube::objects(&hooks)?.iter().filter(is_runner).map(key).collect()))
    }

    /// It is an error, and no failure, if Helm refuses the chart before it has a release.
    pub fn install(&self, chart: &Chart<'_>, waits: bool) -> Result<Option<Failure>> {
        let ((flags, files), timeout) = (chart.setup.value_flags(), self.timeout_flag());
        let mut words = vec!["install", self.name, &chart.path, &timeout];
        words.extend(flags.iter().map(String::as_str).chain(waits.then_some("--wait")));
        let files: Vec<(&str, &[u8])> = files.iter().map(|(name, text)| (name.as_str(), text.as_bytes())).collect();
        let Err(message) = self.helm(&words, &files, &mut || ())? else { return Ok(None) };
        let runners = self.runners(&["pre-install", "post-install"])?;
        let runners =
            runners.with_context(|| format!("{}: helm cannot install this chart:\n{message}", chart.shown))?;
        Ok(Some(Failure { stage: Stage::Install, message, hook: Watch::new(self.cluster, runners).culprit() }))
    }

    pub fn exercise(&self, command: &str) -> Result<Option<Failure>> {
        let kubectl = &self.cluster.kubectl;
        // One file with one context, since many programs take no list of files, and no other cluster is meant.
        let kubeconfig = kubectl.call(&["config", "view", "--minify", "--flatten"], "")?;
        let own = [("RELEASE", self.name), ("NAMESPACE", self.namespace), ("KUBECONFIG", "{}/kubeconfig")];
        let launch = Launch {
            program: "sh",
            arguments: &["-c".to_owned(), command.to_owned()],
            variables: &[without_helm_overrides(), own.to_vec()].concat(),
            files: &[("kubeconfig", kubeconfig.as_bytes())],
            shows_output: true,
            seconds: self.timeout.seconds,
        };
        let message = match kubectl.run_watched(launch, &mut |_| ())? {
            Some(finished) if finished.succeeded => return Ok(None),
            Some(_) => "the command has ended with an error".to_owned(),
            None => format!("the command had not ended after {}, and was stopped; see --timeout", self.timeout),
        };
        Ok(Some(Failure { stage: Stage::Exercise, message, hook: None }))
    }

    pub fn uninstall(&self) -> Result<Option<Failure>> {
        let mut watch = Watch::new(self.cluster, self.runners(&["pre-delete", "post-delete"])?.unwrap_or_default());
        let outcome = self.helm(&["uninstall", self.name, &self.timeout_flag()], &[], &mut || watch.look())?;
        Ok(outcome.err().map(|message| Failure { stage: Stage::Uninstall, message, hook: watch.culprit() }))
    }

    /// Uninstalls it without its hooks, if it is still there.
    pub fn discard(&self) -> Result<()> {
        let words = ["uninstall", self.name, "--no-hooks", &self.timeout_flag()];
        match self.helm(&words, &[], &mut || ())? {
            Err(complaint) if !complaint.contains("release: not found") => bail!("{complaint}"),
            _ => Ok(()),
        }
    }
}
