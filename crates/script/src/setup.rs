//! What a container starts with, as far as the input shows.

use std::collections::{BTreeMap, BTreeSet};

use kube::types::Types;
use yaml::Node;

use crate::Value;

/// What a container starts with.
pub struct ContainerSetup<'w, 't> {
    pub types: &'w Types,
    pub namespace: &'w str,
    pub container: Node<'t>,
    pub environment: Vec<(&'t str, Value<'t>)>,
    /// Some variables come from a source that is not in the input.
    pub has_unknown_environment: bool,
    pub files: BTreeMap<String, Value<'t>>,
    /// Where a ConfigMap of the input is mounted whole, so that `files` has all that is there.
    pub known_folders: Vec<&'t str>,
    /// Where Secrets are mounted.
    pub secret_folders: Vec<&'t str>,
    /// Mounted files whose mode lets nobody run them.
    pub not_executable: BTreeSet<String>,
}
