//! What the linter and `plan --installed` say of the release, just before its uninstall. A comparison of the cluster
//! cannot tell why an object went, nor what would have gone with a CRD that nobody used.

use std::collections::{HashMap, HashSet};

use anyhow::Result;
use kube::Object;
use lint::{Settings, rules::CASCADE_DELETE};

use super::chart_under_test::ChartUnderTest;
use crate::{
    client::Helm,
    installed::{Deletion, Forecast, Release, ReleaseFiles},
    key::Key,
    model::ReleaseName,
    report::Entry,
};

#[derive(Default)]
pub struct Outlook {
    /// The `cascade-delete` findings that are not silenced.
    pub cascades: Vec<Entry>,
    /// For the uid of each object that will go, whether that is only because its CRD or Namespace does.
    pub goes_with_holder: HashMap<String, bool>,
    /// A hook may delete more than is foreseen.
    pub has_unread_hooks: bool,
    /// The uids of the objects at which a `requireAbsent` step will stop.
    pub in_the_way: HashSet<String>,
    /// The objects from which a hook will remove an operator's finalizers, whether or not the operator answers.
    pub stripped: Vec<Key>,
}

impl Outlook {
    pub fn of(helm: &Helm<'_>, chart: &ChartUnderTest<'_>) -> Result<Self> {
        let files = ReleaseFiles::read(helm.cluster, &ReleaseName::new(helm.release, helm.namespace), None)?;
        let release = Release::new(&files, helm.cluster)?;
        let objects: Vec<Object<'_>> = release.ordinary().chain(&release.stored.hooks).copied().collect();
        let findings =
            lint::findings_of(&CASCADE_DELETE, &objects, Settings { levels: chart.levels, ..release.settings() });
        let entry =
            |it: &lint::Finding<'_>| Entry::new(&release.key_of(&it.object), format!("{}; {}", it.message, it.help));

        let forecast = Forecast::new(&release, helm.cluster)?;
        let goes_with_holder = |deletion: &Deletion| {
            let mut causes = std::iter::successors(deletion.cause, |(_, parent)| forecast.deletions[*parent].cause);
            (deletion.uid.clone(), deletion.loss.is_some() && causes.any(|(edge, _)| edge.is_containment()))
        };
        let stripped = forecast.stripped.iter().map(|uid| &forecast.snapshot.objects[uid]);
        let mut stripped: Vec<Key> = stripped.filter(|it| it.needs_operator()).map(|it| it.key.clone()).collect();
        stripped.sort();
        Ok(Self {
            cascades: findings.iter().map(entry).collect(),
            goes_with_holder: forecast.deletions.iter().map(goes_with_holder).collect(),
            has_unread_hooks: !forecast.unread.is_empty() || !forecast.unseen.is_empty(),
            in_the_way: forecast.in_the_way,
            stripped,
        })
    }
}
