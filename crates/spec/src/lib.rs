//! The config files, and the plan that a config resolves to.
//!
//! [`config`] reads a file, and [`resolve`] turns it into a [`plan::Plan`]. The hooks' RBAC, their step lists and the
//! words of the `plan` command all come from that plan. [`hooks`] has what other commands must know of generated hooks.

pub mod config;
pub mod draft;
pub mod hooks;
pub mod plan;
pub mod resolve;
