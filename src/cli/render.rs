//! The `render` command.

use std::path::Path;

use anyhow::{Result, bail};

use super::{Host, args, inputs};
use crate::{config::API_VERSION, krm, yaml::Tree};

pub fn run(arguments: &args::Render, host: &dyn Host) -> Result<u8> {
    let config = arguments.config.as_ref().map(|path| inputs::read_tree(host, path)).transpose()?;
    let stdin = ["-".into()];
    let mut trees = Vec::new();
    for path in if arguments.paths.is_empty() { &stdin[..] } else { &arguments.paths } {
        if path == Path::new("-") {
            trees.push(Tree::read(inputs::STDIN, inputs::read_stdin(host)?)?);
        } else if inputs::is_folder(host, path)? {
            trees.extend(read_folder(host, path, config.is_some())?);
        } else {
            trees.push(inputs::read_tree(host, path)?);
        }
    }
    super::finish(host, &krm::render(&trees, config.as_ref(), arguments.release.overrides())?)
}

fn read_folder(host: &dyn Host, folder: &Path, has_config: bool) -> Result<Vec<Tree>> {
    let paths = if inputs::is_chart(host, folder) {
        vec![folder.to_owned()]
    } else {
        inputs::charts_and_manifests(host, folder)?
    };
    let mut trees = Vec::new();
    for path in paths {
        if inputs::is_chart(host, &path) {
            bail!("{}: this is a chart; use `krm-teardown chart`, or pipe `helm template` in", inputs::shown(&path));
        }
        let tree = inputs::read_tree(host, &path)?;
        // A config often lies beside its manifests, and no cluster would take it.
        let is_config = has_config && tree.roots().all(|root| root.get("apiVersion").str() == API_VERSION);
        if inputs::holds_manifests(&tree) && !is_config {
            trees.push(tree);
        }
    }
    Ok(trees)
}
