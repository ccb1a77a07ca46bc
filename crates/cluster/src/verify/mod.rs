//! The `verify` command: a real install and uninstall, and what they did to the cluster.

mod batch;
mod chart_under_test;
mod compare;
mod failed_install;
mod history;
mod namespace;
mod noise;
mod options;
mod outlook;
mod passing_names;
mod readiness;
mod release;
mod removal;
mod rendered_chart;
mod report;
mod snapshotter;
mod stage;
mod stages;
mod steps;
mod targets;
mod trial;

use anyhow::{Context, Result};
use chart::Install;
pub use chart_under_test::ChartUnderTest;
use kube::helm::HELM_TIMEOUT;
pub use options::VerifyOptions;

use self::{
    namespace::TestNamespace, noise::IgnoreList, release::TestRelease, rendered_chart::RenderedChart,
    snapshotter::Snapshotter, trial::Trial,
};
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
    let mut namespace = TestNamespace::plan(&cluster, namespace)?;
    let render = |release: &str| chart.rendered(Install { release, namespace: &namespace.name, set: &[] });
    // Under a new name, no step can select a live release's objects, and nothing that an earlier run has left can hide
    // what this run leaves.
    let mut name = options.release.map_or_else(|| random("trial"), |given| Ok(given.to_owned()))?;
    let mut rendered = render(&name);
    // Some charts insist on how that name begins, too.
    if let Some(usual) = chart.names.release.filter(|_| options.release.is_none() && rendered.is_err()) {
        name = random(format!("{usual:.40}").replace('.', "-").trim_end_matches('-'))?;
        rendered = render(&name);
    }
    let rendered = rendered.unwrap_or_else(|_| {
        observer.warn("`helm template` fails on the chart, so the run knows neither its CRDs nor its namespaces");
        RenderedChart::unknown()
    });
    if rendered.own_namespaces.contains(&namespace.name) {
        namespace.rendered_by = Some(&name);
    }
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
        rendered: &rendered,
        namespace: &namespace,
        release: &release,
        snapshotter: &snapshotter,
    }
    .run()
}
