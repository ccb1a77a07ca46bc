//! The pipeline for a ResourceList or a plain stream of manifests.

mod existing_hooks;
mod function;
mod notice;
mod placement;
mod sources;
mod stream;
mod transform;

pub use function::run_function;
pub use notice::{Notice, Outcome, refusal};
pub use stream::render;
pub use transform::{Host, transform};
