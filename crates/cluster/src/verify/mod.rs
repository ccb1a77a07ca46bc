//! The `verify` command: a real install and uninstall, and what they did to the cluster.

mod chart_under_test;
mod compare;
mod namespace;
mod noise;
mod options;
mod release;
mod removal;
mod report;
mod snapshotter;
mod stage;
mod steps;
mod targets;
mod trial;

use anyhow::{Context, Result};
use chart::Install;
pub use chart_under_test::ChartUnderTest;
use kube::helm::HELM_TIMEOUT;
pub use options::VerifyOptions;

use self::{namespace::TestNamespace, noise::IgnoreList, release::TestRelease, snapshotter::Snapshotter, trial::Trial};
use crate::{
    client::{Cluster, Helm, expect_helm},
    events::Observer,
    report::Report,
};

/// Installs the chart in a new namespace, uninstalls it, and compares the cluster with how it was before.
pub fn run(chart: &ChartUnderTest<'_>, options: &VerifyOptions<'_>, observer: &dyn Observer) -> Result<Report> {
    let definitions = chart.definitions()?;
    expect_helm(options.helm)?;
    let cluster = Cluster::connect(options.connect, observer)?;
    let random = |prefix: &str| namespace::random_name(&cluster, prefix).context("cannot create a namespace");
    let namespace = match options.namespace {
        Some(name) => name.to_owned(),
        // Some charts insist on how their namespace's name begins.
        None => random(chart.names.namespace.unwrap_or("verify"))?,
    };
    let namespace = TestNamespace::plan(&cluster, namespace)?;
    let name = match chart.names.release {
        Some(name) => name.to_owned(),
        // Under a new name, nothing that an earlier run has left can hide what this run leaves.
        None => random("trial")?,
    };
    chart.warn_if_stale(Install { release: &name, namespace: &namespace.name, set: &[] }, observer);

    let timeout = options.timeout.unwrap_or(HELM_TIMEOUT);
    let release = TestRelease {
        helm: Helm { cluster: &cluster, program: options.helm, release: &name, namespace: &namespace.name, timeout },
    };
    let ignored = IgnoreList::new(options.ignore);
    let snapshotter = Snapshotter { cluster: &cluster, ignored: &ignored };
    observer.catch_interrupts();
    Trial {
        options,
        chart,
        definitions: &definitions,
        namespace: &namespace,
        release: &release,
        snapshotter: &snapshotter,
    }
    .run()
}
