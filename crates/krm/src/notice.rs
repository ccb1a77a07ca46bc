//! What a run has to tell its user.

use std::fmt;

use lint::{Finding, Severity};
use serde_json::Value;
use yaml::{Node, error::Error, words};

/// What the equivalent command would print, and its exit code.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Outcome {
    /// Standard output.
    pub output: String,
    /// Standard error: one error, warning or fix to a line.
    pub messages: String,
    /// 0 is fine, 1 means findings, and 2 bad input.
    pub exit_code: u8,
}

pub struct Notice {
    pub severity: Severity,
    pub rule: Option<&'static str>,
    pub text: Error,
    /// The `resourceRef` of a KRM result.
    pub object: Option<Value>,
}

impl Notice {
    pub fn new(severity: Severity, text: Error) -> Self {
        Self { severity, rule: None, text, object: None }
    }

    /// A finding, shown at the line of `place`.
    pub fn of_finding(finding: &Finding<'_>, place: Node<'_>) -> Self {
        let line = place.key().unwrap_or(place).line();
        let text = Error::at_line(&place.tree.name, line, format!("{}; {}", finding.message, finding.help));
        Self { severity: finding.severity, rule: Some(finding.rule.name), text, object: None }
    }
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let rule = self.rule.map_or(String::new(), |rule| format!("[{rule}]"));
        writeln!(f, "{}{rule}: {}", self.severity, words::one_line(&self.text.to_string()))
    }
}

pub fn messages(notices: &[Notice]) -> String {
    notices.iter().map(Notice::to_string).collect()
}

pub fn exit_code(notices: &[Notice]) -> u8 {
    notices.iter().any(|notice| notice.severity == Severity::Error).into()
}

/// The outcome of bad input.
pub fn refusal(error: &Error) -> Outcome {
    Outcome { output: String::new(), messages: Notice::new(Severity::Error, error.clone()).to_string(), exit_code: 2 }
}
