//! Helm 4's command line, made to act as the Helm library does inside helm-controller.

use std::process::Command;

use serde_json::{Value, json};

use super::{Plane, relay};
use crate::support::{Folder, Run, name_of, text, tool};

/// A change in any of these makes Flux uninstall the release.
#[derive(Clone, PartialEq)]
pub struct Release {
    pub name: String,
    /// Helm's record is here too. The real program keeps it beside the HelmRelease.
    pub namespace: String,
    chart_name: String,
}

impl Release {
    pub fn of(helm_release: &Value) -> Self {
        let (spec, own_name) = (&helm_release["spec"], name_of(helm_release));
        let target = spec["targetNamespace"].as_str();
        let default_name = target.map_or(own_name.to_owned(), |target| format!("{target}-{own_name}"));
        Self {
            name: spec["releaseName"].as_str().map_or(default_name, str::to_owned),
            namespace: target.unwrap_or(text(&helm_release["metadata"]["namespace"])).to_owned(),
            chart_name: chart_name_of(package_of(helm_release)).to_owned(),
        }
    }
}

fn package_of(helm_release: &Value) -> &str {
    text(&helm_release["spec"]["chart"]["spec"]["chart"])
}

/// A package is `FOLDER/NAME-VERSION.tgz`.
fn chart_name_of(package: &str) -> &str {
    let file = package.rsplit('/').next().unwrap_or(package);
    file.rsplit_once('-').map_or(file, |(name, _)| name)
}

/// A plugin that adds the labels which name the HelmRelease. Hooks get them unless the strategy is `nohooks`.
pub fn install_post_renderer(plane: &Plane) {
    let expression = r#"
        with(select(.kind != null and (strenv(STRATEGY) != "nohooks" or .metadata.annotations["helm.sh/hook"] == null));
            .metadata.labels["helm.toolkit.fluxcd.io/name"] = strenv(OWNER_NAME) |
            .metadata.labels["helm.toolkit.fluxcd.io/namespace"] = strenv(OWNER_NAMESPACE))"#;
    let file = "plugins/origin-labels/labels.yq";
    let command = json!({"command": tool("yq"), "args": ["--from-file", plane.folder.path(file)]});
    let plugin = json!({
        "apiVersion": "v1", "type": "postrenderer/v1", "name": "origin-labels", "version": "0.1.0",
        "runtime": "subprocess", "runtimeConfig": {"platformCommand": [command]},
    });
    plane.folder.write(file, expression).write("plugins/origin-labels/plugin.yaml", plugin.to_string());
}

pub struct Helm<'a> {
    pub plane: &'a Plane,
    /// The HelmRelease.
    pub object: &'a Value,
}

impl Helm<'_> {
    pub fn has(&self, release: &Release) -> bool {
        let records = format!("secrets?labelSelector=owner%3Dhelm,name%3D{}", release.name);
        !self.plane.api.list(&format!("/api/v1/namespaces/{}/{records}", release.namespace)).is_empty()
    }

    /// `action` is `install` or `upgrade`.
    pub fn apply(&self, action: &str, release: &Release) -> Result<(), String> {
        let spec = &self.object["spec"];
        let folder = self.unpack();
        folder.write("values.json", spec["values"].to_string());
        let flags = "--values values.json --take-ownership --force-conflicts --post-renderer origin-labels";
        let mut helm = self.command(&format!("{action} {} ./chart {flags}", release.name), release);
        helm.current_dir(folder.path(""))
            .env("HELM_PLUGINS", self.plane.folder.path("plugins"))
            .env("STRATEGY", text(&spec["postRenderStrategy"]))
            .env("OWNER_NAME", name_of(self.object))
            .env("OWNER_NAMESPACE", text(&self.object["metadata"]["namespace"]));
        run_action(helm, &spec[action])
    }

    pub fn uninstall(&self, release: &Release) -> Result<(), String> {
        run_action(self.command(&format!("uninstall {}", release.name), release), &self.object["spec"]["uninstall"])
    }

    /// Whether the uninstall would run a hook that asks Helm to print its log.
    pub fn would_print_logs(&self, release: &Release) -> bool {
        let hooks = self.command(&format!("get hooks {}", release.name), release).run().stdout;
        self.object["spec"]["uninstall"]["disableHooks"] != true && hooks.contains("helm.sh/hook-output-log-policy")
    }

    /// Gives a folder that holds `chart`. Only Helm's command line has a Git commit, so the copy reads an empty one.
    fn unpack(&self) -> Folder {
        let folder = Folder::new();
        let script = r#"mkdir chart && tar -xzf "$1" -C chart --strip-components 1 &&
            find chart -type f -exec sed -i -E 's/[$.[:alnum:]]*\.Capabilities\.HelmVersion\.GitCommit/""/g' {} +"#;
        let package = self.plane.folder.path("charts").join(package_of(self.object));
        folder.command("sh", "-c").args([script, "sh"]).arg(package).run().ok();
        folder
    }

    fn command(&self, words: &str, release: &Release) -> Command {
        let mut helm = self.plane.client("helm4", &format!("{words} --namespace {}", release.namespace));
        helm.env("KUBECONFIG", self.plane.folder.path(relay::KUBECONFIG));
        if let Some(account) = self.object["spec"]["serviceAccountName"].as_str() {
            let namespace = text(&self.object["metadata"]["namespace"]);
            helm.arg(format!("--kube-as-user=system:serviceaccount:{namespace}:{account}"));
        }
        helm
    }
}

/// `settings` is the HelmRelease's `install`, `upgrade` or `uninstall`.
fn run_action(mut helm: Command, settings: &Value) -> Result<(), String> {
    helm.args(["--timeout", settings["timeout"].as_str().unwrap_or("5m")]);
    helm.arg(if settings["disableWait"] == true { "--wait=hookOnly" } else { "--wait=watcher" });
    if settings["disableHooks"] == true {
        helm.arg("--no-hooks");
    }
    let ran = helm.run();
    if ran.code == 0 { Ok(()) } else { Err(ran.stderr.trim().to_owned()) }
}
