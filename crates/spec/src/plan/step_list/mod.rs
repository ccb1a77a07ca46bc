//! A Job's plan as the shell text that the runtime runs, and back.

mod read;
#[cfg(test)]
mod tests;
mod write;

pub use read::read;
pub use write::{MAX_BYTES, MAX_NAMES_ON_ONE_LINE, Statement, job_name, statements, text};
