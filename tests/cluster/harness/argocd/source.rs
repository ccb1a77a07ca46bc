//! Where an Application's manifests come from.

use serde_json::{Value, json};

use super::{super::plane::DEFINITIONS_PATH, Scenario};
use crate::support::{Run, documents, items, text};

pub enum Source<'s> {
    /// The scenario's chart `shop`, as the release `demo`.
    Chart,
    /// Gives plain manifests as they are at that moment.
    Manifests(Box<dyn Fn() -> String + 's>),
}

impl Source<'_> {
    /// Commits the source to a Git repository, and gives the Application's `spec.source`.
    pub fn commit(&self, s: &Scenario) -> Value {
        let mut source =
            json!({"repoURL": format!("file://{}", s.folder.path("").display()), "targetRevision": "HEAD"});
        match self {
            Self::Chart => {
                source["path"] = "shop".into();
                source["helm"] = json!({"releaseName": "demo"});
            }
            Self::Manifests(render) => {
                s.folder.write("manifests/all.yaml", render());
                source["path"] = "manifests".into();
            }
        }
        let commit = "-c user.name=test -c user.email=test@example.com commit --quiet --allow-empty --message change";
        for words in ["init --quiet", "add --all", commit] {
            s.folder.command("git", words).env("GIT_CONFIG_GLOBAL", "/dev/null").run().ok();
        }
        source
    }

    /// Does for the stand-in what the repo-server does.
    pub fn render(&self, s: &Scenario) -> Vec<Value> {
        match self {
            Self::Chart => documents(
                &s.helm(&format!("template demo ./shop --include-crds -a {}", custom_types(s).join(","))).ok(),
            ),
            Self::Manifests(render) => documents(&render()),
        }
    }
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
