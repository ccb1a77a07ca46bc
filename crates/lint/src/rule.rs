//! A rule's name and documentation. The table in `rules` pairs each rule with its check.

use crate::Severity;

pub struct Rule {
    pub name: &'static str,
    /// The usual severity. The explanation says when a finding has another.
    pub severity: Severity,
    pub summary: &'static str,
    /// Markdown: why the fault matters, and how to fix it.
    pub explanation: &'static str,
    /// An example of the fault. `fixed` is the same example without the fault.
    pub faulty: &'static str,
    pub fixed: &'static str,
}

impl Rule {
    /// The rule's section of the rules page.
    pub fn explain(&self) -> String {
        let Self { name, severity, summary, explanation, faulty, fixed } = self;
        let lines = |sign: char, text: &str| text.lines().map(|line| format!("{sign} {line}\n")).collect::<String>();
        let explanation = explanation.lines().map(str::trim).collect::<Vec<_>>().join("\n");
        format!(
            "## {name}\n\n{summary} Severity: {severity}.\n\n{explanation}\n\n```diff\n{}{}```\n",
            lines('-', faulty),
            lines('+', fixed)
        )
    }
}

/// The rule of a finding that a check has just made. The linter replaces it with the rule that the check belongs to.
pub static UNASSIGNED: Rule =
    Rule { name: "", severity: Severity::Info, summary: "", explanation: "", faulty: "", fixed: "" };
