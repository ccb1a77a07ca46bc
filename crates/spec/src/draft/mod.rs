//! Writing a config's steps. `init`, `adopt` and `verify` all write theirs through this module.

mod release_names;
mod step;

pub use release_names::{ReleaseNames, escape};
pub use step::{DraftScope, DraftTarget, DraftType, StepDraft, event_key, steps_to_yaml};
