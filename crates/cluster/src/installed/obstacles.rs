//! What would keep a hook, or Helm itself, from running.

use std::collections::HashSet;

use anyhow::Result;
use kube::{
    Object,
    helm::{BEFORE_CREATION, Event},
};
use lint::{Finding, Place, Severity, model::HookRun, rules};
use serde_json::json;
use yaml::Tree;

use super::{
    forecast::Deletion,
    release::{HookSet, Release},
    simulation::Deleter,
};
use crate::{
    key::Key,
    model::{Graph, Webhook},
    report::Entry,
};

pub struct Obstacles<'a> {
    pub release: &'a Release<'a>,
    pub graph: &'a Graph<'a>,
    pub webhooks: &'a [Webhook],
    pub deletions: &'a [Deletion],
}

impl Obstacles<'_> {
    pub fn to_helm(&self) -> Vec<Entry> {
        let Self { release, graph, .. } = *self;
        if release.record.is_uninstalled() {
            return Vec::new();
        }
        let (mut entries, mut webhooks) = (Vec::new(), self.dead_webhooks_outlasting(|_| true));
        for object in &release.deletable {
            let (key, version) = (release.key_of(object), object.node.get("apiVersion").str());
            // Helm deletes nothing unless it can look up the type of every object.
            if !graph.snapshot.discovery.serves(version, object.kind) {
                entries.push(Entry::new(
                    &key,
                    format!("Helm fails, since the cluster no longer serves this kind in {version}"),
                ));
            } else if let Some(live) = graph.find(&key) {
                let refuses =
                    |it: &mut &Webhook| it.refuses("DELETE", (&live.served, &key.namespace), &live.labels, graph);
                entries.extend(
                    webhooks
                        .extract_if(.., refuses)
                        .map(|it| Entry::new(&key, format!("Helm cannot delete it: {}", it.refusal()))),
                );
            }
        }
        entries
    }

    /// The dead webhooks that none of these deleters removes.
    fn dead_webhooks_outlasting(&self, is_earlier: impl Fn(&Deleter) -> bool) -> Vec<&Webhook> {
        let earlier = self.deletions.iter().filter(|deletion| is_earlier(&deletion.deleter));
        let removed: HashSet<&Key> = earlier.map(|deletion| &self.graph.snapshot.objects[&deletion.uid].key).collect();
        self.webhooks.iter().filter(|it| it.outage.is_some() && !removed.contains(&it.configuration)).collect()
    }

    pub fn to_hooks(&self, hooks: &HookSet<'_>) -> Result<Vec<Entry>> {
        let Self { release, graph, .. } = *self;
        let made: Vec<_> = Event::BOTH.iter().flat_map(|event| hooks.made_at(*event)).collect();
        if made.is_empty() {
            return Ok(Vec::new());
        }
        let mut entries = self.lint_errors(hooks)?;
        let made_keys: HashSet<Key> = made.iter().map(|(object, _)| release.key_of(object)).collect();
        for (object, hook) in &made {
            let key = release.key_of(object);
            let namespace = Key::namespace(&key.namespace);
            let is_lost = graph.lacks(&namespace) || graph.find(&namespace).is_some_and(|it| it.is_terminating());
            if !key.namespace.is_empty() && is_lost && !made_keys.contains(&namespace) {
                entries.push(Entry::new(
                    &key,
                    format!("this hook cannot be created: {namespace} is gone or being deleted"),
                ));
            } else if !hook.has_policy(BEFORE_CREATION) && !object.is_generated() && graph.find(&key).is_some() {
                entries.push(Entry::new(
                    &key,
                    "it exists, and its delete policy lacks before-hook-creation, so Helm 3 fails",
                ));
            }
        }
        for run in Event::BOTH.iter().flat_map(|event| hooks.runs(*event)) {
            let needs = run.dependencies.iter().filter(|need| need.is_in_core_group());
            let mut needs = needs.map(|need| Key::new("", need.kind, &run.namespace, need.name.str()));
            let missing = needs.find(|key| graph.lacks(key) && !made_keys.contains(key));
            if let Some(cause) = missing.map(|key| format!("{key} does not exist")).or_else(|| self.refusal_of_pod(run))
            {
                entries.push(Entry::new(&release.key_of(&run.job), format!("its pod cannot start: {cause}")));
            }
        }
        entries.dedup();
        Ok(entries)
    }

    fn refusal_of_pod(&self, run: &HookRun<'_>) -> Option<String> {
        let (pods, job) = (self.graph.snapshot.discovery.find("", "Pod")?, self.release.key_of(&run.job));
        let is_earlier = |deleter: &Deleter| match deleter {
            Deleter::Hook(_, hook) if *hook == job => false,
            other => other.is_before_helm() || (run.event == Event::PostDelete && *other == Deleter::Helm),
        };
        let mut webhooks = self.dead_webhooks_outlasting(is_earlier).into_iter();
        webhooks
            .find(|it| it.refuses("CREATE", (pods, &run.namespace), &run.labels(), self.graph))
            .map(Webhook::refusal)
    }

    /// The linter's errors, given the labels that the release's namespace really has.
    fn lint_errors(&self, hooks: &HookSet<'_>) -> Result<Vec<Entry>> {
        let (release, namespace) = (self.release, self.namespace_as_manifest()?);
        let mut objects: Vec<Object<'_>> = release.ordinary().chain(&hooks.hooks).copied().collect();
        objects.extend(kube::objects(namespace.as_slice())?);

        // The linter knows only the record's accounts. For the others, the cluster is asked.
        let is_about_other_account = |finding: &Finding<'_>| {
            let mut accounts =
                hooks.model.runs.iter().filter(|run| run.has_undefined_account()).filter_map(HookRun::account);
            accounts.any(|account| finding.primary.place.identity() == Place::from(account.name).identity())
        };
        let is_about_hook = |finding: &Finding<'_>| hooks.hooks.iter().any(|hook| hook.node == finding.object.node);
        let mut findings = lint::lint(&objects, release.settings()).findings;
        findings.retain(|finding| {
            finding.severity == Severity::Error
                && finding.rule.name != rules::STALE_HOOK.name
                && is_about_hook(finding)
                && !is_about_other_account(finding)
        });
        let entry =
            |it: &Finding<'_>| Entry::new(&release.key_of(&it.object), format!("{} [{}]", it.message, it.rule.name));
        Ok(findings.iter().map(entry).collect())
    }

    /// `None` if the record has the Namespace itself.
    fn namespace_as_manifest(&self) -> Result<Option<Tree>> {
        let key = Key::namespace(&self.release.name.namespace);
        let is_stored = self.release.ordinary().any(|object| self.release.key_of(object) == key);
        let Some(live) = self.graph.find(&key).filter(|_| !is_stored) else { return Ok(None) };
        let metadata =
            json!({"name": key.name, "labels": live.labels, "annotations": {"helm.sh/resource-policy": "keep"}});
        let manifest = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata});
        Ok(Some(Tree::parse("<namespace>", manifest.to_string())?))
    }
}
