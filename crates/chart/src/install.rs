//! The release that a chart is rendered as, and the function that renders it.

use lint::Settings;
use spec::config::{Overrides, teardown::AppliedBy};
use yaml::Tree;

use crate::Files;

/// `helm template` on a chart's files.
pub type Render<'a> = &'a dyn Fn(&Files, Install<'_>) -> anyhow::Result<Tree>;

/// What a chart is rendered as.
#[derive(Clone, Copy)]
pub struct Install<'a> {
    pub release: &'a str,
    pub namespace: &'a str,
    /// Values as `K=V`, over those that the user gave.
    pub set: &'a [String],
}

impl<'a> Install<'a> {
    /// `given`, for this release. Helm applies a chart unless `given` says otherwise.
    pub fn lint_settings(self, given: Settings<'a>) -> Settings<'a> {
        let applied_by = given.applied_by.or(Some(AppliedBy::Helm));
        Settings { release: Some(self.release), namespace: Some(self.namespace), applied_by, ..given }
    }
}

impl<'a> From<Overrides<'a>> for Install<'a> {
    /// With `helm template`'s own defaults.
    fn from(given: Overrides<'a>) -> Self {
        Self {
            release: given.release.unwrap_or("release-name"),
            namespace: given.namespace.unwrap_or("default"),
            set: &[],
        }
    }
}
