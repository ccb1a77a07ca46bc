//! The `leftovers` command: what earlier uninstalls have left, and what is stuck. It only reads.

mod commands;
mod dead_services;
mod generated;
mod helm_charts;
mod orphans;
mod releases;
mod report;
mod stuck;
mod wedged;

use std::collections::HashMap;

use anyhow::{Result, bail};

use self::{commands::Commands, releases::Releases};
use crate::{
    client::{Cluster, ConnectOptions, unless},
    events::{Observer, RunEvent},
    key::Key,
    model::{Graph, HelmRelease, ReleaseRecord, Snapshot, is_fleeting},
    report::{Entry, Report},
};

pub struct LeftoversOptions<'a> {
    pub connect: ConnectOptions<'a>,
    /// The default is the context's.
    pub namespace: Option<&'a str>,
    pub all_namespaces: bool,
}

struct Finding {
    entry: Entry,
    /// `None` if ending the findings before this one ends it too.
    command: Option<String>,
}

impl Finding {
    fn new(key: &Key, reason: impl Into<String>, command: impl Into<Option<String>>) -> Self {
        Self { entry: Entry::new(key, reason), command: command.into() }
    }
}

/// What every search draws on.
struct Survey<'a> {
    cluster: &'a Cluster<'a>,
    graph: &'a Graph<'a>,
    /// Empty for all namespaces.
    namespace: &'a str,
    releases: Releases<'a>,
    helm_releases: HashMap<Key, HelmRelease>,
    commands: Commands<'a>,
}

impl Survey<'_> {
    /// Whether the user has asked about any of these namespaces. A cluster-scoped object counts for the namespace of
    /// its release or its Service.
    fn covers<'n>(&self, namespaces: impl IntoIterator<Item = &'n str>) -> bool {
        self.namespace.is_empty() || namespaces.into_iter().any(|namespace| namespace == self.namespace)
    }
}

pub fn find(options: &LeftoversOptions<'_>, observer: &dyn Observer) -> Result<Report> {
    let cluster = Cluster::connect(options.connect, observer)?;
    let namespace = if options.all_namespaces { "" } else { options.namespace.unwrap_or(&cluster.session.namespace) };
    let mut snapshot =
        Snapshot::take(&cluster, &is_fleeting, &Vec::from_iter(Some(namespace).filter(|it| !it.is_empty())))?;
    let records = format!("{}s", ReleaseRecord::storage_kind()?.to_lowercase());
    if !snapshot.has_listed(&records, namespace) {
        let cause = snapshot.unlisted.get(&records).map_or("", String::as_str);
        bail!("there is no telling which releases exist, since Helm's records cannot be listed: {cause}");
    }
    let key = Key::namespace(namespace);
    if !namespace.is_empty() && !snapshot.covers(&key) {
        snapshot.add(unless(cluster.find([&key]), |status| status.is_forbidden())?.unwrap_or_default().into_values());
    }

    let graph = Graph::new(&snapshot);
    if !namespace.is_empty() && graph.lacks(&key) {
        observer.warn(&format!("{key} does not exist, so only what it has left elsewhere can show"));
    }
    let survey = Survey {
        cluster: &cluster,
        graph: &graph,
        namespace,
        releases: Releases::new(&cluster, &graph, records),
        helm_releases: HelmRelease::all(&cluster, &graph)?.into_iter().map(|it| (it.key.clone(), it)).collect(),
        commands: Commands::new(&cluster, &graph)?,
    };
    let unavailable = dead_services::api_services(&survey)?;
    let mut left = dead_services::left(&survey, &unavailable);
    left.extend(generated::left(&survey)?);
    left.extend(helm_charts::left(&survey));
    left.extend(orphans::left(&survey)?);
    let stuck = stuck::find(&survey, &unavailable)?;
    observer.notify(RunEvent::Connected { cluster: &cluster.session.title() });
    Ok(report::of(left, &stuck, &survey))
}
