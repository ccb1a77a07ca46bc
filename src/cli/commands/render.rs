//! The `render` command.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use chart::{
    file_kind::{self, Guess},
    hook_signs,
};
use kube::kpt::KPTFILE;
use spec::config;
use yaml::{Tree, words};

use crate::cli::{
    args,
    chart_files::is_chart,
    diff,
    host::{Host, Stream},
    inputs, output,
    search::search,
};

pub fn run(arguments: &args::RenderArgs, host: &dyn Host) -> Result<u8> {
    let config = arguments.config.as_ref().map(|path| inputs::read_named_tree(host, path)).transpose()?;
    if arguments.hooks_only && arguments.paths.is_empty() && host.is_terminal(Stream::Input) {
        bail!(
            "--hooks-only still reads the manifests that the hooks are for; pipe `helm template` in, or name their files"
        );
    }
    let (trees, overrides) =
        (read_manifests(host, &arguments.paths, config.is_some(), arguments.check)?, arguments.release.overrides());
    if let Some(config) = config.as_ref().filter(|_| arguments.hooks_only) {
        return output::finish(host, &krm::render_hooks(&trees, config, overrides)?);
    }
    let Some(config) = config.as_ref().filter(|_| arguments.check) else {
        return output::finish(host, &krm::render(&trees, config.as_ref(), overrides)?);
    };
    if trees.is_empty() {
        bail!("the input holds no manifests to check");
    }
    let (outdated, outcome) = krm::outdated(&trees, config, overrides)?;
    host.print_error(&outcome.messages);
    for file in outdated {
        output::print(host, &diff::unified(&file.name, &file.old, &file.new, host))?;
        host.print_error(&format!("{} is out of date; run `krm-teardown render` again\n", words::one_line(&file.name)));
    }
    Ok(outcome.exit_code)
}

/// Reads files, folders and `-`, or standard input if there are no paths. With `with_kptfiles`, each folder's Kptfiles
/// come first, so that packages can be told apart.
pub fn read_manifests(host: &dyn Host, paths: &[PathBuf], has_config: bool, with_kptfiles: bool) -> Result<Vec<Tree>> {
    let stdin = ["-".into()];
    let mut trees = Vec::new();
    for path in if paths.is_empty() { &stdin[..] } else { paths } {
        if path == Path::new("-") {
            trees.push(Tree::read(inputs::STDIN, inputs::read_stdin(host)?)?);
        } else if inputs::is_folder(host, path)? {
            trees.extend(read_folder(host, path, has_config, with_kptfiles)?);
        } else {
            trees.push(inputs::read_named_tree(host, path)?);
        }
    }
    Ok(trees)
}

fn read_folder(host: &dyn Host, folder: &Path, has_config: bool, with_kptfiles: bool) -> Result<Vec<Tree>> {
    let found = search(host, folder, &|_| Ok(false))?;
    found.failures.into_iter().next().map_or(Ok(()), Err)?;
    let mut trees = Vec::new();
    for path in found.paths {
        if is_chart(host, &path) {
            bail!("{}: this is a chart; use `krm-teardown chart`, or pipe `helm template` in", inputs::shown(&path));
        }
        if path.ends_with(KPTFILE) {
            if with_kptfiles {
                trees.insert(0, inputs::read_tree(host, &path)?);
            }
            continue;
        }
        let bytes = inputs::read(host, &path)?;
        let tree = match Tree::read(&inputs::shown(&path), bytes.clone()) {
            // Only a file that cannot be a manifest is skipped. Skipping a broken manifest would drop objects from the
            // output.
            Err(_) if file_kind::guess(&path, &hook_signs::text_of(&bytes)) == Guess::Other => continue,
            tree => tree?,
        };
        // A config often lies beside its manifests, and no cluster would take it.
        let is_config = has_config && tree.roots().all(config::is_config);
        if file_kind::holds_manifests(&tree) && !is_config {
            trees.push(tree);
        }
    }
    Ok(trees)
}
