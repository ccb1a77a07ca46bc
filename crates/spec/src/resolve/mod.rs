//! From a config to its plan, with every check that can be made before the uninstall.

mod account;
pub mod claims_in_use;
mod context;
mod depends_on;
mod guards;
pub mod hook_leftovers;
mod jobs;
mod merge;
mod merge_paths;
mod name_syntax;
pub mod namesakes;
mod narrowing;
pub mod own_crds;
mod paths;
mod spares;
mod steps;
mod targets;

pub use context::{Context, Input};
pub use jobs::resolve;
pub use narrowing::field_keys;
