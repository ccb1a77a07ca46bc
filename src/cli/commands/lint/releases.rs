//! Which of the manifests outside charts are one release. All are, unless a folder has its own settings, or two
//! define the same object differently, as `dev/` and `prod/` do.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::{Path, PathBuf},
};

use kube::{
    Object,
    helm::{HOOK, Hook},
    objects,
    types::RBAC_GROUP,
};
use yaml::{Tree, error::Result};

use crate::cli::subjects::Source;

#[derive(Default)]
pub struct Release {
    pub manifests: Vec<Tree>,
    pub sources: Vec<Source>,
}

/// Each by the folder, or the one file, that it lies in. A file belongs to the innermost.
pub struct Releases(pub BTreeMap<PathBuf, Release>);

impl Releases {
    pub fn new(manifests: Vec<Tree>, sources: Vec<Source>) -> Result<Self> {
        let mut roots = rivals(&manifests, &sources)?;
        roots.extend(sources.iter().flat_map(|source| &source.located.files).map(|file| file.folder.clone()));
        let mut releases = BTreeMap::<PathBuf, Release>::new();
        for (tree, source) in manifests.into_iter().zip(sources) {
            let root = source.located.absolute.ancestors().find(|folder| roots.contains(*folder));
            let release = releases.entry(root.map(Path::to_owned).unwrap_or_default()).or_default();
            release.manifests.push(tree);
            release.sources.push(source);
        }
        Ok(Self(releases))
    }

    /// What the release at `root` may rely on besides its own: the manifests around it and inside it, but none beside it.
    pub fn context_of(&self, root: &Path) -> Vec<&Tree> {
        let others = self.0.iter().filter(|(other, _)| *other != root);
        let nested = others.filter(|(other, _)| root.starts_with(other) || other.starts_with(root));
        nested.flat_map(|(_, release)| &release.manifests).collect()
    }
}

/// Where the paths of two definitions part, for each object that a hook can be or depend on.
fn rivals(manifests: &[Tree], sources: &[Source]) -> Result<BTreeSet<PathBuf>> {
    let mut definitions = HashMap::<_, Vec<(&Path, Object<'_>)>>::new();
    let mut has_hook = false;
    for (tree, source) in manifests.iter().zip(sources) {
        for object in objects(std::slice::from_ref(tree))? {
            let is_hook = Hook::of_any_applier(&object).is_some();
            has_hook |= is_hook;
            if is_hook || object.group == RBAC_GROUP || matches!(object.kind, "ServiceAccount" | "ConfigMap" | "Secret")
            {
                // One release may well have an object both as a hook and not.
                let key = (object.kind, object.namespace, object.name, object.annotation(HOOK).str());
                definitions.entry(key).or_default().push((&source.located.absolute, object));
            }
        }
    }
    let differ =
        |all: &[(&Path, Object<'_>)]| all.windows(2).any(|two| two[0].1.node.to_value() != two[1].1.node.to_value());
    let mut roots = BTreeSet::new();
    for mut all in definitions.into_values().filter(|all| has_hook && differ(all)) {
        all.sort_by_key(|(path, _)| *path);
        for (one, other) in all.windows(2).map(|two| (two[0].0, two[1].0)).filter(|(one, other)| one != other) {
            let shared = one.components().zip(other.components()).take_while(|(a, b)| a == b).count();
            roots.extend([one, other].map(|path| path.components().take(shared + 1).collect::<PathBuf>()));
        }
    }
    Ok(roots)
}
