//! `plan --installed`: what uninstalling a Helm release would do now.

mod flux;
mod forecast;
mod left;
mod losses;
mod obstacles;
mod operators;
mod release;
mod report;
mod script_targets;
mod simulation;
mod step_targets;
mod targets;
mod tree;

use anyhow::Result;
pub(crate) use forecast::{Deletion, Forecast};
use kube::Duration;
pub use release::HookGenerator;
pub(crate) use release::{Release, ReleaseFiles};
pub(crate) use simulation::Deleter;

use crate::{
    client::{Cluster, ConnectOptions},
    events::{Observer, RunEvent},
    key::Key,
    live::{self, LivePlanOutcome},
    model::ReleaseName,
    report::Report,
};

/// A release, and a config to tear it down with.
pub struct ReleaseOptions<'a> {
    pub connect: ConnectOptions<'a>,
    pub release: &'a str,
    /// The default is the context's.
    pub namespace: Option<&'a str>,
    pub config: Option<HookGenerator<'a>>,
    /// How long to wait for each Job.
    pub timeout: Option<Duration>,
}

impl ReleaseOptions<'_> {
    pub(crate) fn release_in(&self, cluster: &Cluster<'_>) -> ReleaseName {
        ReleaseName::new(self.release, self.namespace.unwrap_or(&cluster.session.namespace))
    }
}

/// What Helm would lose if it uninstalled the release without its hooks.
pub(crate) fn losses_without_hooks(cluster: &Cluster<'_>, name: &ReleaseName) -> Result<Vec<Key>> {
    let files = ReleaseFiles::read(cluster, name, None)?;
    let mut release = Release::new(&files, cluster)?;
    release.stored.events.clear();
    let forecast = Forecast::new(&release, cluster)?;
    Ok(forecast.lost().map(|deletion| forecast.object(deletion).key.clone()).collect())
}

/// Only reads, unless `with_dry_runs`. Those come after the event [`RunEvent::Forecast`].
pub fn plan(options: &ReleaseOptions<'_>, with_dry_runs: bool, observer: &dyn Observer) -> Result<Report> {
    let cluster = Cluster::connect(options.connect, observer)?;
    let files = ReleaseFiles::read(&cluster, &options.release_in(&cluster), options.config)?;
    let release = Release::new(&files, &cluster)?;
    let mut report = Forecast::new(&release, &cluster)?.report(&release);
    observer.notify(RunEvent::Connected { cluster: &cluster.session.title() });
    observer.notify(RunEvent::Forecast(&report.text));
    if with_dry_runs {
        let mut outcomes = Vec::new();
        for hooks in [&release.stored.hooks, &release.added.hooks] {
            outcomes.extend(live::dry_run(hooks, &cluster, &release.name.namespace, options.timeout)?);
        }
        if outcomes.is_empty() {
            observer.warn("--live has run nothing, since no generated hook has a dry-run mode");
        }
        report.has_findings |= outcomes.contains(&LivePlanOutcome::JobFailed);
    }
    Ok(report)
}
