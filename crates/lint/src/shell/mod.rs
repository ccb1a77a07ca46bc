//! Follows a container's command through its scripts to each program that it runs, without running any.

mod ast;
mod branches;
mod builtins;
mod commands;
mod expand;
mod fate;
mod files;
mod habits;
mod helm;
mod http;
mod kubectl;
mod loops;
mod lower;
mod premises;
mod programs;
mod progress;
mod script;
mod split;
mod state;
mod trace;
mod value;
mod walk;

pub use fate::{Fate, Loss};
pub use http::ACCOUNT_TOKEN;
pub use kubectl::NAMES_NO_OBJECTS;
pub use premises::{Outcome, Premise, Test};
pub use programs::is_shell;
pub use trace::{BadCall, Program, Trace};
pub use value::{Filter, Route, Value};
pub use walk::{World, follow};
