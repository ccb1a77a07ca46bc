//! Running kubectl against one context, with retries after transient errors.

use std::{
    cell::Cell,
    env, fmt, thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail};
use serde_json::{Value, json};

use crate::{
    events::Observer,
    process::{self, ProcessOutput, TimedCommand},
};

/// How long a call is retried after transient errors. The first call gets less time, so that a wrong address shows
/// soon.
const RETRY_SECONDS: u64 = 60;
const FIRST_RETRY_SECONDS: u64 = 4;

/// Parts of kubectl's messages for transient errors, in lower case.
const TRANSIENT_ERRORS: [&str; 15] = [
    "(internalerror)",
    "(serviceunavailable)",
    "(toomanyrequests)",
    "(timeout)",
    "(servertimeout)",
    "an error on the server",
    "unable to connect to the server",
    "unable to handle the request",
    "the connection to the server",
    "connection re",
    "server api group list",
    "deadline exceeded",
    "client.timeout",
    "etcdserver:",
    "eof\n",
];

/// The user has pressed Ctrl-C.
#[derive(Debug)]
pub struct Interrupted;

impl fmt::Display for Interrupted {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("interrupted")
    }
}

impl std::error::Error for Interrupted {}

/// Which cluster to use. kubectl's own defaults apply to a field that is `None`.
#[derive(Clone, Copy, Default)]
pub struct ConnectOptions<'a> {
    pub kubeconfig: Option<&'a str>,
    pub context: Option<&'a str>,
}

pub struct Kubectl<'a> {
    pub observer: &'a dyn Observer,
    pub kubeconfig: Option<&'a str>,
    /// Fixed at the start, so that a `use-context` in another window cannot turn a teardown on another cluster.
    pub context: String,
    pub server: String,
    /// The context's default namespace.
    pub namespace: String,
    connected_at: Instant,
    ignores_interrupts: Cell<bool>,
}

impl<'a> Kubectl<'a> {
    pub fn connect(options: ConnectOptions<'a>, observer: &'a dyn Observer) -> Result<Self> {
        let mut kubectl = Self {
            observer,
            kubeconfig: options.kubeconfig,
            context: options.context.unwrap_or_default().to_owned(),
            server: String::new(),
            namespace: String::new(),
            connected_at: Instant::now(),
            ignores_interrupts: Cell::new(false),
        };
        // Without a context kubectl would try a server on this machine.
        let view = kubectl.attempt(&["config", "view", "--minify", "--output=json"], "")?;
        if !view.succeeded {
            bail!("kubectl finds no cluster to use; see --kubeconfig and --context:\n{}", view.stderr.trim_end());
        }
        let config: Value =
            serde_json::from_slice(&view.stdout).context("cannot read what `kubectl config view` printed")?;
        let text = |pointer: &str| config.pointer(pointer).and_then(Value::as_str).map(str::to_owned);
        kubectl.context = text("/contexts/0/name").unwrap_or_default();
        kubectl.server = text("/clusters/0/cluster/server").unwrap_or_default();
        kubectl.namespace = text("/contexts/0/context/namespace").unwrap_or_else(|| "default".to_owned());
        let answer = kubectl.with_retries(&["get", "--raw=/api", "--request-timeout=10s"], "", FIRST_RETRY_SECONDS)?;
        if !answer.succeeded {
            let cause = answer.stderr.lines().last().unwrap_or("");
            bail!("the cluster {} is unreachable, or refuses the credentials:\n{cause}", kubectl.title());
        }
        Ok(kubectl)
    }

    pub fn title(&self) -> String {
        format!("{} (context {})", self.server, self.context)
    }

    /// Seconds since the connection was made.
    pub fn now(&self) -> u64 {
        self.connected_at.elapsed().as_secs()
    }

    fn fail_if_interrupted(&self) -> Result<()> {
        if self.observer.was_interrupted() && !self.ignores_interrupts.get() { Err(Interrupted.into()) } else { Ok(()) }
    }

    pub fn pause(&self) -> Result<()> {
        thread::sleep(Duration::from_millis(500));
        self.fail_if_interrupted()
    }

    /// Runs `work` even after Ctrl-C. A failure of `work` is only a warning, so that it does not hide an earlier error.
    pub fn despite_interrupts(&self, if_it_fails: &str, work: impl FnOnce() -> Result<()>) {
        let before = self.ignores_interrupts.replace(true);
        if let Err(error) = work() {
            self.observer.warn(&format!("{if_it_fails}: {error:#}").replace('\n', " "));
        }
        self.ignores_interrupts.set(before);
    }

