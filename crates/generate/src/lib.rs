//! From a config to hook objects: steps give script lines and rights, and those give a Job and its RBAC.

mod context;
mod document;
mod guards;
mod hooks;
pub mod janitor;
mod keep_marks;
pub mod leftovers;
mod library;
mod log;
mod markers;
pub mod narrowing;
mod owner;
pub mod pod;
mod rights;
mod script;
mod selection;
pub mod step_state;
mod steps;
mod targets;

pub use context::{Context, Input};
pub use document::{Document, ScriptText, Setting};
pub use guards::{REFUSES_MOVE, REFUSES_RENAME};
pub use hooks::{
    DEFAULT_TIMEOUT, GENERATED_AS, HELM_TIMEOUT, JOB_NAME, JOB_WEIGHT, SKIP_REASON, for_manifests, generate,
    short_hash, stem,
};
pub use log::{Foreseen, Outcome};
pub use markers::Marker;
pub use script::{DRY_RUN, MAX_SCRIPT_BYTES, has_dry_run};

/// On every hook object and pod, so that no selector can take them.
pub const HOOK_LABEL: &str = "krm-teardown.dev/hook";
/// Followed by a rule's name, this annotation silences the rule.
pub const IGNORE_PREFIX: &str = "ignore.krm-teardown.dev/";
