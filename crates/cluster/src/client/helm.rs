//! Running Helm on one release, for a limited time.

use anyhow::{Result, bail};
use kube::Duration;

use super::{
    api::Cluster,
    hook_watcher::{HookWatcher, ObservedHook},
};
use crate::{
    events::RunEvent,
    process::{self, TimedCommand},
};

/// Environment variables that override the kubeconfig for Helm, each with the value that turns it off. With any of them
/// set, Helm could act in another cluster than this program, or as another user.
pub const WITHOUT_HELM_OVERRIDES: [(&str, &str); 8] = [
    ("HELM_KUBEAPISERVER", ""),
    ("HELM_KUBEASGROUPS", ""),
    ("HELM_KUBEASUSER", ""),
    ("HELM_KUBECAFILE", ""),
    ("HELM_KUBECONTEXT", ""),
    ("HELM_KUBEINSECURE_SKIP_TLS_VERIFY", ""),
    ("HELM_KUBETLS_SERVER_NAME", ""),
    ("HELM_KUBETOKEN", ""),
];

/// Only the end of a long log is shown, since the end says why the hook failed.
const MAX_LOG_LINES: usize = 100;

pub fn expect_helm(program: &str) -> Result<()> {
    if !process::can_run(program) {
        bail!("cannot run `{program}`; is Helm installed, and on the PATH?");
    }
    Ok(())
}

pub struct Helm<'a> {
    pub cluster: &'a Cluster<'a>,
    pub program: &'a str,
    pub release: &'a str,
    pub namespace: &'a str,
    /// Helm's limit for each hook.
    pub timeout: Duration,
}

pub struct HelmFailure {
    pub message: String,
    /// The hook at which Helm has stopped.
    pub hook: Option<ObservedHook>,
}

impl HelmFailure {
    /// Helm's message, and then the hook's log.
    pub fn lines(&self) -> Vec<String> {
        let quoted = |line: &str| format!("| {line}");
        let mut lines: Vec<String> = self.message.lines().map(quoted).collect();
        match &self.hook {
            Some(hook) if !hook.log.is_empty() => {
                let skipped = hook.log.len().saturating_sub(MAX_LOG_LINES);
                lines.push(format!("The {} of {}:", if skipped > 0 { "end of the log" } else { "log" }, hook.runner));
                lines.extend(hook.log[skipped..].iter().map(|line| quoted(line)));
            }
            Some(hook) => lines.push(match &hook.obstacle {
                Some(obstacle) => format!("{} did not start: {obstacle}", hook.runner),
                None => format!("{} printed nothing, or its log could not be read.", hook.runner),
            }),
            None => {}
        }
        lines
    }
}

impl Helm<'_> {
    /// Runs `helm VERB RELEASE FLAGS`, and gives its error message if it fails.
    pub fn run(&self, verb: &str, flags: &[&str]) -> Result<Option<String>> {
        self.run_while(verb, flags, &[], &mut || ())
    }

    fn run_while(
        &self,
        verb: &str,
        flags: &[&str],
        files: &[(&str, &[u8])],
        meanwhile: &mut dyn FnMut(),
    ) -> Result<Option<String>> {
        let session = &self.cluster.session;
        let mut arguments: Vec<String> =
            [verb, self.release].iter().chain(flags).map(|&word| word.to_owned()).collect();
        arguments.extend([format!("--namespace={}", self.namespace), format!("--kube-context={}", session.context)]);
        arguments.extend(session.options.kubeconfig.iter().map(|path| format!("--kubeconfig={path}")));
        session.observer.notify(RunEvent::RunningHelm(&arguments));
        // Helm's own limit is for each hook, and does not cover a call that hangs.
        let limit = Duration { seconds: 3 * self.timeout.seconds + 30 };
        let timed = TimedCommand {
            program: self.program,
            arguments: &arguments,
            variables: &WITHOUT_HELM_OVERRIDES,
            files,
            shows_output: false,
            seconds: limit.seconds,
        };
        let finished = session.run_timed(timed, &mut |waited| {
            session.observer.waiting(waited, &format!("helm {verb}"));
            meanwhile();
        })?;
        Ok(match finished {
            Some(finished) if finished.succeeded => None,
            Some(finished) => Some(finished.stderr.trim_end().to_owned()),
            None => Some(format!("helm {verb} had not ended after {limit}, and was stopped")),
        })
    }

    pub fn timeout_flag(&self) -> String {
        format!("--timeout={}s", self.timeout.seconds)
    }

    /// Runs a command that has hooks. `{}` at the start of a flag stands for a folder that holds `files`.
    pub fn run_with_hooks(
        &self,
        verb: &str,
        flags: &[&str],
        files: &[(&str, &[u8])],
        watch: &mut HookWatcher<'_>,
    ) -> Result<Option<HelmFailure>> {
        let timeout = self.timeout_flag();
        let outcome = self.run_while(verb, &[&[timeout.as_str()], flags].concat(), files, &mut || watch.poll());
        let mut hook = None;
        if !matches!(outcome, Ok(None)) {
            // A hook that Helm has given up on, or was interrupted in, may still be deleting.
            self.cluster.session.clean_up(|| {
                hook = watch.failed_hook();
                let mut own = hook.iter().filter(|hook| hook.runner.namespace == self.namespace);
                own.try_for_each(|hook| self.cluster.stop(&hook.runner, self.timeout.seconds))
            });
        }
        Ok(outcome?.map(|message| HelmFailure { message, hook }))
    }
}
