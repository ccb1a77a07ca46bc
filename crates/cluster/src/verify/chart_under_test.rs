//! The chart under test, as far as it can be known without a cluster.

use anyhow::Result;
use chart::{
    CONFIG_PATH, Files, Install, Render,
    config_faults::{self, Staleness},
    propose::Reviewer,
};
use lint::Severity;
use spec::{config::Overrides, draft::ReleaseNames};

use super::rendered_chart::RenderedChart;
use crate::{events::Observer, key::Key};

pub struct ChartUnderTest<'a> {
    pub files: &'a Files,
    /// The chart's path, as the user wrote it.
    pub shown: &'a str,
    /// Absolute, so that Helm cannot take the path for a flag or for a chart of a repository. `None` if `files` differ
    /// from what is stored there.
    pub path: Option<&'a str>,
    pub is_archive: bool,
    /// The file of a config that the chart does not hold, as the user wrote it. `files` have its hooks.
    pub given_config: Option<&'a str>,
    /// As in [`lint::Settings::levels`].
    pub levels: &'a [(&'static str, Option<Severity>)],
    /// The release and namespace that the flags, the repository's settings or the chart's config give.
    pub names: Overrides<'a>,
    /// Helm's flags for the values. A leading `{}` stands for a folder that holds `value_files`.
    pub value_flags: &'a [String],
    /// The name and text of each file.
    pub value_files: &'a [(String, String)],
    /// Renders the chart with the same values.
    pub render: Render<'a>,
}

impl ChartUnderTest<'_> {
    /// The objects of the chart's `crds` folders.
    pub(super) fn definitions(&self) -> Result<Vec<Key>> {
        let manifests = self.files.definitions().filter_map(|(path, _)| self.files.parsed(path));
        let manifests = manifests.collect::<Result<Vec<_>, _>>()?;
        Ok(kube::objects(&manifests)?.iter().map(Key::of).collect())
    }

    pub(super) fn rendered(&self, install: Install<'_>) -> Result<RenderedChart> {
        Ok(RenderedChart::new(&kube::objects(&[(self.render)(self.files, install)?])?))
    }

    pub(super) fn has_config(&self) -> bool {
        self.files.files.contains_key(CONFIG_PATH)
    }

    /// Warns if the template is out of date. Helm installs the template, so a step that is only in the config is not
    /// tried.
    pub(super) fn warn_if_stale(&self, install: Install<'_>, observer: &dyn Observer) {
        let review = config_faults::in_chart(self.files, install, self.render);
        let advice = |stale: Staleness| format!("{0}: {1}; see `krm-teardown chart {0}`", self.shown, stale.message);
        for warning in review.faults.iter().map(|(_, fault)| fault.to_string()).chain(review.staleness.map(advice)) {
            observer.warn(&warning);
        }
    }

    pub(super) fn release_names<'n>(&'n self, release: &'n str, namespace: &'n str) -> ReleaseNames<'n> {
        ReleaseNames { chart: &self.files.name, release, namespace, fullname: None }
    }

    /// The proposed steps have `$(release)` in place of the release's name, even where that word is really the chart's
    /// name.
    pub(super) fn warn_if_named_like(&self, release: &str, observer: &dyn Observer) {
        if self.release_names(release, "").is_named_like_chart() {
            let warning = "the release is named like the chart, so a proposed step may have $(release) in place of the \
                           chart's name; another --release avoids that";
            observer.warn(warning);
        }
    }

    pub(super) fn reviewer<'r>(&'r self, install: Install<'r>) -> Reviewer<'r> {
        // A config that does not load has been warned of, and must not hide what else is needed.
        let file = self.files.parsed(CONFIG_PATH).and_then(Result::ok);
        let config = file.as_ref().and_then(|file| config_faults::teardown_in(file).ok()?.node.parent());
        Reviewer { files: self.files, config: config.map(|node| node.to_value()), install, render: self.render }
    }
}
