//! One module for each command. A command reads its input, calls a library crate, and prints the result.

pub mod adopt;
pub mod chart;
#[cfg(not(target_family = "wasm"))]
pub mod destroy;
pub mod init;
#[cfg(not(target_family = "wasm"))]
pub mod installed;
#[cfg(not(target_family = "wasm"))]
pub mod leftovers;
pub mod lint;
#[cfg(not(target_family = "wasm"))]
mod live_plan;
pub mod plan;
pub mod render;
#[cfg(not(target_family = "wasm"))]
pub mod verify;
