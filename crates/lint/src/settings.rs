//! What the linter is told about the release, besides its objects.

use spec::config::teardown::AppliedBy;

use crate::{Rule, Severity};

#[derive(Clone, Copy, Default)]
pub struct Settings<'a> {
    pub release: Option<&'a str>,
    pub namespace: Option<&'a str>,
    /// What applies the manifests. `None` in a pipeline that does not say.
    pub applied_by: Option<AppliedBy>,
    /// `destroy` runs the hooks, and deletes the Namespaces that they are in after them.
    pub is_for_destroy: bool,
    /// The name of the `Teardown` that a pipeline is running.
    pub config: Option<&'a str>,
    /// A container may have variables that its manifest does not show.
    pub may_set_any_variable: bool,
    /// Follows what a pod reads from a Secret of the input. Whoever sets this must not show what comes of that.
    pub reads_secrets: bool,
    /// Overrides by rule name: the severity for all of the rule's findings, or `None` to turn the rule off.
    pub levels: &'a [(&'static str, Option<Severity>)],
}

impl Settings<'_> {
    /// The severity of a finding after overrides. `found` is the severity that the rule gave. `None` if the rule is
    /// off.
    pub fn severity(&self, rule: &Rule, found: Severity) -> Option<Severity> {
        self.levels.iter().rfind(|(name, _)| *name == rule.name).map_or(Some(found), |(_, level)| *level)
    }
}
