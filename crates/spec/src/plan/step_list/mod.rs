//! A Job's plan as the shell text that the runtime runs, and back.

mod read;
#[cfg(test)]
mod tests;
mod write;

pub use read::read;
pub use write::{MAX_BYTES, Statement, job_name, statements, text};
