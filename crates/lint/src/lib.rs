//! Checks delete hooks against a model of the uninstall, and mends them.

mod built_in_roles;
pub mod call;
mod changes;
mod container;
pub mod denials;
mod edits;
mod finding;
mod fold;
pub mod generated;
mod harmless;
mod index;
pub mod missed_rename;
pub mod model;
pub mod pod;
pub mod rbac;
pub mod repair;
pub mod report;
mod resources;
mod role_rules;
pub mod rules;
mod runner;
mod shell;
pub mod timeline;
mod users;

use std::collections::HashSet;

pub use finding::{Finding, Fix, Label, Place, Safety, Severity, shown};
use generate::IGNORE_PREFIX;
use kube::Object;
pub use shell::{Fate, Filter, NAMES_NO_OBJECTS, Outcome, Premise, Route, Test, is_shell};
use spec::config::teardown::AppliedBy;

use self::model::Model;

#[derive(Clone, Copy, Default)]
pub struct Settings<'a> {
    pub release: Option<&'a str>,
    pub namespace: Option<&'a str>,
    /// `None` in a pipeline that does not say.
    pub applied_by: Option<AppliedBy>,
    /// The name of the `Teardown` that a pipeline is running.
    pub config: Option<&'a str>,
    /// A container may have variables that its manifest does not show.
    pub may_set_any_variable: bool,
    /// Rules by name, each with the severity that all its findings get, or `None` if it is off.
    pub levels: &'a [(&'static str, Option<Severity>)],
}

impl Settings<'_> {
    /// The severity of a finding that `rule` gave as `found`. `None` if the rule is off.
    pub fn severity(&self, rule: &rules::Rule, found: Severity) -> Option<Severity> {
        self.levels.iter().rfind(|(name, _)| *name == rule.name).map_or(Some(found), |(_, level)| *level)
    }
}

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

pub struct Report<'t> {
    pub findings: Vec<Finding<'t>>,
    pub counts: Counts,
}

pub fn lint<'t>(objects: &[Object<'t>], settings: Settings<'_>) -> Report<'t> {
    let report = lint_each_place(objects, settings, &|_| true);
    Report { findings: fold::by_cause(report.findings), ..report }
}

/// With a finding for each place, so that each keeps its own fix.
fn lint_each_place<'t>(
    objects: &[Object<'t>],
    settings: Settings<'_>,
    is_reported: &dyn Fn(&Object<'t>) -> bool,
) -> Report<'t> {
    let model = Model::new(objects, settings);
    let checked = model.runners.iter().filter(|runner| runner.is_first_run && is_reported(&runner.job)).count();
    let mut counts = Counts { checked, ..Counts::default() };
    let (mut findings, mut seen, mut not_analysed) = (Vec::new(), HashSet::new(), HashSet::new());
    for rule in rules::ALL {
        for mut finding in (rule.check)(&model).into_iter().filter(|finding| is_reported(&finding.object)) {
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
            let Some(severity) = settings.severity(rule, finding.severity) else { continue };
            finding.severity = severity;
            let key = format!("{IGNORE_PREFIX}{}", rule.name);
            // A generated hook excuses only what the input does not show.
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
