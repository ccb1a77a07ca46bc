//! A cluster, through the user's own kubectl: what `destroy` and `plan --live` share.

mod access;
mod api;
mod jobs;
mod kubectl;
mod manifests;
mod terminal;

pub use access::Right;
pub use api::{Cluster, Key, Live};
pub use jobs::{Ending, Patience, Run};
pub use kubectl::{Interrupted, Kubectl};
pub use manifests::{as_sent, generated_namespace};
pub use terminal::Terminal;

/// As a shell reports a program that Ctrl-C has ended.
pub const INTERRUPTED: u8 = 130;
