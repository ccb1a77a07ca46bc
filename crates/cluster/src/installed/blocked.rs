//! What would keep a hook, or Helm itself, from running.

use std::collections::HashSet;

use anyhow::Result;
use kube::{
    Object,
    helm::{BEFORE_CREATION, Event},
};
use lint::{Finding, Severity, model::HookRun, rules};
use serde_json::json;
use yaml::Tree;

use super::release::{HookSet, Release};
use crate::{
    client::Cluster,
    key::Key,
    model::{Graph, Webhook},
    report::Entry,
};

/// Helm deletes nothing unless it can look up the type of every object.
pub fn in_manifest(release: &Release<'_>, graph: &Graph<'_>) -> Vec<Entry> {
    let unserved = release.deletable.iter().filter(|_| !release.record.is_uninstalled()).filter_map(|object| {
        let version = object.node.get("apiVersion").str();
        let reason = || format!("Helm fails, since the cluster no longer serves this kind in {version}");
        (!graph.snapshot.discovery.serves(version, object.kind)).then(|| Entry::new(&release.key_of(object), reason()))
    });
    unserved.collect()
}

pub fn in_hooks(
    hooks: &HookSet<'_>,
    release: &Release<'_>,
    graph: &Graph<'_>,
    cluster: &Cluster<'_>,
) -> Result<Vec<Entry>> {
    let made: Vec<_> = Event::BOTH.iter().flat_map(|event| hooks.made_at(*event)).collect();
    if made.is_empty() {
        return Ok(Vec::new());
    }
    let mut entries = lint_errors(hooks, release, graph)?;
    let made_keys: HashSet<Key> = made.iter().map(|(object, _)| release.key_of(object)).collect();
    for (object, hook) in &made {
        let key = release.key_of(object);
        let namespace = Key::namespace(&key.namespace);
        let is_lost = graph.lacks(&namespace) || graph.find(&namespace).is_some_and(|it| it.is_terminating());
        if !key.namespace.is_empty() && is_lost && !made_keys.contains(&namespace) {
            entries
                .push(Entry::new(&key, format!("this hook cannot be created: {namespace} is gone or being deleted")));
        } else if !hook.has_policy(BEFORE_CREATION) && !object.is_generated() && graph.find(&key).is_some() {
            entries
                .push(Entry::new(&key, "it exists, and its delete policy lacks before-hook-creation, so Helm 3 fails"));
        }
    }
    let webhooks = Webhook::all(cluster, graph)?;
    for run in Event::BOTH.iter().flat_map(|event| hooks.runs(*event)) {
        let needs = run.dependencies.iter().filter(|need| need.kind != "PriorityClass");
        let mut needs = needs.map(|need| Key::new("", need.kind, &run.namespace, need.name.str()));
        let missing = needs.find(|key| graph.lacks(key) && !made_keys.contains(key));
        let cause =
            missing.map(|key| format!("{key} does not exist")).or_else(|| refusal_of(run, &webhooks, release, graph));
        entries
            .extend(cause.map(|cause| Entry::new(&release.key_of(&run.job), format!("its pod cannot start: {cause}"))));
    }
    entries.dedup();
    Ok(entries)
}

fn refusal_of(run: &HookRun<'_>, webhooks: &[Webhook], release: &Release<'_>, graph: &Graph<'_>) -> Option<String> {
    let pods = graph.snapshot.discovery.find("", "Pod")?;
    let goes_first = |webhook: &Webhook| {
        run.event == Event::PostDelete && release.deletable.iter().any(|it| release.key_of(it) == webhook.configuration)
    };
    let refuses = |webhook: &&Webhook| webhook.refuses("CREATE", (pods, &run.namespace), &run.labels(), graph);
    let webhook = webhooks.iter().filter(refuses).find(|webhook| !goes_first(webhook))?;
    Some(format!("the webhook {} must admit it, but {}", webhook.name(), webhook.outage.as_ref()?))
}

/// The linter's errors, given the labels that the release's namespace really has.
fn lint_errors(hooks: &HookSet<'_>, release: &Release<'_>, graph: &Graph<'_>) -> Result<Vec<Entry>> {
    let key = Key::namespace(&release.name.namespace);
    let namespace = graph.find(&key).filter(|_| !release.ordinary().any(|it| release.key_of(it) == key)).map(|live| {
        let metadata =
            json!({"name": key.name, "labels": live.labels, "annotations": {"helm.sh/resource-policy": "keep"}});
        Tree::parse("<namespace>", json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}).to_string())
    });
    let namespace = namespace.transpose()?;
    let mut objects: Vec<Object<'_>> = release.ordinary().chain(&hooks.hooks).copied().collect();
    objects.extend(kube::objects(namespace.as_slice())?);

    // The linter knows only the record's accounts. For the others, the cluster is asked.
    let is_about_other_account = |finding: &Finding<'_>| {
        let mut accounts =
            hooks.model.runs.iter().filter(|run| run.has_undefined_account()).filter_map(HookRun::account);
        accounts.any(|account| finding.primary.place.identity() == lint::Place::from(account.name).identity())
    };
    let is_hook = |object: &Object<'_>| hooks.hooks.iter().any(|hook| hook.node == object.node);
    let mut findings = lint::lint(&objects, release.settings()).findings;
    findings.retain(|finding| {
        finding.severity == Severity::Error
            && finding.rule.name != rules::STALE_HOOK.name
            && (is_hook(&finding.object) || std::ptr::eq(hooks, &release.stored))
            && !is_about_other_account(finding)
    });
    let entry =
        |it: &Finding<'_>| Entry::new(&release.key_of(&it.object), format!("{} [{}]", it.message, it.rule.name));
    Ok(findings.iter().map(entry).collect())
}
