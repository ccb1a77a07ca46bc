//! Shared by the test binaries and the benchmarks: running programs, and reading YAML with another parser than ours.

// Each binary uses its own part of this.
#![allow(dead_code)]

use std::{
    env,
    ffi::OsStr,
    fs,
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use serde::Deserialize;
use serde_json::Value;

pub const BINARY: &str = env!("CARGO_BIN_EXE_krm-teardown");

pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn testdata(path: &str) -> String {
    fs::read_to_string(repository("testdata").join(path)).unwrap()
}

/// The text of each file in a folder of testdata/, by name.
pub fn files_in(folder: &str) -> Vec<String> {
    let entries = fs::read_dir(repository("testdata").join(folder)).unwrap();
    let mut paths: Vec<_> = entries.map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    assert!(!paths.is_empty());
    paths.iter().map(|path| fs::read_to_string(path).unwrap()).collect()
}

pub fn tools_folder() -> PathBuf {
    let cache = env::var_os("XDG_CACHE_HOME").map_or_else(|| env::home_dir().unwrap().join(".cache"), PathBuf::from);
    env::var_os("KRM_TEARDOWN_TOOLS").map_or_else(|| cache.join("krm-teardown"), PathBuf::from)
}

/// Without this feature no test finds a tool, even on a machine that has it.
pub const HAS_TOOLS: bool = cfg!(feature = "tool-tests");

fn expect_tools(name: &str) {
    if !HAS_TOOLS {
        panic!("a test that needs {name} belongs behind the feature tool-tests");
    }
}

pub fn tool(name: &str) -> PathBuf {
    expect_tools(name);
    let path = tools_folder().join("bin").join(name);
    assert!(path.exists(), "{name} is missing; run scripts/install-tools.sh");
    path
}

pub fn wasm(path: &str) -> PathBuf {
    expect_tools("a wasm build");
    let path = repository("target/wasm").join(path);
    assert!(path.exists(), "{} is missing; run wasm/build.sh", path.display());
    path
}

/// A program that finds krm-teardown and the tools on its PATH.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    let first = [Path::new(BINARY).parent().map(Path::to_owned), HAS_TOOLS.then(|| tools_folder().join("bin"))];
    let path =
        env::join_paths(first.into_iter().flatten().chain(env::split_paths(&env::var_os("PATH").unwrap()))).unwrap();
    let mut command = Command::new(program);
    // No test may find a cluster of the user's.
    command
        .env("PATH", path)
        .env("KUBECONFIG", "/dev/null")
        .env_remove("KUBERNETES_SERVICE_HOST")
        .env_remove("HELM_BIN");
    command.envs((!HAS_TOOLS).then_some(("HELM_BIN", "no-helm-without-tool-tests")));
    command
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
    pub took: Duration,
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, code, "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    /// Its standard output, given that it succeeded.
    #[track_caller]
    pub fn ok(self) -> String {
        self.exits(0).stdout
    }

    pub fn both(&self) -> String {
        format!("{}{}", self.stdout, self.stderr)
    }
}

pub trait Run {
    fn feed(&mut self, input: impl AsRef<[u8]>) -> Ran;

    fn run(&mut self) -> Ran {
        self.feed("")
    }
}

impl Run for Command {
    fn feed(&mut self, input: impl AsRef<[u8]>) -> Ran {
        let started = Instant::now();
        let spawned = self.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn();
        let mut child = spawned.unwrap_or_else(|error| panic!("{self:?}: {error}"));
        let (mut stdin, input) = (child.stdin.take().unwrap(), input.as_ref().to_vec());
        // A program may end without reading.
        std::thread::spawn(move || stdin.write_all(&input));
        let output = child.wait_with_output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let code = output.status.code().unwrap_or(-1);
        Ran { code, stdout: text(&output.stdout), stderr: text(&output.stderr), took: started.elapsed() }
    }
}

/// A temporary folder to work in.
pub struct Folder(tempfile::TempDir);

impl Folder {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> &Self {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
        self
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn copy(&self, from: &Path, name: &str) -> &Self {
        command("cp").arg("-R").arg(from).arg(self.path(name)).run().ok();
        self
    }

