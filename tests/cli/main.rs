//! The commands, and the tools that host the function. None of this needs a cluster. What needs helm, kpt,
//! kustomize, Node or git is behind the feature `tool-tests`.

#[cfg(feature = "tool-tests")]
mod adopt;
mod bytes;
#[cfg(feature = "tool-tests")]
mod cascades;
#[cfg(feature = "tool-tests")]
mod chart;
mod claims_in_use;
mod config_errors;
mod emitted;
mod existing_account;
mod field_paths;
mod fixes;
mod fuzz_findings;
#[cfg(feature = "tool-tests")]
mod generated_files;
#[cfg(feature = "tool-tests")]
mod generators;
#[cfg(feature = "tool-tests")]
mod guard;
mod hooks_only;
mod hosts;
#[cfg(feature = "tool-tests")]
mod init;
#[cfg(feature = "tool-tests")]
mod init_operators;
mod installed;
mod janitor;
#[cfg(feature = "tool-tests")]
mod library;
mod lint;
#[cfg(feature = "tool-tests")]
mod lint_charts;
mod manual;
mod messy_input;
mod namesakes;
#[cfg(feature = "tool-tests")]
mod overlays;
mod own_output;
mod pipelines;
mod plan;
#[cfg(feature = "tool-tests")]
mod pod_values;
mod post_renderer;
mod reference;
#[cfg(feature = "tool-tests")]
mod released;
#[cfg(feature = "tool-tests")]
mod repository;
#[cfg(feature = "tool-tests")]
mod runtime;
mod schema;
mod secrets;
#[cfg(feature = "tool-tests")]
mod sibling_claims;
mod step_errors;
#[path = "../support/mod.rs"]
mod support;
mod suspend;
#[cfg(feature = "tool-tests")]
mod values;
#[cfg(feature = "tool-tests")]
mod wrapper;

use support::{Folder, Ran, Run, teardown, testdata};

/// `render` with a `Teardown` of this `spec`, for the release `demo` in `tenant-a`.
fn render(spec: &str, manifests: impl AsRef<[u8]>) -> Ran {
    let folder = Folder::new();
    folder
        .write("teardown.yaml", teardown(spec))
        .cli("render -c teardown.yaml --release demo --namespace tenant-a")
        .feed(manifests)
}

fn example_config() -> String {
    testdata("tenant-cluster/teardown.yaml")
}

fn example_without_steps() -> String {
    example_config().split("  preDelete").next().unwrap().to_owned()
}

fn example_manifests() -> String {
    testdata("tenant-cluster/manifests.yaml")
}

fn indent(text: &str, spaces: usize) -> String {
    text.lines().map(|line| format!("{}{line}\n", " ".repeat(spaces))).collect()
}

fn resource_list(manifests: &str, config: &str) -> String {
    let documents = manifests.split("---\n").filter(|document| !document.trim().is_empty());
    let items: String = documents.map(|document| format!("- {}", &indent(document, 2)[2..])).collect();
    format!(
        "apiVersion: config.kubernetes.io/v1\nkind: ResourceList\nitems:\n{items}functionConfig:\n{}",
        indent(config, 2)
    )
}

/// Each folder of testdata/ that has a `teardown.yaml`.
fn examples() -> Vec<std::path::PathBuf> {
    let folders = std::fs::read_dir(support::repository("testdata")).unwrap().map(|entry| entry.unwrap().path());
    let mut examples: Vec<_> = folders.filter(|folder| folder.join("teardown.yaml").exists()).collect();
    examples.sort();
    assert!(!examples.is_empty());
    examples
}

fn render_example(folder: &std::path::Path) -> String {
    support::command(support::BINARY).args(["render", "-c", "teardown.yaml", "."]).current_dir(folder).run().ok()
}

/// Quick, and the same on every run.
fn seeded(cases: u32) -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(7);
    proptest::test_runner::Config { cases, rng_seed, failure_persistence: None, ..Default::default() }
}
