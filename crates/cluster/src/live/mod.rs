//! `plan --live`: what the generated hooks would do in the cluster now.

mod rehearsal;

use anyhow::{Context, Result, bail};
use kube::{Duration, Object, helm::HELM_TIMEOUT};
use lint::{Settings, model::Model};
use spec::hooks::DryRunLine;

use self::rehearsal::Rehearsal;
use crate::{
    client::{self, Cluster, ConnectOptions, FinishedRun, Interrupted, Lock, Permission, RunStatus, WaitLimits},
    events::{DryRunSkip, Observer, RunEvent},
    key::Key,
};

/// How long to wait for a pod that cannot start. A quota or an admission rule will not change, but an autoscaler may be
/// adding a node.
const MAX_SECONDS_BLOCKED: u64 = 20;

pub struct LivePlanOptions<'a> {
    pub connect: ConnectOptions<'a>,
    /// For objects that state no namespace. The default is the context's.
    pub namespace: Option<&'a str>,
    /// How long to wait for each Job.
    pub timeout: Option<Duration>,
}

/// From the best to the worst.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum LivePlanOutcome {
    Complete,
    /// A dry run did not finish, or showed that the real Job would fail.
    JobFailed,
    /// A generated Job was left out, since it has no dry-run mode.
    JobOutdated,
}

/// Runs a read-only copy of each generated Job among `input`.
pub fn run(input: &[Object<'_>], options: &LivePlanOptions<'_>, observer: &dyn Observer) -> Result<LivePlanOutcome> {
    let cluster = Cluster::connect(options.connect, observer)?;
    observer.notify(RunEvent::Connected { cluster: &cluster.session.title() });
    let namespace = options.namespace.unwrap_or(&cluster.session.namespace);
    let outcome = dry_run(input, &cluster, namespace, options.timeout)?;
    outcome.context("the input has no generated hook that can run in a dry-run mode")
}

/// `None` if no Job could be run.
pub(crate) fn dry_run(
    input: &[Object<'_>],
    cluster: &Cluster<'_>,
    namespace: &str,
    timeout: Option<Duration>,
) -> Result<Option<LivePlanOutcome>> {
    let observer = cluster.session.observer;
    let sent = [client::as_sent(input, cluster, namespace)?];
    let model = Model::new(&kube::objects(&sent)?, Settings { namespace: Some(namespace), ..Settings::default() });
    let runners = model.run_order.iter().map(|position| &model.runs[*position]);
    observer.catch_interrupts();
    let mut outcome = LivePlanOutcome::Complete;
    // The copies' names are the same on every run.
    let mut lock = None;
    for runner in runners {
        observer.notify(RunEvent::DryRunStarted { event: runner.event, job: &Key::of(&runner.job) });
        if !runner.job.is_generated() {
            observer.notify(RunEvent::DryRunSkipped(DryRunSkip::HandWritten));
            continue;
        }
        let Some(rehearsal) = Rehearsal::of(&model, runner)? else {
            observer.notify(RunEvent::DryRunSkipped(DryRunSkip::NoDryRunMode));
            outcome = LivePlanOutcome::JobOutdated;
            continue;
        };
        if lock.is_none() {
            let subject = runner.plan.as_ref().map_or(runner.job.name.to_owned(), |plan| plan.name_prefix.to_string());
            lock.insert(Lock::check(cluster, "plan --live", &runner.namespace, &subject)?).take()?;
        }
        match rehearse(&rehearsal, cluster, timeout) {
            Ok(()) => {}
            Err(error) if error.is::<Interrupted>() => return Err(error),
            Err(error) => {
                observer.notify(RunEvent::DryRunFailed(&error));
                outcome = outcome.max(LivePlanOutcome::JobFailed);
            }
        }
    }
    Ok(lock.map(|_| outcome))
}

fn rehearse(rehearsal: &Rehearsal, cluster: &Cluster<'_>, timeout: Option<Duration>) -> Result<()> {
    let objects = kube::objects(std::slice::from_ref(&rehearsal.copies))?;
    let keys: Vec<Key> = objects.iter().map(Key::of).collect();
    let (Some(job), Some((job_key, others))) = (objects.last(), keys.split_last()) else { return Ok(()) };
    cluster.check_permissions([Permission::to_follow(job_key), cluster.permissions_to_remove(&keys)?].concat())?;

    let remove = || {
        cluster.stop(job_key, HELM_TIMEOUT.seconds)?;
        cluster.remove(&others.iter().collect::<Vec<_>>(), HELM_TIMEOUT.seconds)
    };
    let attempt = || {
        // A run that was killed may have left its copies.
        remove()?;
        objects.iter().try_for_each(|object| cluster.create(&object.node.to_value()))?;
        cluster.follow(job, WaitLimits { timeout, seconds_blocked: Some(MAX_SECONDS_BLOCKED) }, &|_| ())
    };
    let result = attempt();
    // Stopping the Job takes time, and can fail.
    cluster.session.clean_up(|| cluster.delete(&others.iter().filter(|key| key.is_binding()).collect::<Vec<_>>()));
    cluster.session.clean_up(remove);
    let FinishedRun { status, log } = result?;
    report_log(&log, cluster.session.observer);
    match status {
        RunStatus::DidNotStart(cause) => bail!("the Job cannot start: {cause}"),
        RunStatus::Failed(cause) => bail!("the dry run did not get to its end: {cause}"),
        RunStatus::Succeeded if !log.iter().any(|line| line.starts_with("== ")) => {
            bail!("the Job has run, but its log cannot be read")
        }
        RunStatus::Succeeded if log.iter().any(|line| line.starts_with("error: ")) => {
            bail!("at an uninstall this Job would fail")
        }
        RunStatus::Succeeded => Ok(()),
    }
}

/// Reports what the log says that each step would do. Progress lines and advice for a real uninstall are left out.
fn report_log(log: &[String], observer: &dyn Observer) {
    for section in log.chunk_by(|_, next| !next.starts_with("== ")) {
        let title = section[0].strip_prefix("== ");
        let is_worth_showing = |line: &str| {
            ["error: ", "warning: ", "the owner, "].iter().any(|start| line.starts_with(start))
                || line.ends_with(" is not installed")
        };
        let line_for = |line: &String| match DryRunLine::of(line) {
            Some(DryRunLine::Skip(reason)) => Some(format!("as things stand, the teardown would be skipped: {reason}")),
            Some(DryRunLine::Object { verb, kind, path }) => {
                Some(format!("{verb:<9}{kind} {}", path.trim_start_matches('/')))
            }
            None => is_worth_showing(line).then(|| line.clone()),
        };
        let lines: Vec<String> = section.iter().filter_map(line_for).collect();
        // A step's title starts with its number, and a guard's does not.
        let step = title.filter(|title| title.starts_with(|c: char| c.is_ascii_digit()));
        observer.notify(RunEvent::DryRunFindings { step, lines: &lines });
    }
}
