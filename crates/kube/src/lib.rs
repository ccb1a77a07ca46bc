//! What is known of Kubernetes, Helm and kubectl.

mod data;
mod duration;
pub mod field_selectors;
pub mod helm;
pub mod keep;
pub mod kpt;
pub mod kubectl;
mod object;
pub mod quantity;
pub mod schema;
pub mod secret;
pub mod selector;
pub mod syntax;
pub mod types;

pub use data::{KINDS_WITH_DATA, holds_data, may_hold_data};
pub use duration::Duration;
pub use object::{LOCAL_CONFIG, MARKER, Object, labels_in, objects};
