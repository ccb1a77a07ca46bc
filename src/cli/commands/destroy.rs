//! The `destroy` command.

use std::{collections::BTreeSet, path::Path};

use anyhow::{Result, bail};
use cluster::destroy::{self, DestroyOptions, DestroyOutcome};
use kube::kpt;
use yaml::{Tree, words::count};

use super::render;
use crate::cli::{
    args,
    host::{Host, Stream},
    inputs, kustomization,
    search::search,
    terminal::Terminal,
};

pub fn run(arguments: &args::DestroyArgs, host: &dyn Host) -> Result<u8> {
    let trees = read_input(arguments, host)?;
    let options = DestroyOptions {
        connect: arguments.cluster.connect_options(),
        names: arguments.release.overrides(),
        assume_yes: arguments.yes,
        allow_remaining: arguments.allow_remaining,
        hooks_only: arguments.hooks_only,
        timeout: arguments.timeout,
        command: &arguments.command,
    };
    let mut terminal = Terminal::new(host, Stream::Output, &arguments.cluster);
    // Rendering the config has already reported the stale hooks.
    terminal.shows_stale_hooks = arguments.config.is_none();
    match destroy::run(&kube::objects(&trees)?, &options, &terminal)? {
        DestroyOutcome::Declined => return Ok(terminal.declined()),
        DestroyOutcome::Stopped(error) => return Ok(terminal.stopped(&error, "destroy")),
        DestroyOutcome::ObjectsRemain(number) => {
            terminal.say(&format!("The teardown has ended with {} of the input in place.", count(number, "object")));
        }
        DestroyOutcome::WorkLeftUndone => {
            terminal.say("The teardown has ended with work left undone; see the warnings in the Jobs' logs.");
        }
        DestroyOutcome::FinishedWithoutHooks => terminal.say("The input's objects are gone. No hook was run."),
        DestroyOutcome::Finished => terminal.say("The teardown has finished."),
    }
    Ok(0)
}

/// The manifests, with the config's hooks among them.
fn read_input(arguments: &args::DestroyArgs, host: &dyn Host) -> Result<Vec<Tree>> {
    arguments.release.overrides().check()?;
    if arguments.paths.is_empty() && host.is_terminal(Stream::Input) {
        bail!("name the manifests' files or folders, or pipe them in");
    }
    let config = arguments.config.as_ref().map(|path| inputs::read_named_tree(host, path)).transpose()?;
    let trees = render::read_manifests(host, &arguments.paths, config.is_some(), true)?;
    let given = kube::objects(&trees)?;
    let runs_kpt =
        arguments.command.first().is_some_and(|program| Path::new(program).file_stem() == Some("kpt".as_ref()));
    // `kpt live` applies the files as they are, and ignores a kustomization. A Kptfile alone does not show that `kpt
    // live` is used, since `kpt pkg get` adds a Kptfile too.
    let is_applied_by_kpt = runs_kpt || given.iter().any(kpt::is_inventory);
    for folder in arguments.paths.iter().filter(|path| host.is_folder(path).unwrap_or(false)) {
        if !(is_applied_by_kpt && inputs::exists(host, &folder.join(kpt::KPTFILE))) {
            refuse_kustomization(host, folder)?;
        }
    }
    // With no manifests, a config's hooks would delete the data of an application that keeps running.
    if given.is_empty() {
        bail!("nothing was deleted: the input holds no manifests. If they are piped in, that command may have failed");
    }
    let Some(config) = config else { return Ok(trees) };
    let outcome = krm::render_for_destroy(&trees, &config, arguments.release.overrides())?;
    host.print_error(&outcome.messages);
    if outcome.exit_code != 0 {
        bail!("nothing was deleted, because of the errors above");
    }
    let rendered = vec![Tree::parse("<input with its hooks>", outcome.output)?];
    destroy::refuse_regenerated_jobs(&given, &kube::objects(&rendered)?)?;
    Ok(rendered)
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
