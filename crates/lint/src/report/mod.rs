//! Findings and plans, as people and other tools read them.

mod diagnostic;
mod format;
mod github;
pub mod janitor_plan;
pub mod plan;
mod results;
mod sarif;
mod text;

pub use diagnostic::{Diagnostic, Excerpt, Excerpts};
pub use format::Format;
pub use results::Results;
