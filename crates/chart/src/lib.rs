//! Helm charts: the template that holds the hooks, and reading what a chart renders to.

mod actions;
pub mod adopt;
mod advice;
pub mod check;
mod claims_in_use;
pub mod config_faults;
mod definitions;
pub mod file_kind;
mod files;
mod fixed;
pub mod generated;
pub mod helm;
pub mod helmignore;
mod helper_scope;
pub mod hook_signs;
mod install;
mod leftovers;
pub mod propose;
mod release_samples;
mod render_failure;
pub mod repair;
pub mod source_map;
mod template;
pub mod template_checks;
mod template_lines;
mod template_mapping;
mod template_parts;
pub mod values_block;

pub use files::{CONFIG_PATH, Files, TEMPLATE_PATH};
pub use fixed::is_generated;
pub use install::{Install, Render};
pub use release_samples::fullname;
pub use render_failure::RenderFailure;
