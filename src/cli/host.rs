//! What the command line needs from the system that it runs on.

use std::{
    io,
    path::{Path, PathBuf},
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Stream {
    Input,
    Output,
    Error,
}

pub struct Finished {
    pub succeeded: bool,
    pub stdout: Vec<u8>,
    pub stderr: String,
}

/// A value for the variable `KUBECONFIG`.
#[derive(Clone, Copy)]
pub struct Kubeconfig<'a> {
    /// The text of a temporary file that goes before the others.
    pub first: &'a str,
    pub paths: &'a str,
}

/// A program to run for a limited time. `{}` at the start of an argument, or of a variable's value, is a temporary
/// folder holding `files`.
#[derive(Clone, Copy)]
pub struct Launch<'a> {
    pub program: &'a str,
    pub arguments: &'a [String],
    pub variables: &'a [(&'a str, &'a str)],
    pub files: &'a [(&'a str, &'a [u8])],
    /// All that it prints goes to this process's standard error. Otherwise only its standard error is collected.
    pub shows_output: bool,
    pub seconds: u64,
}

pub trait Host {
    /// At most `limit` bytes of a file, or of standard input for `None`.
    fn read(&self, path: Option<&Path>, limit: usize) -> io::Result<Vec<u8>>;
    /// Replaces a file through a temporary one, keeping its mode and any link to it. Creates its folders.
    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()>;
    /// Removes a file.
    fn remove(&self, path: &Path) -> io::Result<()>;
    /// Follows links.
    fn is_folder(&self, path: &Path) -> io::Result<bool>;
    /// The names in a folder.
    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>>;
    fn canonical(&self, path: &Path) -> io::Result<PathBuf>;
    /// Runs a program in which `{}` at the start of an argument is a temporary folder holding `files`.
    fn run_on_copy(&self, program: &str, arguments: &[String], files: &[(&str, &[u8])]) -> io::Result<Finished>;
    /// Calls `job` once with each number below `count`, at the same time where there are threads. A terminal is shown
    /// how many of the `things` are done.
    fn in_parallel(&self, count: usize, things: &str, job: &(dyn Fn(&dyn Host, usize) + Sync));
    /// Runs a program with this standard input.
    fn run(&self, program: &str, arguments: &[String], input: &[u8]) -> io::Result<Finished>;
    /// Runs a command on this process's own input and output. Tells whether it succeeded.
    fn run_attached(&self, command: &[String], kubeconfig: Kubeconfig<'_>) -> io::Result<bool>;
    /// `None` if the program had to be stopped: its time was up, or `goes_on` said no. A system that can do something
    /// else while a program runs calls `goes_on` several times a second.
    fn run_watched(&self, launch: Launch<'_>, goes_on: &mut dyn FnMut() -> bool) -> io::Result<Option<Finished>>;
    /// Whether there is such a file or, for a bare name, such a program on the PATH.
    fn can_run(&self, program: &str) -> bool;
    /// Puts a question on the terminal itself, whatever standard input is, and reads one line.
    fn ask(&self, question: &str) -> io::Result<String>;
    /// On a clock that never goes back.
    fn seconds(&self) -> u64;
    fn sleep(&self, milliseconds: u32);
    /// From now on the first Ctrl-C only sets `was_interrupted`, on a system that allows that.
    fn catch_interrupts(&self);
    fn was_interrupted(&self) -> bool;
    fn variable(&self, name: &str) -> Option<String>;
    fn is_terminal(&self, stream: Stream) -> bool;
    fn print(&self, text: &str) -> io::Result<()>;
    fn print_error(&self, text: &str);
}
