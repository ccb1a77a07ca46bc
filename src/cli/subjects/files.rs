//! Sorting the files outside charts into manifests, broken ones, and those of other tools.

use std::{path::Path, slice};

use chart::hook_signs;
use kube::kpt::KPTFILE;
use lint::report::Excerpt;
use spec::config::Config;
use yaml::{Tree, error::Error};

use super::{Reader, Source};
use crate::cli::{file_kind, file_kind::Guess, inputs, kustomization, repository::Located};

/// How a file came to be read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Stdin,
    /// It is all that the user asked about.
    Alone,
    /// pre-commit names every file that changed, workflows and values among them.
    Listed,
    Found,
}

impl Reader<'_> {
    pub(super) fn add_file(&mut self, path: &Path, located: &Located, origin: Origin) {
        if self.is_new(path) {
            match inputs::read(self.host, path) {
                Ok(bytes) => self.add_text(path, located, bytes, origin),
                Err(failure) => self.read.failures.push(failure),
            }
        }
    }

    pub(super) fn add_text(&mut self, path: &Path, located: &Located, bytes: Vec<u8>, origin: Origin) {
        let shown = inputs::shown(path);
        let text = hook_signs::text_of(&bytes);
        // This spares parsing a huge lock file.
        if origin == Origin::Found && !text.contains("apiVersion") && file_kind::guess(path, &text) == Guess::Other {
            return;
        }
        let parsed =
            yaml::decode(&shown, bytes.clone()).and_then(|(text, encoding)| Ok((Tree::parse(&shown, text)?, encoding)));
        let (error, guess) = match parsed {
            Err(error) => (error, file_kind::guess(path, &text)),
            Ok((tree, encoding)) => {
                let is_config = file_kind::is_config_file(path, &tree);
                let (has_hook, is_one_of_many) =
                    (hook_signs::in_file(&text), matches!(origin, Origin::Found | Origin::Listed));
                let objects = kube::objects(slice::from_ref(&tree)).map(|objects| objects.is_empty());
                let mut pass_over = |why: &str, help| {
                    self.read
                        .passed_over
                        .extend(has_hook.then(|| (Error::in_file(&shown, why), help, located.clone())));
                };
                if is_one_of_many && (has_hook || objects.is_err()) && kustomization::is_patch(self.host, path) {
                    return pass_over("it is a patch", "pipe `kustomize build` into `lint`");
                }
                let is_for_a_tool = is_one_of_many && !has_hook && objects.is_err() && file_kind::is_for_a_tool(&tree);
                if !is_config && (is_for_a_tool || !is_wanted(path, &tree, origin)) {
                    pass_over(
                        "it names a delete hook, but holds no Kubernetes objects",
                        "if it is meant as manifests, give each an `apiVersion` and a `kind`",
                    );
                    if origin != Origin::Found && tree.roots().next().is_some() {
                        self.say_skipped(path, "it holds no Kubernetes objects");
                    }
                    return;
                }
                match objects {
                    Ok(true) if is_config => (Error::at_line(&shown, 1, "the config file is empty"), Guess::Config),
                    Err(error) if is_config => (Config::from_file(&tree).err().unwrap_or(error), Guess::Config),
                    Err(error) => (error, file_kind::guess(path, &text)),
                    Ok(_) => {
                        self.read.manifests.push(tree);
                        let path = (origin != Origin::Stdin).then(|| path.to_owned());
                        self.read.sources.push(Source { path, encoding, located: located.clone() });
                        return;
                    }
                }
            }
        };
        // A script or a README may show a manifest without being one.
        let is_other_type = path.extension().is_some() && !inputs::has_extension(path, &["yaml", "yml", "json", "tpl"]);
        match (guess, origin) {
            (_, Origin::Listed) if is_other_type => self.say_skipped(path, "it is not YAML"),
            (Guess::Config, _) => {
                let excerpt = Excerpt::of_line(&shown, &text, error.line.unwrap_or(1));
                self.read.bad_configs.push((error, excerpt, located.clone()));
            }
            (Guess::Template | Guess::Other, Origin::Found) => {}
            (Guess::Template | Guess::Other, Origin::Listed) => self.say_skipped(path, "it is not a manifest"),
            (Guess::Other, Origin::Alone) if inputs::has_extension(path, &["json"]) => {
                self.say_skipped(path, "it is not a manifest");
            }
            _ => self.read.failures.push(error.into()),
        }
    }
}

fn is_wanted(path: &Path, tree: &Tree, origin: Origin) -> bool {
    file_kind::holds_manifests(tree)
        || match origin {
            Origin::Stdin => true,
            Origin::Alone | Origin::Listed => tree.roots().any(file_kind::is_cut_off),
            // It shows that a whole package is given, which should hold the configs of its hooks.
            Origin::Found => path.ends_with(KPTFILE),
        }
}
