//! The `destroy` command: an uninstall for appliers that have none.

mod execution;
mod hooks;
mod input;
mod install_markers;
mod leftovers;
mod objects;
mod overview;
mod plan;
mod preflight;
mod record;

use anyhow::{Context, Result, bail};
use lint::{Settings, model::Model};
use spec::config::teardown::AppliedBy;

use self::plan::Plan;
use super::{
    Host, Stream, args,
    cluster::{self, Cluster, INTERRUPTED, Interrupted, Kubectl},
};

pub fn run(arguments: &args::Destroy, host: &dyn Host) -> Result<u8> {
    let trees = input::read(arguments, host)?;
    let written = kube::objects(&trees)?;
    input::check(&written, arguments, host)?;

    let cluster = Cluster::new(Kubectl::connect(host, &arguments.cluster)?)?;
    let given = arguments.release.namespace.as_deref();
    let namespace = given.or(cluster::generated_namespace(&written)).unwrap_or(&cluster.kubectl.namespace);
    let sent = [cluster::as_sent(&written, &cluster, namespace)?];
    let settings = Settings { namespace: Some(namespace), applied_by: Some(AppliedBy::Helm), ..Settings::default() };
    let model = Model::new(&kube::objects(&sent)?, settings);
    let plan = Plan::new(&model, &cluster, &arguments.command).context("nothing was deleted")?;
    overview::show(&plan, &cluster);
    if !arguments.command.is_empty() {
        preflight::warn_of_other_namespace(&written, namespace, &cluster)?;
    }
    preflight::check(&plan, &cluster, !arguments.yes).context("nothing was deleted")?;
    if !arguments.yes && !is_confirmed(&cluster.kubectl, host)? {
        host.print_error("Nothing was deleted.\n");
        return Ok(1);
    }

    host.catch_interrupts();
    let result = execution::carry_out(&plan, &cluster, arguments);
    cluster.kubectl.terminal.clear();
    Ok(result.map_or_else(
        |error| {
            super::report(host, &error);
            host.print_error("The teardown has not finished. Mend the cause, and run `destroy` again to finish it.\n");
            if error.is::<Interrupted>() { INTERRUPTED } else { 1 }
        },
        |()| 0,
    ))
}

fn is_confirmed(kubectl: &Kubectl<'_>, host: &dyn Host) -> Result<bool> {
    const ADVICE: &str =
        "nothing was deleted: there is no terminal to ask on. To go on without being asked, pass --yes";
    if ![Stream::Input, Stream::Output, Stream::Error].into_iter().any(|stream| host.is_terminal(stream)) {
        bail!(ADVICE);
    }
    kubectl.terminal.confirms(&format!("Do this in {}?", kubectl.title())).context(ADVICE)
}
