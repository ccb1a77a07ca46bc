//! The totals that end a report.

/// A hook here is an object with a pod, such as a Job.
#[derive(Clone, Copy, Default, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Counts {
    pub checked: usize,
    /// The checked hooks that could not be followed in full.
    pub not_analysed: usize,
    /// The number of findings that an `ignore` annotation silenced.
    pub silenced: usize,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.checked += other.checked;
        self.not_analysed += other.not_analysed;
        self.silenced += other.silenced;
    }
}
