//! The commands on an installed release: `plan --installed` and `uninstall`.

use std::path::Path;

use anyhow::Result;
use cluster::{
    installed::{self, ReleaseOptions},
    uninstall::{self, UninstallOptions, UninstallOutcome},
};
use kube::{Duration, Object};
use spec::config::Overrides;
use yaml::emit;

use crate::cli::{
    args::{ClusterArgs, PlanArgs, TextOrJson, UninstallArgs},
    helm,
    host::{Host, Stream},
    inputs, output,
    terminal::{self, Terminal},
};

/// What both commands are told.
struct Subject<'a> {
    release: &'a str,
    namespace: Option<&'a str>,
    config: Option<&'a Path>,
    cluster: &'a ClusterArgs,
    timeout: Option<Duration>,
}

impl Subject<'_> {
    /// Reads the config, before `work` reaches any cluster.
    fn with_options<T>(&self, host: &dyn Host, work: impl FnOnce(ReleaseOptions<'_>) -> Result<T>) -> Result<T> {
        let Self { release, namespace, timeout, .. } = *self;
        Overrides { release: Some(release), namespace }.check_named(["RELEASE", "--namespace"])?;
        let file = self.config.map(|path| inputs::read_named_tree(host, path)).transpose()?;
        let config = file.as_ref().map(chart::config_faults::teardown_in).transpose()?;
        let generate = config.as_ref().map(|config| {
            move |objects: &[Object<'_>], names: Overrides<'_>| {
                let (hooks, warnings) = krm::hooks_of(config, objects, names)?;
                warnings.iter().for_each(|warning| host.print_error(&warning.to_string()));
                Ok(hooks)
            }
        });
        let config = generate.as_ref().map(|generate| generate as _);
        work(ReleaseOptions { connect: self.cluster.connect_options(), release, namespace, config, timeout })
    }
}

pub fn plan(release: &str, arguments: &PlanArgs, host: &dyn Host) -> Result<u8> {
    let (namespace, config) = (arguments.subjects.release.namespace.as_deref(), arguments.config.as_deref());
    let subject = Subject { release, namespace, config, cluster: &arguments.cluster, timeout: arguments.timeout };
    let is_json = matches!(arguments.format, TextOrJson::Json);
    let mut terminal = Terminal::new(host, if is_json { Stream::Error } else { Stream::Output }, &arguments.cluster);
    terminal.shows_forecast = !is_json;
    let report = match subject.with_options(host, |options| installed::plan(&options, arguments.live, &terminal)) {
        Err(error) if error.is::<cluster::Interrupted>() => return Ok(terminal::INTERRUPTED),
        report => report?,
    };
    if is_json {
        output::print(host, &(emit::json(&report.json) + "\n"))?;
    }
    Ok(report.has_findings.into())
}

pub fn uninstall(arguments: &UninstallArgs, host: &dyn Host) -> Result<u8> {
    let (release, namespace, config) =
        (&arguments.release, arguments.namespace.as_deref(), arguments.config.as_deref());
    let subject = Subject { release, namespace, config, cluster: &arguments.cluster, timeout: arguments.timeout };
    let terminal = Terminal::new(host, Stream::Output, &arguments.cluster);
    let outcome = subject.with_options(host, |subject| {
        let (helm, assume_yes, allow_loss) = (&helm::program(host), arguments.yes, arguments.allow_loss);
        uninstall::run(&UninstallOptions { subject, helm, assume_yes, allow_loss }, &terminal)
    });
    Ok(match outcome? {
        UninstallOutcome::Declined => terminal.declined(),
        UninstallOutcome::Stopped(error) => terminal.stopped(&error, "uninstall"),
        UninstallOutcome::StuckWithoutRecord(error) => terminal.fail(
            &error,
            "Helm's record has gone with its namespace. `krm-teardown leftovers` says what holds the rest.",
        ),
        UninstallOutcome::Finished(report) => {
            report.lines().for_each(|line| terminal.say(line));
            0
        }
    })
}