    pub fn clean_up(&self, work: impl FnOnce() -> Result<()>) {
        self.despite_interrupts("not all was cleaned up", work);
    }

    /// Runs kubectl once, without retries.
    pub fn attempt(&self, words: &[&str], input: &str) -> Result<ProcessOutput> {
        self.fail_if_interrupted()?;
        let mut arguments = vec!["--request-timeout=30s".to_owned()];
        arguments.extend(self.kubeconfig.iter().map(|path| format!("--kubeconfig={path}")));
        if !self.context.is_empty() {
            arguments.push(format!("--context={}", self.context));
        }
        arguments.extend(words.iter().map(|word| (*word).to_owned()));
        let was_interrupted = self.observer.was_interrupted();
        let mut finished = process::run("kubectl", &arguments, input.as_bytes());
        self.fail_if_interrupted()?;
        if self.observer.was_interrupted() != was_interrupted {
            // A terminal's Ctrl-C has ended kubectl too, in a clean-up that must go on.
            finished = process::run("kubectl", &arguments, input.as_bytes());
        }
        finished.context("cannot run `kubectl`; is it installed, and on the PATH?")
    }

    fn with_retries(&self, words: &[&str], input: &str, seconds: u64) -> Result<ProcessOutput> {
        let started = self.now();
        loop {
            let finished = self.attempt(words, input)?;
            let complaint = finished.stderr.to_lowercase();
            let is_transient = !finished.succeeded && TRANSIENT_ERRORS.iter().any(|fault| complaint.contains(fault));
            if !is_transient || self.now() >= started + seconds {
                return Ok(finished);
            }
            self.observer.waiting(self.now() - started, "the cluster does not answer; trying again");
            self.pause()?;
        }
    }

    /// Runs kubectl with retries, so the call must be safe to repeat. Gives the standard output. Error lines for which
    /// `harmless` is true do not fail the call.
    pub fn call_despite(&self, harmless: impl Fn(&str) -> bool, words: &[&str], input: &str) -> Result<String> {
        let finished = self.with_retries(words, input, RETRY_SECONDS)?;
        let is_complaint = |line: &&str| !line.trim().is_empty() && !line.starts_with("Warning:") && !harmless(line);
        let complaints: Vec<&str> = finished.stderr.lines().filter(is_complaint).take(10).collect();
        if !finished.succeeded && (!complaints.is_empty() || finished.stderr.is_empty()) {
            bail!("kubectl {} failed:\n{}", words[0], complaints.join("\n"));
        }
        Ok(String::from_utf8_lossy(&finished.stdout).into_owned())
    }

    pub fn call(&self, words: &[&str], input: &str) -> Result<String> {
        self.call_despite(|_| false, words, input)
    }

    /// Runs another program. Gives `None` if the program's time is up, and fails on Ctrl-C. `meanwhile` is called
    /// repeatedly with the seconds that have passed.
    pub fn run_timed(
        &self,
        command: TimedCommand<'_>,
        meanwhile: &mut dyn FnMut(u64),
    ) -> Result<Option<ProcessOutput>> {
        self.fail_if_interrupted()?;
        let started = self.now();
        let finished = process::run_timed(command, &mut || {
            meanwhile(self.now() - started);
            self.fail_if_interrupted().is_ok()
        });
        self.fail_if_interrupted()?;
        finished.with_context(|| format!("cannot run `{}`", command.program))
    }

    /// Runs the user's own command on the same cluster. Tells whether the command succeeded.
    pub fn run_command(&self, command: &[String]) -> Result<bool> {
        // Of several kubeconfigs, the first one's current context counts.
        let first = json!({"apiVersion": "v1", "kind": "Config", "current-context": self.context}).to_string();
        let usual = || {
            let home = env::var("HOME").or_else(|_| env::var("USERPROFILE")).unwrap_or_default();
            env::var("KUBECONFIG").ok().filter(|paths| !paths.is_empty()).unwrap_or(format!("{home}/.kube/config"))
        };
        let paths = self.kubeconfig.map_or_else(usual, str::to_owned);
        let succeeded = process::run_attached(command, &first, &paths);
        self.fail_if_interrupted()?;
        succeeded.with_context(|| format!("cannot run `{}`", command[0]))
    }
}
