//! The `uninstall` command: `helm uninstall`, with a look before it and a config's hooks around it.

mod execution;
mod preflight;

use anyhow::{Context, Result};

use self::execution::Execution;
use crate::{
    client::{Cluster, Lock, expect_helm},
    earlier_runs::EarlierRunObjects,
    events::{Observer, Question, RunEvent},
    installed::{Forecast, Release, ReleaseFiles, ReleaseOptions},
    model::ReleaseRecord,
};

/// The descriptions that Helm stores, by which `leftovers` and a second run know an uninstall that has not finished.
pub(crate) const UNFINISHED: &str = "`krm-teardown uninstall` has yet to finish";
pub(crate) const POST_DELETE_DUE: &str = "`krm-teardown uninstall` has yet to run its config's postDelete steps";

pub struct UninstallOptions<'a> {
    pub subject: ReleaseOptions<'a>,
    /// The helm program, as a name on the PATH or a path.
    pub helm: &'a str,
    pub assume_yes: bool,
    pub allow_loss: bool,
}

pub enum UninstallOutcome {
    /// The user answered no, and nothing was deleted.
    Declined,
    /// The uninstall began, and this error or Ctrl-C stopped it. A second run can finish it.
    Stopped(anyhow::Error),
    /// Objects are stuck, and Helm's record has gone with the release's own namespace. So there can be no second run.
    StuckWithoutRecord(anyhow::Error),
    /// With the report of what is left.
    Finished(String),
}

/// After an `Err`, nothing has been deleted.
pub fn run(options: &UninstallOptions<'_>, observer: &dyn Observer) -> Result<UninstallOutcome> {
    const UNTOUCHED: &str = "nothing was deleted";
    expect_helm(options.helm)?;
    let cluster = Cluster::connect(options.subject.connect, observer)?;
    let name = options.subject.release_in(&cluster);
    let mut lock = Lock::check(&cluster, "uninstall", &name.namespace, &name.name).context(UNTOUCHED)?;
    let files = ReleaseFiles::read(&cluster, &name, options.subject.config)?;
    let mut release = Release::new(&files, &cluster)?;
    let mut forecast = Forecast::new(&release, &cluster)?;
    preflight::refuse_flux(&forecast).context(UNTOUCHED)?;
    preflight::refuse_to_drop_steps(&release).context(UNTOUCHED)?;

    let title = cluster.session.title();
    observer.notify(RunEvent::Connected { cluster: &title });
    observer.notify(RunEvent::Forecast(&forecast.report(&release).text));
    preflight::refuse_loss(&forecast, options).context(UNTOUCHED)?;
    preflight::check_access(&release, &forecast, &cluster).context(UNTOUCHED)?;
    let earlier = EarlierRunObjects::find(&release.added.model, &cluster).context(UNTOUCHED)?;
    earlier.all().for_each(|key| observer.warn(&format!("{key} is left from earlier hooks, and is removed first")));
    if !options.assume_yes {
        if !observer.confirm(Question::CarryOut { cluster: &title })? {
            return Ok(UninstallOutcome::Declined);
        }
        forecast = preflight::look_again(&release, &cluster, options).context(UNTOUCHED)?;
    }

    observer.catch_interrupts();
    lock.take().context(UNTOUCHED)?;
    let outcome = Execution { release: &mut release, cluster: &cluster, options }.run(forecast, &earlier);
    Ok(match outcome {
        Ok(report) => UninstallOutcome::Finished(report),
        Err(error) if matches!(ReleaseRecord::latest(&cluster, &name), Ok(None)) => {
            UninstallOutcome::StuckWithoutRecord(error)
        }
        Err(error) => UninstallOutcome::Stopped(error),
    })
}
