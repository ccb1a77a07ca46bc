//! What `verify` is told, and what it gives back.

use kube::Duration;
use serde_json::Value;

use crate::client::ConnectOptions;

pub struct VerifyOptions<'a> {
    pub connect: ConnectOptions<'a>,
    /// The helm program, as a name on the PATH or a path.
    pub helm: &'a str,
    /// The namespace to create. The default has a random name.
    pub namespace: Option<&'a str>,
    /// Have Helm wait until the release's workloads are ready.
    pub wait: bool,
    /// A shell command to run between the install and the uninstall.
    pub exercise: Option<&'a str>,
    /// Patterns of the form `TYPE` or `TYPE/NAME`, for objects to leave out of the comparison.
    pub ignore: &'a [String],
    /// The limit for each wait.
    pub timeout: Option<Duration>,
}

/// The report of a run, in both of its formats.
pub struct VerifyOutcome {
    pub has_passed: bool,
    pub text: String,
    pub json: Value,
}
