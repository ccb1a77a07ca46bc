//! Cached answers to "what else uses this object?".

use std::{
    cell::{OnceCell, RefCell},
    collections::HashMap,
};

use kube::helm::Event;

/// The arguments of `Model::user_at_other_times`.
type UserQuery = (usize, Option<Event>);

/// Filled on first use, since most inputs have nothing to fix. All numbers are positions in the model's objects.
#[derive(Default)]
pub struct UserCache {
    /// For each object, the workloads and hooks whose pods use it.
    pub by_pods: OnceCell<HashMap<usize, Vec<usize>>>,
    /// For each object, the objects that have its name in a field.
    pub by_mentions: OnceCell<HashMap<usize, Vec<usize>>>,
    pub answers: RefCell<HashMap<UserQuery, Option<String>>>,
}
