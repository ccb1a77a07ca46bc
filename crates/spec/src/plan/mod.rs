//! What a teardown does, as types.

mod api_calls;
mod guard;
mod job;
mod last_calls;
mod selection;
mod step;
pub mod step_list;
mod words;

pub use api_calls::{ApiCall, Polling};
pub use guard::{Guard, GuardSettings, Meant};
pub use job::{JobPlan, Plan};
pub use selection::{MAX_NAMES_LISTED_SINGLY, Scope, Selection, Spare, Usage};
pub use step::{Kubeconfig, Part, Patch, Step, Verb};
