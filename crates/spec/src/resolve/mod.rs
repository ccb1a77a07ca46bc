//! From a config to its plan, with every check that can be made before the uninstall.

mod account;
mod context;
mod depends_on;
mod guards;
pub mod hook_leftovers;
mod jobs;
mod merge;
mod merge_paths;
mod name_syntax;
mod narrowing;
mod spares;
mod steps;
mod targets;

pub use context::{Context, Input};
pub use jobs::resolve;
pub use narrowing::field_keys;
