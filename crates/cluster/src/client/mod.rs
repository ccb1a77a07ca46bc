//! Access to a cluster through the user's own kubectl. `destroy`, `plan --live` and `verify` share it.

mod access;
mod api;
mod discovery;
mod jobs;
mod json;
mod kubectl;
mod logs;
mod manifests;

pub use access::Permission;
pub use api::{Cluster, HelmReleaseName, ObjectStatus, is_kept_by_user};
pub use discovery::{Discovery, ServedType};
pub use jobs::{FinishedRun, RunStatus, WaitLimits, status_of};
pub use json::text;
pub use kubectl::{ConnectOptions, Interrupted, Kubectl};
pub use logs::LogReader;
pub use manifests::{as_sent, generated_namespace};
