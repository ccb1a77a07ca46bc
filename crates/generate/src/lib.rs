//! From a plan to hook objects, with their RBAC and the shell runtime.
//!
//! A chart gets the same objects from a fixed template, which takes the markers, rules and annotations from here.

mod hooks;
pub mod janitor;
mod pod;
pub mod rbac;
pub mod runtime;

pub use hooks::{for_manifests, markers, silenced_rules};
