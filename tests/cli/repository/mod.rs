//! `lint` on a whole repository.

mod files;
mod places;
mod settings;
mod sharing;
mod unchecked;

use serde_json::Value;

use crate::support::{Folder, Run, correct_hook, items, replaced, repository, text};

const NEEDS_VALUE: &str = "# a\n{{ required \"set the licence\" .Values.licence }}\n";

/// A repository with copies of these charts of the test data.
fn with_charts(names: &[&str]) -> Folder {
    let folder = Folder::new();
    folder.write(".git/HEAD", "");
    for name in names {
        folder.copy(&repository(&format!("testdata/charts/repository/{name}")), name);
    }
    folder
}

/// A hook with one warning, `leftover`, at line 17. It has a safe fix.
fn leaves_its_role() -> String {
    replaced(&correct_hook(), "before-hook-creation,hook-succeeded\nrules", "before-hook-creation\nrules")
}

#[track_caller]
fn report(folder: &Folder, words: &str, exit_code: i32) -> Value {
    serde_json::from_str(&folder.cli(&format!("lint --format json {words}")).run().exits(exit_code).stdout).unwrap()
}

/// Each as `rule:severity file:line`.
#[track_caller]
fn findings(folder: &Folder, words: &str, exit_code: i32) -> Vec<String> {
    let brief =
        |it: &Value| format!("{}:{} {}:{}", text(&it["rule"]), text(&it["severity"]), text(&it["file"]), it["line"]);
    items(&report(folder, words, exit_code)["findings"]).iter().map(brief).collect()
}

fn link(folder: &Folder, target: &str, name: &str) {
    folder.command("ln", &format!("-s {target} {name}")).run().ok();
}
