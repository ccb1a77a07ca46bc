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
    /// Writes a hidden temporary file in the folder of `path`, with the mode of any file at `path`, and returns its
    /// path. Creates missing folders.
    fn write_beside(&self, path: &Path, bytes: &[u8]) -> io::Result<PathBuf>;
    fn rename(&self, from: &Path, to: &Path) -> io::Result<()>;
    /// Runs `work`, during which a signal does not end the process.
    fn without_interruption(&self, work: &mut dyn FnMut()) -> io::Result<()>;
    /// Removes a file.
    fn remove(&self, path: &Path) -> io::Result<()>;
    /// Follows symbolic links, and fails if nothing is at `path`.
    fn is_folder(&self, path: &Path) -> io::Result<bool>;
    /// Whether a regular file is at `path`, and not a pipe, socket or device. Follows symbolic links.
    fn is_file(&self, path: &Path) -> bool;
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
