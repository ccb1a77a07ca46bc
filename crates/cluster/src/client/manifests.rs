//! The input's objects, as they are sent to a cluster.

use anyhow::Result;
use kube::{LOCAL_CONFIG, Object, helm, helm::Hook, kpt::is_host_annotation};
use serde_json::Value;
use spec::{config, hooks::short_hash};
use yaml::{Tree, edit};

use super::api::Cluster;

/// A Job must outlive its end for long enough that its result and its log can be read.
const MIN_SECONDS_AFTER_FINISHED: i64 = 60;

/// The namespace of the generated Jobs, if they are all in the same namespace.
pub fn generated_namespace<'t>(objects: &[Object<'t>]) -> Option<&'t str> {
    let jobs = objects.iter().filter(|object| object.is("batch", "Job") && object.is_generated());
    let mut namespaces = jobs.filter_map(|job| job.namespace);
    namespaces.next().filter(|first| namespaces.all(|other| other == *first))
}

/// The objects that belong in a cluster, each with a name and, if its kind has one, a namespace.
pub fn as_sent(objects: &[Object<'_>], cluster: &Cluster<'_>, default_namespace: &str) -> Result<Tree> {
    let mut manifests = Vec::new();
    for object in objects {
        let is_delete_hook = Hook::of_any_applier(object).is_some_and(|hook| hook.runs_at_uninstall());
        // Hooks are marked as local so that a plain applier leaves them alone.
        let is_local = object.is_local_config() && !is_delete_hook && !object.is_generated();
        if is_local || config::is_config(object.node) || object.group == "kustomize.config.k8s.io" {
            continue;
        }
        let (mut manifest, prefix) = (object.node.to_value(), object.node.at("metadata.generateName").str());
        if object.name.is_empty() {
            if !is_delete_hook || prefix.is_empty() {
                let left_out =
                    object.node.error(format!("this {} has no `metadata.name`, so it is left out", object.kind));
                cluster.session.observer.warn(&left_out.to_string());
                continue;
            }
            // The name is the same on every run, so that the next run finds the objects that this run left.
            manifest["metadata"]["name"] = format!("{prefix:.55}{}", short_hash(&manifest.to_string())).into();
        }
        let is_namespaced = cluster.served(object.group, object.kind)?.is_none_or(|served| served.namespaced);
        let Some(metadata) = manifest["metadata"].as_object_mut() else { continue };
        match is_namespaced {
            true => metadata.insert("namespace".to_owned(), object.namespace.unwrap_or(default_namespace).into()),
            false => metadata.shift_remove("namespace"),
        };
        if let Some(Value::Object(annotations)) = metadata.get_mut("annotations") {
            annotations.retain(|key, _| key != LOCAL_CONFIG && !is_host_annotation(key));
            if let Some(hook) = Hook::of_any_applier(object).filter(|hook| hook.is_argo_cds) {
                annotations.insert(helm::HOOK.to_owned(), hook.events.join(",").into());
                annotations.insert(helm::WEIGHT.to_owned(), hook.weight.to_string().into());
                annotations.insert(helm::DELETE_POLICY.to_owned(), hook.policies.join(",").into());
            }
        }
        if let Some(seconds) =
            object.node.at("spec.ttlSecondsAfterFinished").as_i64().filter(|_| object.is("batch", "Job"))
        {
            manifest["spec"]["ttlSecondsAfterFinished"] = seconds.max(MIN_SECONDS_AFTER_FINISHED).into();
        }
        manifests.push(manifest);
    }
    Ok(Tree::parse("<input>", edit::documents(&manifests, false))?)
}
