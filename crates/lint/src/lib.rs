//! Checks delete hooks against a model of the uninstall, and fixes them.

mod analysis;
mod changes;
mod container;
mod counts;
mod edits;
pub mod file_findings;
mod finding;
mod fixes;
mod fold;
pub mod generated;
mod held;
mod hook_run;
mod index;
mod input_object;
mod linter;
pub mod missed_rename;
pub mod model;
pub mod needs;
mod planned_calls;
pub mod pod;
pub mod rbac;
pub mod releases;
pub mod repair;
pub mod report;
mod requirements;
mod resources;
mod rule;
pub mod rules;
mod settings;
mod severity;
mod surroundings;
pub mod timeline;
mod user_cache;
mod users;
mod withhold;

pub use counts::Counts;
pub use finding::{Finding, Fix, Label, Safety};
pub use linter::{Report, findings_of, lint};
pub use rule::Rule;
pub use script::{
    Expectation, FailureEffect, ListingFilter, ListingRoute, NAMES_NO_OBJECTS, Place, Precondition, Predicate, call,
    is_shell, shown,
};
pub use settings::Settings;
pub use severity::Severity;
