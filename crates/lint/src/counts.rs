//! The totals that end a report.

/// Hooks are counted as Jobs and Pods.
#[derive(Clone, Copy, Default, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Counts {
    pub checked: usize,
    /// Those of the checked that could not be followed in full.
    pub not_analysed: usize,
    /// Findings, not hooks.
    pub silenced: usize,
}

impl std::ops::AddAssign for Counts {
    fn add_assign(&mut self, other: Self) {
        self.checked += other.checked;
        self.not_analysed += other.not_analysed;
        self.silenced += other.silenced;
    }
}
