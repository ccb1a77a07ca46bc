//! What `verify` is told.

use kube::Duration;

use crate::client::ConnectOptions;

pub struct VerifyOptions<'a> {
    pub connect: ConnectOptions<'a>,
    /// The helm program, as a name on the PATH or a path.
    pub helm: &'a str,
    /// The release's name. The default is a random one.
    pub release: Option<&'a str>,
    /// The namespace to create. The default has a random name.
    pub namespace: Option<&'a str>,
    /// Have Helm wait until the release's workloads are ready.
    pub wait: bool,
    /// A run may pass although a workload never became ready.
    pub allow_unready: bool,
    /// A shell command to run after the install. What it creates must stay.
    pub others: Option<&'a str>,
    /// A shell command to run between the install and the uninstall.
    pub exercise: Option<&'a str>,
    /// Patterns of the form `TYPE` or `TYPE/NAME`, for objects to leave out of the comparison.
    pub ignore: &'a [String],
    /// The limit for each wait.
    pub timeout: Option<Duration>,
}
