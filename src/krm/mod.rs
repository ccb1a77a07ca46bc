//! Kubernetes objects in a ResourceList or a plain stream, and the two ways of transforming them.

mod existing_hooks;
mod function;
mod notice;
mod object;
mod placement;
mod sources;
mod stream;
mod transform;

pub use function::run_function;
pub use notice::{Notice, Severity, refusal};
pub use object::{Object, objects};
pub use stream::render;
pub use transform::{Host, Overrides, transform};
