//! What happens to a chart's files while `adopt` or `lint --fix` waits for Helm.

use std::{fs, os::unix::fs::PermissionsExt};

use super::{adopted, chart, job, snapshot};
use crate::support::{BINARY, Folder, Ran, Run, assert_has, correct_hook, replaced, tool};

const DELETE: &str = "kubectl delete cm {{ .Values.name | lower }}";

/// Runs the command. `script` runs once, when the command first starts Helm, and so after it has read the chart.
fn meanwhile(folder: &Folder, words: &str, script: &str) -> Ran {
    let helm = tool("helm4");
    let (helm, place) = (helm.display(), folder.path("").display().to_string());
    let once = format!("if mkdir {place}/happened 2>/dev/null; then (cd {place}; {script}) >&2; fi");
    folder.write("helm", format!("#!/bin/sh\nexport HELM_BIN={helm}\n{once}\nexec {helm} \"$@\"\n"));
    fs::set_permissions(folder.path("helm"), fs::Permissions::from_mode(0o755)).unwrap();
    let ran = folder.cli(words).env("HELM_BIN", folder.path("helm")).run();
    assert!(folder.path("happened").exists());
    ran
}

fn after_one_run() -> Folder {
    let folder = chart(&job(DELETE), "name: a");
    adopted(&folder);
    folder
}

#[test]
fn the_slower_of_two_runs_changes_nothing() {
    let folder = chart(&job(DELETE), "name: a");
    let ran = meanwhile(&folder, "adopt shop", &format!("{BINARY} adopt shop")).exits(2);
    assert_has(&ran.stderr, &["no file was changed", "something else has changed it since it was read"]);
    assert_eq!(snapshot(&folder), snapshot(&after_one_run()));
}

#[test]
fn an_edit_that_is_saved_during_a_run_stays() {
    let fixable =
        replaced(&correct_hook(), "before-hook-creation,hook-succeeded\nrules", "before-hook-creation\nrules");
    for (words, template, path) in [
        ("adopt shop", job(DELETE), "templates/main.yaml"),
        ("adopt shop", job(DELETE), "values.yaml"),
        ("adopt shop", job(DELETE), "teardown.yaml"),
        ("lint shop --fix", fixable, "templates/main.yaml"),
    ] {
        let edit = format!("echo '# mine' >> shop/{path}");
        let [folder, only_edited] = [(); 2].map(|()| chart(&template, "name: a\n"));
        only_edited.command("sh", "-c").arg(&edit).run().ok();
        assert_has(&meanwhile(&folder, words, &edit).exits(2).stderr, &[path, "run the command again"]);
        assert_eq!(snapshot(&folder), snapshot(&only_edited), "{words}, {path}");
    }
}

#[test]
fn a_signal_leaves_the_chart_as_it_was() {
    let folder = chart(&job(DELETE), "name: a");
    let before = snapshot(&folder);
    assert_ne!(meanwhile(&folder, "adopt shop", "kill -TERM $PPID; sleep 1").code, 0);
    assert_eq!(snapshot(&folder), before);
}

/// No program can clean up after SIGKILL or a power cut. The hook is the last to go, so the chart is never without one.
#[test]
fn a_second_run_finishes_what_a_killed_one_began() {
    let whole = after_one_run();
    let written = ["templates/_teardown.tpl", "teardown.yaml", "templates/_krm-teardown-objects.tpl"];
    for count in 1..=written.len() {
        let folder = chart(&job(DELETE), "name: a");
        for path in written[..count].iter().map(|path| format!("shop/{path}")) {
            folder.write(&path, whole.read(&path));
        }
        adopted(&folder);
        assert_eq!(snapshot(&folder), snapshot(&whole), "{count}");
    }
    let all_but_the_removal = after_one_run();
    adopted(all_but_the_removal.write("shop/templates/main.yaml", job(DELETE)));
    assert_eq!(snapshot(&all_but_the_removal), snapshot(&whole));
}
