//! Keeps what a Secret holds out of the findings.
//!
//! A word of a script can reach a message in many ways. So the rules run once without the content of Secrets and once
//! with it, and only a finding that is the same both times keeps its words.

use std::collections::HashSet;

use crate::{Finding, Label};

/// `findings` were made with the content of Secrets, and `harmless` without it.
pub fn what_quotes_a_secret(findings: &mut [Finding<'_>], harmless: &[Finding<'_>]) {
    let harmless: HashSet<_> = harmless.iter().map(words_of).collect();
    for finding in findings {
        if harmless.contains(&words_of(finding)) {
            continue;
        }
        let rule = finding.rule;
        let (fault, title) = (rule.summary.trim_end_matches('.'), finding.object.title());
        finding.message = format!("{fault}: {title}, as a Secret's content shows");
        finding.help = format!("see `krm-teardown explain {}`; the details would quote the Secret", rule.name);
        finding.primary.text = "here".to_owned();
        finding.related.iter_mut().for_each(|label| label.text.clear());
        // A fix would copy the Secret's words into a role, or show them in a diff.
        finding.fix = None;
    }
}

/// All that a report or a fix shows of a finding.
fn words_of(finding: &Finding<'_>) -> Vec<String> {
    let labels = [&finding.primary].into_iter().chain(&finding.related).map(|Label { text, .. }| text);
    let fix = finding.fix.iter().flat_map(|fix| fix.edits.iter().map(|(_, edit)| &edit.text).chain([&fix.title]));
    [&finding.message, &finding.help].into_iter().chain(labels).chain(fix).cloned().collect()
}
