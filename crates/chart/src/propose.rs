//! `init`: a config for what a chart holds.

use std::collections::BTreeMap;

use kube::{
    Object, helm,
    helm::{Event, Hook},
    syntax::Syntax,
};
use lint::{
    Settings,
    model::Model,
    rules::{operated_resources, remote_helm_releases},
};
use spec::{
    config::{API_VERSION, Config, Overrides},
    draft::{DraftScope, DraftTarget, DraftType, StepDraft, steps_to_yaml},
    resolve::hook_leftovers::is_leftover,
};
use yaml::{Tree, emit, words::count};

use super::{
    CONFIG_PATH, Files, Install, Render,
    release_samples::{GeneralText, ReleaseSamples},
};

/// What `init` looks for, and what no rendered chart can show.
pub const LOOKED_FOR: &str = "HelmReleases for another cluster, an operator's own resources, the claims of StatefulSets, \
    KubeVirt's disks, and what install hooks leave";
pub const CANNOT_SEE: &str = "what a controller makes while the release runs, such as claims, Secrets, webhooks and finalizers, \
    nor what other values would render";

/// The proposed config, or `None` if no need is seen. `objects` are what `files` render to under `given`.
///
/// Steps that may delete data are commented out, for the user to turn on.
pub fn config(objects: &[Object<'_>], files: &Files, given: Overrides<'_>, render: Render<'_>) -> Option<String> {
    let install = Install::from(given);
    let model = Model::new(objects, Settings { namespace: Some(install.namespace), ..Settings::default() });
    let samples = ReleaseSamples::new(files, install, render, objects);

    let mut pre_delete = Vec::from_iter(helm_releases(&model, &samples));
    pre_delete.extend(custom_resources(&model));
    let mut post_delete: Vec<StepDraft> = objects.iter().filter_map(|object| claims(object, &samples)).collect();
    post_delete.extend(objects.iter().filter_map(|object| data_volumes(object, objects, &samples)));
    post_delete.extend(leftovers(objects, &|| can_name_leftovers(files, install, render)));
    if pre_delete.is_empty() && post_delete.is_empty() {
        return None;
    }
    let mut text = "# Proposed by `krm-teardown init`. Steps that delete data are commented out.\n".to_owned();
    text += &start(given);
    text += &steps_to_yaml(Event::PreDelete, &pre_delete);
    text += &steps_to_yaml(Event::PostDelete, &post_delete);
    Some(text)
}

/// Whether `chart` would take the step `deleteHookLeftovers`.
pub fn can_name_leftovers(files: &Files, install: Install<'_>, render: Render<'_>) -> bool {
    let trial = format!(
        "{{apiVersion: {API_VERSION}, kind: Teardown, metadata: {{name: a}}, spec: {{postDelete: [deleteHookLeftovers]}}}}"
    );
    Tree::parse(CONFIG_PATH, trial).is_ok_and(|tree| {
        matches!(Config::from_file(&tree), Ok(Config::Teardown(config)) if crate::generated::generate(&config, files, install, render).is_ok())
    })
}

/// The start of a config, before its steps.
pub fn start(given: Overrides<'_>) -> String {
    let mut text = format!("apiVersion: {API_VERSION}\nkind: Teardown\nmetadata:\n  name: teardown\n");
    text += "  annotations: {config.kubernetes.io/local-config: \"true\"}\nspec:\n";
    if given.release.is_some() || given.namespace.is_some() {
        let Install { release, namespace, .. } = given.into();
        text += &format!("  release: {{name: {}, namespace: {}}}\n", emit::string(release), emit::string(namespace));
    }
    text
}

/// The config text, with its caution added to `comments`.
fn noting_caution(general: GeneralText, comments: &mut Vec<String>) -> String {
    comments.extend(general.caution.filter(|caution| !comments.contains(caution)));
    general.text
}

/// The namespace that `object` states, or else the release's.
fn scope_of<'a>(object: &Object<'a>, samples: &ReleaseSamples<'a>, comments: &mut Vec<String>) -> DraftScope {
    if object.namespace.is_none() {
        return DraftScope::Default;
    }
    DraftScope::Namespace(noting_caution(samples.generalise(object, |node| node.at("metadata.namespace")), comments))
}

fn helm_releases<'a>(model: &Model<'_, 'a>, samples: &ReleaseSamples<'a>) -> Option<StepDraft> {
    let remote: Vec<_> = remote_helm_releases(model).collect();
    if remote.is_empty() {
        return None;
    }
    let mut comments = vec![format!(
        "{} for another cluster. If that cluster goes with the release, Flux could never uninstall them.",
        count(remote.len(), "HelmRelease")
    )];
    let target = if remote.len() == model.objects.iter().filter(|entry| entry.kind == "HelmRelease").count() {
        DraftTarget::from_input()
    } else {
        let names = remote.iter().map(|entry| samples.generalise(entry, |node| node.at("metadata.name")));
        DraftTarget::names(names.map(|name| noting_caution(name, &mut comments)))
    };
    let mut step = StepDraft::suspend_helm_releases(target);
    step.comments = comments;
    Some(step)
}

fn commented_out(mut step: StepDraft, comments: Vec<String>) -> StepDraft {
    step.comments = comments;
    step.is_commented_out = true;
    step
}

