//! The release that a chart is rendered as, and the function that renders it.

use spec::config::Overrides;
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
