//! `init`: a config for what a chart holds.

use std::collections::BTreeMap;

use generate::leftovers::is_leftover;
use kube::{Object, helm, helm::Hook, syntax::Syntax, types::RBAC_GROUP};
use lint::{
    Settings,
    model::{InputObject, Model},
    rules::{operated_resources, remote_helm_releases},
};
use spec::config::{API_VERSION, Config, Overrides};
use yaml::{
    Tree, emit,
    words::{count, one_line},
};

use super::{CONFIG_PATH, Files, Install, Render};

struct Proposal {
    reason: String,
    step: String,
    /// Those that delete data are left for the user to turn on.
    is_on: bool,
}

/// What `init` looks for, and what no rendered chart can show.
pub const LOOKED_FOR: &str = "HelmReleases for another cluster, an operator's own resources, the claims of StatefulSets, \
    KubeVirt's disks, and what install hooks leave";
pub const UNSEEN: &str = "what a controller makes while the release runs, such as claims, Secrets, webhooks and finalizers, \
    nor what other values would render";

/// `None` if no need is seen. `can_name_leftovers` says whether `chart` would take `deleteHookLeftovers`.
pub fn config(objects: &[Object<'_>], given: Overrides<'_>, can_name_leftovers: &dyn Fn() -> bool) -> Option<String> {
    let install = Install::from(given);
    let model = Model::new(objects, Settings { namespace: Some(install.namespace), ..Settings::default() });
    let pre_delete: Vec<Proposal> =
        helm_releases(&model, install).into_iter().chain(custom_resources(&model)).collect();
    let post_delete: Vec<Proposal> =
        claims(&model, install).chain(data_volumes(&model)).chain(leftovers(&model, can_name_leftovers)).collect();
    if pre_delete.is_empty() && post_delete.is_empty() {
        return None;
    }
    let mut text = "# Proposed by `krm-teardown init`. Steps that delete data are commented out.\n".to_owned();
    text += &start(given, pre_delete.iter().chain(&post_delete).any(|proposal| !proposal.is_on));
    for (key, proposals) in [("preDelete", pre_delete), ("postDelete", post_delete)] {
        text.extend((!proposals.is_empty()).then(|| format!("  {key}:\n")));
        for Proposal { reason, step, is_on } in proposals {
            text +=
                &format!("    # {}\n    {}- {}\n", one_line(&reason), if is_on { "" } else { "# " }, one_line(&step));
        }
    }
    Some(text)
}

/// Whether `chart` would take the step `deleteHookLeftovers`.
pub fn can_name_leftovers(files: &Files, install: Install<'_>, render: Render<'_>) -> bool {
    let trial = format!(
        "{{apiVersion: {API_VERSION}, kind: Teardown, metadata: {{name: a}}, spec: {{postDelete: [deleteHookLeftovers]}}}}"
    );
    Tree::parse(CONFIG_PATH, trial).is_ok_and(|tree| {
        matches!(Config::from_file(&tree), Ok(Config::Teardown(config)) if super::write_template(&config, files, install, render).is_ok())
    })
}

/// A config up to its steps, with the safe setting of each guard.
pub fn start(given: Overrides<'_>, deletes_data: bool) -> String {
    let mut text = format!("apiVersion: {API_VERSION}\nkind: Teardown\nmetadata:\n  name: teardown\n");
    text += "  annotations: {config.kubernetes.io/local-config: \"true\"}\nspec:\n";
    if given.release.is_some() || given.namespace.is_some() {
        let Install { release, namespace, .. } = given.into();
        text += &format!("  release: {{name: {}, namespace: {}}}\n", emit::string(release), emit::string(namespace));
    }
    text += "  # Under Flux, also set `owner` to the release's HelmRelease: Flux uninstalls to remedy a failure.\n";
    text += "  # A Job that kustomize or kpt renames later may aim at another environment, so it deletes nothing.\n  onRename: refuse\n";
    if deletes_data {
        text += "  # A failed first install must not take data that was there before it. This needs Helm: remove it for Argo CD.\n";
        text += "  onFailedInstall: skip\n";
    }
    text
}

fn with_variable(text: &str, install: Install<'_>) -> String {
    emit::string(&text.replacen(install.release, "$(release)", 1))
}

fn helm_releases(model: &Model<'_, '_>, install: Install<'_>) -> Option<Proposal> {
    let remote: Vec<&InputObject<'_>> = remote_helm_releases(model).collect();
    let all = model.objects.iter().filter(|entry| entry.kind == "HelmRelease").count();
    let names: Vec<String> = remote.iter().map(|entry| with_variable(entry.name, install)).collect();
    let target =
        if remote.len() == all { "fromInput: true".to_owned() } else { format!("names: [{}]", names.join(", ")) };
    (!remote.is_empty()).then(|| Proposal {
        reason: format!(
            "{} for another cluster. If that cluster goes with the release, Flux could never uninstall them.",
            count(remote.len(), "HelmRelease")
        ),
        step: format!("suspendHelmReleases: {{{target}}}"),
        is_on: true,
    })
}

fn custom_resources(model: &Model<'_, '_>) -> Vec<Proposal> {
    let kinds: BTreeMap<&str, &str> =
        operated_resources(model).map(|entry| (entry.kind, entry.node.get("apiVersion").str())).collect();
    let proposal = |(kind, version): (&str, &str)| Proposal {
        reason: format!("Helm deletes each {kind} together with its operator, which then cannot clear its finalizers."),
        step: format!(
            "delete: {{apiVersion: {}, kind: {}, fromInput: true}}",
            emit::string(version),
            emit::string(kind)
        ),
        is_on: false,
    };
    kinds.into_iter().map(proposal).collect()
}

fn claims<'m>(model: &'m Model<'_, '_>, install: Install<'m>) -> impl Iterator<Item = Proposal> + 'm {
    model.objects.iter().filter(|entry| entry.is("apps", "StatefulSet")).filter_map(move |entry| {
        let spec = entry.node.get("spec");
        spec.get("volumeClaimTemplates")
            .items()
            .next()
            .filter(|_| spec.at("persistentVolumeClaimRetentionPolicy.whenDeleted").str() != "Delete")?;
        let labels = spec.at("selector.matchLabels").entries();
        let is_own = labels.iter().any(|(_, value)| value.str().contains(install.release));
        let labels = labels.iter().filter(|(key, _)| Syntax::LabelKey.fault(key.str()).is_none());
        let labels: Vec<String> = labels
            .map(|(key, value)| format!("{}: {}", emit::string(key.str()), with_variable(value.str(), install)))
            .collect();
        let caution = if is_own {
            ""
        } else {
            " Its labels do not name the release: this would take other releases' claims too."
        };
        (!labels.is_empty()).then(|| Proposal {
            reason: format!("The claims of {} outlive it.{caution}", entry.title()),
            step: format!(
                "delete: {{apiVersion: v1, kind: PersistentVolumeClaim, selector: {{{}}}}}",
                labels.join(", ")
            ),
            is_on: false,
        })
    })
}

fn data_volumes(model: &Model<'_, '_>) -> Option<Proposal> {
    model.objects.iter().find(|entry| entry.kind == "KubevirtCluster").map(|_| Proposal {
        reason: "The DataVolumes behind the tenant cluster's disks outlive it.".to_owned(),
        step: "deleteDataVolumes: {selector: {cluster.x-k8s.io/cluster-name: $(release)}}".to_owned(),
        is_on: false,
    })
}

fn leftovers(model: &Model<'_, '_>, can_name_them: &dyn Fn() -> bool) -> Option<Proposal> {
    let left: Vec<&InputObject<'_>> = model.objects.iter().filter(|entry| is_leftover(entry, false)).collect();
    let may_hold_data = |entry: &&InputObject<'_>| {
        !matches!(entry.kind, "Job" | "Pod" | "ServiceAccount" | "ConfigMap") && entry.group != RBAC_GROUP
    };
    let caution = match left.iter().copied().find(may_hold_data) {
        _ if left.is_empty() => return None,
        Some(entry) => format!(" {} among them may hold data.", entry.title()),
        None if !can_name_them() => {
            " Not all of their names follow the release's; `krm-teardown chart` says which.".to_owned()
        }
        None => String::new(),
    };
    let reason = format!("Install hooks leave {} behind.{caution}", count(left.len(), "object"));
    Some(Proposal { reason, step: "deleteHookLeftovers: {}".to_owned(), is_on: caution.is_empty() })
}

/// The files with a hand-written delete hook: those that were rendered, and those that other values would render.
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

/// Whether a template's text does so, under any values.
pub fn annotates_a_delete_hook(text: &str) -> bool {
    let mut lines = text.lines().filter(|line| !line.trim_start().starts_with('#'));
    let has = |line: &str, words: &[&str]| words.iter().any(|word| line.contains(word));
    lines.any(|line| {
        has(line, &[helm::HOOK, "argoproj.io/hook"])
            && has(line, &["pre-delete", "post-delete", "PreDelete", "PostDelete"])
    })
}
