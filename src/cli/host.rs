//! What the command line needs from the system that it runs on.

use std::{
    io,
    path::{Path, PathBuf},
};

use chart::helm::HelmOutput;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Input,
    Output,
    Error,
}

pub trait Host {
    /// At most `limit` bytes of a file, or of standard input for `None`.
    fn read(&self, path: Option<&Path>, limit: usize) -> io::Result<Vec<u8>>;
    /// Replaces a file by renaming a temporary file over it. Keeps the file's mode, follows a symbolic link, and
    /// creates missing folders.
    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()>;
    /// Removes a file.
    fn remove(&self, path: &Path) -> io::Result<()>;
    /// Follows symbolic links, and fails if nothing is at `path`.
    fn is_folder(&self, path: &Path) -> io::Result<bool>;
    /// The names in a folder.
    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>>;
    fn canonical(&self, path: &Path) -> io::Result<PathBuf>;
    /// Runs a program. `{}` at the start of an argument stands for a temporary folder that holds `files`.
    fn run_on_copy(&self, program: &str, arguments: &[String], files: &[(&str, &[u8])]) -> io::Result<HelmOutput>;
    /// Calls `job` once with each number below `count`, at the same time where there are threads. A terminal is shown
    /// how many of the `things` are done.
    fn in_parallel(&self, count: usize, things: &str, job: &(dyn Fn(&dyn Host, usize) + Sync));
    fn variable(&self, name: &str) -> Option<String>;
    fn is_terminal(&self, stream: Stream) -> bool;
    fn print(&self, text: &str) -> io::Result<()>;
    fn print_error(&self, text: &str);
}
