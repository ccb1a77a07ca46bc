//! The ways in which the transformer is run.

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Host {
    /// As a KRM function, on a ResourceList.
    Function,
    /// By `render`, on plain manifests.
    Stream,
    /// By `render --hooks-only`, which reads plain manifests and prints none of them.
    HooksOnly,
    /// By `destroy`, which then runs the hooks itself.
    Destroy,
}
