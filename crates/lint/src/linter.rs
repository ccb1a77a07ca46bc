//! Runs every rule over the input, and applies severity levels and `ignore` annotations.

use std::collections::HashSet;

use kube::Object;
use spec::hooks::IGNORE_PREFIX;

use crate::{Counts, Finding, Rule, Settings, fold, model::Model, rules, withhold};

pub struct Report<'t> {
    pub findings: Vec<Finding<'t>>,
    pub counts: Counts,
}

pub fn lint<'t>(objects: &[Object<'t>], settings: Settings<'_>) -> Report<'t> {
    let report = lint_each_place(objects, settings, &|_| true);
    Report { findings: fold::by_cause(report.findings), ..report }
}

/// What [`lint`] reports under one rule.
pub fn findings_of<'t>(rule: &Rule, objects: &[Object<'t>], settings: Settings<'_>) -> Vec<Finding<'t>> {
    let mut findings = lint(objects, settings).findings;
    findings.retain(|finding| finding.rule.name == rule.name);
    findings
}

/// Like [`lint`], but does not merge findings that share a cause, so that each keeps its own fix.
pub fn lint_each_place<'t>(
    objects: &[Object<'t>],
    settings: Settings<'_>,
    is_reported: &dyn Fn(&Object<'t>) -> bool,
) -> Report<'t> {
    let model = Model::new(objects, settings);
    let without_secrets = check(&model, is_reported);
    if !model.has_unread_secret.get() {
        return without_secrets;
    }
    let mut report = check(&Model::new(objects, Settings { reads_secrets: true, ..settings }), is_reported);
    withhold::what_quotes_a_secret(&mut report.findings, &without_secrets.findings);
    report
}

fn check<'t>(model: &Model<'_, 't>, is_reported: &dyn Fn(&Object<'t>) -> bool) -> Report<'t> {
    let checked = model.runs.iter().filter(|run| run.is_first_run && is_reported(&run.job)).count();
    let mut counts = Counts { checked, ..Counts::default() };
    let (mut findings, mut seen, mut not_analysed) = (Vec::new(), HashSet::new(), HashSet::new());
    for (rule, check) in rules::TABLE {
        for mut finding in check(model).into_iter().filter(|finding| is_reported(&finding.object)) {
            finding.rule = rule;
            // A function that is called twice, or a Job with both events, shows the same fault twice.
            if !seen.insert((
                rule.name,
                finding.object.node.identity(),
                finding.primary.place.identity(),
                finding.message.clone(),
            )) {
                continue;
            }
            if rule.name == rules::NOT_ANALYSED.name {
                not_analysed.insert(finding.object.node.identity());
            }
            let Some(severity) = model.settings.severity(rule, finding.severity) else { continue };
            finding.severity = severity;
            let key = format!("{IGNORE_PREFIX}{}", rule.name);
            // The `ignore` annotations of a generated hook cover only what the input does not show. A finding that
            // involves another object of the input must be silenced on that object.
            let own = Some(finding.object).filter(|own| !own.is_generated() || finding.also_on.is_none());
            if [own, finding.also_on].iter().flatten().any(|object| object.annotation(&key).exists()) {
                counts.silenced += 1;
            } else {
                findings.push(finding);
            }
        }
    }
    counts.not_analysed = not_analysed.len();
    Report { findings, counts }
}
