//! Groups the manifests outside charts into releases. They form one release, unless a folder has its own settings, or
//! two folders define the same object differently, as `dev/` and `prod/` do.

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

use crate::{
    Safety, Settings,
    repair::{ManifestFiles, repair},
    report::{Diagnostic, Excerpts, Results},
    surroundings::{self, Surroundings},
};

/// How often one release may repeat an object. Each copy of a Job is checked with each of its binding and its role.
const MAX_COPIES: usize = 8;
/// The copies in one file cannot be checked apart, and take cubic time.
const MAX_COPIES_IN_FILE: usize = 100;

/// Where a file of manifests lies.
pub trait ManifestSource {
    fn absolute_path(&self) -> &Path;
    /// The folders above the file that have a settings file.
    fn settings_folders(&self) -> impl Iterator<Item = &Path>;
}

pub struct ManifestRelease<S> {
    pub manifests: Vec<Tree>,
    /// One for each of the manifests.
    pub sources: Vec<S>,
}

impl<S> ManifestRelease<S> {
    /// Lints the release and applies the `allowed` fixes. Gives the results, and the new manifests if any were fixed.
    /// `writes` says whether the caller will write those, since the results describe the files as they are left.
    pub fn lint(
        &self,
        context: &[Object<'_>],
        settings: Settings<'_>,
        allowed: Option<Safety>,
        writes: bool,
    ) -> Result<(Results, Option<Vec<Tree>>)> {
        self.manifests.iter().try_for_each(check_has_few_copies)?;
        let (mut results, mut is_first_round) = (Results::default(), true);
        let repaired = repair(
            ManifestFiles::new(&self.manifests, |_| true).with_context(context),
            settings,
            allowed,
            |_, report, mended| {
                // Report the last round if the fixes get written, and otherwise the first.
                let is_reported = if writes { mended.is_empty() } else { std::mem::take(&mut is_first_round) };
                if is_reported {
                    let excerpts = Excerpts::default();
                    results.diagnostics = report
                        .findings
                        .iter()
                        .map(|finding| Diagnostic::new(finding, &|place| excerpts.of(place)))
                        .collect();
                    results.counts = report.counts;
                }
                results.fixed.extend(
                    mended
                        .iter()
                        .filter(|_| writes)
                        .map(|(_, fix)| format!("{}: {}", fix.edits[0].0.tree.name, fix.title)),
                );
            },
        )?
        .repaired;
        Ok((results, repaired))
    }
}

/// Each release by its root, which is a folder or a single file. A file belongs to the innermost root around it.
pub struct ManifestReleases<S>(pub BTreeMap<PathBuf, ManifestRelease<S>>);

impl<S: ManifestSource> ManifestReleases<S> {
    pub fn new(manifests: Vec<Tree>, sources: Vec<S>) -> Result<Self> {
        let mut roots = roots_of_conflicts(&manifests, &sources)?;
        roots.extend(sources.iter().flat_map(S::settings_folders).map(Path::to_owned));
        let mut releases = BTreeMap::new();
        for (tree, source) in manifests.into_iter().zip(sources) {
            let root = source.absolute_path().ancestors().find(|folder| roots.contains(*folder));
            let release = releases
                .entry(root.map(Path::to_owned).unwrap_or_default())
                .or_insert_with(|| ManifestRelease { manifests: Vec::new(), sources: Vec::new() });
            release.manifests.push(tree);
            release.sources.push(source);
        }
        Ok(Self(releases))
    }

    /// Calls `visit` with each release, and with the objects of enclosing and nested releases that it may rely on.
    pub fn for_each(&self, mut visit: impl FnMut(&ManifestRelease<S>, &[Object<'_>])) -> Result<()> {
        // A root sorts before all that is below it, so the enclosing releases form a stack.
        let mut enclosing: Vec<(&Path, Surroundings<'_>)> = Vec::new();
        for (root, release) in &self.0 {
            enclosing.retain(|(other, _)| root.starts_with(other));
            let mut nested = Vec::new();
            for (_, other) in self.0.range(root.clone()..).skip(1).take_while(|(other, _)| other.starts_with(root)) {
                nested.extend(objects(&other.manifests)?);
            }
            if enclosing.is_empty() && nested.is_empty() {
                visit(release, &[]);
                continue;
            }
            let (own, has_nested, nested) =
                (objects(&release.manifests)?, !nested.is_empty(), Surroundings::new(nested));
            let all: Vec<_> = enclosing.iter().map(|(_, index)| index).chain([&nested]).collect();
            visit(release, &surroundings::around(&own, &all));
            if has_nested {
                enclosing.push((root, Surroundings::new(own)));
            }
        }
        Ok(())
    }
}

/// Finds the hooks, and the objects that hooks depend on, which two files define differently, or many alike. Gives the
/// paths up to their first differing component, such as `dev` and `prod`.
fn roots_of_conflicts(manifests: &[Tree], sources: &[impl ManifestSource]) -> Result<BTreeSet<PathBuf>> {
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
                definitions.entry(key).or_default().push((source.absolute_path(), object));
            }
        }
    }
    let differ =
        |all: &[(&Path, Object<'_>)]| all.windows(2).any(|two| two[0].1.node.to_value() != two[1].1.node.to_value());
    let mut roots = BTreeSet::new();
    for mut all in definitions.into_values().filter(|all| has_hook && (all.len() > MAX_COPIES || differ(all))) {
        all.sort_by_key(|(path, _)| *path);
        for (one, other) in all.windows(2).map(|two| (two[0].0, two[1].0)).filter(|(one, other)| one != other) {
            let shared = one.components().zip(other.components()).take_while(|(a, b)| a == b).count();
            roots.extend([one, other].map(|path| path.components().take(shared + 1).collect::<PathBuf>()));
        }
    }
    Ok(roots)
}

fn check_has_few_copies(file: &Tree) -> Result<()> {
    let mut copies = HashMap::<_, usize>::new();
    for hook in objects(std::slice::from_ref(file))?.iter().filter(|object| Hook::of_any_applier(object).is_some()) {
        let count = copies.entry((hook.kind, hook.namespace, hook.name)).or_default();
        *count += 1;
        if *count > MAX_COPIES_IN_FILE && !hook.name.is_empty() {
            return Err(hook.node.error(format!(
                "this file defines {} more than {MAX_COPIES_IN_FILE} times; give each release a file of its own",
                hook.title()
            )));
        }
    }
    Ok(())
}
