//! The config files, and the plan that a config resolves to.

pub mod config;
pub mod draft;
