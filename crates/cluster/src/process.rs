//! Running other programs.

use std::{
    env,
    ffi::OsString,
    fs,
    io::{self, Write},
    path::PathBuf,
    process::{Child, Command, Stdio},
    thread,
    time::{Duration, Instant},
};

use tempfile::TempDir;

const POLL_INTERVAL: Duration = Duration::from_millis(100);

pub struct ProcessOutput {
    pub succeeded: bool,
    pub stderr: String,
}

/// A program to run for a limited time. `{}` at the start of an argument, or of a variable's value, stands for a
/// temporary folder that holds `files`.
#[derive(Clone, Copy)]
pub struct TimedCommand<'a> {
    pub program: &'a str,
    pub arguments: &'a [String],
    pub variables: &'a [(&'a str, &'a str)],
    pub files: &'a [(&'a str, &'a [u8])],
    /// If set, the program writes all its output to this process's standard error. Otherwise its standard error is
    /// collected, and its standard output is dropped.
    pub shows_output: bool,
    pub seconds: u64,
}

/// Whether `program` is an executable file or, for a bare name, is on the PATH.
pub fn can_run(program: &str) -> bool {
    which::which(program).is_ok()
}

/// Runs a command on this process's own input and output, and tells whether the command succeeded. Its `KUBECONFIG`
/// lists a temporary file with the text `first_kubeconfig`, and then `kubeconfig_paths`.
pub fn run_attached(command: &[String], first_kubeconfig: &str, kubeconfig_paths: Vec<PathBuf>) -> io::Result<bool> {
    let mut file = tempfile::Builder::new().prefix("krm-teardown-").tempfile()?;
    file.write_all(first_kubeconfig.as_bytes())?;
    let paths = [file.path().to_owned()].into_iter().chain(kubeconfig_paths);
    let paths = env::join_paths(paths).map_err(io::Error::other)?;
    Ok(Command::new(&command[0]).args(&command[1..]).env("KUBECONFIG", paths).status()?.success())
}

/// Calls `keep_going` several times a second while the program runs. Gives `None` if the program had to be killed,
/// because its time was up or `keep_going` returned false.
pub fn run_timed(timed: TimedCommand<'_>, keep_going: &mut dyn FnMut() -> bool) -> io::Result<Option<ProcessOutput>> {
    let folder = private_folder_with(timed.files)?;
    // A file, unlike a pipe, needs no reader while the program runs.
    let stderr_path = folder.path().join("stderr");
    let stderr_file = fs::File::create_new(&stderr_path)?;
    let mut command = Command::new(timed.program);
    command.args(timed.arguments.iter().map(|word| with_folder(word, &folder))).stdin(Stdio::null());
    command.envs(timed.variables.iter().map(|(name, value)| (name, with_folder(value, &folder))));
    if timed.shows_output {
        command.stdout(io::stderr());
    } else {
        command.stdout(Stdio::null()).stderr(stderr_file);
    }
    #[cfg(unix)]
    std::os::unix::process::CommandExt::process_group(&mut command, 0);
    let (mut child, started) = (command.spawn()?, Instant::now());
    loop {
        if let Some(status) = child.try_wait()? {
            let stderr = String::from_utf8_lossy(&fs::read(stderr_path)?).into_owned();
            return Ok(Some(ProcessOutput { succeeded: status.success(), stderr }));
        }
        if started.elapsed() > Duration::from_secs(timed.seconds) || !keep_going() {
            return kill(&mut child).map(|()| None);
        }
        thread::sleep(POLL_INTERVAL);
    }
}

/// A temporary folder that other users cannot read, since a kubeconfig or values may hold secrets.
fn private_folder_with(files: &[(&str, &[u8])]) -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let folder = builder.prefix("krm-teardown-").tempdir()?;
    for (name, bytes) in files {
        let path = folder.path().join(name);
        path.parent().map_or(Ok(()), fs::create_dir_all)?;
        fs::write(path, bytes)?;
    }
    Ok(folder)
}

/// Replaces a leading `{}` with the folder's path.
fn with_folder(word: &str, folder: &TempDir) -> OsString {
    match word.strip_prefix("{}") {
        Some(rest) => OsString::from_iter([folder.path().as_os_str(), rest.as_ref()]),
        None => word.into(),
    }
}

/// Ends a process and, on Unix, the process group that it leads.
fn kill(child: &mut Child) -> io::Result<()> {
    #[cfg(unix)]
    let _ = rustix::process::kill_process_group(rustix::process::Pid::from_child(child), rustix::process::Signal::KILL);
    child.kill().and_then(|()| child.wait()).map(drop)
}
