//! What a kubectl command line asks of the API server.

pub mod arguments;
pub mod mistakes;
pub mod paths;
mod request;
pub mod requests;
pub mod verbs;

/// Stands for text that is known only when the script runs.
pub const UNKNOWN: char = '\u{fdef}';
