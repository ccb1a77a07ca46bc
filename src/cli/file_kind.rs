//! Telling manifests and configs from the other files of a repository, also where they do not parse.

use std::path::Path;

use chart::{CONFIG_PATH, hook_signs};
use kube::types::{Types, group_of};
use spec::config;
use yaml::{Node, Tree};

/// Whether it holds objects for a cluster, unlike values or a kustomization.
pub fn holds_manifests(tree: &Tree) -> bool {
    tree.roots().any(|root| {
        let (api_version, kind) = (root.get("apiVersion").str(), root.get("kind").str());
        let is_cut_off = || {
            let keys = root.entries();
            !keys.is_empty() && keys.iter().all(|(key, _)| matches!(key.str(), "apiVersion" | "kind"))
        };
        let is_cut_off_hook =
            || kind.is_empty() != api_version.is_empty() && hook_signs::in_file(&tree.text[root.span()]);
        ((!kind.is_empty() && !api_version.is_empty()) || is_cut_off() || is_cut_off_hook())
            && !api_version.starts_with("kustomize.config.k8s.io/")
            && kind != "Kptfile"
    })
}

/// Whether it has only nameless documents of kinds that Kubernetes lacks, as the configs of kind and Skaffold do.
pub fn is_for_a_tool(tree: &Tree) -> bool {
    let types = Types::default();
    let is_nameless = |root: Node<'_>| !root.at("metadata.name").exists();
    let is_foreign = |root: Node<'_>| {
        let (api_version, kind) = (root.get("apiVersion").str(), root.get("kind").str());
        !kind.is_empty()
            && !kind.ends_with("List")
            && api_version.contains('/')
            && types.find(group_of(api_version), kind).is_none()
    };
    tree.roots().all(is_nameless) && tree.roots().next().is_some_and(is_foreign)
}

/// What shows that a file which the user has named was meant as manifests.
pub fn is_cut_off(root: Node<'_>) -> bool {
    root.text().is_some() || root.get("apiVersion").exists() != root.get("kind").exists()
}

/// Whether it is meant as one config. A workflow or a Job may be called `teardown.yaml` too.
pub fn is_config_file(path: &Path, tree: &Tree) -> bool {
    let has_config_keys = |root: Node<'_>| {
        ["spec", "preDelete", "postDelete"].iter().any(|key| root.get(key).exists()) && !root.get("kind").exists()
    };
    let is_meant = |root: Node<'_>| root.text().is_some() || has_config_keys(root) || config::is_meant_as_config(root);
    if path.ends_with(CONFIG_PATH) {
        return tree.roots().all(is_meant);
    }
    tree.roots().next().is_some() && tree.roots().all(config::is_meant_as_config)
}

/// What a file may be, by its text alone.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Guess {
    Config,
    DeleteHook,
    Manifests,
    /// Manifests for some template engine, with no sign of a delete hook.
    Template,
    Other,
}

pub fn guess(path: &Path, text: &str) -> Guess {
    let has_key = |key: &&str| text.contains(&format!("{key}:")) || text.contains(&format!("{key}\""));
    if hook_signs::in_file(text) {
        Guess::DeleteHook
    } else if path.ends_with(CONFIG_PATH) || config::may_hold_config(text) {
        Guess::Config
    } else if !has_key(&"apiVersion") || !(["kind", "metadata"].iter().all(has_key) || text.lines().count() <= 2) {
        Guess::Other
    } else if ["{{", "{%", "<%", "${"].iter().any(|sign| text.contains(sign)) {
        Guess::Template
    } else {
        Guess::Manifests
    }
}
