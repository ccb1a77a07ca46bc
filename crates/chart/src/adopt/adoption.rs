//! What `adopt` has worked out: the file changes, and what to tell the user.

use yaml::error::Error;

use super::discovery::UnadoptedHook;

/// A file's path within the chart, and its new content. `None` removes it.
pub type FileChange = (String, Option<Vec<u8>>);

#[derive(Default)]
pub struct Adoption {
    /// The file changes, in the order in which to write them.
    pub changes: Vec<FileChange>,
    pub adopted: Vec<Adopted>,
    /// The titles of the removed objects: the adopted hooks, and the objects that only those hooks used.
    pub removed: Vec<String>,
    pub staying: Vec<UnadoptedHook>,
    /// Notes on behaviour that changes for the whole chart.
    pub notes: Vec<String>,
    /// The warnings that `chart` gives for the new config.
    pub warnings: Vec<Error>,
}

pub struct Adopted {
    /// What the hook became, at the hook's file and line.
    pub summary: Error,
    pub differences: Vec<String>,
}
