//! The [`Host`] of the native binary.

use std::{
    ffi::OsStr,
    fs,
    io::{self, IsTerminal, Read, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

use super::{Finished, Host, Stream};

pub struct NativeHost;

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

    fn write(&self, path: &Path, bytes: &[u8]) -> io::Result<()> {
        let path = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().unwrap_or(Path::new("."));
        fs::create_dir_all(folder)?;
        // Unlike tempfile's own, a file made this way has the mode that the umask gives.
        let mut temporary =
            tempfile::Builder::new().prefix(".krm-teardown-").make_in(folder, |path| fs::File::create_new(path))?;
        if let Ok(old) = fs::metadata(&path) {
            temporary.as_file().set_permissions(old.permissions())?;
        }
        temporary.write_all(bytes)?;
        temporary.as_file().sync_all()?;
        temporary.persist(&path).map(drop).map_err(|failure| failure.error)
    }

    fn is_folder(&self, path: &Path) -> io::Result<bool> {
        Ok(fs::metadata(path)?.is_dir())
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name().into())).collect()
    }

    fn canonical(&self, path: &Path) -> io::Result<PathBuf> {
        fs::canonicalize(path)
    }

    fn run_on_copy(&self, program: &str, arguments: &[String], files: &[(&str, &[u8])]) -> io::Result<Finished> {
        let copy = tempfile::Builder::new().prefix("krm-teardown-").tempdir()?;
        for (name, bytes) in files {
            let path = copy.path().join(name);
            path.parent().map(fs::create_dir_all).transpose()?;
            fs::write(path, bytes)?;
        }
        let arguments =
            arguments.iter().map(|word| if word == "{}" { copy.path().as_os_str() } else { OsStr::new(word) });
        let output = Command::new(program).args(arguments).stdin(Stdio::null()).output()?;
        let stderr = String::from_utf8_lossy(&output.stderr).into_owned();
        Ok(Finished { succeeded: output.status.success(), stdout: output.stdout, stderr })
    }

    fn variable(&self, name: &str) -> Option<String> {
        std::env::var(name).ok()
    }

    fn is_terminal(&self, stream: Stream) -> bool {
        match stream {
            Stream::Input => io::stdin().is_terminal(),
            Stream::Output => io::stdout().is_terminal(),
        }
    }

    fn print(&self, text: &str) -> io::Result<()> {
        let mut stdout = io::stdout().lock();
        stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush())
    }

    fn print_error(&self, text: &str) {
        // There is nowhere left to report a failure of this.
        let _ = io::stderr().write_all(text.as_bytes());
    }
}
