//! `templates/teardown.yaml`, which holds what is particular to a config and calls the fixed templates for the rest.

mod account;
mod given;
pub mod go;
mod jobs;
mod writer;

pub use writer::write;
