//! The container's files: those that are mounted from the input, and those that the script writes.

use kube::kubectl::UNKNOWN;
use yaml::words;

use crate::{Value, walker::Walker};

impl<'t> Walker<'_, 't> {
    pub fn file(&self, path: &str) -> Option<Value<'t>> {
        self.setup.files.get(path).or_else(|| self.setup.files.get(&self.absolute(path))).cloned()
    }

    /// Records a write. `>` and `>>` are not told apart, so an existing file gets either content.
    pub fn write_file(&mut self, path: String, content: Value<'t>) {
        let either = self.setup.files.get(&path).map(|earlier| earlier.or(&content));
        self.setup.files.insert(path, either.unwrap_or(content));
    }

    pub fn absolute(&self, path: &str) -> String {
        let here = self.state.get("PWD").and_then(|values| values.first()?.known());
        let here = here.or(self.setup.container.get("workingDir").text()).filter(|_| !path.starts_with('/'));
        let parts = here.unwrap_or("").split('/').chain(path.split('/')).filter(|part| !matches!(*part, "" | "."));
        parts.flat_map(|part| ["/", part]).collect()
    }

    /// Whether `path` is surely outside every volume, in a container that may write nowhere else.
    pub fn is_read_only(&self, path: &str) -> bool {
        let container = self.setup.container;
        let mounts = container.get("volumeMounts").items().map(|mount| mount.get("mountPath").str());
        // `/var/run` is a link to `/run` in most images.
        let inner = |path: &str| path.trim_matches('/').trim_start_matches("var/").to_owned();
        let may_be_in = |folder: &str| inner(path).starts_with(&inner(folder)) || path[1..].starts_with(&inner(folder));
        container.at("securityContext.readOnlyRootFilesystem").as_bool() == Some(true)
            && path.starts_with('/')
            && !path.contains(UNKNOWN)
            && !path.contains("/../")
            && !mounts.chain(["/proc", "/sys"]).any(may_be_in)
    }

    /// Whether `path` is in a folder all of whose files are known, and is none of them.
    pub fn is_missing(&self, path: &str) -> bool {
        let absolute = self.absolute(path);
        let is_in_known_folder =
            absolute.rsplit_once('/').is_some_and(|(own, _)| self.setup.known_folders.contains(&own));
        is_in_known_folder && path.contains('/') && !path.contains(UNKNOWN) && self.file(path).is_none()
    }

    /// The files in a folder and its subfolders, each with its path relative to `folder`.
    fn files_below(&self, folder: &str) -> impl Iterator<Item = (&str, &Value<'t>)> {
        let prefix = self.absolute(folder) + "/";
        let later = self.setup.files.range(prefix.clone()..);
        later.map_while(move |(path, content)| Some((path.strip_prefix(&prefix)?, content)))
    }

    /// What `kubectl -f FOLDER` reads, as one stream.
    pub fn manifests_in(&self, folder: &str, is_recursive: bool) -> Option<Value<'t>> {
        let is_read = |name: &str| {
            [".yaml", ".yml", ".json"].iter().any(|end| name.ends_with(end)) && (is_recursive || !name.contains('/'))
        };
        let files: Vec<Value<'t>> =
            self.files_below(folder).filter(|(name, _)| is_read(name)).map(|(_, content)| content.clone()).collect();
        Some(Value::join(&files, "\n---\n", files.first()?.at.clone()))
    }

    /// Expands a path with `*` in its last part. If no file matches, the shell keeps the pattern unchanged.
    pub fn matching_files(&self, pattern: Value<'t>) -> Vec<Value<'t>> {
        let (folder, wanted) = pattern.text.split_at(pattern.text.rfind('/').map_or(0, |slash| slash + 1));
        let names = self.files_below(folder).map(|(name, _)| name);
        let paths: Vec<Value<'t>> = names
            .filter(|name| !name.contains('/') && words::matches(wanted, name))
            .map(|name| pattern.with_text(format!("{folder}{name}")))
            .collect();
        if paths.is_empty() { vec![pattern] } else { paths }
    }
}
