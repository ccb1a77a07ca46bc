//! Linting charts. Nothing here prints or writes, so that several charts can be checked at the same time.

mod linter;
mod not_rendered;
mod outcome;
mod shared_files;

pub use linter::{AdoptionAdvice, ChartLinter};
pub use not_rendered::not_rendered;
pub use outcome::{CheckedChart, FileFix, record_error};
pub use shared_files::settle_shared_files;
