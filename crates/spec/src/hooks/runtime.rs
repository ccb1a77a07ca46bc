//! How a Job's container starts the shell runtime, and which runtimes are known.

use sha2::{Digest, Sha256};

/// A version and its runtime's checksum on each line, this version last. All of them take the same step lists.
const KNOWN: &str = include_str!("runtimes.txt");

/// A container's `command` is these words, then the runtime, then [`PROGRAM_NAME`]. Its `args` is the step list.
pub const SHELL: [&str; 2] = ["/bin/sh", "-c"];
pub const PROGRAM_NAME: &str = "krm-teardown";

/// The variables that hold the name that a Job has, and the name that it was generated with.
pub const JOB_NAME: &str = "JOB_NAME";
pub const GENERATED_AS: &str = "GENERATED_AS";
/// The variable that is set while the skip switch exists.
pub const SKIP_REASON: &str = "SKIP_REASON";
/// With this variable set, a Job takes the uninstall for meant, and leaves the markers alone.
pub const MEANT: &str = "KRM_TEARDOWN_MEANT";
/// With this variable set, a Job only lists, and prints a line `would VERB: KIND NAMESPACE/NAME` for each object.
pub const DRY_RUN: &str = "KRM_TEARDOWN_DRY_RUN";

/// Tools that rewrite YAML may change the line breaks at a text's end, so those do not count.
pub fn checksum(runtime: &str) -> String {
    format!("{:x}", Sha256::digest(runtime.trim_end()))
}

/// This version, and the checksum of its runtime.
pub fn current() -> &'static str {
    KNOWN.lines().last().unwrap_or_default()
}

/// The step list of a container, given its `command` and `args` together, if it runs a known runtime.
pub fn step_list<'w>(words: &[&'w str]) -> Option<&'w str> {
    let [shell, flag, runtime, PROGRAM_NAME, list] = *words else { return None };
    let checksum = checksum(runtime);
    ([shell, flag] == SHELL && KNOWN.lines().any(|line| line.ends_with(&checksum))).then_some(list)
}
