//! Where an Application's manifests come from.

use std::fs;

use serde_json::{Value, json};

use super::{super::plane::DEFINITIONS_PATH, Scenario};
use crate::support::{Run, documents, items, text};

pub enum Source<'s> {
    /// Entries of `spec.sources`, without their repository.
    Folders(Vec<Value>),
    /// Gives plain manifests as they are at that moment.
    Manifests(Box<dyn Fn() -> String + 's>),
}

impl Source<'_> {
    /// Commits the source to a Git repository, and gives the Application's `spec.sources`.
    pub fn commit(&self, s: &Scenario) -> Vec<Value> {
        let mut sources = match self {
            Self::Folders(sources) => sources.clone(),
            Self::Manifests(render) => {
                s.folder.write("manifests/all.yaml", render());
                vec![json!({"path": "manifests"})]
            }
        };
        for source in &mut sources {
            source["repoURL"] = format!("file://{}", s.folder.path("").display()).into();
            source["targetRevision"] = "HEAD".into();
        }
        let commit = "-c user.name=test -c user.email=test@example.com commit --quiet --allow-empty --message change";
        for words in ["init --quiet", "add --all", commit] {
            s.folder.command("git", words).env("GIT_CONFIG_GLOBAL", "/dev/null").run().ok();
        }
        sources
    }

    /// Does for the stand-in what the repo-server does.
    pub fn render(&self, s: &Scenario) -> Vec<Value> {
        match self {
            Self::Folders(sources) => sources.iter().flat_map(|source| render_folder(s, source)).collect(),
            Self::Manifests(render) => documents(&render()),
        }
    }
}

fn render_folder(s: &Scenario, source: &Value) -> Vec<Value> {
    let path = text(&source["path"]);
    if let Some(release) = source["helm"]["releaseName"].as_str() {
        let types = custom_types(s).join(",");
        return documents(&s.helm(&format!("template {release} ./{path} --include-crds -a {types}")).ok());
    }
    let files = fs::read_dir(s.folder.path(path)).unwrap();
    files.flat_map(|file| documents(&fs::read_to_string(file.unwrap().path()).unwrap())).collect()
}

/// What the cluster adds to `.Capabilities.APIVersions`.
fn custom_types(s: &Scenario) -> Vec<String> {
    let mut types = Vec::new();
    for definition in s.plane.api.list(DEFINITIONS_PATH) {
        let spec = &definition["spec"];
        for version in items(&spec["versions"]) {
            let api_version = format!("{}/{}", text(&spec["group"]), text(&version["name"]));
            types.push(format!("{api_version}/{}", text(&spec["names"]["kind"])));
            types.push(api_version);
        }
    }
    types
}
