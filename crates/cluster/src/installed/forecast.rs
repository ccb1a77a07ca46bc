//! What an uninstall would delete, lose, leave and run into.

use std::collections::BTreeSet;

use anyhow::Result;
use kube::helm::Event;
use yaml::words::listed;

use super::{
    blocked, flux, left, losses, operators,
    release::{HookSet, Release},
    simulation::{Remover, Simulation},
    targets::TargetFinder,
};
use crate::{
    client::Cluster,
    key::Key,
    model::{Edge, Graph, LiveObject, Snapshot, is_fleeting},
    report::Entry,
};

pub struct Deletion {
    pub uid: String,
    pub remover: Remover,
    /// The edge, and the position of the deletion that it comes from.
    pub cause: Option<(Edge, usize)>,
    /// Why it is not the release's to delete.
    pub loss: Option<String>,
}

pub struct Forecast {
    pub snapshot: Snapshot,
    /// In the order in which they happen.
    pub deletions: Vec<Deletion>,
    pub left: Vec<Entry>,
    pub blocked: Vec<Entry>,
    /// Those of `blocked` that keep the config's hooks from running.
    pub config_faults: Vec<Entry>,
    /// The hooks that may do more than is known.
    pub unread: Vec<Entry>,
    /// The Namespaces and CRDs that go, and whose content could not be listed.
    pub unseen: Vec<Entry>,
    /// The HelmRelease that manages the release, in words.
    pub flux_owner: Option<String>,
}

impl Forecast {
    pub fn new(release: &Release<'_>, cluster: &Cluster<'_>) -> Result<Self> {
        let mut snapshot = snapshot_for(release, cluster)?;
        let mut finder = TargetFinder { cluster, release, snapshot: &mut snapshot };
        let mut of =
            |hooks: &HookSet<'_>, event| hooks.runs(event).map(|run| finder.of(run)).collect::<Result<Vec<_>>>();
        let (added_pre, stored_pre) = (of(&release.added, Event::PreDelete)?, of(&release.stored, Event::PreDelete)?);
        let (stored_post, added_post) =
            (of(&release.stored, Event::PostDelete)?, of(&release.added, Event::PostDelete)?);

        let graph = Graph::new(&snapshot);
        let mut uninstall = Simulation::new(release, &graph, cluster);
        uninstall.run_hooks(&added_pre)?;
        uninstall.replace_hook_objects(Event::PreDelete);
        uninstall.run_hooks(&stored_pre)?;
        uninstall.delete_manifest();
        uninstall.replace_hook_objects(Event::PostDelete);
        uninstall.run_hooks(&stored_post)?;
        uninstall.run_hooks(&added_post)?;
        uninstall.delete_records();
        let Simulation { cascade, removers, sanctions, freed, mut blocked, .. } = uninstall;

        let deletions: Vec<Deletion> = (cascade.casualties.iter().zip(removers))
            .zip(losses::judge(release, &graph, &cascade, &sanctions))
            .map(|((it, remover), loss)| Deletion { uid: it.object.uid.clone(), remover, cause: it.cause, loss })
            .collect();
        let config_faults = blocked::in_hooks(&release.added, release, &graph, cluster)?;
        blocked.extend(config_faults.iter().cloned());
        blocked.extend(blocked::in_hooks(&release.stored, release, &graph, cluster)?);
        blocked.extend(blocked::in_manifest(release, &graph));
        blocked.extend(operators::stranded(release, &graph, &deletions, &freed));
        let hooks = [added_pre, stored_pre, stored_post, added_post].into_iter().flatten();
        let unread = hooks.filter(|it| !it.unread.is_empty()).map(|it| Entry::new(&it.hook, it.unread.join("; ")));
        let unseen = cascade.casualties.iter().filter(|it| it.object.key.cascades()).filter_map(|it| {
            let types = snapshot.unlisted_within(&it.object.key);
            (!types.is_empty()).then(|| Entry::new(&it.object.key, format!("cannot list {}", listed(&types))))
        });
        Ok(Self {
            left: left::find(release, &graph, &cascade),
            unread: BTreeSet::from_iter(unread).into_iter().collect(),
            unseen: unseen.collect(),
            flux_owner: flux::owner(release, &graph, cluster)?,
            deletions,
            blocked,
            config_faults,
            snapshot,
        })
    }

    pub fn object(&self, deletion: &Deletion) -> &LiveObject {
        &self.snapshot.objects[&deletion.uid]
    }

    pub fn lost(&self) -> impl Iterator<Item = &Deletion> {
        self.deletions.iter().filter(|deletion| deletion.loss.is_some())
    }
}

/// A snapshot that holds each of the record's objects, even one whose type the user may only `get`.
fn snapshot_for(release: &Release<'_>, cluster: &Cluster<'_>) -> Result<Snapshot> {
    let keys: Vec<Key> = release.objects().map(|object| release.key_of(object)).collect();
    let namespaces = keys.iter().map(|key| if key.is_namespace() { &key.name } else { &key.namespace });
    let mut namespaces: BTreeSet<&str> = namespaces.chain([&release.stored_as.namespace]).map(String::as_str).collect();
    namespaces.remove("");
    let mut snapshot = Snapshot::take(cluster, &is_fleeting, &Vec::from_iter(namespaces))?;
    // What is not deleted need not be seen.
    let deletable: Vec<Key> = release.deletable.iter().map(|object| release.key_of(object)).collect();
    let unseen = cluster.find(deletable.iter().filter(|key| !snapshot.covers(key)))?;
    snapshot.add(unseen.into_values());
    Ok(snapshot)
}
