//! A config under kustomize's `generators`, which gets none of the resources.

use crate::support::{Folder, Ran, Run, assert_has, documents, of_kind, replaced, repository, step_list_of, verdicts};

const ADVICE: &str = "list it under `transformers`";
const LEFTOVERS: &str = "  - deleteHookLeftovers: {}\n";

/// The example, with `old` replaced in one of its files.
fn example_with(file: &str, old: &str, new: &str) -> Folder {
    let (folder, path) = (Folder::new(), format!("it/{file}"));
    folder.copy(&repository("testdata/overlays/listed-under-generators"), "it");
    folder.write(&path, replaced(&folder.read(&path), old, new));
    folder
}

fn build(folder: &Folder) -> Ran {
    folder.tool("kustomize", "build --enable-alpha-plugins --enable-exec it").run()
}

#[test]
fn what_needs_the_input_fails_the_build() {
    for (old, new) in [
        (LEFTOVERS, LEFTOVERS),
        (LEFTOVERS, "  - deleteHelmReleases: {fromInput: true}\n"),
        ("namespace: shop", "namespace: $(inputNamespace)"),
    ] {
        let ran = build(&example_with("teardown.yaml", old, new)).exits(1);
        assert_has(&ran.stderr, &[ADVICE]);
        assert!(!ran.stderr.contains("leaves anything behind"), "{}", ran.stderr);
    }
}

#[test]
fn other_steps_are_generated_with_a_warning_since_an_empty_kustomization_looks_the_same() {
    let folder = example_with("teardown.yaml", LEFTOVERS, "");
    for kustomization in [folder.read("it/kustomization.yaml").as_str(), "transformers: [teardown.yaml]"] {
        let ran = build(folder.write("it/kustomization.yaml", kustomization)).exits(0);
        assert_has(&ran.stderr, &["warning", ADVICE]);
        assert_eq!(of_kind(&documents(&ran.stdout), "Job").len(), 1);
    }
}

#[test]
fn under_transformers_or_alone_in_a_kpt_package_nothing_is_said() {
    let folder = example_with("kustomization.yaml", "generators", "transformers");
    let ran = build(&folder).exits(0);
    assert_eq!(ran.stderr, "");
    assert_has(step_list_of(of_kind(&documents(&ran.stdout), "Job")[0]), &["staging-seed"]);
    assert_eq!(verdicts(&folder.cli("lint it --format json").run().ok()), [""; 0]);

    folder.write("alone/teardown.yaml", folder.read("it/teardown.yaml"));
    let ran = folder.tool("kpt", "fn eval alone --exec krm-teardown --fn-config alone/teardown.yaml").run().exits(0);
    assert!(!ran.both().contains("transformers"), "{}", ran.both());
}

#[test]
fn lint_reads_the_kustomization() {
    for entry in ["teardown.yaml", "./teardown.yaml"] {
        let folder = example_with("kustomization.yaml", "teardown.yaml", entry);
        for path in ["it", "it/teardown.yaml"] {
            let report = folder.cli(&format!("lint {path}")).run().exits(2).stdout;
            assert_has(&report, &["error[bad-config]", "it/kustomization.yaml:3", ADVICE]);
        }
    }
    let folder = example_with("kustomization.yaml", "teardown.yaml", "hooks");
    folder.write("it/hooks/teardown.yaml", folder.read("it/teardown.yaml"));
    folder.write("it/hooks/kustomization.yaml", "resources: [teardown.yaml]");
    assert_has(&folder.cli("lint it/hooks").run().exits(2).stdout, &[ADVICE]);
}
