//! Follows a container's command through its scripts to each program that it runs, without running any.

mod ast;
mod branches;
mod builtins;
mod commands;
mod expand;
mod fate;
mod kubectl;
mod loops;
mod lower;
mod premises;
mod programs;
mod script;
mod split;
mod state;
mod value;
mod walk;

pub use fate::{Fate, Loss};
pub use kubectl::NAMES_NO_OBJECTS;
pub use premises::{Outcome, Premise, Test};
pub use programs::is_shell;
pub use value::{Filter, Route, Value};
pub use walk::{Trace, World, follow};