    /// A chart with the usual fullname helper and one template.
    pub fn chart(&self, name: &str, template: &str) -> &Self {
        let chart = name.rsplit('/').next().unwrap();
        let fullname = format!(
            "{{{{- define \"{chart}.fullname\" -}}}}{{{{ if contains .Chart.Name .Release.Name }}}}{{{{ .Release.Name }}}}\
             {{{{ else }}}}{{{{ printf \"%s-%s\" .Release.Name .Chart.Name | trunc 63 }}}}{{{{ end }}}}{{{{- end }}}}\n"
        );
        self.write(&format!("{name}/Chart.yaml"), format!("apiVersion: v2\nname: {chart}\nversion: 0.1.0\n"))
            .write(&format!("{name}/templates/_helpers.tpl"), fullname)
            .write(&format!("{name}/templates/main.yaml"), template)
    }

    /// A program that runs in this folder. `words` are split at spaces.
    pub fn command(&self, program: impl AsRef<OsStr>, words: &str) -> Command {
        let mut command = command(program);
        command.current_dir(self.0.path()).args(words.split_whitespace());
        command
    }

    pub fn cli(&self, words: &str) -> Command {
        self.command(BINARY, words)
    }

    pub fn tool(&self, name: &str, words: &str) -> Command {
        self.command(tool(name), words)
    }
}

/// A `Teardown` with this `spec`.
pub fn teardown(spec: &str) -> String {
    let spec: String = spec.trim_matches('\n').lines().map(|line| format!("  {line}\n")).collect();
    format!(
        "apiVersion: krm-teardown.dev/v1alpha1\nkind: Teardown\nmetadata:\n  name: teardown\n  \
         annotations: {{config.kubernetes.io/local-config: \"true\"}}\nspec:\n{spec}"
    )
}

pub fn documents(text: &str) -> Vec<Value> {
    let documents = serde_yaml::Deserializer::from_str(text).map(|document| Value::deserialize(document).unwrap());
    documents.filter(|document| !document.is_null()).collect()
}

pub fn of_kind<'v>(objects: &'v [Value], kind: &str) -> Vec<&'v Value> {
    objects.iter().filter(|object| object["kind"] == kind).collect()
}

pub fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

pub fn text(value: &Value) -> &str {
    value.as_str().unwrap_or("")
}

pub fn name_of(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

pub fn container_of(job: &Value) -> &Value {
    &job["spec"]["template"]["spec"]["containers"][0]
}

/// The shell that is the same in every generated Job.
pub fn runtime_of(job: &Value) -> &str {
    text(&container_of(job)["command"][2])
}

/// The shell that is particular to a generated Job.
pub fn step_list_of(job: &Value) -> &str {
    text(&container_of(job)["args"][0])
}

#[track_caller]
pub fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// What the kubelet makes of a word of `command`, `args` or `env`.
pub fn kubelet_expand(word: &str, env: &[(String, String)]) -> String {
    let (mut out, mut rest) = (String::new(), word);
    while let Some((before, after)) = rest.split_once('$') {
        out += before;
        let reference = after.strip_prefix('(').and_then(|inside| inside.split_once(')'));
        if let Some((name, after)) = reference {
            out +=
                &env.iter().rfind(|(known, _)| known == name).map_or(format!("$({name})"), |(_, value)| value.clone());
            rest = after;
        } else {
            out.push('$');
            rest = after.strip_prefix('$').unwrap_or(after);
        }
    }
    out + rest
}

/// A hand-written pre-delete hook without a fault.
pub fn correct_hook() -> String {
    fs::read_to_string(repository("crates/lint/src/rules/correct_hook.yaml")).unwrap()
}

/// The one line of its script.
pub const CORRECT_SCRIPT: &str = "kubectl delete configmap state --ignore-not-found --timeout=60s";

#[track_caller]
pub fn replaced(text: &str, old: &str, new: &str) -> String {
    assert!(text.contains(old), "{old:?} is not in:\n{text}");
    text.replace(old, new)
}

/// Each finding of `lint --format json`, as `rule:severity`.
pub fn verdicts(report: &str) -> Vec<String> {
    let report: Value = serde_json::from_str(report).unwrap();
    items(&report["findings"])
        .iter()
        .map(|finding| format!("{}:{}", text(&finding["rule"]), text(&finding["severity"])))
        .collect()
}
