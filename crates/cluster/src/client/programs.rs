//! Running other programs on the same cluster.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::session::Session;
use crate::{
    model::LiveObject,
    process::{self, ProcessOutput, TimedCommand},
};

impl Session<'_> {
    /// Gives `None` if the program's time is up, and fails on Ctrl-C. `meanwhile` is called repeatedly with the seconds
    /// that have passed.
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

    /// Runs the user's own command. Tells whether the command succeeded.
    pub fn run_command(&self, command: &[String]) -> Result<bool> {
        // Of several kubeconfigs, the first one's current context counts.
        let first = json!({"apiVersion": "v1", "kind": "Config", "current-context": self.context}).to_string();
        let succeeded = process::run_attached(command, &first, self.options.paths());
        self.fail_if_interrupted()?;
        succeeded.with_context(|| format!("cannot run `{}`", command[0]))
    }

    /// The start of a command line for the user to run. `namespace` may be empty.
    pub fn kubectl_line(&self, namespace: &str) -> String {
        format!("kubectl {}", self.flags("--context", namespace))
    }

    /// As in `kubectl --context test -n shop delete secrets/key`.
    pub fn kubectl_on(&self, verb: &str, object: &LiveObject) -> String {
        let target = quoted(&format!("{}/{}", object.type_name(), object.key.name));
        format!("{} {verb} {target}", self.kubectl_line(&object.key.namespace))
    }

    /// The flags that name this cluster and a namespace.
    pub fn flags(&self, context_flag: &str, namespace: &str) -> String {
        let mut words = Vec::from_iter(self.options.kubeconfig.into_iter().flat_map(|path| ["--kubeconfig", path]));
        words.extend([context_flag, &self.context]);
        words.extend(["-n", namespace].into_iter().filter(|_| !namespace.is_empty()));
        words.into_iter().map(quoted).collect::<Vec<_>>().join(" ")
    }
}

/// One word of a shell's command line.
pub fn quoted(word: &str) -> String {
    shlex::Quoter::new().allow_nul(true).quote(word).unwrap_or_default().into_owned()
}

/// The same for a patch, which stays readable in single quotes.
pub fn quoted_json(value: &Value) -> String {
    format!("'{}'", value.to_string().replace('\'', "\\u0027"))
}
