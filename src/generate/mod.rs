//! From a config to hook objects: steps give script lines and rights, and those give a Job and its RBAC.

mod context;
mod document;
mod hooks;
pub mod janitor;
pub mod leftovers;
mod library;
mod owner;
pub mod pod;
mod rights;
mod script;
mod selection;
mod steps;
mod targets;

pub use context::{Context, Input};
pub use document::{Document, ScriptText, Setting};
pub use hooks::{HELM_TIMEOUT, generate, short_hash, stem};
pub use script::MAX_SCRIPT_BYTES;

/// Names the config that an object was generated from, so that the next run can replace it.
pub const MARKER: &str = "krm-teardown.dev/generated-by";
/// On every hook object and pod, so that no selector can take them.
pub const HOOK_LABEL: &str = "krm-teardown.dev/hook";
/// Followed by a rule's name, this annotation silences the rule.
pub const IGNORE_PREFIX: &str = "ignore.krm-teardown.dev/";
