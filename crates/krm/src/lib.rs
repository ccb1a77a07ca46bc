//! The pipeline for a ResourceList or a plain stream of manifests.

mod earlier_output;
mod existing_hooks;
mod function;
mod hooks_only;
mod host;
mod no_input;
mod notice;
mod own_output;
mod placement;
mod release_check;
mod sources;
mod stream;
mod transform;

pub use function::run_function;
pub use hooks_only::render_hooks;
pub use notice::{Notice, Outcome, refusal};
pub use stream::{outdated, render, render_for_destroy};
pub use transform::hooks_of;
