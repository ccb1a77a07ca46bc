//! From a plan to hook objects, with their RBAC and the shell runtime.
//!
//! A chart gets the same objects from the `chart` crate's `fixed/objects.tpl`, which takes the markers, rules and
//! annotations from here. A test compares the two.

mod hooks;
pub mod janitor;
mod pod;
pub mod rbac;
pub mod runtime;

pub use hooks::{for_manifests, silenced_rules};
