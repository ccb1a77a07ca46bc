//! What an uninstall would delete, lose, leave and run into.

use std::collections::{BTreeSet, HashSet};

use anyhow::Result;
use kube::helm::Event;
use yaml::words::listed;

use super::{
    flux, left, losses,
    obstacles::Obstacles,
    operators,
    release::Release,
    simulation::{Deleter, Simulation},
    targets::TargetFinder,
};
use crate::{
    client::Cluster,
    key::Key,
    model::{Edge, Graph, LiveObject, Snapshot, Webhook, is_fleeting},
    report::Entry,
};

pub struct Deletion {
    pub uid: String,
    pub deleter: Deleter,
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
    /// The uids of the objects whose finalizers a hook removes without a wait.
    pub stripped: HashSet<String>,
    /// The uids of the objects at which a `requireAbsent` step stops.
    pub in_the_way: HashSet<String>,
    /// Those of `blocked` that keep the config's hooks from running.
    pub config_faults: Vec<Entry>,
    /// Those of `blocked` that would make `helm uninstall` fail.
    pub helm_faults: Vec<Entry>,
    /// The hooks that may do more than is known.
    pub unread: Vec<Entry>,
    /// The Namespaces and CRDs that go, and whose content could not be listed. Also the hooks that delete
    /// Namespaces or CRDs which are not known.
    pub unseen: Vec<Entry>,
    /// The HelmRelease that manages the release, in words.
    pub flux_owner: Option<String>,
}

impl Forecast {
    pub fn new(release: &Release<'_>, cluster: &Cluster<'_>) -> Result<Self> {
        let mut snapshot = snapshot_for(release, cluster)?;
        let mut finder = TargetFinder { cluster, release, snapshot: &mut snapshot };
        let added_pre = finder.of_hooks(&release.added, Event::PreDelete)?;
        let stored_pre = finder.of_hooks(&release.stored, Event::PreDelete)?;
        let stored_post = finder.of_hooks(&release.stored, Event::PostDelete)?;
        let added_post = finder.of_hooks(&release.added, Event::PostDelete)?;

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
        let claims_in_use = uninstall.claims_in_use()?;
        let Simulation { cascade, deleters, sanctions, freed, stripped, in_the_way, mut blocked, .. } = uninstall;

        let losses = losses::judge(release, &graph, &cascade, &sanctions, &claims_in_use);
        let deletions: Vec<Deletion> = (cascade.casualties.iter().zip(deleters).zip(losses))
            .map(|((it, deleter), loss)| Deletion { uid: it.object.uid.clone(), deleter, cause: it.cause, loss })
            .collect();
        let webhooks = Webhook::all(cluster, &graph)?;
        let obstacles = Obstacles { release, graph: &graph, webhooks: &webhooks, deletions: &deletions };
        let config_faults = obstacles.to_hooks(&release.added)?;
        let helm_faults = [obstacles.to_hooks(&release.stored)?, obstacles.to_helm()].concat();
        blocked.extend(config_faults.iter().chain(&helm_faults).cloned());
        blocked.extend(operators::stranded(release, &graph, &deletions, &freed));

        let (mut unread, mut unseen) = (BTreeSet::new(), BTreeSet::new());
        for hook in [added_pre, stored_pre, stored_post, added_post].iter().flatten() {
            blocked.extend(hook.failure.iter().map(|failure| Entry::new(&hook.hook, failure)));
            unseen.extend(hook.hidden_cascade.iter().map(|reason| Entry::new(&hook.hook, reason)));
            if !hook.unread.is_empty() {
                unread.insert(Entry::new(&hook.hook, hook.unread.join("; ")));
            }
        }
        for key in cascade.casualties.iter().map(|casualty| &casualty.object.key).filter(|key| key.cascades()) {
            let types = snapshot.unlisted_within(key);
            if !types.is_empty() {
                unseen.insert(Entry::new(key, format!("cannot list {}", listed(&types))));
            }
        }
        Ok(Self {
            left: left::find(release, &graph, &cascade),
            unread: Vec::from_iter(unread),
            unseen: Vec::from_iter(unseen),
            flux_owner: flux::owner(release, &graph, cluster)?,
            deletions,
            stripped,
            in_the_way,
            blocked,
            config_faults,
            helm_faults,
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
