//! What users stored with a released version. Each folder of `testdata/released/` is the output of that commit.

use std::fs;

use crate::support::{Folder, Run, assert_has, documents, name_of, of_kind, repository, verdicts};

const COMMITS: [&str; 2] = ["7e3b085", "a0d7ff3"];

fn copy_of(commit: &str, name: &str) -> Folder {
    let folder = Folder::new();
    folder.copy(&repository(&format!("testdata/released/{commit}/{name}")), "old");
    folder.copy(&folder.path("old"), "fresh");
    folder
}

#[test]
fn stored_hooks_are_still_linted_and_planned() {
    for commit in COMMITS {
        for name in ["chart", "kpt"] {
            let folder = copy_of(commit, name);
            assert_has(&folder.cli("lint old").run().ok(), &["2 hooks checked, 0 not analysed in full: 0 errors"]);
            let mut found = verdicts(&folder.cli("lint old --format json").run().ok());
            found.sort();
            let log_policies = vec!["flux-log-policy:warning"; if commit == "a0d7ff3" { 2 } else { 0 }];
            assert_eq!(found, [log_policies, vec!["stale-hook:warning"]].concat(), "{commit} {name}");
            let plan = folder.cli("plan old").run().ok();
            assert_has(&plan, &["changes  helmreleases ", "deletes  helmreleases with ", "deletes  datavolumes with "]);
            assert!(["LACKS", "FAILS", "unknown"].iter().all(|word| !plan.contains(word)), "{plan}");
        }
    }
}

#[test]
fn a_template_is_replaced_by_what_a_fresh_chart_gets() {
    for commit in COMMITS {
        let folder = copy_of(commit, "chart");
        let names = || {
            let objects = documents(&folder.tool("helm4", "template demo old").run().ok());
            let mut names: Vec<_> = objects.iter().map(|own| format!("{} {}", own["kind"], name_of(own))).collect();
            // The other markers are newer.
            names.retain(|name| !name.contains("ConfigMap") || name.ends_with("-skip"));
            (objects.len(), names)
        };
        let (_, before) = names();
        folder.cli("chart old --check").run().exits(1);
        fs::remove_file(folder.path("fresh/templates/teardown.yaml")).unwrap();
        folder.cli("chart old fresh").run().ok();
        folder.command("diff", "-r old fresh").run().ok();
        // The skip switch keeps its name, so one that was made by hand still counts.
        assert_eq!(names(), (13, before));
    }
}

#[test]
fn a_kpt_packages_output_is_replaced_where_it_stands() {
    for commit in COMMITS {
        let folder = copy_of(commit, "kpt");
        let output = |package: &str| documents(&folder.read(&format!("{package}/teardown-generated.yaml")));
        let switch = || name_of(of_kind(&output("old"), "ConfigMap")[0]).to_owned();
        let before = switch();
        fs::remove_file(folder.path("fresh/teardown-generated.yaml")).unwrap();
        for package in ["old", "fresh"] {
            folder.tool("kpt", &format!("fn render {package} --allow-exec")).run().ok();
        }
        assert_eq!((output("old").len(), switch()), (13, before));
        assert!(output("old") == output("fresh"), "{commit}");
        folder.command("diff", "-r -x teardown-generated.yaml old fresh").run().ok();
    }
}
