//! Telling manifests and configs from the other files of a repository, also where they do not parse.

use std::{path::Path, slice};

use kube::{
    kpt::KPTFILE,
    types::{Types, group_of},
};
use spec::config::{self, Config};
use yaml::{Encoding, Node, Tree, error::Error};

use crate::{CONFIG_PATH, hook_signs};

/// Whether the file holds objects for a cluster, unlike values or a kustomization.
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

/// Whether the file has only nameless documents of kinds that Kubernetes lacks, as the configs of kind and Skaffold do.
fn is_for_a_tool(tree: &Tree) -> bool {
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

/// Whether a document looks like a truncated manifest: a bare string, or only one of `apiVersion` and `kind`.
fn is_cut_off(root: Node<'_>) -> bool {
    root.text().is_some() || root.get("apiVersion").exists() != root.get("kind").exists()
}

/// Whether the file is meant as one config. A workflow or a Job may be called `teardown.yaml` too.
fn is_config_file(path: &Path, tree: &Tree) -> bool {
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
    } else if text.contains('\0') && path.extension().is_some_and(|it| it == "yaml" || it == "yml") {
        // Nothing can be read from this file, so it may well hold manifests. Skipping it would hide them.
        Guess::Manifests
    } else if !has_key(&"apiVersion") || !(["kind", "metadata"].iter().all(has_key) || text.lines().count() <= 2) {
        Guess::Other
    } else if ["{{", "{%", "<%", "${"].iter().any(|sign| text.contains(sign)) {
        Guess::Template
    } else {
        Guess::Manifests
    }
}

/// How a file came to be read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FileOrigin {
    Stdin,
    /// The user named this file and no other.
    Alone,
    /// One of several named files. pre-commit names every file that changed, workflows and values among them.
    Listed,
    /// Found by searching a folder.
    Found,
}

/// What `lint` and `plan` do with a file outside any chart.
pub enum FileKind {
    Manifests(Box<Tree>, Encoding),
    /// A config that is not even a Kubernetes object.
    BadConfig(Error),
    /// A file that is meant as manifests, and does not parse.
    Broken(Error),
    Skipped {
        /// The reason to tell a user who named the file.
        reason: Option<&'static str>,
        /// Set if the file shows a sign of a delete hook, which so goes unchecked.
        unchecked_hook: Option<UncheckedHook>,
    },
}

pub struct UncheckedHook {
    pub reason: &'static str,
    pub help: &'static str,
}

/// `shown` is the file's name in messages. `is_patch` tells whether a kustomization lists the file as a patch.
pub fn classify(
    path: &Path,
    shown: &str,
    bytes: &[u8],
    origin: FileOrigin,
    is_patch: impl FnOnce() -> bool,
) -> FileKind {
    let text = hook_signs::text_of(bytes);
    // This spares parsing a huge lock file.
    if origin == FileOrigin::Found && !text.contains("apiVersion") && guess(path, &text) == Guess::Other {
        return FileKind::Skipped { reason: None, unchecked_hook: None };
    }
    let parsed =
        yaml::decode(shown, bytes.to_vec()).and_then(|(text, encoding)| Ok((Tree::parse(shown, text)?, encoding)));
    let (tree, encoding) = match parsed {
        Ok(parsed) => parsed,
        Err(error) => return classify_unreadable(path, error, guess(path, &text), origin),
    };
    let is_config = is_config_file(path, &tree);
    let has_hook = hook_signs::in_file(&text);
    let is_one_of_many = matches!(origin, FileOrigin::Found | FileOrigin::Listed);
    let has_no_objects = kube::objects(slice::from_ref(&tree)).map(|objects| objects.is_empty());
    if is_one_of_many && (has_hook || has_no_objects.is_err()) && is_patch() {
        let hook = UncheckedHook { reason: "it is a patch", help: "pipe `kustomize build` into `lint`" };
        return FileKind::Skipped { reason: None, unchecked_hook: has_hook.then_some(hook) };
    }
    let is_for_a_tool = is_one_of_many && !has_hook && has_no_objects.is_err() && is_for_a_tool(&tree);
    if !is_config && (is_for_a_tool || !is_wanted(path, &tree, origin)) {
        let hook = UncheckedHook {
            reason: "it names a delete hook, but holds no Kubernetes objects",
            help: "if it is meant as manifests, give each an `apiVersion` and a `kind`",
        };
        let is_worth_telling = origin != FileOrigin::Found && tree.roots().next().is_some();
        return FileKind::Skipped {
            reason: is_worth_telling.then_some("it holds no Kubernetes objects"),
            unchecked_hook: has_hook.then_some(hook),
        };
    }
    let (error, guess) = match has_no_objects {
        Ok(true) if is_config => (Error::at_line(shown, 1, "the config file is empty"), Guess::Config),
        Err(error) if is_config => (Config::from_file(&tree).err().unwrap_or(error), Guess::Config),
        Err(error) => (error, guess(path, &text)),
        Ok(_) => return FileKind::Manifests(Box::new(tree), encoding),
    };
    classify_unreadable(path, error, guess, origin)
}

fn classify_unreadable(path: &Path, error: Error, guess: Guess, origin: FileOrigin) -> FileKind {
    let skipped = |reason| FileKind::Skipped { reason, unchecked_hook: None };
    let extension = path.extension().map(|extension| extension.to_string_lossy().to_ascii_lowercase());
    // A script or a README may show a manifest without being one.
    let is_other_type = !matches!(extension.as_deref(), None | Some("yaml" | "yml" | "json" | "tpl"));
    match (guess, origin) {
        (_, FileOrigin::Listed) if is_other_type => skipped(Some("it is not YAML")),
        (Guess::Config, _) => FileKind::BadConfig(error),
        (Guess::Template | Guess::Other, FileOrigin::Found) => skipped(None),
        (Guess::Template | Guess::Other, FileOrigin::Listed) => skipped(Some("it is not a manifest")),
        (Guess::Other, FileOrigin::Alone) if extension.as_deref() == Some("json") => {
            skipped(Some("it is not a manifest"))
        }
        _ => FileKind::Broken(error),
    }
}

fn is_wanted(path: &Path, tree: &Tree, origin: FileOrigin) -> bool {
    holds_manifests(tree)
        || match origin {
            FileOrigin::Stdin => true,
            FileOrigin::Alone | FileOrigin::Listed => tree.roots().any(is_cut_off),
            // A Kptfile shows that a whole package is given, which should hold the configs of its hooks.
            FileOrigin::Found => path.ends_with(KPTFILE),
        }
}
