//! All that a run of the linter has to report.

use super::Diagnostic;
use crate::Counts;

#[derive(Default)]
pub struct Results {
    pub diagnostics: Vec<Diagnostic>,
    pub counts: Counts,
    /// What each applied fix did.
    pub fixed: Vec<String>,
    /// Other ways to resolve findings, each about a whole chart.
    pub advice: Vec<String>,
}

impl Results {
    pub fn extend(&mut self, mut other: Self) {
        other.diagnostics.sort_by(|a, b| (&a.primary.file, a.primary.line).cmp(&(&b.primary.file, b.primary.line)));
        self.diagnostics.extend(other.diagnostics);
        self.counts += other.counts;
        self.fixed.extend(other.fixed);
        self.advice.extend(other.advice);
    }
}
