//! What is fixed about generated hooks: their names, labels, variables, runtimes and log lines.

mod log;
mod markers;
mod names;
pub mod pod;
pub mod runtime;

pub use log::{DryRunLine, Outcome};
pub use markers::{HookSettings, Marker};
pub use names::{HOOK_LABEL, IGNORE_PREFIX, JOB_WEIGHT, MARKER_LABEL, name_prefix, readable_prefix, short_hash};
