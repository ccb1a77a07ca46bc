//! The [`Host`] of the native binary.

use std::{
    env,
    ffi::OsString,
    fs,
    io::{self, IsTerminal, Read, Write},
    path::{Path, PathBuf},
    process::{Command, Output, Stdio},
    sync::atomic::{AtomicUsize, Ordering},
    thread,
};

use chart::helm::HelmOutput;
use indicatif::{ProgressBar, ProgressStyle};
use tempfile::TempDir;

use super::{
    host::{Host, Stream},
    signals,
};

pub struct NativeHost;

/// The usual stack size of a main thread. The shell parser needs more than a spawned thread gets by default.
const STACK_BYTES: usize = 8 << 20;

fn finished(output: Output) -> HelmOutput {
    let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
    HelmOutput { succeeded: output.status.success(), stdout: output.stdout, stderr }
}

/// A temporary folder that other users cannot read, since values may hold secrets.
fn folder_with(files: &[(&str, &[u8])]) -> io::Result<TempDir> {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
    let folder = builder.prefix("krm-teardown-").tempdir()?;
    for (name, bytes) in files {
        let path = folder.path().join(name);
        path.parent().map(fs::create_dir_all).transpose()?;
        fs::write(path, bytes)?;
    }
    Ok(folder)
}

fn filled_in(word: &str, folder: &TempDir) -> OsString {
    match word.strip_prefix("{}") {
        Some(rest) => OsString::from_iter([folder.path().as_os_str(), rest.as_ref()]),
        None => word.into(),
    }
}

impl Host for NativeHost {
    fn read(&self, path: Option<&Path>, limit: usize) -> io::Result<Vec<u8>> {
        let source: Box<dyn Read> = match path {
            Some(path) => Box::new(fs::File::open(path)?),
            None => Box::new(io::stdin()),
        };
        let mut bytes = Vec::new();
        source.take(limit as u64).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    fn write_beside(&self, path: &Path, bytes: &[u8]) -> io::Result<PathBuf> {
        let path = std::path::absolute(path)?;
        let folder = path.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        // tempfile would create the file with mode 0600. `File::create_new` gives it the mode that the umask allows.
        let mut temporary =
            tempfile::Builder::new().prefix(".krm-teardown-").make_in(folder, |path| fs::File::create_new(path))?;
        if let Ok(old) = fs::metadata(&path) {
            // Only root may change a file's owner. For other users this fails, and they own the new file.
            #[cfg(unix)]
            let _ = {
                use std::os::unix::fs::{MetadataExt, fchown};
                fchown(temporary.as_file(), Some(old.uid()), Some(old.gid()))
            };
            temporary.as_file().set_permissions(old.permissions())?;
        }
        temporary.write_all(bytes)?;
        temporary.as_file().sync_all()?;
        Ok(temporary.into_temp_path().keep()?)
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        fs::rename(from, to)
    }

    fn without_interruption(&self, work: &mut dyn FnMut()) -> io::Result<()> {
        let _deferral = signals::defer()?;
        work();
        Ok(())
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        fs::remove_file(path)
    }

    fn is_folder(&self, path: &Path) -> io::Result<bool> {
        Ok(fs::metadata(path)?.is_dir())
    }

    fn is_file(&self, path: &Path) -> bool {
        path.is_file()
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().into())).collect()
    }

    fn canonical(&self, path: &Path) -> io::Result<PathBuf> {
        fs::canonicalize(path)
    }

    fn run_on_copy(&self, program: &str, arguments: &[String], files: &[(&str, &[u8])]) -> io::Result<HelmOutput> {
        // Declared first, so that the copy is removed before a signal takes effect.
        let _deferral = signals::defer()?;
        let copy = folder_with(files)?;
        let arguments = arguments.iter().map(|word| filled_in(word, &copy));
        Command::new(program).args(arguments).stdin(Stdio::null()).output().map(finished)
    }

    fn in_parallel(&self, count: usize, things: &str, job: &(dyn Fn(&dyn Host, usize) + Sync)) {
        let is_shown = count > 1 && self.is_terminal(Stream::Error);
        let progress = if is_shown { ProgressBar::new(count as u64) } else { ProgressBar::hidden() };
        if let Ok(style) = ProgressStyle::with_template(&format!("{{bar:30}} {{pos}}/{{len}} {things}")) {
            progress.set_style(style);
        }
        progress.tick();
        let next = AtomicUsize::new(0);
        let work = || {
            for position in std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed)).take_while(|at| *at < count)
            {
                job(self, position);
                progress.inc(1);
            }
        };
        thread::scope(|scope| {
            for _ in 1..thread::available_parallelism().map_or(1, usize::from).min(count) {
                // If no thread can be started, the current thread does all the work.
                let _ = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work);
            }
            work();
        });
        progress.finish_and_clear();
    }

    fn variable(&self, name: &str) -> Option<String> {
        env::var(name).ok()
    }

    fn is_terminal(&self, stream: Stream) -> bool {
        match stream {
            Stream::Input => io::stdin().is_terminal(),
            Stream::Output => io::stdout().is_terminal(),
            Stream::Error => io::stderr().is_terminal(),
        }
    }

    fn print(&self, text: &str) -> io::Result<()> {
        let mut stdout = io::stdout().lock();
        stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
    }

    fn print_error(&self, text: &str) {
        // A failure to write to standard error cannot be reported anywhere.
        let _ = io::stderr().write_all(text.as_bytes());
    }
}
