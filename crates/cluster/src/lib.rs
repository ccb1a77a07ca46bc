//! The commands that work on a live cluster, through the user's own kubectl and helm.
//!
//! Nothing here prints. Each command reports [`RunEvent`]s to an [`Observer`], and returns its outcome.

mod client;
pub mod destroy;
pub mod events;
mod key;
pub mod live;
mod process;
pub mod verify;

pub use client::{ConnectOptions, Interrupted};
pub use events::{Observer, RunEvent};
pub use key::Key;
