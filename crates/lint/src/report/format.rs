//! Prints results in the format that the user chose.

use serde_json::{Value, json};

use super::{Diagnostic, Excerpt, Results, github, sarif, text};
use crate::Safety;

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
    /// SARIF 2.1.0
    Sarif,
    /// Annotations for GitHub Actions
    Github,
}

impl Results {
    pub fn format(&self, format: Format, in_colour: bool) -> String {
        match format {
            Format::Text => text::report(self, in_colour),
            Format::Json => yaml::emit::json(&self.to_json()) + "\n",
            Format::Sarif => yaml::emit::json(&sarif::log(self)) + "\n",
            Format::Github => github::annotations(self) + &text::summary(self),
        }
    }

    fn to_json(&self) -> Value {
        let related = |it: &Excerpt| json!({"file": it.file, "line": it.line, "column": it.column, "label": it.label});
        let finding = |it: &Diagnostic| {
            json!({
                "rule": it.rule.name,
                "severity": it.severity,
                "message": it.message,
                "file": it.primary.file,
                "line": it.primary.line,
                "column": it.primary.column,
                "object": {"kind": it.kind, "name": it.name},
                "help": it.help,
                "fix": it.fix.map(|safety| if safety == Safety::Safe { "safe" } else { "unsafe" }),
                "related": it.related.iter().map(related).collect::<Value>(),
            })
        };
        json!({"findings": self.diagnostics.iter().map(finding).collect::<Value>(), "hooks": self.counts, "fixed": self.fixed})
    }
}
