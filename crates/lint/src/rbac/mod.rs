//! Which roles a hook's ServiceAccount has, and which of its calls they allow.

mod authorize;
mod bindings;
mod built_in_roles;
mod denial;
mod grant;
mod index;
mod role_rules;

pub(crate) use authorize::denials;
pub use bindings::{RoleRulesCache, bindings_and_roles, bindings_of, grants, may_be_aggregated};
pub use denial::{Denial, DenialCause};
pub use grant::Grant;
pub(crate) use index::BindingIndex;
