//! The model of a live cluster: its objects' metadata, and the edges along which a deletion spreads.

mod cascade;
mod finalizers;
mod graph;
mod helm_releases;
mod live_object;
mod record;
mod snapshot;
mod users;
mod webhooks;

pub use cascade::{Cascade, Casualty};
pub use graph::{Edge, Graph};
pub use helm_releases::HelmRelease;
pub use live_object::{LiveObject, ReleaseName, TRACKING_ID, is_kept_by_user};
pub use record::{RecordLabels, ReleaseRecord};
pub use snapshot::{OwnerState, Snapshot, is_fleeting};
pub use users::{Users, stem_of_claim, stems_of_stateful_set};
pub use webhooks::Webhook;
