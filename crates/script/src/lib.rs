//! Follows a container's command through its shell scripts to the API calls that it makes, without running anything.
//!
//! [`follow`] interprets the command, given a [`ContainerSetup`], and adds what it finds to a [`Trace`].

mod api_server;
mod assumptions;
mod ast;
mod bashisms;
mod branches;
mod builtins;
pub mod call;
mod commands;
mod error_handling;
mod expand;
mod failure;
mod files;
mod handlers;
mod helm;
mod http;
mod kubectl;
mod loops;
mod lower;
mod observations;
mod place;
mod placeholders;
mod precondition;
mod programs;
mod progress;
mod setup;
mod source;
mod split;
mod state;
mod trace;
mod value;
mod walk;
mod walker;

pub use api_server::ACCOUNT_TOKEN;
pub use bashisms::Bashism;
pub use failure::{FailureEffect, LossReason};
pub use kubectl::NAMES_NO_OBJECTS;
pub use place::Place;
pub use placeholders::{RELEASE_NAMESPACE, is_same_namespace, shown};
pub use precondition::{Expectation, Precondition, Predicate};
pub use programs::is_shell;
pub use setup::ContainerSetup;
pub use trace::{BadCall, HostCall, Program, Trace};
pub use value::{ListingFilter, ListingRoute, Value};
pub use walk::follow;
