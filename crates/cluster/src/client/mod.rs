//! Access to a cluster, which all the commands share. Its methods block.

mod access;
mod api;
mod call;
mod discovery;
mod helm;
mod hook_watcher;
mod jobs;
mod json;
mod kubeconfig;
mod listing;
mod lock;
mod logs;
mod manifests;
mod programs;
mod session;
mod tls;
mod transport;

pub use access::Permission;
pub use api::Cluster;
pub use call::{refusal, unless};
pub use discovery::{Discovery, ServedType};
pub use helm::{Helm, HelmFailure, WITHOUT_HELM_OVERRIDES, expect_helm};
pub use hook_watcher::HookWatcher;
pub use jobs::{FinishedRun, RunStatus, WaitLimits, status_of, time_limit};
pub use json::{items, text};
pub use kubeconfig::ConnectOptions;
pub use listing::Query;
pub use lock::{LOCK_PREFIX, Lock, is_renewed};
pub use manifests::{as_sent, generated_namespace};
pub use programs::{quoted, quoted_json};
pub use session::{Interrupted, Patience, Session};
