//! `templates/teardown.yaml`, which holds what is particular to a config and calls the fixed templates for the rest.

mod account;
mod files_with;
pub mod given;
pub mod go;
mod jobs;
mod sibling_claims;
mod writer;

pub use writer::write;
