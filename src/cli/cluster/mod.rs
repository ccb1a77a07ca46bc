//! A cluster, through the user's own kubectl: what `destroy`, `plan --live` and `verify` share.

mod access;
mod api;
mod discovery;
mod jobs;
mod key;
mod kubectl;
mod logs;
mod manifests;
mod terminal;

pub use access::Right;
pub use api::{Cluster, Live};
pub use discovery::{Discovery, Served};
pub use jobs::{Ending, Patience, Run, ending_of};
pub use key::Key;
pub use kubectl::{Interrupted, Kubectl};
pub use logs::Logs;
pub use manifests::{as_sent, generated_namespace};
use serde_json::Value;
pub use terminal::Terminal;

/// As a shell reports a program that Ctrl-C has ended.
pub const INTERRUPTED: u8 = 130;

fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}
