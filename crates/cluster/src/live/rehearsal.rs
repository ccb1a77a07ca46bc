//! A copy of a generated Job in its dry-run mode, with an account that can only read.

use anyhow::Result;
use kube::helm;
use lint::{
    Settings,
    model::{HookRun, InputObject, Model},
};
use serde_json::{Value, json};
use spec::hooks::{
    HOOK_LABEL,
    runtime::{DRY_RUN, JOB_NAME},
    short_hash,
};
use yaml::{Node, Tree, edit};

use crate::key::Key;

const READING_VERBS: [&str; 3] = ["get", "list", "watch"];

pub struct Rehearsal {
    /// In the order of their creation, so the Job is last.
    pub copies: Tree,
}

/// The name is the same on every run, so that a run finds the copies that a killed run left. No real hook has such a
/// name.
fn name_of_copy(original: &InputObject<'_>) -> String {
    format!("krm-teardown-plan-{}", short_hash(&Key::of(original).to_string()))
}

/// A copy without the annotations that would make it a hook, or give it to an applier.
fn copy_of(original: &InputObject<'_>) -> Value {
    let mut copy = original.node.to_value();
    let is_for_a_tool = |key: &str| {
        ["helm.sh/", "argoproj.io/", "config.k8s.io/", "fluxcd.io/", "krm-teardown.dev/"]
            .iter()
            .any(|tool| key.contains(tool))
    };
    let annotations = original.annotations.entries().into_iter().filter(|(key, _)| !is_for_a_tool(key.str()));
    let annotations: Value = annotations.map(|(key, value)| (key.str(), value.to_value())).collect();
    copy["metadata"] =
        json!({"name": name_of_copy(original), "labels": {HOOK_LABEL: "plan"}, "annotations": annotations});
    if let Some(namespace) = original.namespace {
        copy["metadata"]["namespace"] = namespace.into();
    }
    copy
}

impl Rehearsal {
    /// `None` unless the copy is certain to change nothing.
    pub fn of(model: &Model<'_, '_>, runner: &HookRun<'_>) -> Result<Option<Self>> {
        let heeds_dry_run = |container: Node<'_>| container.get("command").strs().any(|word| word.contains(DRY_RUN));
        let containers: Vec<_> = runner.pod.containers().collect();
        if runner.job.kind != "Job" || !matches!(containers[..], [only] if heeds_dry_run(only)) {
            return Ok(None);
        }
        let mut job = copy_of(&model.objects[runner.job_position]);
        let mut copies = Vec::new();
        let account = runner.account().and_then(|need| need.found).map(|(position, _)| &model.objects[position]);
        if let Some(account) = account.filter(|account| account.is_generated()) {
            job["spec"]["template"]["spec"]["serviceAccountName"] = name_of_copy(account).into();
            copies.push(copy_of(account));
            for grant in runner.grants.iter().filter(|grant| grant.is_direct) {
                let Some((role, _)) = grant.role else { continue };
                copies.extend(reading_only(&model.objects[role], &model.objects[grant.binding.0], account));
            }
        }
        let Some(variables) = job.pointer_mut("/spec/template/spec/containers/0/env").and_then(Value::as_array_mut)
        else {
            return Ok(None);
        };
        // The guards look for the markers by the name that the real Job will have.
        variables.retain(|variable| variable["name"] != JOB_NAME && variable["name"] != DRY_RUN);
        variables
            .extend([json!({"name": JOB_NAME, "value": runner.job.name}), json!({"name": DRY_RUN, "value": "yes"})]);
        let is_harmless = runner.plan.is_some() || only_reads(job.clone())?;
        copies.push(job);
        Ok(is_harmless
            .then(|| Tree::parse("<copies>", edit::documents(&copies, false)))
            .transpose()?
            .map(|copies| Self { copies }))
    }
}

fn reading_only(role: &InputObject<'_>, binding: &InputObject<'_>, account: &InputObject<'_>) -> [Value; 2] {
    let rules = role.node.get("rules").items().filter_map(|rule| {
        let verbs: Vec<&str> = rule.get("verbs").strs().filter(|verb| READING_VERBS.contains(verb)).collect();
        let mut rule = Some(rule.to_value()).filter(|_| !verbs.is_empty())?;
        rule["verbs"] = verbs.into();
        Some(rule)
    });
    let (mut new_role, mut new_binding) = (copy_of(role), copy_of(binding));
    new_role["rules"] = rules.collect();
    new_binding["roleRef"]["name"] = name_of_copy(role).into();
    new_binding["subjects"] =
        json!([{"kind": "ServiceAccount", "name": name_of_copy(account), "namespace": account.namespace}]);
    [new_role, new_binding]
}

/// Has the linter follow a script that is no known runtime, in its dry-run mode. An existing account or a kubeconfig
/// could write, and someone may have edited the script since it was generated.
fn only_reads(mut job: Value) -> Result<bool> {
    job["metadata"]["annotations"][helm::HOOK] = "pre-delete".into();
    let tree = [Tree::parse("<copy>", edit::documents(&[job], false))?];
    let model = Model::new(&kube::objects(&tree)?, Settings::default());
    let [runner] = &model.runs[..] else { return Ok(false) };
    Ok(runner.trace.beyond_calls().next().is_none()
        && runner.trace.calls.iter().all(|call| call.request.action.changes_nothing()))
}
