//! The only way in which a command changes files.
//!
//! New content is first written to temporary files. Only if that works, and every file is still as the command read it,
//! are those renamed into place. A signal waits until that is over.

use std::{
    io,
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::{Context, Result, bail};
use chart::Files;

use super::{
    host::Host,
    inputs::{self, shown},
};

/// A file as the command read it, and as it is to be. `None` stands for no file.
pub struct FileChange {
    pub path: PathBuf,
    pub old: Option<Rc<[u8]>>,
    pub new: Option<Rc<[u8]>>,
}

impl FileChange {
    /// A change to the file at `path` within the chart that was read from `folder`.
    pub fn in_chart(folder: &Path, files: &Files, path: &str, new: Option<&[u8]>) -> Self {
        let old = files.files.get(path).map(|file| file.bytes.clone());
        Self { path: folder.join(path), old, new: new.map(Rc::from) }
    }

    /// Each file of the chart, as it is. With these among the changes, an edit to any of them stops the writing.
    pub fn unchanged_in_chart(folder: &Path, files: &Files) -> impl Iterator<Item = Self> {
        let unpacked = files.files.iter().filter(|(_, file)| !file.is_packed);
        unpacked.map(move |(path, file)| Self::in_chart(folder, files, path, Some(&file.bytes)))
    }
}

/// Makes all the changes in order, or none of them.
pub fn write(host: &dyn Host, changes: &[FileChange]) -> Result<()> {
    if changes.iter().all(|change| change.old == change.new) {
        return Ok(());
    }
    let mut result = Ok(());
    host.without_interruption(&mut || result = write_now(host, changes))?;
    result
}

fn write_now(host: &dyn Host, changes: &[FileChange]) -> Result<()> {
    const UNCHANGED: &str = "no file was changed";
    let real_changes = || changes.iter().filter(|change| change.old != change.new);
    let replacements = real_changes().map(|change| Replacement::prepare(host, &change.path, change.new.as_deref()));
    let replacements = replacements.collect::<Result<Vec<_>>>().context(UNCHANGED)?;
    changes.iter().try_for_each(|change| check_is_as_read(host, change)).context(UNCHANGED)?;
    for (done, replacement) in replacements.into_iter().enumerate() {
        let Err(error) = replacement.commit() else { continue };
        // Last first, so that a hook is back before what replaced it goes.
        for change in Vec::from_iter(real_changes().take(done)).into_iter().rev() {
            let restored =
                Replacement::prepare(host, &change.path, change.old.as_deref()).and_then(Replacement::commit);
            restored.with_context(|| format!("{error:#}; and the files before it could not all be restored"))?;
        }
        return Err(error.context(UNCHANGED));
    }
    Ok(())
}

fn check_is_as_read(host: &dyn Host, FileChange { path, old, .. }: &FileChange) -> Result<()> {
    let now = inputs::exists(host, path).then(|| inputs::read(host, path)).transpose()?;
    if now.as_deref() != old.as_deref() {
        bail!("{}: something else has changed it since it was read; run the command again", shown(path));
    }
    Ok(())
}

/// A change that one rename, or one removal, completes.
struct Replacement<'a> {
    host: &'a dyn Host,
    path: &'a Path,
    /// The temporary file, and the file that it replaces, with links resolved. `None` if the file is to go.
    rename: Option<(PathBuf, PathBuf)>,
}

impl<'a> Replacement<'a> {
    fn prepare(host: &'a dyn Host, path: &'a Path, bytes: Option<&[u8]>) -> Result<Self> {
        let real = host.canonical(path).unwrap_or_else(|_| path.to_owned());
        let temporary = bytes.map(|bytes| host.write_beside(&real, bytes)).transpose();
        let temporary = temporary.with_context(|| format!("{}: cannot write it", shown(path)))?;
        Ok(Self { host, path, rename: temporary.map(|temporary| (temporary, real)) })
    }

    fn commit(mut self) -> Result<()> {
        let Some((temporary, real)) = &self.rename else {
            // Another run may have made the same changes this instant. Undoing ours would undo those too.
            let removed = self.host.remove(self.path);
            let removed = removed.or_else(|error| (error.kind() == io::ErrorKind::NotFound).then_some(()).ok_or(error));
            return removed.with_context(|| format!("{}: cannot remove it", shown(self.path)));
        };
        self.host.rename(temporary, real).with_context(|| format!("{}: cannot write it", shown(self.path)))?;
        self.rename = None;
        Ok(())
    }
}

impl Drop for Replacement<'_> {
    fn drop(&mut self) {
        if let Some((temporary, _)) = &self.rename {
            // The error that led here matters more.
            let _ = self.host.remove(temporary);
        }
    }
}
