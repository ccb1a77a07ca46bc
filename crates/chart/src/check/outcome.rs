//! What linting one chart gives.

use std::{collections::HashMap, path::PathBuf};

use lint::{
    Settings, Severity, file_findings,
    report::{Diagnostic, Results},
};

#[derive(Default)]
pub struct CheckedChart {
    pub results: Results,
    pub changes: Vec<FileFix>,
    /// Fixes that are not applied, since they change more of the rendered chart than was intended.
    pub refused: Vec<FileFix>,
    /// The causes of the findings that give exit code 2, for standard error.
    pub errors: Vec<anyhow::Error>,
    /// Each file's path with links resolved, by its path within the chart. The caller fills this in if fixes are on.
    pub real_paths: HashMap<String, PathBuf>,
}

/// A file before and after its fixes.
pub struct FileFix {
    /// Within the chart.
    pub path: String,
    pub shown: String,
    pub old: Vec<u8>,
    pub new: Vec<u8>,
}

/// Adds a finding about unusable input to `results`. Unless the settings lower the finding's severity from error,
/// `cause` is also added to `errors`, which ends the run with exit code 2.
pub fn record_error(
    finding: Diagnostic,
    cause: anyhow::Error,
    settings: Settings<'_>,
    results: &mut Results,
    errors: &mut Vec<anyhow::Error>,
) {
    let Some(finding) = file_findings::at_its_level(finding, settings) else { return };
    if finding.severity == Severity::Error {
        errors.push(cause);
    }
    results.diagnostics.push(finding);
}
