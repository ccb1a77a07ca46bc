//! The commands that work on a live cluster.
//!
//! Nothing here prints. Each command reports [`RunEvent`]s to an [`Observer`], and returns its outcome.

mod client;
pub mod destroy;
mod earlier_runs;
pub mod events;
mod hooks;
pub mod installed;
mod key;
pub mod leftovers;
pub mod live;
mod model;
mod process;
mod report;
pub mod uninstall;
pub mod verify;

pub use client::{ConnectOptions, Interrupted};
pub use events::{Observer, RunEvent};
pub use key::Key;
pub use report::Report;
