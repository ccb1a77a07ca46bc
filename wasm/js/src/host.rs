//! The command line's [`Host`], over the object that `package/host.js` makes.

use std::{
    io,
    path::{Path, PathBuf},
};

use krm_teardown::cli::{HelmOutput, Host, Stream};
use wasm_bindgen::prelude::wasm_bindgen;

#[wasm_bindgen]
extern "C" {
    pub type NodeHost;
    type Thrown;
    type Ended;
    type Files;

    #[wasm_bindgen(method, catch, js_name = read)]
    fn js_read(this: &NodeHost, path: Option<String>, limit: usize) -> Result<Vec<u8>, Thrown>;
    #[wasm_bindgen(method, catch, js_name = writeBeside)]
    fn js_write_beside(this: &NodeHost, path: &str, bytes: &[u8]) -> Result<String, Thrown>;
    #[wasm_bindgen(method, catch, js_name = rename)]
    fn js_rename(this: &NodeHost, from: &str, to: &str) -> Result<(), Thrown>;
    #[wasm_bindgen(method, js_name = ignoreSignals)]
    fn js_ignore_signals(this: &NodeHost, is_on: bool);
    #[wasm_bindgen(method, js_name = isFile)]
    fn js_is_file(this: &NodeHost, path: &str) -> bool;
    #[wasm_bindgen(method, catch, js_name = remove)]
    fn js_remove(this: &NodeHost, path: &str) -> Result<(), Thrown>;
    #[wasm_bindgen(method, catch, js_name = isFolder)]
    fn js_is_folder(this: &NodeHost, path: &str) -> Result<bool, Thrown>;
    #[wasm_bindgen(method, catch, js_name = list)]
    fn js_list(this: &NodeHost, path: &str) -> Result<Vec<String>, Thrown>;
    #[wasm_bindgen(method, catch, js_name = canonical)]
    fn js_canonical(this: &NodeHost, path: &str) -> Result<String, Thrown>;
    #[wasm_bindgen(method, js_name = files)]
    fn js_files(this: &NodeHost, names: Vec<String>, lengths: &[u32], contents: &[u8]) -> Files;
    #[wasm_bindgen(method, catch, js_name = runOnCopy)]
    fn js_run_on_copy(this: &NodeHost, program: &str, arguments: Vec<String>, files: Files) -> Result<Ended, Thrown>;
    #[wasm_bindgen(method, js_name = variable)]
    fn js_variable(this: &NodeHost, name: &str) -> Option<String>;
    #[wasm_bindgen(method, js_name = isTerminal)]
    fn js_is_terminal(this: &NodeHost, descriptor: u8) -> bool;
    #[wasm_bindgen(method, catch, js_name = print)]
    fn js_print(this: &NodeHost, descriptor: u8, bytes: &[u8]) -> Result<(), Thrown>;

    #[wasm_bindgen(method, getter)]
    fn code(this: &Thrown) -> Option<String>;
    #[wasm_bindgen(method, getter)]
    fn message(this: &Thrown) -> String;

    #[wasm_bindgen(method, getter)]
    fn succeeded(this: &Ended) -> bool;
    #[wasm_bindgen(method, getter)]
    fn stdout(this: &Ended) -> Vec<u8>;
    #[wasm_bindgen(method, getter)]
    fn stderr(this: &Ended) -> String;
}

impl From<Thrown> for io::Error {
    fn from(thrown: Thrown) -> Self {
        let kind = match thrown.code().as_deref() {
            Some("EPIPE") => io::ErrorKind::BrokenPipe,
            Some("ENOENT") => io::ErrorKind::NotFound,
            _ => io::ErrorKind::Other,
        };
        Self::new(kind, thrown.message())
    }
}

impl From<Ended> for HelmOutput {
    fn from(ended: Ended) -> Self {
        Self { succeeded: ended.succeeded(), stdout: ended.stdout(), stderr: ended.stderr() }
    }
}

fn text(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

impl NodeHost {
    fn files(&self, files: &[(&str, &[u8])]) -> Files {
        let (names, contents): (Vec<String>, Vec<&[u8]>) =
            files.iter().map(|(name, bytes)| (name.to_string(), *bytes)).unzip();
        let lengths: Vec<u32> = contents.iter().map(|bytes| bytes.len() as u32).collect();
        self.js_files(names, &lengths, &contents.concat())
    }
}

impl Host for NodeHost {
    fn read(&self, path: Option<&Path>, limit: usize) -> io::Result<Vec<u8>> {
        Ok(self.js_read(path.map(text), limit)?)
    }

    fn write_beside(&self, path: &Path, bytes: &[u8]) -> io::Result<PathBuf> {
        Ok(self.js_write_beside(&text(path), bytes)?.into())
    }

    fn rename(&self, from: &Path, to: &Path) -> io::Result<()> {
        Ok(self.js_rename(&text(from), &text(to))?)
    }

    fn without_interruption(&self, work: &mut dyn FnMut()) -> io::Result<()> {
        self.js_ignore_signals(true);
        work();
        self.js_ignore_signals(false);
        Ok(())
    }

    fn is_file(&self, path: &Path) -> bool {
        self.js_is_file(&text(path))
    }

    fn remove(&self, path: &Path) -> io::Result<()> {
        Ok(self.js_remove(&text(path))?)
    }

    fn is_folder(&self, path: &Path) -> io::Result<bool> {
        Ok(self.js_is_folder(&text(path))?)
    }

    fn list(&self, folder: &Path) -> io::Result<Vec<PathBuf>> {
        Ok(self.js_list(&text(folder))?.into_iter().map(PathBuf::from).collect())
    }

    fn canonical(&self, path: &Path) -> io::Result<PathBuf> {
        Ok(self.js_canonical(&text(path))?.into())
    }

    fn run_on_copy(&self, program: &str, arguments: &[String], files: &[(&str, &[u8])]) -> io::Result<HelmOutput> {
        Ok(self.js_run_on_copy(program, arguments.to_vec(), self.files(files))?.into())
    }

    fn in_parallel(&self, count: usize, _: &str, job: &(dyn Fn(&dyn Host, usize) + Sync)) {
        (0..count).for_each(|position| job(self, position));
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.js_variable(name)
    }

    fn is_terminal(&self, stream: Stream) -> bool {
        self.js_is_terminal(match stream {
            Stream::Input => 0,
            Stream::Output => 1,
            Stream::Error => 2,
        })
    }

    fn print(&self, text: &str) -> io::Result<()> {
        Ok(self.js_print(1, text.as_bytes())?)
    }

    fn print_error(&self, text: &str) {
        // A failure to write to standard error cannot be reported anywhere.
        let _ = self.js_print(2, text.as_bytes());
    }
}
