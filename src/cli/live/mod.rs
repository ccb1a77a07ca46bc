//! `plan --live`: what the generated hooks would do in the cluster now.

mod rehearsal;

use anyhow::{Result, bail};
use generate::{Foreseen, HELM_TIMEOUT};
use kube::Object;
use lint::{Settings, model::Model, timeline};
use yaml::words;

use self::rehearsal::Rehearsal;
use super::{
    Host, args,
    cluster::{self, Cluster, Ending, INTERRUPTED, Interrupted, Key, Kubectl, Patience, Right, Run, Terminal},
};

/// A quota or an admission rule does not pass by itself, but a node may be about to come.
const SECONDS_WITH_OBSTACLE: u64 = 20;

pub fn run(written: &[Object<'_>], arguments: &args::Plan, host: &dyn Host) -> Result<u8> {
    let cluster = Cluster::new(Kubectl::connect(host, &arguments.cluster)?)?;
    let terminal = &cluster.kubectl.terminal;
    let namespace = arguments.subjects.release.namespace.as_deref().unwrap_or(&cluster.kubectl.namespace);
    let sent = [cluster::as_sent(written, &cluster, namespace)?];
    let model = Model::new(&kube::objects(&sent)?, Settings { namespace: Some(namespace), ..Settings::default() });
    let mut runners: Vec<_> = model.runs.iter().collect();
    runners.sort_by(|a, b| {
        a.event
            .cmp(&b.event)
            .then_with(|| timeline::order(&model.objects[a.job_position], &model.objects[b.job_position]))
    });

    terminal.say(format!("Cluster: {}", cluster.kubectl.title()));
    host.catch_interrupts();
    let (mut exit_code, mut has_run_one) = (0, false);
    for runner in runners {
        terminal.say(format!("{}: {}", runner.event.name(), Key::of(&runner.job)));
        if !runner.job.is_generated() {
            terminal.say("  left out: it is hand-written, so what it would delete is not shown");
            continue;
        }
        let Some(rehearsal) = Rehearsal::of(&model, runner)? else {
            terminal.say("  left out: its script has no dry-run mode, or was changed. Generate the hooks again, and upgrade the release");
            exit_code = 2;
            continue;
        };
        has_run_one = true;
        match rehearse(&rehearsal, &cluster, arguments) {
            Ok(()) => {}
            Err(error) if error.is::<Interrupted>() => return Ok(INTERRUPTED),
            Err(error) => {
                terminal.clear();
                super::report(host, &error);
                exit_code = exit_code.max(1);
            }
        }
    }
    if !has_run_one {
        bail!("the input has no generated hook that can run in a dry-run mode");
    }
    terminal.say("Nothing was changed.");
    Ok(exit_code)
}

fn rehearse(rehearsal: &Rehearsal, cluster: &Cluster<'_>, arguments: &args::Plan) -> Result<()> {
    let objects = kube::objects(std::slice::from_ref(&rehearsal.copies))?;
    let keys: Vec<Key> = objects.iter().map(Key::of).collect();
    let (Some(job), Some((job_key, others))) = (objects.last(), keys.split_last()) else { return Ok(()) };
    cluster.check_rights([Right::to_follow(job_key), cluster.rights_to_remove(&keys)?].concat())?;

    let remove = || {
        cluster.stop(job_key, HELM_TIMEOUT.seconds)?;
        cluster.remove(&others.iter().collect::<Vec<_>>(), HELM_TIMEOUT.seconds)
    };
    let attempt = || {
        // A run that was killed has left them.
        remove()?;
        objects.iter().try_for_each(|object| cluster.create(&object.node.to_value()))?;
        cluster.follow(
            job,
            Patience { timeout: arguments.timeout, with_obstacle: Some(SECONDS_WITH_OBSTACLE) },
            &|_| (),
        )
    };
    let result = attempt();
    cluster.kubectl.clean_up(remove);
    let Run { ending, log } = result?;
    show(&log, &cluster.kubectl.terminal);
    match ending {
        Ending::DidNotStart(cause) => bail!("the Job cannot start: {cause}"),
        Ending::Failed(cause) => bail!("the dry run did not get to its end: {cause}"),
        Ending::Succeeded if !log.iter().any(|line| line.starts_with("== ")) => {
            bail!("the Job has run, but its log cannot be read")
        }
        Ending::Succeeded if log.iter().any(|line| line.starts_with("error: ")) => {
            bail!("at an uninstall this Job would fail")
        }
        Ending::Succeeded => Ok(()),
    }
}

/// Leaves out the log's progress, and its advice for a real uninstall.
fn show(log: &[String], terminal: &Terminal<'_>) {
    for section in log.chunk_by(|_, next| !next.starts_with("== ")) {
        let title = section[0].strip_prefix("== ");
        let is_worth_showing = |line: &str| {
            ["error: ", "warning: ", "the owner, "].iter().any(|start| line.starts_with(start))
                || line.ends_with(" is not installed")
        };
        let line_for = |line: &String| match Foreseen::of(line) {
            Some(Foreseen::Skip(reason)) => Some(format!("as things stand, the teardown would be skipped: {reason}")),
            Some(Foreseen::Object { verb, kind, path }) => {
                Some(format!("{verb:<9}{kind} {}", path.trim_start_matches('/')))
            }
            None => is_worth_showing(line).then(|| line.clone()),
        };
        let mut lines: Vec<String> = section.iter().filter_map(line_for).collect();
        // A step's title starts with its number, and a guard's does not.
        if let Some(step) = title.filter(|title| title.starts_with(|c: char| c.is_ascii_digit())) {
            terminal.say(format!("  {step}"));
            lines.extend(lines.is_empty().then(|| "finds nothing".to_owned()));
            lines.iter_mut().for_each(|line| line.insert_str(0, "  "));
        }
        lines.iter().for_each(|line| terminal.say(format!("  {}", words::one_line(line))));
    }
}
