//! `plan --live`.

use anyhow::Result;
use cluster::live::{self, LivePlanOptions, LivePlanOutcome};
use kube::Object;

use crate::cli::{
    args,
    host::{Host, Stream},
    terminal::{self, Terminal},
};

pub fn run(objects: &[Object<'_>], arguments: &args::PlanArgs, host: &dyn Host) -> Result<u8> {
    let options = LivePlanOptions {
        connect: arguments.cluster.connect_options(),
        namespace: arguments.subjects.release.namespace.as_deref(),
        timeout: arguments.timeout,
    };
    let terminal = Terminal::new(host, Stream::Output, &arguments.cluster);
    let outcome = match live::run(objects, &options, &terminal) {
        Err(error) if error.is::<cluster::Interrupted>() => return Ok(terminal::INTERRUPTED),
        outcome => outcome?,
    };
    terminal.say("Nothing was changed.");
    Ok(match outcome {
        LivePlanOutcome::Complete => 0,
        LivePlanOutcome::JobFailed => 1,
        LivePlanOutcome::JobOutdated => 2,
    })
}
