//! The two ways in which the transformer is run.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Host {
    /// As a KRM function, on a ResourceList.
    Function,
    /// By `render`, on plain manifests.
    Stream,
}
