//! What `destroy` is given, and what it refuses without asking a cluster.

use std::{collections::BTreeSet, path::Path};

use anyhow::{Result, bail};
use krm::Notice;
use kube::{
    Object,
    helm::{HOOK, Hook},
    kpt,
};
use lint::{Settings, Severity};
use yaml::Tree;

use crate::cli::{Host, Stream, args, cluster, inputs, kustomization, render, search::search};

/// The manifests, with the config's hooks among them.
pub fn read(arguments: &args::Destroy, host: &dyn Host) -> Result<Vec<Tree>> {
    arguments.release.overrides().check()?;
    if arguments.paths.is_empty() && host.is_terminal(Stream::Input) {
        bail!("name the manifests' files or folders, or pipe them in");
    }
    let config = arguments.config.as_ref().map(|path| inputs::read_tree(host, path)).transpose()?;
    let trees = render::read_manifests(host, &arguments.paths, config.is_some(), true)?;
    let given = kube::objects(&trees)?;
    let runs_kpt =
        arguments.command.first().is_some_and(|program| Path::new(program).file_stem() == Some("kpt".as_ref()));
    // `kpt live` applies the files as they are. A Kptfile alone is no sign of it, since `kpt pkg get` adds one.
    let is_applied_by_kpt = runs_kpt || given.iter().any(kpt::is_inventory);
    for folder in arguments.paths.iter().filter(|path| host.is_folder(path).unwrap_or(false)) {
        if !(is_applied_by_kpt && inputs::exists(host, &folder.join(kpt::KPTFILE))) {
            refuse_kustomization(host, folder)?;
        }
    }
    // The hooks of a config would delete the data of an application that then stays.
    if given.is_empty() {
        bail!("nothing was deleted: the input holds no manifests. If they are piped in, that command may have failed");
    }
    let Some(config) = config else { return Ok(trees) };
    let outcome = krm::render(&trees, Some(&config), arguments.release.overrides())?;
    host.print_error(&outcome.messages);
    if outcome.exit_code != 0 {
        bail!("nothing was deleted, because of the errors above");
    }
    let rendered = vec![Tree::parse("<input with its hooks>", outcome.output)?];
    refuse_revived_jobs(&given, &kube::objects(&rendered)?)?;
    Ok(rendered)
}

/// A renamed Job refuses to run. Made again by the same config, it would have its old name, and aim as before.
fn refuse_revived_jobs(given: &[Object<'_>], rendered: &[Object<'_>]) -> Result<()> {
    let jobs: Vec<_> = rendered.iter().filter(|object| object.is("batch", "Job") && object.is_generated()).collect();
    for finding in lint::generated::stale(given, Settings::default()) {
        if finding.severity == Severity::Error && jobs.iter().any(|job| finding.object.name.contains(job.name)) {
            bail!(
                "nothing was deleted: {}. The config makes the same Job again, which may aim at another environment; \
                 give the overlay a config of its own",
                finding.message
            );
        }
    }
    Ok(())
}

/// A kustomization's files hold the names from before its overlay, which may well be production's.
fn refuse_kustomization(host: &dyn Host, named: &Path) -> Result<()> {
    let files = search(host, named, &|_| Ok(false))?.paths;
    let holders = files.iter().flat_map(|file| file.ancestors().skip(1).take_while(|folder| folder.starts_with(named)));
    let folders: BTreeSet<&Path> = holders.collect();
    let mut candidates = folders.iter().flat_map(|folder| kustomization::NAMES.map(|name| folder.join(name)));
    if let Some(found) = candidates.find(|path| inputs::exists(host, path)) {
        bail!("{}: this may rename or move the objects beside it; pipe `kustomize build` in", inputs::shown(&found));
    }
    Ok(())
}

pub fn check(objects: &[Object<'_>], arguments: &args::Destroy, host: &dyn Host) -> Result<()> {
    if !objects.iter().filter_map(Hook::of_any_applier).any(|hook| hook.runs_at_uninstall()) {
        bail!(
            "the input has no delete hook, so there is no teardown to run. To add those of a config, pass it with -c; \
             `kustomize build` leaves out hooks that were generated under `appliedBy: kubectl`"
        );
    }
    for object in objects {
        if let Some(event) = Hook::of(object).as_ref().and_then(Hook::unknown_event) {
            let message =
                format!("{} has the unknown event {event:?}, so it is left out, as under Helm", object.title());
            host.print_error(&Notice::new(Severity::Warning, object.annotation(HOOK).error(message)).to_string());
        }
    }
    let given = arguments.release.overrides();
    if let Some((given, own)) =
        given.namespace.zip(cluster::generated_namespace(objects)).filter(|(given, own)| given != own)
    {
        bail!("--namespace is {given}, but the input's hooks were generated for {own}, and would delete there");
    }
    let settings = Settings { release: given.release, namespace: given.namespace, ..Settings::default() };
    let stale = lint::generated::stale(objects, settings);
    // With a config, `render` has said all this.
    for finding in stale.iter().filter(|_| arguments.config.is_none()) {
        host.print_error(&Notice::of_finding(finding, finding.object.node).to_string());
    }
    if stale.iter().any(|finding| finding.severity == Severity::Error) {
        bail!("nothing was deleted, since a Job would refuse to run");
    }
    if given.namespace.is_none()
        && let Some(own) = lint::generated::wrong_namespace(objects, settings)
    {
        bail!(
            "nothing was deleted: the hooks would delete in namespace {own}, where the input has no other object. \
             If that is meant, pass `--namespace {own}`"
        );
    }
    Ok(())
}
