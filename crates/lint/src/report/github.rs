//! Findings as workflow commands of GitHub Actions.

use yaml::words;

use super::{Diagnostic, Results};
use crate::Severity;

pub fn annotations(results: &Results) -> String {
    results.diagnostics.iter().map(annotation).collect()
}

fn annotation(diagnostic: &Diagnostic) -> String {
    let command = match diagnostic.severity {
        Severity::Error => "error",
        Severity::Warning => "warning",
        Severity::Info => "notice",
    };
    let at = &diagnostic.primary;
    let file = data(&at.file).replace(':', "%3A").replace(',', "%2C");
    let message = data(&format!("{}\nhelp: {}", diagnostic.message, diagnostic.advice()));
    format!("::{command} file={file},line={},col={},title={}::{message}\n", at.line, at.column, diagnostic.rule.name)
}

/// Escapes a command's data. A raw line break would let text from a manifest start a workflow command.
fn data(text: &str) -> String {
    words::printable(&text.replace('%', "%25").replace('\r', "%0D").replace('\n', "%0A"))
}
