//! The `verify` command: a real install and uninstall, and what they did to the cluster.

mod chart;
mod compare;
mod hooks;
mod namespace;
mod noise;
mod observer;
mod release;
mod removal;
mod report;
mod seen;
mod snapshot;
mod steps;
mod targets;
mod trial;

use ::chart::Install;
use anyhow::{Context, Result, bail};
use generate::HELM_TIMEOUT;

use self::{chart::Chart, namespace::Namespace, noise::Ignored, observer::Observer, release::Release, trial::Trial};
use super::{
    Host, args,
    cluster::{Cluster, Kubectl},
    helm,
};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Install,
    Exercise,
    Uninstall,
}

impl Stage {
    fn name(self) -> &'static str {
        match self {
            Self::Install => "install",
            Self::Exercise => "exercise",
            Self::Uninstall => "uninstall",
        }
    }
}

pub fn run(arguments: &args::Verify, host: &dyn Host) -> Result<u8> {
    let named: Vec<&String> = arguments.cluster.kubeconfig.iter().chain(&arguments.cluster.context).collect();
    // An empty one is what an unset variable gives, and kubectl would take the current cluster.
    if named.is_empty() || named.iter().any(|name| name.is_empty()) {
        bail!("`verify` installs the chart and runs its hooks, so name a test cluster with --kubeconfig or --context");
    }
    let chart = Chart::read(host, arguments)?;
    if !host.can_run(&helm::program(host)) {
        bail!("cannot run `{}`; is Helm installed, and on the PATH?", helm::program(host));
    }
    let cluster = Cluster::new(Kubectl::connect(host, &arguments.cluster)?)?;
    let random = |prefix: &str| namespace::random_name(&cluster, prefix).context("cannot create a namespace");
    // Some charts insist on how their namespace's name begins.
    let prefix = chart.namespace.as_deref().unwrap_or("verify");
    let namespace = Namespace::plan(&cluster, arguments.release.namespace.clone().map_or_else(|| random(prefix), Ok)?)?;
    // Under a new name, nothing that an earlier run has left can hide what this one leaves.
    let name = chart.release.clone().map_or_else(|| random("trial"), Ok)?;
    chart.warn_if_stale(Install { release: &name, namespace: &namespace.name, set: &[] }, &cluster.kubectl.terminal);

    let timeout = arguments.timeout.unwrap_or(HELM_TIMEOUT);
    let release = Release { cluster: &cluster, name: &name, namespace: &namespace.name, timeout };
    let ignored = Ignored::new(&arguments.ignore);
    let observer = Observer::new(&cluster.kubectl, &ignored);
    host.catch_interrupts();
    Trial { arguments, chart: &chart, namespace: &namespace, release: &release, observer: &observer }.run()
}
