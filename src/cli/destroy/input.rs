//! What `destroy` is given, and what it refuses without asking a cluster.

use anyhow::{Result, bail};

use crate::{
    cli::{Host, args, inputs, render},
    config::teardown::ExistingHooks,
    krm::{self, Notice},
    kube::{
        Object,
        helm::{Event, Hook},
    },
    lint::{self, Settings, Severity, rules},
    yaml::Tree,
};

const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

/// The manifests, with the config's hooks among them.
pub fn read(arguments: &args::Destroy, host: &dyn Host) -> Result<Vec<Tree>> {
    arguments.release.overrides().check()?;
    if arguments.paths.is_empty() && host.is_terminal(crate::cli::Stream::Input) {
        bail!("name the manifests' files or folders, or pipe them in");
    }
    let config = arguments.config.as_ref().map(|path| inputs::read_tree(host, path)).transpose()?;
    let trees = render::read_manifests(host, &arguments.paths, config.is_some())?;
    for tree in trees.iter().filter(|tree| tree.name != inputs::STDIN) {
        // The files hold the names from before the overlay, which may well be production's.
        let folder = std::path::Path::new(&tree.name).parent().unwrap_or(".".as_ref());
        let was_named = |folder: &std::path::Path| {
            arguments.paths.iter().any(|path| inputs::shown(path) == tree.name)
                || inputs::exists(host, &folder.join("Kptfile"))
        };
        if !was_named(folder) && KUSTOMIZATIONS.iter().any(|name| inputs::exists(host, &folder.join(name))) {
            bail!(
                "{}: this belongs to a kustomization, which may rename or move it; pipe `kustomize build` in",
                tree.name
            );
        }
    }
    let Some(config) = config else { return Ok(trees) };
    let outcome = krm::render(&trees, Some(&config), arguments.release.overrides())?;
    host.print_error(&outcome.messages);
    if outcome.exit_code != 0 {
        bail!("nothing was deleted, because of the errors above");
    }
    Ok(vec![Tree::parse("<input with its hooks>", outcome.output)?])
}

pub fn check(objects: &[Object<'_>], arguments: &args::Destroy, host: &dyn Host) -> Result<()> {
    let is_delete_hook =
        |hook: Hook| hook.unknown_event().is_none() && Event::BOTH.iter().any(|event| hook.runs_at(event.name()));
    if !objects.iter().filter_map(Hook::of_any_applier).any(is_delete_hook) {
        bail!(
            "the input has no delete hook, so there is no teardown to run. To add those of a config, pass it with -c; \
             `kustomize build` leaves out hooks that were generated under `appliedBy: kubectl`"
        );
    }
    let given = arguments.release.overrides();
    let settings = Settings { release: given.release, namespace: given.namespace, ..Settings::default() };
    let mut stale = lint::generated::findings(objects, settings, ExistingHooks::Check);
    stale.retain(|finding| finding.rule.name == rules::STALE_HOOK.name);
    // With a config, `render` has said all this.
    for finding in stale.iter().filter(|_| arguments.config.is_none()) {
        host.print_error(&Notice::of_finding(finding, finding.object.node).to_string());
    }
    if stale.iter().any(|finding| finding.severity == Severity::Error) {
        bail!("nothing was deleted, since a Job would refuse to run");
    }
    Ok(())
}
