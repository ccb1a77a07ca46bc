//! What a run has to tell its user.

use std::fmt;

use serde::Serialize;
use serde_json::Value;

use crate::{Outcome, error::Error, words};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Info,
    Warning,
    Error,
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Info => "info",
            Self::Warning => "warning",
            Self::Error => "error",
        })
    }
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
