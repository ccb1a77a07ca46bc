//! What the linter is told about the release, besides its objects.

use spec::config::teardown::AppliedBy;

use crate::{Rule, Severity};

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
    pub fn severity(&self, rule: &Rule, found: Severity) -> Option<Severity> {
        self.levels.iter().rfind(|(name, _)| *name == rule.name).map_or(Some(found), |(_, level)| *level)
    }
}
