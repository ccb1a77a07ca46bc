//! Runs the `console` blocks of the walk-throughs, as their reader would.

use std::fs;

use crate::{
    harness::{Plane, Scenario},
    support::{Run, repository},
};

/// Each command, with the text below it.
fn commands(page: &str) -> Vec<(&str, String)> {
    let blocks = page.split("```console\n").skip(1).filter_map(|rest| rest.split("```").next());
    let mut commands: Vec<(&str, String)> = Vec::new();
    for line in blocks.flat_map(str::lines) {
        match line.strip_prefix("$ ") {
            Some(command) => commands.push((command, String::new())),
            None => commands.last_mut().unwrap().1 += &format!("{line}\n"),
        }
    }
    commands
}

/// Whether `output` starts as `shown` does, in which `...` stands for any text.
fn is_as_shown(output: &str, shown: &str) -> bool {
    let shown = format!("\n{shown}").replace("\n...\n", "...");
    let (output, mut pieces) = (format!("\n{output}"), shown.split("..."));
    let start = output.strip_prefix(pieces.next().unwrap());
    start.and_then(|start| pieces.try_fold(start, |rest, piece| Some(rest.split_once(piece)?.1))).is_some()
}

fn follow(name: &str, namespace: &str) {
    let s = Scenario::on(Plane::start(false, &[]), "helm4");
    s.plane.serve_logs(namespace);
    s.plane.run_workloads();
    s.plane.kubectl("config set-context kind-test --cluster test --user test");
    s.folder.copy(&repository("testdata"), "testdata");
    let page = fs::read_to_string(repository(&format!("docs/guide/{name}.md"))).unwrap();
    assert!(commands(&page).len() > 5);
    for (command, shown) in commands(&page) {
        let ran = s.shell(&format!("exec 2>&1; {command}")).run();
        assert_eq!(ran.code, i32::from(command.ends_with("# exits 1")), "{command}:\n{}", ran.stdout);
        assert!(is_as_shown(&ran.stdout, &shown), "{command}:\n{}", ran.stdout);
    }
}

#[test]
fn output_is_compared_in_order_and_from_its_start() {
    assert!(is_as_shown("a\nb 1 c\nd\n", "a\n...\nb ... c\n"));
    assert!(!is_as_shown("a\nb\n", "b\n") && !is_as_shown("a\nb\n", "...\nb\n...\na\n"));
}

#[test]
fn a_chart_with_a_hand_written_hook() {
    follow("hand-written-hook", "default");
}

#[test]
fn a_kpt_package() {
    follow("kpt", "blog");
}

#[test]
fn kustomize_overlays() {
    follow("kustomize", "staging");
}

#[test]
fn a_stuck_uninstall() {
    follow("stuck-uninstall", "queue");
}