fn custom_resources(model: &Model<'_, '_>) -> Vec<StepDraft> {
    // A preDelete step may not delete a DataVolume whose claim a workload mounts.
    let is_mounted =
        |kind: &str| kind == "DataVolume" && model.objects.iter().any(|own| own.node.mentions("claimName"));
    let kinds: BTreeMap<&str, &str> = operated_resources(model)
        .filter(|entry| !is_mounted(entry.kind))
        .map(|entry| (entry.kind, entry.node.get("apiVersion").str()))
        .collect();
    let step = |(kind, api_version): (&str, &str)| {
        let reason =
            format!("Helm deletes each {kind} together with its operator, which then cannot clear its finalizers.");
        commented_out(StepDraft::delete(DraftType::new(api_version, kind), DraftTarget::from_input()), vec![reason])
    };
    kinds.into_iter().map(step).collect()
}

/// A step for the PersistentVolumeClaims of `object`, if it is a StatefulSet that leaves them behind.
fn claims<'a>(object: &Object<'a>, samples: &ReleaseSamples<'a>) -> Option<StepDraft> {
    let spec = object.node.get("spec");
    let leaves_claims = object.is("apps", "StatefulSet")
        && spec.get("volumeClaimTemplates").items().next().is_some()
        && spec.at("persistentVolumeClaimRetentionPolicy.whenDeleted").str() != "Delete";
    if !leaves_claims {
        return None;
    }
    let mut comments = vec![format!("The claims of {} outlive it.", object.title())];
    let mut labels = Vec::new();
    for (key, value) in spec.at("selector.matchLabels").entries() {
        let key = key.str();
        // The API server would refuse this StatefulSet, and a selector without the label would take too much.
        if Syntax::LabelKey.fault(key).is_some() || Syntax::LabelValue.fault(value.str()).is_some() {
            return None;
        }
        let value = samples.generalise(object, |node| node.at("spec.selector.matchLabels").get(key));
        labels.push((key.to_owned(), noting_caution(value, &mut comments)));
    }
    if labels.is_empty() {
        return None;
    }
    let target = DraftTarget { scope: scope_of(object, samples, &mut comments), ..DraftTarget::labels(labels) };
    if !target.uses("$(release)") && !target.uses("$(fullname)") {
        comments.push("Its labels do not name the release: this would take other releases' claims too.".to_owned());
    }
    Some(commented_out(StepDraft::delete(DraftType::new("v1", "PersistentVolumeClaim"), target), comments))
}

/// A step for the disks of `object`, if it is a KubevirtCluster. They are labelled with the name of its Cluster.
fn data_volumes<'a>(object: &Object<'a>, objects: &[Object<'a>], samples: &ReleaseSamples<'a>) -> Option<StepDraft> {
    if object.kind != "KubevirtCluster" {
        return None;
    }
    let cluster = objects.iter().find(|other| {
        other.is("cluster.x-k8s.io", "Cluster") && other.node.at("spec.infrastructureRef.name").str() == object.name
    });
    let mut comments = vec!["The DataVolumes behind the tenant cluster's disks outlive it.".to_owned()];
    let name = samples.generalise(cluster.unwrap_or(object), |node| node.at("metadata.name"));
    let label = ("cluster.x-k8s.io/cluster-name".to_owned(), noting_caution(name, &mut comments));
    let target = DraftTarget { scope: scope_of(object, samples, &mut comments), ..DraftTarget::labels([label]) };
    Some(commented_out(StepDraft::delete_data_volumes(target), comments))
}

fn leftovers(objects: &[Object<'_>], can_name_them: &dyn Fn() -> bool) -> Option<StepDraft> {
    let left: Vec<&Object<'_>> = objects.iter().filter(|object| is_leftover(object, false)).collect();
    if left.is_empty() {
        return None;
    }
    let mut step = StepDraft::delete_hook_leftovers();
    step.comments.push(format!("Install hooks leave {} behind.", count(left.len(), "object")));
    if let Some(object) = left.iter().find(|object| object.may_hold_data()) {
        step.comments.push(format!("{} among them may hold data.", object.title()));
        step.is_commented_out = true;
    } else if !can_name_them() {
        step.comments.push("Not all of their names follow the release's; `krm-teardown chart` says which.".to_owned());
        step.is_commented_out = true;
    }
    Some(step)
}

/// The files with a hand-written delete hook, whether or not the given values render that hook.
pub fn files_with_hooks(files: &Files, objects: &[Object<'_>]) -> Vec<String> {
    let templates = files.files.iter().filter(|(path, _)| path.contains("templates/"));
    let texts = templates.map(|(_, file)| (file, String::from_utf8_lossy(&file.bytes)));
    let written = texts.filter(|(_, text)| !super::is_generated(text) && annotates_a_delete_hook(text));
    let mut found: Vec<String> = written.map(|(file, _)| file.shown.clone()).collect();
    if found.is_empty() {
        let is_hook = |object: &&Object<'_>| {
            Hook::of_any_applier(object).is_some_and(|hook| hook.events.iter().any(|event| event.ends_with("-delete")))
        };
        found.extend(objects.iter().filter(is_hook).filter(|object| !object.is_generated()).map(Object::title));
    }
    found
}

/// Whether a template's text annotates an object as a delete hook, under any values.
pub fn annotates_a_delete_hook(text: &str) -> bool {
    let mut lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let has = |line: &str, words: &[&str]| words.iter().any(|word| line.contains(word));
    lines.any(|line| {
        has(line, &[helm::HOOK, "argoproj.io/hook"])
            && has(line, &["pre-delete", "post-delete", "PreDelete", "PostDelete"])
    })
}
